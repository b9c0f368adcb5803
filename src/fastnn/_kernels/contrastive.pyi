from .._core.types import Array
from .network import Network
from .rows import Rows
from .team import Team

class Contrast:
    def __init__(
        self, network: Network, biases: Array, chains: Array | None, batch: int, team: Team
    ) -> None: ...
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
