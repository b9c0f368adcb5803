from typing import Any, Self

from typing_extensions import disjoint_base

from ..._core._kernels.team import Team
from ..._core.types import Array
from .permutations import PermutationChains

@disjoint_base
class TourChains(PermutationChains):
    def __new__(
        cls, roads: Any, orders: Array, team: Team, seed: int = 0, first_chain: int = 0, /
    ) -> Self: ...
