from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from ..._core.types import Array
from .codebook import Codebook
from .online import _Schedule
from .winners import WinnerLearner

@disjoint_base
class WinnerTakeAll(WinnerLearner):
    def __new__(
        cls,
        codebook: Codebook,
        rows: Rows,
        rate: _Schedule,
        n_steps: float,
        mean_weight: float,
        conscience: _Schedule,
        shares: Array,
        memory: float,
        front_load: float = ...,
    ) -> Self: ...
