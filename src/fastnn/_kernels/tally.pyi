from .._core.types import Array
from .rows import Rows

CLASS_BITS: int

def keys_of(rows: Rows) -> Array: ...
def counted(tally: Array, keys: Array) -> tuple[Array, Array]: ...
