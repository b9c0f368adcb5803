"""The one driver of the sweep kernels, for annealing and for sampling."""

import math

import numpy as np

from .._core._kernels.team import WORK_PER_SLICE, Team
from .._core.types import Array
from ._kernels.packed import PackedChains
from ._kernels.spins import BaseChains, Chains
from .couplings import Landscape

WORK_PER_SWEEP = 2000  # what a sweep costs however few its units


def descend(landscape: Landscape, spins: Array, team: Team, pairs: bool = True) -> Array:
    """Take each state down to a minimum, in place, in a dtype that can tell.

    Flips of coupled `pairs` get past penalties and strong couplings, which no single flip can.
    """
    couplings = landscape.couplings(landscape.dtype_at(0))
    step = max(16, 2**22 // len(couplings))
    for start in range(0, len(spins), step):
        chains = Chains(couplings, spins[start : start + step], team)
        chains.descend(pairs)
        spins[start : start + step] = chains.states()
    return spins


class Sweeper:
    """Chains that start from `spins`, and follow `rule` at temperatures in the problem's units.

    They run packed in 16 bits until the first temperature that is not above `packed_above`, and
    from then on in `dtype`.
    """

    def __init__(
        self,
        landscape: Landscape,
        spins: Array,
        team: Team,
        rule: str,
        seed: int,
        dtype: type,
        *,
        first_chain: int = 0,
        packed_above: float = math.inf,
        random_order: bool = False,
    ) -> None:
        self._landscape, self._rule, self._packed_above = landscape, rule, packed_above
        self._dtype, self._random_order = dtype, random_order
        self._arguments = team, seed, first_chain
        self._chains: BaseChains = (
            PackedChains(landscape.packed, spins, *self._arguments)
            if packed_above < math.inf
            else self._unpacked(spins)
        )

    def _unpacked(self, spins: Array) -> Chains:
        couplings = self._landscape.couplings(self._dtype)
        return Chains(couplings, spins, *self._arguments, self._random_order)

    @property
    def sweeps_per_slice(self) -> int:
        """As many as leave Ctrl-C and the clock a prompt look."""
        return 1 + int(min(4 * WORK_PER_SLICE / (self._chains.work + WORK_PER_SWEEP), 1e5))

    def states(self) -> Array:
        return self._chains.states()

    def sweep(self, temperatures: Array) -> None:
        """Sweep once at each temperature."""
        while len(temperatures):
            part = temperatures[: self.sweeps_per_slice]
            if isinstance(self._chains, PackedChains):
                part = part[np.minimum.accumulate(part) > self._packed_above]
            if len(part):
                self._chains.advance(part / self._landscape.unit, self._rule)
            else:
                self._chains = self._unpacked(self.states())
            temperatures = temperatures[len(part) :]

    def hold(self, temperature: float, n_sweeps: int) -> None:
        self.sweep(np.broadcast_to(float(temperature), n_sweeps))

    def draw(self, temperature: float, n_draws: int, thin: int) -> Array:
        """The states after every `thin` sweeps, for as many of the draws as fit in a slice."""
        stride = min(thin, self.sweeps_per_slice)
        count = min(n_draws, max(1, self.sweeps_per_slice // thin))
        self.hold(temperature, thin - stride)
        levels = np.full(count * stride, temperature / self._landscape.unit)
        return self._chains.advance(levels, self._rule, stride)
