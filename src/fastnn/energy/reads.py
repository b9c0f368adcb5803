"""Reads with their energies, and the order in which one is better than another."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._core.types import Array
from .spaces import SearchSpace


@dataclass(frozen=True)
class Reads:
    """Rows of a search space. The better of two has the less violation, or else the less energy."""

    rows: Array
    energies: Array
    violations: Array

    @classmethod
    def of(cls, space: SearchSpace, rows: Array) -> Self:
        return cls(rows, space.energies(rows), space.violations(rows))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(self.rows[which], self.energies[which], self.violations[which])

    def joined(self, other: Self) -> Self:
        return type(self)(
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.energies, other.energies]),
            np.concatenate([self.violations, other.violations]),
        )

    def best(self, count: int) -> Self:
        """In order."""
        return self[np.lexsort((self.energies, self.violations))[:count]]

    @property
    def lowest(self) -> tuple[float, float]:
        """The best read's violation and energy."""
        least = self.violations.min()
        return float(least), float(self.energies[self.violations == least].min())

    def reaches(self, target_energy: float | None) -> bool:
        return target_energy is not None and self.lowest <= (0, target_energy)

    def beats(self, other: Self) -> Array:
        """Read by read."""
        level = self.violations == other.violations
        return np.where(level, self.energies < other.energies, self.violations < other.violations)

    def or_better(self, other: Self) -> Self:
        """Each read, unless the other's in its place is better."""
        return self.joined(other)[np.arange(len(self)) + len(self) * other.beats(self)]
