"""A view of the user's rows, dense or CSR, with their targets, weights and visiting order."""

cimport numpy as cnp
from libc.stdint cimport uint64_t

import numpy as np

from .rng cimport next_below, stream
from .simd cimport buffer_of, ceil_div, fnn_fp_mode, get, ops_for
from .team cimport Team, check_signals

cnp.import_array()

cdef enum:
    SCAN_BLOCK = 1 << 18  # elements that one task of a scan reads
    SCAN_WORK = 40  # reading an element from memory takes as long as this many multiply-adds


cdef class Rows:
    """Rows(X, labels=None, targets=None, weights=None, selection=None)

    X is not copied: it is a float matrix with contiguous rows, or CSR with indices in range.
    `selection` lists the rows in use; the other arrays have an entry for every row of X.
    """

    def __cinit__(self, X, labels=None, targets=None, weights=None, selection=None):
        cdef Table* table = &self.table
        cdef size i, n_rows
        cdef int32_t top = -1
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
        table.lookahead = 2 + 1024 // (128 + table.n_features * table.ops.itemsize)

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
                if i % (1 << 22) == (1 << 22) - 1:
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


cdef struct Scan:
    const Table* table
    size block
    bint finite
    const double* pivot
    double* sums
    double* squares
    double* stored  # per column of a sparse table, the weight of the rows that store it
    double total_weight


cdef int scan_rows(Rows rows, Scan* scan, void (*task)(void*, size, int) noexcept nogil) except -1:
    scan.table = &rows.table
    scan.block = <size> (1 + SCAN_BLOCK / (1 + rows.entries_per_row))
    return Team(1).run_sliced(task, scan, ceil_div(rows.table.n, scan.block), SCAN_BLOCK * SCAN_WORK)


cdef void finite_task(void* job, size task, int member) noexcept nogil:
    cdef Scan* scan = <Scan*> job
    cdef const Table* table = scan.table
    scan.finite &= table.ops.all_finite(
        min(scan.block, table.n - task * scan.block), table.n_features,
        dense_row(table, task * scan.block), table.row_bytes // table.ops.itemsize,
    )


def all_finite(cnp.ndarray X not None):
    cdef Scan scan
    scan.finite = True
    scan_rows(Rows(X), &scan, finite_task)
    return scan.finite


cdef void moments_task(void* job, size task, int member) noexcept nogil:
    cdef Scan* scan = <Scan*> job
    cdef const Table* table = scan.table
    cdef size position, row, entry, column
    cdef double weight, offset
    for position in range(task * scan.block, min((task + 1) * scan.block, table.n)):
        row = row_at(table, position)
        weight = weight_of(table, row)
        if weight == 0:
            continue
        scan.total_weight += weight
        if table.indices == NULL:
            table.ops.add_moments(
                table.n_features, dense_row(table, row), weight, scan.pivot, scan.sums, scan.squares
            )
            continue
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            column = table.indices[entry]
            offset = get(table.ops, table.values, entry) - scan.pivot[column]
            scan.sums[column] += weight * offset
            scan.squares[column] += weight * offset * offset
            scan.stored[column] += weight


def offset_moments(Rows rows not None):
    """Return a pivot row, the weighted means of x - pivot and of its square, and the total weight.

    The pivot is a row of the data, so a column far from zero loses no digits and a constant
    column gives exact zeros.
    """
    cdef const Table* table = &rows.table
    cdef size entry, position = 0, n = table.n_features
    while position + 1 < table.n and weight_of(table, row_at(table, position)) == 0:
        position += 1
    cdef size row = row_at(table, position)
    totals = np.zeros((4, n))
    cdef double* pivot = <double*> buffer_of(totals, cnp.NPY_FLOAT64, 4 * n)
    if table.indices == NULL:
        totals[0] = rows.X[row]
    else:
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            pivot[table.indices[entry]] = get(table.ops, table.values, entry)
    cdef Scan scan = Scan(NULL, 0, True, pivot, pivot + n, pivot + 2 * n, pivot + 3 * n, 0)
    scan_rows(rows, &scan, moments_task)
    centre, sums, squares, stored = totals
    if table.indices != NULL:  # the zeros that are not stored
        sums -= (scan.total_weight - stored) * centre
        squares += (scan.total_weight - stored) * centre * centre
    return centre, sums / scan.total_weight, squares / scan.total_weight, scan.total_weight
