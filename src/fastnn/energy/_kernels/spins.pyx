"""The asynchronous sweep. Hopfield descent, Boltzmann sampling and annealing are this one sweep at
different temperatures.

Every rule of acceptance becomes one test: a unit flips if spin * field exceeds a limit, which is
noise in proportion to the temperature. Fields are cached, so a unit that stays costs a comparison.
A sweep draws a block of limits, scans for the next unit over its limit, flips it, adds the change
to its neighbours' fields, and scans on.

    spins, fields   (n, width)       a lane for each chain; at width 1, vectors run along the units
    limits          (block, width)
    keys            (width,)         each chain's noise depends on its key and the unit alone
"""

from libc.string cimport memset

from ..._core._kernels.rng cimport next_below
from ..._core._kernels.simd cimport CACHE_LINE, MAX_PANEL, real, round_up
from .couplings cimport row_of


cdef enum:
    NOISE_BLOCK = 2048  # limits drawn at a time: they stay in the L1 cache


cdef void fill_lanes(size count, size width, const real* values, real* rows) noexcept nogil:
    cdef size i, j
    for i in range(count):
        for j in range(width):
            rows[i * width + j] = values[i]


cdef inline void broadcast(
    const fnn_ops* ops, size count, size width, const char* values, char* rows
) noexcept nogil:
    if ops.itemsize == 4:
        fill_lanes(count, width, <const float*> values, <float*> rows)
    else:
        fill_lanes(count, width, <const double*> values, <double*> rows)


cdef void refresh_fields(const CouplingMatrix* matrix, ChainGroup lanes) noexcept nogil:
    cdef size unit
    broadcast(matrix.ops, matrix.n, lanes.width, matrix.biases, lanes.fields)
    if lanes.width == 1 and matrix.add_dense_fields != NULL:
        matrix.add_dense_fields(&matrix.narrow, <float*> lanes.spins, <float*> lanes.fields)
        return
    for unit in range(matrix.n):
        spread(matrix, lanes, unit, at(matrix.ops, lanes.spins, unit * lanes.width))


cdef inline void draw_noise(
    const fnn_ops* ops, fnn_acceptance rule, double temperature, size first, size count, size width,
    const uint32_t* keys, char* limits
) noexcept nogil:
    """What spin * field must exceed for a flip. 1e30 is as good as infinite, and fits in float32."""
    ops.noise(rule, first, count, width, keys, min(temperature, 1e30) / 2, limits)


cdef inline size flip_over_limits(
    const CouplingMatrix* matrix, ChainGroup lanes, size first, size count, const char* limits
) noexcept nogil:
    cdef const fnn_ops* ops = matrix.ops
    cdef double[MAX_PANEL] change
    cdef size flips = 0, width = lanes.width
    cdef char* spins = at(ops, lanes.spins, first * width)
    cdef char* fields = at(ops, lanes.fields, first * width)
    if width == 1 and matrix.flip_sparse != NULL:
        return matrix.flip_sparse(
            matrix.indptr, matrix.indices, <const float*> matrix.weights, first, count,
            <const float*> limits, <float*> lanes.spins, <float*> lanes.fields,
        )
    if width == 1 and matrix.flip_dense != NULL:
        return matrix.flip_dense(
            &matrix.narrow, first, count, <const float*> limits, <float*> lanes.spins,
            <float*> lanes.fields,
        )
    cdef size i = ops.next_flip(0, count, width, spins, fields, limits, change)
    while i < count:
        spread(matrix, lanes, first + i, <char*> change)
        flips += 1
        i = ops.next_flip(i + 1, count, width, spins, fields, limits, change)
    return flips


cdef size sweep(
    const CouplingMatrix* matrix, ChainGroup lanes, fnn_acceptance rule, double temperature,
    const uint32_t* keys
) noexcept nogil:
    """Offer each unit a flip, in order. Returns how many flipped in any lane."""
    cdef const fnn_ops* ops = matrix.ops
    cdef double[NOISE_BLOCK + 24] buffer  # with space to align it, and for a last whole vector
    cdef char* limits = <char*> round_up(<size> &buffer[0], CACHE_LINE)
    cdef size count, first = 0, flips = 0, width = lanes.width
    while first < matrix.n:
        count = min(NOISE_BLOCK // width, matrix.n - first)
        if temperature > 0:
            draw_noise(ops, rule, temperature, first, count, width, keys, limits)
        elif matrix.exact:
            memset(limits, 0, count * width * ops.itemsize)
        else:
            broadcast(ops, count, width, at(ops, matrix.tolerance, first), limits)
        flips += flip_over_limits(matrix, lanes, first, count, limits)
        first += count
    return flips


cdef void flip_at_random(
    const CouplingMatrix* matrix, ChainGroup lanes, real* spins, fnn_acceptance rule, double temperature,
    uint64_t key
) noexcept nogil:
    cdef const real* fields = <const real*> lanes.fields
    cdef const real* tolerance = <const real*> matrix.tolerance
    cdef real[NOISE_BLOCK + 16] noise
    cdef real limit, change
    cdef uint32_t noise_key = <uint32_t> key
    cdef size step, unit
    for step in range(matrix.n):
        if temperature > 0 and step % NOISE_BLOCK == 0:
            draw_noise(
                matrix.ops, rule, temperature, step, min(<size> NOISE_BLOCK, matrix.n - step), 1,
                &noise_key, <char*> noise,
            )
        unit = next_below(&key, matrix.n)
        limit = noise[step % NOISE_BLOCK] if temperature > 0 else tolerance[unit]
        if spins[unit] * fields[unit] > limit:
            change = -2 * spins[unit]
            spins[unit] += change
            spread(matrix, lanes, unit, <char*> &change)


cdef void sweep_at_random(
    const CouplingMatrix* matrix, ChainGroup lanes, fnn_acceptance rule, double temperature, uint64_t key
) noexcept nogil:
    """Offer a lone chain as many flips as it has units, each to a unit that is drawn afresh."""
    if matrix.ops.itemsize == 4:
        flip_at_random(matrix, lanes, <float*> lanes.spins, rule, temperature, key)
    else:
        flip_at_random(matrix, lanes, <double*> lanes.spins, rule, temperature, key)


cdef void flip_in_lane(
    const CouplingMatrix* matrix, ChainGroup lanes, real* spins, size unit, size lane
) noexcept nogil:
    cdef real[MAX_PANEL] change
    memset(change, 0, lanes.width * sizeof(real))
    change[lane] = -2 * spins[unit * lanes.width + lane]
    spins[unit * lanes.width + lane] += change[lane]
    spread(matrix, lanes, unit, <char*> change)


cdef uint64_t flip_pairs(
    const CouplingMatrix* matrix, ChainGroup lanes, real* spins, const double* max_weights,
    uint64_t searched
) noexcept nogil:
    """Flip each unit with the partner that lowers the energy most, if any does.

    `searched` has a bit for each lane to look in, and the result one for each that changed.
    A pair gains only if its coupling outweighs one of its two barriers, so most units need no search.
    """
    cdef const real* fields = <const real*> lanes.fields
    cdef const real* weights = <const real*> matrix.weights
    cdef const real* tolerance = <const real*> matrix.tolerance
    cdef size unit, lane, p, start, stop, other, partner, width = lanes.width
    cdef uint64_t changed = 0
    cdef real spin, own, gain, best, least
    for unit in range(matrix.n):
        start, stop = row_of(matrix, unit)
        least = -max_weights[unit]
        for lane in range(width):
            if not searched >> lane & 1:
                continue
            spin = spins[unit * width + lane]
            own = spin * fields[unit * width + lane]
            if own <= least or spin == 0:
                continue
            partner, best = -1, tolerance[unit] - own
            for p in range(start, stop):
                other = p - start if matrix.indptr == NULL else matrix.indices[p]
                gain = fields[other * width + lane] - 2 * spin * weights[p]
                gain *= spins[other * width + lane]
                if gain - tolerance[other] > best and weights[p] != 0:
                    partner, best = other, gain - tolerance[other]
            if partner >= 0:
                flip_in_lane(matrix, lanes, spins, unit, lane)
                flip_in_lane(matrix, lanes, spins, partner, lane)
                changed |= <uint64_t> 1 << lane
    return changed


cdef uint64_t sweep_pairs(
    const CouplingMatrix* matrix, ChainGroup lanes, const double* max_weights, uint64_t searched
) noexcept nogil:
    """`flip_pairs`, in the couplings' dtype."""
    if matrix.ops.itemsize == 4:
        return flip_pairs(matrix, lanes, <float*> lanes.spins, max_weights, searched)
    return flip_pairs(matrix, lanes, <double*> lanes.spins, max_weights, searched)
