"""SciPy's L-BFGS on the compiled gradient."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from ..._core.threads import single_threaded_blas
from ..._core.training import Loop, diverged
from ..._core.types import Array
from .base import Solver

STOP_REASONS = "converged", "max_fun", "line_search_failed"  # by SciPy's status


class LBFGS(Solver):
    """SciPy keeps its curvature pairs to itself, so a warm start begins without them."""

    stored_name = "LBFGS"
    weight_copies = 36  # with SciPy's ten pairs, in float64
    judges_convergence = True
    needs_rows = False

    def train(self, loop: Loop, end_epoch: Callable[[str | None], None]) -> None:
        network, gradient = self.network, self.network.new_vector()
        accepted = self.weights.copy()

        def value_and_gradient(weights: Array) -> tuple[float, Array]:
            self.weights[:] = network.expand(weights)
            return self.objective.gradient(gradient), network.compact(gradient).astype(np.float64)

        def after_iteration(weights: Array) -> None:
            accepted[:] = self.weights  # a line search ends on the point that it accepts
            self.state.rows_trained += len(self.objective.rows)
            end_epoch(None)
            if not loop.running:
                raise StopIteration

        options = {
            "maxiter": loop.max_iter,
            "maxfun": self.settings.max_fun,
            "gtol": self.settings.tol,
        }
        start = network.compact(self.weights).astype(np.float64)
        try:
            with single_threaded_blas():
                result = minimize(
                    value_and_gradient,
                    start,
                    method="L-BFGS-B",
                    jac=True,
                    options=options,
                    callback=after_iteration,
                )
        finally:
            self.weights[:] = accepted
        if loop.running:
            loop.stop_reason = STOP_REASONS[result.status]
            if not np.isfinite(self.objective.gradient(gradient)):
                raise diverged(self.remedy)
