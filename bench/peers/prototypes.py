"""Maps, best-match search, LVQ and RBF networks in R, PyTorch, faiss and scikit-learn.

Weights are arrays of shape (units, features). The measures of quality here judge fastnn too.
"""

import shutil
import subprocess
import tempfile
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin
from sklearn.metrics.pairwise import rbf_kernel

from bench.case import Trial, UnavailableError

JUDGED_ROWS = 5_000  # quality is measured on the first rows only, which bounds its memory
JUDGED_DISTANCES = 20_000_000  # and on fewer of them if the map is large


def distances(X, weights):
    """From the judged rows to every unit, in float64."""
    rows = min(JUDGED_ROWS, JUDGED_DISTANCES // len(weights))
    return euclidean_distances(X[:rows].astype(float), weights.astype(float))


def quantization_error(X, weights):
    """The mean Euclidean distance to the nearest unit."""
    return distances(X, weights).min(axis=1).mean()


def topographic_error(X, weights, positions):
    """The share of rows whose two nearest units are not neighbours, which lie 1 apart."""
    first, second = np.argsort(distances(X, weights), axis=1)[:, :2].T
    return np.mean(np.linalg.norm(positions[first] - positions[second], axis=1) > 1.01)


def agreement(X, weights, winners):
    """The share of winners that are the nearest unit in float64."""
    nearest = distances(X, weights).argmin(axis=1)
    return np.mean(nearest == winners[: len(nearest)])


def prototype_accuracy(X, y, weights, labels):
    """The share of rows whose nearest prototype is of their class."""
    nearest = distances(X, weights).argmin(axis=1)
    return np.mean(labels[nearest] == y[: len(nearest)])


@cache
def require_r(package):
    if not shutil.which("Rscript"):
        raise UnavailableError("no Rscript")
    load = f"library({package})"
    if subprocess.run(["Rscript", "-e", load], capture_output=True, check=False).returncode:
        raise UnavailableError(f"no R package {package}")


def run_r(package, script, **arrays):
    """The numbers that these lines of R leave in `result`. Each array is a matrix of that name."""
    require_r(package)
    reads = [
        f'{name} <- matrix(readBin("{name}", "double", {array.size}), {len(array)}, byrow = TRUE)'
        for name, array in arrays.items()
    ]
    lines = [f"library({package})", *reads, *script, 'writeBin(result, "result")']
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            array.astype(float).tofile(Path(folder, name))
        Path(folder, "run.R").write_text("\n".join(lines) + "\n")
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True)
        return np.fromfile(Path(folder, "result"))


def r_trial(package, call, quality, **arrays):
    """Time an R expression that trains weights. It sees each array as a matrix of that name."""
    require_r(package)
    script = [
        "set.seed(0); invisible(gc()); began <- Sys.time()",
        f"weights <- {call}",
        'result <- c(as.double(Sys.time() - began, units = "secs"), t(weights))',
    ]

    def run():
        result = run_r(package, script, **arrays)
        return result[0], result[1:].reshape(-1, arrays["X"].shape[1])

    return Trial(run, lambda result: quality(result[1]), seconds=lambda result: result[0])


def r_kohonen(radius, rate, epochs, X, start):
    """Online training of a rectangular map: a bubble, with a linear radius and rate.

    `keep.data` has it end by finding each row's unit, as fastnn does for `labels_`.
    """
    rows, columns, n_features = start.shape
    call = (
        f"som(X, somgrid({columns}, {rows}), rlen = {epochs}, alpha = c{rate}, radius = c{radius},"
        " init = start, keep.data = TRUE)$codes[[1]]"
    )
    return r_trial(
        "kohonen",
        call,
        lambda weights: quantization_error(X, weights),
        X=X,
        start=start.reshape(-1, n_features),
    )


def r_lvq1(rate, steps, X, y, start, labels):
    """LVQ1 with a rate that falls linearly to zero. `lvq1` needs only the classes' integers."""
    call = f"lvq1(X, y, list(x = start, cl = labels), niter = {steps}, alpha = {rate})$x"
    return r_trial(
        "class",
        call,
        lambda weights: prototype_accuracy(X, y, weights, labels),
        X=X,
        y=y + 1,
        start=start,
        labels=labels + 1,
    )


def fastersom_batch(radius, epochs, X, start):
    """Batch training of a rectangular Gaussian map; `radius` is the first and last epoch's."""
    import fastersom

    first, last = radius
    final = first * (last / first) ** (epochs / (epochs - 1))  # it stops one epoch short of this
    som = fastersom.SOM(*start.shape[:2], epochs, first, final, init=start, device="cpu")
    return Trial(lambda: som.fit(X), lambda fitted: quantization_error(X, fitted.weights_))


def tuned_minisom(X, shape, steps=None):
    """The quantisation and topographic error of the best hexagonal MiniSom of 20 settings.

    The best has the lowest quantisation error among those with a topographic error of at most
    0.05 or, if there are none,
    the lowest topographic error.
    """
    from minisom import MiniSom

    results = []
    for sigma, decay, rate in product(
        (1, 1.5, 2, 3, max(shape) / 2), ("asymptotic_decay", "linear_decay_to_one"), (0.1, 0.5)
    ):
        som = MiniSom(
            *shape[::-1],  # it takes the length of a row first
            X.shape[1],
            sigma=sigma,
            learning_rate=rate,
            decay_function="linear_decay_to_zero",
            sigma_decay_function=decay,
            topology="hexagonal",
            random_seed=0,
        )
        som.pca_weights_init(X)
        som.train(X, steps or max(10_000, 10 * len(X)), random_order=True)
        weights = som.get_weights().reshape(-1, X.shape[1])
        positions = np.stack(som.get_euclidean_coordinates(), axis=-1).reshape(-1, 2)
        results.append((quantization_error(X, weights), topographic_error(X, weights, positions)))
    return min(results, key=lambda errors: (max(errors[1], 0.05), errors[0]))


def faiss_search(X, weights):
    """An exact flat index, built before the clock starts."""
    import faiss

    index = faiss.IndexFlatL2(X.shape[1])
    index.add(weights)
    return Trial(lambda: index.search(X, 1)[1][:, 0], lambda found: agreement(X, weights, found))


def numpy_chi_squared(X, errors, units, block=256):
    """One matrix product for each block of rows, whose table then stays in the cache."""

    def run():
        terms, winners = np.vstack([units.T**2, -2 * units.T]), np.empty(len(X), np.intp)
        for start in range(0, len(X), block):
            rows = slice(start, start + block)
            precisions = 1 / np.square(errors[rows])
            winners[rows] = (np.hstack([precisions, precisions * X[rows]]) @ terms).argmin(axis=1)
        return winners

    return Trial(run, agree=lambda ours, its: np.mean(ours == its) > 0.99)


def pykdtree_search(X, weights):
    """An exact k-d tree, built before the clock starts."""
    from pykdtree.kdtree import KDTree

    tree = KDTree(weights)
    return Trial(lambda: tree.query(X)[1], lambda found: agreement(X, weights, found))


def sklearn_search(X, weights):
    return Trial(
        lambda: pairwise_distances_argmin(X, weights), lambda found: agreement(X, weights, found)
    )


def sklearn_rbf(n_centres, steps, alpha, X, y):
    """k-means from sampled rows, Gaussians twice as wide as the centres' gap, and ridge."""
    means = KMeans(n_centres, init="random", n_init=1, max_iter=steps, tol=0, random_state=0)

    def activities(centres):
        width = 2 * float(np.partition(euclidean_distances(centres), 1)[:, 1].mean())
        return rbf_kernel(X, centres, gamma=0.5 / width**2)

    variance = activities(means.fit(X).cluster_centers_).var(axis=0).mean()  # our alpha's unit
    ridge = RidgeClassifier(alpha * float(variance), copy_X=False)
    return Trial(
        lambda: ridge.fit(activities(means.fit(X).cluster_centers_), y),
        lambda fitted: fitted.score(activities(means.cluster_centers_), y),
    )
