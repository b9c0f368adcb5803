from ..._core._kernels.rows cimport Rows, Table
from ..._core._kernels.simd cimport size
from .network cimport Layer, Net, Tape

# The passes take at most this many rows at a time.
cdef enum:
    MAX_TILE = 96

cdef size tape_size(const Net* net, const Table* table, size capacity) noexcept nogil
cdef size dense_tape_size(const Net* net, size capacity) noexcept nogil
cdef size tile_rows(const Net* net) noexcept nogil
cdef double row_work(const Net* net, Rows rows) noexcept
cdef int check_rows(const Net* net, Rows rows, bint supervised) except -1
cdef bint load_inputs(
    const Net* net, const Table* table, size start, size count, size first, size stop,
    const Tape* tape
) noexcept nogil
cdef void load_targets(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil
cdef void transpose_panel(
    const Net* net, const Layer* layer, size first_input, char* transposed
) noexcept nogil
cdef void transpose_layers(const Net* net, size lowest, char* transposed) noexcept nogil


cdef inline bint on_dense_inputs(const Net* net, const Table* table) noexcept nogil:
    """Whether the first layer's inputs go on the tape. Sparse and encoded rows are read in place."""
    return table.indices == NULL and net.table == NULL
