from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._core.types import Array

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
    def __init__(
        self,
        sizes: Sequence[int],
        activations: Sequence[str],
        steepness: float,
        loss: str,
        dtype: DTypeLike,
        like: Network | None = None,
    ) -> None: ...
    @property
    def n_weights(self) -> int: ...
    def copy(self) -> Network: ...
    def set_scaling(self, shift: Array, scale: Array) -> None: ...
    def keep_only(self, kept: Array) -> None: ...
    def set_flat_spot(self, offset: float) -> None: ...
    def refresh(self) -> None: ...
    def new_vector(self) -> Array: ...
    def copy_vector(self, vector: Array) -> Array: ...
    def compact(self, vector: Array) -> Array: ...
    def expand(self, weights: Array) -> Array: ...
