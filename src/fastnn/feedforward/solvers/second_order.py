"""Damped second-order rules: the step is -(curvature + mu I)^-1 gradient, on sums over rows."""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from scipy.linalg import lapack

from ..._core.memory import require_memory
from ..._core.params import POSITIVE, number
from ..._core.threads import single_threaded_blas
from ..._core.training import Loop
from ..._core.types import Array
from ..layers import is_weight
from .base import SHRINKAGE, WholeBatch

MIN_DAMPING = 1e-20


class Damped(WholeBatch):
    """Raises mu until a step lowers the error, and lowers it after each success."""

    constants: ClassVar = {
        "mu": (1e-3, POSITIVE),
        "decrease": (0.1, SHRINKAGE),
        "increase": (10.0, number(1, ends="()")),
        "max_mu": (1e10, POSITIVE),
    }

    def curvature(self) -> Array:
        """The second derivatives of the rows' summed loss."""
        raise NotImplementedError

    def solve(self, curvature: Array, mu: float, gradient: Array) -> Array | None:
        """None if the damped matrix is not finite and positive definite."""
        raise NotImplementedError

    def prepare(self) -> None:
        mask = self.network.mask
        self.free = slice(None) if mask is None else np.flatnonzero(self.network.compact(mask))
        self.decays = float(self.objective.alpha) * is_weight(self.network)[self.free]

    def step(self) -> str | None:
        network, options, start = self.network, self.options, self.value
        curvature, weights = self.curvature(), network.compact(self.weights)
        gradient = network.compact(self.gradient)[self.free] * np.float64(self.objective.weight)
        mu = self.scalars.pop("mu", options["mu"])
        try:
            while mu <= options["max_mu"]:
                if (step := self.solve(curvature, mu, gradient)) is not None:
                    trial = weights.astype(np.float64)
                    trial[self.free] -= step
                    with np.errstate(over="ignore"):
                        self.weights[:] = network.expand(trial)
                    self.evaluate()
                    if self.value < start:
                        self.scalars["mu"] = max(mu * options["decrease"], MIN_DAMPING)
                        return None
                mu *= options["increase"]
        finally:
            if not self.value < start:
                self.weights[:] = network.expand(weights)
        self.evaluate()
        return "damping_ceiling"


class PseudoNewton(Damped):
    """Becker and Le Cun's rule, on the exact diagonal of the Hessian."""

    stored_name = "PseudoNewton"
    constants: ClassVar = {
        **Damped.constants,
        "mu": (1.0, POSITIVE),
        "decrease": (0.5, SHRINKAGE),
        "increase": (3.0, number(1, ends="()")),
    }

    @staticmethod
    def extra_work(n_weights: int) -> float:
        return 10.0 * n_weights

    def curvature(self) -> Array:
        return np.abs(self.objective.curvature("diagonal")[self.free] + self.decays)

    def solve(self, curvature: Array, mu: float, gradient: Array) -> Array | None:
        return np.asarray(gradient / (curvature + mu)) if np.isfinite(curvature).all() else None


class Newton(Damped):
    """The exact Hessian. It needs memory for the square of the number of weights."""

    stored_name = "Newton"

    @staticmethod
    def check_size(n_weights: int) -> None:
        require_memory(
            3 * 8 * n_weights**2,
            f"A second-order solver on {n_weights:,} weights, with three copies of a "
            f"{8e-9 * n_weights**2:,.1f} GB matrix,",
            "Use solver='lbfgs', 'rprop' or 'adam', or a smaller network.",
        )

    @staticmethod
    def extra_work(n_weights: int) -> float:
        return n_weights**2 / 2

    def train(self, loop: Loop, end_epoch: Callable[[str | None], None]) -> None:
        self.check_size(self.network.n_weights)
        with single_threaded_blas():
            super().train(loop, end_epoch)

    def matrix(self) -> Array:
        return self.objective.curvature("hessian")

    def curvature(self) -> Array:
        """Its upper triangle counts, which spares LAPACK a transposed copy."""
        return self.matrix()[self.free][:, self.free].T

    def factor(self, curvature: Array, mu: float) -> Array | None:
        damped = curvature.copy("F")
        damped.ravel("F")[:: len(damped) + 1] += self.decays + mu
        cholesky, failed = lapack.dpotrf(damped, clean=False, overwrite_a=True)
        return None if failed else np.asarray(cholesky)

    def solve(self, curvature: Array, mu: float, gradient: Array) -> Array | None:
        cholesky = self.factor(curvature, mu)
        return None if cholesky is None else lapack.dpotrs(cholesky, gradient)[0]


class LevenbergMarquardt(Newton):
    """Gauss and Newton's J'J in place of the Hessian, summed over blocks of rows."""

    stored_name = "LevenbergMarquardt"

    def matrix(self) -> Array:
        return self.objective.curvature("gauss_newton")


class BayesianLM(LevenbergMarquardt):
    """MacKay's evidence rule sets the penalty after each step. Biases are penalised too."""

    stored_name = "BayesianLM"
    judges_convergence = True  # the loss may rise with the penalty
    # The evidence rule assumes a minimum. Far from one it takes the unfitted signal for noise and
    # shrinks the network to a constant, so the penalty starts low and rises slowly.
    FIRST_ALPHA = 1e-4
    MAX_GROWTH = 1.2
    # A network that passes through its targets shows no noise, so the rule would drop the penalty
    # for good. The penalty rises while the effective parameters exceed this share of the targets.
    MAX_SHARE = 0.7

    def prepare(self) -> None:
        super().prepare()
        self.decays[:] = self.scalars.get("alpha", self.FIRST_ALPHA)
        self.kept_curvature = super().curvature()

    def evaluate(self) -> None:
        super().evaluate()
        objective, weights = self.objective, self.weights
        decay = self.scalars.setdefault("alpha", self.FIRST_ALPHA) / objective.weight
        self.squares = float(np.einsum("i,i", weights, weights, dtype=np.float64))
        self.gradient += decay * weights
        objective.penalty = 0.5 * decay * self.squares
        self.value = objective.loss + objective.penalty

    def curvature(self) -> Array:
        return self.kept_curvature

    def step(self) -> str | None:
        value, alpha, tol = self.value, self.scalars["alpha"], self.settings.tol
        reason = super().step()
        del self.kept_curvature
        self.kept_curvature = super().curvature()
        self.reestimate()
        self.evaluate()
        settled = math.isclose(self.scalars["alpha"], alpha, rel_tol=10 * tol)
        if (
            settled
            and self.settings.target_loss is None
            and math.isclose(self.value, value, rel_tol=tol)
        ):
            return "converged"
        return reason if settled else None

    def reestimate(self) -> None:
        """`alpha` is the ratio a / beta of the penalty's and the error's precisions."""
        objective, alpha = self.objective, self.scalars["alpha"]
        cholesky = self.factor(self.kept_curvature, 0)
        if cholesky is None:  # the penalty is lost in the rounding of J'J
            self.decays[:] = self.scalars["alpha"] = 10 * alpha
            return
        inverse = np.triu(lapack.dtrtri(cholesky, overwrite_c=True)[0])
        gamma = max(len(inverse) - alpha * np.einsum("ij,ij", inverse, inverse), 1e-3)
        least = 0.0
        if self.network.loss != "squared_error":
            noise = 1.0  # the loss is a log-likelihood already
        elif hasattr(self.settings, "classes_"):
            noise = 0.5  # beta stays 1
        else:
            n_errors = len(objective.rows) * self.network.sizes[-1]
            noise = 2 * objective.loss * objective.weight / max(n_errors - gamma, 1)
            least = alpha * (gamma / (self.MAX_SHARE * n_errors)) ** 4
        self.scalars["gamma"] = float(gamma)
        estimate = max(gamma * noise / max(self.squares, 1e-30), least)
        self.scalars["alpha"] = float(np.clip(estimate, 1e-12, min(self.MAX_GROWTH * alpha, 1e12)))
        self.decays[:] = self.scalars["alpha"]
