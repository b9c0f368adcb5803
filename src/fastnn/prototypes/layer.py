"""A layer of prototypes, and the estimators that look rows up in one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from .._core._kernels.rows import Rows, all_finite
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.conversion import as_numbers
from .._core.distributed import blocks_of, training_rows
from .._core.estimator import Estimator, Transformer
from .._core.finite import refuse_non_finite, refuse_out_of_range
from .._core.inputs import NoWeightError, check_rows, check_weights
from .._core.lazy import lazy
from .._core.memory import require_memory
from .._core.params import (
    NONE,
    one_of,
)
from .._core.portable import reduce_to_fields
from .._core.records import (
    DOUBLES,
    MATRIX,
    saved,
)
from .._core.scaling import FENCE
from .._core.threads import ALONE, team_for
from .._core.types import Array, Data, Matrix
from ._kernels import search, tables
from ._kernels.codebook import MAX_UNITS, Codebook


@saved(
    "prototypes",
    {
        "weights": MATRIX,
        "metric": one_of("euclidean", "manhattan", "cosine"),
        "feature_weights": NONE | DOUBLES,
        "fence": NONE | FENCE,
    },
    added={"fence": None},
)
@dataclass(frozen=True)
class Prototypes:
    """A row of `weights` per unit, and how distances to them are measured.

    Rows are first clipped to the `fence`, which is a `Scaler`'s: read them through `rows`.
    """

    weights: Array
    metric: str = "euclidean"
    feature_weights: Array | None = None
    fence: Array | None = None

    def __post_init__(self) -> None:
        self.weights.flags.writeable = False  # the codebook is a copy, which an edit would miss

    __reduce__ = reduce_to_fields

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def codebook(self) -> Codebook:
        return Codebook(self.weights, self.metric, self.feature_weights)

    def rows(self, X: Matrix, selection: Array | None = None) -> Rows:
        return Rows(X, None, None, None, selection, self.fence)

    def trainable(self, sample: Array) -> Codebook:
        """A codebook of its own, for a learner that will meet rows like those of `sample`."""
        return Codebook(self.weights, self.metric, self.feature_weights, self.like(sample))

    def like(self, rows: Array) -> Array:
        """In the weights' dtype."""
        if rows.dtype == self.weights.dtype:
            return np.ascontiguousarray(rows)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(rows, self.weights.dtype)

    def moved(self, weights: Array) -> "Prototypes":
        weights = self.like(weights)
        if not all_finite(weights):
            raise ValueError(
                f"Training diverged: the prototypes left the range of {weights.dtype}. Check X for "
                "huge values, or lower learning_rate."
            )
        return Prototypes(weights, self.metric, self.feature_weights, self.fence)

    def work(self, n_rows: float) -> float:
        """Multiply-adds to match that many rows."""
        n_units, n_features = self.weights.shape
        return float(n_rows * (n_units + 30) * (n_features + 4))

    def stand_ins(self, taught: Array) -> Array:
        """For each unit, itself if it is `taught`, or else the nearest one that is."""
        units, numbers = np.arange(len(self)), np.flatnonzero(taught)
        if not len(numbers):
            raise ValueError("No row has a value to match, so no unit has learnt anything.")
        if len(numbers) < len(self):
            known = replace(self, weights=self.weights[numbers]).codebook
            units[~taught] = numbers[search.nearest(known, Rows(self.weights[~taught]), ALONE)[0]]
        return units

    @property
    def n_features(self) -> int:
        return int(self.weights.shape[1])

    def is_consistent(self) -> bool:
        factors, fence = self.feature_weights, self.fence
        return (
            self.weights.size > 0
            and (factors is None or (len(factors) == self.n_features and factors.min() >= 0))
            and (fence is None or fence.shape[1] == self.n_features)
        )


def winners_of(rows: Rows, team: Team, prototypes: Prototypes, allow_nan: bool = False) -> Array:
    return search.nearest(prototypes.codebook, rows, team, allow_nan)[0]


def require_room(n_units: int, n_features: int, remedy: str) -> None:
    """Training holds a few copies of the weights, and sums in float64."""
    require_memory(80.0 * n_units * (n_features + 8), f"Training {n_units:,} units", remedy)
    if n_units > MAX_UNITS:
        raise ValueError(f"{n_units:,} units are more than the limit of {MAX_UNITS:,}. {remedy}")


def given_weights(values: Data, name: str, shape: tuple[int, ...], dtype: Any) -> Array:
    """The user's prototypes, in that shape or with a row per unit, as a matrix of our own."""
    array, flat = as_numbers(values, name), (int(np.prod(shape[:-1])), shape[-1])
    if array.shape not in (shape, flat):
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
    with np.errstate(over="ignore"):
        weights = np.array(array.reshape(flat), dtype, order="C")
    if not all_finite(weights):
        refuse_non_finite(weights, name)
    return weights


def check_feature_weights(values: Data, n_features: int) -> Array | None:
    if values is not None and np.shape(values) != (n_features,):
        raise ValueError(f"feature_weights must have one value for each of {n_features} features.")
    try:
        return check_weights(values, n_features, "feature_weights")
    except NoWeightError as error:  # which a stream would take for a batch to skip
        raise ValueError(*error.args) from None


class Weights:
    """The attribute that shows `_model.prototypes`. It can be assigned to, but not edited."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        model = estimator._fitted()
        shape = model.grid.shape if hasattr(model, "grid") else (len(model.prototypes),)
        return model.prototypes.weights.reshape(*shape, -1)

    def __set__(self, estimator: Any, values: Data) -> None:
        old, model = self.__get__(estimator), estimator._model
        weights = given_weights(values, self.name, old.shape, old.dtype)
        estimator._replace_state(_model=replace(model, prototypes=model.prototypes.moved(weights)))


class PrototypeEstimator(Estimator[Any]):
    """To use `_look_up`, its `_model` must have `prototypes`."""

    _allow_nan = False
    _defaults_of_older_files: ClassVar = {"standardize": False}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._allow_nan
        return tags

    def _look_up(self, kernel: Callable[..., Any], X: Data, **options: Any) -> Any:
        """Run one of `_kernels.search` or `_kernels.tables` on the user's rows."""
        prototypes = self._fitted().prototypes
        X = check_rows(self, X, accept_sparse=True, finite=False)
        try:
            with team_for(self.n_threads, prototypes.work(X.shape[0])) as team:
                rows = prototypes.rows(X)
                return kernel(prototypes.codebook, rows, team, self._allow_nan, **options)
        except FloatingPointError:
            refuse_out_of_range(X, prototypes.weights.dtype, self._allow_nan)

    def _winners(self, X: Data) -> Array:
        winners: Array = self._look_up(search.nearest, X)[0]
        return winners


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


class Quantizer(Transformer, ClusterMixin, PrototypeEstimator):
    """A layer whose answer is the winner's number."""

    weights_ = Weights()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self._fitted().prototypes)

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
            prototypes = self._model.prototypes
            data.fence = prototypes.fence
            with team_for(self.n_threads, prototypes.work(len(data))) as team:
                self.labels_ = data.each(winners_of, prototypes, self._allow_nan, team=team)
        return self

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

    def score(self, X: Data, y: Data = None, sample_weight: Data = None) -> float:
        """Return minus the `quantization_error`, so that higher is better. y is ignored."""
        return -self.quantization_error(X, sample_weight)
