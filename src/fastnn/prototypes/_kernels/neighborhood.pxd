cimport numpy as cnp

from ..._core._kernels.simd cimport fnn_grid, fnn_ops, size


cdef class Neighborhood:
    cdef fnn_grid grid
    cdef const fnn_ops* ops
    cdef cnp.ndarray places
