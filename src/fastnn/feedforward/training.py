"""Training a network: runs of a solver, with their curves, stopping rules and best weights."""

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.callers import caller_level
from .._core.distributed import DaskBlocks
from .._core.threads import ALONE, team_for
from .._core.training import Loop, Plateau, diverged
from ._kernels.descent import step_work
from ._kernels.network import Network
from .losses import ROBUST_LOSSES
from .objective import Objective, SummedObjective, constant_loss
from .solvers import SOLVERS, solver_for
from .solvers.stochastic import batch_rows
from .state import NetworkState
from .validation import Validation

# A loss this many times that of the starting weights has blown up, though it is still finite.
BLOW_UP = 1e3
# A flat loss that is above this share of a constant answer's has not converged, but stalled.
UNLEARNT = 0.99


def train(
    settings: Any,
    state: NetworkState,
    rows: Rows | DaskBlocks,
    validation: Validation | None,
    publish: Callable[["TrainingRun"], None],
    restarts: Iterable[NetworkState] = (),
    partial: bool = False,
) -> None:
    """Train `state`, then each of the `restarts`, and `publish` the best run.

    `settings` is the estimator. `publish` is also called before each callback, and on Ctrl-C.
    """
    epochs = 1 if partial else settings.max_iter
    alpha = 0 if settings.alpha == "auto" else settings.alpha  # the solver then adds its own
    if isinstance(rows, Rows):
        objective, team = Objective, _team(settings, state.network, rows, epochs, partial)
    else:  # Dask supplies the threads
        objective, team = SummedObjective, ALONE

    def new_run(start: NetworkState) -> TrainingRun:
        return TrainingRun(settings, start, objective(start.network, rows, alpha, team), validation)

    with team:
        run, best = new_run(state), None
        with Loop(settings, lambda: publish(run), epochs) as loop:
            try:
                run.train(loop)
                for fresh in restarts:
                    if loop.stop_reason in ("target_loss", "callback") or loop.out_of_time:
                        break
                    if best is None or run.rank < best[0].rank:
                        best = run, loop.n_iter, loop.stop_reason
                    fresh.take_scaling(state)
                    run = new_run(fresh)
                    loop.restart()
                    run.train(loop)
            finally:
                if best and loop.stop_reason != "target_loss" and best[0].rank <= run.rank:
                    cut_short = loop.stop_reason in ("max_time", "callback")
                    run, loop.n_iter = best[:2]
                    loop.stop_reason = loop.stop_reason if cut_short else best[2]
                run.finish()


def _team(settings: Any, network: Network, rows: Rows, epochs: int, partial: bool) -> Team:
    """As many threads as the solver's steps can keep busy."""
    solver, batch = SOLVERS[settings.solver], len(rows)
    if solver.stochastic:
        batch = batch_rows(settings, len(rows))
        if settings.batch_size != "auto" and settings.batch_size > len(rows) and not partial:
            warnings.warn(
                "batch_size is larger than the sample size, so it is clipped.",
                stacklevel=caller_level(),
            )
    work, shared = step_work(network, rows, batch)
    if extra := len(rows) * solver.extra_work(network.n_weights):
        work, shared = work + extra, True
    return team_for(settings.n_threads, work * len(rows) / batch * epochs, work * shared)


class TrainingRun:
    """Trains `state` in place under the parameters of `settings`, the estimator."""

    def __init__(
        self,
        settings: Any,
        state: NetworkState,
        objective: Objective,
        validation: Validation | None,
    ) -> None:
        self.settings, self.state, self.objective = settings, state, objective
        self.validation = validation
        self.solver = solver_for(settings.solver, settings.alpha)(settings, state, objective)
        self.start: Network = state.network.copy()
        self.best: Network | None = None
        self.loss = math.inf  # on standardised targets, as `tol` is
        self.loss_unit = state.loss_unit
        # scikit-learn reports a regressor's squared error per output, but descends their sum.
        per_output = isinstance(settings, RegressorMixin) and state.network.loss == "squared_error"
        self.loss_share = 1 / state.network.sizes[-1] if per_output else 1
        self.best_score: float | None = None
        self.best_loss = math.inf  # on validation

        if state.loss_plateau.epochs > settings.n_iter_no_change:
            state.loss_plateau = Plateau()
        if validation and settings.early_stopping:
            stalled = state.validation_plateau.epochs
            state.validation_plateau = Plateau()
            if state.epochs:  # the weights that it starts from are the ones to beat
                self._judge(*validation(state.network, objective.team))
                state.validation_plateau.epochs = (
                    stalled if stalled <= settings.n_iter_no_change else 0
                )

    def train(self, loop: Loop) -> None:
        self.solver.train(loop, lambda reason: self._end_epoch(loop, reason))
        if self.loss == math.inf:  # the solver found nothing to improve
            self.loss = self.objective.loss * self.loss_share + self.objective.penalty
            self.state.loss_plateau.record(self.loss, 0)
        if self._blew_up(self.best or self.state.network):
            raise diverged(self.solver.remedy)

    def _blew_up(self, network: Network) -> bool:
        """An epoch's loss predates its last step, and log loss is capped, so weights count too."""
        objective, largest = self.objective, float(np.abs(network.params).max())
        if objective.loss <= BLOW_UP and largest <= BLOW_UP:
            return False
        network.refresh()
        loss, first = objective.mean_loss(network), objective.mean_loss(self.start)
        grown = largest > BLOW_UP * max(1, float(np.abs(self.start.params).max()))
        return not loss <= (first if grown else BLOW_UP * max(1, first))

    def _end_epoch(self, loop: Loop, reason: str | None) -> None:
        settings, state = self.settings, self.state
        self.loss = self.objective.loss * self.loss_share + self.objective.penalty
        if not math.isfinite(self.loss):
            raise diverged(self.solver.remedy)
        state.epochs += 1
        reported = self.loss * self.loss_unit
        state.history.loss.append(reported)
        # A whole-batch epoch is a single step, which an absolute margin would judge too harshly.
        relative = not self.solver.stochastic
        plateau = state.loss_plateau
        plateau.record(self.loss, settings.tol * (min(self.loss, 1) if relative else 1))

        if self.validation:
            loss, score = self.validation(state.network, self.objective.team)
            state.history.validation_loss.append(loss * self.loss_share * self.loss_unit)
            state.history.validation_score.append(score)
            if settings.early_stopping:
                self._judge(loss, score)
                plateau = state.validation_plateau

        if settings.target_loss and reported <= settings.target_loss:
            reason = "target_loss"
        elif reason is None and plateau.epochs > settings.n_iter_no_change:
            if self.solver.slow_down():
                plateau.epochs = 0
            elif plateau is state.validation_plateau:
                reason = "early_stopping"
            elif not self.solver.judges_convergence and settings.target_loss is None:
                floor = UNLEARNT * constant_loss(state.network, self.objective.rows)
                reason = "stalled" if self.objective.loss > floor > 0 else "converged"
        loop.end_epoch(reported, reason)

    def _judge(self, loss: float, score: float) -> None:
        """Keep the best epoch. The loss decides between epochs that the score cannot tell apart."""
        assert self.validation is not None
        plateau, tol = self.state.validation_plateau, self.settings.tol
        loss *= self.loss_share
        # R² rewards the mean, which a robust loss does not aim at.
        by_loss = self.settings.monitor == "loss" or self.state.network.loss in ROBUST_LOSSES
        value = loss if by_loss else -max(score, self.validation.chance)
        tied = value == plateau.best
        if plateau.record(value, tol) or (tied and loss < self.best_loss):
            if tied and loss < self.best_loss - tol:
                plateau.epochs = 0
            self.best, self.best_score, self.best_loss = self.state.network.copy(), score, loss

    def finish(self) -> None:
        """Go back to the best weights, if validation chose any."""
        network = self.state.network
        if self.best is not None:
            network.params[:] = self.best.params
        if not np.isfinite(network.params).all():
            raise diverged(self.solver.remedy)
        network.refresh()

    @property
    def rank(self) -> tuple[float, float]:
        """Among restarts, the lowest wins."""
        if self.best is not None:
            return self.state.validation_plateau.best, self.best_loss
        history = self.state.history
        return history.validation_loss[-1] if history.validation_loss else self.loss, 0
