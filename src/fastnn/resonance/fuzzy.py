"""Fuzzy ART, for real rows, and ARTMAP, the classifier built on it."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .._core import targets
from .._core._kernels.rows import Rows
from .._core.docs import fill_in
from .._core.estimator import read_only
from .._core.inputs import check_rows
from .._core.lazy import lazy
from .._core.params import ARRAY, COUNT, NONE, POSITIVE, number
from .._core.types import Array, Callback, Data
from . import ranges
from .base import ATTRIBUTES, PARAMETERS, Resonance, ResonantClusterer
from .boxes import Boxes
from .votes import Ballot

FUZZY_PARAMETERS = f"""choice : float, default=0.001
        The alpha in a category's choice value, |t ∧ x| / (alpha + |t|).
    learning_rate : float, default=1.0
        Below 1, a template takes only that share of each change, after its first row.
    feature_range : (low, high), optional
        The values, for all features or for each, that are scaled to 0 and 1. By default they are
        the least and the greatest seen, wild values such as -9999 aside, and a stream's boxes are
        rescaled as these move. If it is given, the features are always used as they are.
    {PARAMETERS}"""

FUZZY_ATTRIBUTES = f"""templates_ : ndarray of shape (n_categories, 2 * n_features)
        Scaled and complement-coded: a box's lower corner, then 1 minus its upper one. Both
        are 0 for a feature that has never varied.
    boxes_ : ndarray of shape (n_categories, 2, n_features)
        Those corners in raw units.
    components_ : ndarray of shape (n_components, n_features), or None
        If most of many features are rarely set, as words are, the boxes are drawn around
        `X @ components_.T`, and its columns take the place of the features above.
    {ATTRIBUTES}"""


class Fuzzy(Resonance[Boxes]):
    _model_type = Boxes
    _rules: ClassVar = {
        **Resonance._rules,
        "choice": POSITIVE,
        "learning_rate": number(0, 1, "(]"),
        "feature_range": NONE | ARRAY,
    }

    def _read(self, X: Data, reset: bool = False) -> Rows:
        return Rows(check_rows(self, X, reset=reset, accept_sparse=True))

    def _before_learning(self, rows: Rows, earlier: Boxes | None, partial: bool) -> Boxes:
        if self.feature_range is not None:
            coding = ranges.given(self.feature_range, rows, earlier)
        elif earlier:
            coding = ranges.followed(rows, earlier)
        else:
            coding = ranges.found(rows, len(getattr(self, "classes_", ())), partial)
        low, high, vigilance = coding.low, coding.high, float(self.vigilance)
        fields = {
            **coding._asdict(),
            "choice": float(self.choice),
            "rate": float(self.learning_rate),
        }
        if earlier is None:
            return Boxes(np.zeros((0, 2 * len(low)), low.dtype), vigilance=vigilance, **fields)
        rescaled = low is not earlier.low and bool(
            np.count_nonzero((low != earlier.low) | (high != earlier.high))
        )
        if self.feature_range is None:
            vigilance = min(vigilance, 1 - earlier.slack(rescaled))
        fields.update(vigilance=vigilance, classes=earlier.classes, tally=earlier.tally)
        model = Boxes(earlier.templates, **fields)
        return (
            replace(model, templates=model.templates_of(earlier.corners())) if rescaled else model
        )

    @property
    def components_(self) -> Array | None:
        projection = self._fitted().projection
        return None if projection is None else read_only(projection.T)

    @property
    def templates_(self) -> Array:
        return read_only(self._fitted().templates)

    @property
    def boxes_(self) -> Array:
        return np.asarray(self._fitted().corners())


@fill_in(parameters=FUZZY_PARAMETERS, attributes=FUZZY_ATTRIBUTES)
class FuzzyART(ResonantClusterer[Boxes], Fuzzy):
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

    Equal rows of different classes vote, and those that lose teach nothing.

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

    _saved_attributes: ClassVar = {"_n_classes": COUNT}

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
        self._learn(Rows(rows.X, codes), resumed, stream is not None)

    def _ballot(self, model: Boxes, rows: Rows) -> Ballot:
        return Ballot(rows, model.tally)

    @property
    def category_classes_(self) -> Array:
        return self._classes_of(slice(None))

    def _classes_of(self, categories: Any) -> Array:
        codes = np.asarray(self._fitted().classes)[categories]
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
