"""One run of a solver: its curves, its stopping rules and its best weights."""

import math
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from .._core.training import Loop, Plateau, diverged
from .._kernels.network import Network
from .model import Model
from .objective import Objective, constant_loss
from .solvers import solver_for
from .validation import Validation

# A loss this many times that of the starting weights has blown up, though it is still finite.
BLOW_UP = 1e3
# A flat loss that is above this share of a constant answer's has not converged, but stalled.
UNLEARNT = 0.99


class Run:
    """Trains `model` in place under the parameters of `settings`, the estimator."""

    def __init__(
        self, settings: Any, model: Model, objective: Objective, validation: Validation | None
    ) -> None:
        self.settings, self.model, self.objective = settings, model, objective
        self.validation = validation
        self.solver = solver_for(settings.solver, settings.alpha)(settings, model, objective)
        self.start: Network = model.network.copy()
        self.best: Network | None = None
        self.loss = math.inf  # on standardised targets, as `tol` is
        self.loss_unit = model.loss_unit
        # scikit-learn reports a regressor's squared error per output, but descends their sum.
        per_output = isinstance(settings, RegressorMixin) and model.network.loss == "squared_error"
        self.loss_share = 1 / model.network.sizes[-1] if per_output else 1
        self.best_score: float | None = None
        self.best_loss = math.inf  # on validation

        if model.loss_plateau.epochs > settings.n_iter_no_change:
            model.loss_plateau = Plateau()
        if validation and settings.early_stopping:
            stalled = model.validation_plateau.epochs
            model.validation_plateau = Plateau()
            if model.epochs:  # the weights that it starts from are the ones to beat
                self._judge(*validation(model.network, objective.team))
                model.validation_plateau.epochs = (
                    stalled if stalled <= settings.n_iter_no_change else 0
                )

    def train(self, loop: Loop) -> None:
        self.solver.train(loop, lambda reason: self._end_epoch(loop, reason))
        if self.loss == math.inf:  # the solver found nothing to improve
            self.loss = self.objective.loss * self.loss_share + self.objective.penalty
            self.model.loss_plateau.record(self.loss, 0)
        if self._blew_up(self.best or self.model.network):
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
        settings, model = self.settings, self.model
        self.loss = self.objective.loss * self.loss_share + self.objective.penalty
        if not math.isfinite(self.loss):
            raise diverged(self.solver.remedy)
        model.epochs += 1
        reported = self.loss * self.loss_unit
        model.history.loss.append(reported)
        # A whole-batch epoch is a single step, which an absolute margin would judge too harshly.
        relative = not self.solver.stochastic
        plateau = model.loss_plateau
        plateau.record(self.loss, settings.tol * (min(self.loss, 1) if relative else 1))

        if self.validation:
            loss, score = self.validation(model.network, self.objective.team)
            model.history.validation_loss.append(loss * self.loss_share * self.loss_unit)
            model.history.validation_score.append(score)
            if settings.early_stopping:
                self._judge(loss, score)
                plateau = model.validation_plateau

        if settings.target_loss and reported <= settings.target_loss:
            reason = "target_loss"
        elif reason is None and plateau.epochs > settings.n_iter_no_change:
            if self.solver.slow_down():
                plateau.epochs = 0
            elif plateau is model.validation_plateau:
                reason = "early_stopping"
            elif not self.solver.judges_convergence and settings.target_loss is None:
                floor = UNLEARNT * constant_loss(model.network, self.objective.rows)
                reason = "stalled" if self.objective.loss > floor > 0 else "converged"
        loop.end_epoch(reported, reason)

    def _judge(self, loss: float, score: float) -> None:
        """Keep the best epoch. The loss decides between epochs that the score cannot tell apart."""
        assert self.validation is not None
        plateau, tol = self.model.validation_plateau, self.settings.tol
        loss *= self.loss_share
        value = loss if self.settings.monitor == "loss" else -max(score, self.validation.chance)
        tied = value == plateau.best
        if plateau.record(value, tol) or (tied and loss < self.best_loss):
            if tied and loss < self.best_loss - tol:
                plateau.epochs = 0
            self.best, self.best_score, self.best_loss = self.model.network.copy(), score, loss

    def finish(self) -> None:
        """Go back to the best weights, if validation chose any."""
        network = self.model.network
        if self.best is not None:
            network.params[:] = self.best.params
        if not np.isfinite(network.params).all():
            raise diverged(self.solver.remedy)
        network.refresh()

    @property
    def rank(self) -> tuple[float, float]:
        """Among restarts, the lowest wins."""
        if self.best is not None:
            return self.model.validation_plateau.best, self.best_loss
        history = self.model.history
        return history.validation_loss[-1] if history.validation_loss else self.loss, 0
