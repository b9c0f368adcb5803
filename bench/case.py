"""What a benchmark case is. `bench.timer` runs one, and `bench.selection` finds them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any


class UnavailableError(Exception):
    """A peer or a data set is not installed."""


@dataclass
class Trial:
    """One contestant, set up and ready. Only `run` is timed; the others take what it returned."""

    run: Callable[[], Any]
    quality: Callable[[Any], float] | None = None  # a score or an error, shown beside the time
    # For a contestant with its own clock, which leaves out starting a process or reading a problem.
    seconds: Callable[[Any], float] | None = None
    agree: Callable[[Any, Any], bool] | None = None  # a peer's test of (our result, its result)


@dataclass
class Case:
    """One job, done by fastnn and by its peers on the same data.

    Build models inside `ours`, not at import, so that an older fastnn can still list the cases.
    """

    name: str
    data: Callable[[], tuple]
    ours: Callable[..., Trial]  # takes the data, as each peer does
    peers: dict[str, Callable[..., Trial]] = field(default_factory=dict)
    target: float | None = None  # for the ratio: the fastest peer's time over ours
    work: float | None = None  # units done in one run; without it, the table shows the time
    unit: str = "rows"
    quality: str = "accuracy"  # the name of what the trials' `quality` measures
    family: str = ""  # whose ratios are summarised together; by default the name up to a comma
    tags: tuple[str, ...] = ("bench",)  # the sets that it is in
    rounds: int = 7  # timed turns after the first run; with 0, that run is the one timed
    threads: int | None = None  # a limit on the peers' BLAS and OpenMP threads

    def __post_init__(self):
        self.family = self.family or self.name.partition(",")[0]


def checked(case: Case) -> Case:
    """The case, in the set of `make bench-check` too. Each group of kernels should have one."""
    return replace(case, tags=(*case.tags, "check"))


def fit_trial(estimator, X, y, epochs=None) -> Trial:
    """Time `fit`, and score it on its training rows. Stopping short of `epochs` is an error."""

    def score(fitted):
        if epochs is not None and fitted.n_iter_ != epochs:
            raise RuntimeError(f"{fitted} made {fitted.n_iter_} epochs, not {epochs}")
        return fitted.score(X, y)

    return Trial(lambda: estimator.fit(X, y), score)
