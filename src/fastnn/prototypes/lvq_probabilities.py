"""LVQ's class probabilities, from each row's distance to the nearest prototype of each class."""

from dataclasses import replace

import numpy as np

from .._core.blocks import Blocks
from .._core.types import Array
from . import starts
from .lvq_state import LabelledCodebook

CALIBRATION_ROWS = 1024  # plenty for two numbers
# What is tried. Distances in many dimensions differ little, and so need high powers.
SHARPNESSES = 2.0 ** np.arange(-2, 6.1, 0.5)
SMOOTHINGS = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7])
POWERS_AT_ONCE = 2**12  # so that few rows take few calls, and many stay in the cache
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


def _judged_rows(
    data: Blocks, model: LabelledCodebook, n_threads: int | None
) -> tuple[Array, Array, Array]:
    """For a sample of the rows: the distances to each class, the labels and the weights."""
    assert data.labels is not None
    picks = starts.sample_rows(data, model.progress.seed, usual=CALIBRATION_ROWS)
    distances = model.matcher.class_distances(data.X[picks], n_threads, model.bounds)
    weights = np.ones(len(picks)) if data.weights is None else data.weights[picks]
    return distances, data.labels[picks], weights


def _smoothings(n_rows: int) -> Array:
    """A sample without errors does not show that they are rarer than one in its size."""
    return np.asarray(np.maximum(SMOOTHINGS, 1 / (n_rows + 1)), np.float32)


def _log_losses(distances: Array, labels: Array, weights: Array, smoothings: Array) -> Array:
    """The mean for each sharpness and each smoothing."""
    ratios = closeness(distances).T.astype(np.float32, order="C")
    logs = np.log(np.maximum(ratios, np.finfo(np.float32).tiny))
    shares, spread = (weights / weights.sum()).astype(np.float32), smoothings[:, None]
    own, size = len(labels) * labels.astype(np.intp) + np.arange(len(labels)), logs.size
    sharpnesses, at_once = SHARPNESSES.astype(np.float32)[:, None, None], 1 + POWERS_AT_ONCE // size
    losses = []
    for start in range(0, len(sharpnesses), at_once):
        powers = sharpnesses[start : start + at_once] * logs
        np.exp(np.maximum(powers, -60), out=powers)  # smaller ones are slow, and add nothing
        right = powers.reshape(-1, size).take(own, axis=1) / powers.sum(axis=1)
        smoothed = (1 - spread) * right[:, None] + spread / len(logs)
        losses.append(-(np.log(smoothed) * shares).sum(axis=2))
    return np.concatenate(losses, dtype=np.float64)


def _best(model: LabelledCodebook, losses: Array, smoothings: Array) -> LabelledCodebook:
    charged = losses + CAUTION * np.log(SHARPNESSES)[:, None]
    i, j = np.unravel_index(charged.argmin(), charged.shape)
    return replace(
        model,
        sharpness=float(SHARPNESSES[i]),
        smoothing=float(smoothings[j]),
        log_losses=None if model.metric is None else losses,
    )


def calibrated(data: Blocks, model: LabelledCodebook, n_threads: int | None) -> LabelledCodebook:
    """With the sharpness and smoothing of least log-loss on a sample of the training rows."""
    assert data.labels is not None
    distances, labels, weights = _judged_rows(data, model, n_threads)
    # A row has drawn its own prototype nearer. Without it, a mean of n rows is n / (n - 1) as far.
    counted = data.labels if data.weights is None else data.labels[data.weights > 0]
    n = np.bincount(counted, minlength=distances.shape[1]) / np.maximum(np.diff(model.bounds), 1)
    with np.errstate(over="ignore"):
        distances[np.arange(len(labels)), labels] *= (n / np.maximum(n - 1, 0.5))[labels]
    smoothings = _smoothings(len(labels))
    return _best(model, _log_losses(distances, labels, weights, smoothings), smoothings)


def recalibrated(data: Blocks, model: LabelledCodebook, n_threads: int | None) -> LabelledCodebook:
    """For a stream, by a running mean of the log-losses on each batch before it is learnt."""
    distances, labels, weights = _judged_rows(data, model, n_threads)
    # The early model was a worse one, so only the later half of the stream is remembered.
    remembered = min(model.progress.rows_weighed // 2, CALIBRATION_ROWS)
    smoothings = _smoothings(remembered + len(labels))
    losses = _log_losses(distances, labels, weights, smoothings)
    if model.log_losses is not None and model.log_losses.shape == losses.shape:
        share = remembered / (remembered + weights.sum() / model.progress.mean_weight)
        losses += share * (model.log_losses - losses)
    return _best(model, losses, smoothings)
