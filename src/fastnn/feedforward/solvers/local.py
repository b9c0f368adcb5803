"""Whole-batch rules that adapt a step for each weight from that weight's own gradients."""

from typing import ClassVar

from ..._core.params import NON_NEGATIVE, POSITIVE, number
from ..._kernels import rules
from .base import WholeBatch

GROWTH = number(1)
SHRINKAGE = number(0, 1, "(]")


class Rprop(WholeBatch):
    """Igel and Hüsken's iRprop-, which uses only the gradient's sign."""

    constants: ClassVar = {
        "initial_step": (0.1, POSITIVE),
        "increase": (1.2, GROWTH),
        "decrease": (0.5, SHRINKAGE),
        "min_step": (1e-9, NON_NEGATIVE),
        "max_step": (50.0, POSITIVE),
    }

    def step(self) -> None:
        o = self.options
        rules.rprop(
            self.weights,
            self.gradient,
            self.vector("direction"),
            self.vector("size", o["initial_step"]),
            o["increase"],
            o["decrease"],
            o["min_step"],
            o["max_step"],
        )
        self.evaluate()
