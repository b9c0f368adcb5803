from .._core.types import Array
from .network import Network
from .rows import Rows
from .team import Team

class GaussNewton:
    def __init__(self, network: Network, rows: Rows, team: Team) -> None: ...
    def __call__(self) -> Array: ...
