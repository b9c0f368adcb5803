"""Assignments, tours and clauses: the time to a target, beside the peers."""

import math
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from scipy.optimize import quadratic_assignment
from threadpoolctl import threadpool_limits

import fastnn
from bench import datasets
from bench.selection import picked, seeds
from fastnn.problems import QuadraticAssignment, TravellingSalesman

# The best known value, the excess over it that the target allows, and the seconds for that.
ASSIGNMENTS = {
    "nug30": (6124, 0, 0.2),
    "tho40": (240516, 0, 0.2),
    "tai50a": (4938796, 0.006, 5),
    "tai60b": (608215054, 0.0005, 5),
    "sko100a": (152002, 0.0005, 5),
}
TOURS = {
    "burma14": (3323, 0, 0.1),
    "eil51": (426, 0, 0.1),
    "berlin52": (7542, 0, 0.1),
    "kroA100": (21282, 0, 1),
    "pcb442": (50778, 0.01, 10),
    "pr1002": (259045, 0.01, 10),
}
SAT_SECONDS, SAT_READS = 2, 32  # for each side's runs on one formula
SEEDS = seeds()
CORES = os.cpu_count() or 1
COLUMNS = "Runs on target", "Median seconds", "Worst excess"


def picked_rows(rows):
    return [(name, row) for name, row in rows.items() if picked(name)]


def annealed(make_problem, target, seconds, seed):
    """The best value, and the seconds taken, setting up included."""
    start = time.perf_counter()
    result = fastnn.anneal(
        make_problem(), random_state=seed, max_time=seconds, target_energy=target
    )
    return result.best_energy, time.perf_counter() - start


def summary(runs, best, target):
    values, seconds = np.transpose(runs)
    median = np.median(np.where(values <= target, seconds, math.inf))
    return (
        f"{(values <= target).sum()} of {len(runs)}",
        f"{median:.3f}" if median < math.inf else "missed",
        f"{values.max() / best - 1:.3%}",
    )


def restarted_faq(flow, distance, target, seconds, seed):
    options = {"P0": "randomized", "rng": np.random.default_rng(seed)}
    with threadpool_limits(1):
        start, best = time.perf_counter(), math.inf
        while best > target and time.perf_counter() - start < seconds:
            best = min(best, quadratic_assignment(flow, distance, options=options).fun)
    return best, time.perf_counter() - start


def qaplib():
    """assignments, beside SciPy's FAQ restarted on every core. SciPy has at most three runs."""
    yield "Problem", "Target", *COLUMNS, *(f"SciPy: {name.lower()}" for name in COLUMNS)
    with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
        for name, (best, excess, seconds) in picked_rows(ASSIGNMENTS):
            matrices, target = datasets.qaplib(name), best * (1 + excess)
            problem = partial(QuadraticAssignment, *matrices)
            ours = [annealed(problem, target, seconds, seed) for seed in SEEDS]
            peer, theirs = partial(restarted_faq, *matrices, target, seconds), []
            for seed in SEEDS[:3]:
                cores = pool.map(peer, range(seed * CORES, (seed + 1) * CORES))
                theirs.append(min(cores, key=lambda run: (max(run[0], target), run[1])))
            cells = *summary(ours, best, target), *summary(theirs, best, target)
            yield name, f"{excess:.2%} in {seconds} s", *cells


def tsplib():
    """tours, with only max_time and target_energy."""
    yield "Problem", "Target", *COLUMNS
    for name, (best, excess, seconds) in picked_rows(TOURS):
        problem, target = partial(TravellingSalesman, datasets.tsplib(name)), best * (1 + excess)
        runs = [annealed(problem, target, seconds, seed) for seed in SEEDS]
        yield name, f"{excess:.2%} in {seconds} s", *summary(runs, best, target)


def openjij_energies(terms, seed, n_reads, **options):
    from openjij import SASampler

    varying = {key: float(value) for key, value in terms.items() if key}
    samples = SASampler().sample_hubo(
        varying, "BINARY", num_reads=n_reads, num_threads=CORES, seed=seed, **options
    )
    return samples.record.energy + terms.get((), 0)


def seconds_to_solve(energies_of, terms, seed):
    """Call with a read to each core until one solves it. Infinite if the time runs out."""
    start, rng = time.perf_counter(), np.random.default_rng(seed)
    while time.perf_counter() - start < SAT_SECONDS:
        if energies_of(terms, int(rng.integers(2**31)), CORES).min() == 0:
            return time.perf_counter() - start
    return math.inf


def planted_sat():
    """3-SAT of 100 variables and 420 clauses, a formula to each seed. Target: 20 times OpenJij."""
    import openjij  # noqa: F401, so that its import is not timed

    def ours_to_solve(terms, seed):
        broken, seconds = annealed(partial(fastnn.Polynomial, terms), 0, SAT_SECONDS, seed)
        return math.inf if broken else seconds

    def our_energies(terms, seed, n_reads):
        return fastnn.anneal(fastnn.Polynomial(terms), n_reads, random_state=seed).energies

    tuned = partial(openjij_energies, beta_min=1, beta_max=8)
    solvers = {
        "fastnn": (ours_to_solve, our_energies),
        "OpenJij": (partial(seconds_to_solve, openjij_energies), openjij_energies),
        "OpenJij, with betas from 1 to 8": (partial(seconds_to_solve, tuned), tuned),
    }
    formulas = {seed: datasets.planted_sat(100, 420, seed) for seed in SEEDS}
    yield "Solver", "Median ms to a first solution", "Reads that solve it", "ms per solving read"
    for name, (to_solve, energies_of) in solvers.items():
        first = np.median([to_solve(terms, seed) for seed, terms in formulas.items()])
        start = time.perf_counter()
        solved = np.array([energies_of(terms, s, SAT_READS) == 0 for s, terms in formulas.items()])
        each = (time.perf_counter() - start) / solved.sum() if solved.any() else math.inf
        yield name, f"{1000 * first:.1f}", f"{solved.mean():.0%}", f"{1000 * each:.2f}"


CHECKS = [qaplib, tsplib, planted_sat]
