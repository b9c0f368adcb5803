from ..._core._kernels.simd cimport size


cdef class Stepper:
    cdef double loss_sum, penalty_sum  # over the rows of the last `steps`

    cdef int steps(self, size start, size stop) except -1 nogil
