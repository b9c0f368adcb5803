# SplitMix64 (Steele, Lea and Flood). Its state is a counter, so streams cost nothing to set up.
from libc.stdint cimport uint64_t


cdef extern from *:
    ctypedef unsigned long long uint128 "unsigned __int128"


cdef inline uint64_t next_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = state[0]
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint64_t stream(uint64_t seed, uint64_t number) noexcept nogil:
    """The starting state of a seed's numbered stream, such as one epoch's."""
    cdef uint64_t state = next_bits(&seed) + number
    return next_bits(&state)


cdef inline uint64_t next_below(uint64_t* state, uint64_t n) noexcept nogil:
    return <uint64_t> ((<uint128> next_bits(state) * n) >> 64)
