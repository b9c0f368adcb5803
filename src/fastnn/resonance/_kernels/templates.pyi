from typing import Self

from typing_extensions import disjoint_base

from ..._core.types import Array, Matrix
from .vigilance import Categories

@disjoint_base
class Bits:
    def __new__(
        cls, n_features: int, words: Array | None = None, sparse: Matrix = None
    ) -> Self: ...
    def __len__(self) -> int: ...

@disjoint_base
class BinaryCategories(Categories):
    def __new__(
        cls, templates: Array, vigilance: float, limit: int, classes: Array | None, n_features: int
    ) -> Self: ...
    def learnt_templates(self) -> Array: ...

@disjoint_base
class FuzzyCategories(Categories):
    def __new__(
        cls,
        templates: Array,
        vigilance: float,
        limit: int,
        classes: Array | None,
        shift: Array,
        scale: Array,
        choice: float,
        rate: float,
        fence: Array | None,
        projection: Array | None,
    ) -> Self: ...
    def learnt_templates(self) -> Array: ...

def require_capacity(capacity: int, bytes_each: float) -> None: ...
