from .._core.types import Array
from .codebook import Codebook
from .rows import Rows
from .team import Team

class RadialLayer:
    def __init__(
        self, codebook: Codebook, widths: Array, normalized: bool, coef: Array | None = None
    ) -> None: ...
    def __call__(self, rows: Rows, team: Team) -> Array: ...
    def gram(self, rows: Rows, team: Team) -> Array: ...
    def delta_rule(
        self, rows: Rows, start: int, stop: int, rate: float, weights: Array
    ) -> float: ...
