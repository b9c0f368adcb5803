"""From data as users hold it to arrays that kernels can trust."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from ._kernels.rows import all_finite, is_row_major
from .frames import check_columns, column_names, header, is_frame
from .types import Array, Data, Matrix

_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


class NoWeightError(ValueError):
    """Every row has zero weight. `fit` refuses that, and `partial_fit` skips the batch."""


def _check_array(X: Data, **options: Any) -> Matrix:
    """scikit-learn's, imported late: it takes a second to load, and annealing does without it."""
    from sklearn.utils import check_array

    return check_array(X, **options)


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
                if not allow_nan or _first(np.isinf, X):
                    refuse_non_finite(X, allow_nan=allow_nan, columns=column_names(frame))
            return X
        X = as_matrix(X, accept_sparse=accept_sparse, convert=convert)
        check_columns(estimator, X, reset)
    if finite and isinstance(X, np.ndarray) and not all_finite(X):
        refuse_non_finite(X)
    return X


def is_dask(values: Data) -> bool:
    """Whether this is a Dask collection. It does not import Dask."""
    return (
        type(values) is not np.ndarray
        and hasattr(type(values), "__dask_graph__")
        and values.__dask_graph__() is not None  # xarray has the method whatever it holds
    )


def refuse_dask(values: Data, subject: str) -> NoReturn:
    raise TypeError(
        f"{subject} cannot take a Dask {type(values).__name__}, and will not load it. Dask arrays "
        "work in fit for SOM(algorithm='batch'), RBF networks with solver='lstsq' and a number of "
        "centres, and MLPs with a whole-batch solver such as 'lbfgs', 'rprop' or 'lm'; and in "
        "every predict and transform. Otherwise call .compute() first, or use a memory map."
    )


def gathered(values: Data, name: str = "y") -> Data:
    """Targets and weights are narrow, so those on Dask are brought here.

    They are computed apart from X, so their rows must come in the same order every time.
    """
    if not is_dask(values):
        return values
    computed = values.compute()
    if not same_values(np.asarray(computed), np.asarray(values.compute())):
        refuse_changing_rows(name)
    return computed


def same_values(first: Array, second: Array) -> bool:
    """Up to the rounding of sums that were added in another order."""
    if first.shape != second.shape or first.dtype.kind != "f" or not first.size:
        kind = str if first.dtype.kind == "O" else first.dtype  # missing objects equal nothing
        return np.array_equal(first.astype(kind, copy=False), second.astype(kind, copy=False))
    with np.errstate(all="ignore"):
        first, second = np.nan_to_num(first), np.nan_to_num(second)
        size = np.abs(first) + np.median(np.abs(first), axis=0)
        return bool((np.abs(first - second) <= 1e3 * np.finfo(first.dtype).eps * size).all())


def refuse_changing_rows(name: str) -> NoReturn:
    raise ValueError(
        f"The rows of {name} change each time that Dask computes it, as they do after a merge or a "
        "shuffle, so rows and their targets cannot be paired. Call persist() on the data frame "
        "first, and take X, y and any weights from the persisted frame."
    )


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
    if type(values) is np.ndarray and values.dtype in _FLOATS:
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
    X = X.tocsr() if X.ndim == 2 and X.dtype in _FLOATS else X
    clean = X.format == "csr" and X.ndim == 2 and min(X.shape) and X.dtype in _FLOATS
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


def column_range(X: Matrix) -> tuple[Array, Array]:
    """Each column's least and greatest value."""
    if isinstance(X, np.ndarray):
        return X.min(0), X.max(0)
    return X.min(0).toarray().ravel(), X.max(0).toarray().ravel()


def has_missing(X: Matrix) -> bool:
    """Whether checked rows hold NaN. Infinity is refused."""
    if not isinstance(X, np.ndarray) or all_finite(X):
        return False
    if _first(np.isinf, X):
        refuse_non_finite(X, allow_nan=True)
    return True


def _first(test: Callable[[Array], Array], table: Array) -> tuple[int, int] | None:
    """The row and column where the test first holds, found a block at a time."""
    step = max(1, 2**20 // table.shape[1])
    for start in range(0, len(table), step):
        if (found := test(table[start : start + step])).any():
            row, column = divmod(int(found.argmax()), table.shape[1])
            return start + row, column
    return None


def refuse_non_finite(
    values: Array, name: str = "X", *, allow_nan: bool = False, columns: Sequence[str] = ()
) -> NoReturn:
    """Raise the error that points to the first NaN or infinity, which must exist."""
    table = values.reshape(len(values), -1)
    row, column = _first(np.isinf if allow_nan else lambda v: ~np.isfinite(v), table) or (0, 0)
    found = "NaN" if np.isnan(table[row, column]) else "infinity"
    label = f" ({columns[column]!r})" if columns and columns[column] != str(column) else ""
    raise ValueError(
        f"Input {name} contains {found}, first at row {row}, column {column}{label}. "
        "Impute or drop such values."
    ) from None


def refuse_out_of_range(X: Matrix, dtype: Any, allow_nan: bool = False) -> NoReturn:
    """Name the reason why a kernel turned checked rows down."""
    if allow_nan:
        has_missing(X)
    elif isinstance(X, np.ndarray) and not all_finite(X):
        refuse_non_finite(X)
    raise ValueError(f"X has values too large for this {dtype} model.") from None


def as_binary(X: Matrix, binarize: float | None) -> Matrix:
    """Checked rows as zeros and ones: above the threshold, or else as they already are."""
    values = X.data if sparse.issparse(X) else X
    if binarize is None:
        for block in np.array_split(values, 1 + values.size // 2**20):
            if (other := block[(block != 0) & (block != 1)]).size:
                refuse_non_binary(values, other)
        return X
    if values is X and not all_finite(X):
        refuse_non_finite(X)
    ones = (values > binarize).astype(X.dtype)
    if values is X:
        return ones
    if binarize < 0:
        raise ValueError("A negative binarize would fill sparse X with ones; pass it dense.")
    return sparse.csr_array((ones, X.indices, X.indptr), X.shape)


def refuse_non_binary(X: Array, others: Array) -> NoReturn:
    """`others` are some of the values in X that are not binary."""
    if not np.isfinite(others).all():
        refuse_non_finite(X)
    raise ValueError(
        f"X must be binary, but it contains {others[0]:g}. To count values above a threshold as 1, "
        "set the `binarize` parameter to that threshold."
    )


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
