"""How a `Polynomial` is annealed: by single flips, as a quadratic energy is."""

import math
from dataclasses import dataclass

import numpy as np

from .._core._kernels.team import Team
from .._core.threads import ALONE
from .._core.types import Array, Data
from ._kernels.chains import random_states
from ._kernels.polynomial import PolynomialChains
from .monomials import Fields, Monomials
from .moves import Moves
from .problem import Problem
from .schedules import Schedule, barriers_of, schedule_past
from .spaces import SearchSpace

MINIMA = 16  # whose barriers set the temperatures: one bundle of chains


@dataclass(frozen=True)
class PolynomialFlips:
    fields: Fields
    rule: str
    energy_unit = 1.0
    coarse_above = math.inf

    @property
    def work(self) -> float:
        fields = self.fields
        return fields.others.size + fields.coefficients.size + 20.0 * len(fields.bounds)

    def chains(
        self, spins: Array, team: Team, seed: int, first_chain: int, coarse: bool, ungrouped: bool
    ) -> PolynomialChains:
        return PolynomialChains(self.fields, spins, team, seed, first_chain, ungrouped)

    def descend(self, spins: Array, team: Team) -> Array:
        chains = PolynomialChains(self.fields, spins, team)
        chains.descend()
        spins[:] = chains.states()
        return spins


class PolynomialSpace(SearchSpace):
    """Its rows are int8 spins."""

    def __init__(self, problem: Problem, monomials: Monomials) -> None:
        self.monomials, self.fields = monomials, monomials.fields(problem._low)
        self.problem = problem

    @property
    def n_variables(self) -> int:
        return self.problem.n_variables

    def schedule(self, n_sweeps: float) -> Schedule:
        chains = PolynomialChains(self.fields, self.random_rows(MINIMA, 0, 0), ALONE)
        chains.descend()
        rises = chains.rises()
        rises[rises <= self.fields.roundings[:, None]] = 0
        barriers = barriers_of(rises, float(self.fields.bounds.max()), self._share_a_term)
        return schedule_past(barriers, n_sweeps)

    def _share_a_term(self, among: Array) -> Array:
        variables, orders = self.monomials.variables, self.monomials.orders
        terms, chosen = np.repeat(np.arange(len(orders)), orders), np.isin(variables, among)
        shared = np.bincount(terms, chosen)[terms] > 1
        return np.isin(among, variables[shared])

    def moves(self, rule: str, coldest: float, n_reads: int) -> Moves:
        return PolynomialFlips(self.fields, rule)

    def random_rows(self, n_reads: int, seed: int, first_read: int) -> Array:
        return random_states(n_reads, self.n_variables, seed, first_read)

    def to_rows(self, initial_states: Data) -> Array:
        states = np.atleast_2d(self.problem._checked(initial_states, "initial_states"))
        return np.ascontiguousarray(2 * (states > 0) - 1, np.int8)

    def to_states(self, rows: Array) -> Array:
        return self.problem._from_spins(rows)

    def energies(self, rows: Array) -> Array:
        return self.monomials.energies(self.to_states(rows))
