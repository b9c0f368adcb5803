"""A layer in which only the winner learns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from .._core.blocks import Blocks
from .._core.params import (
    ARRAY,
    COUNT,
    NON_NEGATIVE,
    NONE,
    one_of,
)
from .._core.records import (
    VECTOR,
    record,
    saved,
)
from .._core.seeding import draw_seed, generator
from .._core.threads import team_for
from .._core.types import Array, Callback, Data, Seed
from . import starts
from ._kernels import search
from ._kernels.competitive import WinnerTakeAll
from .base import WeightsAttribute
from .codebook import Prototypes, check_feature_weights, given_weights, require_memory_for_units
from .metric import (
    SCALING,
    Scaling,
    clip_to_fence,
    new_scaling,
    resumed_scaling,
    scaled_metric,
    suits_features,
)
from .quantizer import Quantizer
from .schedules import ONLINE_RULES, TrainingProgress, rate_schedule

STEPS_PER_UNIT = 1000  # rows of an automatic schedule, enough for a unit to settle at its centroid
MEMORY_PER_UNIT = 20  # rows over which a unit's share of the wins is averaged
STREAM_FRONT_LOAD = 10.0  # with no n_steps, the rate is halved after about 80 rows per unit
SAMPLE_PER_UNIT = 10  # the fewest rows per unit on which the units are chosen and revived
LAST_REVIVAL = 0.7  # of a fit's schedule, which leaves a unit that has moved the time to settle
REVIVAL_ROWS = 1024  # the usual sample on which units are revived


@saved(
    "competition",
    {
        "prototypes": record(Prototypes),
        "shares": VECTOR,
        "progress": record(TrainingProgress),
        "scaling": SCALING,
    },
    added={"scaling": None},
    stored_as={"progress": "course"},
)
@dataclass(frozen=True)
class CompetitiveState:
    prototypes: Prototypes
    shares: Array
    progress: TrainingProgress
    scaling: Scaling = None

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def is_consistent(self) -> bool:
        return len(self.prototypes) == len(self.shares) and suits_features(
            self.scaling, self.n_features
        )


def sample_of_every_cluster(
    data: Blocks, prototypes: Prototypes, size: int, rng: Any, n_threads: int | None
) -> tuple[Array, Array]:
    """Half of it is drawn by the error and half evenly from each unit, to hold small clusters."""
    with team_for(n_threads, prototypes.work(len(data))) as team:
        winners, _, lengths = search.nearest(prototypes.codebook, data.rows(), team, distances=True)
    weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.max()
    squares = np.square(np.nan_to_num(lengths / (lengths.max() or 1), copy=False), out=lengths)
    won = np.bincount(winners, weights)
    urgency = squares / ((weights * squares).sum() or 1)
    urgency += (1 / np.where(won > 0, won * np.count_nonzero(won), 1))[winners]
    picks, priorities = starts.priority_sample(weights * urgency, size, rng)
    return data.take(picks), priorities / urgency[picks]


def revived(
    prototypes: Prototypes, shares: Array, past: float, sample: Array, weights: Array, rng: Any
) -> tuple[Prototypes, float]:
    """Move units that would hardly be missed onto rows of the sample, where that lowers the error.

    Earlier rows, which weigh `past` times as much as the sample, count as lying on their units. The
    `shares` follow. Also returns the root mean square distance from a row to its winner.
    """
    n_units = len(prototypes)
    points = np.vstack([prototypes.weights, prototypes.like(sample)])
    weights = np.concatenate([past * shares, weights / weights.sum()])
    searcher = starts.weighted_points(points, weights, prototypes.feature_weights, rng)
    places, winners, lengths = searcher.relocate(n_units, min(2 * n_units, len(sample)))
    if places.max() >= n_units:
        prototypes = prototypes.moved(points[places])
        shares[:] = np.bincount(winners, weights / weights.sum(), n_units)
    return prototypes, float(np.hypot.reduce(lengths * np.sqrt(weights / weights.sum())))


class CompetitiveLearning(Quantizer[CompetitiveState]):
    """Winner-take-all clustering, with DeSieno's conscience to keep every unit in use.

    Parameters
    ----------
    n_clusters : int, default=8
    conscience : float, default=10.0
        The winner has the least d² - C (1/N - p), where p is a unit's share of recent wins and C is
        this number times the mean squared distance from a row to its nearest unit. C falls to zero
        by the middle of the schedule, so that units end at their clusters' centroids. Between
        passes, a unit that would hardly be missed moves to rows that need one. 0 turns both off.
    init : {"k-means++", "sample"} or array of shape (n_clusters, n_features), default="k-means++"
        Rows that lie far apart; rows at random; or these.
    standardize : bool, default=False
        As in `SOM`.
    feature_weights : array-like of shape (n_features,), optional
    learning_rate, rate_decay, max_iter, n_steps
        As in `SOM`. "auto" is a rate of 0.2, and enough epochs for 1,000 rows per unit.
    shuffle, random_state, max_time, callback, verbose, n_threads
        As in `MLPClassifier`.

    Attributes
    ----------
    cluster_centers_, weights_ : ndarray of shape (n_clusters, n_features)
    labels_, n_iter_, stop_reason_
        As in `SOM`.

    Examples
    --------
    >>> from fastnn import CompetitiveLearning
    >>> layer = CompetitiveLearning(2, random_state=0).fit([[0], [2], [10], [12]])
    >>> sorted(layer.cluster_centers_.round().ravel().tolist())
    [1.0, 11.0]
    """

    _model_type = CompetitiveState
    _rules: ClassVar = {
        **ONLINE_RULES,
        "n_clusters": COUNT,
        "conscience": NON_NEGATIVE,
        "init": one_of("k-means++", "sample") | ARRAY,
        "feature_weights": NONE | ARRAY,
    }
    cluster_centers_ = WeightsAttribute()

    def __init__(
        self,
        n_clusters: int = 8,
        conscience: float = 10.0,
        *,
        init: Data = "k-means++",
        standardize: bool = False,
        feature_weights: Data = None,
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

    def _metric(self, scaling: Scaling, n_features: int) -> tuple[Array | None, Array | None]:
        return scaled_metric(scaling, check_feature_weights(self.feature_weights, n_features))

    def _new_model(self, data: Blocks, partial: bool) -> CompetitiveState:
        rng, shape = generator(self.random_state), (int(self.n_clusters), data.X.shape[1])
        require_memory_for_units(*shape, "Use a smaller n_clusters.")
        scaling = new_scaling(data, self.standardize, partial)
        factors, fence = self._metric(scaling, shape[1])
        data = replace(data, fence=fence) if scaling else data
        seed, first = draw_seed(rng), self.init
        if isinstance(first, str):
            sample, weights = starts.draw_sample(data, seed, SAMPLE_PER_UNIT * shape[0])
            if first == "sample":
                first = starts.distinct_rows(sample, weights, shape[0], rng)
            else:
                first = starts.kmeans_plus_plus(sample, weights, shape[0], rng, factors)
                first = np.resize(first, shape)
        first = given_weights(first, "init", shape, data.X.dtype)
        return CompetitiveState(
            Prototypes(first, "euclidean", factors, data.fence),
            np.full(shape[0], 1 / shape[0], data.X.dtype),
            TrainingProgress.planned(
                self, seed, data.n_counted(), STEPS_PER_UNIT * shape[0], partial
            ),
            scaling,
        )

    def _resumed_model(self, data: Blocks) -> CompetitiveState:
        model = self._model
        if len(prototypes := model.prototypes) != self.n_clusters:
            raise ValueError("n_clusters has changed since the layer was made. Call fit.")
        if scaling := resumed_scaling(model.scaling, data, self.standardize):
            factors, fence = self._metric(scaling, model.n_features)
            prototypes = Prototypes(
                clip_to_fence(prototypes.weights, fence), "euclidean", factors, fence
            )
        return CompetitiveState(prototypes, model.shares.copy(), model.progress.copy(), scaling)

    def _sample(
        self, data: Blocks, prototypes: Prototypes, partial: bool, rng: Any
    ) -> tuple[Array, Array]:
        size = min(REVIVAL_ROWS, starts.sample_size(prototypes.n_features))
        size = size if partial else max(size, SAMPLE_PER_UNIT * len(prototypes))
        if data.n_counted() > size and self.conscience and not partial:
            return sample_of_every_cluster(data, prototypes, size, rng, self.n_threads)
        return starts.draw_sample(data, rng, usual=size)

    def _train_on(self, data: Blocks, resumed: bool, partial: bool) -> None:
        model = self._resumed_model(data) if resumed else self._new_model(data, partial)
        prototypes, shares, progress = model.prototypes, model.shares, model.progress
        data = replace(data, fence=prototypes.fence)
        rows, rng = (
            data.rows(data.counted_rows()),
            np.random.default_rng([progress.seed, progress.epochs]),
        )
        sample, weights = self._sample(data, prototypes, partial, rng)
        past, n_units = progress.rows_weighed, len(prototypes)
        progress.weigh(rows)
        # A stream's shares count all of its rows, since they stand for those that have gone.
        memory = n_units + past + len(rows) / 2 if partial else MEMORY_PER_UNIT * n_units

        def learner_from(units: Prototypes) -> WinnerTakeAll:
            error = 0.0
            if self.conscience:
                units, error = revived(units, shares, past / len(rows), sample, weights, rng)
            return WinnerTakeAll(
                units.trainable(sample),
                rows,
                rate_schedule(self, 0.2),
                progress.n_steps,
                progress.mean_weight,
                (self.conscience**0.5 * error, 0, "linear"),
                shares,
                memory if self.conscience else 0,
                STREAM_FRONT_LOAD if partial and self.n_steps is None else 0,
            )

        learner = learner_from(prototypes)

        def learnt() -> Prototypes:
            return prototypes.moved(learner.codebook.learnt_weights())

        def review() -> WinnerTakeAll:
            nonlocal learner
            if progress.steps < LAST_REVIVAL * progress.n_steps:
                learner = learner_from(learnt())
            return learner

        def publish() -> None:
            self._model = CompetitiveState(learnt(), shares, progress, model.scaling)

        reviews = review if self.conscience and not partial else None
        progress.run(self, learner, rows, partial, publish, review=reviews)
