from typing import Any, Self

from typing_extensions import disjoint_base

from ..._core._kernels.team import Team
from ..._core.types import Array
from .chains import BaseChains

@disjoint_base
class PolynomialChains(BaseChains):
    def __new__(
        cls,
        fields: Any,
        states: Array,
        team: Team,
        seed: int = 0,
        first_chain: int = 0,
        ungrouped: bool = False,
        /,
    ) -> Self: ...
    def descend(self) -> None: ...
    def rises(self) -> Array: ...
