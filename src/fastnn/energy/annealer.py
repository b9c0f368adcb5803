"""One round of annealing, for `anneal`, the dimod sampler and the plots.

A `Sweeper` takes all the reads down the schedule, faster if time is short, and then each descends
to a local minimum. search.py decides which rounds to run.
"""

import math
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from .._core._kernels.team import Team
from .._core.threads import team_for
from .._core.types import Array
from ._kernels.packed import PACK
from .moves import Moves
from .reads import Reads
from .schedules import Schedule
from .spaces import SearchSpace
from .sweeping import Sweeper

SWEEPS_PER_CHECK = 500  # of the energies, whose sums cost as much as some dozen sweeps
MOST_TASKS = 64  # on an executor: enough to balance its workers, and each pays to send the problem
SLICES_LEFT = 8  # a slice takes at most an 8th of the time left, so that the pace can be corrected

# Hears of the sweeps since its last call, and of the reads if their energies were just checked.
Report = Callable[[int, Reads | None], None]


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
    labels : tuple or None
        The variables' labels, in the order of a state, if the problem has any.
    best_sample : dict
        The best state, by label or else by number.
    """

    states: Array
    energies: Array
    temperatures: tuple[float, float]
    n_sweeps: int
    stop_reason: str
    feasible: Array
    labels: tuple[Hashable, ...] | None = None

    @property
    def best_state(self) -> Array:
        return np.asarray(self.states[0])

    @property
    def best_energy(self) -> float:
        return float(self.energies[0])

    @property
    def best_sample(self) -> dict[Hashable, int]:
        labels = range(len(self.best_state)) if self.labels is None else self.labels
        return dict(zip(labels, self.best_state.tolist(), strict=True))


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
        self,
        first_read: int,
        n_reads: int,
        rows: Array | None,
        n_sweeps: int,
        seconds: float,
        report: Report | None = None,
    ) -> tuple[Array, int]:
        """The reads' final rows, and their sweeps: fewer, over the same fall, if time is short.

        Under a limit of time or energy, a search ends with the best that each read was seen at.
        """
        deadline, done = time.monotonic() + seconds, 0
        if rows is None:
            rows = self.space.random_rows(n_reads, self.seed, first_read)
        keeping = self.final_descent and (self.target_energy is not None or seconds < math.inf)
        watching = keeping or self.target_energy is not None or report is not None
        best, reported = None, 0

        def next_check(done: int) -> float:
            """The same sweeps, whatever the threads."""
            return done - done % SWEEPS_PER_CHECK + SWEEPS_PER_CHECK if watching else math.inf

        with team_for(self.n_threads, self._work(n_reads, n_sweeps)) as team:
            sweeper = Sweeper(self.moves, rows, team, self.seed, first_chain=first_read)
            for done, _ in self._cool(sweeper, n_sweeps, deadline, next_check):
                due = watching and done % SWEEPS_PER_CHECK == 0 and done < n_sweeps
                seen = Reads.of(self.space, sweeper.states()) if due else None
                if report is not None:
                    report(done - reported, seen)
                    reported = done
                if seen is not None and keeping:
                    best = seen if best is None else seen.or_better(best)
                if seen is not None and seen.reaches(self.target_energy):
                    break
            rows = sweeper.states()
            del sweeper  # the descent needs as much memory again
            return self._finish(rows, best, team) if self.final_descent else rows, done

    def _finish(self, rows: Array, best: Reads | None, team: Team) -> Array:
        """Descend from the last rows, or from the best earlier ones where those are lower still."""
        rows = self.moves.descend(rows, team)
        if best is not None and (lower := best.beats(Reads.of(self.space, rows))).any():
            rows[lower] = self.moves.descend(best.rows[lower], team)
        return rows

    def share_round(
        self,
        executor: Executor | None,
        first: int,
        spins: Array | None,
        n_sweeps: int,
        seconds: float,
        report: Report | None,
    ) -> tuple[Reads, int]:
        """`run_round` for all the reads, here or in an executor's tasks."""
        if executor is None:
            rows, done = self.run_round(first, self.n_reads, spins, n_sweeps, seconds, report)
            return Reads.of(self.space, rows), done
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
        if report is not None:
            report(min(sweeps), None)
        return Reads.of(self.space, np.vstack(parts)), min(sweeps)

    def _work(self, n_reads: int, n_sweeps: int) -> float:
        """What threads could share. A few reads cost as much as a vector of them."""
        return self.moves.work * max(n_reads, 8) * min(n_sweeps, 1e9) if n_reads > 1 else 0

    def _on_target(self, spins: Array) -> bool:
        target = self.target_energy
        return target is not None and Reads.of(self.space, spins).reaches(target)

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
