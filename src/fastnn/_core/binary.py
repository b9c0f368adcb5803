"""Rows of zeros and ones, for the models that take no others."""

from typing import NoReturn

import numpy as np
from scipy import sparse

from ._kernels.rows import all_finite
from .finite import BLOCK_VALUES, refuse_non_finite
from .types import Array, Matrix


def as_binary(X: Matrix, binarize: float | None) -> Matrix:
    """Checked rows as zeros and ones: above the threshold, or else as they already are."""
    values = X.data if sparse.issparse(X) else X
    if binarize is None:
        for block in np.array_split(values, 1 + values.size // BLOCK_VALUES):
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
