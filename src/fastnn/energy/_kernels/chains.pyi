from typing import Any, Self

from typing_extensions import disjoint_base

from ..._core._kernels.team import Team
from ..._core.types import Array
from .couplings import Couplings

def random_states(n_chains: int, n: int, seed: int, first_chain: int = 0) -> Array: ...

@disjoint_base
class BaseChains:
    def __new__(
        cls, couplings: Any, states: Array, team: Team, seed: int = 0, first_chain: int = 0
    ) -> Self: ...
    @property
    def work(self) -> float: ...
    def advance(self, temperatures: Array, rule: str, thin: int = 0) -> Array: ...
    def states(self) -> Array: ...

@disjoint_base
class Chains(BaseChains):
    def __new__(
        cls,
        couplings: Couplings,
        states: Array,
        team: Team,
        seed: int = 0,
        first_chain: int = 0,
        random_order: bool = False,
        ungrouped: bool = False,
        /,
    ) -> Self: ...
    def descend(self, pairs: bool = False) -> None: ...
