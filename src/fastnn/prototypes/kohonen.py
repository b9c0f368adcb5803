"""Training a Kohonen layer, for `SOM` and for counter-propagation."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.finite import has_missing
from .._core.params import (
    ARRAY,
    AUTO,
    BOOLEAN,
    COUNT,
    NON_NEGATIVE,
    NONE,
    one_of,
    sequence_of,
)
from .._core.seeding import draw_seed, generator
from .._core.threads import team_for
from .._core.training import Loop
from .._core.types import Array
from . import batch, starts
from ._kernels.batch_map import BatchSmoother
from ._kernels.online import scheduled
from ._kernels.online_map import OnlineMap
from .base import PrototypeEstimator
from .codebook import Prototypes, check_feature_weights, given_weights, require_memory_for_units
from .grid import Grid
from .map_state import MapState
from .measurements import Measurements
from .metric import (
    Scaling,
    clip_to_fence,
    new_scaling,
    resumed_scaling,
    scaled_metric,
    without_fill_values,
)
from .schedules import DECAY, ONLINE_RULES, TrainingProgress, rate_schedule, span_of, time_spent

STEPS_PER_UNIT = 500  # Kohonen's rule of thumb
STREAM_FRONT_LOAD = 200.0  # an open-ended stream is 90% through its schedules at 20 rows a unit
ORDERING_EPOCHS = 60  # on a sample, which untwist a disordered start however few the real ones are
MAX_TOPOGRAPHIC_ERROR = 0.04  # at which an automatic radius stops falling
# Below SAFE_RADIUS a batch Gaussian may fold the map, so it narrows by small steps, each checked.
SAFE_RADIUS, LEAST_RADIUS, RADIUS_STEP = 0.7, 0.35, 0.93
# Automatic batch epochs: enough for each unit to meet this many rows, within these limits.
BATCH_ROWS_PER_UNIT, LEAST_EPOCHS, MOST_EPOCHS = 2000, 15, 120

FittedMap = TypeVar("FittedMap", bound=MapState)


def count_if_missing(rows: Rows, team: Team) -> int:
    return int(has_missing(rows.X))


class KohonenLayer(PrototypeEstimator[FittedMap]):
    _rules: ClassVar = {
        **ONLINE_RULES,
        "shape": AUTO | COUNT | sequence_of(COUNT),
        "topology": one_of("hexagonal", "rectangular"),
        "toroidal": BOOLEAN,
        "neighborhood": one_of("gaussian", "bubble", "mexican_hat"),
        "algorithm": one_of("batch", "online"),
        "init": one_of("pca", "sample", "random") | ARRAY,
        "metric": one_of("euclidean", "manhattan", "cosine"),
        "feature_weights": NONE | ARRAY,
        "radius": span_of(NON_NEGATIVE),
        "radius_decay": DECAY,
    }
    _allow_nan = True
    _last_radius: ClassVar = {"gaussian": 0.5, "bubble": 1.0, "mexican_hat": 0.7}
    _keeps_order: ClassVar = True

    def _grid(self, shape: Any) -> Grid:
        lengths = tuple(int(n) for n in np.atleast_1d(shape))
        return Grid(lengths, self.topology == "hexagonal", bool(self.toroidal))

    def _metric(self, scaling: Scaling, n_features: int) -> tuple[Array | None, Array | None]:
        given = check_feature_weights(self.feature_weights, n_features)
        return scaled_metric(scaling, given, self.metric)

    def _least_units(self) -> int:
        """Of an automatic shape."""
        return 1

    def _new_model(
        self, data: Blocks, scaling: Scaling, fence: Array | None, partial: bool
    ) -> tuple[MapState, Array]:
        """The map before training, and a sample of the rows."""
        rng, n_features = generator(self.random_state), data.X.shape[1]
        seed, given = draw_seed(rng), not isinstance(self.init, str)
        factors = self._metric(scaling, n_features)[0]
        grid = None if isinstance(self.shape, str) else self._grid(self.shape)
        if grid is None and (given or partial):
            grid = self._grid(np.shape(self.init)[:-1] if given else (10, 10))
        require_memory_for_units(
            grid.n_units if grid else max(starts.MOST_AUTOMATIC_UNITS, self._least_units()),
            n_features,
            "Use a smaller shape.",
        )
        at_least = grid.n_units if grid and not given and self.init == "sample" else 0
        sample, weights = starts.draw_sample(data, seed, at_least)
        n_rows = data.n_counted()

        if not given:
            rows = starts.filled(sample, data)
            if grid is None or self.init == "pca":
                count = len(grid.shape) if grid else 2
                seen = factors
                if factors is not None and self.metric == "manhattan":  # its terms are not squares
                    seen = np.square(factors / factors.max())
                mean, axes, spreads = starts.principal_axes(rows, weights, count, seen)
                grid = grid or self._grid(
                    starts.automatic_shape(n_rows, self._least_units(), spreads, self.toroidal)
                )
        assert grid is not None
        if given:
            first = self.init
        elif self.init == "pca":
            first = starts.principal_sheet(grid, mean, axes)
        elif self.init == "sample":
            first = starts.distinct_rows(rows, weights, grid.n_units, rng)
        else:
            first = rng.uniform(rows.min(axis=0), rows.max(axis=0), (grid.n_units, n_features))
        first = given_weights(first, "init", (*grid.shape, n_features), data.X.dtype)
        progress = TrainingProgress.planned(
            self, seed, n_rows, STEPS_PER_UNIT * grid.n_units, partial
        )
        return MapState(
            Prototypes(first, self.metric, factors, fence), grid, progress, scaling
        ), sample

    def _resumed_model(
        self, data: Blocks, model: MapState, scaling: Scaling
    ) -> tuple[MapState, Array]:
        grid, known = model.grid, model.prototypes.feature_weights
        shape = grid.shape if isinstance(self.shape, str) else self.shape
        shape = tuple(shape) if hasattr(shape, "__len__") else (shape,)
        factors = self._metric(model.scaling, model.n_features)[0]
        if (
            shape != grid.shape
            or (self.topology == "hexagonal", self.toroidal) != (grid.hexagonal, grid.toroidal)
            or self.metric != model.prototypes.metric
            or not (factors is known or np.array_equal(factors, known))  # type: ignore[arg-type]
        ):
            raise ValueError("The grid or the metric has changed since the map was made. Call fit.")
        sample = starts.sampled(data, model.progress.seed)
        prototypes = model.prototypes
        if scaling is not model.scaling:
            factors, fence = self._metric(scaling, model.n_features)
            prototypes = Prototypes(
                clip_to_fence(prototypes.weights, fence), self.metric, factors, fence
            )
        return MapState(prototypes, grid, model.progress.copy(), scaling, tally=model.tally), sample

    def _radius_schedule(self, grid: Grid, wide: bool) -> tuple[float, float, str]:
        """A `wide` start undoes twists that the batch rule or an open-ended stream would keep."""
        last = self._last_radius[self.neighborhood]
        if isinstance(self.radius, str):
            first = max(grid.shape) / (2 if self.neighborhood == "bubble" else 4)
            last = min(last, 0.25 * first + 0.15)  # or a tiny map would shrink to its centre
            if wide and self.neighborhood == "bubble":  # one over all units would merge them
                first = 0.7 * math.hypot(*(n // 2 if grid.toroidal else n - 1 for n in grid.shape))
            elif wide:
                first = max(grid.shape)
            return max(first, last), last, self.radius_decay
        given: Any = self.radius
        first, last = given if hasattr(given, "__len__") else (given, min(given, last))
        return float(first), float(last), self.radius_decay

    def _train(
        self,
        data: Blocks,
        resumed: bool,
        partial: bool,
        publish: Callable[[MapState], None],
        on_winners: Callable[[MapState, Rows, Array, int, int], None] | None = None,
        measurements: Measurements | None = None,
    ) -> None:
        """`publish` stores a map. `on_winners` gets the winners of each run of rows learnt.

        If there are `measurements`, batch epochs learn from them in place of the data.
        """
        missing = data.total(count_if_missing) > 0
        if resumed:
            scaling = resumed_scaling(self._model.scaling, data, self.standardize)
        else:
            scaling = new_scaling(data, self.standardize, partial)
        fence = scaled_metric(scaling)[1] if scaling else data.fence
        data = (
            replace(data, fence=fence)
            if scaling or fence is not None
            else without_fill_values(data)
        )
        if resumed:
            model, sample = self._resumed_model(data, self._model, scaling)
        else:
            model, sample = self._new_model(data, scaling, fence, partial)
        self._train_from(data, missing, model, sample, publish, partial, on_winners, measurements)

    def _train_from(
        self,
        data: Blocks,
        missing: bool,
        model: MapState,
        sample: Array,
        publish: Callable[[MapState], None],
        partial: bool,
        on_winners: Callable[[MapState, Rows, Array, int, int], None] | None,
        measurements: Measurements | None,
    ) -> None:
        """From the `model` at its start."""
        if partial or on_winners or self.algorithm == "online":
            self._train_online(data, missing, model, sample, publish, partial, on_winners)
        else:
            self._train_batch(data, missing, model, sample, publish, measurements)

    def _batch_step(
        self,
        model: MapState,
        smoother: BatchSmoother,
        prototypes: Prototypes,
        sums: Array,
        radius: float,
        sample: Array,
        team: Team,
    ) -> Prototypes:
        """From `winner_sums`. `model` is the map at its start."""
        sums = smoother.smooth(sums, model.n_features, radius, team)
        weights = batch.centroids(prototypes, sums)
        if self.neighborhood == "mexican_hat":
            known = np.vstack([sample, model.prototypes.weights])
            weights = weights.clip(np.nanmin(known, axis=0), np.nanmax(known, axis=0))
        return prototypes.moved(weights)

    def _train_batch(
        self,
        data: Blocks,
        missing: bool,
        model: MapState,
        sample: Array,
        publish: Callable[[MapState], None],
        measurements: Measurements | None,
    ) -> None:
        prototypes, grid, progress = model.prototypes, model.grid, model.progress
        radius, epochs = self._radius_schedule(grid, False), self.max_iter
        if isinstance(epochs, str):
            epochs = min(
                max(BATCH_ROWS_PER_UNIT * grid.n_units // len(data), LEAST_EPOCHS), MOST_EPOCHS
            )
        automatic = isinstance(self.radius, str)
        disordered = automatic and isinstance(self.init, str) and self.init != "pca"
        ordering = self._radius_schedule(grid, True)[0], radius[0], "exponential"
        # A narrow neighbourhood fits the rows better but folds the map; how much depends on them.
        if guarded := automatic and self._keeps_order and self.neighborhood == "gaussian":
            radius = radius[0], min(radius[1], LEAST_RADIUS), radius[2]
        now, smoother = np.inf, BatchSmoother(grid, self.neighborhood)
        progress.steps = progress.n_steps  # partial_fit goes on from the schedule's end
        with (
            team_for(self.n_threads, prototypes.work(len(data) * epochs)) as team,
            Loop(self, lambda: publish(replace(model, prototypes=prototypes)), epochs) as loop,
        ):
            for epoch in range(ORDERING_EPOCHS if disordered else 0):
                if time_spent(loop) < 0.5:
                    sums = batch.winner_sums(Rows(sample), team, prototypes, missing)
                    wide = scheduled(ordering, epoch / ORDERING_EPOCHS)
                    prototypes = self._batch_step(
                        model, smoother, prototypes, sums, wide, sample, team
                    )
            spent = time_spent(loop)
            while loop.running:
                if measurements:
                    sums = measurements.winner_sums(model, prototypes, data.fence, team)
                else:
                    sums = data.total(batch.winner_sums, prototypes, missing, team=team)
                done = loop.n_iter / (epochs - 1) if epochs > 1 else 1
                before, spent = spent, time_spent(loop)
                clock = 2 * spent - before  # when the next epoch would end
                # The first epoch keeps its wide radius, unless there is no time for a second.
                planned = scheduled(radius, max(done, clock if loop.n_iter or clock >= 1 else 0))
                if not (guarded and now < SAFE_RADIUS):
                    now = planned
                elif (
                    batch.topographic_error(prototypes, grid, sample, team) <= MAX_TOPOGRAPHIC_ERROR
                ):
                    now = max(planned, RADIUS_STEP * now)
                prototypes = self._batch_step(model, smoother, prototypes, sums, now, sample, team)
                loop.end_epoch(reason="max_time" if done < 1 <= clock else None)

    def _online_rule(self, data: Blocks) -> Callable[..., Any]:
        return OnlineMap

    def _train_online(
        self,
        data: Blocks,
        missing: bool,
        model: MapState,
        sample: Array,
        publish: Callable[[MapState], None],
        partial: bool,
        on_winners: Callable[[MapState, Rows, Array, int, int], None] | None,
    ) -> None:
        prototypes, grid, progress = model.prototypes, model.grid, model.progress
        rows = data.rows(data.counted_rows())
        progress.weigh(rows)
        open_ended = partial and self.n_steps is None
        # A pass over the weights is bound by the cache, so it counts for many multiply-adds.
        # But threads meet at every row, which is slow between cores that share no cache.
        work = 12.0 * prototypes.weights.size
        with team_for(
            self.n_threads, work * (len(rows) if partial else progress.n_steps), work
        ) as team:
            learner = self._online_rule(data)(
                prototypes.trainable(sample),
                rows,
                rate_schedule(self, 0.5),
                progress.n_steps,
                progress.mean_weight,
                self._radius_schedule(grid, open_ended),
                grid,
                self.neighborhood,
                missing,
                team,
                on_winners is not None,
                STREAM_FRONT_LOAD if open_ended else 0,
            )
            progress.run(
                self,
                learner,
                rows,
                partial,
                lambda: publish(
                    replace(model, prototypes=prototypes.moved(learner.codebook.learnt_weights()))
                ),
                (lambda *run: on_winners(model, rows, learner.winners, *run))
                if on_winners
                else None,
            )
