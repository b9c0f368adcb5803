"""The course of an annealing run, for `anneal`, the dimod sampler and the plots.

A run is one or more rounds. In a round, a `Sweeper` takes all the reads down the schedule, faster
if time is short, and then each descends to a local minimum.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from .._core.threads import team_for
from .._core.types import Array
from ._kernels.packed import PACK
from .moves import Moves
from .schedules import Schedule
from .spaces import SearchSpace
from .sweeping import Sweeper

SWEEPS_PER_CHECK = 500  # for the target energy, whose sums cost as much as some dozen sweeps
MOST_TASKS = 64  # on an executor: enough to balance its workers, and each pays to send the problem
# Under a time limit, each round has this many times the sweeps of the last, since a short one may
# reach the target early. Once a round takes a 40th of the time left, the next takes all of it.
ROUND_GROWTH, ROUNDS_LEFT = 4, 40
SLICES_LEFT = 8  # a slice takes at most an 8th of the time left, so that the pace can be corrected


@dataclass(frozen=True)
class AnnealResult:
    """What `anneal` found.

    Attributes
    ----------
    states : ndarray of int8, of shape (n_reads, n_variables)
        Local minima, best first: -1 and 1 for an `Ising`, 0 and 1 for a `QUBO`.
    energies : ndarray of shape (n_reads,)
    feasible : ndarray of bool, of shape (n_reads,)
        Whether each read meets the constraints. Those that do come first.
    best_state : ndarray of shape (n_variables,)
    best_energy : float
    temperatures : (float, float)
        The first and the last.
    n_sweeps : int
        Of the longest round.
    stop_reason : str
        "n_sweeps", "max_time" or "target_energy".
    """

    states: Array
    energies: Array
    temperatures: tuple[float, float]
    n_sweeps: int
    stop_reason: str
    feasible: Array

    @property
    def best_state(self) -> Array:
        return np.asarray(self.states[0])

    @property
    def best_energy(self) -> float:
        return float(self.energies[0])


@dataclass(frozen=True)
class Annealer:
    """What all the rounds of a run share."""

    space: SearchSpace
    moves: Moves
    schedule: Schedule
    seed: int
    n_reads: int  # in a whole round, which may be shared among tasks
    target_energy: float | None = None
    n_threads: int | None = None
    final_descent: bool = True  # without it, the last states are samples

    def best_of_rounds(
        self,
        spins: Array | None,
        n_sweeps: int,
        deadline: float,
        *,
        repeat: bool,
        lengthen: bool,
        executor: Executor | None = None,
    ) -> AnnealResult:
        """Run one round, or `repeat` them until the deadline, longer each if they `lengthen`."""
        space, n_reads = self.space, self.n_reads
        rows = space.random_rows(1, self.seed, 0)[:0]
        energies, violations = np.empty(0), np.empty(0)
        first, longest, reason = 0, 0, None
        while reason is None:
            started = time.monotonic()
            found, done = self._share_round(executor, first, spins, n_sweeps, deadline - started)
            energies = np.concatenate([energies, space.energies(found)])
            violations = np.concatenate([violations, space.violations(found)])
            best = np.lexsort((energies, violations))[:n_reads]
            rows = np.concatenate([rows, found])[best]
            energies, violations = energies[best], violations[best]
            first += PACK * math.ceil(n_reads / PACK)
            longest, now = max(longest, done), time.monotonic()
            if self._on_target(rows[:1]):
                reason = "target_energy"
            elif not repeat:
                reason = "n_sweeps" if done == n_sweeps else "max_time"
            elif deadline - now < (now - started) / 2:
                reason = "max_time"
            elif lengthen:
                early = deadline - now > ROUNDS_LEFT * (now - started)
                n_sweeps = ROUND_GROWTH * done if early else 2**62
        if violations[0] > 0:
            warnings.warn(space.explain_infeasible(rows[0]), stacklevel=3)
        states, ends = space.to_states(rows), self.schedule.ends
        return AnnealResult(states, energies, ends, longest, reason, violations == 0)

    def in_order(
        self, spins: Array, n_sweeps: int, deadline: float, interrupt: Callable[[], object] | None
    ) -> Array:
        """Anneal `n_reads` of the rows at a time, in place, and return those that were done."""
        for first in range(0, len(spins), self.n_reads):
            reads = spins[first : first + self.n_reads]
            seconds = (deadline - time.monotonic()) * len(reads) / (len(spins) - first)
            reads[:] = self.run_round(first, len(reads), reads, n_sweeps, seconds)[0]
            if (interrupt is not None and interrupt()) or self._on_target(reads):
                return spins[: first + len(reads)]
        return spins

    def energy_curve(self, n_sweeps: int, n_points: int) -> tuple[Array, Array]:
        """Some temperatures of a round, and each read's energy after its sweep at each."""
        temperatures, energies = [], []
        stops = np.linspace(1, n_sweeps, min(n_sweeps, n_points)).round().astype(int).tolist()
        spins = self.space.random_rows(self.n_reads, self.seed, 0)
        with team_for(self.n_threads, self._work(self.n_reads, n_sweeps)) as team:
            sweeper = Sweeper(self.moves, spins, team, self.seed)
            for done, temperature in self._cool(sweeper, n_sweeps, math.inf, lambda _: stops[0]):
                if done == stops[0]:
                    del stops[0]
                    temperatures.append(temperature)
                    energies.append(self.space.energies(sweeper.states()))
        return np.array(temperatures), np.array(energies)

    def run_round(
        self, first_read: int, n_reads: int, spins: Array | None, n_sweeps: int, seconds: float
    ) -> tuple[Array, int]:
        """The reads' final spins, and their sweeps: fewer, over the same fall, if time is short."""
        deadline, done = time.monotonic() + seconds, 0
        if spins is None:
            spins = self.space.random_rows(n_reads, self.seed, first_read)
        watching = self.target_energy is not None

        def next_check(done: int) -> float:
            """The same sweeps, whatever the threads."""
            return done - done % SWEEPS_PER_CHECK + SWEEPS_PER_CHECK if watching else math.inf

        with team_for(self.n_threads, self._work(n_reads, n_sweeps)) as team:
            sweeper = Sweeper(self.moves, spins, team, self.seed, first_chain=first_read)
            for done, _ in self._cool(sweeper, n_sweeps, deadline, next_check):
                if watching and done % SWEEPS_PER_CHECK == 0 and self._on_target(sweeper.states()):
                    break
            spins = sweeper.states()
            del sweeper  # the descent needs as much memory again
            return self.moves.descend(spins, team) if self.final_descent else spins, done

    def _share_round(
        self,
        executor: Executor | None,
        first: int,
        spins: Array | None,
        n_sweeps: int,
        seconds: float,
    ) -> tuple[Array, int]:
        if executor is None:
            return self.run_round(first, self.n_reads, spins, n_sweeps, seconds)
        # Tasks that wait in a queue cannot share a deadline, so each gets its share of the time.
        size = PACK * math.ceil(self.n_reads / (MOST_TASKS * PACK))
        starts = range(0, self.n_reads, size)
        futures = [
            executor.submit(
                self.run_round,
                first + start,
                min(size, self.n_reads - start),
                None if spins is None else spins[start : start + size],
                n_sweeps,
                seconds / len(starts),
            )
            for start in starts
        ]
        try:
            parts, sweeps = zip(*(future.result() for future in futures), strict=True)
        finally:
            for future in futures:
                future.cancel()
        return np.vstack(parts), min(sweeps)

    def _work(self, n_reads: int, n_sweeps: int) -> float:
        """What threads could share. A few reads cost as much as a vector of them."""
        return self.moves.work * max(n_reads, 8) * min(n_sweeps, 1e9) if n_reads > 1 else 0

    def _on_target(self, spins: Array) -> bool:
        if self.target_energy is None:
            return False
        low = spins[self.space.energies(spins) <= self.target_energy]
        return len(low) > 0 and not self.space.violations(low).all()

    def _cool(
        self, sweeper: Sweeper, n_sweeps: int, deadline: float, next_stop: Callable[[int], float]
    ) -> Iterator[tuple[int, float]]:
        """Sweep down the schedule in slices, none of which passes `next_stop(sweeps so far)`.

        After each, yield the sweeps so far and the last temperature.
        """
        done, progress, pace = 0, 0.0, math.inf  # progress runs from 0 to 1; pace is per second
        step = finest_step = 1 / max(n_sweeps - 1, 1)
        while done < n_sweeps and progress <= 1 + step / 2:
            started = time.monotonic()
            if done and started >= deadline:
                break
            count = min(sweeper.sweeps_per_slice, next_stop(done) - done, n_sweeps - done)
            ahead = 0.0  # of where this many even steps would have led
            if deadline < math.inf:
                affordable = pace * (deadline - started) if done else 1e9
                step = max(finest_step, (1 - progress) / max(affordable, 1))
                count = min(count, 1 + 2 * done, 1 + affordable / SLICES_LEFT)
                ahead = progress - done * step
            count = int(min(count, 1.5 + max(1 - progress, 0) / step))
            places = (done + np.arange(count)) * step + ahead
            temperatures = self.schedule.at(np.minimum(places, 1))
            sweeper.sweep(temperatures)
            done, progress = done + count, places[-1] + step
            pace = count / max(time.monotonic() - started, 1e-9)
            yield done, temperatures[-1]
