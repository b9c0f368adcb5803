from .._core.types import Array
from .network import Network
from .rows import Rows
from .team import Team

def hessian(network: Network, rows: Rows, team: Team, diagonal: bool = False) -> Array: ...
