from .._core.types import Array

MAX_UNITS: int

class Codebook:
    def __init__(
        self,
        weights: Array,
        metric: str = "euclidean",
        feature_weights: Array | None = None,
        others: Array | None = None,
    ) -> None: ...
    @property
    def weights(self) -> Array: ...
    @property
    def origin(self) -> Array: ...
    def learnt_weights(self) -> Array: ...
