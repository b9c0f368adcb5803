"""GRLVQ and GMLVQ in vectorised NumPy, and R kohonen's supervised map."""

import numpy as np
from scipy.optimize import minimize

from bench.peers.prototypes import run_r

STEEPNESS = 4  # fastnn's default


def squared_distances(X, W, metric):
    """Less each row's own squared length, which is returned too. By matrix products."""
    if metric.ndim == 1:
        return (W * W) @ metric - 2 * X @ (W * metric).T, (X * X) @ metric
    Z, P = X @ metric.T, W @ metric.T
    return np.einsum("ij,ij->i", P, P) - 2 * Z @ P.T, np.einsum("ij,ij->i", Z, Z)


def cost_and_gradients(X, own, W, metric):
    """GLVQ's mean cost. `own` marks the prototypes of each row's class."""
    table, lengths = squared_distances(X, W, metric)
    pair = np.where(own, table, np.inf).argmin(1), np.where(own, np.inf, table).argmin(1)
    rows = np.arange(len(X))
    near, far = (table[rows, units] + lengths for units in pair)
    s = 1 / (1 + np.exp(-STEEPNESS * (near - far) / (near + far)))
    slope = 8 * s * (1 - s) / (near + far) ** 2 / len(X)
    gains = np.zeros_like(table)
    gains[rows, pair[0]], gains[rows, pair[1]] = slope * far, -slope * near
    # The sums of gain * (x - w) and of gain * (x - w) (x - w)', without forming the differences.
    by_row, by_unit, sums = gains.sum(1), gains.sum(0), gains.T @ X
    pulls, cost = sums - by_unit[:, None] * W, 4 / STEEPNESS * s.mean()
    if metric.ndim == 1:
        return cost, -2 * pulls * metric, by_row @ (X * X) - ((sums + pulls) * W).sum(0)
    scatter = (X.T * by_row) @ X - sums.T @ W - W.T @ pulls
    return cost, -2 * pulls @ metric.T @ metric, 2 * metric @ scatter


def start(X, y, per_class, matrix):
    """Scaled rows, prototypes near their class means, their labels, and an even metric."""
    shift, scale, n = X.mean(0), 1 / X.std(0), X.shape[1]
    X, labels = (X - shift) * scale, np.repeat(np.arange(y.max() + 1), per_class)
    members = (y == np.arange(y.max() + 1)[:, None]).astype(X.dtype)
    means = members @ X / members.sum(1, keepdims=True)
    W = means[labels] + 0.1 * np.random.default_rng(0).normal(size=(len(labels), n))
    metric = np.eye(n) / np.sqrt(n) if matrix else np.full(n, 1 / n)
    return X, W, labels, metric, (shift, scale)


def predictor(W, labels, metric, scaling):
    shift, scale = scaling
    return lambda X: labels[squared_distances((X - shift) * scale, W, metric)[0].argmin(1)]


def by_minibatches(X, y, per_class, matrix, n_steps, batch, rate, relevance_rate):
    """Stochastic descent over `n_steps` rows, at rates that fall linearly. Returns a predictor."""
    X, W, labels, metric, scaling = start(X, y, per_class, matrix)
    batches = np.random.default_rng(0).integers(len(X), size=(-(-n_steps // batch), batch))
    for left, rows in zip(np.linspace(1, 0.01, len(batches)), batches, strict=True):
        _, by_units, by_metric = cost_and_gradients(X[rows], y[rows, None] == labels, W, metric)
        W -= left * rate * by_units
        metric -= left * relevance_rate * by_metric
        metric = (
            metric / np.linalg.norm(metric) if matrix else metric.clip(0) / metric.clip(0).sum()
        )
    return predictor(W, labels, metric, scaling)


def by_lbfgs(X, y, per_class, matrix, n_steps):
    """L-BFGS on all the rows, as in sklvq, with as many iterations as `n_steps` rows make."""
    X, W, labels, metric, scaling = start(X, y, per_class, matrix)
    own = y[:, None] == labels

    def parts(flat):
        """A vector of relevances is held as their square roots, which need no bounds."""
        roots = flat[W.size :].reshape(metric.shape)
        return flat[: W.size].reshape(W.shape), roots if matrix else roots**2

    def cost(flat):
        value, by_units, by_metric = cost_and_gradients(X, own, *parts(flat))
        by_roots = by_metric.ravel() * (1 if matrix else 2 * flat[W.size :])
        return value, np.r_[by_units.ravel(), by_roots]

    first = np.r_[W.ravel(), (metric if matrix else np.sqrt(metric)).ravel()]
    options = {"maxiter": -(-n_steps // len(X))}
    W, metric = parts(minimize(cost, first, jac=True, method="L-BFGS-B", options=options).x)
    return predictor(W, labels, metric, scaling)


def r_xyf(shape, seed, X, y, X_new):
    """The classes that `xyf` gives at its defaults: by `predict`, and by its units' own targets.

    `predict` has no answer at a unit that won no row, so the unit's own targets stand in there.
    """
    script = [
        f"set.seed({seed}); classes <- factor(y)",
        f'map <- xyf(X, classes, somgrid({shape[1]}, {shape[0]}, "hexagonal"))',
        "found <- predict(map, list(X_new), whatmap = 1)",
        "own <- max.col(map$codes[[2]], 'first')[found$unit.classif]",
        "told <- match(as.character(found$predictions[[2]]), levels(classes))",
        "result <- as.double(levels(classes)[c(ifelse(is.na(told), own, told), own)])",
    ]
    return run_r("kohonen", script, X=X, y=y, X_new=X_new).reshape(2, -1)
