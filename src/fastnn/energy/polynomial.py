"""Energies with terms of any order."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from .._core import params
from .._core.memory import require_memory
from .._core.types import Array
from .couplings import per_unit
from .monomials import Monomials
from .polynomial_space import PolynomialSpace
from .problem import Problem

MOST_VARIABLES = 2**31 - 1  # the kernels number them in int32
RULES = {
    "terms": params.instance_of(Mapping, "a dict from tuples of variables to coefficients"),
    "vartype": params.one_of("binary", "spin"),
    "n_variables": params.NONE | params.integer(1, MOST_VARIABLES),
}


class Polynomial(Problem):
    """A sum of terms, each a coefficient times the product of any number of variables.

    Parameters
    ----------
    terms : dict
        ``{(i, j, k, ...): coefficient}``, with variables numbered from 0. The empty tuple gives a
        constant. Terms of the same variables add up.
    vartype : {"binary", "spin"}, default="binary"
        Whether variables are 0 or 1, or -1 or 1.
    n_variables : int, optional
        By default, as many as the highest number in `terms` needs.

    Examples
    --------
    >>> from fastnn import Polynomial, anneal
    >>> result = anneal(Polynomial({(0, 1, 2): -3, (0,): 1, (2, 3): 1}), random_state=0)
    >>> result.best_state.tolist(), result.best_energy
    ([1, 1, 1, 0], -2.0)
    """

    _saved_arguments = "terms", "vartype", "n_variables"
    _derived = "_monomials", "_low"

    def __init__(
        self,
        terms: Mapping[Any, float],
        vartype: str = "binary",
        n_variables: int | None = None,
    ) -> None:
        params.check("Polynomial", locals(), RULES)
        self._low = -1 if vartype == "spin" else 0
        coefficients = per_unit(list(terms.values()), len(terms), "terms")
        orders, variables = _read_keys(terms)
        n = _count_variables(variables, n_variables)
        pairs = np.repeat(np.arange(len(orders)), orders) * n + variables
        pairs, powers = np.unique(pairs, return_counts=True)
        if self._low:  # the square of a spin is 1, while that of a bit is the bit
            pairs = pairs[powers % 2 == 1]
        orders = np.bincount(pairs // n, minlength=len(orders))
        self._monomials = Monomials.merged(orders, pairs % n, coefficients, n)

    @property
    def n_variables(self) -> int:
        return self._monomials.n_variables

    @property
    def vartype(self) -> str:
        return "spin" if self._low else "binary"

    @property
    def terms(self) -> dict[tuple[int, ...], float]:
        """A new dict, in which like terms are merged and each tuple is sorted."""
        return {
            tuple(variables): coefficient
            for table, coefficients in self._monomials.by_order()
            for variables, coefficient in zip(table.tolist(), coefficients.tolist(), strict=True)
        }

    def to_binary(self) -> "Polynomial":
        """Return the binary polynomial that has the same energies, with x = (s + 1) / 2.

        A term of k spins becomes 2**k terms.
        """
        if not self._low:
            return self
        orders = np.minimum(self._monomials.orders, 100)  # far too many already
        size = float((2.0**orders * (40 * orders + 40)).sum())
        require_memory(size, "This polynomial's binary form", "Keep it in spins.")
        binary = Polynomial({}, "binary", self.n_variables)
        binary._monomials = self._monomials.spins_as_bits()
        return binary

    def _energies(self, states: Array) -> Array:
        return self._monomials.energies(states)

    def _search_space(self) -> PolynomialSpace:
        return PolynomialSpace(self, self._monomials)


def _read_keys(terms: Iterable[Any]) -> tuple[Array, Array]:
    """How many variables each term names, and all of them in turn."""
    try:
        orders = np.fromiter(map(len, terms), np.int64)
        variables = np.array([*chain.from_iterable(terms)] or np.empty(0, int))
        numbered = variables.dtype.kind in "iu" and variables.ndim == 1
    except (TypeError, ValueError):
        numbered = False
    if not numbered or not ((variables >= 0) & (variables < MOST_VARIABLES)).all():
        raise ValueError(
            "Each key of terms must be a tuple of variables, numbered from 0, such as (0, 2, 5). "
            "For variables with other labels, use fastnn.dimod.PolynomialSampler."
        )
    return orders, variables.astype(np.int64)


def _count_variables(variables: Array, n_variables: int | None) -> int:
    needed = int(variables.max()) + 1 if variables.size else 0
    if n_variables is None and not needed:
        raise ValueError("terms must name at least one variable.")
    if n_variables is not None and n_variables < needed:
        raise ValueError(f"terms name variable {needed - 1}, but n_variables is {n_variables}.")
    return int(n_variables or needed)
