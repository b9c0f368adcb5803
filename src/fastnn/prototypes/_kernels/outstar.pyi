from ..._core._kernels.rows import Rows
from ..._core.types import Array

def outstar(
    rows: Rows, winners: Array, start: int, stop: int, rate: float, totals: Array
) -> None: ...
