"""LVQ's class probabilities, from each row's distance to the nearest prototype of each class."""

import numpy as np

from .._core.blocks import Blocks
from .._core.threads import team_for
from .._core.types import Array
from . import starts
from ._kernels import tables
from .codebook import Prototypes

CALIBRATION_ROWS = 1024  # plenty for two numbers
# What is tried. Distances in many dimensions differ little, and so need high powers.
SHARPNESSES = 2.0 ** np.arange(-2, 6.1, 0.5)
SMOOTHINGS = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7])
CAUTION = 0.03  # log-loss charged per factor e of sharpness, since training rows flatter the model


def closeness(distances: Array) -> Array:
    """Turn each distance, in place, into (its row's least / itself) squared."""
    least = distances.min(axis=1, keepdims=True)
    if not ((least > 0) & (least < np.inf)).all():  # on a prototype, or out of all range
        odd = np.flatnonzero((least == 0) | (least == np.inf))
        distances[odd], least[odd] = np.where(distances[odd] > least[odd], np.inf, 1), 1
    ratios: Array = np.divide(least, distances, out=distances)
    ratios *= ratios
    return ratios


def probabilities(ratios: Array, sharpness: float, smoothing: float) -> Array:
    """From `closeness`, in place. A share, the `smoothing`, is spread evenly over the classes."""
    ratios **= sharpness
    ratios /= ratios.sum(axis=1, keepdims=True)
    if smoothing:
        ratios *= 1 - smoothing
        ratios += smoothing / ratios.shape[1]
    return ratios


def calibrate(
    data: Blocks, prototypes: Prototypes, bounds: Array, seed: int, n_threads: int | None
) -> tuple[float, float]:
    """The sharpness and smoothing with the least log-loss on a sample of the training rows."""
    assert data.labels is not None
    picks, n_classes = starts.sample_rows(data, seed, usual=CALIBRATION_ROWS), len(bounds) - 1
    labels, rows = data.labels[picks], np.arange(len(picks))
    with team_for(n_threads, prototypes.work(len(picks))) as team:
        distances = tables.distances(prototypes.codebook, data.rows(picks), team, bounds=bounds)

    # A row has drawn its own prototype nearer. Without it, a mean of n rows is n / (n - 1) as far.
    counted = data.labels if data.weights is None else data.labels[data.weights > 0]
    n = np.bincount(counted, minlength=n_classes) / np.maximum(np.diff(bounds), 1)
    with np.errstate(over="ignore"):
        distances[rows, labels] *= (n / np.maximum(n - 1, 0.5))[labels]
    ratios = closeness(distances).T.astype(np.float32, order="C")
    logs = np.log(np.maximum(ratios, np.finfo(np.float32).tiny))

    weights = np.ones(len(picks)) if data.weights is None else data.weights[picks]
    weights = (weights / weights.sum()).astype(np.float32)
    # A sample without errors does not show that they are rarer than one in its size.
    smoothings = np.maximum(SMOOTHINGS, 1 / (len(picks) + 1)).astype(np.float32)[:, None]
    losses = []
    for sharpness in SHARPNESSES.tolist():
        powers = np.exp(np.maximum(sharpness * logs, -60))  # smaller ones are slow, and add nothing
        right = powers[labels, rows] / powers.sum(axis=0)
        smoothed = (1 - smoothings) * right + smoothings / n_classes
        losses.append(CAUTION * np.log(sharpness) - (np.log(smoothed) * weights).sum(axis=1))
    i, j = np.unravel_index(np.argmin(losses), np.shape(losses))
    return float(SHARPNESSES[i]), float(smoothings[j, 0])
