from .._core.types import Array
from .network import Network
from .rows import Rows
from .team import Team

class Gradient:
    def __init__(self, network: Network, rows: Rows, team: Team, batch: int) -> None: ...
    def __call__(self, scale: float, decay: float, out: Array) -> tuple[float, float]: ...
