from typing import Any, Self

import numpy as np
from typing_extensions import disjoint_base

from ..._core.types import Array, Matrix

LONE_SWEEP: str

def sweep_work(weights: Matrix) -> float: ...

@disjoint_base
class Couplings:
    def __new__(
        cls,
        weights: Matrix,
        biases: Array,
        tolerance: Array | float,
        dtype: Any,
        order: Array | None = None,
        factor: float = 1,
    ) -> Self: ...
    def __len__(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def work(self) -> float: ...
