"""Column means and spreads, for models that standardise their data themselves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._kernels.rows import Rows, offset_moments
from .types import Array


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

    def followed_by(self, batch: "Moments", forgetting: int = 1) -> "Moments":
        """The moments of both together. The earlier's share is raised to the power `forgetting`."""
        weight = self.weight + batch.weight
        old = (self.weight / weight) ** forgetting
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
