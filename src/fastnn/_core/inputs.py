"""The checks that a model makes of its rows and their weights."""

from typing import Any

import numpy as np

from ._kernels.rows import all_finite, is_row_major
from .conversion import as_matrix, as_numbers
from .dask_inputs import gathered, is_dask, refuse_dask
from .finite import first_where, refuse_non_finite
from .frames import check_columns, column_names, header
from .types import Array, Data, Matrix


class NoWeightError(ValueError):
    """Every row has zero weight. `fit` refuses that, and `partial_fit` skips the batch."""


def check_rows(
    estimator: Any,
    X: Data,
    *,
    reset: bool = False,
    accept_sparse: bool = False,
    finite: bool = True,
    convert: bool = True,
) -> Matrix:
    """Return X as float32 or float64, dense with contiguous rows or canonical CSR.

    `reset` records its width and column names; otherwise they must match the recorded ones.
    A caller that passes `finite=False` deals with NaN and infinity in dense rows itself.
    With `convert=False`, booleans and integers stay as they are, and so does the memory order.
    """
    fitted = vars(estimator)
    if (
        type(X) is not np.ndarray
        or reset
        or not is_row_major(X)
        or X.shape[1] != fitted["n_features_in_"]
        or "feature_names_in_" in fitted
        or not len(X)
    ):
        if is_dask(X):
            refuse_dask(X, f"This method of {type(estimator).__name__}")
        # Names go first, since a missing column is the cause of whatever else is wrong.
        if type(X) is not np.ndarray and (frame := header(X)) is not None:
            check_columns(estimator, frame, reset)
            X = as_matrix(X, accept_sparse=accept_sparse, convert=convert)
            # The column of a bad value can be named only here, whatever `finite` is.
            if X.dtype.kind == "f" and not (all_finite(X) if convert else np.isfinite(X).all()):
                allow_nan = not finite and estimator.__sklearn_tags__().input_tags.allow_nan
                if not allow_nan or first_where(np.isinf, X):
                    refuse_non_finite(X, allow_nan=allow_nan, columns=column_names(frame))
            return X
        X = as_matrix(X, accept_sparse=accept_sparse, convert=convert)
        check_columns(estimator, X, reset)
    if finite and isinstance(X, np.ndarray) and not all_finite(X):
        refuse_non_finite(X)
    return X


def column_range(X: Matrix) -> tuple[Array, Array]:
    """Each column's least and greatest value."""
    if isinstance(X, np.ndarray):
        return X.min(0), X.max(0)
    return X.min(0).toarray().ravel(), X.max(0).toarray().ravel()


def require_same_length(n_rows: int, values: Array, name: str) -> None:
    if values.ndim == 0 or len(values) != n_rows:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: X has {n_rows} rows, "
            f"but {name} has shape {values.shape}."
        )


def check_weights(sample_weight: Data, n_rows: int, name: str = "sample_weight") -> Array | None:
    if sample_weight is None:
        return None
    weights = as_numbers(gathered(sample_weight, name), name)
    weights = np.full(n_rows, weights, float) if weights.ndim == 0 else np.array(weights, float)
    require_same_length(n_rows, weights, name)
    if weights.ndim != 1:
        raise ValueError(f"{name} must be 1D, with one weight per row.")
    if not np.isfinite(weights).all():
        refuse_non_finite(weights, name)
    if weights.min() < 0:
        raise ValueError(f"Negative values in {name} are not allowed.")
    if not weights.any():
        raise NoWeightError(f"All of {name} is zero: at least one weight must be positive.")
    return weights
