"""The flips of a lone float32 chain on sparse couplings, compiled for each instruction set.

They are those of `sweep` in spins.pyx. But a vector load of fields that were just changed one by one
has to wait for them. So a block of units is tested once, and again only if a flip reaches into it.

    indptr, indices, weights    CSR
    spins, fields               (n,), padded to a whole vector
    limits                      (count,), likewise: of the units from `first`
"""

from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "vector.h" nogil:
    ctypedef float vec
    enum: LANES
    vec load(const float* values)
    unsigned lanes_above(vec a, vec b)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)

cdef enum:
    BLOCK = 64  # units: a bit for each, in a word


cdef inline uint64_t over_limit(
    size count, const float* spins, const float* fields, const float* limits
) noexcept nogil:
    """A bit for each of `count` units that would flip."""
    cdef uint64_t bits = 0
    cdef size i = 0
    while i < count:
        bits |= <uint64_t> lanes_above(load(spins + i) * load(fields + i), load(limits + i)) << i
        i += LANES
    return bits & ~(<uint64_t> 0) >> (BLOCK - count)


cdef api size flip_over_limits(
    const int64_t* indptr, const int32_t* indices, const float* weights, size first, size count,
    const float* limits, float* spins, float* fields
) noexcept nogil:
    """Flip each unit in turn whose spin * field exceeds its limit. Returns how many did."""
    cdef size unit, other, p, length, top = first, flips = 0
    cdef uint64_t waiting, later, nearest
    cdef float change
    while top < first + count:
        length = min(<size> BLOCK, first + count - top)
        waiting = over_limit(length, spins + top, fields + top, limits + top - first)
        while waiting:
            unit = top + lowest_bit(waiting)
            later = waiting ^ -waiting  # the bits above the lowest
            waiting &= later
            change = -2 * spins[unit]
            spins[unit] += change
            nearest = BLOCK  # how far on the next neighbour is; earlier ones wrap around
            for p in range(indptr[unit], indptr[unit + 1]):
                other = indices[p]
                fields[other] += weights[p] * change
                nearest = min(nearest, <uint64_t> (other - unit))
            if unit + <size> nearest < top + length:
                waiting = later & over_limit(length, spins + top, fields + top, limits + top - first)
            flips += 1
        top += BLOCK
    return flips
