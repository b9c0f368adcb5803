from collections.abc import Callable
from typing import Self

from typing_extensions import disjoint_base

from .._core.types import Array
from .codebook import Codebook
from .descent import Stepper
from .kohonen import OnlineMap
from .network import Network
from .rows import Rows
from .spins import Couplings
from .vigilance import Categories

@disjoint_base
class Handle:
    store: Callable[[], None] | None

@disjoint_base
class NetworkHandle(Handle):
    def __new__(
        cls,
        network: Network,
        shift: Array,
        scale: Array,
        loss_unit: float,
        stepper: Stepper | None,
        batch: Rows,
    ) -> Self: ...
    @property
    def rows_trained(self) -> int: ...

@disjoint_base
class CodebookHandle(Handle):
    def __new__(
        cls, codebook: Codebook, fenced: Rows, allow_nan: bool, learner: OnlineMap | None
    ) -> Self: ...

@disjoint_base
class SpinHandle(Handle):
    def __new__(cls, couplings: Couplings, unit: float, low: int) -> Self: ...

@disjoint_base
class CategoryHandle(Handle):
    def __new__(cls, categories: Categories, n_features: int) -> Self: ...
