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
    CodebookView,
    Codebook,
    Query,
    RowState,
    divides,
    exact_distance,
    load_query,
)
from .search cimport BestMatchSearch, in_user_units, least_sum, measure, run, set_up
from .tiles cimport TILE_ROWS, squared_distances

cnp.import_array()


cdef bint in_range(const CodebookView* view, const char* raw, const char* sums) noexcept nogil:
    """Whether no sum has overflowed or underflowed. A row that lies on a unit is rightly at zero,
    which takes the `raw` row to tell."""
    cdef const fnn_ops* ops = view.ops
    cdef size unit
    cdef double low = least_sum(view)
    if view.metric != FNN_COSINE and get(ops, sums, ops.smallest(view.n_units, sums)) < low:
        for unit in range(view.n_units):
            if get(ops, sums, unit) < low and (raw == NULL or exact_distance(view, raw, unit)):
                return False
    return ops.all_finite(1, view.n_units, sums, view.n_units)


cdef bint finish_row(
    const BestMatchSearch* job, size position, char* row, bint measured, char* scratch
) noexcept nogil:
    """Bring a row of distances to the user's units, measuring it first if need be."""
    cdef const CodebookView* view = job.view
    cdef const fnn_ops* ops = view.ops
    cdef size j
    cdef RowState state = USABLE
    cdef Query query
    cdef const char* raw = NULL
    query.scratch, query.present = scratch, 1
    if not (measured and in_range(view, NULL, row)):
        raw = row_in(
            ops, job.table, row_at(job.table, position), at(ops, scratch, QUERY_ROWS * view.n_features)
        )
        state = load_query(view, raw, False, &query)
        if (state != USABLE and state != BLANK) or (query.gate != view.ones and not job.allow_nan):
            return False
        measure(view, raw, &query, row)
    if raw != NULL and (state == BLANK or not in_range(view, raw, row)):
        for j in range(view.n_units):
            put(ops, row, j, NAN if state == BLANK else in_user_units(
                view, exact_distance(view, raw, j), query.present
            ))
    elif view.metric == FNN_EUCLIDEAN:
        ops.scaled_root(view.n_units, view.distance_unit / sqrt(query.present), row)
    elif view.metric != FNN_COSINE:
        for j in range(view.n_units):
            put(ops, row, j, get(ops, row, j) * (view.distance_unit / query.present))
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
    cdef BestMatchSearch* job = <BestMatchSearch*> context
    cdef const CodebookView* view = job.view
    cdef const fnn_ops* ops = view.ops
    cdef size i, j, first, count, stride = view.width + ops.lanes
    cdef size start = task * job.step, stop = min(start + job.step, job.stop)
    cdef char* tile = at(ops, job.scratches, member * job.scratch_size)
    cdef char* scratch = at(ops, tile, TILE_ROWS * stride)
    cdef char* row
    cdef char* out
    cdef bint measured
    while start < stop:
        count = min(TILE_ROWS, stop - start)
        measured = squared_distances(view, job.table, start, count, scratch, tile, stride)
        for i in range(count):
            row, out = at(ops, tile, i * stride), at(ops, job.out, (start + i) * job.columns)
            if not finish_row(job, start + i, row, measured, scratch):
                job.valid = False
                return
            if job.bounds == NULL:
                memcpy(out, row, view.n_units * ops.itemsize)
                continue
            for j in range(job.columns):
                first = job.bounds[j]
                put(ops, out, j, least_of(ops, at(ops, row, first), job.bounds[j + 1] - first))
        start += count


def distances(Codebook codebook not None, Rows rows not None, Team team not None, bint allow_nan=False,
              bounds=None):
    """From each row to each unit, or to the nearest in each run of units between `bounds`."""
    cdef BestMatchSearch job
    _scratch = set_up(&job, codebook, rows, team, allow_nan)
    job.columns, job.bounds = codebook.view.n_units, NULL
    if bounds is not None:
        job.columns = len(bounds) - 1
        job.bounds = <size*> buffer_of(bounds, cnp.NPY_INTP, len(bounds))
        if not divides(job.bounds, job.columns, codebook.view.n_units):
            raise ValueError("The bounds must rise from the first unit to the last.")
    table = np.empty((rows.table.n, job.columns), codebook.weights.dtype)
    job.out = cnp.PyArray_BYTES(table)
    run(&job, team, table_task)
    return table


def unit_distances(Codebook codebook not None, const size[::1] units, const size[::1] others):
    """The distance between each of `units` and its partner in `others`."""
    cdef const CodebookView* view = &codebook.view
    cdef size i
    cdef const char* unit
    cdef double[::1] lengths = np.empty(len(units))
    for i in range(len(units)):
        if i >= len(others) or not (0 <= units[i] < view.n_units and 0 <= others[i] < view.n_units):
            raise ValueError("The pairs name units that do not exist.")
        unit = at(view.ops, view.weights, units[i] * view.n_features)
        lengths[i] = in_user_units(view, exact_distance(view, unit, others[i]), 1)
    return np.asarray(lengths)
