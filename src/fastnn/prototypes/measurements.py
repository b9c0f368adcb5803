"""Rows whose values each have a standard error: how they are checked, matched and averaged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.chunks import map_chunks, whole_rows
from .._core.conversion import as_matrix, as_numbers
from .._core.dask_inputs import gathered, is_dask
from .._core.frames import check_columns, column_names, header
from .._core.inputs import check_rows
from .._core.memory import require_memory
from .._core.threads import team_for
from .._core.types import Array, Data, Matrix
from ._kernels import chi_squared
from .codebook import Prototypes
from .map_state import MapState
from .metric import scaled_metric

GAUGED_ROWS = 1024  # enough to tell a column's usual error and its spread
VAGUE = 5  # times the usual error, beyond which a value may be left out of the start

Kernel = Callable[[Array, Array, Rows, Rows, Team], Array]
nearest: Kernel = chi_squared.nearest


def memberships(weights: Array, factors: Array, rows: Rows, errors: Rows, team: Team) -> Array:
    require_memory(
        len(rows) * len(weights) * weights.itemsize,
        "A table of every row's share in every unit",
        "Pass fewer rows at a time.",
    )
    return chi_squared.memberships(weights, factors, rows, errors, team)


def check_values(estimator: Any, X: Data, reset: bool = False) -> Matrix:
    """`check_rows`, but a frame too may hold infinity, which its error can mark as missing."""
    if (frame := header(X)) is None:
        return check_rows(estimator, X, reset=reset, accept_sparse=True, finite=False)
    check_columns(estimator, frame, reset)
    return as_matrix(X, accept_sparse=True)


def check_errors(errors: Data, X: Data) -> Array:
    """The errors as a matrix in the shape of X."""
    names, known = column_names(errors), column_names(X)
    if hasattr(errors, "iloc") and errors.ndim == 1:
        names = [*map(str, errors.index)]
    if names != known and sorted(names) == sorted(known):
        raise ValueError("errors must have the columns of X in the same order.")
    array = as_numbers(gathered(errors, "errors"), "errors")
    try:
        return np.require(np.broadcast_to(array, np.shape(X)), None, ["C", "A"])
    except ValueError:
        raise ValueError(
            f"errors has shape {array.shape}, but X has shape {np.shape(X)}. Give an error for "
            "each value, one for each feature, a column with one for each row, or one number."
        ) from None


def require_euclidean(metric: str) -> None:
    if metric != "euclidean":
        raise ValueError(f"errors need metric='euclidean', not {metric!r}.")


def _term_factors(model: MapState) -> Array:
    """The user's feature weights. Dividing by the errors takes the place of any scaling."""
    factors, scaled = model.prototypes.feature_weights, scaled_metric(model.scaling)[0]
    if factors is None:
        return np.ones(model.n_features)
    return factors if scaled is None else factors / np.where(scaled > 0, scaled, 1)


def _run(
    kernel: Kernel, prototypes: Prototypes, factors: Array, rows: Rows, errors: Array, team: Team
) -> Array:
    try:
        return kernel(prototypes.weights, factors, rows, Rows(errors), team)
    except FloatingPointError:
        X = rows.X.toarray() if sparse.issparse(rows.X) else rows.X
        wrong = np.isfinite(errors) & ~np.isnan(X) & (np.isinf(X) | (errors <= 0))
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            f"Values must be finite and errors positive, but row {row}, column {column} is "
            f"{X[row, column]} with an error of {errors[row, column]}. A NaN or infinite error "
            "marks a value as missing."
        ) from None


def match(
    kernel: Kernel, model: MapState, X: Matrix, errors: Array, n_threads: int | None
) -> Array:
    """Run `nearest` or `memberships` on checked rows; lazily, on a Dask array."""
    require_euclidean(model.prototypes.metric)
    if is_dask(X):
        both = whole_rows(np.hstack([X, errors])).rechunk({0: X.chunks[0]})
        example = _match_chunk(np.ones((1, both.shape[1])), kernel, model)
        return map_chunks(both, example, _match_chunk, kernel, model)  # type: ignore[no-any-return]
    prototypes = model.prototypes
    with team_for(n_threads, 2 * prototypes.work(X.shape[0])) as team:
        return _run(kernel, prototypes, _term_factors(model), prototypes.rows(X), errors, team)


def _match_chunk(both: Array, kernel: Kernel, model: MapState) -> Array:
    X, errors = map(as_matrix, np.hsplit(both, 2))
    return match(kernel, model, X, errors, 1)


def look_up(estimator: Any, kernel: Kernel, X: Data, errors: Data) -> Array:
    """`match`, for the rows and errors as the user holds them."""
    model = estimator._fitted()
    if is_dask(X):
        X = rows = whole_rows(X, measure=True)
        check_rows(estimator, np.ones((1, X.shape[1])))
    else:
        rows = check_values(estimator, X)
    if not (is_dask(X) and is_dask(errors) and errors.shape == X.shape):
        errors = check_errors(errors, X)
    return match(kernel, model, rows, errors, estimator.n_threads)


def _winner_sums(
    rows: Rows, team: Team, prototypes: Prototypes, factors: Array, usual: Array
) -> Array:
    errors, origin = rows.targets, prototypes.codebook.origin.astype(np.float64)
    winners = _run(nearest, prototypes, factors, rows, errors, team)
    return chi_squared.winner_sums(winners, len(prototypes), origin, usual, rows, Rows(errors))


class Measurements:
    """Training rows with their errors.

    `reliable` is the data without its missing values, and without those whose error is far above
    the usual one and wider than the column's spread. The start and the scaling, which know nothing
    of errors, see only that.
    """

    def __init__(self, data: Blocks, errors: Array) -> None:
        self.data = replace(data, targets=errors)  # as targets, they follow their rows to a worker
        picks = np.arange(0, len(data), -(-len(data) // GAUGED_ROWS))
        values, gauged = data.take(picks), errors[picks].astype(np.float64)
        gauged[~(np.isfinite(values) & np.isfinite(gauged) & (gauged > 0))] = np.nan
        unseen = np.isnan(gauged).all(axis=0)
        gauged[:, unseen], values[:, unseen] = 1, 0
        # The lower quartile, since most of a column may be placeholders with huge errors.
        self.usual = np.nanquantile(gauged, 0.25, axis=0, method="lower")
        spread = np.nanstd(np.where(gauged <= self.usual, values, np.nan), axis=0, dtype=np.float64)
        limit = np.where(unseen, np.inf, np.maximum(VAGUE * self.usual, spread))
        kept, self.reliable = np.isfinite(errors) & (errors <= limit), data
        if not kept.all():
            X = data.X.toarray() if sparse.issparse(data.X) else data.X
            self.reliable = replace(data, X=np.where(kept, X, X.dtype.type(np.nan)))

    def winner_sums(
        self, model: MapState, prototypes: Prototypes, fence: Array | None, team: Team
    ) -> Array:
        """For a batch epoch: each value goes to its row's chi-squared winner, by its precision."""
        self.data.fence = fence
        state = prototypes, _term_factors(model), self.usual
        return np.asarray(self.data.total(_winner_sums, *state, team=team))
