"""From `anneal`'s problem and SciPy's linear constraints to a model."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._core.conversion import as_matrix, as_numbers
from ..._core.types import Array, Matrix
from ..polynomial import Polynomial
from ..quadratic import Quadratic
from .model import ConstrainedModel, Terms
from .space import ConstrainedSpace

LARGEST = 1e150  # of a coefficient, so that sums and weights cannot overflow


def constrained_space(problem: Any, constraints: Any) -> ConstrainedSpace:
    """`constraints` is what `scipy.optimize.milp` takes, on the problem's own variables."""
    if not isinstance(problem, Quadratic | Polynomial):
        raise TypeError(
            f"constraints need an Ising, a QUBO or a Polynomial, not a {type(problem).__name__}."
        )
    n, low = problem.n_variables, float(problem._low)
    # The problem's own come first, so that the moves keep them in preference to others.
    named = problem._own_constraints() | _named(constraints)
    parts = {name: _checked(each, name, n) for name, each in named.items()}
    nothing = sparse.csr_array((0, n)), np.empty(0), np.empty(0)
    matrices, lowers, uppers = zip(*parts.values() or [nothing], strict=True)
    A = matrices[0] if len(parts) < 2 else sparse.csr_array(sparse.vstack(matrices, format="csr"))
    linear, quadratic, offset, terms = _objective(problem)
    model = ConstrainedModel(
        low=np.full(n, low),
        high=np.ones(n),
        stride=np.full(n, 1 - low),
        linear=linear,
        quadratic=quadratic,
        offset=offset,
        terms=terms,
        A=A,
        lower=np.concatenate(lowers),
        upper=np.concatenate(uppers),
        soft_weight=np.full(A.shape[0], np.inf),
        soft_power=np.ones(A.shape[0], int),
        names=RowNames({name: len(part[1]) for name, part in parts.items()}),
    )
    return ConstrainedSpace(model, problem)


def on_free_variables(constraints: Any, clamps: Array) -> list[Any]:
    """What the constraints ask of the variables whose clamp is -1, once the rest are held."""
    free, held = np.flatnonzero(clamps < 0), clamps.clip(0)
    parts = [_checked(each, name, len(clamps)) for name, each in _named(constraints).items()]
    return [(A[:, free], lower - A @ held, upper - A @ held) for A, lower, upper in parts]


def _objective(problem: Quadratic | Polynomial) -> tuple[Array, Matrix, float, Terms]:
    """Orders up to two go in the matrix, whose fields the kernel keeps up to date."""
    n = problem.n_variables
    if isinstance(problem, Quadratic):
        return problem._linear, problem._quadratic, problem.offset, Terms.none(n)
    monomials = problem._monomials
    orders, values, variables = monomials.orders, monomials.coefficients, monomials.variables
    singles, pairs = monomials.starts[:-1][orders == 1], monomials.starts[:-1][orders == 2]
    linear = np.bincount(variables[singles], values[orders == 1], n).astype(np.float64)
    entries = values[orders == 2], (variables[pairs], variables[pairs + 1])
    entries_of_terms = np.ones(len(variables), int), variables, monomials.starts
    powers, higher = sparse.csr_array(entries_of_terms, shape=(len(orders), n)), orders > 2
    terms = Terms(powers[np.flatnonzero(higher)], values[higher], np.full(higher.sum(), -1))
    return linear, sparse.csr_array(entries, shape=(n, n)), float(values[orders == 0].sum()), terms


class RowNames:
    """Such as "row 3 of constraints[1]", made only when a message needs one."""

    def __init__(self, n_rows: dict[str, int]) -> None:
        self._parts, self._starts = [*n_rows], np.cumsum([0, *n_rows.values()])

    def __getitem__(self, row: int) -> str:
        part = np.searchsorted(self._starts, row, side="right") - 1
        return f"row {row - self._starts[part]} of {self._parts[part]}"


def _is_constraint(value: Any) -> bool:
    """Told by its attributes, as importing scipy.optimize takes longer than most searches."""
    return all(hasattr(value, name) for name in ("A", "lb", "ub"))


def _named(constraints: Any) -> dict[str, Any]:
    if not isinstance(constraints, list | tuple) or _is_triple(constraints):
        return {"constraints": constraints}
    return {f"constraints[{number}]": each for number, each in enumerate(constraints)}


def _is_triple(value: Any) -> bool:
    """Whether this is (A, lb, ub), and not three constraints."""
    if not isinstance(value, tuple) or len(value) != 3:
        return False
    last = value[2]
    return not (
        _is_constraint(last) or (isinstance(last, tuple) and not all(map(np.isscalar, last)))
    )


def _checked(constraint: Any, name: str, n_variables: int) -> tuple[Any, Array, Array]:
    if _is_constraint(constraint):
        constraint = constraint.A, constraint.lb, constraint.ub
    if not _is_triple(constraint):
        raise TypeError(
            f"{name} must be a scipy.optimize.LinearConstraint or a tuple (A, lb, ub), not a "
            f"{type(constraint).__name__}."
        )
    A, title = constraint[0], f"A of {name}"
    if not sparse.issparse(A):
        A = np.atleast_2d(as_numbers(A, title))
    elif A.ndim == 1:
        A = A.reshape(1, -1)
    if A.ndim != 2 or A.shape[1] != n_variables:
        raise ValueError(
            f"{title} must have a column for each of the {n_variables:,} variables, but it has "
            f"shape {A.shape}."
        )
    if sparse.issparse(A) and A.shape[0]:
        A = as_matrix(A, title, accept_sparse=True)
    A = sparse.csr_array(A, dtype=np.float64, copy=True)
    A.eliminate_zeros()
    if not (abs(A.data) < LARGEST).all():
        raise ValueError(f"{title} holds NaN, infinity or a value too large to add up.")
    lower, upper = (_bound(each, name, A.shape[0]) for each in constraint[1:])
    wrong = np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))
    if len(wrong):
        raise ValueError(
            f"Row {wrong[0]} of {name} has lb={lower[wrong[0]]} and ub={upper[wrong[0]]}, which "
            "no value meets."
        )
    return A, lower, upper


def _bound(values: Any, name: str, n_rows: int) -> Array:
    if values is None:
        raise ValueError(f"A bound of {name} is None. For no bound, give -np.inf or np.inf.")
    bound = as_numbers(values, f"A bound of {name}").astype(np.float64)
    if bound.shape not in ((), (1,), (n_rows,)):
        raise ValueError(f"lb and ub of {name} must each hold one value, or one for each row of A.")
    return np.broadcast_to(bound, n_rows)
