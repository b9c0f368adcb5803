"""Bringing chains to equilibrium, even where each alone would stay in the first valley it found."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core._kernels.team import Team
from .._core.callers import caller_level
from .._core.params import COUNT, NON_NEGATIVE, one_of
from .._core.records import array, saved
from .._core.types import Array
from ._kernels.chains import random_states
from .couplings import FEW_NEIGHBOURS
from .quadratic import Quadratic
from .sampling import N_DRAWS, ClusterChains, FlipChains
from .sweeping import Sweeper

LEAST_CHAINS = 16  # to tell whether they agree
AGREEMENT = 1.2  # Brooks and Gelman's limit for R-hat
BURN_IN = 200  # sweeps, of which the second half shows whether the chains agree
FIRST_THIN = BURN_IN // 2 // (2 * N_DRAWS)
DOUBLINGS = 4  # of a burn-in whose chains disagree; more would cost as much as a population
# Cluster moves order a lattice within the first few checks, and need the longer ones only near its
# critical point. Chains that are still far apart by then are frustrated, and will stay so.
CLUSTER_THINS, FAR_APART = FIRST_THIN * np.array([1, 1, 1, 2, 4, 8, 16]), 2

# A population has a chain per sample and enough more to weigh valleys to a few percent, as far as
# this much work per sweep allows.
USEFUL_POPULATION, POPULATION_WORK, LEAST_POPULATION = 1024, 2e7, 64
SPREAD = 0.3  # of the logarithms of one step's weights: most chains then survive it
SWEEPS_PER_STEP = 10  # about the cost of the step's energies
LEAST_FAMILIES = 4  # of chains with one ancestor: fewer cannot show the valleys' shares
MOST_STEPS = 250  # enough for about ten thousand units


@saved(
    "kept_chains",
    {
        "spins": array("b", 2),
        "temperature": NON_NEGATIVE,
        "clamps": array("b", 1),
        "stage": one_of("started", "given", "agreed", "clusters", "population"),
        "thin": COUNT,
    },
)
@dataclass(frozen=True)
class KeptChains:
    """Where a machine's chains stopped."""

    spins: Array  # of the free units. The first row's chain gives the next sample.
    temperature: float
    clamps: Array  # each unit's value, or -1 if it is free
    # Chains that were "started" at random, or from "given" states, have not been seen to agree.
    # The others need no burn-in: they "agreed" by sweeps or by "clusters", or are a "population".
    stage: str
    thin: int  # the sweeps between draws that are fair to them, for R-hat

    def is_consistent(self) -> bool:
        return bool(
            self.spins.size
            and self.spins.shape[1] == np.count_nonzero(self.clamps < 0)
            and (np.abs(self.spins) == 1).all()
            and np.isin(self.clamps, (-1, 0, 1)).all()
            and (self.temperature > 0 or self.stage != "clusters")
        )

    def suits(self, temperature: float, clamps: Array, n_chains: int | None) -> bool:
        """At a temperature of zero they have come to rest, and would repeat themselves."""
        return (
            temperature == self.temperature > 0
            and np.array_equal(clamps, self.clamps)
            and n_chains in (None, len(self.spins))
        )

    def least_useful(self, problem: Quadratic, n_samples: int) -> int:
        """The fewest chains at this stage that are better than a new default burn-in."""
        if self.stage == "population":
            return population_size(problem, n_samples) // 2
        return LEAST_CHAINS if self.stage == "started" else 1

    def resume(self, problem: Quadratic, team: Team, seed: int) -> FlipChains:
        kind = ClusterChains if self.stage == "clusters" else FlipChains
        return kind(problem, self.temperature, self.spins, team, seed)


def equilibrate(
    start: KeptChains, problem: Quadratic, n_samples: int, team: Team, seed: int
) -> KeptChains:
    """The default burn-in. Given states are never traded for others."""
    given, chains = start.stage == "given", start.resume(problem, team, seed)
    if agreed := run_until_agreed(chains, seed, keep_start=given):
        chains, thin = agreed
        stage = "clusters" if isinstance(chains, ClusterChains) else "agreed"
        return replace(start, spins=chains.states(), stage=stage, thin=thin)
    if given:
        _warn(
            "The chains from initial_states still disagree, so the samples depend on those states. "
            "Give burn_in if that is meant, or leave them out."
        )
        return replace(start, spins=chains.states())
    spins = anneal_population(chains, population_size(problem, n_samples), seed)
    return replace(start, spins=spins, stage="population")


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=caller_level())


def run_until_agreed(
    chains: FlipChains, seed: int, keep_start: bool
) -> tuple[FlipChains, int] | None:
    """Chains that have come to agree, and the sweeps between the draws that showed it.

    After a short run, cluster moves are tried, unless they would lose a start that must be kept.
    Then the run is doubled a few times. None if the chains still disagree.
    """
    chains.advance(BURN_IN - 2 * N_DRAWS * FIRST_THIN)
    if chains.r_hat(FIRST_THIN) < AGREEMENT:
        return chains, FIRST_THIN
    problem = chains.problem
    few_pairs = (problem._hamiltonian.weights != 0).sum() <= FEW_NEIGHBOURS * problem.n_variables
    if few_pairs and not keep_start:
        clusters = ClusterChains(problem, chains.temperature, chains.states(), chains.team, seed)
        for thin in CLUSTER_THINS.tolist():
            if (r_hat := clusters.r_hat(thin)) < AGREEMENT:
                return clusters, thin
            if thin > FIRST_THIN and r_hat > FAR_APART:
                break
    for doubling in range(1, DOUBLINGS + 1):
        if chains.r_hat(thin := FIRST_THIN << doubling) < AGREEMENT:
            return chains, thin
    return None


def population_size(problem: Quadratic, n_samples: int) -> int:
    wanted = min(USEFUL_POPULATION + n_samples, POPULATION_WORK / problem._hamiltonian.work)
    return int(max(wanted, LEAST_POPULATION))


def anneal_population(chains: FlipChains, size: int, seed: int) -> Array:
    """Population annealing: cool random states in small steps, and at each one copy or drop them by
    their Boltzmann weights, so that each valley ends with its due share of the chains."""
    problem, temperature = chains.problem, chains.temperature
    rng, spins = np.random.default_rng(seed), random_states(size, problem.n_variables, seed)
    reached, hurried = 0.0, False  # the inverse temperature, as a share of the last
    ancestors = np.arange(size)
    for steps_left in range(MOST_STEPS, 0, -1):
        energies = problem._energies(problem._from_spins(spins))
        with np.errstate(over="ignore"):
            excess = np.minimum((energies - energies.min()) / temperature, 1e150)
        step = min(SPREAD / (excess.std() or SPREAD), 1 - reached)
        if steps_left > MOST_STEPS // 5 or step * steps_left >= 1 - reached:
            chosen = _resampled(np.exp(-step * excess), rng)
            spins, ancestors = spins[chosen], ancestors[chosen]
        else:  # weights over so long a step would leave one chain's copies alone
            step, hurried = (1 - reached) / steps_left, True
        reached = 1.0 if step == 1 - reached else reached + step
        sweeper = Sweeper(chains.moves, spins, chains.team, int(rng.integers(2**63)))
        sweeper.hold(temperature / reached, SWEEPS_PER_STEP)
        spins = sweeper.states()
        if reached == 1:
            break
    if hurried or size**2 < LEAST_FAMILIES * (np.bincount(ancestors) ** 2).sum():
        _warn(
            "The chains mix slowly at this temperature, and the machine is too large to weigh its "
            "valleys, so the samples may be biased. Give a long burn_in, or a higher temperature."
        )
    return spins


def _resampled(weights: Array, rng: np.random.Generator) -> Array:
    """Systematic resampling, which adds the least noise. Shuffled, so that any part is a sample."""
    ends = np.cumsum(weights)
    points = (rng.random() + np.arange(len(ends))) * (ends[-1] / len(ends))
    return rng.permutation(ends[:-1].searchsorted(points, "right"))
