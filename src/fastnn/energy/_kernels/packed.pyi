from typing import Self

from typing_extensions import disjoint_base

from ..._core.types import Array
from .chains import BaseChains
from .couplings import Couplings

OFFERED: float
PACK: int

def noise_table(rule: str) -> Array: ...

@disjoint_base
class PackedCouplings:
    def __new__(cls, couplings: Couplings) -> Self: ...
    @property
    def resolution(self) -> float: ...
    @property
    def error(self) -> float: ...

@disjoint_base
class PackedChains(BaseChains): ...
