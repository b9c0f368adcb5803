from .network import Network
from .rows import Rows

class Learner:
    def __init__(
        self,
        network: Network,
        rows: Rows,
        rule: str,
        rate: float,
        capped: bool,
        activation: str = "identity",
    ) -> None: ...
    def run(self, start: int, stop: int) -> float: ...
    def finish_epoch(self) -> None: ...
