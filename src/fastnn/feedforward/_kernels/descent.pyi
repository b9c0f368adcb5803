from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .network import Network

def step_work(network: Network, rows: Rows, batch: int) -> tuple[float, bool]: ...

@disjoint_base
class Stepper: ...

@disjoint_base
class Descent(Stepper):
    def __new__(
        cls,
        network: Network,
        rows: Rows,
        team: Team,
        batch: int,
        velocity: Array,
        square: Array | None = None,
        powers: Array | None = None,
    ) -> Self: ...
    def set_constants(
        self,
        *,
        rate: float,
        alpha: float,
        mean_weight: float,
        momentum: float,
        nesterov: bool = False,
        beta_2: float = 0.0,
        epsilon: float = 0.0,
        weight_decay: float = 0.0,
        dropout: float = 0.0,
        seed: int = 0,
    ) -> None: ...
    def run(self, start: int, stop: int, **constants: float) -> tuple[float, float]: ...
