from ..._core._kernels.rows cimport Table
from ..._core._kernels.simd cimport size
from .network cimport Net


cdef void sparse_potentials(
    const Net* net, const Table* table, size start, size count, char* z
) noexcept nogil
cdef void expand_row(const Net* net, const Table* table, size row, char* x) noexcept nogil
cdef void add_sparse_gradient(
    const Net* net, const Table* table, size start, size count, size column, const char* delta,
    char* panel
) noexcept nogil
cdef void add_zero_row(const Net* net, char* gradient) noexcept nogil
