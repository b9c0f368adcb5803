"""A constrained problem as it was posed. Answers are judged by this, not by the kernel's sums."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..._core.types import Array, Matrix

# A row may miss its bounds by rounding alone: by this share of its smallest coefficient, as in
# 0.1 + 0.2 <= 0.3, plus this share of the largest sum that it can have.
OF_SMALLEST, OF_LARGEST = 1e-9, 1e-13
WHOLE_TOLERANCE = 0.01  # the most for rows of whole numbers, whose sums are exact
NAMED_ROWS = 5  # in the warning that no read is feasible


@dataclass(frozen=True)
class Terms:
    """Products of variables, each of which adds to the objective (row -1) or to a constraint."""

    powers: Any  # a CSR array of shape (n_terms, n_variables), with no empty row
    coefficients: Array
    rows: Array

    @classmethod
    def none(cls, n_variables: int) -> Self:
        return cls(sparse.csr_array((0, n_variables), dtype=int), np.empty(0), np.empty(0, int))

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """Where each term starts in a list of variables, and the list. A square has two places."""
        starts = np.r_[0, np.cumsum(self.powers.data)][self.powers.indptr]
        return starts, np.repeat(self.powers.indices, self.powers.data)

    def sums(self, states: Array, n_rows: int, *, sizes: bool = False) -> Array:
        """For each state, the objective's sum and then each row's; with `sizes`, without signs."""
        sums = np.zeros((len(states), n_rows + 1))
        if len(self.rows):
            starts, variables = self.factors
            for total, state in zip(sums, states, strict=True):
                values = self.coefficients * np.multiply.reduceat(state[variables], starts[:-1])
                total[:] = np.bincount(self.rows + 1, abs(values) if sizes else values, n_rows + 1)
        return sums


@dataclass(frozen=True)
class ConstrainedModel:
    """Minimise linear . x + x' quadratic x + terms + offset, with lower <= A x + terms <= upper.

    Each variable goes from `low` to `high` in steps of `stride`, which is 2 for a spin. A row whose
    `soft_weight` is finite may be broken, and then adds weight * excess ** power to the energy.
    """

    low: Array
    high: Array
    stride: Array
    linear: Array
    quadratic: Matrix
    offset: float
    terms: Terms
    A: Any  # a CSR array, with no stored zeros
    lower: Array
    upper: Array
    soft_weight: Array
    soft_power: Array
    names: Any  # gives a row's name for its number, for messages

    @property
    def is_hard(self) -> Array:
        return np.asarray(np.isinf(self.soft_weight))

    @property
    def has_linear_objective(self) -> bool:
        """Whether there is an objective, and no product of two variables in it."""
        n_squares = np.count_nonzero(self.quadratic.diagonal())
        coupled = np.count_nonzero(self._pairs) > n_squares or (self.terms.rows < 0).any()
        return not coupled and bool(n_squares or self.linear.any())

    @property
    def _pairs(self) -> Array:
        pairs: Any = self.quadratic
        return np.asarray(pairs.ravel() if isinstance(pairs, np.ndarray) else pairs.data)

    @cached_property
    def _coefficient_sizes(self) -> tuple[Array, Array]:
        """The row and the absolute value of every coefficient in a constraint."""
        own = (self.terms.rows >= 0) & (self.terms.coefficients != 0)
        rows = np.r_[rows_of_entries(self.A), self.terms.rows[own]]
        return rows, np.abs(np.r_[self.A.data, self.terms.coefficients[own]])

    @cached_property
    def units(self) -> Array:
        """The mean size of each row's coefficients, which makes rows comparable."""
        (rows, sizes), n_rows = self._coefficient_sizes, len(self.lower)
        counts = np.bincount(rows, minlength=n_rows)
        return np.where(counts, np.bincount(rows, sizes, n_rows) / np.maximum(counts, 1), 1.0)

    @cached_property
    def tolerances(self) -> Array:
        (rows, sizes), n_rows = self._coefficient_sizes, len(self.lower)
        smallest = self.units.copy()
        np.minimum.at(smallest, rows, sizes)
        reach = np.maximum(abs(self.low), abs(self.high))
        largest = abs(self.A) @ reach + self.terms.sums(reach[None], n_rows, sizes=True)[0, 1:]
        tolerances = OF_SMALLEST * smallest + OF_LARGEST * largest
        whole = np.bincount(rows, sizes != np.rint(sizes), n_rows) == 0
        return np.asarray(np.where(whole, np.minimum(tolerances, WHOLE_TOLERANCE), tolerances))

    def small_coefficient(self) -> float:
        """The size that a tenth of the objective's coefficients are under, or 0 if it has none."""
        products = self.terms.coefficients[self.terms.rows < 0]
        sizes = abs(np.r_[self.linear, self._pairs, products, self.soft_weight[~self.is_hard]])
        sizes = sizes[sizes > 0]
        return float(np.partition(sizes, len(sizes) // 10)[len(sizes) // 10]) if len(sizes) else 0.0

    def totals(self, states: Array) -> Array:
        """Each row's left side, of shape (n_states, n_rows)."""
        x = states.astype(np.float64)
        return np.asarray((self.A @ x.T).T + self.terms.sums(x, len(self.lower))[:, 1:])

    def excesses(self, states: Array) -> Array:
        """How far each row is outside its bounds: exactly 0 if it holds."""
        totals = self.totals(states)
        excesses = np.maximum(self.lower - totals, totals - self.upper)
        return np.where(excesses > self.tolerances, excesses, 0)

    def violations(self, states: Array) -> Array:
        return np.asarray((self.excesses(states) / self.units)[:, self.is_hard].sum(axis=1))

    def energies(self, states: Array) -> Array:
        """The objective, with what the soft rows add."""
        x, soft = states.astype(np.float64), ~self.is_hard
        energies = (x * (self.linear + (self.quadratic @ x.T).T)).sum(axis=1) + self.offset
        energies += self.terms.sums(x, len(self.lower))[:, 0]
        if soft.any():
            excesses = self.excesses(states)[:, soft]
            energies += (self.soft_weight[soft] * excesses ** self.soft_power[soft]).sum(axis=1)
        return np.asarray(energies)

    def explain_infeasible(self, state: Array) -> str:
        totals = self.totals(state[None])[0]
        shares = self.excesses(state[None])[0] * self.is_hard / self.units
        n_broken = np.count_nonzero(shares)
        worst = [
            f"{self.names[row]} is {totals[row]:.12g}, but must be "
            + _wanted(self.lower[row], self.upper[row], totals[row])
            for row in np.argsort(-shares, kind="stable")[: min(n_broken, NAMED_ROWS)]
        ]
        return (
            f"No read is feasible, so none is an answer. The nearest breaks {n_broken:,} of "
            f"{np.count_nonzero(self.is_hard):,} constraints. The worst: {'; '.join(worst)}. "
            "The constraints may contradict each other, or the search may need more time."
        )


def _wanted(lower: float, upper: float, total: float) -> str:
    if lower == upper:
        return f"{lower:.12g}"
    return f"at least {lower:.12g}" if total < lower else f"at most {upper:.12g}"


def rows_of_entries(matrix: Any) -> Array:
    """The row of each stored entry of a CSR array."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
