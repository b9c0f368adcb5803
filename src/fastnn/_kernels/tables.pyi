from .._core.types import Array
from .codebook import Codebook
from .rows import Rows
from .team import Team

def distances(
    codebook: Codebook, rows: Rows, team: Team, allow_nan: bool = False, bounds: Array | None = None
) -> Array: ...
def unit_distances(codebook: Codebook, units: Array, others: Array) -> Array: ...
