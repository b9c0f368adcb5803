"""Asynchronous updates: Hopfield descent, Boltzmann sampling and annealing are one sweep at
different temperatures."""

cimport numpy as cnp
from libc.string cimport memset

import numpy as np

from .rng cimport next_bits
from .simd cimport (
    FNN_COURSE_BOOK,
    FNN_GIBBS,
    FNN_METROPOLIS,
    MAX_PANEL,
    aligned,
    buffer_of,
    ceil_div,
    ops_for,
    real,
    round_up,
)
from .team cimport Team

cnp.import_array()

cdef dict RULES = {"metropolis": FNN_METROPOLIS, "gibbs": FNN_GIBBS, "logistic": FNN_COURSE_BOOK}

cdef enum:
    REFRESH = 128  # sweeps after which cached fields have drifted enough to be summed afresh
    FEW_NEIGHBOURS = 64  # per unit, on average


cdef class Couplings:
    """Couplings(weights, biases, slack, dtype, order=None), with weights dense or canonical CSR.

    A sweep visits the variables in `order`, which must be a permutation.
    """

    def __cinit__(self, weights, biases, slack, dtype, order=None):
        cdef Graph* graph = &self.graph
        cdef size n = len(biases)
        self.dtype = np.dtype(dtype)
        if weights.shape != (n, n) or n < 1:
            raise ValueError(f"Weights of shape {weights.shape} do not go with {n} units.")
        graph.ops, graph.n, graph.stride = ops_for(self.dtype), n, round_up(n, 16)
        graph.exact = not np.any(slack)
        variables = np.arange(n) if order is None else np.arange(n)[order]
        graph.variables = <size*> buffer_of(variables, cnp.NPY_INTP, n)
        if order is not None:
            weights, biases = weights[order][:, order], biases[order]
            slack = np.broadcast_to(slack, n)[order]
        vectors = aligned(3 * graph.stride, dtype)
        for row, values in zip(vectors.reshape(3, -1), (biases, slack, biases - weights.sum(axis=0))):
            row[:n] = values
        graph.biases = cnp.PyArray_BYTES(vectors)
        graph.slack = at(graph.ops, graph.biases, graph.stride)
        graph.lowest = at(graph.ops, graph.slack, graph.stride)
        indptr = indices = None
        if isinstance(weights, cnp.ndarray):
            values = aligned(n * graph.stride, dtype)
            values.reshape(n, -1)[:, :n] = weights
            self.work = values.size
            if graph.exact and self.dtype == np.float32 and values.nbytes > 1 << 18:
                indices = values.clip(-127, 127).astype(np.int8)
                if (indices == values).all():
                    graph.small_weights = <int8_t*> cnp.PyArray_DATA(indices)
        else:
            values = np.array(weights.data, dtype)
            indptr, indices = np.array(weights.indptr, np.int64), np.array(weights.indices, np.int32)
            graph.indptr = <int64_t*> buffer_of(indptr, cnp.NPY_INT64, n + 1)
            graph.indices = <int32_t*> buffer_of(indices, cnp.NPY_INT32, values.size)
            self.work = values.size + 20.0 * n
        graph.weights = cnp.PyArray_BYTES(values)
        self.owned = variables, vectors, values, indptr, indices

    def __len__(self):
        return self.graph.n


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


cdef void refresh_fields(const Graph* graph, Lanes lanes) noexcept nogil:
    cdef size unit
    if lanes.fields == NULL:
        return
    broadcast(graph.ops, graph.n, lanes.width, graph.biases, lanes.fields)
    for unit in range(graph.n):
        spread(graph, lanes, unit, at(graph.ops, lanes.spins, unit * lanes.width))


cdef size sweep(
    const Graph* graph, Lanes lanes, fnn_acceptance rule, double temperature, const uint32_t* keys
) noexcept nogil:
    """Offer each unit a flip, in order. Returns how many flipped in any lane, if fields are cached."""
    cdef const fnn_ops* ops = graph.ops
    cdef double[NOISE_BLOCK + 24] room
    cdef double[MAX_PANEL] change
    cdef char* limits = <char*> round_up(<size> &room[0], 64)
    cdef char* spins
    cdef char* fields
    cdef size i, count, first = 0, flips = 0, width = lanes.width
    temperature = min(temperature, 1e30)  # as good as infinite, and its noise fits in float32
    if lanes.fields == NULL:
        ops.flip_bits(
            rule, graph.n, width, graph.indptr, graph.indices, graph.weights, graph.lowest, keys,
            temperature / 2, <uint32_t*> lanes.spins,
        )
        return 0
    while first < graph.n:
        count = min(NOISE_BLOCK // width, graph.n - first)
        if temperature > 0:
            ops.noise(rule, first, count, width, keys, temperature / 2, limits)
        elif graph.exact:
            memset(limits, 0, count * width * ops.itemsize)
        else:
            broadcast(ops, count, width, at(ops, graph.slack, first), limits)
        spins, fields = at(ops, lanes.spins, first * width), at(ops, lanes.fields, first * width)
        i = ops.next_flip(0, count, width, spins, fields, limits, change)
        while i < count:
            spread(graph, lanes, first + i, <char*> change)
            flips += 1
            i = ops.next_flip(i + 1, count, width, spins, fields, limits, change)
        first += count
    return flips


cdef struct Run:
    const Graph* graph
    size n_chains, first_chain, width, area  # `area` is the elements in a group's spins or fields
    char* memory
    uint64_t seed, sweeps_done
    fnn_acceptance rule
    size n_sweeps
    const double* temperatures
    size thin  # if not zero, the states after every so many sweeps go to `states`
    int8_t* states
    bint packed, moved


cdef inline Lanes group_of(const Run* run, size group) noexcept nogil:
    cdef char* spins = at(run.graph.ops, run.memory, 2 * group * run.area)
    cdef char* fields = NULL if run.packed else at(run.graph.ops, spins, run.area)
    return Lanes(run.width, spins, fields)


cdef void copy_states(const Run* run, size group, real* spins, int8_t* states, bint out) noexcept nogil:
    cdef size unit, lane, top, n = run.graph.n
    cdef uint32_t* words = <uint32_t*> spins
    cdef const size* variables = run.graph.variables
    cdef int8_t* row
    states += group * run.width * n
    for top in range(0, n, 64):  # in blocks, for the cache
        for lane in range(min(run.width, run.n_chains - group * run.width)):
            row = states + lane * n
            if run.packed and out:
                for unit in range(top, min(top + 64, n)):
                    row[variables[unit]] = 2 * (words[unit] >> lane & 1) - 1
            elif run.packed:
                for unit in range(top, min(top + 64, n)):
                    words[unit] |= <uint32_t> (row[variables[unit]] > 0) << lane
            elif out:
                for unit in range(top, min(top + 64, n)):
                    row[variables[unit]] = <int8_t> spins[unit * run.width + lane]
            else:
                for unit in range(top, min(top + 64, n)):
                    spins[unit * run.width + lane] = row[variables[unit]]


cdef inline void exchange(const Run* run, size group, int8_t* states, bint out) noexcept nogil:
    if run.graph.ops.itemsize == 4:
        copy_states(run, group, <float*> group_of(run, group).spins, states, out)
    else:
        copy_states(run, group, <double*> group_of(run, group).spins, states, out)


cdef void load_task(void* job, size group, int member) noexcept nogil:
    """Spare lanes of cached fields keep spins of zero, which never change anything."""
    exchange(<Run*> job, group, (<Run*> job).states, False)
    refresh_fields((<Run*> job).graph, group_of(<Run*> job, group))


cdef void store_task(void* job, size group, int member) noexcept nogil:
    exchange(<Run*> job, group, (<Run*> job).states, True)


cdef void sweeps_task(void* job, size group, int member) noexcept nogil:
    cdef const Run* run = <Run*> job
    cdef Lanes lanes = group_of(run, group)
    cdef uint32_t[MAX_PANEL] keys
    cdef size i, lane
    cdef uint64_t number
    for i in range(run.n_sweeps):
        number = run.sweeps_done + i + 1
        if number % REFRESH == 0 and not run.graph.exact:
            refresh_fields(run.graph, lanes)
        for lane in range(run.width):
            keys[lane] = sweep_key(run.seed, run.first_chain + group * run.width + lane, number)
        sweep(run.graph, lanes, run.rule, run.temperatures[i], keys)
        if run.thin and (i + 1) % run.thin == 0:
            exchange(run, group, run.states + i // run.thin * run.n_chains * run.graph.n, True)


cdef void descent_task(void* job, size group, int member) noexcept nogil:
    cdef Run* run = <Run*> job
    cdef size i = 0
    while i < run.n_sweeps and sweep(run.graph, group_of(run, group), run.rule, 0, NULL):
        i += 1
    if i and not run.graph.exact:  # a minimum counts only on fields that are fresh
        refresh_fields(run.graph, group_of(run, group))
    if i == run.n_sweeps or (i and not run.graph.exact):
        run.moved = True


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


cdef class Chains:
    """Chains(couplings, states, team, seed=0, first_chain=0, packed=False), from rows of int8 spins.

    A chain's course depends on the seed and its number, never on its lane or thread. `packed` lets
    a graph with few neighbours go without cached fields, which rounds differently and cannot descend.
    """

    cdef Run run
    cdef Couplings couplings
    cdef Team team
    cdef object memory
    cdef size n_groups
    cdef readonly double work  # of one sweep of all chains, at most

    def __cinit__(self, Couplings couplings not None, states, Team team not None, uint64_t seed=0,
                  size first_chain=0, bint packed=False):
        cdef Run* run = &self.run
        cdef const fnn_ops* ops = couplings.graph.ops
        cdef size n = couplings.graph.n, share = ceil_div(len(states), team.members)
        self.couplings, self.team = couplings, team
        run.graph, run.n_chains = &couplings.graph, len(states)
        run.seed, run.first_chain = seed, first_chain
        cdef bint sparse = couplings.graph.indptr != NULL
        run.packed = packed and sparse and couplings.graph.indptr[n] <= FEW_NEIGHBOURS * n
        if run.packed:
            run.width = 16 if share <= 16 else 32
        elif share <= 2 or (not sparse and n > 64):
            run.width = 1  # a lone chain pays only for its own flips, and reads whole rows
        else:  # wide groups share the work of following an edge, but must stay in the cache
            run.width = ops.panel if n * ops.panel * ops.itemsize < 1 << 18 else max(ops.panel // 2, 16)
            run.width = min(round_up(share, ops.lanes), run.width, ops.panel)
        run.area = round_up((n // 2 if run.packed else n * run.width) + 16, 16)
        self.n_groups = ceil_div(run.n_chains, run.width)
        self.work = 2 * couplings.work * self.n_groups * max(run.width, 2)
        self.memory = aligned(2 * self.n_groups * run.area, couplings.dtype)
        run.memory = cnp.PyArray_BYTES(self.memory)
        run.states = <int8_t*> buffer_of(states, cnp.NPY_INT8, run.n_chains * n)
        self.each_group(load_task, 1)

    cdef int each_group(self, void (*task)(void*, size, int) noexcept nogil, double sweeps) except -1:
        return self.team.run_sliced(task, &self.run, self.n_groups, sweeps * self.work / self.n_groups)

    def advance(self, temperatures, str rule, size thin=0):
        """Sweep once at each temperature. With `thin`, return the states after every so many."""
        cdef Run* run = &self.run
        run.rule, run.n_sweeps, run.thin = RULES[rule], len(temperatures), max(thin, 0)
        run.temperatures = <double*> buffer_of(temperatures, cnp.NPY_FLOAT64, run.n_sweeps)
        states = np.empty((run.n_sweeps // thin if thin > 0 else 0, run.n_chains, run.graph.n), np.int8)
        run.states = <int8_t*> cnp.PyArray_DATA(states)
        self.each_group(sweeps_task, run.n_sweeps)
        run.sweeps_done += run.n_sweeps
        return states

    def descend(self):
        """Flip units until no flip lowers the energy."""
        if self.run.packed:
            raise ValueError("Packed chains do not count their flips.")
        self.run.moved, self.run.n_sweeps = True, 8
        while self.run.moved:
            self.run.moved = False
            self.each_group(descent_task, self.run.n_sweeps)

    def states(self):
        states = np.empty((self.run.n_chains, self.run.graph.n), np.int8)
        self.run.states = <int8_t*> cnp.PyArray_DATA(states)
        self.each_group(store_task, 1)
        return states
