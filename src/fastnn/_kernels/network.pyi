from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from typing_extensions import disjoint_base

from .._core.types import Array

@disjoint_base
class Network:
    dtype: np.dtype[Any]
    sizes: tuple[int, ...]
    activations: tuple[str, ...]
    steepness: float
    loss: str
    params: Array
    shift: Array
    scale: Array
    mask: Array | None
    def __new__(
        cls,
        sizes: Sequence[int],
        activations: Sequence[str],
        steepness: float,
        loss: str,
        dtype: DTypeLike,
        like: Network | None = None,
    ) -> Self: ...
    @property
    def n_weights(self) -> int: ...
    def __setstate__(self, state: object) -> None: ...
    def copy(self) -> Network: ...
    def set_scaling(self, shift: Array, scale: Array) -> None: ...
    def keep_only(self, kept: Array) -> None: ...
    def set_flat_spot(self, offset: float) -> None: ...
    def refresh(self) -> None: ...
    def new_vector(self) -> Array: ...
    def copy_vector(self, vector: Array) -> Array: ...
    def compact(self, vector: Array) -> Array: ...
    def expand(self, weights: Array) -> Array: ...
