from typing import Any

from typing_extensions import disjoint_base

from ..._core._kernels.team import Team
from ..._core.types import Array

LEFT_OUT: int

@disjoint_base
class Categories:
    @property
    def count(self) -> int: ...
    @property
    def changed(self) -> bool: ...
    @property
    def work(self) -> float: ...
    def learn(
        self, rows: Any, start: int, labels: Array, matches: Array, classes: Array | None = None
    ) -> int: ...
    def look_up(self, rows: Any, team: Team) -> tuple[Array, Array]: ...
    def category_classes(self) -> Array: ...
