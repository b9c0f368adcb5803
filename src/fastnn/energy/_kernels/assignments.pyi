from typing import Any, Self

from typing_extensions import disjoint_base

from ..._core._kernels.team import Team
from ..._core.types import Array
from .permutations import PermutationChains

@disjoint_base
class SwapChains(PermutationChains):
    def __new__(
        cls, costs: Any, orders: Array, team: Team, seed: int = 0, first_chain: int = 0, /
    ) -> Self: ...

def total_costs(flow: Array, distance: Array, orders: Array) -> Array: ...
