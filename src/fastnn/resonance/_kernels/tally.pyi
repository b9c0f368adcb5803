from ..._core._kernels.rows import Rows
from ..._core.types import Array

CLASS_BITS: int

def keys_of(rows: Rows) -> Array: ...
def counted(tally: Array, keys: Array) -> tuple[Array, Array]: ...
