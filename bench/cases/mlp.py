"""Multilayer networks: training throughput, whole default fits, and one-row prediction."""

from functools import partial

import numpy as np
from sklearn import datasets, neural_network
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastnn
from bench.case import Case, Trial, checked, fit_trial
from bench.datasets import blobs, proben1
from bench.peers.mlp import Recipe, fann_mlp, jax_mlp, onnx_predictor, torch_mlp


def our_mlp(recipe, X, y):
    textbook = {
        "solver": "sgd",
        "activation": "logistic",
        "loss": "squared_error",
        "momentum": recipe.momentum,
        "nesterovs_momentum": False,
    }
    model = fastnn.MLPClassifier(
        recipe.sizes[1:-1],
        alpha=0,  # the peers have no penalty
        standardize=False,  # and do not scale
        batch_size=recipe.batch,
        learning_rate_init=recipe.rate,
        max_iter=recipe.epochs,
        n_iter_no_change=np.inf,
        random_state=0,
        **(textbook if recipe.textbook else {}),
    )
    return fit_trial(model, X, y, recipe.epochs)


def throughput(sizes, batch, rows, epochs, target):
    recipe = Recipe(sizes, batch, epochs)
    peers = {"JAX": jax_mlp, **({"FANN": fann_mlp} if batch == 1 else {"PyTorch": torch_mlp})}
    return Case(
        f"MLP {'-'.join(map(str, sizes))}, {'per row' if batch == 1 else f'batch {batch}'}",
        partial(blobs, rows, sizes[0], sizes[-1]),
        partial(our_mlp, recipe),
        {name: partial(peer, recipe) for name, peer in peers.items()},
        target,
        work=rows * epochs,
        family="MLP training",
    )


def default_fit(name, load):
    """Each side stops by its own rule. Accuracy is on every fourth row, which is held out."""

    def trial(model, X, y):
        held = np.arange(len(X)) % 4 == 0
        rows, labels = X[~held], y[~held]
        return Trial(lambda: model.fit(rows, labels), lambda fit: fit.score(X[held], y[held]))

    peer = make_pipeline(StandardScaler(), neural_network.MLPClassifier(random_state=0))
    return Case(
        f"MLP defaults, {name}",
        load,
        lambda X, y: trial(fastnn.MLPClassifier(random_state=0), X, y),
        {"scikit-learn": partial(trial, peer)},
        target=5,
        work=1,
        unit="fits",
    )


def one_row_at_a_time(make_predictor, X, y):
    predict, rows = make_predictor(X, y), X[:, None]
    return Trial(lambda: [predict(row) for row in rows], lambda got: np.mean(np.ravel(got) == y))


def our_predictor(X, y):
    return fastnn.MLPClassifier(max_iter=20, standardize=False, random_state=0).fit(X, y).predict


def onnx_runtime(X, y):
    model = neural_network.MLPClassifier(max_iter=20, random_state=0).fit(X, y)
    return onnx_predictor(model, X[:1])


CASES = [
    checked(throughput((21, 16, 3), batch=1, rows=20_000, epochs=10, target=3)),
    throughput((64, 32, 10), batch=1, rows=20_000, epochs=5, target=4),
    throughput((20, 32, 32, 4), batch=32, rows=16_000, epochs=10, target=4),
    checked(throughput((64, 100, 10), batch=200, rows=20_000, epochs=10, target=2.5)),
    throughput((784, 128, 10), batch=32, rows=8_000, epochs=8, target=2),
    throughput((784, 256, 128, 10), batch=200, rows=8_000, epochs=8, target=1.5),
    throughput((784, 1024, 1024, 10), batch=512, rows=5_120, epochs=4, target=1),
    default_fit("wine", partial(datasets.load_wine, return_X_y=True)),
    default_fit("breast cancer", partial(datasets.load_breast_cancer, return_X_y=True)),
    default_fit("digits", partial(datasets.load_digits, return_X_y=True)),
    default_fit("thyroid", lambda: proben1("thyroid1")[:2]),
    Case(
        "MLP 40-100-5, one-row predict",
        partial(blobs, 2_000, 40, 5),
        partial(one_row_at_a_time, our_predictor),
        {"ONNX Runtime": partial(one_row_at_a_time, onnx_runtime)},
        target=2,
        work=2_000,
        family="MLP, one-row predict",
    ),
]
