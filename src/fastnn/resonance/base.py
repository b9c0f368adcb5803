"""What the adaptive resonance networks share: epochs until stable, and look-up."""

from dataclasses import Field, replace
from typing import Any, ClassVar, Protocol, Self, TypeVar

import numpy as np
from sklearn.base import ClusterMixin, clone

from .._core import params
from .._core.estimator import Estimator
from .._core.lazy import lazy
from .._core.params import COUNT, FRACTION, NONE
from .._core.records import FittedState
from .._core.threads import team_for
from .._core.training import Loop, warn_unless_converged
from .._core.types import Array, Data
from ._kernels.templates import BinaryCategories, FuzzyCategories
from .votes import Ballot

UNLIMITED = 2**31 - 1  # kernels number categories with 32 bits
BISECTIONS = 16  # they settle the vigilance to about 1e-5

PARAMETERS = """max_categories : int, optional
        Once there are this many, a row that fits none gets -1 and teaches nothing.
    max_iter : int, default=100
        The most epochs. They end when no template changes; 1 is a single pass.
    max_time, callback, verbose, n_threads
        As in `MLPClassifier`. Learning is sequential, so only look-up uses threads."""

ATTRIBUTES = """n_categories_ : int
    labels_ : ndarray of shape (n_samples,)
        The categories given during the last epoch. Once stable, they equal `predict(X)`.
    matches_ : ndarray of shape (n_samples,)
        The share of each row that its template then had.
    n_iter_ : int
    stop_reason_ : str
        "stable", or one that all models share."""


class CategoryState(FittedState, Protocol):
    """What an ART network has learnt: a frozen dataclass that also has a `vigilance`."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def templates(self) -> Array: ...

    @property
    def categories(self) -> BinaryCategories | FuzzyCategories:
        """The kernel for look-up, which is cached."""

    def new_categories(self, limit: int) -> BinaryCategories | FuzzyCategories:
        """A kernel that learns on a copy of the templates, up to `limit` categories."""


Learnt = TypeVar("Learnt", bound=CategoryState)


class Resonance(Estimator[Learnt]):
    _rules: ClassVar = {"vigilance": FRACTION, "max_categories": NONE | COUNT}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Data, reset: bool = False) -> Any:
        """Checked rows, as the kernel takes them."""
        raise NotImplementedError

    def _before_learning(self, rows: Any, earlier: Learnt | None, partial: bool) -> Learnt:
        """The model to start from, under the current parameters. `earlier` may be None."""
        raise NotImplementedError

    def _ballot(self, model: Learnt, rows: Any) -> Ballot | None:
        """Which class each row teaches, if it has one."""
        return None

    def _learn(self, rows: Any, resumed: bool, partial: bool) -> None:
        self._run(
            self._before_learning(rows, self._model if resumed else None, partial), rows, partial
        )

    def _run(self, model: Learnt, rows: Any, partial: bool) -> None:
        categories = model.new_categories(min(self.max_categories or UNLIMITED, UNLIMITED))
        ballot = self._ballot(model, rows)
        classes = ballot.classes if ballot else None
        labels, matches = np.full(len(rows), -1, np.intp), np.zeros(len(rows))

        def publish() -> None:
            learnt = {"templates": categories.learnt_templates()}
            if ballot:
                learnt.update(classes=ballot.box_classes(categories, labels), tally=ballot.kept())
            self._model = replace(model, **learnt)
            self.labels_, self.matches_ = labels.copy(), matches.copy()

        with Loop(self, publish, 1 if partial else None) as loop:
            while loop.running:
                done = categories.learn(rows, 0, labels, matches, classes)
                while done < len(rows) and not loop.out_of_time:
                    done = categories.learn(rows, done, labels, matches, classes)
                finished = None if categories.changed else "stable"
                loop.end_epoch(reason="max_time" if done < len(rows) else finished)

    def _warn_unless_stable(self) -> None:
        if self.max_iter > 1:
            warn_unless_converged(self)

    def _look_up(self, X: Data) -> tuple[Array, Array]:
        categories, rows = self._fitted().categories, self._read(X)
        with team_for(self.n_threads, categories.work * len(rows)) as team:
            found: tuple[Array, Array] = categories.look_up(rows, team)
        return found

    @property
    def n_categories_(self) -> int:
        return len(self._fitted().templates)


class ResonantClusterer(ClusterMixin, Resonance[Learnt]):
    def fit(self, X: Data, y: Data = None) -> Self:
        """Present the rows in order, until no template changes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        self
        """
        with self._fitting():
            self._learn(self._read(X, reset=True), resumed=False, partial=False)
        self._warn_unless_stable()
        return self

    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """Present these rows once, keeping the categories so far. Parameters are as in `fit`."""
        with self._fitting():
            resumed = self.__sklearn_is_fitted__()
            self._learn(self._read(X, reset=not resumed), resumed, partial=True)
        return self

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the category that resonates with each row, or -1 if none does. Nothing is learnt.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._look_up(X)[0]

    def match(self, X: Data) -> Array:
        """Return |t ∧ x| / |x| for each row and the template that `predict` gives it, or 0."""
        return self._look_up(X)[1]


def find_vigilance(model: ResonantClusterer[Learnt], X: Data, n_categories: int) -> float:
    """Find by bisection the vigilance that comes nearest to a number of categories.

    The number tends to rise with the vigilance, but in steps and not always; it may be missed.

    Parameters
    ----------
    model : ART1 or FuzzyART
        Its parameters but `vigilance` and `max_categories` are used, and it is not changed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    n_categories : int

    Returns
    -------
    float

    Examples
    --------
    >>> from fastnn import FuzzyART, find_vigilance
    >>> X = [[0], [1], [10], [11], [20], [21]]
    >>> FuzzyART(find_vigilance(FuzzyART(), X, 3)).fit(X).labels_
    array([0, 0, 1, 1, 2, 2])
    """
    kind = params.instance_of(ResonantClusterer, "an ART1 or a FuzzyART")
    params.check("find_vigilance", locals(), {"model": kind, "n_categories": COUNT})
    # More than twice the wanted number is never the nearest, so such a trial can be cut short.
    trial = clone(model).set_params(max_categories=2 * n_categories + 1)
    with trial._fitting():
        rows, low, high, misses = trial._read(X, reset=True), 0.0, 1.0, {}
        start = trial._before_learning(rows, None, partial=False)
        for _ in range(BISECTIONS):
            trial.vigilance = (low + high) / 2
            trial._run(replace(start, vigilance=trial.vigilance), rows, partial=False)
            misses[trial.vigilance] = excess = trial.n_categories_ - n_categories
            if not excess:
                break
            low, high = (low, trial.vigilance) if excess > 0 else (trial.vigilance, high)
    # Trials that were cut short tie, and the latest of them is the nearest.
    return float(min(reversed(misses), key=lambda vigilance: abs(misses[vigilance])))
