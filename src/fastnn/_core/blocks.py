"""Training data for batch rules, which need only sums over blocks of rows and a few samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._kernels.rows import Rows
from .conversion import in_dtype
from .moments import Moments
from .threads import ALONE
from .types import Array, Matrix


@dataclass
class Blocks:
    """Checked rows, with the labels, targets, weights and fence that `Rows` takes."""

    X: Matrix
    labels: Array | None = None
    targets: Array | None = None
    weights: Array | None = None
    fence: Array | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def rows(self, selection: Array | None = None) -> Rows:
        return Rows(self.X, self.labels, self.targets, self.weights, selection, self.fence)

    def in_dtype(self, dtype: Any) -> Matrix:
        """X, as a kernel of that dtype can read it."""
        return in_dtype(self.X, dtype)

    def counted_rows(self) -> Array | None:
        """The rows whose weight is not zero; None for all."""
        return None if self.weights is None or self.weights.all() else np.flatnonzero(self.weights)

    def n_counted(self) -> int:
        return len(self) if self.weights is None else int(np.count_nonzero(self.weights))

    def take(self, indices: Array, columns: Array | None = None) -> Array:
        """A dense copy of a few rows, or of some columns of them, within the fence."""
        rows, fence = self.X[indices], self.fence
        if columns is not None:
            rows, fence = rows[:, columns], None if fence is None else fence[:, columns]
        rows = np.ascontiguousarray(rows if isinstance(rows, np.ndarray) else rows.toarray())
        return rows if fence is None else rows.clip(*fence.astype(rows.dtype))

    def total(self, function: Callable[..., Any], *state: Any, team: Any = ALONE) -> Any:
        """The sum over all rows that `function(rows, team, *state)` gives for some of them."""
        return function(self.rows(), team, *state)

    def each(self, function: Callable[..., Array], *state: Any, team: Any = ALONE) -> Array:
        """The value per row that `function(rows, team, *state)` gives."""
        return function(self.rows(), team, *state)

    def moments(self, limits: Array | None = None) -> Moments:
        return Moments.of(self.rows(), limits)
