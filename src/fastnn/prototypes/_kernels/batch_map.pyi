from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.team import Team
from ..._core.types import Array
from ..grid import Grid

@disjoint_base
class BatchSmoother:
    def __new__(cls, grid: Grid, kind: str) -> Self: ...
    def smooth(self, sums: Array, n_features: int, radius: float, team: Team) -> Array: ...

def convolve(values: Array, axis: int, taps: Array, team: Team) -> Array: ...
