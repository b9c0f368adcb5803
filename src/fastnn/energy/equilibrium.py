"""Bringing chains to equilibrium, even where each alone would stay in the first valley it found."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core._kernels.team import Team
from .._core.callers import caller_level
from .._core.types import Array
from ._kernels.chains import random_states
from .moves import Moves
from .quadratic import Quadratic
from .sweeping import Sweeper

BURN_IN = 200
N_DRAWS = 10  # of each chain's state, over the second half of the burn-in
STUCK = 0.5  # the share of a unit's variance that lies between chains; ideally 1 / N_DRAWS

# A population has a chain per sample and enough more to weigh valleys to a few percent, as far as
# this much work per sweep allows.
USEFUL_POPULATION, POPULATION_WORK, LEAST_POPULATION = 1024, 2e7, 64
SPREAD = 0.3  # of the logarithms of one step's weights: most chains then survive it
SWEEPS_PER_STEP = 10  # about the cost of the step's energies
MOST_STEPS = 250  # enough for about ten thousand units


def burn_in_mixes(sweeper: Sweeper, temperature: float) -> bool:
    """Make the burn-in's sweeps, and say whether the chains then visit the same states."""
    sweeper.hold(temperature, BURN_IN // 2)
    sums, n_draws = np.int8(0), 0
    while n_draws < N_DRAWS:
        spins = sweeper.draw(temperature, N_DRAWS - n_draws, BURN_IN // 2 // N_DRAWS)
        sums, n_draws = sums + spins.sum(axis=0, dtype=np.int8), n_draws + len(spins)
    means = np.asarray(sums, np.float32) / N_DRAWS
    return not (means.var(axis=0) > STUCK * (1 - means.mean(axis=0) ** 2)).any()


def population_size(problem: Quadratic, n_samples: int) -> int:
    wanted = min(USEFUL_POPULATION + n_samples, POPULATION_WORK / problem._hamiltonian.work)
    return int(max(wanted, LEAST_POPULATION))


def anneal_population(
    problem: Quadratic,
    moves: Moves,
    temperature: float,
    size: int,
    team: Team,
    seed: int,
) -> Sweeper:
    """Population annealing: cool random states in small steps, and at each one copy or drop them by
    their Boltzmann weights, so that each valley ends with its due share of the chains."""
    rng, spins = np.random.default_rng(seed), random_states(size, problem.n_variables, seed)
    reached, hurried = 0.0, False  # the inverse temperature, as a share of the last
    for steps_left in range(MOST_STEPS, 0, -1):
        energies = problem._energies(problem._from_spins(spins))
        with np.errstate(over="ignore"):
            excess = np.minimum((energies - energies.min()) / temperature, 1e150)
        step = min(SPREAD / (excess.std() or SPREAD), 1 - reached)
        if steps_left > MOST_STEPS // 5 or step * steps_left >= 1 - reached:
            spins = spins[_resampled(np.exp(-step * excess), rng)]
        else:  # weights over so long a step would leave one chain's copies alone
            step, hurried = (1 - reached) / steps_left, True
        reached = 1.0 if step == 1 - reached else reached + step
        sweeper = Sweeper(moves, spins, team, int(rng.integers(2**63)))
        sweeper.hold(temperature / reached, SWEEPS_PER_STEP)
        if reached == 1:
            break
        spins = sweeper.states()
    if hurried:
        warnings.warn(
            "The chains mix slowly at this temperature, and the machine is too large to weigh its "
            "valleys, so the samples may be biased. Give a long burn_in, or a higher temperature.",
            ConvergenceWarning,
            stacklevel=caller_level(),
        )
    return sweeper


def _resampled(weights: Array, rng: np.random.Generator) -> Array:
    """Systematic resampling, which adds the least noise. Shuffled, so that any part is a sample."""
    ends = np.cumsum(weights)
    points = (rng.random() + np.arange(len(ends))) * (ends[-1] / len(ends))
    return rng.permutation(ends[:-1].searchsorted(points, "right"))
