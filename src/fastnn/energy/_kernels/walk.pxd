# One chain of permutations. It declares none of the primitives, so a NAME_isa.pyx can use it.
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t, uint32_t


# A move is taken if change + temperature * noise is negative.
cdef struct Walk:
    size n
    int32_t* order
    int32_t* lowest  # the order with the lowest energy so far
    double energy  # as the moves' changes have it
    double lowest_energy
    void* memory  # what the kind of move keeps
    size moves_since_refresh
    double temperature
    const void* chains
    void (*draw_noise)(Walk* walk) noexcept nogil
    uint32_t key
    float* noise
    size noise_drawn, noise_left

# The energy of an order, summed afresh.
ctypedef double (*measure_function)(const void* problem, const int32_t* order) noexcept nogil


cdef inline const float* take_noise(Walk* walk, size count) noexcept nogil:
    """At most n values."""
    if walk.noise_left < count:
        walk.draw_noise(walk)
    walk.noise_left -= count
    return walk.noise + walk.noise_left


cdef inline void keep_if_lowest(
    Walk* walk, measure_function measure, const void* problem
) noexcept nogil:
    """A record counts only on a fresh sum, since the changes' rounding adds up."""
    cdef size i
    if walk.energy < walk.lowest_energy:
        walk.energy = measure(problem, walk.order)
        if walk.energy < walk.lowest_energy:
            walk.lowest_energy = walk.energy
            for i in range(walk.n):
                walk.lowest[i] = walk.order[i]
