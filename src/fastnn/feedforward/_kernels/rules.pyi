from ..._core.types import Array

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
def adapt_rates(
    rates: Array, g: Array, previous: Array, increase: float, decrease: float, max_rate: float
) -> None: ...
def delta_bar_delta(
    w: Array, g: Array, mean: Array, rates: Array, kappa: float, phi: float, theta: float
) -> None: ...
def supersab(
    w: Array,
    g: Array,
    previous: Array,
    steps: Array,
    rates: Array,
    increase: float,
    decrease: float,
    max_rate: float,
    momentum: float,
) -> None: ...
def quickprop(
    w: Array, g: Array, previous: Array, steps: Array, rate: float, max_growth: float
) -> None: ...
