from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .network import Network

def hessian(network: Network, rows: Rows, team: Team, diagonal: bool = False) -> Array: ...
