from ..._core._kernels.team import Team
from ..._core.types import Array

def flip_clusters(
    ends: Array, bonds: Array, fields: Array, spins: Array, seed: int, team: Team
) -> None: ...
