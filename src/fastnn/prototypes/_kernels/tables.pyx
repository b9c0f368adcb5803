"""Tables of distances, in the user's units."""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, sqrt
from libc.string cimport memcpy

import numpy as np

from ..._core._kernels.rows cimport Rows, row_at, row_in
from ..._core._kernels.simd cimport (
    FNN_COSINE,
    FNN_EUCLIDEAN,
    at,
    buffer_of,
    fnn_ops,
    get,
    put,
    size,
)
from ..._core._kernels.team cimport Team
from .codebook cimport (
    BLANK,
    QUERY_ROWS,
    USABLE,
    Book,
    Codebook,
    Query,
    RowState,
    divides,
    exact_distance,
    load_query,
)
from .search cimport Search, in_user_units, least_sum, measure, run, set_up
from .tiles cimport TILE_ROWS, squared_distances

cnp.import_array()


cdef bint in_range(const Book* book, const char* raw, const char* sums) noexcept nogil:
    """Whether no sum has overflowed or underflowed. A row that lies on a unit is rightly at zero,
    which takes the `raw` row to tell."""
    cdef const fnn_ops* ops = book.ops
    cdef size unit
    cdef double low = least_sum(book)
    if book.metric != FNN_COSINE and get(ops, sums, ops.smallest(book.n_units, sums)) < low:
        for unit in range(book.n_units):
            if get(ops, sums, unit) < low and (raw == NULL or exact_distance(book, raw, unit)):
                return False
    return ops.all_finite(1, book.n_units, sums, book.n_units)


cdef bint finish_row(
    const Search* job, size position, char* row, bint measured, char* room
) noexcept nogil:
    """Bring a row of distances to the user's units, measuring it first if need be."""
    cdef const Book* book = job.book
    cdef const fnn_ops* ops = book.ops
    cdef size j
    cdef RowState state = USABLE
    cdef Query query
    cdef const char* raw = NULL
    query.room, query.present = room, 1
    if not (measured and in_range(book, NULL, row)):
        raw = row_in(
            ops, job.table, row_at(job.table, position), at(ops, room, QUERY_ROWS * book.n_features)
        )
        state = load_query(book, raw, False, &query)
        if (state != USABLE and state != BLANK) or (query.gate != book.ones and not job.allow_nan):
            return False
        measure(book, raw, &query, row)
    if raw != NULL and (state == BLANK or not in_range(book, raw, row)):
        for j in range(book.n_units):
            put(ops, row, j, NAN if state == BLANK else in_user_units(
                book, exact_distance(book, raw, j), query.present
            ))
    elif book.metric == FNN_EUCLIDEAN:
        ops.scaled_root(book.n_units, book.unit / sqrt(query.present), row)
    elif book.metric != FNN_COSINE:
        for j in range(book.n_units):
            put(ops, row, j, get(ops, row, j) * (book.unit / query.present))
    return True


cdef inline double least_of(const fnn_ops* ops, const char* values, size n) noexcept nogil:
    cdef size i
    cdef double least = get(ops, values, 0) if n else INFINITY  # a blank row stays NaN
    if n > 8:
        return get(ops, values, ops.smallest(n, values))
    for i in range(1, n):
        least = min(least, get(ops, values, i))
    return least


cdef void table_task(void* context, size task, int member) noexcept nogil:
    cdef Search* job = <Search*> context
    cdef const Book* book = job.book
    cdef const fnn_ops* ops = book.ops
    cdef size i, j, first, count, stride = book.width + ops.lanes
    cdef size start = task * job.step, stop = min(start + job.step, job.stop)
    cdef char* tile = at(ops, job.rooms, member * job.room_size)
    cdef char* room = at(ops, tile, TILE_ROWS * stride)
    cdef char* row
    cdef char* out
    cdef bint measured
    while start < stop:
        count = min(TILE_ROWS, stop - start)
        measured = squared_distances(book, job.table, start, count, room, tile, stride)
        for i in range(count):
            row, out = at(ops, tile, i * stride), at(ops, job.out, (start + i) * job.columns)
            if not finish_row(job, start + i, row, measured, room):
                job.valid = False
                return
            if job.bounds == NULL:
                memcpy(out, row, book.n_units * ops.itemsize)
                continue
            for j in range(job.columns):
                first = job.bounds[j]
                put(ops, out, j, least_of(ops, at(ops, row, first), job.bounds[j + 1] - first))
        start += count


def distances(Codebook codebook not None, Rows rows not None, Team team not None, bint allow_nan=False,
              bounds=None):
    """From each row to each unit, or to the nearest in each run of units between `bounds`."""
    cdef Search job
    _room = set_up(&job, codebook, rows, team, allow_nan)
    job.columns, job.bounds = codebook.book.n_units, NULL
    if bounds is not None:
        job.columns = len(bounds) - 1
        job.bounds = <size*> buffer_of(bounds, cnp.NPY_INTP, len(bounds))
        if not divides(job.bounds, job.columns, codebook.book.n_units):
            raise ValueError("The bounds must rise from the first unit to the last.")
    table = np.empty((rows.table.n, job.columns), codebook.weights.dtype)
    job.out = cnp.PyArray_BYTES(table)
    run(&job, team, table_task)
    return table


def unit_distances(Codebook codebook not None, const size[::1] units, const size[::1] others):
    """The distance between each of `units` and its partner in `others`."""
    cdef const Book* book = &codebook.book
    cdef size i
    cdef const char* unit
    cdef double[::1] lengths = np.empty(len(units))
    for i in range(len(units)):
        if i >= len(others) or not (0 <= units[i] < book.n_units and 0 <= others[i] < book.n_units):
            raise ValueError("The pairs name units that do not exist.")
        unit = at(book.ops, book.weights, units[i] * book.n_features)
        lengths[i] = in_user_units(book, exact_distance(book, unit, others[i]), 1)
    return np.asarray(lengths)
