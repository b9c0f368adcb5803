from .._core.types import Array

def rprop(
    w: Array,
    g: Array,
    previous: Array,
    sizes: Array,
    increase: float,
    decrease: float,
    min_step: float,
    max_step: float,
) -> None: ...
