"""What one pass over the rows tells about each column."""

from typing import NamedTuple, Self

import numpy as np

from ._kernels.columns import column_totals
from ._kernels.rows import Rows
from .types import Array


class Moments(NamedTuple):
    """Each column's weighted statistics, without its NaN. A variance may overflow."""

    mean: Array
    variance: Array
    weight: Array
    nonzero: Array  # the share of that weight at values other than zero
    low: Array
    high: Array

    @classmethod
    def of(cls, rows: Rows, limits: Array | None = None) -> Self:
        """Values beyond the `limits` count as if they were at them, but not in `low` and `high`."""
        pivot, sums, squares, weight, nonzero, low, high = column_totals(rows, limits)
        with np.errstate(all="ignore"):
            share = 1 / np.where(weight > 0, weight, np.inf)
            offset = sums * share
            variance = np.maximum(squares * share - offset * offset, 0)
            return cls(pivot + offset, variance, weight, nonzero * share, low, high)

    def pooled_with(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        with np.errstate(all="ignore"):
            own = self.weight / np.where(weight > 0, weight, np.inf)
            gap = other.mean - self.mean
            return Moments(
                self.mean + (1 - own) * gap,
                own * self.variance + (1 - own) * (other.variance + own * gap * gap),
                weight,
                own * self.nonzero + (1 - own) * other.nonzero,
                np.minimum(self.low, other.low),
                np.maximum(self.high, other.high),
            )
