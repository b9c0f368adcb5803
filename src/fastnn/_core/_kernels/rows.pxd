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
    const double* low  # dense rows are clipped to this fence as they are read; NULL for none
    const double* high
    double* weights  # NULL for equal weights
    # A row's targets are its row of `targets`, with a 1 at its label unless that is negative.
    int32_t* labels
    char* targets
    size target_stride  # 0 when all rows share one


cdef enum:
    SCAN_BLOCK = 1 << 18  # elements that one task of a pass over the rows reads
    SCAN_WORK = 40  # reading an element from memory takes as long as this many multiply-adds


cdef class Rows:
    cdef Table table
    cdef readonly object X, labels, targets, weights, order, fence
    cdef readonly double entries_per_row
    cdef object indices, indptr, selection
    cdef size top_label


cdef inline size row_at(const Table* table, size position) noexcept nogil:
    return position if table.order == NULL else table.order[position]


cdef inline char* dense_row(const Table* table, size row) noexcept nogil:
    return table.values + row * table.row_bytes


cdef inline bint readable_in_place(const fnn_ops* ops, const Table* table) noexcept nogil:
    """Whether `row_in` would give the rows where they lie."""
    return table.indices == NULL and table.low == NULL and table.ops.itemsize == ops.itemsize


cdef inline const char* row_in(
    const fnn_ops* ops, const Table* table, size row, char* scratch
) noexcept nogil:
    """A row, dense, clipped and in the dtype of `ops`: where it lies, or else in `scratch`."""
    cdef size i
    if table.indices != NULL:
        memset(scratch, 0, table.n_features * ops.itemsize)
        for i in range(table.indptr[row], table.indptr[row + 1]):
            put(ops, scratch, table.indices[i], get(table.ops, table.values, i))
    elif table.low != NULL:
        ops.clip_row(
            table.n_features, dense_row(table, row), table.ops.itemsize, table.low, table.high,
            NULL, NULL, scratch,
        )
    elif table.ops.itemsize == ops.itemsize:
        return dense_row(table, row)
    elif ops.itemsize == 4:
        for i in range(table.n_features):
            (<float*> scratch)[i] = <float> (<double*> dense_row(table, row))[i]
    else:
        for i in range(table.n_features):
            (<double*> scratch)[i] = (<float*> dense_row(table, row))[i]
    return scratch


cdef inline void standardize_row(
    const fnn_ops* ops, const Table* table, size row, size first, size n, const char* shift,
    const char* scale, void* out,
) noexcept nogil:
    """out = (x - shift) * scale, for the n columns from `first` of a dense row, once clipped."""
    cdef const char* x = dense_row(table, row) + first * table.ops.itemsize
    if table.low == NULL:
        ops.standardize(n, x, table.ops.itemsize, shift, scale, out)
    else:
        ops.clip_row(n, x, table.ops.itemsize, table.low + first, table.high + first, shift, scale, out)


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
