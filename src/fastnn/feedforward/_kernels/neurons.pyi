from typing import Self

from typing_extensions import disjoint_base

from ..._core._kernels.rows import Rows
from .network import Network

@disjoint_base
class NeuronLearner:
    def __new__(
        cls,
        network: Network,
        rows: Rows,
        rule: str,
        rate: float,
        capped: bool,
        activation: str = "identity",
    ) -> Self: ...
    def scale_rate(self, factor: float) -> None: ...
    def run(self, start: int, stop: int) -> float: ...
    def finish_epoch(self) -> None: ...
