"""The moves that chains make. `Sweeper` runs any that follow `Moves`."""

import math
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from .._core._kernels.team import Team
from .._core.types import Array
from ._kernels.chains import BaseChains, Chains
from ._kernels.packed import PackedChains
from .couplings import FLOAT32_FOR_MINIMA, FLOAT32_FOR_SAMPLES, Hamiltonian
from .quadratic import Quadratic

SPINS_PER_DESCENT = 2**22  # descend together, which bounds the memory for their fields
# A fall to a sample is exact from this many times its temperature, so that rounding is forgotten.
EXACT_RANGE = 1.25


class MarkovChains(Protocol):
    """What `Sweeper` needs of a kernel's chains. Subclasses of `BaseChains` have it."""

    @property
    def work(self) -> float:
        """The multiply-adds in a sweep of all the chains."""

    def advance(self, temperatures: Array, rule: str, thin: int = 0) -> Array:
        """Sweep once at each temperature. With `thin`, return the states after every so many."""

    def states(self) -> Array:
        """A row for each chain."""


class Moves(Protocol):
    """A way to change the states of one problem, at a temperature. Executors pickle it."""

    @property
    def rule(self) -> str:
        """Of acceptance."""

    @property
    def energy_unit(self) -> float:
        """The kernels' temperatures are in multiples of this."""

    @property
    def work(self) -> float:
        """The multiply-adds in a sweep of one chain."""

    @property
    def coarse_above(self) -> float:
        """The temperature above which faster, coarse chains will do. Infinite if there are none."""

    def chains(
        self, spins: Array, team: Team, seed: int, first_chain: int, coarse: bool, ungrouped: bool
    ) -> MarkovChains:
        """The kernel's chains. Those that are `ungrouped` can each take their own temperature."""

    def descend(self, spins: Array, team: Team) -> Array:
        """Take each state down to a local minimum, in place."""


@dataclass(frozen=True)
class SingleFlips:
    """Each spin is offered a flip, in `dtype`. Coarse chains are `packed`, or else float32."""

    problem: Quadratic
    rule: str
    dtype: type
    coarse_above: float = math.inf
    random_order: bool = False
    packed: bool = True

    @classmethod
    def for_minima(
        cls,
        problem: Quadratic,
        rule: str,
        coldest: float,
        n_chains: int,
        random_order: bool = False,
    ) -> Self:
        """As fast as can steer a search."""
        hamiltonian = problem._hamiltonian
        packed_above = math.inf if random_order else hamiltonian.packed_above(n_chains)
        dtype = hamiltonian.dtype_at(coldest, FLOAT32_FOR_MINIMA)
        return cls(problem, rule, dtype, packed_above, random_order)

    @classmethod
    def for_samples(
        cls,
        problem: Quadratic,
        rule: str,
        coldest: float,
        n_chains: int,
        random_order: bool = False,
        *,
        sampled_at: float = math.inf,
    ) -> Self:
        """Without bias. Coarse chains serve only on the way down to a given `sampled_at`."""
        hamiltonian, packed_above = problem._hamiltonian, math.inf
        if sampled_at < math.inf and not random_order:
            packed_above = max(hamiltonian.faithful_above(n_chains), EXACT_RANGE * sampled_at)
        dtype = hamiltonian.dtype_at(coldest, FLOAT32_FOR_SAMPLES)
        if sampled_at < packed_above == math.inf and dtype is np.float64:
            float32_above = FLOAT32_FOR_SAMPLES * hamiltonian.max_field
            return cls(problem, rule, dtype, float32_above, random_order, packed=False)
        return cls(problem, rule, dtype, packed_above, random_order)

    @property
    def energy_unit(self) -> float:
        return self.problem._hamiltonian.energy_unit

    @property
    def work(self) -> float:
        return self.problem._hamiltonian.work

    def chains(
        self, spins: Array, team: Team, seed: int, first_chain: int, coarse: bool, ungrouped: bool
    ) -> BaseChains:
        if coarse and self.packed:
            return PackedChains(self.problem._hamiltonian.packed, spins, team, seed, first_chain)
        couplings = self.problem._hamiltonian.couplings(np.float32 if coarse else self.dtype)
        return Chains(couplings, spins, team, seed, first_chain, self.random_order, ungrouped)

    def descend(self, spins: Array, team: Team) -> Array:
        return descend(self.problem._hamiltonian, spins, team)


def descend(hamiltonian: Hamiltonian, spins: Array, team: Team, pairs: bool = True) -> Array:
    """Take each state down to a minimum, in place, in a dtype that can tell.

    Flips of coupled `pairs` get past penalties and strong couplings, which no single flip can.
    """
    couplings = hamiltonian.couplings(hamiltonian.dtype_at(0))
    step = max(16, SPINS_PER_DESCENT // len(couplings))
    for start in range(0, len(spins), step):
        chains = Chains(couplings, spins[start : start + step], team)
        chains.descend(pairs)
        spins[start : start + step] = chains.states()
    return spins
