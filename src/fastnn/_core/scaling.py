"""Column means and spreads, for models that standardise their data themselves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._kernels.rows import Rows, offset_moments
from .params import (
    POSITIVE,
)
from .records import (
    DOUBLES,
    saved,
)
from .types import Array

WEIGHT_MEMORY = 400  # the most calls that count towards the mean sample weight


@saved("moments", {"mean": DOUBLES, "variance": DOUBLES, "weight": POSITIVE})
@dataclass(frozen=True)
class Moments:
    """The weighted mean and variance of each column."""

    mean: Array
    variance: Array
    weight: float

    @classmethod
    def of(cls, rows: Rows, name: str = "X") -> Self:
        with np.errstate(all="ignore"):
            pivot, offset, square, weight = offset_moments(rows)
        lost = ~np.isfinite(square) | ((square < 1e-290) & (offset != 0))
        if lost.any():
            raise ValueError(
                f"Column {lost.argmax()} of {name} varies by more than 1e150 or less than 1e-145, "
                "so its variance is out of float64's range. Rescale it first."
            )
        return cls(pivot + offset, np.maximum(square - offset * offset, 0), weight)

    def followed_by(self, batch: "Moments") -> "Moments":
        """The moments of both together."""
        weight = self.weight + batch.weight
        old = self.weight / weight
        gap = batch.mean - self.mean
        variance = old * self.variance + (1 - old) * (batch.variance + old * gap * gap)
        return Moments(self.mean + (1 - old) * gap, variance, weight)

    def where(self, columns: Array, other: "Moments") -> "Moments":
        """With the other's mean and variance in these columns."""
        mean = np.where(columns, other.mean, self.mean)
        return Moments(mean, np.where(columns, other.variance, self.variance), self.weight)

    def spread(self, dtype: Any) -> Array:
        """The standard deviations; zero where a column varies by rounding alone."""
        deviation, precision = np.sqrt(self.variance), np.finfo(dtype)
        noise = np.maximum(0.5 * precision.eps * np.abs(self.mean), precision.tiny)
        return np.where(deviation > noise, deviation, 0)

    def feature_weights(self, dtype: Any) -> Array | None:
        """Those that make a Euclidean distance standardised; None if no column varies."""
        spread = self.spread(dtype)
        return np.where(spread > 0, spread, np.inf) ** -2.0 if spread.any() else None

    def is_consistent(self) -> bool:
        return len(self.mean) == len(self.variance)


def recent_mean_weight(mean: float, rows_before: int, n_rows: int, total: float) -> float:
    """The mean sample weight of a stream, after a batch of this `total` weight.

    It is over many calls, so that weights count even in a stream of single rows. It favours the
    later ones, so that a heavy batch does not stall those that follow.
    """
    earlier = min(rows_before, WEIGHT_MEMORY * n_rows)
    old = (earlier / (earlier + n_rows)) ** 4
    return mean if total / n_rows == mean else old * mean + (1 - old) * total / n_rows
