"""QUBOs whose valid states are permutation matrices."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from .._core.memory import require_memory
from .._core.threads import single_threaded_blas
from .._core.types import Array, Data, Matrix
from ..energy.couplings import per_unit, square_matrix
from ..energy.permutations import are_permutations
from ..energy.quadratic import QUBO
from .answer import Answer, one_state

VALUES_PER_BLOCK = 2**20  # of states whose energies are summed together
BYTES_PER_COUPLING = 100  # at the peak, while the QUBO is built and prepared for annealing


class PermutationProblem(QUBO):
    """For a state X of shape (n, n), the energy is the sum of X * (left @ X @ right.T), plus a
    constant, plus `penalty` times each row's and column's squared difference from a sum of 1.

    `anneal` moves among permutations and needs no matrix Q, so that is built only if it is used.
    """

    _derived = *QUBO._derived, "_n", "_factors"
    _line_names: ClassVar[tuple[str, str]]  # what a row and a column of X stand for
    _ones_name: ClassVar[str]
    _n: int
    penalty: float

    @cached_property
    def _factors(self) -> tuple[Array, Array, float]:
        """The left and right matrices, and the constant."""
        raise NotImplementedError

    def _solutions(self, grids: Array) -> Array:
        raise NotImplementedError

    def _values(self, solutions: Array) -> Array:
        raise NotImplementedError

    @property
    def n_variables(self) -> int:
        return self._n**2

    @cached_property
    def _quadratic(self) -> Matrix:
        n, (left, right, _) = self._n, self._factors
        count = float(np.count_nonzero(left)) * float(np.count_nonzero(right)) + n**3
        require_memory(
            BYTES_PER_COUPLING * count,
            f"The QUBO of {self.n_variables:,} variables",
            "Give the problem itself to anneal, which needs none.",
        )
        same, pairs = sparse.identity(n), np.triu(np.ones((n, n)), 1)
        clashes = sparse.kron(same, pairs, "csr") + sparse.kron(pairs, same, "csr")
        Q = sparse.kron(sparse.coo_array(left), sparse.coo_array(right), "csr")
        return square_matrix(Q + 2 * self.penalty * (clashes - sparse.identity(n * n)), "Q")

    @cached_property
    def _linear(self) -> Array:  # type: ignore[override]
        return per_unit(None, self.n_variables, "h")

    @cached_property
    def _offset(self) -> float:  # type: ignore[override]
        return self._factors[2] + 2 * self._n * self.penalty

    def to_qubo(self) -> QUBO:
        """Return a plain `QUBO` with the same energies, which `anneal` takes by single flips."""
        return QUBO(self.Q, self.offset)

    def _own_constraints(self) -> dict[str, Any]:
        same, ones = sparse.identity(self._n), np.ones((1, self._n))
        sums = sparse.kron(same, ones, "csr"), sparse.kron(ones, same, "csr")
        return {
            f"the {self._ones_name} per {name.lower()}": (A, 1, 1)
            for name, A in zip(self._line_names, sums, strict=True)
        }

    def _energies(self, states: Array) -> Array:
        energies, step = np.empty(len(states)), 1 + VALUES_PER_BLOCK // self.n_variables
        for first in range(0, len(states), step):
            grids = states[first : first + step].reshape(-1, self._n, self._n)
            valid, block = are_permutations(grids), energies[first : first + step]
            block[valid] = self._values(self._solutions(grids[valid]))
            if not valid.all():
                block[~valid] = self._penalised(grids[~valid].astype(np.float64))
        return energies

    def _penalised(self, grids: Array) -> Any:
        left, right, constant = self._factors
        with single_threaded_blas(2 * self._n * grids.size):
            costs = (grids * (left @ grids @ right.T)).sum(axis=(1, 2))
        misses = (grids.sum(axis=1) - 1) ** 2 + (grids.sum(axis=2) - 1) ** 2
        return costs + constant + self.penalty * misses.sum(axis=1)

    def _decode(self, state: Data) -> Answer:
        values = one_state(self, state)
        if isinstance(values, Answer):
            return values
        grid = values.reshape(self._n, self._n)
        for name, counts in zip(self._line_names, (grid.sum(1), grid.sum(0)), strict=True):
            if (wrong := np.flatnonzero(counts != 1)).size:
                reason = f"{name} {wrong[0]} has {counts[wrong[0]]} {self._ones_name}."
                return Answer(False, None, np.nan, reason)
        solutions = self._solutions(grid[None])
        return Answer(True, solutions[0], float(self._values(solutions)[0]))

    def encode(self, solution: Data) -> Array:
        """Return the state that `decode` reads as this solution, for `initial_states`.

        Parameters
        ----------
        solution : array-like of int, of shape (n,)

        Returns
        -------
        ndarray of int8, of shape (n * n,)
        """
        order, n = np.asarray(solution), self._n
        if order.shape != (n,) or not np.array_equal(np.sort(order), np.arange(n)):
            raise ValueError(f"solution must list each of 0 to {n - 1} once.")
        return self._grid(np.eye(n, dtype=np.int8)[order.astype(int)]).ravel()

    def _grid(self, chosen: Array) -> Array:
        """X, from a matrix whose rows mark the entries of a solution."""
        return chosen
