"""The function that training minimises."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.special import entr

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.types import Array
from ._kernels.gradient import Gradient
from ._kernels.hessian import hessian
from ._kernels.inference import summed_loss
from ._kernels.jacobian import GaussNewton
from ._kernels.network import Network
from .losses import best_constant, regression_losses

Curvature = Literal["gauss_newton", "hessian", "diagonal"]


def total_weight(rows: Rows | Blocks) -> float:
    if rows.weights is None:
        return float(len(rows))
    order = rows.order if isinstance(rows, Rows) else None
    return float((rows.weights if order is None else rows.weights[order]).sum())


def constant_loss(network: Network, rows: Rows | Blocks) -> float:
    """The mean loss of the best answer that ignores the inputs."""
    used = rows.order if isinstance(rows, Rows) and rows.order is not None else slice(None)
    weights = None if rows.weights is None else rows.weights[used]
    assert rows.targets is not None
    if rows.labels is None:
        targets = rows.targets[used].astype(np.float64)
        mean = best_constant(network.loss, network.loss_parameter, targets, weights)
        if network.loss != "log_loss":
            losses = regression_losses(network.loss, network.loss_parameter, targets, mean)
            return float(np.average(losses.sum(axis=1), None, weights))
    else:  # a unit's target is 1 for its class, and `rows.targets` for the rest
        shares = np.bincount(rows.labels[used] + 1, weights, network.sizes[-1] + 1)
        mean = shares[1:] / shares.sum()
        if network.loss == "squared_error":
            return float((mean * (1 - mean) * (1 - rows.targets[0]) ** 2).sum() / 2)
    return float((entr(mean) + (network.activations[-1] != "softmax") * entr(1 - mean)).sum())


class Objective:
    """(The rows' weighted losses + alpha / 2 * the squared weights) / the rows' total weight.

    Evaluations are at `network.params`, and leave the two terms in `loss` and `penalty`.
    """

    def __init__(self, network: Network, rows: Any, alpha: float, team: Team) -> None:
        self.network, self.rows, self.alpha, self.team = network, rows, alpha, team
        self.weight = total_weight(rows)
        self.loss = self.penalty = 0.0

    @cached_property
    def _gradient(self) -> Gradient:
        return Gradient(self.network, self.rows, self.team, len(self.rows))

    @cached_property
    def _gauss_newton(self) -> GaussNewton:
        return GaussNewton(self.network, self.rows, self.team)

    def set_flat_spot(self, offset: float) -> None:
        """Gradients add this to the slope of every logistic unit."""
        self.network.set_flat_spot(offset)

    def gradient(self, out: Array) -> float:
        """Write the gradient to `out`, and return the value."""
        self.loss, self.penalty = self._gradient(1 / self.weight, self.alpha / self.weight, out)
        return self.loss + self.penalty

    def mean_loss(self, network: Network) -> float:
        return summed_loss(network, self.rows, self.team)[0] / self.weight

    def curvature(self, kind: Curvature) -> Array:
        """Second derivatives of the rows' summed loss. Of a matrix, the lower triangle counts."""
        if kind == "gauss_newton":
            return self._gauss_newton()
        return hessian(self.network, self.rows, self.team, diagonal=kind == "diagonal")


class SummedObjective(Objective):
    """The same function of `Blocks` that may lie on other machines, as a sum over them."""

    rows: Blocks
    flat_spot = 0.0

    def set_flat_spot(self, offset: float) -> None:
        self.flat_spot = offset

    def gradient(self, out: Array) -> float:
        constants = self.flat_spot, 1 / self.weight, self.alpha / self.weight / len(self.rows)
        sums = self.rows.total(_block_gradient, self.network, *constants)
        self.loss, self.penalty = map(float, sums[:2])
        with np.errstate(over="ignore"):
            out[:] = self.network.expand(sums[2:])
        return self.loss + self.penalty

    def mean_loss(self, network: Network) -> float:
        return float(self.rows.total(_block_loss, network)) / self.weight

    def curvature(self, kind: Curvature) -> Array:
        return np.asarray(self.rows.total(_block_curvature, self.network, kind))


def _block_gradient(
    rows: Rows, team: Team, network: Network, flat_spot: float, scale: float, decay_per_row: float
) -> Array:
    """The loss, the rows' share of the penalty, and the gradient in the order all CPUs share."""
    network.set_flat_spot(flat_spot)
    out = network.new_vector()
    terms = Gradient(network, rows, team, len(rows))(scale, decay_per_row * len(rows), out)
    return np.concatenate([terms, network.compact(out)])


def _block_loss(rows: Rows, team: Team, network: Network) -> float:
    return summed_loss(network, rows, team)[0]


def _block_curvature(rows: Rows, team: Team, network: Network, kind: Curvature) -> Array:
    return Objective(network, rows, 0, team).curvature(kind)
