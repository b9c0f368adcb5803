"""Fuzzy ART, for real rows, and ARTMAP, the classifier built on it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .._core import targets
from .._core.distributed import lazy
from .._core.docs import fill_in
from .._core.estimator import read_only
from .._core.inputs import check_rows, column_range
from .._core.params import (
    ARRAY,
    FRACTION,
    NONE,
    POSITIVE,
    number,
)
from .._core.portable import reduce_to_fields
from .._core.records import (
    MATRIX,
    VECTOR,
    array,
    length,
    same,
    saved,
)
from .._core.types import Array, Callback, Data
from .._kernels.rows import Rows
from .._kernels.templates import FuzzyCategories
from .base import ATTRIBUTES, PARAMETERS, Resonance, ResonantClusterer

# In machine epsilons. Rescaling rounds the boxes of a stream, whose rows must still match them.
FIRST_SLACK, RESCALING_ERROR = 16, 2

FUZZY_PARAMETERS = f"""choice : float, default=0.001
        The alpha in a category's choice value, |t ∧ x| / (alpha + |t|).
    learning_rate : float, default=1.0
        Below 1, a template takes only that share of each change, after its first row.
    feature_range : (low, high), optional
        The values, for all features or for each, that are scaled to 0 and 1. By default they are
        the least and the greatest seen, and a stream's boxes are rescaled as these move.
    {PARAMETERS}"""

FUZZY_ATTRIBUTES = f"""templates_ : ndarray of shape (n_categories, 2 * n_features)
        Scaled and complement-coded: a box's lower corner, then 1 minus its upper one. Both
        are 0 for a feature that has never varied.
    boxes_ : ndarray of shape (n_categories, 2, n_features)
        Those corners in raw units.
    {ATTRIBUTES}"""


@saved(
    "boxes",
    {
        "templates": MATRIX,
        **dict.fromkeys(["low", "high"], VECTOR),
        **dict.fromkeys(["vigilance", "rate"], FRACTION),
        "choice": POSITIVE,
        "classes": NONE | array("i", 1),
    },
)
@dataclass(frozen=True)
class Boxes:
    templates: Array
    low: Array
    high: Array
    vigilance: float
    choice: float
    rate: float
    classes: Array | None = None

    __reduce__ = reduce_to_fields

    @property
    def scale(self) -> Array:
        """Zero for a feature that has never varied, which the layer then leaves out."""
        span = np.subtract(self.high, self.low, dtype=np.float64)
        return np.asarray(1 / np.where(span > np.finfo(self.low.dtype).tiny, span, np.inf))

    def corners(self) -> Array:
        lower, upper = np.hsplit(self.templates, 2)
        span = np.subtract(self.high, self.low, dtype=np.float64)
        return np.asarray(self.low + np.stack([lower, 1 - upper], axis=1) * span)

    def slack(self, rescaled: bool) -> float:
        """How far short of 1 rounding may leave a row's match with its own box, from now on.

        It is carried in `vigilance`, wherever that is near enough to 1 for it to matter.
        """
        eps = float(np.finfo(self.low.dtype).eps)
        slack, most = max(1 - self.vigilance, FIRST_SLACK * eps), math.sqrt(eps)
        if slack > 2 * most:
            return FIRST_SLACK * eps
        if rescaled:  # the errors add up as a random walk, and a step must show in a float
            slack = max(math.hypot(slack, RESCALING_ERROR * eps), slack + math.ulp(1))
        return min(slack, most)

    def new_layer(self, limit: int, vigilance: float | None = None) -> FuzzyCategories:
        return FuzzyCategories(
            self.templates,
            self.vigilance if vigilance is None else vigilance,
            limit,
            self.classes,
            self.low,
            self.scale.astype(self.low.dtype),
            self.choice,
            self.rate,
        )

    @cached_property
    def layer(self) -> FuzzyCategories:
        """A classifier always answers, however poor the match."""
        return self.new_layer(0, None if self.classes is None else -np.inf)

    @property
    def n_features(self) -> int:
        return len(self.low)

    def suits_classes(self, n_classes: int) -> bool:
        return (
            self.classes is not None and 0 <= self.classes.min() <= self.classes.max() < n_classes
        )

    def is_consistent(self) -> bool:
        return (
            same(self.templates.shape[1], 2 * len(self.low), 2 * len(self.high))
            and same(len(self.templates), length(self.classes))
            and same(self.templates.dtype, self.low.dtype, self.high.dtype)
        )


class Fuzzy(Resonance):
    _model_type = Boxes
    _rules: ClassVar = {
        **Resonance._rules,
        "choice": POSITIVE,
        "learning_rate": number(0, 1, "(]"),
        "feature_range": NONE | ARRAY,
    }

    def _read(self, X: Data, reset: bool = False) -> Rows:
        return Rows(check_rows(self, X, reset=reset, accept_sparse=True))

    def _range(self, X: Any, earlier: Boxes | None) -> Array:
        if self.feature_range is None:
            ends = column_range(X)
            if earlier:
                ends = np.minimum(ends[0], earlier.low), np.maximum(ends[1], earlier.high)
            return np.array(ends)
        given = np.array(self.feature_range, np.float64)
        if given.shape not in ((2,), (2, X.shape[1])) or not (given[0] < given[1]).all():
            raise ValueError("feature_range must be (low, high), for all features or for each.")
        if not np.isfinite(given).all():
            raise ValueError("feature_range must be finite.")
        return np.full((2, X.shape[1]), given.reshape(2, -1))

    def _before_learning(self, rows: Rows, earlier: Boxes | None) -> Boxes:
        dtype = earlier.low.dtype if earlier else rows.X.dtype
        with np.errstate(over="ignore", invalid="ignore"):
            low, high = np.array(self._range(rows.X, earlier), dtype, order="C")
            if not np.isfinite(high - low).all():
                raise ValueError(f"The range of X is too large for this {dtype} model.")
        templates = earlier.templates if earlier else np.zeros((0, 2 * len(low)), dtype)
        vigilance = float(self.vigilance)
        rescaled = earlier is not None and bool(
            np.count_nonzero((low != earlier.low) | (high != earlier.high))
        )
        if earlier and self.feature_range is None:
            vigilance = min(vigilance, 1 - earlier.slack(rescaled))
        constants = vigilance, float(self.choice), float(self.learning_rate)
        model = Boxes(templates, low, high, *constants, earlier.classes if earlier else None)
        if earlier and rescaled:
            scale = model.scale
            corners = (earlier.corners() - low) * scale
            templates = np.hstack([corners[:, 0], (scale > 0) - corners[:, 1]]).astype(dtype)
        return Boxes(templates, low, high, *constants, model.classes)

    @property
    def templates_(self) -> Array:
        return read_only(self._fitted().templates)

    @property
    def boxes_(self) -> Array:
        return np.asarray(self._fitted().corners())


@fill_in(parameters=FUZZY_PARAMETERS, attributes=FUZZY_ATTRIBUTES)
class FuzzyART(ResonantClusterer, Fuzzy):
    """Clusters real rows into boxes. It scales and complement-codes them itself.

    Parameters
    ----------
    vigilance : float, default=0.5
        From 0 to 1. A box's sides average at most 1 - vigilance of the features' ranges.
    $parameters

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from fastnn import FuzzyART
    >>> FuzzyART(0.8).fit([[0, 1], [1, 0], [9, 10], [10, 9]]).labels_
    array([0, 0, 1, 1])
    """

    def __init__(
        self,
        vigilance: float = 0.5,
        *,
        choice: float = 0.001,
        learning_rate: float = 1.0,
        feature_range: Data = None,
        max_categories: int | None = None,
        max_iter: int = 100,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())


@fill_in(parameters=FUZZY_PARAMETERS, attributes=FUZZY_ATTRIBUTES)
class ARTMAP(ClassifierMixin, Fuzzy):
    """Fuzzy ARTMAP: each box has a class, and a winner of the wrong one raises the vigilance just
    past its match, so that the search goes on.

    A row that equals an earlier one of another class teaches nothing.

    Parameters
    ----------
    vigilance : float, default=0.75
        Where each row's vigilance starts. Lower gives fewer, larger boxes.
    $parameters

    Attributes
    ----------
    category_classes_ : ndarray of shape (n_categories,)
    classes_ : ndarray of shape (n_classes,)
    $attributes

    Examples
    --------
    >>> from fastnn import ARTMAP
    >>> ARTMAP().fit([[0, 0], [0, 1], [1, 0], [1, 1]], list("abba")).predict([[0.1, 0.8]]).tolist()
    ['b']
    """

    def __init__(
        self,
        vigilance: float = 0.75,
        *,
        choice: float = 0.001,
        learning_rate: float = 1.0,
        feature_range: Data = None,
        max_categories: int | None = None,
        max_iter: int = 100,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Data, y: Data) -> Self:
        """Present the rows in order, until no template changes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)

        Returns
        -------
        self
        """
        with self._fitting():
            self._fit(X, y, None)
        self._warn_unless_stable()
        return self

    def partial_fit(self, X: Data, y: Data, classes: Data = None) -> Self:
        """Present these rows once. Parameters are as in `Perceptron.partial_fit`."""
        with self._fitting():
            self._fit(X, y, targets.stream_classes(self, classes))
        return self

    def _fit(self, X: Data, y: Data, stream: Array | None) -> None:
        resumed = stream is not None and self.__sklearn_is_fitted__()
        rows = self._read(X, reset=not resumed)
        codes = targets.classify(self, y, None, len(rows), stream, resumed)[0]
        self._n_classes = len(self.classes_)
        self._learn(rows, resumed, stream is not None, codes)

    @property
    def category_classes_(self) -> Array:
        return self._classes_of(slice(None))

    def _classes_of(self, categories: Any) -> Array:
        codes = self._fitted().classes[categories]
        return np.asarray(targets.checked_classes(self, self._n_classes)[codes])

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the class of the box with the largest choice value. X is as in `fit`."""
        categories = self._look_up(X)[0]
        if categories.min() < 0:
            raise ValueError(
                f"Row {categories.argmin()} of X is too far out of range to be matched."
            )
        return self._classes_of(categories)
