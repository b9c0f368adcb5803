"""Ridge regression from sums over the rows, in steps that are short enough for Ctrl-C."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .._core.types import Array
from ._kernels.tridiagonal import tridiagonalize

PENALTIES = np.logspace(-12, 1, 53)  # what "auto" tries, as shares of the largest eigenvalue
FREEDOM_COST = 1.2  # counting each degree of freedom more than once curbs a lean to overfitting
BLOCK = 256  # rows or columns in one call of LAPACK


class NormalEquations(NamedTuple):
    """Weighted sums over the rows, of inputs a and targets t. The last input is 1."""

    inputs: Array  # a'a
    cross: Array  # a't
    squares: Array  # the diagonal of t't


def solve_positive(matrix: Array, shift: float, right: Array) -> Array:
    """Solve (matrix + shift I) x = right, by Cholesky's method on a block of columns at a time.

    Where rounding has left the matrix short of positive definite, the shift grows until it is.
    """
    n, lower = len(matrix), np.zeros(matrix.shape)
    try:
        for start in range(0, n, BLOCK):
            stop = min(start + BLOCK, n)
            block = matrix[start:, start:stop] - lower[start:, :start] @ lower[start:stop, :start].T
            square = block[: stop - start] + shift * np.eye(stop - start)
            corner = lower[start:stop, start:stop] = np.linalg.cholesky(square)
            if stop < n:
                lower[stop:, start:stop] = linalg.solve_triangular(
                    corner, block[BLOCK:].T, lower=True, check_finite=False
                ).T
    except np.linalg.LinAlgError:
        rounding = np.finfo(float).eps * (np.abs(matrix).max() or 1)
        return solve_positive(matrix, max(10 * shift, rounding), right)
    return np.asarray(linalg.cho_solve((lower.T, False), right, check_finite=False))


def without(basis: Array, values: Array) -> Array:
    """The part of each column that is orthogonal to an orthonormal basis."""
    return np.asarray(values - basis @ (basis.T @ values)) if basis.size else values


def projected(basis: Array, matrix: Array, along: float = 0.0) -> Array:
    """A symmetric matrix `without` the basis on both sides. The basis's eigenvalue is `along`."""
    if not basis.size:
        return matrix
    image = matrix @ basis
    image -= basis @ (basis.T @ image + along * np.eye(basis.shape[1])) / 2
    change = np.c_[basis, image] @ np.c_[image, basis].T
    return np.asarray(np.subtract(matrix, change, out=change))


class Tridiagonal:
    """A symmetric matrix as Q T Q', so that each penalty costs only a tridiagonal solve."""

    def __init__(self, matrix: Array) -> None:
        matrix = np.array(matrix, order="C")
        self.diagonal, self.below, self.factors = tridiagonalize(matrix)
        self.reflectors = np.asfortranarray(matrix.T[1:, :-1])
        self.eigenvalues = self.diagonal
        if len(matrix) > 1:
            self.eigenvalues = lapack.dsterf(self.diagonal, self.below)[0]

    def rotated(self, values: Array, back: bool = False) -> Array:
        """Q' values, or Q values to go `back`."""
        values, way = np.array(values, order="F"), "N" if back else "T"
        for start in range(0, values.shape[1] if len(values) > 1 else 0, BLOCK):
            part = values[1:, start : start + BLOCK]
            workspace = (
                64 * part.shape[1] + 4160 if part.shape[1] > 8 else 8
            )  # to work in blocks or not
            part[:] = lapack.dormqr("L", way, self.reflectors, self.factors, part, workspace)[0]
        return values

    def solve(self, penalty: float, right: Array) -> Array:
        """(T + penalty I)^-1 right."""
        if len(right) == 1:
            return np.asarray(right / (self.diagonal + penalty))
        return np.asarray(lapack.dptsv(self.diagonal + penalty, self.below, right)[2])

    def explained(self, penalty: float, right: Array) -> Array:
        """By how much the solution for each column lowers its squared error."""
        coef = self.solve(penalty, right)
        return np.asarray(np.einsum("ij,ij->j", coef, right + penalty * coef))


def _cross_validated(
    matrix: Array, right: Array, squares: Array, freedom: float, floor: float, shared: bool
) -> tuple[Array, Array]:
    """The solution, and each output's penalty, by generalised cross-validation."""
    form = Tridiagonal(matrix)
    values, right = form.eigenvalues, form.rotated(right)
    tried = np.maximum(PENALTIES * values.max(), max(floor, -2 * values.min()))
    judged = right
    if shared and right.shape[1] > len(right):  # fewer columns with the same sum of squared errors
        spreads, axes = np.linalg.eigh(right @ right.T)
        judged = axes * np.sqrt(np.maximum(spreads, 0))
    explained = np.array([form.explained(penalty, judged) for penalty in tried])
    if shared:
        squares, explained = squares.sum(keepdims=True), explained.sum(axis=1, keepdims=True)
    errors = np.maximum(squares - explained, squares * floor / max(values.sum(), floor) / 4)
    values = np.maximum(values, 0)
    left = freedom - FREEDOM_COST * (values / (values + tried[:, None])).sum(axis=1)
    scores = errors / np.maximum(left, 1e-9)[:, None] ** 2
    penalties = np.broadcast_to(tried[scores.argmin(axis=0)], right.shape[1])
    for penalty in np.unique(penalties):
        right[:, penalties == penalty] = form.solve(penalty, right[:, penalties == penalty])
    return form.rotated(right, back=True), penalties


def least_squares(
    sums: NormalEquations,
    constraints: Array,
    n_rows: float,
    alpha: float | None,
    precision: float,
    shared: bool,
) -> tuple[Array, Array]:
    """Return a row of weights per input, and each output's penalty.

    The first inputs, one for each row of `constraints`, are penalised, and their weights are
    orthogonal to its orthonormal columns. Without an `alpha` each output picks its own, unless it
    is `shared`. `precision` is that of the sums.
    """
    n_units, weight = len(constraints), sums.inputs[-1, -1]
    units, free = slice(n_units), slice(n_units, None)
    # Take out what the free inputs explain. For an intercept alone, this centres the others.
    spreads, axes = np.linalg.eigh(sums.inputs[free, free])
    real = spreads > 4 * precision * spreads.sum()
    whiten = axes[:, real] / np.sqrt(spreads[real])
    of_units, of_targets = whiten.T @ sums.inputs[free, units], whiten.T @ sums.cross[free]
    matrix = projected(constraints, sums.inputs[units, units] - of_units.T @ of_units)
    right = without(constraints, sums.cross[units] - of_units.T @ of_targets)

    # Smaller eigenvalues are rounding.
    floor = 4 * precision * (sums.inputs.diagonal()[units].sum() or weight)
    variance = max(matrix.trace(), floor) / (n_units * weight)
    if alpha is None:
        squares = np.maximum(sums.squares - (of_targets**2).sum(axis=0), 0)
        coef, penalties = _cross_validated(
            matrix, right, squares, n_rows - real.sum(), floor, shared
        )
        alphas = penalties / variance
    else:
        coef = solve_positive(matrix, max(alpha * variance, floor), right)
        alphas = np.full(right.shape[1], float(alpha))
    coef = without(constraints, coef)
    return np.vstack([coef, whiten @ (of_targets - of_units @ coef)]), alphas
