from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core.types import Array
from .codebook import Codebook

@disjoint_base
class Points:
    def __new__(cls, codebook: Codebook, weights: Array, seed: int) -> Self: ...
    def choose(self, count: int, trials: int) -> Array: ...
    def relocate(self, n_units: int, attempts: int) -> tuple[Array, Array, Array]: ...

def row_hashes(rows: Rows) -> Array: ...
