from collections.abc import Callable

from .._core.types import Array
from .codebook import Codebook
from .descent import Stepper
from .kohonen import OnlineMap
from .network import Network
from .rows import Rows
from .spins import Couplings
from .vigilance import Categories

class Handle:
    store: Callable[[], None] | None

class NetworkHandle(Handle):
    def __init__(
        self,
        network: Network,
        shift: Array,
        scale: Array,
        loss_unit: float,
        stepper: Stepper | None,
        batch: Rows,
    ) -> None: ...
    @property
    def rows_trained(self) -> int: ...

class CodebookHandle(Handle):
    def __init__(self, codebook: Codebook, allow_nan: bool, learner: OnlineMap | None) -> None: ...

class SpinHandle(Handle):
    def __init__(self, couplings: Couplings, unit: float, low: int) -> None: ...

class CategoryHandle(Handle):
    def __init__(self, categories: Categories, n_features: int) -> None: ...
