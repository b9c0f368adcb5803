"""What tours and assignments share: states that are permutations, and moves that keep them so."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core._kernels.team import Team
from .._core.types import Array, Data
from ._kernels.permutations import PermutationChains, random_orders
from .problem import Problem
from .schedules import Schedule
from .spaces import SearchSpace

TAIL_SHARE = 0.03  # of the sweeps, for each factor of e in a tail; the main range has 1 in all


@dataclass(frozen=True)
class PermutationMoves:
    """The moves of a kernel's chains, on the `arrays` that it reads."""

    kernel: Callable[..., PermutationChains]
    arrays: Any
    precise_arrays: Any  # for the descent: exact, or in float64
    rule: str
    energy_unit: float = 1.0
    coarse_above = math.inf

    @property
    def work(self) -> float:
        return float(self.arrays.work)

    def chains(
        self, orders: Array, team: Team, seed: int, first_chain: int, coarse: bool, ungrouped: bool
    ) -> PermutationChains:
        return self.kernel(self.arrays, orders, team, seed, first_chain)

    def descend(self, orders: Array, team: Team) -> Array:
        chains = self.kernel(self.precise_arrays, orders, team)
        chains.descend()
        orders[:] = chains.states()
        return orders


class PermutationSpace(SearchSpace):
    """A state is a flattened n by n matrix, and its row has the column of the 1 in each line."""

    by_column = False  # whether the row has instead the line of the 1 in each column

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n = problem, math.isqrt(problem.n_variables)

    @property
    def n_variables(self) -> int:
        return self.n**2

    def random_rows(self, n_reads: int, seed: int, first_read: int) -> Array:
        return random_orders(n_reads, self.n, seed, first_read)

    def to_rows(self, initial_states: Data) -> Array:
        """A state that is no permutation gives the one that keeps most of its ones."""
        grids = self.problem._checked(initial_states, "initial_states").reshape(-1, self.n, self.n)
        grids = grids.transpose(0, 2, 1) if self.by_column else grids
        rows = np.ascontiguousarray(grids.argmax(axis=2), np.int32)
        for read in np.flatnonzero(~are_permutations(grids)):
            from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

            rows[read] = linear_sum_assignment(grids[read], maximize=True)[1]
        return rows

    def to_states(self, rows: Array) -> Array:
        states = np.zeros((len(rows), self.n**2), np.int8)
        each, chosen = np.arange(self.n), rows.astype(np.intp)
        ones = chosen * self.n + each if self.by_column else each * self.n + chosen
        np.put_along_axis(states, ones, 1, axis=1)
        return states


def are_permutations(grids: Array) -> Array:
    """Of matrices of zeros and ones, of shape (n_states, n, n)."""
    return np.asarray(((grids.sum(axis=1) == 1) & (grids.sum(axis=2) == 1)).all(axis=1))


def fall_through(first: float, hot: float, cold: float, last: float) -> Schedule:
    """Most sweeps go from `hot` to `cold`. A few reach rarer scales, if those lie outside."""
    cold = min(cold, hot)
    temperatures = np.array([max(first, hot), hot, cold, min(last, cold)])
    shares = -TAIL_SHARE * np.diff(np.log(temperatures))
    shares[1] = 1
    progress = np.append(0, shares.cumsum())
    distinct = np.append(True, shares > 0)
    return Schedule(temperatures[distinct], progress[distinct] / progress[-1])
