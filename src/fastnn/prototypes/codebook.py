"""The codebook: a prototype per unit, and the metric that rows are matched by."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core._kernels.rows import Rows, all_finite
from .._core._kernels.team import Team
from .._core.conversion import as_numbers
from .._core.finite import refuse_non_finite
from .._core.inputs import NoWeightError, check_weights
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
from .._core.threads import ALONE
from .._core.types import Array, Data, Matrix
from ._kernels import search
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

    def nearest_trained(self, trained: Array) -> Array:
        """For each unit, itself if it is `trained`, or else the nearest one that is."""
        units, numbers = np.arange(len(self)), np.flatnonzero(trained)
        if not len(numbers):
            raise ValueError("No row has a value to match, so no unit has learnt anything.")
        if len(numbers) < len(self):
            known = replace(self, weights=self.weights[numbers]).codebook
            units[~trained] = numbers[search.nearest(known, Rows(self.weights[~trained]), ALONE)[0]]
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


def require_memory_for_units(n_units: int, n_features: int, remedy: str) -> None:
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
