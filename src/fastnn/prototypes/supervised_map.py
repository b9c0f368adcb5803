"""A map that the targets help to place, as in Melssen's XY-fused network and R kohonen's `xyf`.

While it learns, each unit has weights for the targets too, and each row is joined to its targets.
The usual batch and online rules then apply. Rows are joined a few at a time, so X is never copied
whole, and the map that is shown has the features' weights alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._core._kernels.rows import Rows
from .._core.blocks import Blocks
from .._core.scaling import Scaler
from .._core.threads import ALONE
from .._core.types import Array
from . import starts
from ._kernels.codebook import Codebook
from ._kernels.online_map import OnlineMap
from ._kernels.outstar import outstar
from .codebook import Prototypes, require_memory_for_units, winners_of
from .map_state import MapState
from .readings import unit_averages

JOINED_VALUES = 2**18  # held at once, which fits in the cache
LEAST_JOINED_ROWS = 256  # however wide, since each search begins with a pass over the units


@dataclass
class JoinedBlocks(Blocks):
    """`take` and `total` see each row followed by its scaled targets, or by a 1 at its class.

    `rows` gives the features alone.
    """

    n_outputs: int = 0

    @cached_property
    def rows_at_once(self) -> int:
        values = self.X.size // len(self)  # of a sparse matrix, those that are stored
        return max(LEAST_JOINED_ROWS, JOINED_VALUES // (values + self.n_outputs))

    @cached_property
    def _scaler(self) -> Scaler:
        """The features' kind, so that a wild target does not flatten all the others."""
        return Scaler.fit(Blocks(self.targets, weights=self.weights))

    def _layer(self, picks: Array | slice) -> Array:
        if self.labels is not None:
            return np.asarray(self.labels[picks, None] == np.arange(self.n_outputs), self.X.dtype)
        assert self.targets is not None
        values, scaler = self.targets[picks], self._scaler
        values = values if scaler.fence is None else values.clip(*scaler.fence)
        return np.asarray((values - scaler.shift) * scaler.scale, self.X.dtype)

    def take(self, indices: Array, columns: Array | None = None) -> Array:
        return np.hstack([super().take(indices, columns), self._layer(indices)])

    def joined_rows(self, picks: Array | slice) -> Rows:
        features, layer, fence = self.X[picks], self._layer(picks), self.fence
        if isinstance(features, np.ndarray):
            joined = np.hstack([features, layer])
        else:
            joined = sparse.hstack([features, type(features)(layer)], format="csr")
        if fence is not None:
            fence = np.hstack([fence, np.tile([[-np.inf], [np.inf]], self.n_outputs)])
        weights = None if self.weights is None else self.weights[picks]
        return Rows(joined, weights=weights, fence=fence)

    @cached_property
    def _first_rows(self) -> Rows:
        """Kept, since a small table has no others."""
        return self.joined_rows(slice(self.rows_at_once))

    def total(self, function: Callable[..., Any], *state: Any, team: Any = ALONE) -> Any:
        total, size = function(self._first_rows, team, *state), self.rows_at_once
        for start in range(size, len(self), size):
            total += function(self.joined_rows(slice(start, start + size)), team, *state)
        return total


class JoinedOnlineMap:
    """Takes the place of an `OnlineMap`, and hands the joined rows to one, a few at a time."""

    def __init__(self, data: JoinedBlocks, codebook: Codebook, rows: Rows, *settings: Any) -> None:
        self.data, self.codebook, self.rows, self.settings = data, codebook, rows, settings
        first = self._learner(slice(1))
        self.work = first.work
        self.winners: Any = None if first.winners is None else np.empty(len(rows), np.intp)

    def _learner(self, picks: Array | slice) -> OnlineMap:
        return OnlineMap(self.codebook, self.data.joined_rows(picks), *self.settings)

    def run(self, start: int, stop: int, step: float) -> None:
        order, size = self.rows.order, self.data.rows_at_once
        for first in range(start, stop, size):
            run = slice(first, min(first + size, stop))
            learner = self._learner(run if order is None else order[run])
            learner.run(0, run.stop - first, step + first - start)
            if self.winners is not None:
                self.winners[run] = learner.winners


def _spread(values: Array, weights: Array, factors: Array, metric: str) -> float:
    """The rows' mean distance from their mean, squared unless the metric is Manhattan."""
    shares, power = weights / weights.sum(), 1 if metric == "manhattan" else 2
    offsets = np.subtract(values, values[0], dtype=np.float64)
    offsets -= np.einsum("i,ij", shares, offsets)
    offsets *= factors ** (1 / power)
    np.abs(offsets, out=offsets)
    offsets **= power
    return float(np.einsum("i,ij", shares, offsets).sum())


def joined_start(data: JoinedBlocks, model: MapState, share: float) -> tuple[MapState, Array]:
    """The map with weights for the targets too, and a sample of the joined rows.

    The targets make up that `share` of the mean distance between rows. A unit's weights for them
    start as the mean of the rows that it wins by their features.
    """
    prototypes, n_features, metric = model.prototypes, model.n_features, model.prototypes.metric
    require_memory_for_units(len(prototypes), n_features + data.n_outputs, "Use a smaller shape.")
    sample, weights = starts.draw_sample(data, model.progress.seed)
    features = starts.filled(sample[:, :n_features], Blocks(data.X))
    layer, ones = sample[:, n_features:].astype(np.float64), np.ones(data.n_outputs)

    factors = prototypes.feature_weights
    factors = np.ones(n_features) if factors is None else factors
    of_features = _spread(features, weights, factors, metric) or 1
    of_targets = _spread(layer, weights, ones, metric) or 1
    factors = np.r_[(1 - share) * factors, share * of_features / of_targets * ones]

    rows, totals = Rows(features, None, layer, weights), np.zeros((len(prototypes), len(ones) + 1))
    outstar(rows, winners_of(rows, ALONE, prototypes), 0, len(rows), 0, totals)
    first = prototypes.like(np.hstack([prototypes.weights, unit_averages(model, totals)]))
    return replace(model, prototypes=Prototypes(first, metric, factors)), sample
