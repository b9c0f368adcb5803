"""Chains that are held at one temperature, and whether they agree."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from .._core._kernels.team import Team
from .._core.types import Array
from ._kernels.clusters import flip_clusters
from .moves import SingleFlips
from .quadratic import Quadratic
from .sweeping import Sweeper

N_DRAWS = 8  # in each half of a chain, for R-hat
# Added to variances, so that a spin that is seldom flipped is not taken to be stuck.
VARIANCE_FLOOR = 0.02
SWEEPS_PER_CLUSTER_MOVE = 6  # which take a small part of the move's time
ROUNDING = 1e-9  # energies that differ by this share of the largest field are the same


class FlipChains:
    """Chains that sweep single units, by the Gibbs rule."""

    def __init__(
        self, problem: Quadratic, temperature: float, spins: Array, team: Team, seed: int
    ) -> None:
        self.problem, self.temperature, self.team = problem, temperature, team
        self.moves = SingleFlips.for_samples(problem, "gibbs", temperature, len(spins))
        self._sweeper = Sweeper(self.moves, spins, team, seed)

    def states(self) -> Array:
        return self._sweeper.states()

    def advance(self, n_sweeps: int) -> None:
        self._sweeper.hold(self.temperature, n_sweeps)

    def _some_draws(self, most: int, thin: int) -> Array:
        return self._sweeper.draw(self.temperature, most, thin)

    def draws(self, n_draws: int, thin: int) -> Iterator[Array]:
        """The states after every `thin` sweeps, in blocks of shape (n, n_chains, n_units)."""
        while n_draws:
            block = self._some_draws(n_draws, thin)
            n_draws -= len(block)
            yield block

    def r_hat(self, thin: int) -> float:
        """Go on for `2 * N_DRAWS` draws, and give the largest split R-hat of what they show.

        That is each spin, the energy, and how alike two chains are. Flipping all spins together
        can hide a chain's valley from the first, so each spin's product with another counts too.
        """
        partners, spin_sums, totals = self._partners, [], []
        for _ in range(2):
            sums = np.int8(0)
            for block in self.draws(N_DRAWS, thin):
                shown = np.concatenate([block, block * block.take(partners, axis=2)], axis=2)
                sums = sums + shown.sum(axis=0, dtype=np.int8)
                totals.append(self._totals(block))
            spin_sums.append(sums)
        means = np.concatenate(spin_sums) / np.float32(N_DRAWS)
        of_spins = split_r_hat(means, 1 - means**2)
        halves = np.concatenate(np.split(np.concatenate(totals), 2), axis=1)
        of_totals = split_r_hat(halves.mean(axis=0), halves.var(axis=0))
        return max(of_spins, of_totals)

    def _totals(self, block: Array) -> Array:
        """For each draw and chain: its energy in units of T, and its overlap with the next one."""
        states = self.problem._from_spins(block.reshape(-1, block.shape[2]))
        energies = self.problem._energies(states).reshape(block.shape[:2])
        scale = max(self.temperature, ROUNDING * self.problem._hamiltonian.max_field) or 1
        overlaps = (block * np.roll(block, 1, axis=1)).sum(axis=2, dtype=np.int32)
        return np.stack([energies / scale, overlaps, np.abs(overlaps)], axis=2)

    @cached_property
    def _partners(self) -> Array:
        """For each unit another at random: one that it is coupled to, if the weights are sparse."""
        weights, n = self.problem._hamiltonian.weights, self.problem.n_variables
        picks = np.random.default_rng(0).random(n)
        partners = (picks * n).astype(np.intp)
        if sparse.issparse(weights):
            degrees = np.diff(weights.indptr)
            places = weights.indptr[:-1] + (picks * degrees).astype(np.intp)
            partners[degrees > 0] = weights.indices[places[degrees > 0]]
        return partners


class ClusterChains(FlipChains):
    """Chains that flip whole clusters of units between sweeps."""

    def __init__(
        self, problem: Quadratic, temperature: float, spins: Array, team: Team, seed: int
    ) -> None:
        super().__init__(problem, temperature, spins, team, seed)
        pairs = sparse.triu(problem._hamiltonian.weights, 1, "coo")
        with np.errstate(over="ignore"):
            bonds = np.sign(pairs.data) * np.expm1(-2 * np.abs(pairs.data) / temperature)
            fields = np.clip(problem._hamiltonian.biases / temperature, -1e150, 1e150)
        self._graph = np.column_stack([pairs.row, pairs.col]).astype(np.int32), bonds, fields
        self._rng = np.random.default_rng(seed)

    def flip_clusters(self) -> None:
        spins, seeds = self.states(), self._rng.integers(2**63, size=2).tolist()
        flip_clusters(*self._graph, spins, seeds[0], self.team)
        self._sweeper = Sweeper(self.moves, spins, self.team, seeds[1])

    def advance(self, n_sweeps: int) -> None:
        for done in range(0, n_sweeps, SWEEPS_PER_CLUSTER_MOVE):
            self.flip_clusters()
            super().advance(min(SWEEPS_PER_CLUSTER_MOVE, n_sweeps - done))

    def _some_draws(self, most: int, thin: int) -> Array:
        self.advance(thin)
        return self.states()[None]


def split_r_hat(means: Array, variances: Array) -> float:
    """The largest of Gelman and Rubin's ratios, from the moments of each half of each chain.

    Both are of shape (2 * n_chains, n_quantities), and the variances are not corrected for bias.
    """
    within = variances.mean(axis=0)
    pooled = within + means.var(axis=0, ddof=1)
    unbiased = within * N_DRAWS / (N_DRAWS - 1)
    return math.sqrt(((pooled + VARIANCE_FLOOR) / (unbiased + VARIANCE_FLOOR)).max())
