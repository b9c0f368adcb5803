from .network cimport Layer, Net, Tape
from .rows cimport Rows, Table
from .simd cimport size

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
cdef void potentials(
    const Net* net, const Layer* layer, size count, size first, size stop, const Tape* tape, char* z
) noexcept nogil
cdef void propagate(const Net* net, size lowest, size count, const Tape* tape) noexcept nogil
cdef bint forward(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil
cdef void forward_densely(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil
cdef void load_targets(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil
cdef double output_deltas(
    const Net* net, const Table* table, size start, size count, double scale, const Tape* tape
) noexcept nogil
cdef void transpose_panel(
    const Net* net, const Layer* layer, size first_input, char* transposed
) noexcept nogil
cdef void transpose_layers(const Net* net, size lowest, char* transposed) noexcept nogil
cdef void pull_back(
    const Net* net, const Layer* layer, size count, const char* transposed, const Tape* tape,
    char* out
) noexcept nogil
cdef void backward(
    const Net* net, size count, const char* transposed, const Tape* tape
) noexcept nogil
cdef double block_gradient(
    const Net* net, const Table* table, size start, size stop, double scale,
    const char* transposed, const Tape* tape, char* gradient
) noexcept nogil
