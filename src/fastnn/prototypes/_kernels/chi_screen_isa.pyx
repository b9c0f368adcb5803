"""The vector loops of the chi-squared search (see chi_squared.pyx)."""

from libc.float cimport FLT_EPSILON, FLT_MIN
from libc.math cimport sqrtf
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t


cdef extern from "primitives/chi_squared.h" nogil:
    enum:
        PANEL

    void least_two_sums(
        size n_units, size n, const float* units, const float* s, const float* sx, float* first,
        float* second, int32_t* winner,
    )


cdef enum:
    GAP_ROUNDINGS = 8  # at most, in the gaps s w - sx of two units together
    RUN = 32  # units whose sums in double stay in registers


cdef api void screen(
    size n_units, size n, const float* units, const float* s, const float* sx, int32_t* winners
) noexcept nogil:
    """Each row's winner, or -1 if it leads by no more than rounding could explain."""
    cdef float[PANEL] first, second, squares
    cdef size i, k
    cdef float near, far, error, underflow = sqrtf(4 * n * <float> FLT_MIN)
    least_two_sums(n_units, n, units, s, sx, first, second, winners)
    for i in range(PANEL):
        squares[i] = 0
    for k in range(n):
        for i in range(PANEL):
            squares[i] += sx[k * PANEL + i] * sx[k * PANEL + i]
    for i in range(PANEL):
        near, far = sqrtf(first[i]), sqrtf(second[i])
        error = <float> FLT_EPSILON * (GAP_ROUNDINGS * sqrtf(squares[i]) + (n + GAP_ROUNDINGS) * far)
        if not far - near > error + underflow:  # a NaN or an overflow fails too
            winners[i] = -1


cdef api void measure(
    size width, size n, const double* columns, const double* s, const double* x, double* out
) noexcept nogil:
    """One row's sum of (s (x - w))^2 for each unit. `columns` is n x width, a multiple of RUN."""
    cdef double[RUN] sums
    cdef double gap
    cdef size j, k, run
    for run in range(width // RUN):
        for j in range(RUN):
            sums[j] = 0
        for k in range(n):
            for j in range(RUN):
                gap = s[k] * (x[k] - columns[k * width + run * RUN + j])
                sums[j] += gap * gap
        for j in range(RUN):
            out[run * RUN + j] = sums[j]
