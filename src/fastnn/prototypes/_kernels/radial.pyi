from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core._kernels.team import Team
from ..._core.types import Array
from .codebook import Codebook

@disjoint_base
class RadialLayer:
    def __new__(
        cls,
        codebook: Codebook,
        widths: Array,
        normalized: bool,
        coef: Array | None = None,
        kernel: str = "gaussian",
        linear: Array | None = None,
    ) -> Self: ...
    def __call__(self, rows: Rows, team: Team) -> Array: ...
    def gram(self, rows: Rows, team: Team) -> Array: ...
    def delta_rule(
        self, rows: Rows, start: int, stop: int, rate: float, weights: Array
    ) -> float: ...
