"""What `SOM` and `CompetitiveLearning` share as vector quantizers."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.distributed import blocks_of, training_rows
from .._core.estimator import Fitted, Transformer
from .._core.inputs import NoWeightError, check_weights
from .._core.lazy import lazy
from .._core.memory import require_memory
from .._core.threads import team_for
from .._core.types import Array, Data
from ._kernels import search, tables
from ._kernels.codebook import Codebook
from .base import PrototypeEstimator, WeightsAttribute
from .codebook import winners_of


def distance_table(codebook: Codebook, rows: Rows, team: Team, allow_nan: bool) -> Array:
    require_memory(
        len(rows) * len(codebook.weights) * codebook.weights.itemsize,
        "A table of the distances from every row to every unit",
        "Pass fewer rows at a time, or use predict.",
    )
    return tables.distances(codebook, rows, team, allow_nan)


def mean_of_matched(values: Array, winners: Array, sample_weight: Data) -> float:
    weights, matched = check_weights(sample_weight, len(winners)), winners >= 0
    if not matched.all():
        values, weights = values[matched], None if weights is None else weights[matched]
    if not len(values) or (weights is not None and not weights.any()):
        raise ValueError("No row has a value to match.")
    return float(np.average(values, weights=weights))


class UnitLayer(PrototypeEstimator[Fitted]):
    """A layer whose units stand for the rows that they win."""

    def quantization_error(self, X: Data, sample_weight: Data = None) -> float:
        """Return the mean distance, not squared, from a row to its nearest unit.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        winners, _, distances = self._look_up(search.nearest, X, distances=True)
        return mean_of_matched(distances, winners, sample_weight)


class Quantizer(Transformer, ClusterMixin, UnitLayer[Fitted]):
    """A layer whose answer is the winner's number."""

    weights_ = WeightsAttribute()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self._prototypes())

    def _train_on(self, data: Blocks, resumed: bool, partial: bool) -> None:
        raise NotImplementedError

    def _dask_obstacle(self) -> str | None:
        """What keeps `fit` from taking a Dask array."""
        return "its online rule"

    def _fit(self, X: Data, sample_weight: Data, partial: bool, fence: Array | None = None) -> Self:
        """A `fence` is for a layer that is part of a model which has scaled the rows."""
        with self._fitting():
            resumed = partial and self.__sklearn_is_fitted__()
            obstacle = "partial_fit" if partial else self._dask_obstacle()
            X = training_rows(self, X, obstacle, not resumed, finite=not self._allow_nan)
            data = blocks_of(X, None, None, check_weights(sample_weight, X.shape[0]))
            data.fence = fence
            self.__dict__.pop("labels_", None)
            self._train_on(data, resumed, partial)
            self.labels_ = self._label(data)
        return self

    def _label(self, data: Blocks) -> Array:
        """The last step of a fit: the winners of the training rows."""
        prototypes = self._prototypes()
        data.fence = prototypes.fence
        with team_for(self.n_threads, prototypes.work(len(data))) as team:
            return data.each(winners_of, prototypes, self._allow_nan, team=team)

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Train new units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        return self._fit(X, sample_weight, partial=False)

    def partial_fit(self, X: Data, y: Data = None, sample_weight: Data = None) -> Self:
        """Learn these rows once by the online rule, going on with its schedules.

        A stream's schedules are `n_steps` rows long. Without it they fall fast and then slowly, so
        that it can stop at any time. Parameters are as in `fit`.
        """
        with suppress(NoWeightError):
            self._fit(X, sample_weight, partial=True)
        return self

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the number of each row's nearest unit, the lowest on a tie.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            On a map, -1 for a row with nothing to match: all NaN, or all zero under the cosine.
        """
        return self._winners(X)

    @lazy
    def transform(self, X: Data) -> Array:
        """Return the distance from each row to each unit.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_units)
        """
        table: Array = self._look_up(distance_table, X)
        return table

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Return minus the `quantization_error`, so that higher is better. y is ignored."""
        return -self.quantization_error(X, sample_weight)
