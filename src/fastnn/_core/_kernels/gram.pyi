from typing_extensions import disjoint_base

@disjoint_base
class Gram:
    @property
    def columns(self) -> int: ...
