from .._core.types import Array, Matrix
from .vigilance import Categories

class Bits:
    def __init__(
        self, n_features: int, words: Array | None = None, sparse: Matrix = None
    ) -> None: ...
    def __len__(self) -> int: ...

class BinaryCategories(Categories):
    def __init__(
        self, templates: Array, vigilance: float, limit: int, classes: Array | None, n_features: int
    ) -> None: ...
    def learnt_templates(self) -> Array: ...

class FuzzyCategories(Categories):
    def __init__(
        self,
        templates: Array,
        vigilance: float,
        limit: int,
        classes: Array | None,
        shift: Array,
        scale: Array,
        choice: float,
        rate: float,
    ) -> None: ...
    def learnt_templates(self) -> Array: ...

def require_room(capacity: int, bytes_each: float) -> None: ...
