"""Schedules, and the epochs of the rules that learn row by row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from .._core._kernels.rows import Rows
from .._core.params import (
    AUTO,
    COUNT,
    FRACTION,
    NONE,
    POSITIVE,
    Rule,
    integer,
    one_of,
    sequence_of,
)
from .._core.records import (
    WHOLE,
    saved,
)
from .._core.scaling import recent_mean_weight
from .._core.training import Loop

DECAY = one_of("linear", "exponential", "inverse")
REVIEWS = 8  # the most times that a fit stops between epochs to look at its units
TIMED_SLICES = 40  # under a max_time, so that a schedule which follows the clock falls smoothly
SLICE_SECONDS = 0.05


class RowLearner(Protocol):
    """A kernel that learns row by row, as `_kernels.online.Learner` does."""

    @property
    def work(self) -> float: ...

    def run(self, start: int, stop: int, step: float) -> None: ...


def span_of(rule: Rule) -> Rule:
    pair = sequence_of(rule)
    return AUTO | rule | Rule(lambda v: pair.accepts(v) and len(v) == 2, "a (start, end) pair")


ONLINE_RULES = {
    "learning_rate": span_of(FRACTION),
    "rate_decay": DECAY,
    "max_iter": AUTO | COUNT,
    "n_steps": NONE | COUNT,
}


def rate_schedule(settings: Any, start: float) -> tuple[float, float, str]:
    """`start` is the default. A rate ends at a hundredth of its start unless told otherwise."""
    given: Any = start if isinstance(settings.learning_rate, str) else settings.learning_rate
    first, last = given if hasattr(given, "__len__") else (given, given / 100)
    return float(first), float(last), settings.rate_decay


def time_spent(loop: Loop) -> float:
    """As a share of `max_time`. A schedule keeps up with it, so that a timed fit ends finished."""
    return 0 if loop.time_left is None else float(1 - loop.time_left / loop.estimator.max_time)


@saved(
    "course",
    {
        **dict.fromkeys(["seed", "steps", "epochs", "rows_weighed"], WHOLE),
        "n_steps": integer(1, 2**200),
        "mean_weight": POSITIVE,
    },
)
@dataclass
class TrainingProgress:
    """How far learning has got. Steps count rows."""

    seed: int
    n_steps: int
    steps: int = 0
    epochs: int = 0
    rows_weighed: int = 0  # the rows of every call, once each, and their mean weight
    mean_weight: float = 1.0

    @classmethod
    def planned(
        cls, settings: Any, seed: int, n_rows: int, wanted: int, partial: bool
    ) -> "TrainingProgress":
        """`wanted` is the number of steps that the model needs."""
        if settings.n_steps is not None:
            return cls(seed, int(settings.n_steps))
        if partial:
            return cls(seed, wanted)
        auto = isinstance(settings.max_iter, str)
        return cls(seed, n_rows * (math.ceil(wanted / n_rows) if auto else int(settings.max_iter)))

    def weigh(self, rows: Rows) -> None:
        n_rows = len(rows)
        total = n_rows if rows.weights is None else float(rows.weights.sum())
        self.mean_weight = recent_mean_weight(self.mean_weight, self.rows_weighed, n_rows, total)
        self.rows_weighed += n_rows

    def copy(self) -> "TrainingProgress":
        return TrainingProgress(**vars(self))

    def run(
        self,
        settings: Any,
        learner: RowLearner,
        rows: Rows,
        partial: bool,
        publish: Callable[[], None],
        after_slice: Callable[[int, int], None] | None = None,
        review: Callable[[], RowLearner] | None = None,
    ) -> None:
        """One epoch if `partial`, or else up to the schedule's end.

        `review` is called after some epochs and the last, and returns the learner to go on with.
        """
        n_rows, limit = len(rows), settings.max_iter
        epochs = math.ceil(self.n_steps / n_rows)
        epochs = 1 if partial else epochs if isinstance(limit, str) else min(epochs, limit)
        finer = min(max(1, TIMED_SLICES * SLICE_SECONDS / (settings.max_time or math.inf)), 1e3)
        hurried = False
        with Loop(settings, publish, epochs) as loop:
            while loop.running:
                if settings.shuffle:
                    rows.shuffle(self.seed, self.epochs)
                began = self.steps
                count = n_rows if partial else min(n_rows, self.n_steps - self.steps)
                for start, stop in loop.slices(count, learner.work * finer):
                    learner.run(start, stop, self.steps)
                    self.steps += stop - start
                    if after_slice:
                        after_slice(start, stop)
                    if not partial and (due := int(self.n_steps * time_spent(loop))) > self.steps:
                        self.steps, hurried = due, True
                self.epochs += 1
                ended = not partial and self.steps >= self.n_steps
                last = ended or loop.out_of_time or loop.n_iter + 1 == epochs
                if review and (last or self._stage(began) < self._stage(self.steps)):
                    learner = review()
                reason = "max_time" if hurried else "n_steps" if settings.n_steps else None
                loop.end_epoch(reason=reason if ended else None)

    def _stage(self, steps: int) -> int:
        return REVIEWS * steps // self.n_steps
