"""The function that training minimises."""

from functools import cached_property

from .._core.types import Array
from .._kernels.gradient import Gradient
from .._kernels.inference import summed_loss
from .._kernels.network import Network
from .._kernels.rows import Rows
from .._kernels.team import Team


def total_weight(rows: Rows) -> float:
    if rows.weights is None:
        return float(len(rows))
    return float((rows.weights if rows.order is None else rows.weights[rows.order]).sum())


class Objective:
    """(The rows' weighted losses + alpha / 2 * the squared weights) / the rows' total weight.

    Evaluations are at `network.params`, and leave the two terms in `loss` and `penalty`.
    """

    def __init__(self, network: Network, rows: Rows, alpha: float, team: Team) -> None:
        self.network, self.rows, self.alpha, self.team = network, rows, alpha, team
        self.weight = total_weight(rows)
        self.loss = self.penalty = 0.0

    @cached_property
    def _gradient(self) -> Gradient:
        return Gradient(self.network, self.rows, self.team, len(self.rows))

    def gradient(self, out: Array) -> float:
        """Write the gradient to `out`, and return the value."""
        self.loss, self.penalty = self._gradient(1 / self.weight, self.alpha / self.weight, out)
        return self.loss + self.penalty

    def mean_loss(self, network: Network) -> float:
        return summed_loss(network, self.rows, self.team)[0] / self.weight
