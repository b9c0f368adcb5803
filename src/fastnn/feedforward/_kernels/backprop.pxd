from ..._core._kernels.rows cimport Table
from ..._core._kernels.simd cimport size
from .network cimport Layer, Net, Tape


cdef void potentials(
    const Net* net, const Layer* layer, size count, size first, size stop, const Tape* tape, char* z
) noexcept nogil
cdef void propagate(const Net* net, size lowest, size start, size count, const Tape* tape) noexcept nogil
cdef bint forward(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil
cdef void forward_densely(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil
cdef double output_deltas(
    const Net* net, const Table* table, size start, size count, double scale, const Tape* tape
) noexcept nogil
cdef void pull_back(
    const Net* net, const Layer* layer, size count, const char* transposed, const Tape* tape,
    char* out
) noexcept nogil
cdef void backward(
    const Net* net, size start, size count, const char* transposed, const Tape* tape
) noexcept nogil
cdef double block_gradient(
    const Net* net, const Table* table, size start, size stop, double scale,
    const char* transposed, const Tape* tape, char* gradient
) noexcept nogil
