"""The column names and types of pandas, polars, Arrow and xarray tables. It imports none."""

from typing import Any

import numpy as np

from .types import Data


def is_frame(X: Data) -> bool:
    return hasattr(type(X), "columns")


def header(X: Data) -> Any:
    """A frame with the columns of X, if X names them."""
    if is_frame(X):
        if hasattr(type(X), "collect"):
            raise TypeError(f"A {type(X).__name__} has no rows yet. Call .collect() on it first.")
        return X
    if hasattr(type(X), "dims") and getattr(X, "ndim", 0) > 1 and X.dims[-1] in X.indexes:
        return X[(0,) * (X.ndim - 2)][:1].to_pandas()  # xarray, with a coordinate for its columns
    return None


def column_names(X: Data) -> list[str]:
    """Empty if X has none."""
    frame = header(X)
    if frame is None:
        return []
    return [
        *map(str, frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
    ]


def column_kinds(X: Data) -> set[str]:
    """NumPy's letters for the kinds of value in a frame or an array, such as "b" for booleans."""
    if not is_frame(X):
        return {getattr(getattr(X, "dtype", None), "kind", "O")}
    if hasattr(X, "iloc"):
        return {dtype.kind for dtype in X.dtypes}
    return {np.asarray(X[name][:0]).dtype.kind for name in column_names(X)}


def check_columns(estimator: Any, X: Data, reset: bool) -> None:
    """Record the width and the column names of a frame or an array, or compare them."""
    if reset and type(X) is np.ndarray:
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_, estimator._other_column_names = X.shape[1], []
        return
    named = hasattr(estimator, "feature_names_in_")
    if not (reset or named or is_frame(X)) and X.shape[1] == estimator.n_features_in_:
        return
    from sklearn.utils.validation import validate_data  # late: annealing does without it

    try:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    except ValueError as error:
        if named and _is_reordered(names := column_names(X), [*estimator.feature_names_in_]):
            error.args = (f"{error}{_first_difference(names, estimator.feature_names_in_)}",)
        raise
    if reset:
        names = column_names(X)
        # scikit-learn compares only names that are strings, but numbered columns get reordered too.
        estimator._other_column_names = [] if hasattr(estimator, "feature_names_in_") else names
        _check_parameter_columns(estimator, names)
    elif (known := estimator._other_column_names) and _is_reordered(
        names := column_names(X), known
    ):
        raise ValueError(
            "The columns of X must be in the same order as they were in fit. "
            + _first_difference(names, known)
        )


def _check_parameter_columns(estimator: Any, names: list[str]) -> None:
    """A parameter that names its columns, such as a frame of centres, must agree with X."""
    for parameter in estimator._parameter_names() if names else ():
        value: Any = getattr(estimator, parameter, None)
        for part in value[:2] if isinstance(value, (tuple, list)) else [value]:
            if not hasattr(part, "shape") or isinstance(part, np.ndarray):
                continue
            is_series = hasattr(part, "iloc") and part.ndim == 1
            given = [*map(str, part.index)] if is_series else column_names(part)
            # Columns that are merely numbered say nothing about which feature is which.
            both_named = not is_series and not any(map(_is_numbered, (given, names)))
            differs = both_named and len(given) == len(names) and given != names
            if differs or _is_reordered(given, names):
                raise ValueError(
                    f"{parameter} must have the columns of X, in the same order. "
                    + _first_difference(given, names)
                )


def _is_numbered(names: list[str]) -> bool:
    return all(name.removeprefix("column_").isdecimal() for name in names)


def _is_reordered(names: list[str], known: list[str]) -> bool:
    return names != known and sorted(names) == sorted(known)


def _first_difference(names: list[str], known: Any) -> str:
    place = next(i for i, name in enumerate(names) if name != known[i])
    return f"Column {place} is {names[place]!r}, where {known[place]!r} was expected."
