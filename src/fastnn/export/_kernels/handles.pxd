from libc.stdint cimport int8_t, uint64_t

from ..._core._kernels.simd cimport size


cdef extern from *:
    """
    #define FASTNN_PROVIDER
    #include "fastnn.h"
    """
    enum:
        FASTNN_OK, FASTNN_WRONG_KIND, FASTNN_BAD_INPUT, FASTNN_DIVERGED, FASTNN_NO_MEMORY

    ctypedef struct fastnn_shape:
        size itemsize, n_inputs, n_outputs


cdef class Handle:
    cdef fastnn_shape shape
    cdef public object store

    cdef int mlp_predict(self, size n, const char* x, char* out) noexcept nogil
    cdef int mlp_step(self, size n, const char* x, const char* targets, double* loss) noexcept nogil
    cdef int best_match(self, size n, const char* x, size* winners, double* distances) noexcept nogil
    cdef int map_update(self, size n, const char* x, double rate, double radius) noexcept nogil
    cdef int sweeps(
        self, int8_t* state, size n, const double* temperatures, int rule, uint64_t seed, size* flips
    ) noexcept nogil
    cdef int resonate(
        self, size n, const char* x, bint learn, size* found, double* matches
    ) noexcept nogil
