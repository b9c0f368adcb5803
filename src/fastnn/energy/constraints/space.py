"""A constrained model's moves and temperatures, for the annealing driver."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._core._kernels.team import Team
from ..._core.threads import ALONE
from ..._core.types import Array, Data
from .._kernels.chains import random_states
from .._kernels.constrained import ConstrainedChains
from ..schedules import Schedule
from ..spaces import SearchSpace
from .layout import Layout
from .model import ConstrainedModel

PROBES = 1000  # moves whose sizes set the temperatures
# The first temperature over a move's usual change, and the last over a small one. They were tuned
# on knapsacks, rosters, set covers, and linear and quadratic assignments.
HOT, COLD = 0.2, 0.05
FIRST_WEIGHT = 0.3  # of a usual change, for a row broken by its unit: weights rise sooner than fall
# Coefficients this many times smaller than a small change get a colder tail, in which a given fall
# takes this share of the sweeps that it takes in the main range.
OWN_SCALE, TAIL_SHARE = 30, 0.3


@dataclass(frozen=True)
class CompoundMoves:
    """Moves that keep groups whole and mend other rows, at weights that each chain adapts."""

    layout: Layout
    rule: str
    first_weight: float
    coldest: float
    energy_unit = 1.0
    coarse_above = math.inf

    @property
    def work(self) -> float:
        return self.layout.work

    def chains(
        self, spins: Array, team: Team, seed: int, first_chain: int, coarse: bool, ungrouped: bool
    ) -> ConstrainedChains:
        return ConstrainedChains(self.layout, spins, team, seed, first_chain, self.first_weight)

    def descend(self, spins: Array, team: Team) -> Array:
        chains = ConstrainedChains(self.layout, spins, team, 0, 0, self.first_weight)
        chains.descend(self.coldest)
        spins[:] = chains.states()
        return spins


class ConstrainedSpace(SearchSpace):
    """Its rows are the states themselves. With a `problem`, that checks them and sums energies."""

    def __init__(self, model: ConstrainedModel, problem: Any = None) -> None:
        self.model, self.problem, self.layout = model, problem, Layout(model)
        self.dtype = np.int8 if max(-model.low.min(), model.high.max()) < 128 else np.int64

    @property
    def n_variables(self) -> int:
        return len(self.model.low)

    @cached_property
    def _scales(self) -> tuple[float, float]:
        """A usual change of the objective in one move, and a small one."""
        chains = ConstrainedChains(self.layout, self.random_rows(1, 0, 0), ALONE, 0, 0, 1.0)
        changes = abs(np.r_[chains.try_moves(PROBES, 1)[:, 0], chains.try_moves(PROBES, 2)[:, 0]])
        changes = np.sort(changes[changes > 1e-12 * changes.max()])
        if not len(changes):
            return 1.0, 1.0
        usual = float(changes.mean())
        return usual, min(usual, float(changes[len(changes) // 20]))

    def schedule(self, n_sweeps: float) -> Schedule:
        usual, small = self._scales
        hot, cold = HOT * usual, COLD * small
        # Near a minimum, large terms may cancel and leave the smallest to decide, as in (x - 1e6)².
        coldest = COLD * self.model.small_coefficient()
        if not 0 < coldest < cold / OWN_SCALE:
            return Schedule(np.array([hot, cold]), np.array([0.0, 1.0]))
        main, tail = math.log(hot / cold), TAIL_SHARE * math.log(cold / coldest)
        return Schedule(np.array([hot, cold, coldest]), np.array([0, main / (main + tail), 1]))

    def moves(self, rule: str, coldest: float, n_reads: int) -> CompoundMoves:
        return CompoundMoves(self.layout, rule, FIRST_WEIGHT * self._scales[0], coldest)

    def random_rows(self, n_reads: int, seed: int, first_read: int) -> Array:
        """Each variable at one of its bounds. The chains mend the groups."""
        on = random_states(n_reads, self.n_variables, seed, first_read) > 0
        return np.where(on, self.layout.high, self.layout.low).astype(self.dtype)

    def to_rows(self, initial_states: Data) -> Array:
        if self.problem is not None:
            initial_states = self.problem._checked(initial_states, "initial_states")
        rows = np.clip(np.atleast_2d(initial_states), self.layout.low, self.layout.high)
        return np.asarray(rows, self.dtype)

    def to_states(self, rows: Array) -> Array:
        return rows

    def energies(self, rows: Array) -> Array:
        if self.problem is None:
            return self.model.energies(rows)
        return np.asarray(self.problem._energies(rows))

    def violations(self, rows: Array) -> Array:
        return self.model.violations(rows)

    def explain_infeasible(self, row: Array) -> str:
        return self.model.explain_infeasible(row)
