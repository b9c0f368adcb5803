"""What the scaler asks of each column: its moments and range, and where most of its values lie.

Moments take one pass over the rows, in order, summing offsets from a pivot in float64. The bulk of
a column comes from a sorted sample: the shortest run that holds nearly all its distinct values is
grown until a wide gap stops it.

    totals   (7, n_features)          out: see `column_totals`
    samples  (n_features, n_sampled)  in, each row sorted
    bulk     (4, n_features)          out: see `find_bulk`
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs

import numpy as np

from .rows cimport SCAN_BLOCK, SCAN_WORK, Rows, Table, dense_row, row_at, weight_of
from .simd cimport ceil_div, fnn_moments, real, round_up, size
from .team cimport Team

cnp.import_array()

cdef enum:
    TILE = 16  # rows per call of the primitive: few enough for the prefetcher to follow each


cdef struct ColumnSums:
    const Table* table
    size block  # rows per task
    fnn_moments moments
    double weight  # of the rows so far


cdef void add_dense(ColumnSums* sums, size start, size stop) noexcept nogil:
    cdef const Table* table = sums.table
    cdef (const void*)[TILE] rows
    cdef double[TILE] weights
    cdef size position, count = 0
    for position in range(start, stop):
        rows[count] = dense_row(table, row_at(table, position))
        weights[count] = weight_of(table, row_at(table, position))
        count += weights[count] > 0
        if count == TILE or position == stop - 1:
            table.ops.add_moments(count, rows, weights, &sums.moments)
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


cdef void add_sparse(ColumnSums* sums, const real* values, size start, size stop) noexcept nogil:
    """The values that are not zero. `add_zeros` adds the rest at the end."""
    cdef const Table* table = sums.table
    cdef size position, row, entry
    cdef double weight
    for position in range(start, stop):
        row = row_at(table, position)
        weight = weight_of(table, row)
        sums.weight += weight
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            if weight > 0 and values[entry] != 0:
                add_value(&sums.moments, table.indices[entry], values[entry], weight)


cdef void add_zeros(ColumnSums* sums, real zero) noexcept nogil:
    cdef fnn_moments* m = &sums.moments
    cdef size column
    for column in range(m.n):
        m.nonzero[column] = m.present[column]
        if m.present[column] < sums.weight:
            add_value(m, column, zero, sums.weight - m.present[column])


cdef void sum_task(void* context, size task, int member) noexcept nogil:
    cdef ColumnSums* sums = <ColumnSums*> context
    cdef const Table* table = sums.table
    cdef size start = task * sums.block, stop = min(start + sums.block, table.n)
    if table.indices == NULL:
        add_dense(sums, start, stop)
    elif table.ops.itemsize == 4:
        add_sparse(sums, <const float*> table.values, start, stop)
    else:
        add_sparse(sums, <const double*> table.values, start, stop)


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
    cdef size block = <size> (1 + SCAN_BLOCK / (1 + rows.entries_per_row))
    cdef ColumnSums sums = ColumnSums(table, block, fnn_moments(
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

    Team(1).run_sliced(sum_task, &sums, ceil_div(table.n, sums.block), SCAN_BLOCK * SCAN_WORK)
    if table.indices != NULL and table.ops.itemsize == 4:
        add_zeros(&sums, <float> 0)
    elif table.indices != NULL:
        add_zeros(&sums, <double> 0)
    totals[5:] = ends[2:]
    return totals[:, :n]


def column_ends(Rows rows not None):
    """Return each column's least value and its greatest, as two rows."""
    return column_totals(rows)[5:].copy()


cdef enum:
    MIN_SUPPORT = 5  # rows of a bulk besides those at its commonest value; fewer say too little
    ASIDE_ONE_IN = 50  # this share of the distinct values is suspect at first, as wild ones are rare,
    MIN_ASIDE = 4  # or this many, as a column may have several codes for a missing value,
    ROWS_PER_ASIDE = 10  # given this many rows for each
    MANY_VALUES = 50  # distinct ones; with fewer, a column has no tail to leave out of its width

cdef double COMMON = 0.03  # far values in a larger share of the rows may be levels, and no codes
cdef double APART = 1.5  # they are, if some lie this many times as far out as others


# A column's sorted values. Distinct value i fills the places from starts[i] to starts[i + 1].
cdef struct SortedColumn:
    const double* x
    const size* starts
    size n, n_distinct


cdef inline double gap_factor(size n_distinct) noexcept nogil:
    """How many ranges of the real values part them from a wild one.

    The top of a Pareto tail seldom leaves a gap of five. A range of few values proves less.
    """
    return 5 + 20.0 / max(n_distinct - 1, 1)


cdef inline double span(const SortedColumn* s, size first, size stop) noexcept nogil:
    """Of the distinct values [first, stop)."""
    return s.x[s.starts[stop] - 1] - s.x[s.starts[first]]


cdef size shortest_run(const SortedColumn* s, size length) noexcept nogil:
    """Its first distinct value. If most rows are zero, zero is real, so that sparse rows stay so."""
    cdef size i, best = -1, middle = s.n // 2
    for i in range(s.n_distinct - length + 1):
        if s.x[middle] == 0 and not s.starts[i] <= middle < s.starts[i + length]:
            continue
        if best < 0 or span(s, i, i + length) < span(s, best, best + length):
            best = i
    return best


cdef bint are_levels(const SortedColumn* s, size start, size stop, double edge) noexcept nogil:
    """Whether clipping the far rows [start, stop) would merge common values that clearly differ."""
    cdef size trim = (stop - start) // 10
    if stop - start <= max(MIN_SUPPORT, COMMON * s.n):
        return False
    cdef double one = fabs(s.x[start + trim] - edge), other = fabs(s.x[stop - 1 - trim] - edge)
    return max(one, other) > APART * min(one, other)


cdef void find_column_bulk(const SortedColumn* s, double[:] out) noexcept nogil:
    cdef size aside = max(1, min(s.n // ROWS_PER_ASIDE, max(MIN_ASIDE, s.n_distinct // ASIDE_ONE_IN)))
    cdef size i, commonest = 0, length = max(s.n_distinct - aside, min(s.n_distinct, 2))
    cdef size first = shortest_run(s, length), stop = first + length
    cdef double gap, width = span(s, first, stop)
    while True:  # take back those that no wide gap parts from the rest
        gap = gap_factor(stop - first) * span(s, first, stop)
        if first > 0 and (
            span(s, first - 1, first + 1) <= gap
            or are_levels(s, 0, s.starts[first], s.x[s.starts[first]])
        ):
            first -= 1
        elif stop < s.n_distinct and (
            span(s, stop - 1, stop + 1) <= gap
            or are_levels(s, s.starts[stop], s.n, s.x[s.starts[stop] - 1])
        ):
            stop += 1
        else:
            break
    for i in range(first, stop):
        commonest = max(commonest, s.starts[i + 1] - s.starts[i])
    if s.starts[stop] - s.starts[first] - commonest >= MIN_SUPPORT:
        out[0], out[1], out[2] = s.x[s.starts[first]], s.x[s.starts[stop] - 1], gap_factor(stop - first)
        out[3] = width if s.n_distinct >= MANY_VALUES else span(s, first, stop)


def find_bulk(const double[:, ::1] samples, double rounding):
    """Return four rows: the ends of each column's real values, their `gap_factor`, and their width
    without the tails. A column with too little to go by gets zeros.

    `samples` has a sorted row for each column, with any NaN last. Values that differ by a share of
    `rounding` count as one.
    """
    cdef size column, i
    cdef size[::1] starts = np.zeros(samples.shape[1] + 1, np.intp)
    cdef SortedColumn s = SortedColumn(NULL, &starts[0], 0, 0)
    result = np.zeros((4, samples.shape[0]))
    cdef double[:, ::1] bulk = result
    with nogil:
        for column in range(samples.shape[0] if samples.shape[1] else 0):
            s.x, s.n, s.n_distinct = &samples[column, 0], samples.shape[1], 1
            while s.n and s.x[s.n - 1] != s.x[s.n - 1]:
                s.n -= 1
            for i in range(1, s.n):
                starts[s.n_distinct] = i
                s.n_distinct += s.x[i] - s.x[i - 1] > rounding * fabs(s.x[i])
            starts[s.n_distinct] = s.n
            if s.n > MIN_SUPPORT:
                find_column_bulk(&s, bulk[:, column])
    return result
