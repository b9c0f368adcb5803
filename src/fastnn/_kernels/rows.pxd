from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from .simd cimport CACHE_LINE, fnn_ops, get, prefetch, put, size


cdef struct Table:
    size n, n_features  # n counts the rows in use
    size* order  # the row at each position; NULL for all rows as they lie
    const fnn_ops* ops  # for the dtype of `values`
    char* values
    size row_bytes  # dense
    size lookahead  # how many positions ahead to prefetch
    int32_t* indices  # CSR; NULL when dense
    int64_t* indptr
    double* weights  # NULL for equal weights
    # A row's targets are its row of `targets`, with a 1 at its label unless that is negative.
    int32_t* labels
    char* targets
    size target_stride  # 0 when all rows share one


cdef class Rows:
    cdef Table table
    cdef readonly object X, labels, targets, weights, order
    cdef readonly double entries_per_row
    cdef object indices, indptr, selection
    cdef size top_label


cdef inline size row_at(const Table* table, size position) noexcept nogil:
    return position if table.order == NULL else table.order[position]


cdef inline char* dense_row(const Table* table, size row) noexcept nogil:
    return table.values + row * table.row_bytes


cdef inline const char* row_in(
    const fnn_ops* ops, const Table* table, size row, char* room
) noexcept nogil:
    """A row, dense and in the dtype of `ops`: where it lies if it can be, or else in `room`."""
    cdef size i
    if table.indices != NULL:
        memset(room, 0, table.n_features * ops.itemsize)
        for i in range(table.indptr[row], table.indptr[row + 1]):
            put(ops, room, table.indices[i], get(table.ops, table.values, i))
    elif table.ops.itemsize == ops.itemsize:
        return dense_row(table, row)
    elif ops.itemsize == 4:
        for i in range(table.n_features):
            (<float*> room)[i] = <float> (<double*> dense_row(table, row))[i]
    else:
        for i in range(table.n_features):
            (<double*> room)[i] = (<float*> dense_row(table, row))[i]
    return room


cdef inline double weight_of(const Table* table, size row) noexcept nogil:
    return 1 if table.weights == NULL else table.weights[row]


cdef inline void prefetch_ahead(const Table* table, size position, size first, size n) noexcept nogil:
    """Shuffled rows defeat the hardware's prefetcher, so ask for n columns of a coming one now."""
    cdef size row, offset = 0, itemsize = table.ops.itemsize
    if table.order == NULL or position + table.lookahead >= table.n:
        return
    row = table.order[position + table.lookahead]
    while offset < min(n * itemsize + CACHE_LINE - 1, 4096):
        prefetch(dense_row(table, row) + first * itemsize + offset)
        offset += CACHE_LINE
    if table.labels != NULL:
        prefetch(table.labels + row)
    elif table.targets != NULL:
        prefetch(table.targets + row * table.target_stride * itemsize)
