from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .codebook import Codebook

def distances(
    codebook: Codebook, rows: Rows, team: Team, allow_nan: bool = False, bounds: Array | None = None
) -> Array: ...
def unit_distances(codebook: Codebook, units: Array, others: Array) -> Array: ...
