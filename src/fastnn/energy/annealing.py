"""Simulated annealing."""

import math
import time
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._core import params
from .._core.memory import require_memory
from .._core.params import COUNT, NONE, one_of
from .._core.seeding import draw_seed
from .._core.types import Data, Seed
from .annealer import Annealer
from .annealer import AnnealResult as AnnealResult
from .constraints.linear import constrained_space
from .labels import in_label_order, is_labelled, numbered
from .schedules import choose_schedule
from .search import Search
from .spaces import is_problem, space_of

READS, SWEEPS = 32, 1000
# The reads in a round, under a time limit alone. Coarse chains go 32 to a thread, so this keeps two
# busy. It does not follow the cores, so that a seed reaches a target by one course on any machine.
COARSE_READS = 64

RULES = {
    **{name: params.SHARED[name] for name in ("random_state", "max_time", "n_threads", "verbose")},
    "problem": params.Rule(
        lambda v: is_problem(v) or is_labelled(v),
        "an Ising or a QUBO, another of fastnn's problems, a dimod binary quadratic model or "
        "polynomial, a dict Q, or a pair of dicts (h, J)",
    ),
    "n_reads": NONE | COUNT,
    "n_sweeps": NONE | COUNT,
    "rule": one_of("metropolis", "gibbs", "logistic"),
    "target_energy": NONE | params.number(),
    "executor": NONE | params.Rule(lambda v: hasattr(v, "submit"), "an executor"),
}


def anneal(
    problem: Any,
    n_reads: int | None = None,
    n_sweeps: int | None = None,
    random_state: Seed = None,
    *,
    constraints: Any = None,
    rule: str = "metropolis",
    temperatures: Data = None,
    schedule: Data = None,
    initial_states: Data = None,
    max_time: float | None = None,
    target_energy: float | None = None,
    n_threads: int | None = None,
    executor: Executor | None = None,
    verbose: int = False,
) -> AnnealResult:
    """Minimise an energy of binary variables by simulated annealing.

    Parameters
    ----------
    problem : Ising, QUBO, Polynomial, one of `fastnn.problems`, dimod model, dict or tuple
        A dict is a QUBO, ``{(u, v): bias}``, and a tuple ``(h, J)`` an Ising problem. These and
        dimod's binary quadratic models and polynomials keep their labels in the result.
    n_reads : int, optional
        Independent runs; by default 32, or one per initial state. Each is seeded on its own.
    n_sweeps : int, optional
        Passes over the variables; by default 1,000, or as `schedule` is long.
    random_state : int, RandomState or Generator, optional
    constraints : scipy.optimize.LinearConstraint or a list of them, optional
        ``lb <= A @ state <= ub``, on the problem's own variables. Energies are the objective alone.
        Reads that are `feasible` come first, and a warning says if there is none.
    rule : {"metropolis", "gibbs", "logistic"}, default="metropolis"
        A rise of d is accepted with probability exp(-d / T); any change with 1 / (1 + exp(d / T));
        or a rise with that, and a fall always. A "metropolis" sweep skips a random one in 32 of
        the variables, so that ties cannot keep it in a cycle.
    temperatures : (first, last), optional
        The ends of a geometric fall. By default the fall spans the problem's own scales.
    schedule : array-like, optional
        Temperatures to take in turn, for an equal share of the sweeps each.
    initial_states : array-like of shape (n_variables,) or (n_reads, n_variables), optional
        Or dicts by label. No read ends worse than its start. Unless you give temperatures, the
        starts are first reheated a little, to find better states near them.
    max_time : float, optional
        Seconds. Without `n_sweeps`, restarts and reheats of growing length fill this time; without
        `n_reads`, rounds are repeated; and the best reads are kept. With both, cooling speeds up
        to end in time.
    target_energy : float, optional
        Stop once a read is this low.
    n_threads : int, optional
    executor : concurrent.futures.Executor, optional
        Runs the reads, some dozens to a task. The result is the same, except that each task
        watches `max_time` and `target_energy` on its own.
    verbose : bool, default=False
        Show the sweeps so far and the best energy.

    Returns
    -------
    AnnealResult
        With `states` and `energies`, best first, and `best_state`, `best_sample` and `best_energy`.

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

    problem, labels = numbered(problem)
    initial_states = in_label_order(initial_states, labels)
    free_reads = lengthen and n_reads is None and initial_states is None
    space = space_of(problem) if constraints is None else constrained_space(problem, constraints)
    starts = None if initial_states is None else space.to_rows(initial_states)
    n_reads = int(
        n_reads or (READS if starts is None or np.ndim(initial_states) < 2 else len(starts))
    )
    require_memory(
        n_reads * (20.0 * space.n_variables + 200),
        f"Annealing {n_reads:,} reads of {space.n_variables:,} variables",
        "Use fewer n_reads.",
    )
    if starts is not None:
        if n_reads < 1 or len(starts) not in (1, n_reads):
            raise ValueError(f"There are {len(starts)} initial_states for {n_reads} reads.")
        starts = np.repeat(starts, n_reads // len(starts), axis=0)
    automatic = space.timed_schedule if lengthen else partial(space.schedule, n_sweeps or SWEEPS)
    fall = choose_schedule(automatic, temperatures, schedule)
    seed = draw_seed(random_state)
    moves = space.moves(rule, fall.coldest, n_reads)
    width = COARSE_READS if free_reads and moves.coarse_above < math.inf else n_reads
    annealer = Annealer(space, moves, fall, seed, width, target_energy, n_threads)
    sweeps = n_sweeps or (SWEEPS if schedule is None else len(fall.temperatures))
    reheat = temperatures is None and schedule is None
    result = Search(annealer, n_reads, deadline, executor, verbose).run(
        starts, None if lengthen else sweeps, repeat=repeat, reheat=reheat
    )
    return replace(result, labels=labels)
