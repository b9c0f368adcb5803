from libc.stdint cimport int32_t, int64_t

from ..._core._kernels.simd cimport fnn_ops, size
from .lone_sweep cimport ByteMatrix, dense_fields, dense_flips, sparse_flips


# A unit's field is its bias plus the sum of weight * spin over its neighbours. Flipping it lowers
# the energy by 2 * spin * field. The `char*` arrays are in the dtype of `ops`.
cdef struct CouplingMatrix:
    const fnn_ops* ops
    size n, stride  # the stride pads a dense row
    const int64_t* indptr  # (n + 1,), or NULL when dense
    const int32_t* indices  # (nnz,)
    const char* weights  # (nnz,) or (n, stride): row i holds what unit i adds to each field
    ByteMatrix narrow  # a copy of dense ones, if they fit; else its weights are NULL
    const char* biases  # (stride,)
    const char* tolerance  # (stride,): each field's rounding. At zero temperature, less is a tie
    const size* variables  # (n,): the caller's number for each unit
    bint exact  # no sum is ever rounded
    # A lone float32 chain's faster functions, where they apply; else NULL.
    sparse_flips flip_sparse
    dense_flips flip_dense
    dense_fields add_dense_fields


cdef class Couplings:
    cdef CouplingMatrix matrix
    cdef readonly object dtype
    cdef readonly double work  # see `sweep_work`
    cdef object owned, max_weights


cdef inline (size, size) row_of(const CouplingMatrix* matrix, size unit) noexcept nogil:
    """Where a unit's weights start and stop."""
    if matrix.indptr != NULL:
        return matrix.indptr[unit], matrix.indptr[unit + 1]
    return unit * matrix.stride, unit * matrix.stride + matrix.n
