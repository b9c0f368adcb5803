"""The time to the best known answer on max-cut and dense QUBOs, beside tabu search and OpenJij.

SOLVERS picks solvers by name, and MAX_TIME replaces each problem's time limit.
"""

import os
import time
from functools import partial

import numpy as np
from joblib import Parallel, cpu_count, delayed

import fastnn
from bench import datasets
from bench.peers.energy import couplings
from bench.selection import picked, seeds

# Records, not proved optima.
BEST_CUTS = {
    "G1": 11624,
    "G11": 564,
    "G14": 3064,
    "G18": 992,
    "G22": 13359,
    "G23": 13344,
    "G32": 1410,
    "G39": 2408,
    "G43": 6660,
    "G55": 10299,
    "G70": 9595,
    "G81": 14060,
}
# Variables, density in percent, seed, and the best known value.
PALUBECKIS = {"p3000.1": (3000, 50, 31000, 3931583), "p5000.4": (5000, 100, 54000, 12252318)}
LIMIT, LONGER_LIMITS = 4, {"G81": 60, "p5000.4": 8}
FIRST_SWEEPS = 100  # of OpenJij's reads, which then double, as fastnn's rounds do
TABU_MOST_VARIABLES = 10_000  # it holds several copies of a dense matrix


def palubeckis(n, density, seed):
    """The symmetric matrix of one of Palubeckis's QUBOs, which are to be maximised."""
    modulus, draws = 2**31 - 1, np.array([16807 * seed % (2**31 - 1)])
    while len(draws) < n * n:  # the generator multiplies, so a block is a multiple of the last
        draws = np.r_[
            draws, draws[: n * n - len(draws)] * pow(16807, len(draws), modulus) % modulus
        ]
    uniform = draws / 2**31
    values, coupled = np.floor(201 * uniform - 100).astype(np.int8), bytes(100 * uniform <= density)
    Q, at = np.zeros((n, n), np.int8), 0
    for i in range(n):
        Q[i, i], at = values[at], at + 1
        for j in range(i + 1, n):
            if coupled[at]:
                at += 1
                Q[i, j] = Q[j, i] = values[at]
            at += 1
    return Q


def by_fastnn(make, target, limit, seed):
    problem, start = make(), time.perf_counter()  # a new one, so that nothing is cached
    result = fastnn.anneal(problem, max_time=limit, target_energy=target, random_state=seed)
    return result.best_energy, time.perf_counter() - start


def tabu_search(ising, target, limit, seed):
    """dwave-samplers' multistart tabu search."""
    import dimod
    from dwave.samplers import TabuSampler

    model = dimod.BQM(ising.h, couplings(ising.J), 0, "SPIN")
    start = time.perf_counter()
    samples = TabuSampler().sample(
        model, seed=seed, timeout=int(1000 * limit), energy_threshold=target - ising.offset
    )
    return samples.first.energy + ising.offset, time.perf_counter() - start


def openjij_annealing(ising, target, limit, seed):
    """Ever longer reads at OpenJij's own temperatures, by its own clock, while one more fits."""
    import openjij

    linear = dict(enumerate(ising.h.tolist()))
    is_sparse = not isinstance(ising.J, np.ndarray)
    model = openjij.BinaryQuadraticModel(linear, couplings(ising.J), 0.0, "SPIN", sparse=is_sparse)
    rng, best, seconds, last, n_sweeps = np.random.default_rng(seed), np.inf, 0, 0, FIRST_SWEEPS
    while best > target and seconds + last < limit:
        samples = openjij.SASampler().sample(
            model, num_sweeps=n_sweeps, sparse=is_sparse, seed=int(rng.integers(2**31))
        )
        last = np.sum(samples.info["list_exec_times"]) / 1e6
        best, seconds = min(best, samples.first.energy + ising.offset), seconds + last
        n_sweeps *= 2 if seconds + 2 * last < limit else 1
    return best, seconds


def on_every_core(search, make, target, limit, seed):
    """A serial peer runs once on each core, and the first to reach the target counts."""
    ising, cores = make().to_ising(), cpu_count()
    jobs = (delayed(search)(ising, target, limit, seed * cores + k) for k in range(cores))
    return min(Parallel(cores)(jobs), key=lambda run: (max(run[0], target), run[1]))


SOLVERS = {
    "fastnn": by_fastnn,
    "dwave's tabu": partial(on_every_core, tabu_search),
    "OpenJij": partial(on_every_core, openjij_annealing),
}
HEADER = "Problem", "Solver", "Reached", "Seconds to reach", "Median shortfall"


def race(name, make, best):
    """The seconds to reach the best known are those of all the runs, over the runs that did."""
    limit = float(os.environ.get("MAX_TIME", LONGER_LIMITS.get(name, LIMIT)))
    target = 0.5 - best  # the values are whole numbers
    for solver, solve in SOLVERS.items():
        if not picked(solver, "SOLVERS"):
            continue
        if "tabu" in solver and make().n_variables > TABU_MOST_VARIABLES:
            yield name, solver, "too large", "", ""
            continue
        energies, seconds = np.transpose([solve(make, target, limit, seed) for seed in seeds()])
        reached = np.count_nonzero(energies <= target)
        expected = f"{seconds.sum() / reached:.3g}" if reached else f"over {seconds.sum():.3g}"
        shortfall = f"{1 + np.median(energies) / best:.3%}"
        yield name, solver, f"{reached} of {len(energies)}", expected, shortfall


def gset():
    """max-cut, runs of 4 s (G81: 60 s) that stop at the best known. Target: G81 within 0.2%."""
    yield HEADER
    for name, best in BEST_CUTS.items():
        if picked(name):
            yield from race(name, partial(fastnn.problems.MaxCut, datasets.gset(name)), best)


def dense_qubo():
    """Palubeckis's problems. Target: p3000.1 in 0.25 s, and p5000.4 reached in its 8 s."""
    yield HEADER
    for name, (*recipe, best) in PALUBECKIS.items():
        if picked(name):
            yield from race(name, partial(fastnn.QUBO, -palubeckis(*recipe)), best)


CHECKS = [gset, dense_qubo]
