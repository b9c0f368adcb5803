from ..._core._kernels.rows import Rows
from ..._core.types import Array
from .network import Network

MAX_BATCH: int

def perturb(
    network: Network,
    rows: Rows,
    start: int,
    stop: int,
    chosen: Array,
    rate: float,
    beta: float,
    alpha: float,
    mean_weight: float,
) -> float: ...
