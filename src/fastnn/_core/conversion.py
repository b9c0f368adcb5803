"""From arrays, frames and sparse matrices as users hold them to floats that kernels can read."""

from typing import Any

import numpy as np
from scipy import sparse

from ._kernels.rows import is_row_major
from .dask_inputs import is_dask, refuse_dask
from .finite import refuse_out_of_range
from .frames import column_names, is_frame
from .types import Array, Data, Matrix

FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def _check_array(X: Data, **options: Any) -> Matrix:
    """scikit-learn's, imported late: it takes a second to load, and annealing does without it."""
    from sklearn.utils import check_array

    return check_array(X, **options)


def as_matrix(
    X: Data, name: str = "X", *, accept_sparse: bool = False, convert: bool = True
) -> Matrix:
    """Convert a table of numbers. float32 stays float32; anything else becomes float64."""
    if sparse.issparse(X):
        if not accept_sparse:
            raise TypeError(f"Sparse data was passed for {name}, but dense data is required.")
        return _as_csr(X, name, convert or X.dtype.kind not in "biu")
    if not convert and not is_dask(X):
        dtypes = {*X.dtypes} if hasattr(X, "iloc") and X.ndim == 2 else {getattr(X, "dtype", None)}
        plain = len(dtypes) == 1 and all(
            isinstance(d, np.dtype) and d.kind in "biuf" for d in dtypes
        )
        if plain and X.ndim == 2 and X.size and not np.ma.is_masked(X):
            return np.asarray(X)
    X = as_numbers(X, name)
    if X.ndim != 2 or not X.size:
        _check_array(X, input_name=name, ensure_all_finite=False)  # for its messages
    return X if is_row_major(X) else np.array(X, order="C")


def as_numbers(values: Data, name: str) -> Array:
    """Convert to floats, with NaN for missing values. Text is refused, even "1.5"."""
    if type(values) is np.ndarray and values.dtype in FLOATS:
        return values
    if is_dask(values):
        refuse_dask(values, f"The argument {name}")
    if is_frame(values):
        return (_pandas_as_numbers if hasattr(values, "iloc") else _arrow_as_numbers)(values, name)
    array = np.asarray(values)
    _refuse_non_numbers(array, name)
    if array.dtype.kind == "O":  # pandas' NA does not convert itself
        absent = np.fromiter((type(each).__name__ == "NAType" for each in array.flat), bool)
        array = np.where(absent.reshape(array.shape), np.nan, array)
    single = array.dtype.kind == "f" and array.itemsize == 4
    array = array.astype(np.float32 if single else np.float64, copy=False)
    return np.where(values.mask, np.nan, array) if np.ma.is_masked(values) else array


def _pandas_as_numbers(frame: Any, name: str) -> Array:
    dtypes = frame.dtypes.tolist()
    single = all(dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4 for dtype in dtypes)
    wanted = np.float32 if single else np.float64
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return np.asarray(frame.to_numpy(wanted))
    numbers = np.full(frame.shape, np.nan, wanted, order="F")
    for position, (label, column) in enumerate(frame.items()):
        present = column.notna().to_numpy()
        values = column[present].to_numpy()
        _refuse_non_numbers(values, f"Column {label!r} of {name}")
        numbers[present, position] = values
    return numbers


def _arrow_as_numbers(frame: Any, name: str) -> Array:
    """A polars frame or an Arrow table. Converted whole, it would turn dates into numbers."""
    labels = column_names(frame)
    if not labels or all(
        hasattr(dtype, "is_numeric") and dtype.is_numeric()
        for dtype in {*getattr(frame, "dtypes", [None])}
    ):
        return as_numbers(np.asarray(frame), name)
    columns = []
    for label in labels:
        title, values = f"Column {label!r} of {name}", np.asarray(frame[label])
        if values.ndim > 1 or (len(values) and isinstance(values[0], (np.ndarray, dict))):
            raise ValueError(f"{title} holds several values in each row. Give each a column.")
        columns.append(as_numbers(values, title))
    return np.column_stack(columns)


def _refuse_non_numbers(array: Array, name: str) -> None:
    kind = array.dtype.kind
    if kind == "O":
        held = set(map(type, array.flat))
        if any(issubclass(each, (str, bytes)) for each in held):
            kind = "U"
        elif any(hasattr(each, "isoformat") or hasattr(each, "total_seconds") for each in held):
            kind = "M"
    if kind in "UST":
        raise ValueError(
            f"{name} holds text, and fastnn does not convert a string to a number. "
            "Encode it, convert it or drop it first."
        )
    if kind in "mM":
        raise ValueError(f"{name} holds dates or times. Convert them to numbers first.")
    if kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")


def _as_csr(X: Any, name: str, convert: bool) -> Matrix:
    if X.format in ("csr", "csc"):  # SciPy's own routines trust these arrays too
        n_outer, n_inner = (
            (X.shape if X.format == "csr" else X.shape[::-1]) if X.ndim == 2 else (1, *X.shape)
        )
        used = X.indices[: X.indptr[-1]]
        if (
            len(X.indptr) != n_outer + 1
            or X.indptr[0] != 0
            or np.any(np.diff(X.indptr) < 0)
            or X.indptr[-1] > min(len(X.indices), len(X.data))
            or (len(used) and not 0 <= used.min() <= used.max() < n_inner)
        ):
            raise ValueError(
                f"The sparse matrix {name} is malformed: its indices are out of range."
            )
    if X.dtype.kind == "b" and not getattr(X, "has_canonical_format", True):
        X = X.copy()
        X.sum_duplicates()  # True entered twice is True; as floats it would be 2
    # Duplicate entries are added up, which narrow integers could not hold.
    convert = convert or not getattr(X, "has_canonical_format", False)
    dtype = (np.float64, np.float32) if convert else None
    X = X.astype(np.float64) if convert and X.dtype.kind in "biu" else X
    X = X.tocsr() if X.ndim == 2 and X.dtype in FLOATS else X
    clean = X.format == "csr" and X.ndim == 2 and min(X.shape) and X.dtype in FLOATS
    if not (clean and np.isfinite(X.data).all()):  # check_array is slow, and has the messages
        X = _check_array(X, accept_sparse="csr", dtype=dtype, input_name=name)
    if X.shape[1] >= 2**31:
        raise ValueError(f"{name} has {X.shape[1]:,} columns; the limit is 2**31 - 1.")
    if not (X.has_canonical_format and X.data.flags.c_contiguous and len(X.data) == X.nnz):
        X = X.copy()
        X.sum_duplicates()
    return X


def in_dtype(X: Matrix, dtype: Any) -> Matrix:
    """Kernels convert dense rows as they read them, but not sparse ones."""
    if isinstance(X, np.ndarray) or X.dtype == dtype:
        return X
    with np.errstate(over="ignore"):
        converted = X.astype(dtype)
    if not np.isfinite(converted.data).all():
        refuse_out_of_range(X, dtype)
    return converted
