"""Training the networks of an ensemble side by side, in rounds.

In a round, each network takes some Adam steps on one thread, and folds its weights into a running
average. That average is what is validated and kept, since it is free of the steps' noise. When the
validation loss stalls, the network returns to its best weights with a lower rate. When it stalls
again, the network is done.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core._kernels.team import WORK_PER_SLICE
from ..._core.blocks import Blocks
from ..._core.threads import ALONE, WORK_PER_MEETING, team_for
from ..._core.training import Loop, Plateau, diverged
from ..._core.types import Array
from .._kernels.descent import Descent, step_work
from .._kernels.inference import summed_loss
from .._kernels.lookup_layer import rescale_inputs, squared_norms
from .._kernels.network import Network
from ..layers import layer_matrices
from ..objective import total_weight
from .folds import Fold
from .inputs import NetworkInputs

# These were tuned together, for the least error in the least time, on the benchmark's tables.
RATE, ALPHA = 0.015, 0.05  # for a batch of REFERENCE_BATCH, from a table of REFERENCE_ROWS
REFERENCE_BATCH, REFERENCE_ROWS = 128, 5000
ALPHA_POWER = 0.5  # more rows need less penalty
BETA_1, BETA_2, EPSILON, WEIGHT_DECAY = 0.8, 0.97, 1e-8, 0.07
BATCH_PER_ROOT, BATCH_LIMITS = 1.35, (32, 512)  # the batch grows as the root of the rows
FIRST_RAMPS = 0.07  # of the other starting weights, so that a feature starts as its trend
FIRST_BIASES = 0.1

ROUND_ROWS = 1600  # a round has the geometric mean of this and the number of rows, or this if more
SNAPSHOTS = 4  # of the weights in a round, for the average
AVERAGE_MEMORY = 0.55  # the share of the average that it keeps in a round
RATE_CUT = 4

# Under max_time, rounds shrink until this many fit, and the rate falls to 0 over this share of it.
TIMED_ROUNDS, COOLING = 20, 0.4
SLOW_SPEED = 5e9  # multiply-adds a second, assumed until a round has been timed
LONGEST_ROUND = 2  # in slices, so that Ctrl-C is prompt


class StoppingRule(NamedTuple):
    min_gain: float  # of the validation loss; a smaller fall is no progress
    patience: int  # rounds without progress, before the rate is cut
    final_patience: int  # and after
    growth: float  # of the patience with each round so far, since a long run gains slowly


THOROUGH = StoppingRule(0.004, 8, 3, 0.07)
QUICK = StoppingRule(0.01, 3, 2, 0)  # for a lone network: 3% more error, in half the time


def draw_start(network: Network, inputs: NetworkInputs, biases: Array, seed: list[int]) -> None:
    """Each layer's potentials get a variance near 1. The output units start from `biases`."""
    weights = np.random.default_rng(seed).standard_normal(network.n_weights, np.float32)
    first, *others = layers = layer_matrices(network, weights)
    sizes = np.where(inputs.is_flag, ~inputs.is_last, np.where(inputs.is_trend, 1, FIRST_RAMPS))
    first[:-1] *= (sizes / math.sqrt(len(inputs.sizes))).astype(np.float32)[:, None]
    first[-1] *= FIRST_BIASES
    for layer in others:
        layer /= math.sqrt(len(layer) - 1)
        layer[-1] = 0
    layers[-1][-1] = biases
    network.assign(weights)


@dataclass(frozen=True)
class Checkpoint:
    params: Array
    scale: Array
    loss: float


class MemberRun:
    """The training of one network."""

    def __init__(
        self,
        network: Network,
        inputs: NetworkInputs,
        data: Blocks,
        fold: Fold,
        seed: int,
        rule: StoppingRule,
    ) -> None:
        self.inputs, self.fold, self.seed, n_rows = inputs, fold, seed, fold.n_rows
        self.first_scales = inputs.first_scales(n_rows)
        network.set_scaling(inputs.shift, self.first_scales)
        self.network, self.average = network, network.copy()
        self.best = Checkpoint(network.params.copy(), network.scale.copy(), math.inf)
        self.rule, self.progress, self.patience = rule, Plateau(), rule.patience
        self.n_rounds, self.cut, self.done = 0, False, False

        self.batch = int(np.clip(BATCH_PER_ROOT * math.sqrt(n_rows) // 16 * 16, *BATCH_LIMITS))
        step = step_work(network, data.rows(fold.take(0, 1)), self.batch)[0]
        n_steps = math.sqrt(ROUND_ROWS * max(ROUND_ROWS, n_rows)) / self.batch
        n_steps = min(n_steps, LONGEST_ROUND * WORK_PER_SLICE / step)
        self.n_steps = max(1, int(n_steps / SNAPSHOTS))  # between two snapshots
        self.work = SNAPSHOTS * self.n_steps * step

        self.picks = fold.take(0, SNAPSHOTS * self.n_steps * self.batch)  # refilled in each round
        self.rows = data.rows(self.picks)
        moments = network.new_vector(), network.new_vector(), np.ones(2)
        self.descent = Descent(network, self.rows, ALONE, self.batch, *moments)
        self.rate = RATE * math.sqrt(self.batch / REFERENCE_BATCH)
        # `Descent` divides alpha by the batch.
        self.alpha = ALPHA * (REFERENCE_ROWS / n_rows) ** ALPHA_POWER * self.batch / REFERENCE_BATCH
        self.validation_weight = total_weight(fold.validation)

    def run_round(self, length: float = 1, cooling: float = 1) -> None:
        """`length` and `cooling` are factors on the number of steps and on the rate."""
        self.picks[:] = self.fold.take(self.n_rounds * len(self.picks), len(self.picks))
        self.rows.shuffle(self.seed, self.n_rounds)
        self.n_rounds += 1
        stride, total = self.batch * math.ceil(length * self.n_steps), self.network.new_vector()
        for start in range(0, SNAPSHOTS * stride, stride):
            self.descent.run(
                start,
                start + stride,
                rate=self.rate * cooling,
                alpha=self.alpha,
                mean_weight=1,
                momentum=BETA_1,
                beta_2=BETA_2,
                epsilon=EPSILON,
                weight_decay=WEIGHT_DECAY,
            )
            total += self.network.params
        # Early weights are poor, so the average forgets them sooner.
        memory = min(AVERAGE_MEMORY, (self.n_rounds - 1) / (self.n_rounds + 2))
        average = self.average.params
        average *= memory
        total *= (1 - memory) / SNAPSHOTS
        average += total
        self.average.refresh()
        self._judge(
            summed_loss(self.average, self.fold.validation, ALONE)[0] / self.validation_weight
        )

    def _judge(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise diverged("Check y and sample_weight for huge values.")
        if loss < self.best.loss:
            self.best = Checkpoint(self.average.params.copy(), self.average.scale.copy(), loss)
        if loss < self.progress.best * (1 - self.rule.min_gain):
            self.progress = Plateau(loss)
        else:
            self.progress.epochs += 1
        if self.progress.epochs < self.patience + self.rule.growth * self.n_rounds:
            self._reweight()
        elif self.cut:
            self.done = True
        else:
            self.cut, self.rate = True, self.rate / RATE_CUT
            self.progress.epochs, self.patience = 0, self.rule.final_patience
            for network in self.network, self.average:
                network.params[:] = self.best.params
                network.set_scaling(self.inputs.shift, self.best.scale)

    def _reweight(self) -> None:
        weights, table = squared_norms(self.average)
        weights *= (self.average.scale / self.first_scales) ** 2
        scale = (self.first_scales * self.inputs.reweighting(weights, table)).astype(np.float32)
        rescale_inputs(self.network, scale)
        rescale_inputs(self.average, scale)

    def best_weights(self) -> Array:
        """A compact vector, for inputs that are not scaled."""
        best = self.best
        weights = self.network.compact(best.params)
        layer_matrices(self.network, weights)[0][:-1] *= best.scale[:, None]
        return weights

    def best_network(self) -> Network:
        network, best = self.network.copy(), self.best
        network.params[:] = best.params
        network.set_scaling(self.inputs.shift, best.scale)
        return network


def train(settings: Any, runs: list[MemberRun], publish: Callable[[], None], began: float) -> None:
    """`settings` is the estimator, whose fit `began` at that time on the monotonic clock."""
    work = sum(run.work for run in runs)
    with (
        Loop(settings, publish, unit="round", began=began) as loop,
        team_for(
            settings.n_threads, work * THOROUGH.patience, len(runs) * WORK_PER_MEETING
        ) as team,
    ):
        budget = loop.time_left or math.inf
        length = min(1, budget / TIMED_ROUNDS * SLOW_SPEED / work)
        while loop.running:
            cooling = 1 if loop.time_left is None else min(1, loop.time_left / (COOLING * budget))
            start = time.monotonic()
            active = [run for run in runs if not run.done]
            team.for_each(partial(MemberRun.run_round, length=length, cooling=cooling), active)
            if loop.time_left is not None:
                length = min(
                    1, length * budget / TIMED_ROUNDS / max(time.monotonic() - start, 1e-6)
                )
            loss = float(np.mean([run.best.loss for run in runs]))
            loop.end_epoch(loss, "early_stopping" if all(run.done for run in runs) else None)
