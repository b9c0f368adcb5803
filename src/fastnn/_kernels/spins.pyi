from typing import Any

import numpy as np

from .._core.types import Array, Matrix
from .team import Team

class Couplings:
    def __init__(
        self,
        weights: Matrix,
        biases: Array,
        slack: Array | float,
        dtype: Any,
        order: Array | None = None,
    ) -> None: ...
    def __len__(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def work(self) -> float: ...

def random_states(n_chains: int, n: int, seed: int, first_chain: int = 0) -> Array: ...

class Chains:
    def __init__(
        self,
        couplings: Couplings,
        states: Array,
        team: Team,
        seed: int = 0,
        first_chain: int = 0,
        packed: bool = False,
    ) -> None: ...
    @property
    def work(self) -> float: ...
    def advance(self, temperatures: Array, rule: str, thin: int = 0) -> Array: ...
    def descend(self) -> None: ...
    def states(self) -> Array: ...
