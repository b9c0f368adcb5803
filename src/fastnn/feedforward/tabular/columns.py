"""Reading a table column by column, as numbers or as categories. It imports no frame library."""

import datetime
import numbers
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from ..._core.dask_inputs import is_dask, refuse_dask
from ..._core.frames import check_columns, column_names, header, is_frame
from ..._core.types import Array, Data

FEW_ROWS = 32  # a frame this short is read faster as Python objects than by its own methods
_NUMBERS = (numbers.Real, Decimal, np.bool_)
_PLAIN_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64}
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Categories(NamedTuple):
    """Row i has `levels[codes[i]]`. A level is text, a number, or None for a missing value."""

    codes: Array
    levels: list[Any]


class UserTable:
    """The user's X: a pandas, polars or Arrow frame, an array, or a list of rows. Nothing is copied
    until a column is asked for."""

    def __init__(self, estimator: Any, X: Data, reset: bool) -> None:
        if sparse.issparse(X):
            raise TypeError("Sparse data was passed for X, but dense data is required.")
        if is_dask(X):
            refuse_dask(X, f"This method of {type(estimator).__name__}")
        frame = None if type(X) is np.ndarray else header(X)
        self.names = [] if frame is None else column_names(frame)
        self.data = X.to_pandas() if hasattr(type(X), "column_names") else X  # Arrow
        if not is_frame(self.data):
            self.data = _as_array(X)
        if 0 in self.data.shape or len(self.data.shape) != 2:
            if len(self.data.shape) == 1 and len(self.data):
                raise ValueError(
                    "Expected a 2D table for X, got a 1D array instead. Reshape your data: "
                    "frame[[name]] or array.reshape(-1, 1) for one column, [row] for one row."
                )
            shown = self.data if self.data.shape == () else np.empty(self.data.shape)
            check_array(shown, dtype=None, input_name="X")  # for its messages
        known = getattr(estimator, "feature_names_in_", None)
        if reset or known is None or self.names != known.tolist():
            check_columns(estimator, self.data if frame is None else frame, reset)
        self.n_rows, self.n_columns = self.data.shape
        self._cells: list[Sequence[Any]] | None = None
        if not reset and self.n_rows <= FEW_ROWS and is_frame(self.data):
            by_row = self.data.to_numpy(object).tolist() if self._is_pandas else self.data.rows()
            self._cells = list(zip(*by_row, strict=True))

    @property
    def _is_pandas(self) -> bool:
        return hasattr(type(self.data), "iloc")

    @property
    def matrix(self) -> Array | None:
        """The whole table, if kernels can read it where it lies."""
        readable = isinstance(self.data, np.ndarray) and self.data.flags.aligned
        return self.data if readable and self.data.dtype in (np.float32, np.float64) else None

    def is_declared_categorical(self, column: int) -> bool:
        if isinstance(self.data, np.ndarray):
            return False
        return type(self._series[column].dtype).__name__ in (
            "CategoricalDtype",
            "Categorical",
            "Enum",
        )

    def read(self, column: int) -> Array | Categories:
        """Numbers, with NaN for missing values, if its type is numeric; otherwise categories."""
        if self._cells is not None:
            return self._from_objects(self._cells[column], column)
        if isinstance(self.data, np.ndarray):
            return self._from_array(self.data[:, column], column)
        series = self._series[column]
        if self._is_pandas:
            return self._from_pandas(series, column)
        return self._from_polars(series, column)

    def numbers(self, column: int, values: Array | Categories | None = None) -> Array:
        """`values` spares reading the column again."""
        values = self.read(column) if values is None else values
        if not isinstance(values, Categories):
            return values
        if has_text(values.levels):
            self.refuse(column, "holds text, but it held numbers in fit")
        return np.array([np.nan if v is None else v for v in values.levels], float)[values.codes]

    def categories(self, column: int, values: Array | Categories | None = None) -> Categories:
        values = self.read(column) if values is None else values
        if isinstance(values, Categories):
            return values
        levels, codes = np.unique(values + 0, return_inverse=True)  # booleans become numbers
        return Categories(codes, [None if v != v else v for v in levels.tolist()])

    def refuse(self, column: int, fault: str) -> NoReturn:
        raise ValueError(
            f"Column {self.names[column]!r} of X {fault}."
            if self.names
            else f"Column {column} of X {fault}."
        )

    @cached_property
    def _series(self) -> list[Any]:
        if self._is_pandas:
            return [series for _, series in self.data.items()]
        return [*self.data.get_columns()]

    def _from_pandas(self, series: Any, column: int) -> Array | Categories:
        dtype = series.dtype
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return self._from_array(series.to_numpy(), column)
        if dtype.kind in "iu" and not series.hasnans:  # a float could merge two long identifiers
            return np.asarray(
                series.to_numpy(dtype.numpy_dtype if hasattr(dtype, "numpy_dtype") else None)
            )
        if dtype.kind in "bf":
            return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
        try:
            codes, levels = (
                (series.array.codes, dtype.categories)
                if dtype == "category"
                else series.factorize()
            )
        except TypeError:
            return self._from_objects(series.tolist(), column)  # for its message
        return Categories(codes, [*self._plain(levels.tolist(), column), None])  # missing is -1

    def _from_polars(self, series: Any, column: int) -> Array | Categories:
        if series.dtype.is_integer() and not series.null_count():
            return np.asarray(series.to_numpy())
        if series.dtype.is_numeric() or str(series.dtype) in ("Boolean", "Null"):
            return np.asarray(series.cast(float).to_numpy())
        if str(series.dtype) != "String" and not self.is_declared_categorical(column):
            return self._from_objects(series.to_list(), column)
        levels = series.cast(str).drop_nulls().unique().to_list()
        codes = series.cast(str).replace_strict(
            levels, range(len(levels)), default=-1, return_dtype=int
        )
        return Categories(codes.to_numpy(), [*levels, None])

    def _from_array(self, values: Array, column: int) -> Array | Categories:
        if values.dtype.kind in "biuf":
            return values
        if values.dtype.kind in "mM":
            self._plain([values[0]], column)
        return self._from_objects(values.tolist(), column)

    def _from_objects(self, values: Sequence[Any], column: int) -> Array | Categories:
        if set(map(type, values)) <= _PLAIN_NUMBERS and (array := np.array(values)).dtype != object:
            return array
        try:
            index = {level: code for code, level in enumerate(dict.fromkeys(values))}
        except TypeError as error:
            name = repr(self.names[column]) if self.names else column
            raise TypeError(
                f"Each argument must be a string or a number, but column {name} of X has an "
                f"{error}."
            ) from None
        codes = np.fromiter(map(index.__getitem__, values), np.intp, len(values))
        return Categories(codes, self._plain([*index], column))

    def _plain(self, levels: list[Any], column: int) -> list[Any]:
        """The levels as values that a file can hold, and that compare alike from any source."""
        if set(map(type, levels)) <= {str}:
            return levels
        if any(isinstance(level, _TIMES) or hasattr(level, "to_timestamp") for level in levels):
            self.refuse(
                column,
                "holds dates or times. Convert them to numbers, such as a weekday, or drop it",
            )
        if any(isinstance(level, (complex, np.complexfloating)) for level in levels):
            raise ValueError("Complex data not supported in X.")
        return [*map(_plain_level, levels)]


def categorical_mask(table: UserTable, chosen: Any) -> list[bool]:
    """For each column, whether `categorical_features` makes it categorical."""
    if isinstance(chosen, str):
        return [table.is_declared_categorical(column) for column in range(table.n_columns)]
    chosen = [] if chosen is None else [*chosen]
    if chosen and isinstance(chosen[0], (bool, np.bool_)):
        if len(chosen) != table.n_columns:
            raise ValueError(
                f"A categorical_features mask needs {table.n_columns} values, not {len(chosen)}."
            )
        return [*map(bool, chosen)]
    by_name = bool(chosen) and isinstance(chosen[0], str)
    columns: Sequence[Any] = table.names if by_name else range(table.n_columns)
    if unknown := {*chosen} - {*columns}:
        raise ValueError(f"categorical_features has {sorted(unknown)}, but X has no such column.")
    return [column in chosen for column in columns]


def _plain_level(level: Any) -> Any:
    if level is None or type(level).__name__ in ("NAType", "MaskedConstant"):
        return None
    if isinstance(level, (numbers.Integral, np.bool_)):
        return int(level)
    if isinstance(level, _NUMBERS):
        return None if level != level else float(level)
    return str(level)


def has_text(levels: list[Any]) -> bool:
    return str in set(map(type, levels))


def _as_array(X: Data) -> Array:
    array = np.asarray(X)
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        return np.array(X, object)  # NumPy has turned the numbers beside the text into text
    return np.where(X.mask, np.array(None), array) if np.ma.is_masked(X) else array
