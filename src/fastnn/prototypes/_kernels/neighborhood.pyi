from typing import Self

from numpy.typing import DTypeLike
from typing_extensions import disjoint_base

from ..._core.types import Array
from ..grid import Grid

MAX_AXES: int

@disjoint_base
class Neighborhood:
    def __new__(cls, grid: Grid, kind: str, places: Array, dtype: DTypeLike) -> Self: ...
    def around(self, centre: int, radius: float) -> Array: ...
