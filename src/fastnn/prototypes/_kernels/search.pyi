from typing import Any

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .codebook import Codebook

def nearest(
    codebook: Codebook,
    rows: Rows,
    team: Team,
    allow_nan: bool = False,
    runners_up: bool = False,
    distances: bool = False,
) -> tuple[Array, Any, Any]: ...
def winner_sums(codebook: Codebook, rows: Rows, team: Team, missing: bool) -> Array: ...
