"""Telling a column's real values from wild ones, such as -9999 for "missing".

A value is wild if a wide, empty gap parts it from the bulk of its column. A long tail has no such
gap, so it is real however far it reaches.
"""

from typing import Any, NamedTuple

import numpy as np

from ._kernels.columns import find_bulk
from .types import Array

MARGIN = 0.5  # in ranges of the real values. Wild ones are clipped this near, for little leverage.
ROUNDING = 16  # values that are this many machine epsilons apart are the same value


def rounding(dtype: Any) -> float:
    return ROUNDING * float(np.finfo(dtype).eps)


class Bulk(NamedTuple):
    """An interval of real values in each column. It is empty where too little is known."""

    low: Array
    high: Array
    gap: Array  # how many of its widths part it from a wild value
    width: Array  # without its tails

    @classmethod
    def of(cls, sample: Array) -> "Bulk":
        columns = np.array(sample.T, order="C")
        columns.sort()
        return cls(*find_bulk(columns.astype(np.float64, copy=False), rounding(sample.dtype)))

    def limits(self) -> Array:
        """A row of lower limits and one of upper ones. Beyond them, a value is wild."""
        with np.errstate(over="ignore"):
            margin = np.where(self.high > self.low, self.gap * (self.high - self.low), np.inf)
            return np.array([self.low - margin, self.high + margin])

    def including(self, low: Array, high: Array) -> "Bulk":
        """Widened to these real values."""
        known = self.high > self.low
        return self._replace(
            low=np.where(known, np.fmin(self.low, low), 0),
            high=np.where(known, np.fmax(self.high, high), 0),
        )


def fence_around(low: Array, high: Array, closed: Array, dtype: Any) -> Array | None:
    """The limits to clip to, given the real values' range and the sides that have wild values.

    The other sides stay open, so that a trend goes on past the training data.
    """
    if not closed.any():
        return None
    margin = MARGIN * (high - low)
    fence = np.where(closed, [low - margin, high + margin], [[-np.inf], [np.inf]])
    with np.errstate(over="ignore"):
        return np.asarray(fence.astype(dtype), np.float64)  # clipping to it is then exact
