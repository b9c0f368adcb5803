from typing import Self

from typing_extensions import disjoint_base

from ..._core.types import Array

MAX_UNITS: int

@disjoint_base
class Codebook:
    def __new__(
        cls,
        weights: Array,
        metric: str = "euclidean",
        feature_weights: Array | None = None,
        others: Array | None = None,
    ) -> Self: ...
    @property
    def weights(self) -> Array: ...
    @property
    def origin(self) -> Array: ...
    def learnt_weights(self) -> Array: ...
