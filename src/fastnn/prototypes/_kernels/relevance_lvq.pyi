from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .online import _Schedule

@disjoint_base
class RelevanceLearner:
    work: float
    def __new__(
        cls,
        units: Array,
        metric: Array,
        shift: Array,
        scale: Array,
        rows: Rows,
        bounds: Array,
        rate: _Schedule,
        n_steps: float,
        mean_weight: float,
        relevance_rate: float,
        steepness: float,
    ) -> Self: ...
    def learnt(self) -> tuple[Array, Array]: ...
    def run(self, start: int, stop: int, step: float) -> None: ...

def project(rows: Rows, shift: Array, scale: Array, axes: Array, team: Team) -> Array: ...
