"""LVQ, counter-propagation, RBF and modular networks."""

from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsClassifier

from bench.sweep.feedforward import networks
from bench.sweep.inputs import dense, table, target, training
from bench.sweep.maps import beside_lloyd, fitted_layers, nearest, sheet, start_for, units_of, votes
from bench.sweep.row import Sides, add_cases, alike, both, close, make

CASES = []
rows = partial(add_cases, CASES)

RATE = 0.03


def lvq(name):
    """LVQ1 in the rows' order, from the first rows of each class: about 100, or one per class."""
    X, y = training(name)
    classes = np.unique(y)
    each = max(1, min(100, len(y) // 8) // len(classes))
    first = np.concatenate([np.flatnonzero(y == label)[:each] for label in classes])
    start = dense(X)[first], y[first]
    settings = {"learning_rate": (RATE, RATE), "max_iter": 1, "shuffle": False}
    return make("LVQ", "lvq1", init=start, standardize=False, **settings).fit(X, y)


@rows("LVQ.fit", "NumPy", "tiny usual wide classes")
@rows("LVQ.partial_fit", "NumPy", "row batch")
def lvq_fit(kind, method, name):
    ours, (X, y) = lvq(name), table(name)
    start, labels = ours.init if method == "fit" else (ours.prototypes_, ours.prototype_labels_)

    def peer():
        units = start.copy()
        halves = np.einsum("ij,ij->i", units, units) / 2
        for x, label in zip(X, y, strict=True):
            unit = units[winner := (halves - units @ x).argmin()]
            unit += (RATE if labels[winner] == label else -RATE) * (x - unit)
            halves[winner] = unit @ unit / 2
        return units

    return Sides(partial(getattr(ours, method), X, y), peer, lambda a, b: close(a.prototypes_, b))


@rows("LVQ.predict", "scikit-learn", "row tiny usual wide float32 frame csr classes")
@rows("LVQ.score", "scikit-learn", "usual")
def lvq_predict(kind, method, name):
    ours = lvq(name)
    peer = KNeighborsClassifier(1, algorithm="brute").fit(ours.prototypes_, ours.prototype_labels_)
    return both(ours, peer, method, *table(name)[: 1 + (method == "score")])


@rows("LVQ.predict_proba", "NumPy", "row usual classes")
@rows("LVQ.decision_function", "NumPy", "row usual classes")
def lvq_margins(kind, method, name):
    ours, X = lvq(name), table(name)[0] + 0.01  # off the prototypes
    units = np.array(ours.prototypes_)
    norms = np.einsum("ij,ij->i", units, units)
    sharpness, smoothing = ours._model.sharpness, ours._model.smoothing

    def peer():
        squares = X @ (-2 * units.T) + norms
        own = squares.reshape(len(X), len(ours.classes_), -1).min(axis=2)
        own += np.einsum("ij,ij->i", X, X)[:, None]
        if method == "predict_proba":
            closeness = (own.min(axis=1, keepdims=True) / own) ** sharpness
            closeness *= (1 - smoothing) / closeness.sum(axis=1, keepdims=True)
            return closeness + smoothing / own.shape[1]
        best, second = np.partition(own, 1)[:, :2].T[..., None]
        rival = np.where(own == best, second, best)
        return (rival - own) / (rival + own)

    return Sides(partial(getattr(ours, method), X), peer)


@rows("CounterPropagationClassifier.fit", "scikit-learn", "tiny usual classes")
@rows("CounterPropagationRegressor.fit", "scikit-learn", "usual long")
def counter_fit(kind, method, name):
    X, y = table(name)
    ours, means = beside_lloyd(kind, X)

    def peer():
        winners, size = means.fit(X).labels_, means.n_clusters
        hits = np.bincount(winners, minlength=size)[:, None]
        if kind.endswith("Regressor"):
            return np.bincount(winners, y, size)[:, None] / hits
        classes, codes = np.unique(y, return_inverse=True)
        return votes(winners, size, codes, len(classes)) / hits

    ours = partial(ours.fit, X, target(kind, X, y))
    return Sides(ours, peer, lambda a, b: close(a.output_weights_.reshape(b.shape), b))


@rows("CounterPropagationClassifier.predict", "scikit-learn", "row usual classes")
@rows("CounterPropagationClassifier.predict_proba", "scikit-learn", "usual classes")
@rows("CounterPropagationRegressor.predict", "scikit-learn", "row usual")
def counter_predict(kind, method, name):
    (seen, y), X = training(name), table(name)[0]
    ours = sheet(start_for(seen), kind, max_iter=3).fit(seen, target(kind, seen, y))
    means = fitted_layers("SOM", name)[1]
    means.cluster_centers_ = units_of(ours).copy()
    answers = getattr(ours, method)(means.cluster_centers_)
    return Sides(partial(getattr(ours, method), X), lambda: answers[means.predict(X)])


def rbf(kind, X):
    """Plain Gaussians of one width, and `rbf_kernel`'s gamma for it."""
    count, width = min(100, X.shape[0] // 5), X.shape[1] ** 0.5
    ours = make(kind, count, normalized=False, width=width, alpha=1.0, standardize=False)
    return ours, 0.5 / width**2


@rows("RBFClassifier.fit", "scikit-learn", "tiny usual wide float32 csr classes")
@rows("RBFRegressor.fit", "scikit-learn", "usual thin")
def rbf_fit(kind, method, name):
    X, y = table(name)
    (ours, gamma), y = rbf(kind, X), target(kind, X, y)
    means = KMeans(ours.centers, init="random", n_init=1, max_iter=8, tol=0, random_state=0)
    variance = ours.fit(X, y).hidden_activations(X).var(axis=0).mean()  # the unit of our alpha
    ridge = (Ridge if kind.endswith("Regressor") else RidgeClassifier)(float(variance))

    def peer():
        hidden = rbf_kernel(X, means.fit(X).cluster_centers_, gamma)
        ridge.fit(hidden, y)
        return hidden

    agree = alike(lambda model: model.score(X, y), lambda hidden: ridge.score(hidden, y))
    return Sides(partial(ours.fit, X, y), peer, agree)


@rows("RBFClassifier.predict", "scikit-learn", "row usual wide float32 csr classes")
@rows("RBFClassifier.decision_function", "scikit-learn", "usual classes")
@rows("RBFRegressor.predict", "scikit-learn", "row usual thin")
@rows("RBFRegressor.hidden_activations", "scikit-learn", "usual")
def rbf_predict(kind, method, name):
    (seen, y), X = training(name), table(name)[0]
    ours, gamma = rbf(kind, seen)
    ours.fit(seen, target(kind, seen, y))
    centres, coef, intercept = (
        np.array(learnt, X.dtype) for learnt in (ours.centers_, ours.coef_.T, ours.intercept_)
    )

    def peer():
        hidden = rbf_kernel(X, centres, gamma)
        if method == "hidden_activations":
            return hidden
        outputs = hidden @ coef + intercept
        if kind.endswith("Regressor"):
            return outputs[:, 0]
        if method == "decision_function":
            return outputs
        return ours.classes_.take(
            outputs.argmax(axis=1) if len(intercept) > 1 else outputs[:, 0] > 0
        )

    return Sides(partial(getattr(ours, method), X), peer)


def modular(kind):
    """Four experts that scikit-learn can train too, and its version of one."""
    expert, peer = networks(kind.replace("Modular", "MLP"), 10, hidden_layer_sizes=(12,))
    return make(kind, 4, expert, overlap=0, standardize=False, max_iter=10), peer


@rows("ModularClassifier.fit", "scikit-learn", "tiny usual")
@rows("ModularRegressor.fit", "scikit-learn", "usual")
def modular_fit(kind, method, name):
    (ours, expert), (X, y) = modular(kind), table(name)
    y, gate = target(kind, X, y), KMeans(4, init="random", n_init=1, max_iter=2, random_state=0)

    def peer():
        regions = gate.fit(X).labels_
        return [clone(expert).fit(X[regions == i], y[regions == i]) for i in range(4)]

    return Sides(partial(ours.fit, X, y), peer, None)


@rows("ModularClassifier.predict_proba", "NumPy", "row usual")
@rows("ModularRegressor.predict", "NumPy", "row usual long")
def modular_predict(kind, method, name):
    (seen, y), X = training(name), table(name)[0]
    ours = modular(kind)[0].fit(seen, target(kind, seen, y))
    centres = np.array(ours.centers_)
    layers = [(*expert.coefs_, *expert.intercepts_) for expert in ours.experts_]

    def peer():
        regions, outputs = nearest(X, centres), np.empty((len(X), len(layers[0][-1])))
        for region in np.unique(regions):
            (first, second, bias, last), own = layers[region], regions == region
            outputs[own] = np.maximum(X[own] @ first + bias, 0) @ second + last
        return outputs[:, 0] if method == "predict" else softmax(outputs, axis=1)

    return Sides(partial(getattr(ours, method), X), peer)
