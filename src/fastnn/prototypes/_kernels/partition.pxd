cimport numpy as cnp

from ..._core._kernels.simd cimport fnn_ops, size


cdef cnp.ndarray principal_axes(cnp.ndarray sample, size count)
cdef cnp.ndarray sort_into_leaves(const fnn_ops* singles, float[:, ::1] points, size leaf_size)
