"""Single neurons and multilayer networks."""

from functools import partial

import numpy as np
from sklearn import linear_model, neural_network

import fastnn
from bench.sweep.inputs import EVERY, epochs_for, table, target, training
from bench.sweep.row import THREADS, Sides, add_cases, alike, both, make

CASES = []
rows = partial(add_cases, CASES)


def networks(kind, epochs, **settings):
    """Neither scales its features, and neither stops early."""
    settings |= {"max_iter": epochs, "n_iter_no_change": epochs, "tol": 0}
    peer = getattr(neural_network, kind)(random_state=0, **settings)
    return make(kind, standardize=False, **settings), peer


def fitted_networks(kind, name):
    """Without shuffling, one seed gives both the same weights."""
    X, y = training(name)
    return [model.fit(X, target(kind, X, y)) for model in networks(kind, 1, shuffle=False)]


@rows("MLPClassifier.fit", "scikit-learn", EVERY.removeprefix("row") + " classes")
@rows("MLPClassifier.fit", "scikit-learn, sgd", "tiny usual", solver="sgd")
@rows("MLPClassifier.fit", "scikit-learn, lbfgs", "tiny usual", solver="lbfgs")
@rows("MLPRegressor.fit", "scikit-learn", "tiny usual wide float32")
def mlp_fit(kind, method, name, **settings):
    X, y = table(name)
    models = networks(kind, 10 if settings.get("solver") == "lbfgs" else epochs_for(X), **settings)
    return both(*models, method, X, target(kind, X, y), agree=alike(lambda model: model.loss_))


@rows("MLPClassifier.partial_fit", "scikit-learn", "row batch usual wide")
@rows("MLPRegressor.partial_fit", "scikit-learn", "row batch")
def mlp_partial_fit(kind, method, name):
    X, y = table(name)
    agree = alike(lambda model: model.loss_, within=1e-3)
    return both(*fitted_networks(kind, name), method, X, target(kind, X, y), agree=agree)


@rows("MLPClassifier.predict", "scikit-learn", EVERY + " classes")
@rows("MLPClassifier.predict_proba", "scikit-learn", "row usual float32 classes")
@rows("MLPClassifier.predict_log_proba", "scikit-learn", "usual")
@rows("MLPClassifier.score", "scikit-learn", "tiny usual")
@rows("MLPRegressor.predict", "scikit-learn", "row usual float32")
@rows("MLPRegressor.score", "scikit-learn", "usual")
def mlp_answer(kind, method, name):
    return both(*fitted_networks(kind, name), method, *table(name)[: 1 + (method == "score")])


@rows("MLPRegressor.input_gradients", "NumPy", "row usual")
def mlp_gradients(kind, method, name):
    (ours, peer), X = fitted_networks(kind, name), table(name)[0]
    (first, second), bias = peer.coefs_, peer.intercepts_[0]
    return Sides(
        partial(ours.input_gradients, X), lambda: (X @ first + bias > 0) @ (first * second.T).T
    )


def neurons(kind, X, y):
    """Both fitted, for as many epochs: fastnn's perceptron stops once it separates the rows."""
    settings = {"max_iter": epochs_for(X), "standardize": False}
    if kind == "Perceptron":
        ours, peer = make(kind, pocket=False, **settings), linear_model.Perceptron()
    else:
        rate = 0.01 / X.shape[1]
        ours = make(kind, learning_rate=rate, **settings)
        peer = linear_model.SGDClassifier(
            "squared_error", penalty=None, learning_rate="constant", eta0=rate
        )
    peer.set_params(max_iter=ours.fit(X, y).n_iter_, tol=None, random_state=0)
    if len(ours.classes_) > 100:  # with few classes, its threads cost more than they save
        peer.set_params(n_jobs=THREADS or -1)
    return ours, peer


@rows("Perceptron.fit", "scikit-learn", EVERY.removeprefix("row"))
@rows("Adaline.fit", "scikit-learn", "tiny usual long wide csr")
def neuron_fit(kind, method, name):
    X, y = table(name)
    # A perceptron's last weights are erratic, and on sparse rows the peer damps its intercept.
    agree = alike(lambda model: model.score(X, y)) if kind == "Adaline" and name != "csr" else None
    return both(*neurons(kind, X, y), method, X, y, agree=agree)


@rows("Perceptron.partial_fit", "scikit-learn", "row batch")
@rows("Adaline.partial_fit", "scikit-learn", "row batch")
def neuron_partial_fit(kind, method, name):
    ours, peer = neurons(kind, *training(name))
    return both(ours, peer.fit(*training(name)), method, *table(name), agree=None)


@rows("Perceptron.predict", "scikit-learn", EVERY + " classes")
@rows("Perceptron.decision_function", "scikit-learn", "row usual long classes")
@rows("Perceptron.score", "scikit-learn", "usual")
@rows("Adaline.predict", "scikit-learn", "row usual")
def neuron_answer(kind, method, name):
    ours, peer = neurons(kind, *training(name))
    for learnt in "coef_", "intercept_", "classes_", "n_features_in_", "feature_names_in_":
        if hasattr(ours, learnt):
            setattr(peer, learnt, getattr(ours, learnt))
    return both(ours, peer, method, *table(name)[: 1 + (method == "score")])


@rows("Neuron.call", "NumPy", "row usual long")
def fixed_neuron(kind, method, name):
    X = table(name)[0]
    weights = np.linspace(-1, 1, X.shape[1])
    return Sides(
        partial(fastnn.Neuron(weights, 0.5, "tanh"), X), lambda: np.tanh(X @ weights + 0.5)
    )
