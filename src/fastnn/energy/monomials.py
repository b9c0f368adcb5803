"""The terms of a polynomial, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.memory import require_memory
from .._core.types import Array
from ._kernels.products import sum_products


@dataclass(frozen=True)
class Monomials:
    """Term t is coefficients[t] times the product of variables[starts[t] : starts[t + 1]].

    Terms are distinct and sorted by order, and a constant is a term of no variables.
    """

    starts: Array  # int64
    variables: Array  # int32
    coefficients: Array
    n_variables: int

    @classmethod
    def merged(cls, orders: Array, variables: Array, coefficients: Array, n_variables: int) -> Self:
        """From terms in any order. Each has its variables in turn, ascending and distinct."""
        given = cls(np.append(0, orders.cumsum()), variables, coefficients, n_variables)
        sizes, members, sums = [np.zeros(1, np.int64)], [np.empty(0, np.int32)], [np.empty(0)]
        for table, values in given.by_order():
            ranks = np.lexsort(table.T[::-1]) if table.size else np.arange(len(table))
            table, values = table[ranks], values[ranks]
            firsts = np.flatnonzero(np.append(True, (table[1:] != table[:-1]).any(axis=1)))
            totals = np.add.reduceat(values, firsts)
            table = table[firsts[totals != 0]]
            sizes.append(np.full(len(table), table.shape[1]))
            members.append(table.ravel().astype(np.int32))
            sums.append(totals[totals != 0])
        starts = np.concatenate(sizes).cumsum()
        return cls(starts, np.concatenate(members), np.concatenate(sums), n_variables)

    @property
    def orders(self) -> Array:
        return np.diff(self.starts)

    def by_order(self) -> Iterator[tuple[Array, Array]]:
        """For each order, a table with a term's variables in each row, and the coefficients."""
        orders = self.orders
        for order in np.flatnonzero(np.bincount(orders)):
            terms = np.flatnonzero(orders == order)
            places = self.starts[terms, None] + np.arange(order)
            yield self.variables[places], self.coefficients[terms]

    def energies(self, states: Array) -> Array:
        rows = np.ascontiguousarray(states)
        return sum_products(self.starts, self.variables, self.coefficients, rows)

    def spins_as_bits(self) -> Self:
        """Put 2x - 1 for each variable, and multiply out."""
        parts = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))]
        for table, values in self.by_order():
            order = table.shape[1]
            subsets = (np.arange(2**order)[:, None] >> np.arange(order)) & 1
            sizes, chosen = subsets.sum(axis=1), table[:, subsets.nonzero()[1]]
            products = np.outer(values, 2.0**sizes * (-1.0) ** (order - sizes))
            parts.append((np.tile(sizes, len(table)), chosen.ravel(), products.ravel()))
        orders, variables, coefficients = map(np.concatenate, zip(*parts, strict=True))
        return self.merged(orders, variables, coefficients, self.n_variables)

    def fields(self, low: int) -> "Fields":
        """For variables that are `low` or 1."""
        n, orders = self.n_variables, self.orders
        by_variable = self.variables.argsort(kind="stable")
        owners = self.variables[by_variable]
        terms = np.repeat(np.arange(len(orders)), orders)[by_variable]
        sizes, coefficients = orders[terms], self.coefficients[terms]
        require_memory(25.0 * sizes.sum(), "Annealing this polynomial", "Use lower orders.")
        skipped = np.repeat(self.starts[terms] - (sizes.cumsum() - sizes), sizes)
        members = self.variables[np.arange(len(skipped)) + skipped]
        others = members[members != np.repeat(owners, sizes)]
        firsts = np.flatnonzero(np.diff(owners, prepend=-1) | np.diff(sizes, prepend=-1))
        runs = np.column_stack([sizes[firsts] - 1, np.diff(firsts, append=len(owners))])
        first_runs = owners[firsts].searchsorted(np.arange(n + 1))
        bounds = np.bincount(owners, abs(coefficients), n).astype(np.float64)
        roundings = np.finfo(float).eps * np.bincount(owners, minlength=n) * bounds
        return Fields(low, first_runs, runs, others, coefficients, bounds, roundings)


@dataclass(frozen=True)
class Fields:
    """The terms of each variable's field, as `FieldTerms` in _kernels/polynomial.pxd has them."""

    low: int
    first_runs: Array
    runs: Array
    others: Array
    coefficients: Array
    bounds: Array  # on the size of each field
    roundings: Array
