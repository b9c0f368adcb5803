"""The training loop of every iterative model: limits, callback, progress bar and Ctrl-C."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from ._kernels.team import WORK_PER_SLICE
from .atomic import call_back
from .callers import caller_level
from .records import (
    REAL,
    WHOLE,
    saved,
)


def diverged(remedy: str) -> ValueError:
    return ValueError(
        f"Training diverged: the loss or the weights blew up or are non-finite. {remedy}"
    )


class Loop:
    """Counts epochs and decides when they end, for use as::

        with Loop(estimator, publish) as loop:
            while loop.running:
                for start, stop in loop.slices(n_rows, work_per_row):
                    kernel(start, stop)
                loop.end_epoch(loss)

    `publish` makes the estimator show the state of training. It is called before each callback
    and at the end, Ctrl-C included, and `n_iter_` and `stop_reason_` are set after it.
    """

    def __init__(
        self,
        estimator: Any,
        publish: Callable[[], None],
        max_iter: int | None = None,
        *,
        unit: str = "epoch",
        began: float | None = None,
    ) -> None:
        """`max_time` counts from now, or from when the fit `began` on the monotonic clock."""
        self.estimator, self.publish, self.unit = estimator, publish, unit
        self.max_iter: int = max_iter or estimator.max_iter
        self.deadline: float = (began or time.monotonic()) + (estimator.max_time or math.inf)
        self.n_iter = 0
        self.stop_reason: str | None = None
        self._bar: Any = None

    def __enter__(self) -> Self:
        if self.estimator.verbose:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=type(self.estimator).__name__, total=self.max_iter, unit=self.unit
            )
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        if kind is None or issubclass(kind, KeyboardInterrupt):
            self._show("interrupted" if kind else self.stop_reason)

    def _show(self, stop_reason: str | None) -> None:
        self.publish()
        self.estimator.n_iter_ = self.n_iter
        self.estimator.stop_reason_ = stop_reason

    @property
    def running(self) -> bool:
        return self.stop_reason is None

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def time_left(self) -> float | None:
        """As a `max_time` for a part of the job."""
        return None if self.deadline == math.inf else max(self.deadline - time.monotonic(), 1e-9)

    def restart(self) -> None:
        """Count epochs from zero again. The clock keeps running."""
        self.n_iter, self.stop_reason = 0, None
        if self._bar is not None:
            self._bar.reset()

    def slices(self, n_rows: int, work_per_row: float, batch: int = 1) -> Iterator[tuple[int, int]]:
        """Cut an epoch into runs of whole batches, about 50 ms each, until time is up."""
        step = batch * max(1, int(WORK_PER_SLICE / (work_per_row * batch)))
        for start in range(0, n_rows, step):
            if start and self.out_of_time:
                self.stop_reason = "max_time"
                return
            yield start, min(start + step, n_rows)

    def end_epoch(self, loss: float | None = None, reason: str | None = None) -> None:
        """`reason` is the model's own reason to stop, if it has one."""
        self.n_iter += 1
        if self._bar is not None:
            if loss is not None:
                self._bar.set_postfix(loss=loss, refresh=False)
            self._bar.update()
        if self.estimator.callback is not None:
            self._show(None)
            if call_back(self.estimator):
                reason = reason or "callback"
        self.stop_reason = self.stop_reason or reason
        if self.stop_reason is None:
            if self.n_iter >= self.max_iter:
                self.stop_reason = "max_iter"
            elif self.out_of_time:
                self.stop_reason = "max_time"


UNFINISHED = {
    "stalled": (
        "Training stalled: the loss has stopped falling, but is no lower than that of a constant "
        "answer. Raise the learning rate or n_iter_no_change, or try another solver."
    ),
    "line_search_failed": (
        "L-BFGS stopped before it converged, as its line search found no lower loss. Try float64, "
        "a smooth activation such as 'tanh', or a larger tol."
    ),
}


def warn_unless_converged(estimator: Any) -> None:
    reason = estimator.stop_reason_
    message = UNFINISHED.get(reason)
    if reason in ("max_iter", "max_fun"):
        message = (
            f"Maximum iterations reached ({reason}={getattr(estimator, reason)}) and the "
            "optimization hasn't converged yet."
        )
    if message:
        warnings.warn(message, ConvergenceWarning, stacklevel=caller_level())


@saved("plateau", {"best": REAL, "epochs": WHOLE})
@dataclass
class Plateau:
    """The lowest value so far, and how many epochs in a row have not clearly lowered it."""

    best: float = math.inf
    epochs: int = 0

    def record(self, value: float, margin: float) -> bool:
        """Returns whether the value is a new best, by any amount."""
        self.epochs = 0 if value < self.best - margin else self.epochs + 1
        improved = value < self.best
        self.best = min(self.best, value)
        return improved
