from .._core.types import Array
from .codebook import Codebook
from .online import Learner, _Schedule
from .rows import Rows

class Quantizer(Learner):
    def __init__(
        self,
        codebook: Codebook,
        rows: Rows,
        rate: _Schedule,
        n_steps: float,
        mean_weight: float,
        rule: str,
        bounds: Array,
        rates: Array,
        window: float,
        epsilon: float,
        steepness: float,
    ) -> None: ...
