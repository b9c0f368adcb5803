"""Modular networks: a competitive layer shares the input space among small multilayer networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin, clone

from .._core import targets
from .._core.blocks import Blocks
from .._core.docs import fill_in
from .._core.inputs import check_rows, check_weights
from .._core.lazy import lazy
from .._core.params import (
    COUNT,
    NON_NEGATIVE,
    NONE,
    instance_of,
)
from .._core.records import (
    LIST,
    record,
    same,
    saved,
)
from .._core.seeding import generator
from .._core.training import Loop
from .._core.types import Array, Callback, Data, Matrix, Seed
from ..prototypes import repeats, starts
from ..prototypes.base import PrototypeEstimator, WeightsAttribute
from ..prototypes.codebook import Prototypes
from ..prototypes.competitive import CompetitiveLearning
from .mlp import MLPClassifier, MLPRegressor

EXPERT = {"hidden_layer_sizes": 12, "activation": "tanh", "solver": "rprop"}
# An expert learns at least so many rows per feature and bias, or else the second number.
ROWS_PER_FEATURE, ENOUGH_ROWS = 10, 100
# A region has few rows, and each feature gives its expert more ways to fit their noise.
ALPHA_PER_FEATURE, MOST_ALPHA = 0.4, 3.0
GATE_STEPS = 2000  # rows per expert that place the regions, however many rows there are
VALUES_AT_ONCE = 2**22  # of X, that predicting copies for an expert

PARAMETERS = """n_experts : int, default=4
        The most regions. One that gets no rows is dropped.
    expert : $kind, optional
        The pattern for the experts. By default each has 12 tanh units, and learns by Rprop with
        an `alpha` of 0.4 per feature, up to 3, times the mean number of copies of a row.
    overlap : float, default=0.25
        An expert also learns the rows that are at most this share farther from it than from their
        winner, so that it knows both sides of its border. Unless this is 0, a small region also
        takes the nearest other rows, up to ten per feature and ten more, or 100.
    standardize : bool, default=True
        Share out the space on standardised features.
    max_iter : int, default=200
        The most epochs of each expert.
    random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`.

    Attributes
    ----------
    centers_ : ndarray of shape (n_regions, n_features)
    experts_ : tuple of $kind
    n_iter_ : int
    stop_reason_ : str
        "converged" when every expert has stopped, or one that all models share."""


@saved("committee", {"prototypes": record(Prototypes), "experts": LIST})
@dataclass(frozen=True)
class GatedExperts:
    prototypes: Prototypes
    experts: list[Any]

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def suits_classes(self, n_classes: int) -> bool:
        return all(0 <= e.classes_.min() <= e.classes_.max() < n_classes for e in self.experts)

    def is_consistent(self) -> bool:
        widths = (expert._model.network.sizes[0] for expert in self.experts)
        return len(self.experts) == len(self.prototypes) and same(self.n_features, *widths)


def _mean_copies(data: Blocks, y: Array) -> float:
    """How often a row comes, on average. Copies must not weaken the experts' penalty."""
    picks, n_rows = starts.sample_rows(data, 0), data.n_counted()
    picks = picks[repeats.originals(data.take(picks), y[picks])]
    return n_rows / repeats.count_rows(data.take(picks), y[picks], np.ones(len(picks)), n_rows)[0]


def _region(distances: Array, limit: Array, least: int) -> Array:
    """Whether each row lies within its limit of distance. The nearest others make up `least`."""
    inside = distances <= limit
    if (lacking := min(least, len(inside)) - np.count_nonzero(inside)) > 0:
        inside |= distances <= np.partition(distances[~inside], lacking - 1)[lacking - 1]
    return inside


class Modular(PrototypeEstimator[GatedExperts]):
    _model_type = GatedExperts
    _kind: ClassVar[Any]
    centers_ = WeightsAttribute()

    def __init__(
        self,
        n_experts: int = 4,
        expert: Any = None,
        *,
        overlap: float = 0.25,
        standardize: bool = True,
        max_iter: int = 200,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        expert = NONE | instance_of(cls._kind, f"an {cls._kind.__name__}")
        cls._rules = {"n_experts": COUNT, "overlap": NON_NEGATIVE, "expert": expert}

    def _targets(self, y: Data, sample_weight: Data, n_rows: int) -> tuple[Array, Array | None]:
        raise NotImplementedError

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Find the regions, then train their experts. Parameters are as in `MLPRegressor.fit`."""
        experts: list[Any] = []

        def publish() -> None:
            if not (experts and all(expert.__sklearn_is_fitted__() for expert in experts)):
                raise KeyboardInterrupt  # before there was anything to keep
            self._model = GatedExperts(prototypes, experts)

        with self._fitting(), Loop(self, publish) as loop:
            X = check_rows(self, X, reset=True, accept_sparse=True)
            y, weights = self._targets(y, sample_weight, X.shape[0])
            if weights is not None:  # their unit must not change the strength of the penalty
                weights = weights / weights[weights > 0].mean()
            rng, copies = generator(self.random_state), _mean_copies(Blocks(X, weights=weights), y)
            prototypes, regions = self._regions(X, weights, copies, rng)
            alpha = min(ALPHA_PER_FEATURE * X.shape[1], MOST_ALPHA) * copies
            pattern = clone(self.expert or self._kind(**EXPERT, alpha=alpha))
            pattern.set_params(warm_start=True, n_threads=self.n_threads)
            experts += [clone(pattern).set_params(random_state=rng.randint(2**31)) for _ in regions]
            self._train(list(zip(experts, regions, strict=True)), X, y, weights, loop)
        return self

    def _train(
        self,
        learning: list[tuple[Any, Array]],
        X: Matrix,
        y: Array,
        weights: Array | None,
        loop: Loop,
    ) -> None:
        # Experts take their epochs in turn only if someone is watching them.
        run = 1 if self.callback or self.verbose else self.max_iter
        while loop.running:
            for turn, (expert, rows) in enumerate(learning):
                share = loop.time_left and loop.time_left / (len(learning) - turn)
                with expert.set_params(max_iter=run, max_time=share)._fitting():
                    expert._fit(X[rows], y[rows], None if weights is None else weights[rows])
            loop.n_iter += max(1, *(expert.n_iter_ for expert, _ in learning)) - 1
            reasons = {expert.stop_reason_ for expert, _ in learning}
            learning = [pair for pair in learning if pair[0].stop_reason_ == "max_iter"]
            own = None if learning else "converged"
            loop.end_epoch(reason="max_time" if "max_time" in reasons else own)

    def _regions(
        self, X: Matrix, weights: Array | None, copies: float, rng: Any
    ) -> tuple[Prototypes, list[Array]]:
        gate = CompetitiveLearning(self.n_experts, random_state=rng, n_threads=self.n_threads)
        gate.n_steps, gate.standardize = GATE_STEPS * self.n_experts, self.standardize
        gate.fit(X, sample_weight=weights)
        counted = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
        used, distances = np.unique(gate.labels_[counted]), np.asarray(gate.transform(X))
        limit = distances.min(axis=1)[counted] * (1 + self.overlap)
        least = round(copies * min(ROWS_PER_FEATURE * (X.shape[1] + 1), ENOUGH_ROWS))
        regions = [
            counted[_region(distances[counted, unit], limit, least if self.overlap else 0)]
            for unit in used
        ]
        prototypes: Prototypes = gate._model.prototypes
        return prototypes.moved(prototypes.weights[used]), regions

    @property
    def experts_(self) -> tuple[Any, ...]:
        return tuple(self._fitted().experts)

    def assign(self, X: Data) -> Array:
        """Return the expert that answers for each row, as an index into `experts_`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._winners(X)

    def _rows_by_expert(self, X: Data, winners: Array) -> Iterator[tuple[Any, Array, Matrix]]:
        """Each expert, with the numbers and a copy of its rows, a bounded part at a time."""
        X = check_rows(self, X, accept_sparse=True, finite=False)
        step = 1 + VALUES_AT_ONCE // X.shape[1]
        for unit, expert in enumerate(self._model.experts):
            own = np.flatnonzero(winners == unit)
            for start in range(0, len(own), step):
                yield expert, own[start : start + step], X[own[start : start + step]]


@fill_in(parameters=PARAMETERS.replace("$kind", "MLPClassifier"))
class ModularClassifier(ClassifierMixin, Modular):
    """A competitive layer sends each row to one of several small `MLPClassifier` experts.

    Parameters
    ----------
    $parameters
    classes_ : ndarray of shape (n_classes,)
        An expert's own `classes_` are indices into this.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from fastnn import ModularClassifier
    >>> X, y = make_moons(random_state=0)
    >>> ModularClassifier(random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _saved_attributes: ClassVar = {"_n_classes": COUNT}
    _kind = MLPClassifier

    def _targets(self, y: Data, sample_weight: Data, n_rows: int) -> tuple[Array, Array | None]:
        codes, weights = targets.classify(self, y, sample_weight, n_rows, None, False)
        if self.expert is not None and isinstance(self.expert.class_weight, dict):
            raise ValueError("Give the classes' weights as sample_weight, not in the expert.")
        self._n_classes = len(self.classes_)
        return codes, weights

    @lazy
    def predict_proba(self, X: Data) -> Array:
        """Return each row's class probabilities, from its expert. X is as in `assign`."""
        winners = self._winners(X)
        shares = np.zeros((len(winners), self._n_classes), self.centers_.dtype)
        for expert, rows, values in self._rows_by_expert(X, winners):
            known = expert.classes_
            shares[rows[:, None], known] = expert.predict_proba(values) if len(known) > 1 else 1
        return shares

    @lazy
    def predict(self, X: Data) -> Array:
        """Return each row's likeliest class. X is as in `assign`."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(targets.checked_classes(self, self._n_classes)[best])


@fill_in(parameters=PARAMETERS.replace("$kind", "MLPRegressor"))
class ModularRegressor(MultiOutputMixin, RegressorMixin, Modular):
    """A competitive layer sends each row to one of several small `MLPRegressor` experts.

    Parameters
    ----------
    $parameters

    Examples
    --------
    >>> import numpy as np
    >>> from fastnn import ModularRegressor
    >>> X = np.linspace(0, 12, 400)[:, None]
    >>> ModularRegressor(random_state=0).fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.95
    True
    """

    _kind = MLPRegressor

    def _targets(self, y: Data, sample_weight: Data, n_rows: int) -> tuple[Array, Array | None]:
        values = targets.check_targets(y, n_rows)
        return values[:, 0] if values.shape[1] == 1 else values, check_weights(
            sample_weight, n_rows
        )

    @lazy
    def predict(self, X: Data) -> Array:
        """Return each row's prediction, from its expert. X is as in `assign`."""
        winners = self._winners(X)
        n_rows, n_outputs = len(winners), self._model.experts[0].n_outputs_
        outputs = np.empty((n_rows, n_outputs) if n_outputs > 1 else n_rows, self.centers_.dtype)
        for expert, rows, values in self._rows_by_expert(X, winners):
            outputs[rows] = expert.predict(values)
        return outputs
