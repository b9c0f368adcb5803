from typing import Any, Self

from typing_extensions import disjoint_base

from ..._core._kernels.team import Team
from ..._core.types import Array
from .couplings import Couplings

@disjoint_base
class HebbFactors:
    def __new__(cls, patterns: Array, dtype: Any) -> Self: ...

def recall(
    couplings: Couplings,
    factors: HebbFactors | None,
    states: Array,
    fixed: Array | None,
    synchronous: bool,
    max_sweeps: int,
    seed: int,
    team: Team,
    trace: Array | None = None,
) -> tuple[Array, Array, int]: ...
