"""Simulated annealing."""

import math
import time
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import params
from .._core.memory import require_memory
from .._core.params import COUNT, NONE, one_of
from .._core.seeding import draw_seed
from .._core.types import Array, Data, Seed
from ._kernels.packed import PACK
from .cooling import Cooling
from .quadratic import Quadratic
from .schedules import choose_schedule

READS, SWEEPS = 32, 1000
MANY_SWEEPS = 1e6  # what the temperatures are chosen for when a time limit sets the sweeps

RULES = {
    **{name: params.SHARED[name] for name in ("random_state", "max_time", "n_threads")},
    "problem": params.instance_of(Quadratic, "an Ising or a QUBO"),
    "n_reads": NONE | COUNT,
    "n_sweeps": NONE | COUNT,
    "rule": one_of("metropolis", "gibbs", "logistic"),
    "target_energy": NONE | params.number(),
    "executor": NONE | params.Rule(lambda v: hasattr(v, "submit"), "an executor"),
}


@dataclass(frozen=True)
class AnnealResult:
    """What `anneal` found.

    Attributes
    ----------
    states : ndarray of int8, of shape (n_reads, n_variables)
        Local minima, best first: -1 and 1 for an `Ising`, 0 and 1 for a `QUBO`.
    energies : ndarray of shape (n_reads,)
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

    @property
    def best_state(self) -> Array:
        return np.asarray(self.states[0])

    @property
    def best_energy(self) -> float:
        return float(self.energies[0])


def _round(
    cooling: Cooling, executor: Any, first: int, n_reads: int, spins: Array | None, *limits: float
) -> tuple[Array, int]:
    if executor is None:
        return cooling(first, n_reads, spins, *limits)
    # Tasks that wait in a queue cannot share a deadline, so each gets its share of the time.
    size = PACK * math.ceil(n_reads / (64 * PACK))
    starts = range(0, n_reads, size)
    futures = [
        executor.submit(
            cooling,
            first + start,
            min(size, n_reads - start),
            None if spins is None else spins[start : start + size],
            limits[0],
            limits[1] / len(starts),
        )
        for start in starts
    ]
    try:
        parts, sweeps = zip(*(future.result() for future in futures), strict=True)
    finally:
        for future in futures:
            future.cancel()
    return np.vstack(parts), min(sweeps)


def anneal(
    problem: Quadratic,
    n_reads: int | None = None,
    n_sweeps: int | None = None,
    random_state: Seed = None,
    *,
    rule: str = "metropolis",
    temperatures: Data = None,
    schedule: Data = None,
    initial_states: Data = None,
    max_time: float | None = None,
    target_energy: float | None = None,
    n_threads: int | None = None,
    executor: Executor | None = None,
) -> AnnealResult:
    """Minimise an `Ising` or `QUBO` energy by simulated annealing.

    Parameters
    ----------
    problem : Ising or QUBO
    n_reads : int, optional
        Independent runs; by default 32, or one per initial state. Each is seeded on its own.
    n_sweeps : int, optional
        Passes over the variables; by default 1,000, or as `schedule` is long.
    random_state : int, RandomState or Generator, optional
    rule : {"metropolis", "gibbs", "logistic"}, default="metropolis"
        A rise of d is accepted with probability exp(-d / T); any change with 1 / (1 + exp(d / T));
        or a rise with that, and a fall always. A "metropolis" sweep skips a random one in 32 of
        the variables, so that ties cannot keep it in a cycle.
    temperatures : (first, last), optional
        The ends of a geometric fall. By default the fall spans the problem's own scales.
    schedule : array-like, optional
        Temperatures to take in turn, for an equal share of the sweeps each.
    initial_states : array-like of shape (n_variables,) or (n_reads, n_variables), optional
        Give a low first temperature too, or they are soon forgotten.
    max_time : float, optional
        Seconds. Without `n_sweeps`, ever longer rounds fill this time; without `n_reads`, rounds
        are repeated; and the best reads are kept. With both, cooling speeds up to end in time.
    target_energy : float, optional
        Stop once a read is this low.
    n_threads : int, optional
    executor : concurrent.futures.Executor, optional
        Runs the reads, some dozens to a task. The result is the same, except that each task
        watches `max_time` and `target_energy` on its own.

    Returns
    -------
    AnnealResult
        With `states` and `energies`, best first, and `best_state` and `best_energy`.

    Examples
    --------
    >>> from fastnn import QUBO, anneal
    >>> result = anneal(QUBO([[-1, 3], [0, -2]]), random_state=0)
    >>> result.best_state.tolist(), result.best_energy
    ([0, 1], -2.0)
    """
    params.check("anneal", locals(), RULES)
    deadline = time.monotonic() + (max_time or math.inf)
    lengthen = deadline < math.inf and n_sweeps is None and schedule is None
    repeat = lengthen or (deadline < math.inf and n_reads is None)

    spins = None if initial_states is None else problem._checked(initial_states, "initial_states")
    n_reads = int(n_reads or (len(spins) if spins is not None and spins.ndim == 2 else READS))
    require_memory(
        n_reads * (20.0 * problem.n_variables + 200),
        f"Annealing {n_reads:,} reads of {problem.n_variables:,} variables",
        "Use fewer n_reads.",
    )
    if spins is not None:
        if n_reads < 1 or (spins.ndim == 2 and len(spins) not in (1, n_reads)):
            raise ValueError(f"There are {len(spins)} initial_states for {n_reads} reads.")
        spins = np.where(np.broadcast_to(spins, (n_reads, problem.n_variables)) > 0, 1, -1)
        spins = np.ascontiguousarray(spins, np.int8)
    planned = MANY_SWEEPS if lengthen else n_sweeps or SWEEPS
    fall = choose_schedule(problem._landscape, temperatures, schedule, planned)
    seed = draw_seed(random_state)
    cooling = Cooling(problem, fall, rule, seed, target_energy, n_threads, n_reads)
    sweeps = n_sweeps or (SWEEPS if schedule is None else len(fall.temperatures))
    return best_of_rounds(cooling, spins, sweeps, deadline, repeat, lengthen, executor)


def best_of_rounds(
    cooling: Cooling,
    spins: Array | None,
    sweeps: int,
    deadline: float,
    repeat: bool,
    lengthen: bool,
    executor: Executor | None = None,
) -> AnnealResult:
    """Run one round, or `repeat` them until the deadline. Rounds that `lengthen` grow in sweeps."""
    problem, n_reads, target_energy = cooling.problem, cooling.n_reads, cooling.target_energy
    states, energies = np.empty((0, problem.n_variables), np.int8), np.empty(0)
    first, longest, reason = 0, 0, None
    while reason is None:
        started = time.monotonic()
        found, done = _round(cooling, executor, first, n_reads, spins, sweeps, deadline - started)
        found = problem._from_spins(found)
        energies = np.concatenate([energies, problem._energies(found)])
        best = energies.argsort(kind="stable")[:n_reads]
        states, energies = np.concatenate([states, found])[best], energies[best]
        first += PACK * math.ceil(n_reads / PACK)
        longest, now = max(longest, done), time.monotonic()
        if target_energy is not None and energies[0] <= target_energy:
            reason = "target_energy"
        elif not repeat:
            reason = "n_sweeps" if done == sweeps else "max_time"
        elif deadline - now < (now - started) / 2:
            reason = "max_time"
        elif lengthen:
            # Short rounds may reach the target early, and the last takes most of the time.
            sweeps = 4 * done if deadline - now > 40 * (now - started) else 2**62
    return AnnealResult(states, energies, cooling.schedule.ends, longest, reason)
