"""Whole-batch learning rules that treat each weight on its own. Arrays are updated in place."""

from .simd cimport real, size


cdef inline real sign(real x) noexcept nogil:
    return <real> (x > 0) - <real> (x < 0)


def rprop(
    real[::1] w, const real[::1] g, real[::1] previous, real[::1] sizes,
    double increase, double decrease, double min_step, double max_step,
):
    """iRprop-: a step size per weight, which grows while the gradient keeps its sign."""
    cdef size i
    cdef real agreement, direction, factor
    cdef real up = increase, down = decrease, low = min_step, high = max_step
    with nogil:
        for i in range(w.shape[0]):
            direction = sign(g[i])
            agreement = direction * previous[i]
            factor = up if agreement > 0 else down if agreement < 0 else 1
            sizes[i] = max(low, min(high, sizes[i] * factor))
            previous[i] = 0 if agreement < 0 else direction
            w[i] -= previous[i] * sizes[i]
