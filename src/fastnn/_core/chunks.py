"""Running a function on each chunk of a Dask array's rows, for training and prediction alike."""

import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .types import Array


def whole_rows(X: Any, measure: bool = False) -> Any:
    """X without column chunks. `measure` finds unknown chunk sizes, which takes a pass."""
    import dask.array

    if not isinstance(X, dask.array.Array):
        raise TypeError(
            f"X is a Dask-backed {type(X).__name__}, but only Dask arrays are supported. "
            "Convert a data frame with X.to_dask_array()."
        )
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got a {X.ndim}D Dask array. Reshape your data.")
    if measure and np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def map_chunks(X: Any, example: Array, function: Callable[..., Array], *state: Any) -> Any:
    """`function(chunk, *state)`, lazily. The state is pickled now, so a refit cannot reach it."""
    import cloudpickle
    import dask.array
    from dask import delayed

    pickled, empty = delayed(cloudpickle.dumps((function, state)), pure=False), example[:0].copy()
    starts = dask.array.from_array(np.cumsum([0, *X.chunks[0][:-1]]), chunks=1)
    return dask.array.blockwise(
        _apply,
        "ik"[: empty.ndim],
        *(X, "ij", starts, "i", pickled, None),
        new_axes=dict(zip("k", empty.shape[1:], strict=False)),
        adjust_chunks={"i": X.chunks[0]},
        align_arrays=False,
        meta=empty,
        empty=empty,
    )


@contextmanager
def counting_from(start: float) -> Iterator[None]:
    """Turn the row number in an error from the chunk's into the array's."""
    try:
        yield
    except ValueError as error:

        def renumbered(found: re.Match[str]) -> str:
            if np.isnan(start):
                return f"{found[0]} (counted within its chunk, since chunk sizes are unknown)"
            return f"{found[1]} {int(found[2]) + int(start)}"

        error.args = (re.sub(r"\b([Rr]ow) (\d+)", renumbered, str(error)),)
        raise


def _apply(chunks: list[Any], start: Array, pickled: bytes, empty: Array) -> Array:
    (chunk,), (function, state) = chunks, pickle.loads(pickled)
    with counting_from(start[0]):
        return np.asarray(function(chunk, *state)) if chunk.shape[0] else empty
