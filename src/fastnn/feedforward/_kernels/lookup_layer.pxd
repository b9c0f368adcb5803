from ..._core._kernels.rows cimport Table
from ..._core._kernels.simd cimport size
from .network cimport Net


cdef void lookup_potentials(
    const Net* net, const Table* table, size start, size count, char* z
) noexcept nogil
cdef void add_lookup_gradient(
    const Net* net, const Table* table, size start, size count, size column, const char* delta,
    char* panel
) noexcept nogil
cdef void fold_lookup_gradient(const Net* net, char* gradient) noexcept nogil
