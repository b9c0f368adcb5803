"""Weight perturbation, which needs no derivative."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ..._core._kernels.team import WORK_PER_SLICE
from ..._core.params import POSITIVE
from ..._core.training import Loop
from .._kernels.perturbation import MAX_BATCH, perturb
from ..layers import is_weight
from .base import Solver
from .stochastic import batch_rows


class Perturbation(Solver):
    """An epoch perturbs every weight once, in random order, and deals them out over the batches."""

    stored_name = "Perturbation"
    constants: ClassVar = {"rate": (0.3, POSITIVE), "beta": (1e-3, POSITIVE)}
    remedy = "Lower solver_options['rate'], and keep standardize=True or scale the data."

    def train(self, loop: Loop, end_epoch: Callable[[str | None], None]) -> None:
        network, state, objective, rows = (
            self.network,
            self.state,
            self.objective,
            self.objective.rows,
        )
        n_rows = len(rows)
        n_batches = -(-n_rows // min(batch_rows(self.settings, n_rows), MAX_BATCH))
        cuts = (np.arange(n_batches + 1) * n_rows // n_batches).tolist()
        free = np.arange(network.n_weights)
        if network.mask is not None:
            free = free[network.compact(network.mask) > 0]
        # With more batches than weights, weights come round again, so that every row teaches.
        free = np.tile(free, -(-n_batches // len(free)))
        per_call = max(1, WORK_PER_SLICE // (MAX_BATCH * (network.n_weights + 1000)))
        # The penalty is spread over all rows, as in the whole-batch solvers.
        constants = (
            *self.pick("rate", "beta"),
            objective.alpha / n_batches,
            objective.weight / n_rows,
        )
        penalised = is_weight(network)

        while loop.running:
            if self.settings.shuffle:
                rows.shuffle(state.seed, state.epochs)
            order = np.random.default_rng([state.seed, state.epochs]).permutation(free)
            for start, stop, share in zip(
                cuts, cuts[1:], np.array_split(order, n_batches), strict=False
            ):
                for first in range(0, len(share), per_call):
                    if not loop.out_of_time:
                        perturb(
                            network, rows, start, stop, share[first : first + per_call], *constants
                        )
            state.rows_trained += n_rows
            network.refresh()
            objective.loss = objective.mean_loss(network)
            weights = network.compact(self.weights)[penalised]
            squares = np.einsum("i,i", weights, weights, dtype=np.float64)
            objective.penalty = float(0.5 * objective.alpha * squares / objective.weight)
            end_epoch(None)
