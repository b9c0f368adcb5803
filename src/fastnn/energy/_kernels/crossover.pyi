from ..._core._kernels.team import Team
from ..._core.types import Array, Matrix

def cross(weights: Matrix, biases: Array, spins: Array, donors: Array, team: Team) -> None: ...
