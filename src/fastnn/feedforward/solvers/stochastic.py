"""Solvers that take a step per row or per mini-batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.training import Loop
from .._kernels.descent import Descent, step_work
from .base import Solver


def batch_rows(settings: Any, n_rows: int) -> int:
    return int(min(200 if settings.batch_size == "auto" else settings.batch_size, n_rows))


class Stochastic(Solver):
    stochastic = True
    remedy = "Lower learning_rate_init, and keep standardize=True or scale the data."

    def moments(self) -> tuple[Any, ...]:
        """The arrays that `Descent` updates."""
        raise NotImplementedError

    def rule_constants(self) -> dict[str, Any]:
        raise NotImplementedError

    def constants_now(self) -> dict[str, Any]:
        """This epoch's keywords for `Descent.run`."""
        seed = (self.state.seed + self.state.epochs) % 2**64
        return {**self.rule_constants(), "dropout": self.settings.dropout, "seed": seed}

    def train(self, loop: Loop, end_epoch: Callable[[str | None], None]) -> None:
        state, objective, rows = self.state, self.objective, self.objective.rows
        batch = batch_rows(self.settings, len(rows))
        descent = Descent(self.network, rows, objective.team, batch, *self.moments())
        work_per_row = step_work(self.network, rows, batch)[0] / batch
        mean_weight = state.count_weight(len(rows), objective.weight)

        while loop.running:
            if self.settings.shuffle:
                rows.shuffle(state.seed, state.epochs)
            constants = self.constants_now()
            loss = penalty = 0.0
            for start, stop in loop.slices(len(rows), work_per_row, batch):
                sums = descent.run(
                    start, stop, alpha=objective.alpha, mean_weight=mean_weight, **constants
                )
                loss, penalty = loss + sums[0], penalty + sums[1]
                state.rows_trained += stop - start
            objective.loss, objective.penalty = loss / stop, penalty / stop
            end_epoch(None)


class SGD(Stochastic):
    """Gradient descent with momentum, on scikit-learn's three schedules."""

    stored_name = "SGD"

    def moments(self) -> tuple[Any, ...]:
        return (self.vector("velocity"),)

    @property
    def rate(self) -> float:
        rate: float = self.settings.learning_rate_init / self.scalars.get("slowdown", 1)
        if self.settings.learning_rate == "invscaling":
            rate *= (self.state.rows_trained + 1.0) ** -self.settings.power_t
        return rate

    def rule_constants(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "rate": self.rate,
            "momentum": settings.momentum,
            "nesterov": settings.nesterovs_momentum,
        }

    def slow_down(self) -> bool:
        if self.settings.learning_rate != "adaptive" or self.rate <= 1e-6:
            return False
        self.scalars["slowdown"] = 5 * self.scalars.get("slowdown", 1)
        return True


class Adam(Stochastic):
    """Kingma and Ba's Adam, with epsilon where scikit-learn has it."""

    stored_name = "Adam"

    def moments(self) -> tuple[Any, ...]:
        powers = self.scalars.setdefault("beta_powers", np.ones(2))
        return self.vector("mean"), self.vector("square"), powers

    def rule_constants(self) -> dict[str, Any]:
        settings = self.settings
        return {
            "rate": settings.learning_rate_init,
            "momentum": settings.beta_1,
            "beta_2": settings.beta_2,
            "epsilon": settings.epsilon,
        }
