"""A tree of maps, each refining one unit of its parent."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin, clone

from .._core._kernels.rows import all_finite
from .._core.blocks import Blocks
from .._core.estimator import read_only
from .._core.finite import has_missing, refuse_out_of_range
from .._core.inputs import check_rows, check_weights
from .._core.lazy import lazy
from .._core.params import (
    AUTO,
    COUNT,
    NONE,
    instance_of,
    integer,
    sequence_of,
)
from .._core.records import (
    LIST,
    WHOLE,
    same,
    saved,
)
from .._core.scaling import Scaler
from .._core.seeding import generator
from .._core.threads import team_for
from .._core.training import Loop
from .._core.types import Array, Callback, Data, Matrix, Seed
from ._kernels import search
from .base import PrototypeEstimator
from .quantizer import mean_of_matched
from .som import SOM

Path = tuple[int, ...]


def groups(winners: Array, members: Array) -> Iterator[tuple[int, Array]]:
    """Each unit that wins, with the members that it wins."""
    counts = np.bincount(winners + 1)  # the first is of the rows that match nothing
    narrow = winners.astype(np.int16) if len(counts) < 2**15 else winners  # sorts by radix
    ordered, ends = members[narrow.argsort(kind="stable")], [0, *counts.cumsum().tolist()]
    for unit in counts[1:].nonzero()[0].tolist():
        yield unit, ordered[ends[unit + 1] : ends[unit + 2]]


@saved("tree", {"paths": sequence_of(sequence_of(WHOLE)), "maps": LIST})
@dataclass(frozen=True)
class MapTree:
    """A map's path lists the units that lead to it from the root. Parents come before children."""

    paths: list[Path]
    maps: list[SOM]

    @cached_property
    def map_at(self) -> dict[Path, SOM]:
        return dict(zip(self.paths, self.maps, strict=True))

    @cached_property
    def leaves(self) -> dict[Path, int]:
        """The number of each unit that has no map under it, in the order of their paths."""
        units = [
            (*path, i) for path, som in self.map_at.items() for i in range(som._n_features_out)
        ]
        return {path: i for i, path in enumerate(sorted(set(units) - set(self.paths)))}

    @property
    def n_features(self) -> int:
        return int(self.maps[0]._model.n_features)

    def is_consistent(self) -> bool:
        units = {path: len(som._model.prototypes) for path, som in self.map_at.items()}
        return (
            len(units) == len(self.paths)
            and self.paths[0] == ()
            and all(0 <= path[-1] < units[path[:-1]] for path in self.paths[1:])
            and same(*(som._model.n_features for som in self.maps))
        )


class HierarchicalSOM(ClusterMixin, PrototypeEstimator[MapTree]):
    """A tree of maps. A row goes down through its winners to a leaf: a unit with no map under it.

    Parameters
    ----------
    shape : int or tuple of int, default=(3, 3)
        Of every map.
    max_depth : int, default=3
        The most levels of maps.
    min_samples_split : "auto" or int, default="auto"
        A unit gets a map of its own if it wins this many rows, not all alike. "auto" is 4 per unit
        of that map.
    standardize : bool, default=False
        As in `SOM`. All the maps share one scaling, as they do if `som` asks for it.
    som : SOM, optional
        The pattern for the maps' other parameters, such as the metric and the schedules.
    random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`, with a level of the tree for an epoch.

    Attributes
    ----------
    maps_ : dict from tuple of int to SOM
        Each map, under the units that lead to it. The root is at `()`.
    paths_ : list of tuple of int
        The units that lead to each leaf.
    weights_ : ndarray of shape (n_leaves, n_features)
    labels_ : ndarray of shape (n_samples,)
    n_iter_ : int
        The levels.
    stop_reason_ : str
        "max_depth", "no_split", or one that all models share.

    Examples
    --------
    >>> import numpy as np
    >>> from fastnn import HierarchicalSOM
    >>> X = np.random.default_rng(0).random((1000, 2))
    >>> HierarchicalSOM((2, 2), max_depth=2).fit(X).weights_.shape
    (16, 2)
    """

    _model_type = MapTree
    _rules: ClassVar = {
        "shape": COUNT | sequence_of(COUNT),
        "max_depth": COUNT,
        "min_samples_split": AUTO | integer(2),
        "som": NONE | instance_of(SOM, "a SOM"),
    }
    _allow_nan = True

    def __init__(
        self,
        shape: int | Sequence[int] = (3, 3),
        *,
        max_depth: int = 3,
        min_samples_split: str | int = "auto",
        standardize: bool = False,
        som: SOM | None = None,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Grow the tree, level by level. Parameters are as in `SOM.fit`."""
        with self._fitting():
            X = check_rows(self, X, reset=True, accept_sparse=True, finite=False)
            self.__dict__.pop("labels_", None)
            self._grow(X, check_weights(sample_weight, X.shape[0]))
            self.labels_ = self._descend(X)[0]
        return self

    def _grow(self, X: Matrix, weights: Array | None) -> None:
        rng, pattern = generator(self.random_state), clone(self.som or SOM())
        pattern.set_params(shape=self.shape, n_threads=self.n_threads)
        fence = None
        if self.standardize or pattern.standardize:
            has_missing(X)  # it refuses infinity
            factors, fence = pattern._metric(Scaler.fit(Blocks(X, weights=weights)), X.shape[1])
            pattern.set_params(standardize=False, feature_weights=factors)
        least = self.min_samples_split
        least = 4 * np.prod(self.shape) if least == "auto" else least
        maps: dict[Path, SOM] = {}

        def publish() -> None:
            if not maps:
                raise KeyboardInterrupt  # before there was anything to keep
            self._model = MapTree([*maps], [*maps.values()])

        level: dict[Path, Array] = {(): np.arange(X.shape[0])}
        with Loop(self, publish, self.max_depth) as loop:
            while loop.running:
                below = {}
                for path, members in level.items():
                    if path and loop.out_of_time:
                        break
                    rows = X[members] if path else X
                    if path and (rows := self._varied(rows, maps[path[:-1]], path[-1])) is None:
                        continue
                    som = copy(pattern)
                    som.random_state, som.max_time = rng.randint(2**31), loop.time_left
                    som._fit(rows, None if weights is None else weights[members], False, fence)
                    labels, maps[path] = vars(som).pop("labels_"), som
                    counted = slice(None) if weights is None else weights[members] > 0
                    for unit, part in groups(labels[counted], members[counted]):
                        if least <= len(part) < len(members):
                            below[(*path, unit)] = part
                level = below
                reason: str | None = "max_time"
                if not loop.out_of_time:
                    reason = "max_depth" if loop.n_iter + 1 == self.max_depth else None
                    reason = reason or (None if below else "no_split")
                loop.end_epoch(reason=reason)

    @staticmethod
    def _varied(rows: Matrix, parent: SOM, unit: int) -> Matrix:
        """The rows, or None if all are alike. A column that they all lack is the parent unit's."""
        if not isinstance(rows, np.ndarray):
            return rows if (rows.max(axis=0) != rows.min(axis=0)).nnz else None
        if all_finite(rows) and (rows[0] != rows[-1]).any():
            return rows
        high, low = np.fmax.reduce(rows), np.fmin.reduce(rows)
        rows[0, np.isnan(high)] = parent._model.prototypes.weights[unit, np.isnan(high)]
        return rows if (high > low).any() else None

    def _descend(self, X: Matrix, distances: bool = False) -> tuple[Array, Array]:
        tree = self._model
        leaves, lengths = np.full(X.shape[0], -1), np.full(X.shape[0] * distances, np.nan)
        waiting: list[tuple[Path, Array]] = [((), np.arange(X.shape[0]))]
        while waiting:
            path, members = waiting.pop()
            prototypes = tree.map_at[path]._model.prototypes
            rows = prototypes.rows(X, members if path else None)
            try:
                with team_for(self.n_threads, prototypes.work(len(rows))) as team:
                    found = search.nearest(prototypes.codebook, rows, team, True, False, distances)
            except FloatingPointError:
                refuse_out_of_range(X, prototypes.weights.dtype, allow_nan=True)
            if distances:
                lengths[members] = found[2]
            for unit, part in groups(found[0], members):
                if (*path, unit) in tree.map_at:
                    waiting.append(((*path, unit), part))
                else:
                    leaves[part] = tree.leaves[(*path, unit)]
        return leaves, lengths

    @property
    def maps_(self) -> dict[Path, SOM]:
        return dict(self._fitted().map_at)

    @property
    def paths_(self) -> list[Path]:
        return list(self._fitted().leaves)

    @property
    def weights_(self) -> Array:
        maps = self._fitted().map_at
        weights = np.array([maps[p[:-1]]._model.prototypes.weights[p[-1]] for p in self.paths_])
        return read_only(weights)

    @lazy
    def predict(self, X: Data) -> Array:
        """Return each row's leaf, an index into `paths_` and `weights_`.

        Parameters and the answer -1 are as in `SOM.predict`.
        """
        self._fitted()
        return self._descend(check_rows(self, X, accept_sparse=True, finite=False))[0]

    def quantization_error(self, X: Data, sample_weight: Data = None) -> float:
        """Return the mean distance from a row to its leaf. Parameters are as in `SOM`'s method."""
        self._fitted()
        leaves, lengths = self._descend(check_rows(self, X, accept_sparse=True, finite=False), True)
        return mean_of_matched(lengths, leaves, sample_weight)

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Return minus the `quantization_error`, so that higher is better. y is ignored."""
        return -self.quantization_error(X, sample_weight)
