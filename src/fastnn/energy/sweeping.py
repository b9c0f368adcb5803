"""The one driver of the sweep kernels, for annealing and for sampling."""

import math

import numpy as np

from .._core._kernels.team import WORK_PER_SLICE, Team
from .._core.types import Array
from .moves import Moves

WORK_PER_SWEEP = 2000  # what a sweep costs however few its units
MOST_SWEEPS_PER_SLICE = 1e5  # keeps the array of their temperatures small


class Sweeper:
    """Chains that start from `spins`, and make `moves` at temperatures in the problem's units.

    They are coarse until the first temperature that is not above `moves.coarse_above`. With
    `per_chain`, they never are, and `sweep` also takes a temperature for each chain.
    """

    def __init__(
        self,
        moves: Moves,
        spins: Array,
        team: Team,
        seed: int,
        *,
        first_chain: int = 0,
        per_chain: bool = False,
    ) -> None:
        self._moves, self._arguments = moves, (team, seed, first_chain)
        self._coarse = moves.coarse_above < math.inf and not per_chain
        self._chains = moves.chains(spins, *self._arguments, self._coarse, per_chain)

    @property
    def sweeps_per_slice(self) -> int:
        """As many as leave Ctrl-C and the clock a prompt look."""
        affordable = 4 * WORK_PER_SLICE / (self._chains.work + WORK_PER_SWEEP)  # few units flip
        return 1 + int(min(affordable, MOST_SWEEPS_PER_SLICE))

    def states(self) -> Array:
        return self._chains.states()

    def sweep(self, temperatures: Array) -> None:
        """Sweep once at each temperature, of shape (n_sweeps,) or (n_sweeps, n_chains)."""
        moves = self._moves
        while len(temperatures):
            part = temperatures[: self.sweeps_per_slice]
            if self._coarse:
                part = part[np.minimum.accumulate(part) > moves.coarse_above]
            if len(part):
                self._chains.advance(np.ascontiguousarray(part / moves.energy_unit), moves.rule)
            else:
                self._coarse = False
                self._chains = moves.chains(self.states(), *self._arguments, False, False)
            temperatures = temperatures[len(part) :]

    def hold(self, temperature: float, n_sweeps: int) -> None:
        self.sweep(np.broadcast_to(float(temperature), n_sweeps))

    def draw(self, temperature: float, n_draws: int, thin: int) -> Array:
        """The states after every `thin` sweeps, for as many of the draws as fit in a slice."""
        stride = min(thin, self.sweeps_per_slice)
        count = min(n_draws, max(1, self.sweeps_per_slice // thin))
        self.hold(temperature, thin - stride)
        levels = np.full(count * stride, temperature / self._moves.energy_unit)
        return self._chains.advance(levels, self._moves.rule, stride)
