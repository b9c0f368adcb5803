from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from ...feedforward._kernels.network import Network

@disjoint_base
class ContrastiveDivergence:
    def __new__(
        cls, network: Network, biases: Array, chains: Array | None, batch: int, team: Team
    ) -> Self: ...
    def run(
        self,
        rows: Rows,
        start: int,
        stop: int,
        rate: float,
        gibbs_steps: int,
        seed: int,
        draws: int,
    ) -> int: ...

def sample(potentials: Array, seed: int, call: int, layer: int) -> None: ...
