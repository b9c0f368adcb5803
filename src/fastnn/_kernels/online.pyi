from typing import Self, TypeAlias

from typing_extensions import disjoint_base

from .._core.types import Array
from .codebook import Codebook
from .rows import Rows

_Schedule: TypeAlias = tuple[float, float, str]

def scheduled(schedule: _Schedule, progress: float) -> float: ...

@disjoint_base
class Learner:
    @property
    def codebook(self) -> Codebook: ...
    def run(self, start: int, stop: int, step: float) -> None: ...

@disjoint_base
class WinnerLearner(Learner): ...

@disjoint_base
class WinnerTakeAll(WinnerLearner):
    def __new__(
        cls,
        codebook: Codebook,
        rows: Rows,
        rate: _Schedule,
        n_steps: float,
        mean_weight: float,
        conscience: _Schedule,
        shares: Array,
        memory: float,
        reach: float,
        haste: float = ...,
    ) -> Self: ...
