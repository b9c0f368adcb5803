from typing import Self

from typing_extensions import disjoint_base

from ..types import Array, Matrix

@disjoint_base
class Rows:
    X: Matrix
    labels: Array | None
    targets: Matrix
    weights: Array | None
    order: Array | None
    fence: Array | None
    entries_per_row: float
    def __new__(
        cls,
        X: Matrix,
        labels: Array | None = None,
        targets: Array | None = None,
        weights: Array | None = None,
        selection: Array | None = None,
        fence: Array | None = None,
    ) -> Self: ...
    def __len__(self) -> int: ...
    def shuffle(self, seed: int, epoch: int) -> None: ...

def is_row_major(X: object) -> bool: ...
def all_finite(X: Array) -> bool: ...
