"""Tables of distances, in the user's units.

A task measures a tile of rows against all units at once (tiles.pyx), and converts each row of it.
A row that the tile cannot serve, for its metric or its NaN, is measured by itself. If a sum has
overflowed or underflowed, the row is measured again in double.

    tile     (TILE_ROWS, width + lanes)
    table    (n_rows, n_units), or (n_rows, len(bounds) - 1)
"""

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, sqrt
from libc.string cimport memcpy

import numpy as np

from ..._core._kernels.rows cimport Rows, row_at, row_in
from ..._core._kernels.simd cimport FNN_COSINE, FNN_EUCLIDEAN, at, buffer_of, fnn_ops, real, size
from ..._core._kernels.team cimport Team
from .best_match cimport in_user_units, query_distances, underflow_limit
from .codebook cimport (
    BLANK,
    QUERY_ROWS,
    USABLE,
    Codebook,
    CodebookView,
    Query,
    RowState,
    divides,
    exact_distance,
    is_refused,
    load_query,
)
from .search cimport SearchPass, prepare_pass, run_pass
from .tiles cimport TILE_ROWS, squared_distances

cnp.import_array()

cdef enum:
    SHORT_RUN = 8  # up to this many values, a plain loop finds the least sooner than vectors do


cdef bint in_range(const CodebookView* view, const char* raw, const real* sums) noexcept nogil:
    """Whether no sum has overflowed or underflowed. A row that lies on a unit is rightly at zero,
    which takes the `raw` row to tell."""
    cdef const fnn_ops* ops = view.ops
    cdef size unit
    cdef double low = underflow_limit(view)
    if view.metric != FNN_COSINE and sums[ops.smallest(view.n_units, sums)] < low:
        for unit in range(view.n_units):
            if sums[unit] < low and (raw == NULL or exact_distance(view, raw, unit)):
                return False
    return ops.all_finite(1, view.n_units, sums, view.n_units)


cdef bint finish_row(
    const SearchPass* search, size position, real* row, bint measured, char* scratch
) noexcept nogil:
    """Bring a row of distances to the user's units, measuring it first if need be."""
    cdef const CodebookView* view = search.view
    cdef const fnn_ops* ops = view.ops
    cdef size j
    cdef RowState state = USABLE
    cdef Query query
    cdef const char* raw = NULL
    query.scratch, query.present = scratch, 1
    if not (measured and in_range(view, NULL, row)):
        raw = row_in(
            ops, search.table, row_at(search.table, position),
            at(ops, scratch, QUERY_ROWS * view.n_features)
        )
        state = load_query(view, raw, False, &query)
        if is_refused(view, &query, state, search.allow_nan):
            return False
        query_distances(view, raw, &query, <char*> row)
    if raw != NULL and (state == BLANK or not in_range(view, raw, row)):
        for j in range(view.n_units):
            row[j] = <real> (NAN if state == BLANK else in_user_units(
                view, exact_distance(view, raw, j), query.present
            ))
    elif view.metric == FNN_EUCLIDEAN:
        ops.scaled_root(view.n_units, view.distance_unit / sqrt(query.present), row)
    elif view.metric != FNN_COSINE:
        for j in range(view.n_units):
            row[j] = <real> (row[j] * (view.distance_unit / query.present))
    return True


cdef inline real least_of(const fnn_ops* ops, const real* values, size n) noexcept nogil:
    cdef size i
    cdef real least = values[0] if n else INFINITY  # a blank row stays NaN
    if n > SHORT_RUN:
        return values[ops.smallest(n, values)]
    for i in range(1, n):
        least = min(least, values[i])
    return least


cdef bint fill_table(const SearchPass* search, size start, size stop, real* tile) noexcept nogil:
    """Returns False if a row has values that are not allowed."""
    cdef const CodebookView* view = search.view
    cdef const size* bounds = search.bounds
    cdef size i, j, count, stride = view.width + view.ops.lanes
    cdef char* scratch = <char*> (tile + TILE_ROWS * stride)
    cdef real* row
    cdef real* out
    cdef bint measured
    while start < stop:
        count = min(TILE_ROWS, stop - start)
        measured = squared_distances(view, search.table, start, count, scratch, <char*> tile, stride)
        for i in range(count):
            row, out = tile + i * stride, <real*> search.out + (start + i) * search.columns
            if not finish_row(search, start + i, row, measured, scratch):
                return False
            if bounds == NULL:
                memcpy(out, row, view.n_units * sizeof(real))
                continue
            for j in range(search.columns):
                out[j] = least_of(view.ops, row + bounds[j], bounds[j + 1] - bounds[j])
        start += count
    return True


cdef void table_task(void* context, size task, int member) noexcept nogil:
    cdef SearchPass* search = <SearchPass*> context
    cdef size start = task * search.step, stop = min(start + search.step, search.stop)
    cdef char* tile = at(search.view.ops, search.scratch, member * search.scratch_size)
    cdef bint valid
    if search.view.ops.itemsize == 4:
        valid = fill_table(search, start, stop, <float*> tile)
    else:
        valid = fill_table(search, start, stop, <double*> tile)
    if not valid:
        search.valid = False


def distances(Codebook codebook not None, Rows rows not None, Team team not None, bint allow_nan=False,
              bounds=None):
    """From each row to each unit, or to the nearest in each run of units between `bounds`."""
    cdef SearchPass search
    _scratch = prepare_pass(&search, codebook, rows, team, allow_nan)
    search.columns, search.bounds = codebook.view.n_units, NULL
    if bounds is not None:
        search.columns = len(bounds) - 1
        search.bounds = <size*> buffer_of(bounds, cnp.NPY_INTP, len(bounds))
        if not divides(search.bounds, search.columns, codebook.view.n_units):
            raise ValueError("The bounds must rise from the first unit to the last.")
    table = np.empty((rows.table.n, search.columns), codebook.weights.dtype)
    search.out = cnp.PyArray_BYTES(table)
    run_pass(&search, team, table_task)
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
