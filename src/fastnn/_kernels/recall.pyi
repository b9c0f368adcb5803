from typing import Any

from .._core.types import Array
from .spins import Couplings
from .team import Team

class Factors:
    def __init__(self, patterns: Array, dtype: Any) -> None: ...

def recall(
    couplings: Couplings,
    factors: Factors | None,
    states: Array,
    fixed: Array | None,
    synchronous: bool,
    max_sweeps: int,
    seed: int,
    team: Team,
    trace: Array | None = None,
) -> tuple[Array, Array, int]: ...
def store_storkey(weights: Array, patterns: Array) -> None: ...
