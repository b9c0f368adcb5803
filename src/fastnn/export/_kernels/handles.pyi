from collections.abc import Callable
from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core.types import Array
from ...energy._kernels.couplings import Couplings
from ...feedforward._kernels.descent import Stepper
from ...feedforward._kernels.network import Network
from ...prototypes._kernels.codebook import Codebook
from ...prototypes._kernels.online_map import OnlineMap
from ...resonance._kernels.vigilance import Categories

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
