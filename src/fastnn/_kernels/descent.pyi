from .._core.types import Array
from .network import Network
from .rows import Rows
from .team import Team

def step_work(network: Network, rows: Rows, batch: int) -> tuple[float, bool]: ...

class Stepper: ...

class Descent(Stepper):
    def __init__(
        self,
        network: Network,
        rows: Rows,
        team: Team,
        batch: int,
        velocity: Array,
        square: Array | None = None,
        powers: Array | None = None,
    ) -> None: ...
    def set_constants(
        self,
        *,
        rate: float,
        alpha: float,
        mean_weight: float,
        momentum: float,
        nesterov: bool = False,
        beta_2: float = 0,
        epsilon: float = 0,
    ) -> None: ...
    def run(self, start: int, stop: int, **constants: float) -> tuple[float, float]: ...
