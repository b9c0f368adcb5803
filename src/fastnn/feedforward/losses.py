"""What the regression losses ask of their targets, for networks of every kind."""

from typing import Any

import numpy as np
from scipy.special import entr

from .._core.params import POSITIVE, number, one_of
from .._core.scaling import Scaler
from .._core.types import Array

# They grow no faster than the error, so a few wild targets cannot dominate them.
ROBUST_LOSSES = ("absolute_error", "huber", "quantile")
LOSS_RULES = {
    "loss": one_of("squared_error", "poisson", *ROBUST_LOSSES),
    "quantile": number(0, 1, "()"),
    "delta": POSITIVE,
}
LOSS_PARAMETERS = """quantile : float, default=0.5
        The quantile that ``loss="quantile"`` predicts.
    delta : float, default=1.0
        The error at which ``loss="huber"`` turns from squared to absolute, in standard deviations
        of the targets. That deviation is found from their median, so outliers do not widen it."""

DEVIATIONS_PER_MAD = 1.4826  # in a normal distribution; MAD is the median absolute deviation
LARGE_DEVIATION = 0.9  # a quantile of the deviations that wild targets, being few, do not reach


def loss_parameter(settings: Any) -> float:
    name = {"quantile": "quantile", "huber": "delta"}.get(settings.loss)
    return float(getattr(settings, name)) if name else 0.0


def loss_power(loss: str) -> int:
    """The loss is in the targets' units to this power."""
    return 2 if loss in ("squared_error", "huber") else 1


def check_support(loss: str, targets: Array, name: str) -> None:
    if loss == "poisson" and targets.min() < 0:
        raise ValueError(
            f"loss='poisson' needs non-negative targets, but {name} has {targets.min()}."
        )


def column_quantiles(values: Array, quantile: float, weights: Array | None) -> Array:
    if weights is None:
        return np.asarray(np.quantile(values, quantile, axis=0, method="inverted_cdf"), np.float64)
    order = np.argsort(values, axis=0)
    totals = weights[order].cumsum(axis=0)
    places = (totals < quantile * totals[-1]).sum(axis=0, keepdims=True)
    rows = np.take_along_axis(order, places, 0)
    return np.asarray(np.take_along_axis(values, rows, 0)[0], np.float64)


def target_scaler(loss: str, targets: Array, weights: Array | None) -> Scaler:
    """Means and deviations, which a robust loss takes from medians."""
    plain = Scaler.fit_targets(targets, weights)
    if loss not in ROBUST_LOSSES:
        return plain
    median = column_quantiles(targets, 0.5, weights)
    deviations = np.abs(targets - median)
    spread = DEVIATIONS_PER_MAD * column_quantiles(deviations, 0.5, weights)
    large = np.array([_large_deviation(column, weights) for column in deviations.T])
    # Where most targets are equal, such as zero, their median deviation says nothing.
    usable = spread > np.finfo(np.float32).eps * large
    scale = np.where(usable, 1 / np.where(usable, spread, 1), np.maximum(plain.scale, 1 / large))
    return Scaler(median, np.where(plain.scale > 0, scale, 0), plain.low, plain.high)


def _large_deviation(deviations: Array, weights: Array | None) -> float:
    """Among those that are not zero; infinite if all are."""
    rows = deviations > 0 if weights is None else (deviations > 0) & (weights > 0)
    if not rows.any():
        return np.inf
    kept = None if weights is None else weights[rows]
    return float(column_quantiles(deviations[rows, None], LARGE_DEVIATION, kept)[0])


def best_constant(loss: str, parameter: float, targets: Array, weights: Array | None) -> Array:
    """For each column, the answer with the least loss; nearly so under Huber's."""
    if loss in ROBUST_LOSSES:
        return column_quantiles(targets, parameter if loss == "quantile" else 0.5, weights)
    return np.asarray(np.average(targets, 0, weights), np.float64)


def regression_losses(loss: str, parameter: float, targets: Array, answers: Array) -> Array:
    errors = answers - targets
    if loss == "poisson":
        return np.asarray(errors - entr(targets) - targets * np.log(np.maximum(answers, 1e-300)))
    if loss in ("absolute_error", "quantile"):
        slopes = np.sign(errors) if loss == "absolute_error" else (errors > 0) - parameter
        return np.asarray(slopes * errors)
    slopes = errors.clip(-parameter, parameter) if loss == "huber" else errors
    return np.asarray(slopes * (errors - slopes / 2))
