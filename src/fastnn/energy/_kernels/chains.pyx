"""Markov chains, shared among threads in groups.

`BaseChains` owns the loop over groups and sweeps. A kind of move subclasses it, and says how to
store a group's spins (`copy_group`) and how to sweep it once (`sweep_group`). `Chains` flips single
units on cached fields, as spins.pyx describes.

    states          (n_chains, n), int8 spins in the caller's order of variables
    temperatures    (n_sweeps,), or (n_sweeps, n_chains)
"""

cimport numpy as cnp
from libc.stdint cimport uint32_t

import numpy as np

from ..._core._kernels.rng cimport next_bits, stream
from ..._core._kernels.simd cimport (
    FNN_GIBBS,
    FNN_LOGISTIC_RULE,
    FNN_METROPOLIS,
    MAX_PANEL,
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_acceptance,
    fnn_ops,
    real,
    round_up,
)
from ..._core._kernels.team cimport Team, fnn_task
from .couplings cimport Couplings
from .spins cimport (
    REFRESH_SWEEPS,
    ChainGroup,
    refresh_fields,
    sweep,
    sweep_at_random,
    sweep_key,
    sweep_pairs,
)

cnp.import_array()

cdef dict RULES = {"metropolis": FNN_METROPOLIS, "gibbs": FNN_GIBBS, "logistic": FNN_LOGISTIC_RULE}

cdef enum:
    DESCENT_SWEEPS = 16  # between looks for Ctrl-C
    # A lone chain pays only for its own flips, and reads whole rows. That beats lanes for so few
    # chains to a thread, and on dense rows that are longer than this.
    FEW_CHAINS = 2
    SHORT_ROW = 64
    CACHED_BYTES = 1 << 18  # of a group's fields: with its spins, they fit in the L2 cache
    RANDOM_ORDER_COST = 8  # over that of a sweep in turn, which scans with vectors
    COPY_BLOCK = 64  # units transposed at a time, to stay in the L1 cache


def random_states(size n_chains, size n, uint64_t seed, size first_chain=0):
    """Spins that depend on the seed and on each chain's number alone."""
    cdef int8_t[:, ::1] states = np.empty((n_chains, n), np.int8)
    cdef size chain, unit
    cdef uint64_t state, bits = 0
    with nogil:
        for chain in range(n_chains):
            state = stream(stream(seed, first_chain + chain), 0)
            for unit in range(n):
                bits = bits >> 1 if unit % 64 else next_bits(&state)
                states[chain, unit] = 2 * <int8_t> (bits & 1) - 1
    return np.asarray(states)


cdef class BaseChains:
    """Chains that start from rows of int8 spins, and advance in groups of `width`.

    A chain's states depend on the seed and its number, never on its thread.
    """

    def __cinit__(self, couplings not None, states, Team team not None, uint64_t seed=0,
                  size first_chain=0, *options):
        self.couplings, self.team = couplings, team
        self.n_chains, self.seed, self.first_chain = len(states), seed, first_chain

    cdef int load(self, states) except -1:
        self.rows = <int8_t*> buffer_of(states, cnp.NPY_INT8, self.n_chains * self.matrix.n)
        return self.each_group(load_task, 1)

    cdef int each_group(self, fnn_task task, double sweeps) except -1:
        cdef double work = sweeps * self.work / self.n_groups
        return self.team.run_sliced(task, <void*> self, self.n_groups, work)

    cdef int choose_rule(self, str rule) except -1:
        raise NotImplementedError

    cdef void copy_group(self, size group, int8_t* rows, bint out) noexcept nogil:
        """Copy a group's spins out to its rows, or in from them."""

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        pass

    def advance(self, temperatures, str rule, size thin=0):
        """Sweep once at each temperature. With `thin`, return the states after every so many."""
        self.choose_rule(rule)
        self.n_sweeps, self.thin = len(temperatures), max(thin, 0)
        self.per_chain = temperatures.ndim == 2
        if self.per_chain and self.width > 1:
            raise ValueError("Chains in a group share a temperature.")
        cdef size count = self.n_sweeps * (self.n_chains if self.per_chain else 1)
        self.temperatures = <double*> buffer_of(temperatures, cnp.NPY_FLOAT64, count)
        cdef size n_kept = self.n_sweeps // thin if thin > 0 else 0
        kept = np.empty((n_kept, self.n_chains, self.matrix.n), np.int8)
        self.rows = <int8_t*> cnp.PyArray_DATA(kept)
        self.each_group(sweeps_task, self.n_sweeps)
        self.sweeps_done += self.n_sweeps
        return kept

    def states(self):
        states = np.empty((self.n_chains, self.matrix.n), np.int8)
        self.rows = <int8_t*> cnp.PyArray_DATA(states)
        self.each_group(store_task, 1)
        return states


cdef inline void copy_rows(BaseChains chains, size group, size copy, bint out) noexcept nogil:
    cdef size first = copy * chains.n_chains + group * chains.width
    chains.copy_group(group, chains.rows + first * chains.matrix.n, out)


cdef void load_task(void* chains, size group, int member) noexcept nogil:
    copy_rows(<BaseChains> chains, group, 0, False)


cdef void store_task(void* chains, size group, int member) noexcept nogil:
    copy_rows(<BaseChains> chains, group, 0, True)


cdef void run_sweeps(BaseChains chains, size group) noexcept nogil:
    cdef size i
    cdef double temperature
    for i in range(chains.n_sweeps):
        temperature = chains.temperatures[i * chains.n_chains + group if chains.per_chain else i]
        chains.sweep_group(group, temperature, chains.sweeps_done + i + 1)
        if chains.thin and (i + 1) % chains.thin == 0:
            copy_rows(chains, group, i // chains.thin, True)


cdef void sweeps_task(void* chains, size group, int member) noexcept nogil:
    run_sweeps(<BaseChains> chains, group)


cdef void copy_states(
    const CouplingMatrix* matrix, size count, size width, real* spins, int8_t* rows, bint out
) noexcept nogil:
    cdef size block, unit, lane, top, n = matrix.n
    cdef const size* variables = matrix.variables
    cdef int8_t* row
    for block in range(ceil_div(n, COPY_BLOCK)):
        top = block * COPY_BLOCK
        for lane in range(count):
            row = rows + lane * n
            if out:
                for unit in range(top, min(top + COPY_BLOCK, n)):
                    row[variables[unit]] = <int8_t> spins[unit * width + lane]
            else:
                for unit in range(top, min(top + COPY_BLOCK, n)):
                    spins[unit * width + lane] = row[variables[unit]]


cdef size group_width(const CouplingMatrix* matrix, size chains_per_thread) noexcept:
    """Wide groups share the work of following an edge, but must stay in the cache."""
    cdef const fnn_ops* ops = matrix.ops
    cdef size widest = ops.panel
    if chains_per_thread <= FEW_CHAINS or (matrix.indptr == NULL and matrix.n > SHORT_ROW):
        return 1
    if matrix.n * ops.panel * ops.itemsize >= CACHED_BYTES:
        widest = min(max(ops.panel // 2, 16), ops.panel)
    return min(round_up(chains_per_thread, ops.lanes), widest)


cdef class Chains(BaseChains):
    """Chains(couplings, states, team, seed=0, first_chain=0, random_order=False, ungrouped=False)

    Chains that are `ungrouped` can each have a temperature of their own.
    """

    cdef char* groups
    cdef size area  # the elements in a group's spins, or in its fields
    cdef fnn_acceptance rule
    cdef bint moved, random_order
    cdef const double* max_weights  # NULL unless the descent takes pairs

    def __cinit__(self, Couplings couplings not None, states, team, seed=0, first_chain=0,
                  bint random_order=False, bint ungrouped=False, /):
        cdef size n = couplings.matrix.n, share = ceil_div(self.n_chains, self.team.members)
        self.matrix, self.random_order = &couplings.matrix, random_order
        self.width = 1 if random_order or ungrouped else group_width(self.matrix, share)
        self.area, self.n_groups = round_up(n * self.width + 16, 16), ceil_div(self.n_chains, self.width)
        self.work = 2 * couplings.work * self.n_groups * max(self.width, 2)
        self.work *= RANDOM_ORDER_COST if random_order else 1
        self.memory = aligned(2 * self.n_groups * self.area, couplings.dtype)
        self.groups = cnp.PyArray_BYTES(self.memory)
        self.load(states)

    cdef inline ChainGroup lanes_of(self, size group) noexcept nogil:
        cdef char* spins = at(self.matrix.ops, self.groups, 2 * group * self.area)
        return ChainGroup(self.width, spins, at(self.matrix.ops, spins, self.area))

    cdef int choose_rule(self, str rule) except -1:
        self.rule = RULES[rule]
        return 0

    cdef void copy_group(self, size group, int8_t* rows, bint out) noexcept nogil:
        cdef ChainGroup lanes = self.lanes_of(group)
        cdef size count = min(self.width, self.n_chains - group * self.width)
        if self.matrix.ops.itemsize == 4:
            copy_states(self.matrix, count, self.width, <float*> lanes.spins, rows, out)
        else:
            copy_states(self.matrix, count, self.width, <double*> lanes.spins, rows, out)
        if not out:
            refresh_fields(self.matrix, lanes)

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        cdef uint32_t[MAX_PANEL] keys
        cdef size lane, first = self.first_chain + group * self.width
        if number % REFRESH_SWEEPS == 0 and not self.matrix.exact:
            refresh_fields(self.matrix, self.lanes_of(group))
        if self.random_order:
            sweep_at_random(
                self.matrix, self.lanes_of(group), self.rule, temperature,
                sweep_key(self.seed, first, number),
            )
            return
        for lane in range(self.width):
            keys[lane] = <uint32_t> sweep_key(self.seed, first + lane, number)
        sweep(self.matrix, self.lanes_of(group), self.rule, temperature, keys)

    cdef void descend_group(self, size group) noexcept nogil:
        """Pairs wait until no single flip is left, so a chain's steps do not depend on its group."""
        cdef const CouplingMatrix* matrix = self.matrix
        cdef ChainGroup lanes = self.lanes_of(group)
        cdef uint64_t unsettled = 0 if self.max_weights == NULL else ~(<uint64_t> 0)
        cdef bint stale = False  # a minimum counts only on fields that are fresh
        for _ in range(DESCENT_SWEEPS):
            if sweep(matrix, lanes, self.rule, 0, NULL):
                stale = not matrix.exact
            elif unsettled:
                unsettled = sweep_pairs(matrix, lanes, self.max_weights, unsettled)
                stale |= unsettled != 0 and not matrix.exact
            elif stale:
                refresh_fields(matrix, lanes)
                stale = False
            else:
                return
        if stale:
            refresh_fields(matrix, lanes)
        self.moved = True

    def descend(self, bint pairs=False):
        """Flip units until no flip lowers the energy: of one unit, or of coupled `pairs` too."""
        self.max_weights, self.moved = NULL, True
        if pairs:
            sizes = self.couplings._max_weights()
            self.max_weights = <double*> buffer_of(sizes, cnp.NPY_FLOAT64, self.matrix.n)
        while self.moved:
            self.moved = False
            self.each_group(descent_task, DESCENT_SWEEPS)


cdef void descent_task(void* chains, size group, int member) noexcept nogil:
    (<Chains> chains).descend_group(group)
