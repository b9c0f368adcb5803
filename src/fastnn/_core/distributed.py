"""Training on Dask arrays: the same functions, run on each chunk of rows where it lies.

Dask is imported only once a caller has passed one of its collections.
"""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ._kernels.rows import Rows, all_finite
from .blocks import Blocks
from .chunks import counting_from, map_chunks, whole_rows
from .conversion import as_matrix
from .dask_inputs import is_dask, refuse_changing_rows, refuse_dask, same_values
from .finite import has_missing, refuse_non_finite
from .inputs import check_rows
from .moments import Moments
from .threads import ALONE
from .types import Array, Data, Matrix

FAN_IN = 16  # sums that one task adds, so that no machine holds those of every chunk
LANDMARK_ROWS, LANDMARK_COLUMNS = 128, 16  # of a chunk: they show whether its rows have moved


def training_rows(
    estimator: Any, X: Data, obstacle: str | None, reset: bool, finite: bool = True
) -> Matrix:
    """`check_rows`, which also lets a Dask array through unless an `obstacle` is named."""
    if not is_dask(X):
        return check_rows(estimator, X, reset=reset, accept_sparse=True, finite=finite)
    if obstacle:
        refuse_dask(X, f"{type(estimator).__name__} with {obstacle}")
    X = whole_rows(X, measure=True)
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

        pickled = delayed(pickle.dumps((function, state, self.fence)), pure=False)
        run = delayed(_run, pure=False)
        return [
            run(pickled, chunk, start, (stop - start, self.X.shape[1]), columns)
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
        return map_chunks(self.X, example, _on_rows, function, state, self.fence)

    def moments(self, limits: Array | None = None) -> Moments:
        moments: Moments = _folded(_pool, self._tasks(_moments, limits))
        return moments


def _folded(combine: Callable[[Any, Any], Any], tasks: list[Any]) -> Any:
    """Combine neighbours, in a tree that depends on the number of chunks alone."""
    from dask import delayed

    while len(tasks) > 1:
        groups = (tasks[start : start + FAN_IN] for start in range(0, len(tasks), FAN_IN))
        tasks = [delayed(reduce, pure=False)(combine, group) for group in groups]
    return tasks[0].compute()


# The rest runs on the workers. Each task unpickles its own state, so threads share none.


def _run(pickled: bytes, chunk: Any, start: int, shape: tuple[int, int], columns: Any) -> Any:
    landmarks, *columns = columns
    if landmarks is not None and not same_values(landmarks, _landmarks(chunk)):
        refuse_changing_rows("X")
    if chunk.shape != shape:
        raise ValueError(
            f"The chunk of X from row {start} has shape {chunk.shape}, not {shape}. If X changes "
            "each time that it is computed, call persist() on its source first."
        )
    function, state, fence = pickle.loads(pickled)
    columns = [
        None if each is None else np.require(each, None, ["C", "A", "W"]) for each in columns
    ]
    with counting_from(start):
        rows = replace(Blocks(as_matrix(chunk, accept_sparse=True), *columns), fence=fence).rows()
        return function(rows, ALONE, *state)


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
