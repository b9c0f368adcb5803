"""GRLVQ (Hammer and Villmann) and GMLVQ (Schneider, Biehl and Hammer), one row at a time."""

import numpy as np


def relevance_matrix(metric):
    return np.diag(metric) if metric.ndim == 1 else metric.T @ metric


def squared_distances(x, W, metric):
    return np.einsum("ki,ij,kj->k", x - W, relevance_matrix(metric), x - W)


def step(x, right, W, metric, rate, relevance_rate, steepness):
    """The new prototypes and metric. `right` marks the prototypes of the row's class."""
    if right.all() or not right.any():
        return W, metric
    d = squared_distances(x, W, metric)
    j, k = np.where(right, d, np.inf).argmin(), np.where(right, np.inf, d).argmin()
    s = 1 / (1 + np.exp(-steepness * (d[j] - d[k]) / (d[j] + d[k])))
    slope = 4 * s * (1 - s)
    moved, gradient = W.copy(), np.zeros_like(metric)
    for unit, by_distance in (j, 2 * d[k]), (k, -2 * d[j]):
        gain, u = rate * slope * by_distance / (d[j] + d[k]) ** 2, x - W[unit]
        moved[unit] += np.clip(2 * gain, -1, 1) * relevance_matrix(metric) @ u
        gradient += gain * (u**2 if metric.ndim == 1 else 2 * np.outer(metric @ u, u))
    metric = metric - relevance_rate * gradient
    if metric.ndim == 1:
        return moved, metric.clip(0) / metric.clip(0).sum()
    return moved, metric / np.linalg.norm(metric)
