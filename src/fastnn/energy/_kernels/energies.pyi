from ..._core._kernels.team import Team
from ..._core.types import Array, Matrix

def energies(matrix: Matrix, linear: Array, states: Array, team: Team) -> Array: ...
