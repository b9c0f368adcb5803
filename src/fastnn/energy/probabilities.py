"""Features of any range as the probabilities that an RBM's visible units are on."""

import numpy as np
from scipy import sparse

from .._core.blocks import Blocks
from .._core.scaling import Scaler
from .._core.stream import ColumnStream
from .._core.types import Array, Matrix

ROUNDING = 1e-3  # scaled data may stray this far outside 0..1
# The log-odds of features that are on in one row of 8, and of 150. Tuned on digits, noisy templates
# and sparse topics.
COMMON, RARE = 2, 5


def are_probabilities(X: Matrix) -> bool:
    values = X.data if sparse.issparse(X) else X
    return bool(values.min(initial=0) >= -ROUNDING and values.max(initial=0) <= 1 + ROUNDING)


def without_outliers(X: Matrix) -> Blocks:
    """Without the rows that hold a value that is wild for the whole table.

    A feature that is seldom set has too few values to show by itself that -9999 is not one of them.
    """
    ends = [X.min(axis=1), X.max(axis=1)]
    ends = [each.toarray() if sparse.issparse(each) else each for each in ends]
    values = np.concatenate(ends).reshape(-1, 1)
    fence = Scaler.fit(Blocks(values)).fence
    if fence is None:
        return Blocks(X)
    tame = ((fence[0] <= values) & (values <= fence[1])).reshape(2, -1).all(axis=0)
    return Blocks(X, weights=tame.astype(np.float64) if tame.any() else None)


def limits_of(scaler: Scaler) -> Array:
    """What each feature's 0 and 1 stand for: themselves if they hold all its real values."""
    inside = (scaler.low >= -ROUNDING) & (scaler.high <= 1 + ROUNDING)
    return np.where(inside, [[0.0], [1.0]], [scaler.low, scaler.high])


def stream_within(limits: Array | None, n_rows: int, X: Matrix) -> ColumnStream:
    """For a stream that goes on with X from rows of which only the limits were kept."""
    corners = np.repeat([[0.0], [1.0]], X.shape[1], axis=1) if limits is None else limits
    return ColumnStream.like(Scaler.fit(Blocks(np.ascontiguousarray(corners))), n_rows, X.dtype)


def as_probabilities(X: Matrix, limits: Array | None) -> Matrix:
    if limits is None:
        return X
    low, span = limits[0], np.where(limits[1] > limits[0], limits[1] - limits[0], np.inf)
    if not sparse.issparse(X) or low.any():
        values = X.toarray() if sparse.issparse(X) else X
        return ((values.clip(*limits) - low) / span).astype(X.dtype, copy=False)
    values = X.data.clip(0, limits[1][X.indices]) / span[X.indices]
    return sparse.csr_array((values.astype(X.dtype, copy=False), X.indices, X.indptr), X.shape)


def starting_biases(probabilities: Matrix) -> Array:
    """Zero for common features, and the log-odds for those that are nearly always off, or on.

    From zero, many rare features would spend every hidden unit on holding them off. From the
    log-odds, common ones leave a small machine with no unit for some kinds of row.
    """
    n_rows = probabilities.shape[0]
    on = np.clip(Blocks(probabilities).moments().mean, 0, 1) * n_rows
    log_odds = np.log((on + 0.5) / (n_rows - on + 0.5))  # half a row on either side keeps it finite
    shares = np.interp(np.abs(log_odds), [COMMON, RARE], [0, 1])
    return np.asarray(shares * log_odds, probabilities.dtype)
