"""Maps and competitive layers."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans, MiniBatchKMeans

from bench.peers.prototypes import quantization_error
from bench.sweep.inputs import EVERY, dense, epochs_for, table, training
from bench.sweep.row import Sides, add_cases, alike, both, close, make

CASES = []
rows = partial(add_cases, CASES)

RADIUS = 1.5


def start_for(X):
    """A square of the first rows, as weights."""
    side = 4 if X.shape[0] < 400 else 10
    return dense(X[: side * side]).reshape(side, side, -1).copy()


def units_of(model):
    """The weights of fastnn, k-means or MiniSom, with a row per unit."""
    weights = next(
        getattr(model, name)
        for name in ("weights_", "cluster_centers_", "_weights")
        if hasattr(model, name)
    )
    return weights.reshape(-1, weights.shape[-1])


def quantize_alike(X):
    return alike(lambda model: quantization_error(X, units_of(model)))


def nearest(X, units):
    scores = X @ (-2 * units.T)
    scores += np.einsum("ij,ij->i", units, units)
    return scores.argmin(axis=1)


def sheet(start, kind="SOM", **settings):
    settings = {"radius": (RADIUS, RADIUS), "topology": "rectangular", **settings}
    return make(kind, start.shape[:2], init=start, standardize=False, **settings)


def minisom(start, rate=0.5):
    from minisom import MiniSom

    peer = MiniSom(*start.shape, RADIUS, rate, lambda rate, *_: rate, random_seed=0)
    peer._sigma_decay_function = lambda sigma, *_: sigma
    peer._weights = start.copy()
    return peer


def lloyd(start, epochs=5):
    units = start.reshape(-1, start.shape[-1])
    return KMeans(len(units), init=units, n_init=1, max_iter=epochs, tol=0)


def beside_lloyd(kind, X):
    """With no neighbours, a batch map is Lloyd's k-means. That may converge in fewer epochs."""
    start = start_for(X)
    peer = lloyd(start, 3 if X.shape[0] > 10_000 else 5).fit(X)
    return sheet(start, kind, neighborhood="bubble", radius=(0, 0), max_iter=peer.n_iter_), peer


@rows("SOM.fit", "scikit-learn", EVERY.removeprefix("row"))
def batch_map_as_k_means(kind, method, name):
    X = table(name)[0]
    return both(*beside_lloyd(kind, X), method, X, agree=quantize_alike(X))


@rows("SOM.fit", "NumPy", "tiny usual wide")
def batch_map(kind, method, name, epochs=5):
    X = table(name)[0]
    start = start_for(X)

    def peer():
        units, places = start.reshape(-1, X.shape[1]), np.indices(start.shape[:2]).reshape(2, -1)
        reach = np.exp(((places[:, None] - places[..., None]) ** 2).sum(axis=0) / (-2 * RADIUS**2))
        for _ in range(epochs):
            wins = sparse.csc_array(
                (np.ones(len(X)), nearest(X, units), np.arange(len(X) + 1)), (len(units), len(X))
            )
            units = reach @ (wins @ X) / (reach @ wins.sum(axis=1))[:, None]
        return units, nearest(X, units)

    ours = partial(sheet(start, max_iter=epochs).fit, X)
    return Sides(ours, peer, lambda model, result: close(units_of(model), result[0]))


@rows("SOM.fit", "MiniSom, batch", "tiny usual")
@rows("SOM.fit", "MiniSom, online", "tiny usual", algorithm="online")
def map_fit(kind, method, name, algorithm="batch"):
    X = table(name)[0]
    start, epochs, rate = start_for(X), 10 if name == "tiny" else 1, 0.1
    ours = sheet(start, algorithm=algorithm, max_iter=epochs, learning_rate=(rate, rate))
    peer = minisom(start, 1 if algorithm == "batch" else rate)

    def train():
        peer._weights = start.copy()
        if algorithm == "batch":
            peer.train_batch_offline(X, epochs)
        else:
            peer.train(X, epochs * len(X), random_order=True)
        return peer

    return Sides(partial(ours.fit, X), train, quantize_alike(X))


def fitted_maps(name, **settings):
    X = training(name)[0]
    ours = sheet(start_for(X), max_iter=3, **settings).fit(X)
    return ours, minisom(ours.weights_, 0.1)


@rows("SOM.partial_fit", "MiniSom", "row batch")
def map_partial_fit(kind, method, name):
    (ours, peer), X = fitted_maps(name, learning_rate=(0.1, 0.1), shuffle=False), table(name)[0]

    def update():
        for x in X:
            peer.update(x, peer.winner(x), 0, 1)
        return peer

    return Sides(partial(ours.partial_fit, X), update, quantize_alike(X))


@rows("SOM.quantization_error", "MiniSom", "tiny usual wide")
@rows("SOM.topographic_error", "MiniSom", "tiny usual wide")
def map_error(kind, method, name):
    return both(*fitted_maps(name), method, table(name)[0])


@rows("SOM.coordinates", "MiniSom", "row")
def map_winner(kind, method, name):
    (ours, peer), X = fitted_maps(name), table(name)[0]
    return Sides(partial(ours.coordinates, X), lambda: [peer.winner(X[0])])


@rows("SOM.u_matrix", "NumPy", "usual wide")
def u_matrix(kind, method, name):
    X = training(name)[0]
    ours = sheet(start_for(X), max_iter=1).fit(X)
    weights = np.array(ours.weights_)

    def peer():
        sums, counts = np.zeros((2, *weights.shape[:2]))
        for first, second in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
            gaps = weights[first] - weights[second]
            lengths = np.sqrt(np.einsum("ijk,ijk->ij", gaps, gaps))
            for end in first, second:
                sums[end] += lengths
                counts[end] += 1
        return sums / counts

    return Sides(ours.u_matrix, peer)


def fitted_layers(kind, name):
    """A fitted model, and a k-means that has its units."""
    X = training(name)[0]
    start = start_for(X)
    ours = sheet(start, max_iter=3) if kind == "SOM" else competitive(start, 1)
    peer = lloyd(start, 1).fit(X)
    peer.cluster_centers_ = units_of(ours.fit(X)).copy()
    return ours, peer


@rows("SOM.predict", "scikit-learn", EVERY)
@rows("SOM.transform", "scikit-learn", "row usual thin wide float32 csr")
@rows("CompetitiveLearning.predict", "scikit-learn", "row usual")
@rows("CompetitiveLearning.transform", "scikit-learn", "usual")
def look_up(kind, method, name):
    return both(*fitted_layers(kind, name), method, table(name)[0])


@rows("SOM.score", "scikit-learn", "usual long")
@rows("CompetitiveLearning.score", "scikit-learn", "usual")
def score(kind, method, name):
    """The peer squares the same distances."""
    return both(*fitted_layers(kind, name), method, table(name)[0], agree=None)


@rows("SOM.hits", "scikit-learn", "usual")
@rows("SOM.unit_labels", "scikit-learn", "usual classes")
@rows("SOM.unit_means", "scikit-learn", "usual")
def per_unit(kind, method, name):
    (ours, means), (X, y) = fitted_layers(kind, name), table(name)
    size = means.n_clusters

    def peer():
        winners = means.predict(X)
        if method == "unit_labels":
            classes, codes = np.unique(y, return_inverse=True)
            return classes[votes(winners, size, codes, len(classes)).argmax(axis=1)]
        hits = np.bincount(winners, minlength=size)
        return hits if method == "hits" else np.bincount(winners, y, size) / hits

    won = ours.hits(X).ravel() > 0
    call = partial(getattr(ours, method), *(X, y)[: 1 + (method != "hits")])
    return Sides(call, peer, lambda a, b: close(a.ravel()[won], b[won]))


def votes(winners, n_units, codes, n_classes):
    counts = np.bincount(winners * n_classes + codes, minlength=n_units * n_classes)
    return counts.reshape(n_units, n_classes)


@rows("SOM.impute", "NumPy", "usual")
def impute(kind, method, name):
    ours, X = fitted_layers(kind, name)[0], table(name)[0].copy()
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    units = units_of(ours)

    def peer():
        known = ~np.isnan(X)
        scores = known @ (units**2).T - np.where(known, X, 0) @ (2 * units.T)
        return np.where(known, X, units[scores.argmin(axis=1)])

    return Sides(partial(ours.impute, X), peer)


def competitive(start, epochs):
    units = start.reshape(-1, start.shape[-1])
    return make("CompetitiveLearning", len(units), init=units, max_iter=epochs)


@rows("CompetitiveLearning.fit", "scikit-learn", "tiny usual long thin wide float32 csr")
@rows("CompetitiveLearning.partial_fit", "scikit-learn", "row batch usual")
def competitive_fit(kind, method, name):
    X, seen = table(name)[0], training(name)[0]
    ours = competitive(start_for(seen), epochs_for(X))
    peer = MiniBatchKMeans(ours.n_clusters, init=ours.init, n_init=1, max_iter=ours.max_iter)
    peer.set_params(max_no_improvement=None, reassignment_ratio=0, random_state=0)
    if method == "partial_fit":
        ours.fit(seen), peer.fit(seen).set_params(compute_labels=False)
    return both(ours, peer, method, X, agree=quantize_alike(seen))


def tree():
    som = make("SOM", neighborhood="bubble", radius=(0, 0), init="sample", max_iter=5)
    return make("HierarchicalSOM", (3, 3), max_depth=2, min_samples_split=20, som=som)


@rows("HierarchicalSOM.fit", "scikit-learn", "usual long")
def tree_fit(kind, method, name):
    X = table(name)[0]
    means = partial(KMeans, 9, init="random", n_init=1, max_iter=5, tol=0, random_state=0)

    def peer():
        labels = means().fit(X).labels_
        parts = (X[labels == unit] for unit in range(9))
        return np.vstack([means().fit(part).cluster_centers_ for part in parts if len(part) >= 20])

    error = partial(quantization_error, X)
    return Sides(partial(tree().fit, X), peer, alike(lambda model: error(model.weights_), error))


@rows("HierarchicalSOM.predict", "NumPy", "row usual long")
def tree_predict(kind, method, name):
    ours, X = tree().fit(training(name)[0]), table(name)[0]
    units = {path: units_of(som) for path, som in ours.maps_.items()}
    first_leaves = np.searchsorted([path[0] for path in ours.paths_], np.arange(9))

    def peer():
        winners = nearest(X, units[()])
        leaves = first_leaves[winners]
        for unit in np.unique(winners).tolist():
            if (unit,) in units:
                leaves[winners == unit] += nearest(X[winners == unit], units[unit,])
        return leaves

    return Sides(partial(ours.predict, X), peer)
