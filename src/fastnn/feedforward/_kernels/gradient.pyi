from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .network import Network

@disjoint_base
class Gradient:
    def __new__(cls, network: Network, rows: Rows, team: Team, batch: int) -> Self: ...
    def __call__(self, scale: float, decay: float, out: Array) -> tuple[float, float]: ...
