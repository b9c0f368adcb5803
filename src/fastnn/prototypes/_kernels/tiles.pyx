"""Squared Euclidean distances from several rows to every unit, on the panels' scale.

Dense rows are taken a tile at a time, so that they share each load of a weight. A sparse row starts
from each unit's distance from zero and corrects it for the stored features alone.

    out        (count, width), `stride` apart
    scratch    (TILE_ROWS + 1, n_features)       the scaled rows, then a raw one
"""

from ..._core._kernels.rows cimport row_at, row_in
from ..._core._kernels.simd cimport FNN_EUCLIDEAN, at, fnn_ops, real
from .codebook cimport exact_distance, unit_column, unit_stride

cdef enum:
    MAX_CANCELLATION = 8  # a distance this much smaller than its terms has lost too many digits


cdef void sparse_products(
    const CodebookView* view, const Table* table, size row, const char* start, char* out
) noexcept nogil:
    """out = start - 2 x.w for each column w of the panels."""
    cdef const fnn_ops* ops = view.ops
    cdef size column = 0, first = table.indptr[row]
    while column < view.width:
        ops.sparse_product(
            table.indptr[row + 1] - first, table.indices + first, at(ops, table.values, first),
            at(ops, view.from_zero, view.width), unit_stride(view, column), unit_column(view, column),
            at(ops, start, column), at(ops, out, column),
        )
        column += ops.panel


cdef size sparse_row(
    const CodebookView* view, const Table* table, size row, char* scratch, real* out
) noexcept nogil:
    cdef const fnn_ops* ops = view.ops
    cdef size k, unit, entry, first = table.indptr[row]
    cdef size count = table.indptr[row + 1] - first
    cdef const real* values = <real*> table.values + first
    cdef const real* from_zero = <real*> view.from_zero
    cdef const char* raw = NULL
    cdef double x, square = 0, own = 0
    cdef real constant, limit
    cdef bint cancels = False
    for entry in range(count):
        k = table.indices[first + entry]
        x = values[entry] * view.multiplier[k]
        square += x * x
        own += x * (x - 2 * (<real*> view.origin)[k] * view.multiplier[k])
    sparse_products(view, table, row, view.from_zero, <char*> out)
    constant, limit = <real> own, <real> square
    for unit in range(view.width):
        out[unit] += constant
    for unit in range(view.n_units):
        cancels |= not MAX_CANCELLATION * out[unit] > from_zero[unit] + limit
    for unit in range(view.n_units if cancels else 0):
        if not MAX_CANCELLATION * out[unit] > from_zero[unit] + limit:
            raw = raw if raw != NULL else row_in(ops, table, row, scratch)
            out[unit] = <real> exact_distance(view, raw, unit)
    return 4 * MAX_CANCELLATION * (count + 8)  # the terms' own roundings, magnified


cdef size sparse_distances(
    const CodebookView* view, const Table* table, size row, char* scratch, char* out
) noexcept nogil:
    """Correct the distances from zero for the stored features, and redo those that cancel.

    Returns a bound on their relative error, in roundings.
    """
    if view.ops.itemsize == 4:
        return sparse_row(view, table, row, scratch, <float*> out)
    return sparse_row(view, table, row, scratch, <double*> out)


cdef bint squared_distances(
    const CodebookView* view, const Table* table, size start, size count, char* scratch, char* out,
    size stride,
) noexcept nogil:
    """For at most TILE_ROWS positions. Returns False, having done nothing, if the metric is another
    or a value is not finite."""
    cdef const fnn_ops* ops = view.ops
    cdef size i, n = view.n_features
    cdef const char* raw
    if reads_sparsely(view, table):
        for i in range(count):
            sparse_distances(view, table, row_at(table, start + i), scratch, at(ops, out, i * stride))
        return True
    if view.metric != FNN_EUCLIDEAN:
        return False
    for i in range(count):
        raw = row_in(ops, table, row_at(table, start + i), at(ops, scratch, TILE_ROWS * n))
        ops.standardize(n, raw, ops.itemsize, view.origin, view.scale, at(ops, scratch, i * n))
    if not ops.all_finite(count, n, scratch, n):
        return False
    ops.match_many(
        count, n, scratch, NULL if view.plain else view.factor, view.width, view.panels, out, stride
    )
    return True
