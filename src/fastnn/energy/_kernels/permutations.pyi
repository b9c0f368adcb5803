from typing_extensions import disjoint_base

from ..._core.types import Array
from .chains import BaseChains

def random_orders(n_chains: int, n: int, seed: int, first_chain: int = 0) -> Array: ...

@disjoint_base
class PermutationChains(BaseChains):
    def current(self) -> tuple[Array, Array]: ...
    def descend(self) -> None: ...
