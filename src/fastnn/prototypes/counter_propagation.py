"""Hecht-Nielsen's counter-propagation: a Kohonen layer, then a Grossberg layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from .._core import targets
from .._core._kernels.rows import Rows
from .._core._kernels.team import WORK_PER_SLICE
from .._core.blocks import Blocks
from .._core.docs import fill_in
from .._core.estimator import read_only
from .._core.inputs import check_rows, check_weights
from .._core.lazy import lazy
from .._core.params import (
    AUTO,
    BOOLEAN,
    FRACTION,
    NONE,
    POSITIVE,
)
from .._core.records import (
    MATRIX,
    saved,
)
from .._core.scaling import Scaler
from .._core.threads import team_for
from .._core.types import Array, Callback, Data, Matrix, Seed
from ._kernels.outstar import outstar
from .base import WeightsAttribute
from .codebook import winners_of
from .kohonen import KohonenLayer
from .map_docs import parameters
from .map_state import MAP_FIELDS, MapState
from .metric import Scaling
from .readings import ReadableMap, unit_averages
from .relevance import feature_stretches
from .shares import pooled_shares
from .supervised_map import JoinedBlocks, JoinedOnlineMap, joined_start

UNITS_PER_CLASS = 4  # at least, in an automatic shape: some units fall between the classes
MOST_UNITS = 10_000  # that the classes can ask for, since each unit has an output for each class

OWN_PARAMETERS = f"""{parameters(standardize=True)}
    target_weight : float, default=0.0
        The targets' share, from 0 to 1, of the distance by which training rows choose their units,
        as in R kohonen's `xyf`. Prediction uses the features alone. Not for the cosine.
    joint : bool, default=False
        Train both layers at once, row by row; `algorithm` is then ignored. Otherwise the output
        layer learns after the map.
    output_rate : "auto" or float, default="auto"
        The beta of v = (1 - beta) v + gamma d. 0 gives each unit the mean of its rows' targets.
        "auto" is 0, or 0.05 if `joint`. The zero start is divided out.
    output_gain : float, optional
        The gamma; by default beta, which makes v a running mean.

    Attributes
    ----------
    weights_ : ndarray of shape (*shape, n_features)
    output_weights_ : ndarray of shape (*shape, n_outputs)
        A unit that never won has those of the nearest unit that did.
    n_iter_, stop_reason_
        As in `SOM`."""


@saved(
    "taught_map",
    {**MAP_FIELDS, "outputs": MATRIX, "pooled": NONE | MATRIX},
    added={"scaling": None, "pooled": None, "tally": None},
    stored_as={"progress": "course"},
)
@dataclass(frozen=True)
class CounterPropagationState(MapState):
    outputs: Array  # a row per unit
    pooled: Array | None  # a classifier's `pooled_shares`, which older files lack

    @property
    def probabilities(self) -> Array:
        if self.pooled is not None:
            return self.pooled
        return np.asarray(self.outputs / self.outputs.sum(axis=1, keepdims=True))

    def suits_classes(self, n_classes: int) -> bool:
        return bool(self.outputs.shape[1] == n_classes)

    def is_consistent(self) -> bool:
        alike = self.pooled is None or self.pooled.shape == self.outputs.shape
        return super().is_consistent() and alike and len(self.outputs) == self.grid.n_units


class CounterPropagation(ReadableMap[CounterPropagationState]):
    _model_type = CounterPropagationState
    _rules: ClassVar = {
        **KohonenLayer._rules,
        "target_weight": FRACTION,
        "joint": BOOLEAN,
        "output_rate": AUTO | FRACTION,
        "output_gain": NONE | POSITIVE,
    }
    # The winner alone answers, so the map ends nearly free of its neighbours.
    _last_radius: ClassVar = {"gaussian": 0.3, "bubble": 0.5, "mexican_hat": 0.3}
    _keeps_order: ClassVar = False
    weights_ = WeightsAttribute()

    def __init__(
        self,
        shape: str | int | Sequence[int] = "auto",
        *,
        target_weight: float = 0.0,
        joint: bool = False,
        output_rate: str | float = "auto",
        output_gain: float | None = None,
        topology: str = "hexagonal",
        toroidal: bool = False,
        neighborhood: str = "gaussian",
        algorithm: str = "batch",
        init: Data = "pca",
        metric: str = "euclidean",
        standardize: bool = True,
        feature_weights: Data = None,
        radius: str | float | Sequence[float] = "auto",
        radius_decay: str = "exponential",
        learning_rate: str | float | Sequence[float] = "auto",
        rate_decay: str = "linear",
        max_iter: str | int = "auto",
        n_steps: int | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _examples(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Blocks, int]:
        """The data, and the number of outputs."""
        raise NotImplementedError

    def _train_from(
        self,
        data: Blocks,
        missing: bool,
        model: MapState,
        sample: Array,
        publish: Callable[[MapState], None],
        *rest: Any,
    ) -> None:
        if not self.target_weight:
            return super()._train_from(data, missing, model, sample, publish, *rest)

        def publish_features(joined: MapState) -> None:
            weights = joined.prototypes.weights[:, : model.n_features]
            publish(replace(joined, prototypes=model.prototypes.moved(weights)))

        n_outputs = len(self.classes_) if data.targets is None else data.targets.shape[1]
        data = JoinedBlocks(data.X, data.labels, data.targets, data.weights, data.fence, n_outputs)
        start, sample = joined_start(data, model, self.target_weight)
        return super()._train_from(data, missing, start, sample, publish_features, *rest)

    def _online_rule(self, data: Blocks) -> Callable[..., Any]:
        if isinstance(data, JoinedBlocks):
            return partial(JoinedOnlineMap, data)
        return super()._online_rule(data)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train both layers. Parameters are as in `MLPRegressor.fit`, and X may hold NaN."""
        with self._fitting():
            X = check_rows(self, X, reset=True, accept_sparse=True, finite=False)
            data, n_outputs = self._examples(X, y, sample_weight)
            rate = (0.05 if self.joint else 0) if self.output_rate == "auto" else self.output_rate
            if self.output_gain and not rate:
                raise ValueError("output_gain needs an output_rate above zero.")
            if self.target_weight and self.metric == "cosine":
                raise ValueError("target_weight needs metric='euclidean' or 'manhattan'.")
            totals: Any = None
            sampled = False

            def teach(model: MapState, rows: Rows, winners: Array, start: int, stop: int) -> None:
                nonlocal totals
                if totals is None:
                    totals = np.zeros((model.grid.n_units, n_outputs + 1))
                outstar(rows, winners, start, stop, rate, totals)

            def show(model: MapState, final: bool = False) -> None:
                """Callbacks and Ctrl-C cannot wait for a long pass, so they get a sample's."""
                nonlocal totals, sampled
                recount = not self.joint or totals is None
                if recount or data.labels is not None:
                    size, picks = 1 + int(WORK_PER_SLICE / model.prototypes.work(1)), None
                    if sampled := not final and size < data.n_counted():
                        pool, rng = data.counted_rows(), np.random.default_rng(model.progress.seed)
                        picks = np.sort(rng.choice(len(data) if pool is None else pool, size))
                    rows = replace(data, fence=model.prototypes.fence).rows(picks)
                    with team_for(self.n_threads, model.prototypes.work(len(rows))) as team:
                        winners = winners_of(rows, team, model.prototypes, True)
                if recount:
                    totals = None
                    teach(model, rows, winners, 0, len(rows))
                outputs = unit_averages(model, totals) * (
                    self.output_gain / rate if self.output_gain else 1
                )
                dtype = model.prototypes.weights.dtype
                if np.abs(outputs).max() > np.finfo(dtype).max:
                    raise ValueError(
                        f"The outputs are too large for {dtype}. Rescale y, or lower output_gain."
                    )
                pooled = None
                if data.labels is not None:
                    unit = 1 if data.weights is None else data.weights.sum() / data.n_counted()
                    counts = totals
                    if rate:  # running means do not say how many rows they stand for
                        counts = np.zeros_like(totals)
                        outstar(rows, winners, 0, len(rows), 0, counts)
                    pooled = pooled_shares(model, counts[:, :-1] / unit).astype(dtype)
                parts = model.prototypes, model.grid, model.progress, model.scaling
                self._model = CounterPropagationState(*parts, outputs.astype(dtype), pooled)

            self._train(data, False, False, show, teach if self.joint else None)
            if sampled:
                reason: Any = self.stop_reason_
                self.stop_reason_: Any = "interrupted"  # unless the last pass ends
                show(self._model, final=True)
                self.stop_reason_ = reason
            self._measure_spreads(data)
        return self

    @property
    def output_weights_(self) -> Array:
        model = self._fitted()
        return read_only(model.outputs.reshape(*model.grid.shape, -1))

    def _matched(self, X: Data) -> Array:
        winners = self._winners(X)
        if winners.min() < 0:
            raise ValueError(
                f"Row {winners.argmin()} of X has nothing to match: it is all NaN, or all zero "
                "under the cosine."
            )
        return winners


@fill_in(parameters=OWN_PARAMETERS)
class CounterPropagationClassifier(ClassifierMixin, CounterPropagation):
    """A map whose units learn the shares of the classes among the rows that they win.

    An automatic `shape` has at least 4 units per class, if there are as many rows. With
    `standardize` and no `feature_weights`, features that tell the classes apart count for more.

    Parameters
    ----------
    $parameters
    classes_ : ndarray of shape (n_classes,)

    Examples
    --------
    >>> from fastnn import CounterPropagationClassifier
    >>> CounterPropagationClassifier(2).fit([[0], [1], [8], [9]], [0, 0, 1, 1]).predict([[7]])
    array([1])
    """

    # A little more smoothing than a regressor's keeps units from following single rows.
    _last_radius: ClassVar = {**CounterPropagation._last_radius, "gaussian": 0.4}

    def _least_units(self) -> int:
        return min(UNITS_PER_CLASS * len(self.classes_), MOST_UNITS)

    def _new_model(
        self, data: Blocks, scaling: Scaling, fence: Array | None, partial: bool
    ) -> tuple[MapState, Array]:
        if isinstance(scaling, Scaler) and self.feature_weights is None:
            scaling = replace(scaling, scale=scaling.scale * feature_stretches(data, scaling.scale))
        return super()._new_model(data, scaling, fence, partial)

    def _examples(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Blocks, int]:
        codes, weights = targets.classify(self, y, sample_weight, X.shape[0], None, False)
        return Blocks(X, codes, None, weights), len(self.classes_)

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the likeliest class at each row's winner. X is as in `SOM.predict`."""
        winners, outputs = self._matched(X), self._model.probabilities
        return np.asarray(
            targets.checked_classes(self, outputs.shape[1])[outputs.argmax(axis=1)[winners]]
        )

    @lazy
    def predict_proba(self, X: Data) -> Array:
        """Return the classes' shares at each row's winner, of shape (n_samples, n_classes).

        A unit has few rows, so its neighbours' rows and the classes' overall shares count too, by
        as much as best predicts each training row from the others.
        """
        winners = self._matched(X)
        return np.asarray(self._model.probabilities[winners])


@fill_in(parameters=OWN_PARAMETERS)
class CounterPropagationRegressor(MultiOutputMixin, RegressorMixin, CounterPropagation):
    """A map whose units learn the mean target of the rows that they win: a learnt look-up table.

    Parameters
    ----------
    $parameters

    Examples
    --------
    >>> from fastnn import CounterPropagationRegressor
    >>> CounterPropagationRegressor(2).fit([[0], [1], [8], [9]], [0, 2, 4, 6]).predict([[7]])
    array([5.])
    """

    def _examples(self, X: Matrix, y: Data, sample_weight: Data) -> tuple[Blocks, int]:
        values = targets.check_targets(y, X.shape[0]).astype(np.float64, copy=False)
        return Blocks(X, None, values, check_weights(sample_weight, X.shape[0])), values.shape[1]

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the output weights of each row's winner. X is as in `SOM.predict`."""
        winners, outputs = self._matched(X), self._model.outputs
        return np.asarray(outputs[winners, 0] if outputs.shape[1] == 1 else outputs[winners])
