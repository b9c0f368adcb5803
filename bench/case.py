"""What a benchmark case is, and how one contestant is timed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class UnavailableError(Exception):
    """A peer or a data set is not installed."""


@dataclass
class Trial:
    """One contestant, set up and ready: only `run` is timed."""

    run: Callable[[], Any]
    quality: Callable[[Any], float]  # of what `run` returned
    # A peer in another process times itself, so that starting it is not counted.
    seconds: Callable[[Any], float | None] = lambda result: None


@dataclass
class Case:
    """One job, done by fastnn and by its peers on the same data."""

    name: str
    data: Callable[[], tuple]
    ours: Callable[..., Trial]  # takes the data, as each peer does
    peers: dict[str, Callable[..., Trial]] = field(default_factory=dict)
    target: float = 2.0  # the fastest peer's time over ours
    work: float = 1  # units done in one run
    unit: str = "rows"
    quality: str = "accuracy"


def fit_trial(estimator, X, y) -> Trial:
    """Time `fit` on an estimator, and score it on its training rows."""
    return Trial(lambda: estimator.fit(X, y), lambda fitted: fitted.score(X, y))
