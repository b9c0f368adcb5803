"""Dask arrays: the same functions, run on each chunk of rows where it lies.

Dask is imported only once a caller has passed one of its collections.
"""

import copy
import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, reduce, wraps
from importlib import import_module
from itertools import pairwise
from operator import attrgetter
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse

from ._kernels.rows import Rows, all_finite
from .atomic import mark_atomic
from .blocks import Blocks
from .inputs import (
    as_matrix,
    check_rows,
    gathered,
    has_missing,
    is_dask,
    refuse_changing_rows,
    refuse_dask,
    refuse_non_finite,
    same_values,
)
from .moments import Moments
from .threads import ALONE
from .types import Array, Data, Matrix

Method = TypeVar("Method", bound=Callable[..., Any])

FAN_IN = 16  # sums that one task adds, so that no machine holds those of every chunk
LANDMARK_ROWS, LANDMARK_COLUMNS = 128, 16  # of a chunk: they show whether its rows have moved
_new = object.__new__


def training_rows(
    estimator: Any, X: Data, obstacle: str | None, reset: bool, finite: bool = True
) -> Matrix:
    """`check_rows`, which also lets a Dask array through unless an `obstacle` is named."""
    if not is_dask(X):
        return check_rows(estimator, X, reset=reset, accept_sparse=True, finite=finite)
    if obstacle:
        refuse_dask(X, f"{type(estimator).__name__} with {obstacle}")
    X = _whole_rows(X, measure=True)
    check_rows(estimator, np.ones((min(len(X), 1), X.shape[1])), reset=reset)
    DaskBlocks(X).total(_check, finite)
    return X.astype(np.float32 if X.dtype.str[1:] == "f4" else np.float64)


def blocks_of(X: Matrix, *columns: Array | None) -> Blocks:
    """The `Blocks` for what `training_rows` returned."""
    return (DaskBlocks if is_dask(X) else Blocks)(X, *columns)


class DaskBlocks(Blocks):
    """X is a Dask array. The other arrays are NumPy's, and each chunk's share is sent once."""

    @cached_property
    def _chunks(self) -> list[tuple[Any, int, int]]:
        bounds = pairwise(np.cumsum([0, *self.X.chunks[0]]).tolist())
        chunks = zip(self.X.to_delayed().ravel(), bounds, strict=True)
        return [(chunk, start, stop) for chunk, (start, stop) in chunks if stop > start]

    @cached_property
    def _columns(self) -> Any:
        """Persisted rather than scattered, so that the scheduler can replace a lost share."""
        import dask

        if self.labels is None and self.targets is None and self.weights is None:
            return [(None,)] * len(self._chunks)
        shares = []
        for chunk, start, stop in self._chunks:
            labels, targets, weights = (
                None if each is None else each[start:stop]
                for each in (self.labels, self.targets, self.weights)
            )
            targets = targets if labels is None else self.targets  # one row serves every label
            shares.append(dask.delayed(_beside, pure=False)(chunk, labels, targets, weights))
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return dask.persist(*shares)

    def _tasks(self, function: Callable[..., Any], *state: Any) -> list[Any]:
        from dask import delayed

        job = delayed(pickle.dumps((function, state, self.fence)), pure=False)
        run = delayed(_run, pure=False)
        return [
            run(job, chunk, start, (stop - start, self.X.shape[1]), columns)
            for (chunk, start, stop), columns in zip(self._chunks, self._columns, strict=True)
        ]

    def rows(self, selection: Array | None = None) -> Rows:
        refuse_dask(self.X, "A rule that visits single rows")

    def in_dtype(self, dtype: Any) -> Matrix:
        return self.X.astype(dtype) if sparse.issparse(self.X._meta) else self.X

    def take(self, indices: Array, columns: Array | None = None) -> Array:
        from dask import delayed

        order = np.argsort(indices, kind="stable")
        wanted = indices[order]
        parts = [
            delayed(_take, pure=False)(chunk, own - start, columns, self.fence)
            for chunk, start, stop in self._chunks
            if len(own := wanted[slice(*wanted.searchsorted([start, stop]))])
        ]
        return np.asarray(delayed(np.vstack, pure=False)(parts).compute()[np.argsort(order)])

    def total(self, function: Callable[..., Any], *state: Any, team: Any = ALONE) -> Any:
        return _folded(_add, self._tasks(function, *state))

    def each(self, function: Callable[..., Array], *state: Any, team: Any = ALONE) -> Any:
        """Lazy. `function` sees X alone."""
        example = function(Rows(np.ones((1, self.X.shape[1]))), ALONE, *state)
        return _mapped(self.X, example, _on_rows, function, state, self.fence)

    def moments(self, limits: Array | None = None) -> Moments:
        moments: Moments = _folded(_pool, self._tasks(_moments, limits))
        return moments


def lazy(method: Method) -> Method:
    """Let a method that answers row by row give a Dask array for a Dask array.

    It makes its own view, since the calls of `atomic.reads` would show in the time for one row.
    """

    @wraps(method)
    def wrapper(self: Any, X: Data) -> Any:
        view = _new(type(self))
        view.__dict__ = self.__dict__
        if type(X) is np.ndarray or not is_dask(X):
            return method(view, X)
        # By name, since only that pickles; from its own class, since `self` may override it.
        owner = import_module(method.__module__)
        return _lazy_answer(view, attrgetter(method.__qualname__)(owner), X)

    return cast(Method, mark_atomic(wrapper))


def gathering(score: Method, metric: str) -> Method:
    """scikit-learn's `score`, which applies that metric, for Dask arrays of any chunk sizes too."""

    @wraps(score)
    def wrapper(self: Any, X: Data, y: Data, sample_weight: Data = None) -> Any:
        if not any(map(is_dask, (X, y, sample_weight))):
            return score(self, X, y, sample_weight)
        predicted, weights = (
            gathered(self.predict(X), "X"),
            gathered(sample_weight, "sample_weight"),
        )
        return getattr(import_module("sklearn.metrics"), metric)(
            gathered(y), predicted, sample_weight=weights
        )

    return cast(Method, mark_atomic(wrapper))  # it reads the model once


def _lazy_answer(estimator: Any, method: Callable[..., Any], X: Any) -> Any:
    estimator._fitted()
    X, twin = _whole_rows(X), copy.copy(estimator)
    for unused in "labels_", "matches_", "_sklearn_output_config":
        vars(twin).pop(unused, None)
    for setting, value in ("callback", None), ("n_threads", 1):  # Dask supplies the threads
        if hasattr(twin, setting):
            setattr(twin, setting, value)
    width = twin.n_features_in_ if np.isnan(X.shape[1]) else X.shape[1]
    row = check_rows(twin, np.ones((1, width), X.dtype))
    gives_classes = method.__name__ == "predict" and hasattr(twin, "classes_")
    if gives_classes and not getattr(twin, "_multilabel", False):
        example = np.asarray(twin.classes_)  # a made-up row might match no class
    else:
        example = _answer(row, twin, method)
    return _mapped(X, example, _answer, twin, method)


def _whole_rows(X: Any, measure: bool = False) -> Any:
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


def _folded(combine: Callable[[Any, Any], Any], tasks: list[Any]) -> Any:
    """Combine neighbours, in a tree that depends on the number of chunks alone."""
    from dask import delayed

    while len(tasks) > 1:
        groups = (tasks[start : start + FAN_IN] for start in range(0, len(tasks), FAN_IN))
        tasks = [delayed(reduce, pure=False)(combine, group) for group in groups]
    return tasks[0].compute()


def _mapped(X: Any, example: Array, function: Callable[..., Array], *state: Any) -> Any:
    """`function(chunk, *state)`, lazily. The state is pickled now, so a refit cannot reach it."""
    import cloudpickle
    import dask.array
    from dask import delayed

    job, empty = delayed(cloudpickle.dumps((function, state)), pure=False), example[:0].copy()
    starts = dask.array.from_array(np.cumsum([0, *X.chunks[0][:-1]]), chunks=1)
    return dask.array.blockwise(
        _apply,
        "ik"[: empty.ndim],
        *(X, "ij", starts, "i", job, None),
        new_axes=dict(zip("k", empty.shape[1:], strict=False)),
        adjust_chunks={"i": X.chunks[0]},
        align_arrays=False,
        meta=empty,
        empty=empty,
    )


# The rest runs on the workers. Each task unpickles its own state, so threads share none.


@contextmanager
def _counting_from(start: float) -> Iterator[None]:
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


def _run(job: bytes, chunk: Any, start: int, shape: tuple[int, int], columns: Any) -> Any:
    landmarks, *columns = columns
    if landmarks is not None and not same_values(landmarks, _landmarks(chunk)):
        refuse_changing_rows("X")
    if chunk.shape != shape:
        raise ValueError(
            f"The chunk of X from row {start} has shape {chunk.shape}, not {shape}. If X changes "
            "each time that it is computed, call persist() on its source first."
        )
    function, state, fence = pickle.loads(job)
    columns = [
        None if each is None else np.require(each, None, ["C", "A", "W"]) for each in columns
    ]
    with _counting_from(start):
        rows = replace(Blocks(as_matrix(chunk, accept_sparse=True), *columns), fence=fence).rows()
        return function(rows, ALONE, *state)


def _apply(chunks: list[Any], start: Array, job: bytes, empty: Array) -> Array:
    (chunk,), (function, state) = chunks, pickle.loads(job)
    with _counting_from(start[0]):
        return np.asarray(function(chunk, *state)) if chunk.shape[0] else empty


def _answer(chunk: Any, estimator: Any, method: Callable[..., Any]) -> Array:
    return np.asarray(method(estimator, chunk))


def _on_rows(
    chunk: Any, function: Callable[..., Array], state: tuple[Any, ...], fence: Array | None
) -> Array:
    return function(Rows(as_matrix(chunk, accept_sparse=True), fence=fence), ALONE, *state)


def _beside(chunk: Any, *columns: Array | None) -> Any:
    """The chunk's landmarks, then the columns. Depending on the chunk puts them on its worker."""
    return _landmarks(chunk), *columns


def _landmarks(chunk: Any) -> Array:
    """The sums and first few values of some evenly spaced rows."""
    picks = np.linspace(0, chunk.shape[0] - 1, min(chunk.shape[0], LANDMARK_ROWS), dtype=np.intp)
    rows = (sparse.csr_array(chunk) if sparse.issparse(chunk) else np.asarray(chunk))[picks]
    first: Any = rows[:, :LANDMARK_COLUMNS]
    with np.errstate(all="ignore"):
        return np.column_stack([rows.sum(1), first.toarray() if sparse.issparse(first) else first])


def _check(rows: Rows, team: Any, finite: bool) -> int:
    if finite and isinstance(rows.X, np.ndarray) and not all_finite(rows.X):
        refuse_non_finite(rows.X)
    return int(has_missing(rows.X))


def _take(chunk: Any, indices: Array, columns: Array | None, fence: Array | None) -> Array:
    return Blocks(as_matrix(chunk, accept_sparse=True), fence=fence).take(indices, columns)


def _add(first: Any, second: Any) -> Any:
    with np.errstate(all="ignore"):  # the caller judges a sum that overflows, as it does locally
        return np.add(first, second, dtype=np.float64)


def _moments(rows: Rows, team: Any, limits: Array | None) -> Moments | None:
    return Moments.of(rows, limits) if rows.weights is None or rows.weights.any() else None


def _pool(first: Moments | None, second: Moments | None) -> Moments | None:
    return first.pooled_with(second) if first and second else first or second
