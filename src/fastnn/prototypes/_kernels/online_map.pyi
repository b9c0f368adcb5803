from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from ..grid import Grid
from .codebook import Codebook
from .online import Learner, _Schedule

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
        grid: Grid,
        neighborhood: str,
        missing: bool,
        team: Team,
        record: bool,
        front_load: float = ...,
    ) -> Self: ...
    @property
    def winners(self) -> Array: ...
