"""Quadratic energies of binary variables, in their two forms."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from .._core import params
from .._core.threads import ALONE
from .._core.types import Array, Data, Matrix
from ._kernels.energies import energies
from .couplings import Hamiltonian, per_unit, square_matrix, without_diagonal
from .problem import Problem

FEW_VARIABLES = 32  # these are swept sooner than SciPy can build a sparse matrix of them


class Quadratic(Problem):
    """linear . v + v' quadratic v + offset, where each variable is `_low` or 1."""

    _derived: ClassVar[tuple[str, ...]] = "_linear", "_quadratic", "_offset", "_hamiltonian"

    def __init__(self, linear: Data, quadratic: Data, offset: float, name: str) -> None:
        params.check(type(self).__name__, locals(), {"offset": params.number()})
        self._quadratic = square_matrix(quadratic, name)
        self._linear, self._offset = per_unit(linear, self.n_variables, "h"), float(offset)

    @property
    def n_variables(self) -> int:
        return int(self._quadratic.shape[0])

    @property
    def offset(self) -> float:
        return self._offset

    def _energies(self, states: Array) -> Array:
        rows = np.ascontiguousarray(states)
        return energies(self._quadratic, self._linear, rows, ALONE) + self._offset

    def to_ising(self) -> "Ising":
        """Return the Ising problem that has the same energies, with s = 2x - 1."""
        raise NotImplementedError

    @cached_property
    def _hamiltonian(self) -> Hamiltonian:
        if isinstance(self._quadratic, np.ndarray):
            weights, biases = self._dense_couplings()
            if len(weights) > FEW_VARIABLES and np.count_nonzero(weights) < weights.size / 4:
                weights = sparse.csr_array(weights)
            return Hamiltonian(weights, biases)
        ising = self.to_ising()
        return Hamiltonian(without_diagonal(ising.J + ising.J.T), ising.h)

    def _dense_couplings(self) -> tuple[Array, Array]:
        """The weights and biases of the spins. `to_ising` would copy the matrix three times more,
        which takes longer than a short run."""
        weights = self._quadratic + self._quadratic.T
        np.fill_diagonal(weights, 0)
        if self._low:
            return weights, self._linear
        weights /= 4
        return weights, self._quadratic.diagonal() / 2 + weights.sum(axis=1)


def _row_and_column_sums(matrix: Matrix) -> Array:
    return np.asarray(matrix.sum(axis=0) + matrix.sum(axis=1))


class Ising(Quadratic):
    """The energy h·s + sᵀJs + offset, of spins that are -1 or 1.

    Parameters
    ----------
    h : array-like of shape (n,), float or None
    J : {array-like, sparse matrix} of shape (n, n)
        Taken exactly as given: a symmetric matrix counts each pair twice, and a triangular one
        once. A sparse one stays sparse.
    offset : float, default=0.0

    Examples
    --------
    >>> from fastnn import Ising
    >>> Ising([1, 0], [[0, -2], [0, 0]]).energy([-1, -1])
    -3.0
    """

    _saved_arguments = "h", "J", "offset"
    _low = -1

    def __init__(self, h: Data, J: Data, offset: float = 0.0) -> None:
        super().__init__(h, J, offset, "J")

    @property
    def h(self) -> Array:
        return self._linear

    @property
    def J(self) -> Matrix:
        return self._quadratic

    def to_ising(self) -> "Ising":
        """Return this problem."""
        return self

    def to_qubo(self) -> "QUBO":
        """Return the QUBO that has the same energies, with x = (s + 1) / 2."""
        pairs = without_diagonal(self.J)
        diagonal = 2 * self.h - 2 * _row_and_column_sums(pairs)
        Q = 4 * pairs + (sparse.diags(diagonal) if sparse.issparse(pairs) else np.diag(diagonal))
        return QUBO(Q, self.offset + self.J.sum() - self.h.sum())


class QUBO(Quadratic):
    """The energy xᵀQx + offset, of variables that are 0 or 1.

    Parameters
    ----------
    Q : {array-like, sparse matrix} of shape (n, n)
        Taken exactly as given. Its diagonal holds the linear terms.
    offset : float, default=0.0

    Examples
    --------
    >>> from fastnn import QUBO
    >>> QUBO([[-1, 3], [0, -1]]).to_ising().energy([1, -1])
    -1.0
    """

    _saved_arguments: ClassVar[tuple[str, ...]] = "Q", "offset"
    _low = 0

    def __init__(self, Q: Data, offset: float = 0.0) -> None:
        super().__init__(None, Q, offset, "Q")

    @property
    def Q(self) -> Matrix:
        return self._quadratic

    def to_ising(self) -> Ising:
        """Return the Ising problem that has the same energies, with s = 2x - 1."""
        pairs, diagonal = without_diagonal(self.Q), self.Q.diagonal()
        h = diagonal / 2 + _row_and_column_sums(pairs) / 4
        return Ising(h, pairs / 4, self.offset + diagonal.sum() / 2 + pairs.sum() / 4)

    def to_qubo(self) -> "QUBO":
        """Return this problem."""
        return self
