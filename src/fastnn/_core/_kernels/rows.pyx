"""A view of the user's rows, dense or CSR, with their targets, weights and visiting order.

Nothing is copied or converted ahead of time: kernels read a row at a time through the inline
functions of rows.pxd, and a shuffle permutes only `order`.

    X                (n_rows, n_features)
    labels, weights  (n_rows,)             int32, float64
    targets          (n_rows, n_outputs)   or one row for all, beside labels
    order            (n,)                  the rows in use
    fence            (2, n_features)       float64
"""

cimport numpy as cnp
from libc.stdint cimport uint64_t

import numpy as np

from .rng cimport next_below, stream
from .simd cimport buffer_of, ceil_div, fnn_fp_mode, ops_for
from .team cimport Team, check_signals

cnp.import_array()

cdef enum:
    PREFETCH_BYTES = 1024  # asked for ahead of use, to cover the wait for memory
    ROW_OVERHEAD = 128  # visiting a row takes as long as reading this many bytes of it
    SIGNAL_ROWS = 1 << 22  # shuffled between checks for Ctrl-C: some tens of milliseconds


cdef clipped_sparse(X, fence):
    """Only the stored values are copied. A column whose fence leaves zero out is filled in."""
    low, high = fence.astype(X.dtype)
    zero = np.clip(0, low, high)
    if len(filled := np.flatnonzero(zero)):
        block, kept = X[:, filled].toarray(), X.copy()
        kept.data *= zero[X.indices] == 0
        X = type(X)((
            block.clip(low[filled], high[filled]).ravel(), np.tile(filled, len(block)),
            np.arange(len(block) + 1) * len(filled),
        ), X.shape) + kept
    return type(X)((X.data.clip(low[X.indices], high[X.indices]), X.indices, X.indptr), X.shape)


cdef class Rows:
    """Rows(X, labels=None, targets=None, weights=None, selection=None, fence=None)

    X is not copied: it is a float matrix with contiguous rows, or CSR with indices in range.
    `selection` lists the rows in use; the other arrays have an entry for every row of X.
    `fence` has a row of lower limits and one of upper limits, to which kernels clip what they read.
    """

    def __cinit__(self, X, labels=None, targets=None, weights=None, selection=None, fence=None):
        cdef Table* table = &self.table
        cdef size i, n_rows
        cdef int32_t top = -1
        if fence is not None:
            if fence.shape != (2, X.shape[1]):
                raise ValueError("The fence does not go with the rows.")
            self.fence = np.require(fence, np.float64, "CA")
            if isinstance(X, cnp.ndarray):
                table.low = <double*> cnp.PyArray_DATA(self.fence)
                table.high = table.low + <size> X.shape[1]
            else:
                X = clipped_sparse(X, fence)
        self.X, self.labels, self.targets, self.weights = X, labels, targets, weights
        if isinstance(X, cnp.ndarray):
            if not is_row_major(X):
                raise ValueError("Rows needs an aligned float matrix with contiguous rows.")
            n_rows, table.n_features = cnp.PyArray_DIM(X, 0), cnp.PyArray_DIM(X, 1)
            table.ops = ops_for((<cnp.ndarray> X).descr)
            table.values, table.row_bytes = cnp.PyArray_BYTES(X), cnp.PyArray_STRIDE(X, 0)
            self.entries_per_row = table.n_features
        else:
            n_rows, table.n_features = X.shape
            table.ops = ops_for(X.dtype)
            self.indices = np.ascontiguousarray(X.indices, np.int32)
            self.indptr = np.ascontiguousarray(X.indptr, np.int64)
            table.values = buffer_of(X.data, X.dtype.num, len(self.indices))
            table.indices = <int32_t*> buffer_of(self.indices, cnp.NPY_INT32, len(X.data))
            table.indptr = <int64_t*> buffer_of(self.indptr, cnp.NPY_INT64, n_rows + 1)
            self.entries_per_row = <double> len(X.data) / max(n_rows, 1)
        table.n = n_rows
        table.lookahead = 2 + PREFETCH_BYTES // (ROW_OVERHEAD + table.n_features * table.ops.itemsize)

        if weights is not None:
            table.weights = <double*> buffer_of(weights, cnp.NPY_FLOAT64, n_rows)
        if labels is not None:
            table.labels = <int32_t*> buffer_of(labels, cnp.NPY_INT32, n_rows)
            for i in range(n_rows):
                top = max(top, table.labels[i])
            self.top_label = top
        if targets is not None:
            table.target_stride = targets.shape[1] if labels is None else 0
            table.targets = buffer_of(
                targets, targets.dtype.num, (n_rows if labels is None else 1) * targets.shape[1]
            )
        if selection is not None:
            if len(selection) and not 0 <= selection.min() <= selection.max() < n_rows:
                raise ValueError("The selection names rows that do not exist.")
            self.selection, table.n = selection, len(selection)
            self.order = np.array(selection, np.intp)
            table.order = <size*> buffer_of(self.order, cnp.NPY_INTP, table.n)

    def __len__(self):
        return self.table.n

    def shuffle(self, uint64_t seed, uint64_t epoch):
        """Put the rows in an order that depends on these two numbers alone."""
        cdef size i, j, n = self.table.n
        cdef uint64_t state = stream(seed, epoch)
        cdef const size* rows = NULL
        if self.order is None:
            self.order = np.zeros(n, np.intp)
        if self.selection is not None:
            rows = <size*> buffer_of(self.selection, cnp.NPY_INTP, n)
        cdef size* order = <size*> buffer_of(self.order, cnp.NPY_INTP, n)
        with nogil:
            for i in range(n):  # Fisher-Yates, inside out
                j = next_below(&state, i + 1)
                order[i] = order[j]
                order[j] = i if rows == NULL else rows[i]
                if i % SIGNAL_ROWS == SIGNAL_ROWS - 1:
                    check_signals(fnn_fp_mode())
        self.table.order = order


cpdef bint is_row_major(X) noexcept:
    """Whether kernels can read X where it lies."""
    return (
        isinstance(X, cnp.ndarray)
        and cnp.PyArray_NDIM(X) == 2
        and cnp.PyArray_TYPE(X) in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64)
        and cnp.PyArray_ISBEHAVED_RO(X)
        and (cnp.PyArray_STRIDE(X, 1) == cnp.PyArray_ITEMSIZE(X) or cnp.PyArray_DIM(X, 1) == 1)
    )


cdef struct FiniteCheck:
    const Table* table
    size block
    bint finite


cdef void finite_task(void* context, size task, int member) noexcept nogil:
    cdef FiniteCheck* check = <FiniteCheck*> context
    cdef const Table* table = check.table
    check.finite &= table.ops.all_finite(
        min(check.block, table.n - task * check.block), table.n_features,
        dense_row(table, task * check.block), table.row_bytes // table.ops.itemsize,
    )


def all_finite(cnp.ndarray X not None):
    cdef Rows rows = Rows(X)
    cdef size block = 1 + SCAN_BLOCK // (1 + rows.table.n_features)
    cdef FiniteCheck check = FiniteCheck(&rows.table, block, True)
    Team(1).run_sliced(finite_task, &check, ceil_div(rows.table.n, block), SCAN_BLOCK * SCAN_WORK)
    return check.finite
