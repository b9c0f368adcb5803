"""Binary patterns in the user's coding: -1 and 1, 0 and 1, or booleans."""

from typing import Any, NamedTuple

import numpy as np

from .._core.binary import refuse_non_binary
from .._core.finite import refuse_non_finite
from .._core.frames import column_kinds
from .._core.inputs import check_rows
from .._core.types import Array, Data


class CodedPatterns(NamedTuple):
    """Patterns as spins, and how to give them back."""

    spins: Array
    low: int | None  # None if every value was 1
    dtype: Any
    single: bool

    def restore(self, spins: Array, low: int) -> Array:
        """`low` is the coding to use if the patterns did not show theirs."""
        signed = (low if self.low is None else self.low) < 0 and self.dtype.kind in "if"
        return (spins if signed else spins > 0).astype(self.dtype)


def read_patterns(estimator: Any, X: Data, *, reset: bool = False) -> CodedPatterns:
    """One pattern may be given alone, except to `fit`."""
    if isinstance(X, (list, tuple)) or (np.ndim(X) == 1 and not reset):
        X = np.asarray(X)
    single = not reset and np.ndim(X) == 1
    values = X[None] if single else X
    plain = type(values) is np.ndarray and values.dtype.kind in "biuf" and values.ndim == 2
    dtype = values.dtype.newbyteorder("=") if plain else None
    if plain and len(values):  # checking one row spares integers a conversion to float
        check_rows(estimator, values[:1], reset=reset, finite=False)
    else:
        values = check_rows(estimator, values, reset=reset, finite=False)
        kinds = column_kinds(X)
        dtype = np.dtype(bool if kinds == {"b"} else int if kinds == {"i"} else values.dtype)

    if estimator.binarize is not None:
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            refuse_non_finite(values)
        ones, low = values > estimator.binarize, 0
    else:
        ones, low = values == 1, None
        if (rest := values.size - np.count_nonzero(ones)) > 0:
            low = -1 if np.count_nonzero(values == -1) == rest else 0
            if low == 0 and np.count_nonzero(values == 0) != rest:
                _refuse(values)
    spins = np.ascontiguousarray(ones).view(np.int8)
    spins += spins
    spins -= 1
    return CodedPatterns(spins, low, dtype, single)


def _refuse(values: Array) -> None:
    if (other := values[(values != 0) & (np.abs(values) != 1)]).size:
        refuse_non_binary(values, other)
    raise ValueError(
        "X mixes -1, 0 and 1. Use one coding; to complete a pattern, give its unknown units any "
        "value and mark the known ones as `fixed`."
    )
