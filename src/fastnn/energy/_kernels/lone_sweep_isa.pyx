"""The flips of a lone float32 chain, compiled for each instruction set.

They are those of `sweep` in spins.pyx. But a vector load of fields that were just changed one by one
has to wait for them, so with sparse couplings a block of units is tested once, and again only if a
flip reaches into it. Dense rows of bytes are summed in int16, twice as many to a vector as fields,
and the sums reach the fields later.

    indptr, indices, weights    CSR
    spins, fields               (n,), padded to a whole vector
    limits                      (count,), likewise: of the units from `first`
"""

from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint64_t
from libc.string cimport memset

from .lone_sweep cimport MOST_BYTE_UNITS, ByteMatrix


cdef extern from "vector.h" nogil:
    ctypedef float vec
    enum: LANES
    vec load(const float* values)
    unsigned lanes_above(vec a, vec b)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)

cdef enum:
    BLOCK = 64  # units: a bit for each, in a word
    ROWS_PER_SUM = 256  # so many bytes, none of them -128, cannot overflow int16
    CACHE_LINE = 64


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


cdef api size flip_sparse(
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


cdef inline int16_t* zeroed(int16_t* buffer, size count) noexcept nogil:
    """Aligned zeros, in a buffer that has space to spare."""
    return <int16_t*> memset(<void*> (<size> buffer + CACHE_LINE & -CACHE_LINE), 0, 2 * count)


cdef inline void add_row(size count, const int8_t* row, bint up, int16_t* sums) noexcept nogil:
    cdef size i
    if up:
        for i in range(count):
            sums[i] += row[i]
    else:
        for i in range(count):
            sums[i] -= row[i]


cdef inline void flush(size count, float factor, int16_t* sums, float* fields) noexcept nogil:
    cdef size i
    for i in range(count):
        fields[i] += factor * sums[i]
        sums[i] = 0


cdef api void add_dense_fields(
    const ByteMatrix* matrix, const float* spins, float* fields
) noexcept nogil:
    """Add to each field its sum of weight * spin."""
    cdef int16_t[MOST_BYTE_UNITS + CACHE_LINE] buffer
    cdef int16_t* sums = zeroed(buffer, matrix.stride)
    cdef size unit
    for unit in range(matrix.n):
        add_row(matrix.stride, matrix.weights + unit * matrix.stride, spins[unit] > 0, sums)
        if (unit + 1) % ROWS_PER_SUM == 0 or unit + 1 == matrix.n:
            flush(matrix.stride, matrix.unit, sums, fields)


cdef api size flip_dense(
    const ByteMatrix* matrix, size first, size count, const float* limits, float* spins, float* fields
) noexcept nogil:
    """`flip_sparse`, for dense rows. Only the block that is being tested has its fields up to date."""
    cdef int16_t[MOST_BYTE_UNITS + CACHE_LINE] buffer
    cdef int16_t* sums = NULL  # until the first flip: a cold sweep may make none
    cdef size unit, length, top = first, flips = 0, stride = matrix.stride
    cdef uint64_t waiting, later
    while top < first + count:
        length, later = min(<size> BLOCK, first + count - top), ~(<uint64_t> 0)
        while True:
            if flips:
                flush(length, 2 * matrix.unit, sums + top, fields + top)
            waiting = later & over_limit(length, spins + top, fields + top, limits + top - first)
            if not waiting:
                break
            if not flips:
                sums = zeroed(buffer, stride)
            unit, later = top + lowest_bit(waiting), waiting ^ -waiting
            spins[unit] = -spins[unit]
            add_row(stride, matrix.weights + unit * stride, spins[unit] > 0, sums)
            flips += 1
            if flips % ROWS_PER_SUM == 0:
                flush(stride, 2 * matrix.unit, sums, fields)
        top += BLOCK
    if flips:
        flush(stride, 2 * matrix.unit, sums, fields)
    return flips
