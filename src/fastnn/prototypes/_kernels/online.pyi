from typing import TypeAlias

from typing_extensions import disjoint_base

from .codebook import Codebook

_Schedule: TypeAlias = tuple[float, float, str]

def scheduled(schedule: _Schedule, progress: float) -> float: ...

@disjoint_base
class Learner:
    @property
    def codebook(self) -> Codebook: ...
    @property
    def work(self) -> float: ...
    def run(self, start: int, stop: int, step: float) -> None: ...
