"""Swaps in a quadratic assignment, compiled for each instruction set.

A chain keeps the field of each facility at each location: the cost of its flows if it stood there.
The change of a swap is then four fields and a product, so a refusal costs a few look-ups. A swap
that is taken adds an outer product to the fields, in vectors, for each of the costs' parts.
"""

from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t
from libc.string cimport memset


from .assignments cimport Costs
from .walk cimport Walk, keep_if_lowest, take_noise


cdef extern from "primitives/outer.h" nogil:
    void add_outer_float(
        float* matrix, size rows, size width, const float* a, const float* b, const float* c,
        const float* d, float* spare
    )
    void add_outer_double(
        double* matrix, size rows, size width, const double* a, const double* b, const double* c,
        const double* d, double* spare
    )

ctypedef fused real:
    float
    double

cdef enum:
    # Fields that round are summed afresh after this many swaps per facility. It costs as much as 1.
    SWAPS_PER_REFRESH = 16


cdef inline void add_to_fields(
    const Costs* costs, real* fields, size r, size s, size to, size away
) noexcept nogil:
    """Add (flows of r - flows of s) times (distances of `to` - distances of `away`)."""
    cdef size part, n = costs.n, width = costs.width
    cdef const real* flows
    cdef const real* distances
    for part in range(costs.n_parts):
        flows = <const real*> costs.flow_parts + part * (n + 1) * width
        distances = <const real*> costs.distance_parts + part * (n + 1) * width
        if real is float:
            add_outer_float(
                fields, n, width, flows + r * width, flows + s * width, distances + to * width,
                distances + away * width, fields + n * width,
            )
        else:
            add_outer_double(
                fields, n, width, flows + r * width, flows + s * width, distances + to * width,
                distances + away * width, fields + n * width,
            )


cdef void sum_fields(const Costs* costs, Walk* walk, real* fields) noexcept nogil:
    cdef size facility, n = costs.n
    memset(fields, 0, n * costs.width * sizeof(real))
    for facility in range(n):
        add_to_fields(costs, fields, facility, n, walk.order[facility], n)
    walk.energy, walk.moves_since_refresh = costs.measure(costs, walk.order), 0


cdef void offer_swaps(const Costs* costs, Walk* walk, real* fields) noexcept nogil:
    cdef size r, s, a, b, n = costs.n, width = costs.width
    cdef int32_t* order = walk.order
    cdef real change, temperature = <real> min(walk.temperature, 1e30)  # within float32's range
    cdef const real* flow_curvatures
    cdef const real* distance_curvatures = <const real*> costs.distance_curvatures
    cdef const real* own
    cdef const real* other
    cdef const float* noise
    for r in range(1, n):
        noise, a = take_noise(walk, r), order[r]
        own, other = fields + r * width, fields
        flow_curvatures = <const real*> costs.flow_curvatures + r * width
        for s in range(r):
            b = order[s]
            change = (own[b] - own[a]) + (other[a] - other[b])
            change += flow_curvatures[s] * distance_curvatures[a * width + b]
            other += width
            if change + temperature * noise[s] < 0:
                if change > 0:
                    keep_if_lowest(walk, costs.measure, costs)
                add_to_fields(costs, fields, r, s, b, a)
                order[r], order[s], a = b, a, b
                walk.energy += change
                walk.moves_since_refresh += 1


cdef api void refresh(const Costs* costs, Walk* walk) noexcept nogil:
    if costs.single:
        sum_fields(costs, walk, <float*> walk.memory)
    else:
        sum_fields(costs, walk, <double*> walk.memory)


cdef api void sweep(const Costs* costs, Walk* walk) noexcept nogil:
    """Offer each pair of facilities a swap, in order."""
    if not costs.exact and walk.moves_since_refresh > SWAPS_PER_REFRESH * costs.n:
        refresh(costs, walk)
    if costs.single:
        offer_swaps(costs, walk, <float*> walk.memory)
    else:
        offer_swaps(costs, walk, <double*> walk.memory)
