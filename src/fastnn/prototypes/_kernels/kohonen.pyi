from typing import Any, Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .codebook import Codebook
from .online import Learner, _Schedule

MAX_AXES: int

@disjoint_base
class OnlineMap(Learner):
    def __new__(
        cls,
        codebook: Codebook,
        rows: Rows,
        rate: _Schedule,
        n_steps: float,
        mean_weight: float,
        radius: _Schedule,
        grid: Any,
        neighborhood: str,
        missing: bool,
        team: Team,
        record: bool,
        front_load: float = ...,
    ) -> Self: ...
    @property
    def winners(self) -> Array: ...

def smooth(values: Array, axis: int, taps: Array, team: Team) -> Array: ...
def outstar(
    rows: Rows, winners: Array, start: int, stop: int, rate: float, totals: Array
) -> None: ...
