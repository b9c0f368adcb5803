"""One round of annealing: its temperatures, its pace, and the descent that ends it."""

import math
import time
from dataclasses import dataclass

import numpy as np

from .._core.threads import ALONE, single_threaded_blas, team_for
from .._core.types import Array
from .._kernels.spins import BaseChains, Chains, random_states
from .._kernels.team import WORK_PER_SLICE, Team
from .couplings import FOR_MINIMA, Landscape
from .quadratic import Quadratic

SWEEPS_PER_CHECK = 500  # for the target energy, whose sums cost as much as some dozen sweeps


def descend(landscape: Landscape, spins: Array, team: Team) -> Array:
    """Take each state down to a minimum, in place, in a dtype that can tell."""
    couplings = landscape.couplings(landscape.dtype_at(0))
    step = max(16, 2**22 // len(couplings))
    for start in range(0, len(spins), step):
        chains = Chains(couplings, spins[start : start + step], team)
        chains.descend()
        spins[start : start + step] = chains.states()
    return spins


def _barriers(landscape: Landscape) -> tuple[float, float]:
    """The first temperature, and a low barrier."""
    if landscape.barriers is None:
        n = len(landscape.biases)
        spins = descend(landscape, random_states(min(16, 1 + 1000 // n), n, 0), ALONE).T
        with single_threaded_blas(0 if landscape.is_sparse else n * spins.size):
            rises = -2 * spins * (landscape.weights @ spins + landscape.biases[:, None])
        rises = np.sort(rises[rises > 1e-12 * landscape.reach[:, None]])
        if not len(rises):
            rises = np.array([landscape.largest or 1])
        low, high = rises[int(0.03 * len(rises))], rises[int(0.9 * len(rises))]
        landscape.barriers = float(max(high / 5.5, rises[-1] / 40)), float(low)
    return landscape.barriers


def temperature_range(problem: Quadratic, n_sweeps: float) -> tuple[float, float]:
    """From the barriers around some local minima: hot enough to cross nearly all of them, and cold
    enough that one is seldom crossed in that many sweeps."""
    hot, low = _barriers(problem._landscape)
    return hot, low / max(math.log(n_sweeps) - 1, 4)


@dataclass(frozen=True)
class Cooling:
    """What all rounds share. Between the given temperatures the fall is geometric, or the steps
    are taken as they are."""

    problem: Quadratic
    temperatures: Array
    stepped: bool
    rule: str
    seed: int
    target_energy: float | None
    n_threads: int | None
    n_reads: int  # in a whole round, which may be shared among tasks

    def at(self, progress: Array) -> Array:
        given = self.temperatures / self.problem._landscape.unit
        if self.stepped:
            return np.asarray(given[np.minimum(progress * len(given), len(given) - 1).astype(int)])
        return np.asarray(given[0] ** (1 - progress) * given[1] ** progress)

    def chains(self, spins: Array, team: Team, first_read: int = 0) -> BaseChains:
        make = self.problem._landscape.chains(self.n_reads, self.temperatures.min(), FOR_MINIMA)
        return make(spins, team, self.seed, first_read)

    def __call__(
        self, first_read: int, n_reads: int, spins: Array | None, n_sweeps: float, seconds: float
    ) -> tuple[Array, int]:
        """The reads' final spins, and their sweeps: fewer, over the same fall, if time is short."""
        deadline, problem = time.monotonic() + seconds, self.problem
        if spins is None:
            spins = random_states(n_reads, problem.n_variables, self.seed, first_read)
        work = problem._landscape.work * max(n_reads, 8) * min(n_sweeps, 1e9)
        with team_for(self.n_threads, work if n_reads > 1 else 0) as team:
            chains = self.chains(spins, team, first_read)
            done = self._cool(chains, n_sweeps, deadline)
            spins = chains.states()
            del chains
            return descend(problem._landscape, spins, team), done

    def _cool(self, chains: BaseChains, n_sweeps: float, deadline: float) -> int:
        problem, goal = self.problem, self.target_energy
        longest = 1 + int(min(4 * WORK_PER_SLICE / (chains.work + 2000), 1e5))
        done, progress, pace = 0, 0.0, math.inf
        step = 1 / max(n_sweeps - 1, 1)
        while done < n_sweeps and progress <= 1 + step / 2:
            started = time.monotonic()
            if done and started >= deadline:
                break
            count = longest
            if goal is not None:  # look at the same sweeps whatever the threads
                count = min(count, SWEEPS_PER_CHECK - done % SWEEPS_PER_CHECK)
            if deadline < math.inf:
                affordable = pace * (deadline - started) if done else 1e9
                step = max(1 / max(n_sweeps - 1, 1), (1 - progress) / max(affordable, 1))
                count = int(min(count, 1 + 2 * done, 1 + affordable / 8))
            count = int(min(count, n_sweeps - done, 1.5 + max(1 - progress, 0) / step))
            places = (done + np.arange(count)) * step + (progress - done * step) * (
                deadline < math.inf
            )
            chains.advance(self.at(np.minimum(places, 1)), self.rule)
            done, progress = done + count, places[-1] + step
            pace = count / max(time.monotonic() - started, 1e-9)
            if goal is not None and done % SWEEPS_PER_CHECK == 0:
                lowest = problem._energies(problem._from_spins(chains.states())).min()
                if lowest <= goal:
                    break
        return done
