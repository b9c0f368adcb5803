"""Hopfield recall.

A tile of cues gets its first fields from one matrix product: with the weights, or with the stored
patterns if those are few. Each cue then settles alone on its cached fields, as in spins.pyx, until a
scan finds no unit over its limit. A fixed unit's limit is infinite.

    states          (n_cues, n), int8 spins
    spins, fields   (TILE, stride)          these and the rest are one thread's scratch
    limits, gains, earlier   (stride,)
    overlaps        (TILE, pattern_width)   of the cues with the patterns
"""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

from ..._core._kernels.rng cimport next_below, stream
from ..._core._kernels.simd cimport (
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_ops,
    real,
    round_up,
    size,
    wide_product,
)
from ..._core._kernels.team cimport Team
from .couplings cimport CouplingMatrix, Couplings
from .spins cimport ChainGroup, spread

cnp.import_array()

cdef enum:
    TILE = 24  # cues whose first fields come from one product: four register tiles


cdef class HebbFactors:
    """HebbFactors(patterns, dtype) stands for Hebb's weights, P'P less its diagonal. Few patterns give
    the fields with far fewer multiplications than the weights do."""

    cdef size count, width, n
    cdef object rows, columns

    def __cinit__(self, patterns, dtype):
        self.count, self.n = patterns.shape
        self.width = round_up(self.count, 16)
        self.rows = aligned(self.count * round_up(self.n, 16), dtype)
        self.columns = aligned(self.n * self.width, dtype)
        self.rows.reshape(self.count, -1)[:, :self.n] = -patterns  # fields are minus the inputs
        self.columns.reshape(self.n, -1)[:, :self.count] = patterns.T


cdef struct RecallPass:
    const CouplingMatrix* matrix
    size n_cues, max_sweeps
    int8_t* states
    const uint8_t* fixed  # NULL, or `fixed_stride` apart
    size fixed_stride
    bint synchronous
    uint64_t seed
    const int32_t* order
    size n_patterns, pattern_width
    const char* pattern_rows
    const char* pattern_columns
    char* scratch
    size scratch_size
    size* sweeps
    size* periods
    int32_t* trace  # NULL, or the units that flip, with -1 after each synchronous step
    size trace_size, traced


cdef inline void record_flip(RecallPass* job, size unit) noexcept nogil:
    if job.traced < job.trace_size:
        job.trace[job.traced] = <int32_t> unit
    job.traced += 1


cdef inline void flip(RecallPass* job, size unit, real* spins, real* fields) noexcept nogil:
    cdef real change = -2 * spins[unit]
    spins[unit] = -spins[unit]
    spread(job.matrix, ChainGroup(1, <char*> spins, <char*> fields), unit, <char*> &change)
    if job.trace != NULL:
        record_flip(job, unit)


cdef inline bint is_stable(
    const CouplingMatrix* matrix, real* spins, real* fields, real* limits
) noexcept nogil:
    cdef real change = 0
    cdef size unit = matrix.ops.next_flip(0, matrix.n, 1, spins, fields, limits, &change)
    if unit < matrix.n:
        spins[unit] = -spins[unit]
    return unit == matrix.n


cdef inline size coprime_step(uint64_t* state, size n) noexcept nogil:
    cdef size step, a = 0, b
    while a != 1:
        a = step = 1 + next_below(state, n)
        b = n
        while b:
            a, b = b, a % b
    return step


cdef void settle(RecallPass* job, size cue, real* spins, real* fields, real* limits) noexcept nogil:
    """Update one cue until it is stable, cycles, or runs out of sweeps."""
    cdef const CouplingMatrix* matrix = job.matrix
    cdef size _, unit, place, step, sweeps = 0, since = 0, leap = 1, n = matrix.n
    cdef real* gains = limits + matrix.stride + 16
    cdef real* earlier = gains + matrix.stride
    cdef uint64_t state = stream(job.seed, cue + 1)
    job.periods[cue] = 1
    while not is_stable(matrix, spins, fields, limits):
        if sweeps == job.max_sweeps:
            job.periods[cue] = 0
            break
        sweeps += 1
        if not job.synchronous:
            # A random stride through one shuffled list gives each sweep an order of its own.
            place, step = next_below(&state, n), coprime_step(&state, n)
            for _ in range(n):
                unit = job.order[place]
                if spins[unit] * fields[unit] > limits[unit]:
                    flip(job, unit, spins, fields)
                place += step - n if place + step >= n else step
            continue
        if since == 0:  # Brent's search for a cycle: compare with a state ever farther back
            memcpy(earlier, spins, n * sizeof(real))
        for unit in range(n):
            gains[unit] = spins[unit] * fields[unit]
        for unit in range(n):
            if gains[unit] > limits[unit]:
                flip(job, unit, spins, fields)
        if job.trace != NULL:
            record_flip(job, -1)
        since += 1
        if memcmp(earlier, spins, n * sizeof(real)) == 0:
            job.periods[cue] = since
            break
        if since > leap:
            since, leap = 0, 2 * leap
    job.sweeps[cue] = sweeps


cdef void recall_tile(RecallPass* job, size first, real* spins) noexcept nogil:
    cdef const CouplingMatrix* matrix = job.matrix
    cdef const fnn_ops* ops = matrix.ops
    cdef size i, unit, n = matrix.n, stride = matrix.stride, count = min(TILE, job.n_cues - first)
    cdef real* fields = spins + TILE * stride
    cdef real* limits = fields + TILE * stride
    cdef char* overlaps = <char*> (limits + 3 * stride + 16)
    cdef int8_t* states = job.states + first * n
    cdef const real* biases = <const real*> matrix.biases
    cdef const uint8_t* fixed
    cdef real diagonal = job.n_patterns
    for i in range(count):
        for unit in range(n):
            spins[i * stride + unit] = states[i * n + unit]
        for unit in range(n):
            fields[i * stride + unit] = biases[unit] + diagonal * spins[i * stride + unit]
    if job.n_patterns:
        wide_product(
            ops, count, job.pattern_width, n, <char*> spins, stride, job.pattern_columns,
            job.pattern_width, overlaps, job.pattern_width, False,
        )
        wide_product(
            ops, count, stride, job.n_patterns, overlaps, job.pattern_width, job.pattern_rows, stride,
            <char*> fields, stride, True,
        )
    else:
        wide_product(
            ops, count, stride, n, <char*> spins, stride, matrix.weights, stride, <char*> fields, stride,
            True,
        )
    memcpy(limits, matrix.tolerance, n * sizeof(real))
    for i in range(count):
        if job.fixed != NULL:
            fixed = job.fixed + (first + i) * job.fixed_stride
            for unit in range(n):
                limits[unit] = INFINITY if fixed[unit] else (<const real*> matrix.tolerance)[unit]
        settle(job, first + i, spins + i * stride, fields + i * stride, limits)
        for unit in range(n):
            states[i * n + unit] = <int8_t> spins[i * stride + unit]


cdef void recall_task(void* context, size task, int member) noexcept nogil:
    cdef RecallPass* job = <RecallPass*> context
    cdef char* scratch = at(job.matrix.ops, job.scratch, member * job.scratch_size)
    if job.matrix.ops.itemsize == 4:
        recall_tile(job, task * TILE, <float*> scratch)
    else:
        recall_tile(job, task * TILE, <double*> scratch)


def recall(Couplings couplings not None, HebbFactors factors, states, fixed, bint synchronous,
           size max_sweeps, uint64_t seed, Team team not None, trace=None):
    """Settle each row of int8 spins, in place. `fixed` is None, or a mask for all rows or each.

    Returns each one's sweeps; its period, which is 0 if it was still moving; and how many entries
    the int32 `trace` of a single cue needs.
    """
    cdef const CouplingMatrix* matrix = &couplings.matrix
    cdef RecallPass job
    cdef size i, j, n = matrix.n
    cdef uint64_t state = stream(seed, 0)
    if matrix.indptr != NULL or (trace is not None and len(states) != 1):
        raise ValueError("RecallPass needs dense weights, and traces one cue.")
    job.matrix, job.n_cues, job.max_sweeps, job.seed = matrix, len(states), max_sweeps, seed
    job.states = <int8_t*> buffer_of(states, cnp.NPY_INT8, job.n_cues * n)
    job.synchronous, job.fixed, job.trace, job.traced = synchronous, NULL, NULL, 0
    job.n_patterns = job.pattern_width = 0
    if fixed is not None:
        job.fixed_stride = n if fixed.ndim == 2 else 0
        job.fixed = <uint8_t*> buffer_of(fixed, cnp.NPY_BOOL, job.n_cues * job.fixed_stride or n)
    if trace is not None:
        job.trace, job.trace_size = <int32_t*> buffer_of(trace, cnp.NPY_INT32, len(trace)), len(trace)
    if factors is not None:
        job.n_patterns, job.pattern_width = factors.count, factors.width
        job.pattern_rows = buffer_of(factors.rows, couplings.dtype.num, factors.count * matrix.stride)
        job.pattern_columns = buffer_of(factors.columns, couplings.dtype.num, n * factors.width)
    cdef int32_t[::1] order = np.zeros(n, np.int32)
    for i in range(n):
        j = next_below(&state, i + 1)
        order[i], order[j] = order[j], i
    job.scratch_size = (2 * TILE + 3) * matrix.stride + 16 + TILE * job.pattern_width
    scratch = aligned(team.members * job.scratch_size, couplings.dtype)
    sweeps, periods = np.empty(job.n_cues, np.intp), np.empty(job.n_cues, np.intp)
    job.order, job.scratch = &order[0], cnp.PyArray_BYTES(scratch)
    job.sweeps, job.periods = <size*> cnp.PyArray_DATA(sweeps), <size*> cnp.PyArray_DATA(periods)
    team.run_sliced(recall_task, &job, ceil_div(job.n_cues, TILE), 8 * TILE * couplings.work)
    return sweeps, periods, job.traced
