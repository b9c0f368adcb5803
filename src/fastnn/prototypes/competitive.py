"""A layer in which only the winner learns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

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
from .._core.types import Array, Callback, Data, Seed
from .._kernels.winners import WinnerTakeAll
from . import starts
from .course import ONLINE_RULES, Course, rate_schedule
from .layer import (
    Prototypes,
    Quantizer,
    Weights,
    check_feature_weights,
    given_weights,
    require_room,
)

STEPS_PER_UNIT = 1000
MEMORY_PER_UNIT = 20  # rows over which a unit's share of the wins is averaged
STREAM_HASTE = 10.0  # with no n_steps, the rate is halved after about 80 rows per unit
STREAM_REACH = 0.3  # a stream's C is at most conscience * this * N * the row's least d²


@saved(
    "competition", {"prototypes": record(Prototypes), "shares": VECTOR, "course": record(Course)}
)
@dataclass(frozen=True)
class Competition:
    prototypes: Prototypes
    shares: Array
    course: Course

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def is_consistent(self) -> bool:
        return len(self.prototypes) == len(self.shares)


def typical_distance(prototypes: Prototypes, sample: Array, whole: bool) -> float:
    """The root mean square distance between a row and a unit.

    Units soon leave a far start, and a conscience of that scale would drown the rows' distances.
    So it is held to a few times their spread, if the sample stands for the `whole` data.
    """
    most = 16 + 2**13 // sample.shape[1]  # a rough figure will do
    rows, units = (
        np.subtract(points[:: 1 + len(points) // most], sample[0], dtype=np.float64)
        for points in (sample, prototypes.weights)
    )
    unit = max(np.abs(rows).max(), np.abs(units).max()) or 1
    rows, units = rows / unit, units / unit
    spread = rows.var(axis=0)
    squares = spread + units.var(axis=0) + (rows.mean(axis=0) - units.mean(axis=0)) ** 2
    factors = 1 if prototypes.feature_weights is None else prototypes.feature_weights
    total = (squares * factors).sum()
    return float(unit * np.sqrt(min(total, 50 * (spread * factors).sum()) if whole else total))


class CompetitiveLearning(Quantizer):
    """Winner-take-all clustering, with DeSieno's conscience to keep every unit in use.

    Parameters
    ----------
    n_clusters : int, default=8
    conscience : float, default=10.0
        The winner has the least d² - C (1/N - p), where p is a unit's share of recent wins and C is
        this number times the mean squared distance between rows and units. C falls to zero by the
        middle of the schedule, so that units end at their clusters' centroids. Early on, a unit
        that hardly ever wins moves onto a row. 0 turns both off.
    init : "sample" or array of shape (n_clusters, n_features), default="sample"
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

    _model_type = Competition
    _rules: ClassVar = {
        **ONLINE_RULES,
        "n_clusters": COUNT,
        "conscience": NON_NEGATIVE,
        "init": one_of("sample") | ARRAY,
        "feature_weights": NONE | ARRAY,
    }
    cluster_centers_ = Weights()

    def __init__(
        self,
        n_clusters: int = 8,
        conscience: float = 10.0,
        *,
        init: Data = "sample",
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

    def _new_model(self, data: Blocks, n_rows: int, partial: bool) -> tuple[Competition, Array]:
        rng, shape = generator(self.random_state), (int(self.n_clusters), data.X.shape[1])
        require_room(*shape, "Use a smaller n_clusters.")
        seed, first = draw_seed(rng), self.init
        sample, weights = starts.draw_sample(data, seed, 4 * shape[0])
        if isinstance(first, str):
            first = starts.distinct_rows(sample, weights, shape[0], rng)
        prototypes = Prototypes(
            given_weights(first, "init", shape, data.X.dtype),
            feature_weights=check_feature_weights(self.feature_weights, shape[1]),
        )
        course = Course.planned(self, seed, n_rows, STEPS_PER_UNIT * shape[0], partial)
        return Competition(
            prototypes, np.full(shape[0], 1 / shape[0], data.X.dtype), course
        ), sample

    def _train_on(self, data: Blocks, resumed: bool, partial: bool) -> None:
        rows = data.rows(data.weighty())
        if not resumed:
            model, sample = self._new_model(data, len(rows), partial)
        elif len(self._model.prototypes) == self.n_clusters:
            model, sample = self._model, starts.draw_sample(data, self._model.course.seed)[0]
        else:
            raise ValueError("n_clusters has changed since the layer was made. Call fit.")
        prototypes, shares, course = model.prototypes, model.shares.copy(), model.course.copy()
        course.weigh(rows)
        active = self.conscience and 2 * course.steps < course.n_steps
        length = typical_distance(prototypes, sample, whole=not partial) if active else 0
        learner = WinnerTakeAll(
            prototypes.trainable(sample),
            rows,
            rate_schedule(self, 0.2),
            course.n_steps,
            course.mean_weight,
            (self.conscience**0.5 * length, 0, "linear"),
            shares,
            len(shares) * (1 if partial else MEMORY_PER_UNIT),
            len(shares) * self.conscience * STREAM_REACH if partial else 0,
            STREAM_HASTE if partial and self.n_steps is None else 0,
        )

        def publish() -> None:
            moved = prototypes.moved(learner.codebook.learnt_weights())
            self._model = Competition(moved, shares, course)

        course.run(self, learner, rows, partial, publish)
