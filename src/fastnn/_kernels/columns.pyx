"""What the scaler asks of each column: its moments and range, and where most of its values lie."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs

import numpy as np

from .rows cimport SCAN_BLOCK, SCAN_WORK, Rows, Table, dense_row, row_at, weight_of
from .simd cimport ceil_div, fnn_moments, real, round_up, size
from .team cimport Team

cnp.import_array()

cdef enum:
    TILE = 16  # rows per call of the primitive: few enough for the prefetcher to follow each


cdef struct Scan:
    const Table* table
    size block
    fnn_moments moments
    double weight  # of the rows so far


cdef void add_dense(Scan* scan, size start, size stop) noexcept nogil:
    cdef const Table* table = scan.table
    cdef (const void*)[TILE] rows
    cdef double[TILE] weights
    cdef size position, count = 0
    for position in range(start, stop):
        rows[count] = dense_row(table, row_at(table, position))
        weights[count] = weight_of(table, row_at(table, position))
        count += weights[count] > 0
        if count == TILE or position == stop - 1:
            table.ops.add_moments(count, rows, weights, &scan.moments)
            count = 0


cdef inline void add_value(fnn_moments* m, size column, real x, double weight) noexcept nogil:
    cdef real inside = min(max(x, (<real*> m.floor)[column]), (<real*> m.ceiling)[column])
    cdef double offset = inside - m.pivot[column]
    m.sum[column] += weight * offset
    m.squares[column] += weight * offset * offset
    m.present[column] += weight
    if x == inside:
        (<real*> m.low)[column] = min(x, (<real*> m.low)[column])
        (<real*> m.high)[column] = max(x, (<real*> m.high)[column])


cdef void add_sparse(Scan* scan, const real* values, size start, size stop) noexcept nogil:
    """The values that are not zero. `add_zeros` adds the rest at the end."""
    cdef const Table* table = scan.table
    cdef size position, row, entry
    cdef double weight
    for position in range(start, stop):
        row = row_at(table, position)
        weight = weight_of(table, row)
        scan.weight += weight
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            if weight > 0 and values[entry] != 0:
                add_value(&scan.moments, table.indices[entry], values[entry], weight)


cdef void add_zeros(Scan* scan, real zero) noexcept nogil:
    cdef fnn_moments* m = &scan.moments
    cdef size column
    for column in range(m.n):
        m.nonzero[column] = m.present[column]
        if m.present[column] < scan.weight:
            add_value(m, column, zero, scan.weight - m.present[column])


cdef void scan_task(void* job, size task, int member) noexcept nogil:
    cdef Scan* scan = <Scan*> job
    cdef const Table* table = scan.table
    cdef size start = task * scan.block, stop = min(start + scan.block, table.n)
    if table.indices == NULL:
        add_dense(scan, start, stop)
    elif table.ops.itemsize == 4:
        add_sparse(scan, <const float*> table.values, start, stop)
    else:
        add_sparse(scan, <const double*> table.values, start, stop)


cdef void choose_pivot(const Table* table, const real* values, double* pivot) noexcept nogil:
    """Each column's first value: one far from zero then loses no digits, and a constant one gives
    exact zeros."""
    cdef size position, row, k, lacking = table.n_features
    cdef const real* x
    for k in range(table.n_features):
        pivot[k] = INFINITY if table.indices == NULL else 0
    for position in range(table.n):
        row = row_at(table, position)
        if weight_of(table, row) == 0:
            continue
        if table.indices != NULL:
            for k in range(table.indptr[row], table.indptr[row + 1]):
                pivot[table.indices[k]] = values[k]
            return
        x = <const real*> dense_row(table, row)
        for k in range(table.n_features):
            if pivot[k] == INFINITY and x[k] == x[k]:
                pivot[k], lacking = x[k], lacking - 1
        if not lacking:
            return
    for k in range(table.n_features):
        pivot[k] = 0 if pivot[k] == INFINITY else pivot[k]


def column_totals(Rows rows not None, limits=None):
    """Return seven rows, with a value for each column. NaN is left out.

    They are a pivot; the weighted sums of x - pivot and of its square, with x clipped to `limits`;
    the weight of the values, and of those that are not zero; and the least and greatest value
    within the limits. The rows' own fence is ignored.
    """
    cdef const Table* table = &rows.table
    cdef size n = table.n_features, width = round_up(n, table.ops.lanes)
    cdef cnp.ndarray totals = np.zeros((7, width)), ends = np.empty((4, width), rows.X.dtype)
    cdef double* pivot = <double*> cnp.PyArray_DATA(totals)
    cdef char* floor = cnp.PyArray_BYTES(ends)
    cdef size row_bytes = width * table.ops.itemsize
    cdef Scan scan = Scan(table, <size> (1 + SCAN_BLOCK / (1 + rows.entries_per_row)), fnn_moments(
        n, floor, floor + row_bytes, floor + 2 * row_bytes, floor + 3 * row_bytes,
        pivot, pivot + width, pivot + 2 * width, pivot + 3 * width, pivot + 4 * width,
    ), 0)
    ends[::3], ends[1:3] = -INFINITY, INFINITY
    if table.ops.itemsize == 4:
        choose_pivot(table, <const float*> table.values, pivot)
    else:
        choose_pivot(table, <const double*> table.values, pivot)
    if limits is not None:
        with np.errstate(over="ignore"):
            ends[:2, :n] = limits
        totals[0] = totals[0].clip(ends[0], ends[1])

    Team(1).run_sliced(scan_task, &scan, ceil_div(table.n, scan.block), SCAN_BLOCK * SCAN_WORK)
    if table.indices != NULL and table.ops.itemsize == 4:
        add_zeros(&scan, <float> 0)
    elif table.indices != NULL:
        add_zeros(&scan, <double> 0)
    totals[5:] = ends[2:]
    return totals[:, :n]


def column_ends(Rows rows not None):
    """Return each column's least value and its greatest, as two rows."""
    return column_totals(rows)[5:].copy()


cdef enum:
    MIN_SUPPORT = 5  # rows of a bulk besides those at its median; fewer say nothing of its width


cdef inline size n_set_aside(size n_distinct) noexcept nogil:
    """2% of the distinct values, but at least four, unless that is over a tenth; then at least one."""
    return 0 if n_distinct < 3 else max(1, min(n_distinct // 10, max(4, n_distinct // 50)))


def find_bulk(const double[:, ::1] samples, double rounding):
    """Return three rows: where each column's bulk starts, where it ends, and its distinct values.

    `samples` has a sorted row for each column, with any NaN last. The bulk is the shortest interval
    around the median that holds all but a few distinct values. Values that differ by a share of
    `rounding` count as one. A column with too little to go by gets zeros.
    """
    cdef size column, i, n, n_distinct, kept, middle, best, support
    cdef const double* x
    cdef size[::1] starts = np.empty(samples.shape[1] + 1, np.intp)  # of each run of equal values
    result = np.zeros((3, samples.shape[0]))
    cdef double[:, ::1] bulk = result
    with nogil:
        for column in range(samples.shape[0] if samples.shape[1] else 0):
            x, n = &samples[column, 0], samples.shape[1]
            while n and x[n - 1] != x[n - 1]:
                n -= 1
            starts[0], n_distinct, middle = 0, 1, 0
            for i in range(1, n):
                starts[n_distinct] = i
                n_distinct += x[i] - x[i - 1] > rounding * fabs(x[i])
                middle = n_distinct - 1 if i == n // 2 else middle
            starts[n_distinct] = n

            kept = n_distinct - n_set_aside(n_distinct)
            best = max(0, middle - kept + 1)
            for i in range(best + 1, min(middle, n_distinct - kept) + 1):
                if x[starts[i + kept] - 1] - x[starts[i]] < x[starts[best + kept] - 1] - x[starts[best]]:
                    best = i
            support = starts[best + kept] - starts[best] - (starts[middle + 1] - starts[middle])
            if support >= MIN_SUPPORT:
                bulk[0, column], bulk[1, column] = x[starts[best]], x[starts[best + kept] - 1]
                bulk[2, column] = kept
    return result
