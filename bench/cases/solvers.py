"""Perceptrons, Levenberg-Marquardt and whole-batch epochs."""

from functools import partial

import numpy as np
from sklearn import linear_model

import fastnn
from bench.case import Case, checked, fit_trial
from bench.datasets import blobs, ripples
from bench.peers.solvers import cholesky_solve, jax_rprop, numpy_lm

EPOCHS = 10


def perceptron(n_classes, target):
    def ours(X, y):
        model = fastnn.Perceptron(pocket=False, standardize=False, random_state=0)
        return fit_trial(model.set_params(max_iter=EPOCHS, n_iter_no_change=np.inf), X, y, EPOCHS)

    peer = linear_model.Perceptron(max_iter=EPOCHS, tol=None, random_state=0, n_jobs=-1)
    return Case(
        f"Perceptron, 784 features, {n_classes} classes",
        partial(blobs, 20_000, 784, n_classes),
        ours,
        {"scikit-learn": partial(fit_trial, peer, epochs=EPOCHS)},
        target,
        work=20_000 * EPOCHS,
    )


def fixed_run(kind, hidden, solver, epochs, X, y):
    model = kind(
        hidden_layer_sizes=hidden,
        activation="tanh",
        solver=solver,
        alpha=0,  # the peers have no penalty
        standardize=False,  # and do not scale
        max_iter=epochs,
        n_iter_no_change=np.inf,
        random_state=0,
    )
    return fit_trial(model, X, y, epochs)


def lm(n_inputs, hidden, rows, steps=50):
    return Case(
        f"LM step, {n_inputs}-{hidden}-1, {rows:,} rows",
        partial(ripples, rows, n_inputs),
        partial(fixed_run, fastnn.MLPRegressor, hidden, "lm", steps),
        {
            "NumPy": partial(numpy_lm, np.linalg.solve, hidden, steps),
            "SciPy": partial(numpy_lm, cholesky_solve, hidden, steps),
        },
        target=2.5,
        work=steps,
        unit="steps",
        quality="R²",
    )


def whole_batch(sizes, rows, epochs=300):
    return Case(
        f"Rprop epoch, {'-'.join(map(str, sizes))}, {rows:,} rows",
        partial(blobs, rows, sizes[0], sizes[-1]),
        partial(fixed_run, fastnn.MLPClassifier, sizes[1:-1], "rprop", epochs),
        {"JAX": partial(jax_rprop, sizes, epochs)},
        target=2,
        work=epochs,
        unit="epochs",
    )


CASES = [
    perceptron(2, target=2),
    perceptron(10, target=5),
    checked(lm(5, 20, 2_000)),
    whole_batch((21, 16, 3), 3_600),
    whole_batch((9, 16, 8, 6), 500),
]
