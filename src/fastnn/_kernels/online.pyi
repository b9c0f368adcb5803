from typing import TypeAlias

from .._core.types import Array
from .codebook import Codebook
from .rows import Rows

_Schedule: TypeAlias = tuple[float, float, str]

def scheduled(schedule: _Schedule, progress: float) -> float: ...

class Learner:
    @property
    def codebook(self) -> Codebook: ...
    def run(self, start: int, stop: int, step: float) -> None: ...

class WinnerTakeAll(Learner):
    def __init__(
        self,
        codebook: Codebook,
        rows: Rows,
        rate: _Schedule,
        n_steps: float,
        mean_weight: float,
        conscience: _Schedule,
        shares: Array,
        memory: float,
    ) -> None: ...
