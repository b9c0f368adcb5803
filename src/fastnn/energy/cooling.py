"""One round of annealing: its pace, and the descent that ends it."""

import math
import time
from dataclasses import dataclass

import numpy as np

from .._core._kernels.team import Team
from .._core.threads import team_for
from .._core.types import Array
from ._kernels.spins import random_states
from .couplings import FOR_MINIMA, FOR_SAMPLES
from .quadratic import Quadratic
from .schedules import Schedule
from .sweeping import Sweeper, descend

SWEEPS_PER_CHECK = 500  # for the target energy, whose sums cost as much as some dozen sweeps


@dataclass(frozen=True)
class Cooling:
    """What all rounds share."""

    problem: Quadratic
    schedule: Schedule
    rule: str
    seed: int
    target_energy: float | None
    n_threads: int | None
    n_reads: int  # in a whole round, which may be shared among tasks
    sampling: bool = False  # the last states are samples: no descent, and no bias
    random_order: bool = False

    def sweeper(self, spins: Array, team: Team, first_read: int = 0) -> Sweeper:
        landscape, coldest = self.problem._landscape, self.schedule.temperatures.min()
        packed_above = math.inf if self.random_order else landscape.packed_above(self.n_reads)
        if self.sampling and packed_above < math.inf:
            # Packing must not round the couplings, and its coarse noise must be long forgotten.
            rounded = not landscape.exact or landscape.packed.error > 0
            packed_above = math.inf if rounded else max(packed_above, 2 * self.schedule.ends[1])
        return Sweeper(
            landscape,
            spins,
            team,
            self.rule,
            self.seed,
            landscape.dtype_at(coldest, FOR_SAMPLES if self.sampling else FOR_MINIMA),
            first_chain=first_read,
            packed_above=packed_above,
            random_order=self.random_order,
        )

    def on_target(self, spins: Array) -> bool:
        if self.target_energy is None:
            return False
        energies = self.problem._energies(self.problem._from_spins(spins))
        return bool(energies.min() <= self.target_energy)

    def __call__(
        self, first_read: int, n_reads: int, spins: Array | None, n_sweeps: float, seconds: float
    ) -> tuple[Array, int]:
        """The reads' final spins, and their sweeps: fewer, over the same fall, if time is short."""
        deadline, problem = time.monotonic() + seconds, self.problem
        if spins is None:
            spins = random_states(n_reads, problem.n_variables, self.seed, first_read)
        work = problem._landscape.work * max(n_reads, 8) * min(n_sweeps, 1e9)
        with team_for(self.n_threads, work if n_reads > 1 else 0) as team:
            sweeper = self.sweeper(spins, team, first_read)
            done = self._cool(sweeper, n_sweeps, deadline)
            spins = sweeper.states()
            del sweeper
            return spins if self.sampling else descend(problem._landscape, spins, team), done

    def _cool(self, sweeper: Sweeper, n_sweeps: float, deadline: float) -> int:
        done, progress, pace = 0, 0.0, math.inf
        step = 1 / max(n_sweeps - 1, 1)
        while done < n_sweeps and progress <= 1 + step / 2:
            started = time.monotonic()
            if done and started >= deadline:
                break
            count = sweeper.sweeps_per_slice
            if self.target_energy is not None:  # look at the same sweeps whatever the threads
                count = min(count, SWEEPS_PER_CHECK - done % SWEEPS_PER_CHECK)
            if deadline < math.inf:
                affordable = pace * (deadline - started) if done else 1e9
                step = max(1 / max(n_sweeps - 1, 1), (1 - progress) / max(affordable, 1))
                count = int(min(count, 1 + 2 * done, 1 + affordable / 8))
            count = int(min(count, n_sweeps - done, 1.5 + max(1 - progress, 0) / step))
            places = (done + np.arange(count)) * step + (progress - done * step) * (
                deadline < math.inf
            )
            sweeper.sweep(self.schedule.at(np.minimum(places, 1)))
            done, progress = done + count, places[-1] + step
            pace = count / max(time.monotonic() - started, 1e-9)
            watching = self.target_energy is not None and done % SWEEPS_PER_CHECK == 0
            if watching and self.on_target(sweeper.states()):
                break
        return done
