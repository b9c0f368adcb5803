# What GLVQ and its relevance rules share: each descends f((d+ - d-) / (d+ + d-)).
from libc.math cimport exp, fabs

from ..._core._kernels.simd cimport at, fnn_ops, get, size


cdef inline size nearest_outside(
    const fnn_ops* ops, const char* distances, size first, size end, size n_units
) noexcept nogil:
    """The nearest unit that is not one of those from first to end; -1 if there is none."""
    cdef size above, nearest = ops.smallest(first, distances) if first > 0 else -1
    if end < n_units:
        above = end + ops.smallest(n_units - end, at(ops, distances, end))
        if nearest < 0 or get(ops, distances, above) < get(ops, distances, nearest):
            return above
    return nearest


cdef inline double margin_slope(double near, double far, double steepness) noexcept nogil:
    """f' at these squared distances. f is a logistic function, whose slope is 1 on the border."""
    cdef double odds = exp(-steepness * fabs(near - far) / (near + far))
    return 4 * odds / ((1 + odds) * (1 + odds))
