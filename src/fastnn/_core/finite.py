"""Finding NaN and infinity, and the errors that point to them."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from ._kernels.rows import all_finite
from .types import Array, Matrix

BLOCK_VALUES = 2**20  # tested at a time, so that the masks stay small beside a memory map


def has_missing(X: Matrix) -> bool:
    """Whether checked rows hold NaN. Infinity is refused."""
    if not isinstance(X, np.ndarray) or all_finite(X):
        return False
    if first_where(np.isinf, X):
        refuse_non_finite(X, allow_nan=True)
    return True


def first_where(test: Callable[[Array], Array], table: Array) -> tuple[int, int] | None:
    """The row and column where the test first holds, found a block at a time."""
    step = max(1, BLOCK_VALUES // table.shape[1])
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
    row, column = first_where(np.isinf if allow_nan else lambda v: ~np.isfinite(v), table) or (0, 0)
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
