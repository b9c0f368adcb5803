"""What a kind of problem supplies, to be annealed by the one driver.

`anneal` takes a `SearchSpace`, or a problem whose `_search_space()` returns one. The driver adds
rounds, `max_time`, `target_energy`, `verbose`, `executor` and Ctrl-C.

    states  (n_reads, n_variables)  as users give and get them
    rows    (n_reads, any)          as the chains hold them, in any dtype: spins, or a permutation
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .._core._kernels.team import Team
from .._core.types import Array, Data
from ._kernels.chains import random_states
from ._kernels.crossover import cross
from .moves import Moves, SingleFlips
from .quadratic import Quadratic
from .schedules import Schedule, automatic_schedule

MANY_SWEEPS = 1e6  # what the temperatures are chosen for when a time limit sets the sweeps


class SearchSpace(ABC):
    """A problem's states, moves and temperatures. Executors pickle it."""

    @property
    @abstractmethod
    def n_variables(self) -> int:
        """The length of a state."""

    @abstractmethod
    def schedule(self, n_sweeps: float) -> Schedule:
        """The temperatures, unless the user gives some."""

    @abstractmethod
    def moves(self, rule: str, coldest: float, n_reads: int) -> Moves:
        """For reads that go no colder than this."""

    @abstractmethod
    def random_rows(self, n_reads: int, seed: int, first_read: int) -> Array:
        """Starts that depend on the seed and on each read's number alone."""

    @abstractmethod
    def to_rows(self, initial_states: Data) -> Array:
        """Check the user's one or several states. The result is 2-D."""

    @abstractmethod
    def to_states(self, rows: Array) -> Array:
        """Called once, for the result."""

    @abstractmethod
    def energies(self, rows: Array) -> Array:
        """The objective alone, in float64."""

    def timed_schedule(self) -> Schedule:
        """The temperatures when a time limit sets the sweeps."""
        return self.schedule(MANY_SWEEPS)

    def violations(self, rows: Array) -> Array:
        """How far each is from feasible: exactly 0 if it is. Reads sort by this, then by energy."""
        return np.zeros(len(rows))

    def crossover(self, rows: Array, donors: Array, team: Team) -> Array | None:
        """New rows, each no worse for the parts it took from its donor. None if there is no way."""
        return None

    def explain_infeasible(self, row: Array) -> str:
        """The warning, if even this best row is not feasible."""
        return "No read is feasible."


@dataclass(frozen=True)
class QuadraticSpace(SearchSpace):
    """An `Ising` or a `QUBO` under single flips. Its rows are int8 spins."""

    problem: Quadratic

    @property
    def n_variables(self) -> int:
        return self.problem.n_variables

    def schedule(self, n_sweeps: float) -> Schedule:
        return automatic_schedule(self.problem._hamiltonian, n_sweeps)

    def timed_schedule(self) -> Schedule:
        """A sweep of dense couplings costs in proportion to its flips, so hot ones are made few."""
        schedule = super().timed_schedule()
        if self.problem._hamiltonian.has_few_neighbours or schedule.progress is None:
            return schedule
        return Schedule(schedule.temperatures, schedule.progress**2)

    def moves(self, rule: str, coldest: float, n_reads: int) -> Moves:
        return SingleFlips.for_minima(self.problem, rule, coldest, n_reads)

    def random_rows(self, n_reads: int, seed: int, first_read: int) -> Array:
        return random_states(n_reads, self.n_variables, seed, first_read)

    def to_rows(self, initial_states: Data) -> Array:
        states = np.atleast_2d(self.problem._checked(initial_states, "initial_states"))
        return np.where(states > 0, np.int8(1), np.int8(-1))

    def to_states(self, rows: Array) -> Array:
        return self.problem._from_spins(rows)

    def energies(self, rows: Array) -> Array:
        return self.problem._energies(self.to_states(rows))

    def crossover(self, rows: Array, donors: Array, team: Team) -> Array | None:
        hamiltonian = self.problem._hamiltonian
        if not hamiltonian.has_few_neighbours:  # then all the differences are one cluster
            return None
        rows = rows.copy()
        cross(hamiltonian.weights, hamiltonian.biases, rows, donors, team)
        return rows


def is_problem(value: object) -> bool:
    return isinstance(value, Quadratic | SearchSpace) or hasattr(value, "_search_space")


def space_of(problem: object) -> SearchSpace:
    if hasattr(problem, "_search_space"):
        problem = problem._search_space()
    if isinstance(problem, Quadratic):
        return QuadraticSpace(problem)
    assert isinstance(problem, SearchSpace)
    return problem
