"""Training data for batch rules, which need only sums over blocks of rows and a few samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.rows import Rows
from .scaling import Moments
from .threads import ALONE
from .types import Array, Matrix


@dataclass
class Blocks:
    """Checked rows, with the labels, targets and weights that `Rows` takes."""

    X: Matrix
    labels: Array | None = None
    targets: Array | None = None
    weights: Array | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def rows(self, selection: Array | None = None) -> Rows:
        return Rows(self.X, self.labels, self.targets, self.weights, selection)

    def weighty(self) -> Array | None:
        """The rows whose weight is not zero; None for all."""
        return None if self.weights is None or self.weights.all() else np.flatnonzero(self.weights)

    def n_weighty(self) -> int:
        return len(self) if self.weights is None else int(np.count_nonzero(self.weights))

    def take(self, indices: Array) -> Array:
        """A dense copy of a few rows."""
        rows = self.X[indices]
        return np.ascontiguousarray(rows if isinstance(rows, np.ndarray) else rows.toarray())

    def total(self, function: Callable[..., Any], *state: Any, team: Any = ALONE) -> Any:
        """The sum over all rows that `function(rows, team, *state)` gives for some of them."""
        return function(self.rows(), team, *state)

    def each(self, function: Callable[..., Array], *state: Any, team: Any = ALONE) -> Array:
        """The value per row that `function(rows, team, *state)` gives."""
        return function(self.rows(), team, *state)

    def moments(self) -> Moments:
        return Moments.of(self.rows())
