"""Which values Fuzzy ART and ARTMAP scale to 0 and 1."""

from typing import Any, NamedTuple

import numpy as np

from .._core._kernels.rows import Rows
from .._core.blocks import Blocks
from .._core.fences import fence_around
from .._core.scaling import Scaler, inverse
from .._core.stream import SAMPLE_SIZE, ColumnStream
from .._core.types import Array, Data
from .boxes import Boxes
from .components import FEWEST_STREAM_ROWS, find_components, has_rare_columns

# In standard deviations to each side. Long rows give a component tails, and half of their range
# would let one cluster's box take in two topics.
COMPONENT_RANGE = 1.25


class Coding(NamedTuple):
    """The fields of `Boxes` that turn a row into values from 0 to 1."""

    low: Array
    high: Array
    fence: Array | None = None
    projection: Array | None = None
    stream: ColumnStream | None = None


def given(feature_range: Data, rows: Rows, earlier: Boxes | None) -> Coding:
    if earlier and earlier.projection is not None:
        raise ValueError("These boxes are around components, so feature_range needs a new fit.")
    ends, n_features = np.array(feature_range, np.float64), rows.X.shape[1]
    if ends.shape not in ((2,), (2, n_features)) or not (ends[0] < ends[1]).all():
        raise ValueError("feature_range must be (low, high), for all features or for each.")
    if not np.isfinite(ends).all():
        raise ValueError("feature_range must be finite.")
    dtype = earlier.low.dtype if earlier else rows.X.dtype
    return Coding(*_in_dtype(np.full((2, n_features), ends.reshape(2, -1)), dtype))


def found(rows: Rows, n_classes: int, partial: bool) -> Coding:
    """From the rows of a `fit`, or the first of a stream. A clusterer has no classes."""
    X, data = rows.X, Blocks(rows.X)
    scaler = Scaler.fit(data)
    has_every_class = rows.labels is None or len(np.unique(rows.labels)) == n_classes
    enough = not partial or (len(rows) >= FEWEST_STREAM_ROWS and has_every_class)
    if enough and has_rare_columns(X, scaler):
        projection, sample = find_components(X, scaler, rows.labels)
        ends = np.array([sample.min(axis=0), sample.max(axis=0)])
        if rows.labels is None:
            ends = sample.mean(axis=0) + np.outer([-1, 1], COMPONENT_RANGE * sample.std(axis=0))
        return Coding(*_in_dtype(ends, X.dtype), _fence(scaler, rows, X.dtype), projection)
    # Without wild values, the range alone is enough for a stream to go on from.
    stream = ColumnStream.start(data, scaler) if partial or scaler.fence is not None else None
    return _scaled_by(scaler, stream, rows, X.dtype)


def followed(rows: Rows, earlier: Boxes) -> Coding:
    """For a further batch. Components stay as they are."""
    dtype, stream = earlier.low.dtype, earlier.stream
    if earlier.projection is None:
        stream = (stream or _stream_within(earlier)).followed_by(Blocks(rows.X))
        if earlier.stream is None or stream.scaler is not earlier.stream.scaler:
            return _scaled_by(stream.scaler, stream, rows, dtype)
    return Coding(earlier.low, earlier.high, earlier.fence, earlier.projection, stream)


def _stream_within(boxes: Boxes) -> ColumnStream:
    """As if its values had been spread evenly over the range."""
    low, high = boxes.low.astype(np.float64), boxes.high.astype(np.float64)
    scaler = Scaler((low + high) / 2, inverse((high - low) / 12**0.5), low, high)
    stream = ColumnStream.like(scaler, SAMPLE_SIZE, boxes.low.dtype)
    sample = stream.sample.clip(boxes.low, boxes.high)  # or rounding would widen the range
    return ColumnStream(scaler, sample, np.array([low, high]), SAMPLE_SIZE)


def _scaled_by(scaler: Scaler, stream: ColumnStream | None, rows: Rows, dtype: Any) -> Coding:
    high = scaler.high
    if rows.labels is not None:  # a late principal component's spread keeps it from being magnified
        high = np.maximum(high, scaler.low + scaler.spread)
    return Coding(*_in_dtype([scaler.low, high], dtype), _fence(scaler, rows, dtype), None, stream)


def _fence(scaler: Scaler, rows: Rows, dtype: Any) -> Array | None:
    """A far row fits no cluster. But a classifier must answer, so it clips on every side."""
    if rows.labels is None:
        return scaler.fence
    return fence_around(scaler.low, scaler.high, np.ones((2, len(scaler.low)), bool), dtype)


def _in_dtype(ends: Any, dtype: Any) -> tuple[Array, Array]:
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = np.array(ends, dtype, order="C")
        if not np.isfinite(high - low).all():
            raise ValueError(f"The range of X is too large for this {dtype} model.")
    return low, high
