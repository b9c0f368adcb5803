"""Kohonen maps, the best-match search, LVQ and RBF networks."""

from functools import partial

import numpy as np
from sklearn.metrics import euclidean_distances

import fastnn
from bench.case import Case, Trial, checked, fit_trial
from bench.datasets import blobs, fashion_mnist
from bench.peers import prototypes as peers
from bench.tables import from_keel

N_CLASSES = 10
RBF_KMEANS_STEPS = 8  # what fastnn's RBF networks take, as docs/speed.md says


def flat(som):
    return som.weights_.reshape(-1, som.weights_.shape[-1])


def rows_and_start(side, n_features, rows, dtype=np.float32):
    """Rows, and the starting weights that every contestant is given."""
    X, _ = blobs(rows, n_features, N_CLASSES, dtype)
    return X, X[: side * side].reshape(side, side, n_features).copy()


def map_trial(X, start, **settings):
    som = fastnn.SOM(start.shape[:2], topology="rectangular", init=start, random_state=0)
    som.set_params(**settings)
    return Trial(lambda: som.fit(X), lambda fitted: peers.quantization_error(X, flat(fitted)))


def online(side, n_features, rows, dtype="float32", target=20, epochs=5):
    """kohonen's default rates and first radius, which covers two thirds of the pairs of units."""
    places = np.indices((side, side)).reshape(2, -1).T
    radius, rate = (float(np.quantile(euclidean_distances(places), 2 / 3)), 0.5), (0.05, 0.01)
    return Case(
        f"Online SOM, {side}x{side}, {n_features} features, {dtype}",
        partial(rows_and_start, side, n_features, rows, dtype),
        partial(
            map_trial,
            algorithm="online",
            neighborhood="bubble",
            radius=radius,
            radius_decay="linear",
            learning_rate=rate,
            rate_decay="linear",
            n_steps=rows * epochs,
        ),
        {"R kohonen": partial(peers.r_kohonen, radius, rate, epochs)},
        target,
        family=f"Online SOM, {dtype}",
        work=rows * epochs,
        quality="quantisation error",
    )


def batch(side, n_features, rows, target, epochs=10):
    radius = (side / 4, side / 32)  # close to fastersom's default
    return Case(
        f"Batch SOM, {side}x{side}, {n_features} features",
        partial(rows_and_start, side, n_features, rows),
        partial(
            map_trial,
            algorithm="batch",
            neighborhood="gaussian",
            radius=radius,
            radius_decay="exponential",
            max_iter=epochs,
        ),
        {"fastersom": partial(peers.fastersom_batch, radius, epochs)},
        target,
        work=rows * epochs,
        quality="quantisation error",
    )


def search_trial(X, som):
    return Trial(lambda: som.predict(X), partial(peers.agreement, X, flat(som)))


def search(side, n_features, rows, target=2):
    """Everyone searches the same trained map, whose neighbouring units are nearly tied."""

    def data():
        X, _ = blobs(rows, n_features, N_CLASSES)
        return X, fastnn.SOM((side, side), random_state=0).fit(X[:5_000])

    return Case(
        f"Best-match search, {side}x{side}, {n_features} features",
        data,
        search_trial,
        {
            "faiss": lambda X, som: peers.faiss_search(X, flat(som)),
            "scikit-learn": lambda X, som: peers.sklearn_search(X, flat(som)),
        },
        target,
        work=rows,
        quality="agreement",
    )


def search_with_errors(side, n_features, rows, dtype="float64", target=3):
    """Each value has its own standard error, as in a catalogue of galaxies' colours."""

    def data():
        X, _ = blobs(rows, n_features, N_CLASSES, dtype)
        errors = np.random.default_rng(0).lognormal(-1, 0.7, X.shape).astype(dtype)
        som = fastnn.SOM((side, side), random_state=0).fit(X[:5_000], errors=errors[:5_000])
        return X, errors, som

    return Case(
        f"Chi-squared search, {side}x{side}, {n_features} features, {dtype}",
        data,
        lambda X, errors, som: Trial(lambda: som.predict(X, errors=errors)),
        {"NumPy": lambda X, errors, som: peers.numpy_chi_squared(X, errors, flat(som))},
        target,
        work=rows,
    )


def real_rows(name, rows):
    """Images, or a KEEL table that is scaled and resampled with a little noise."""
    if name == "Fashion-MNIST":
        return fashion_mnist("train")[0][:rows] / 255
    X, rng = from_keel(name)[0].to_numpy(float), np.random.default_rng(0)
    X = rng.choice((X - X.mean(axis=0)) / X.std(axis=0), rows)
    return (X + 0.05 * rng.normal(size=X.shape)).astype(np.float32)


def large_search(side, name, rows, target=2):
    """Real rows lie near their map, as blobs do not. Those searched are not the training rows."""

    def data():
        X = real_rows(name, 2 * rows)
        return X[rows:], fastnn.SOM((side, side), max_iter=10, random_state=0).fit(X[:rows])

    others = {"faiss": lambda X, som: peers.faiss_search(X, flat(som))}
    if name != "Fashion-MNIST":  # on which a k-d tree visits nearly every leaf
        others["pykdtree"] = lambda X, som: peers.pykdtree_search(X, flat(som))
    return Case(
        f"Large-map search, {side}x{side}, {name}",
        data,
        search_trial,
        others,
        target,
        work=rows,
        quality="agreement",
        rounds=3,
    )


def lvq1(n_prototypes, n_features, rows, steps, dtype="float32", target=12, rate=0.03):
    def data():
        X, y = blobs(rows, n_features, N_CLASSES, dtype)
        each = n_prototypes // N_CLASSES
        chosen = np.concatenate([np.flatnonzero(y == label)[:each] for label in range(N_CLASSES)])
        return X, y, X[chosen], y[chosen]

    def ours(X, y, start, labels):
        lvq = fastnn.LVQ(rule="lvq1", init=(start, labels), standardize=False, random_state=0)
        lvq.set_params(learning_rate=(rate, 0), n_steps=steps)
        return Trial(
            lambda: lvq.fit(X, y),
            lambda fitted: peers.prototype_accuracy(X, y, fitted.prototypes_, labels),
        )

    return Case(
        f"LVQ1, {n_prototypes} prototypes, {n_features} features, {dtype}",
        data,
        ours,
        {"R class": partial(peers.r_lvq1, rate, steps)},
        target,
        family=f"LVQ1, {dtype}",
        work=steps,
    )


def rbf(n_centres, n_features, rows, alpha=0.1):
    """Plain Gaussians on unscaled features, at centres that k-means moves from sampled rows."""

    def ours(X, y):
        model = fastnn.RBFClassifier(n_centres, normalized=False, width_factor=2, alpha=alpha)
        return fit_trial(model.set_params(standardize=False, random_state=0), X, y)

    return Case(
        f"RBF fit, {n_centres} centres, {n_features} features",
        partial(blobs, rows, n_features, N_CLASSES),
        ours,
        {"scikit-learn": partial(peers.sklearn_rbf, n_centres, RBF_KMEANS_STEPS, alpha)},
        target=3,
        work=rows,
    )


CASES = [
    online(30, 3, 40_000),
    checked(online(20, 16, 40_000)),
    online(30, 64, 6_000),
    online(20, 784, 1_000),
    online(30, 3, 40_000, "float64", target=None),  # R has no other precision
    online(20, 16, 40_000, "float64", target=None),
    online(30, 64, 6_000, "float64", target=None),
    online(20, 784, 1_000, "float64", target=None),
    batch(30, 3, 100_000, target=15),
    batch(20, 16, 100_000, target=6),
    batch(30, 64, 30_000, target=3),
    batch(20, 784, 6_000, target=1.25),
    search(30, 3, 500_000),
    checked(search(20, 16, 500_000)),
    search(30, 64, 100_000),
    search(20, 784, 20_000, target=1.5),
    checked(search_with_errors(50, 8, 50_000)),
    search_with_errors(30, 30, 50_000),
    search_with_errors(50, 8, 50_000, "float32", target=None),
    large_search(100, "magic", 50_000),
    large_search(100, "letter", 50_000),
    large_search(200, "magic", 50_000),
    large_search(200, "letter", 50_000),
    large_search(32, "Fashion-MNIST", 15_000),
    large_search(64, "Fashion-MNIST", 15_000),
    checked(lvq1(200, 20, 20_000, steps=500_000)),
    lvq1(100, 784, 4_000, steps=20_000),
    lvq1(200, 20, 20_000, steps=500_000, dtype="float64", target=None),
    lvq1(100, 784, 4_000, steps=20_000, dtype="float64", target=None),
    rbf(200, 20, 20_000),
]
