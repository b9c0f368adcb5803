"""The asynchronous sweep of 32 chains at once, compiled for each instruction set.

As in spins.pyx, a unit flips if spin * field exceeds a limit, which is noise in proportion to the
temperature. Here each field is summed afresh, and there is no branch on any chain's spins.

    spins   (n,)                    a word for each unit, in which chain c is up if bit c is set
    noise   (2**NOISE_BITS + 32,)   a shuffled table; a unit takes 32 values from a random place
    pack                            an int16 for each chain, held in vector registers
"""

from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int16_t, int64_t, uint32_t, uint64_t

from .packed cimport FIELD_LIMIT, NOISE_BITS, PackedMatrix


cdef extern from "primitives/packed.h" nogil:
    ctypedef struct pack:
        pass

    pack pack_splat(int16_t value)
    pack pack_load(const int16_t* values)
    pack pack_negate(pack x)
    pack pack_add_if_set(pack total, const uint32_t* word, int16_t term)
    pack pack_high_product(pack x, int16_t factor)
    pack pack_shift_within(pack x, int shift, int16_t bound)
    uint32_t pack_above(pack a, pack b)


cdef api void sweep(
    const PackedMatrix* couplings, const int16_t* noise, uint64_t key, int16_t gain, int shift,
    uint32_t* spins
) noexcept nogil:
    """Offer each unit a flip, in order. The limits are noise * gain / 2**16 * 2**shift."""
    cdef PackedMatrix matrix = couplings[0]  # a copy stays in registers while spins are written
    cdef pack field, limit
    cdef uint32_t turn_down, turn_up
    cdef size unit
    cdef int64_t p = 0
    for unit in range(matrix.n):
        field = pack_splat(matrix.base_fields[unit])
        while p < matrix.indptr[unit + 1]:
            field = pack_add_if_set(field, &spins[matrix.indices[p]], matrix.increments[p])
            p += 1

        key = key * 0xd1342543de82ef95ULL + 1  # a linear congruential step: its top bits are good
        limit = pack_high_product(pack_load(noise + (key >> (64 - NOISE_BITS))), gain)
        if shift:
            limit = pack_shift_within(limit, shift, FIELD_LIMIT)

        turn_down, turn_up = pack_above(field, limit), pack_above(pack_negate(limit), field)
        spins[unit] = (spins[unit] & ~turn_down) | (~spins[unit] & turn_up)
