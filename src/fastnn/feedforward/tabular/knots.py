"""Where a numeric feature's ramps begin and end."""

import numpy as np

from ..._core.fences import Bulk
from ..._core.scaling import scattered
from ..._core.types import Array

N_RAMPS = 16
TREND_LIMIT = (
    3.0  # in interquartile ranges: the trend bends towards it, so tails have little leverage
)
BULK_ROWS = 256  # enough to tell codes such as -9999 from real values


def find_knots(sample: Array) -> tuple[Array, Array]:
    """The knots, which are quantiles or else every distinct value, and the trend at each."""
    values = np.sort(sample.astype(np.float64))
    values = values[np.searchsorted(values, -np.inf, "right") : np.searchsorted(values, np.inf)]
    if not len(values):
        return np.zeros(1), np.zeros(1)
    knots = distinct = values[np.concatenate([[True], values[1:] > values[:-1]])]
    if len(distinct) > N_RAMPS + 1:
        knots = np.unique(_quantiles(values, N_RAMPS))
        if len(knots) < N_RAMPS // 2:  # most rows share a value, so the others get the spare knots
            knots = np.union1d(knots, _quantiles(distinct, N_RAMPS + 1 - len(knots)))
        knots = _with_real_ends(knots, values)
    lower, median, upper = _quantiles(values, 4)[1:4] / 2  # halves cannot overflow
    z = (knots / 2 - median) / (upper - lower or (values[-1] / 4 - values[0] / 4) or 1)
    return knots, TREND_LIMIT * np.sin(np.arctan(z / TREND_LIMIT))


def _quantiles(ordered: Array, n_parts: int) -> Array:
    return np.asarray(ordered[np.arange(n_parts + 1) * (len(ordered) - 1) // n_parts])


def _with_real_ends(knots: Array, values: Array) -> Array:
    """A ramp that ran on to a wild value would leave the real ones on it no room."""
    steps = np.diff(knots / 2)
    if steps.max() <= steps.sum() / 2:
        return knots
    limits = Bulk.of(values[scattered(min(BULK_ROWS, len(values)), len(values)), None]).limits()
    start, stop = (
        np.searchsorted(values, limits[0, 0]),
        np.searchsorted(values, limits[1, 0], "right"),
    )
    return np.union1d(knots, values[[start, stop - 1]])
