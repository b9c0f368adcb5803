from ..._core.types import Array

def disjoint_rows(
    starts: Array, columns: Array, ranked: Array, n_variables: int
) -> tuple[Array, Array]: ...
