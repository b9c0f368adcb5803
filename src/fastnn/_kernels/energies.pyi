from .._core.types import Array, Matrix
from .team import Team

def energies(matrix: Matrix, linear: Array, states: Array, team: Team) -> Array: ...
