"""Asynchronous updates: Hopfield descent, Boltzmann sampling and annealing are one sweep at
different temperatures."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.string cimport memset

import numpy as np

from ..._core._kernels.rng cimport next_below, next_bits
from ..._core._kernels.simd cimport (
    FNN_GIBBS,
    FNN_LOGISTIC_RULE,
    FNN_METROPOLIS,
    MAX_PANEL,
    aligned,
    buffer_of,
    ceil_div,
    get,
    ops_for,
    put,
    real,
    round_up,
)
from ..._core._kernels.team cimport Team, fnn_task

cnp.import_array()

cdef dict RULES = {"metropolis": FNN_METROPOLIS, "gibbs": FNN_GIBBS, "logistic": FNN_LOGISTIC_RULE}

cdef enum:
    REFRESH = 128  # sweeps after which cached fields have drifted enough to be summed afresh
    DESCENT = 16  # sweeps between looks for Ctrl-C


cdef class Couplings:
    """Couplings(weights, biases, slack, dtype, order=None, factor=1)

    The weights are float64, dense or CSR, and are multiplied by `factor`.
    A sweep visits sparse variables in `order`, a permutation.
    """

    def __cinit__(self, weights, biases, slack, dtype, order=None, double factor=1):
        cdef Graph* graph = &self.graph
        cdef size n = len(biases)
        self.dtype = np.dtype(dtype)
        if weights.shape != (n, n) or n < 1:
            raise ValueError(f"Weights of shape {weights.shape} do not go with {n} units.")
        graph.ops, graph.n, graph.stride = ops_for(self.dtype), n, round_up(n, 16)
        graph.exact = not np.count_nonzero(slack)
        variables = np.arange(n) if order is None else np.arange(n)[order]
        graph.variables = <size*> buffer_of(variables, cnp.NPY_INTP, n)
        vectors = aligned(2 * graph.stride, dtype)
        vectors[:n] = biases[variables]
        vectors[graph.stride:graph.stride + n] = slack[variables] if np.ndim(slack) else slack
        graph.biases = cnp.PyArray_BYTES(vectors)
        graph.slack = at(graph.ops, graph.biases, graph.stride)
        if isinstance(weights, cnp.ndarray):
            self.owned = variables, vectors, self._dense(weights, factor)
        else:
            self.owned = variables, vectors, self._sparse(weights, factor, variables)

    def _dense(self, weights, double factor):
        cdef Graph* graph = &self.graph
        cdef size i, count = graph.n * graph.stride
        cdef bint fits = graph.exact and graph.ops.itemsize == 4 and count > 1 << 16
        cdef cnp.ndarray values = aligned(count, self.dtype, False)
        cdef cnp.ndarray small = np.empty(count * fits, np.int8)
        rows = values.reshape(graph.n, graph.stride)
        np.multiply(weights, factor, out=rows[:, :graph.n], casting="same_kind")
        rows[:, graph.n:] = 0
        graph.weights, self.work = cnp.PyArray_BYTES(values), count
        cdef const float* singles = <const float*> graph.weights
        cdef int8_t* bytes = <int8_t*> cnp.PyArray_DATA(small)
        for i in range(count * fits):
            bytes[i] = <int8_t> <int32_t> max(<float> -127, min(<float> 127, singles[i]))
            fits &= bytes[i] == singles[i]
        graph.small_weights = bytes if fits else NULL
        return values, small if fits else None

    def _sparse(self, weights, double factor, variables):
        cdef Graph* graph = &self.graph
        cdef size unit, p, n = graph.n, count = 0
        cdef const double[::1] data = np.ascontiguousarray(weights.data)
        cdef const int64_t[::1] starts = np.ascontiguousarray(weights.indptr, np.int64)
        cdef const int32_t[::1] columns = np.ascontiguousarray(weights.indices, np.int32)
        cdef int32_t[::1] place = np.empty(n, np.int32), indices = np.empty(len(data) + 1, np.int32)
        cdef int64_t[::1] indptr = np.zeros(n + 1, np.int64)
        cdef cnp.ndarray values = np.empty(len(data), self.dtype)
        graph.weights, graph.indptr, graph.indices = cnp.PyArray_BYTES(values), &indptr[0], &indices[0]
        for unit in range(n):
            place[graph.variables[unit]] = unit
        for unit in range(n):
            for p in range(starts[graph.variables[unit]], starts[graph.variables[unit] + 1]):
                put(graph.ops, <char*> graph.weights, count, factor * data[p])
                indices[count] = place[columns[p]]
                count += 1
            indptr[unit + 1] = count
        self.work = count + 20.0 * n
        return values, indptr, indices

    def _strongest(self):
        """The size of each unit's largest weight."""
        cdef double[::1] sizes
        if self.strongest is None:
            sizes = np.empty(self.graph.n)
            if self.graph.ops.itemsize == 4:
                find_strongest(&self.graph, <const float*> self.graph.weights, &sizes[0])
            else:
                find_strongest(&self.graph, <const double*> self.graph.weights, &sizes[0])
            self.strongest = np.asarray(sizes)
        return self.strongest

    def __len__(self):
        return self.graph.n


cdef inline (size, size) row_of(const Graph* graph, size unit) noexcept nogil:
    """Where a unit's weights start and stop."""
    if graph.indptr != NULL:
        return graph.indptr[unit], graph.indptr[unit + 1]
    return unit * graph.stride, unit * graph.stride + graph.n


cdef void find_strongest(const Graph* graph, const real* weights, double* sizes) noexcept nogil:
    cdef size unit, p, start, stop
    cdef double largest
    for unit in range(graph.n):
        start, stop = row_of(graph, unit)
        largest = 0
        for p in range(start, stop):
            largest = max(largest, fabs(weights[p]))
        sizes[unit] = largest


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
    broadcast(graph.ops, graph.n, lanes.width, graph.biases, lanes.fields)
    for unit in range(graph.n):
        spread(graph, lanes, unit, at(graph.ops, lanes.spins, unit * lanes.width))


cdef inline void draw_noise(
    const fnn_ops* ops, fnn_acceptance rule, double temperature, size first, size count, size width,
    const uint32_t* keys, char* limits
) noexcept nogil:
    """What spin * field must exceed for a flip. 1e30 is as good as infinite, and fits in float32."""
    ops.noise(rule, first, count, width, keys, min(temperature, 1e30) / 2, limits)


cdef size sweep(
    const Graph* graph, Lanes lanes, fnn_acceptance rule, double temperature, const uint32_t* keys
) noexcept nogil:
    """Offer each unit a flip, in order. Returns how many flipped in any lane."""
    cdef const fnn_ops* ops = graph.ops
    cdef double[NOISE_BLOCK + 24] room
    cdef double[MAX_PANEL] change
    cdef char* limits = <char*> round_up(<size> &room[0], 64)
    cdef char* spins
    cdef char* fields
    cdef size i, count, first = 0, flips = 0, width = lanes.width
    while first < graph.n:
        count = min(NOISE_BLOCK // width, graph.n - first)
        if temperature > 0:
            draw_noise(ops, rule, temperature, first, count, width, keys, limits)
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


cdef void sweep_at_random(
    const Graph* graph, Lanes lanes, fnn_acceptance rule, double temperature, uint64_t key
) noexcept nogil:
    """Offer a lone chain as many flips as it has units, each to a unit that is drawn afresh."""
    cdef const fnn_ops* ops = graph.ops
    cdef double[NOISE_BLOCK + 16] noise
    cdef double spin, limit, change
    cdef uint32_t noise_key = <uint32_t> key
    cdef size step, unit
    for step in range(graph.n):
        if temperature > 0 and step % NOISE_BLOCK == 0:
            draw_noise(
                ops, rule, temperature, step, min(<size> NOISE_BLOCK, graph.n - step), 1, &noise_key,
                <char*> noise,
            )
        unit = next_below(&key, graph.n)
        spin = get(ops, lanes.spins, unit)
        if temperature > 0:
            limit = get(ops, <char*> noise, step % NOISE_BLOCK)
        else:
            limit = get(ops, graph.slack, unit)
        if spin * get(ops, lanes.fields, unit) > limit:
            put(ops, lanes.spins, unit, -spin)
            put(ops, <char*> &change, 0, -2 * spin)
            spread(graph, lanes, unit, <char*> &change)


cdef void flip_in_lane(
    const Graph* graph, Lanes lanes, real* spins, size unit, size lane
) noexcept nogil:
    cdef real[MAX_PANEL] change
    memset(change, 0, lanes.width * sizeof(real))
    change[lane] = -2 * spins[unit * lanes.width + lane]
    spins[unit * lanes.width + lane] += change[lane]
    spread(graph, lanes, unit, <char*> change)


cdef uint64_t flip_pairs(
    const Graph* graph, Lanes lanes, real* spins, const double* strongest, uint64_t searched
) noexcept nogil:
    """Flip each unit with the partner that lowers the energy most, if any does.

    `searched` has a bit for each lane to look in, and the result one for each that changed.
    A pair gains only if its coupling outweighs one of its two barriers, so most units need no search.
    """
    cdef const real* fields = <const real*> lanes.fields
    cdef const real* weights = <const real*> graph.weights
    cdef const real* slack = <const real*> graph.slack
    cdef size unit, lane, p, start, stop, other, partner, width = lanes.width
    cdef uint64_t changed = 0
    cdef real spin, own, gain, best, least
    for unit in range(graph.n):
        start, stop = row_of(graph, unit)
        least = -strongest[unit]
        for lane in range(width):
            if not searched >> lane & 1:
                continue
            spin = spins[unit * width + lane]
            own = spin * fields[unit * width + lane]
            if own <= least or spin == 0:
                continue
            partner, best = -1, slack[unit] - own
            for p in range(start, stop):
                other = p - start if graph.indptr == NULL else graph.indices[p]
                gain = fields[other * width + lane] - 2 * spin * weights[p]
                gain *= spins[other * width + lane]
                if gain - slack[other] > best and weights[p] != 0:
                    partner, best = other, gain - slack[other]
            if partner >= 0:
                flip_in_lane(graph, lanes, spins, unit, lane)
                flip_in_lane(graph, lanes, spins, partner, lane)
                changed |= <uint64_t> 1 << lane
    return changed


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

    A chain's course depends on the seed and its number, never on its thread.
    """

    def __cinit__(self, couplings not None, states, Team team not None, uint64_t seed=0,
                  size first_chain=0, *options):
        self.couplings, self.team = couplings, team
        self.n_chains, self.seed, self.first_chain = len(states), seed, first_chain

    cdef int load(self, states) except -1:
        self.rows = <int8_t*> buffer_of(states, cnp.NPY_INT8, self.n_chains * self.graph.n)
        return self.each_group(load_task, 1)

    cdef int each_group(self, fnn_task task, double sweeps) except -1:
        cdef double work = sweeps * self.work / self.n_groups
        return self.team.run_sliced(task, <void*> self, self.n_groups, work)

    cdef int choose_rule(self, str rule) except -1:
        raise NotImplementedError

    cdef void exchange(self, size group, int8_t* rows, bint out) noexcept nogil:
        """Copy a group's spins out to its rows, or in from them."""

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        pass

    def advance(self, temperatures, str rule, size thin=0):
        """Sweep once at each temperature. With `thin`, return the states after every so many."""
        self.choose_rule(rule)
        self.n_sweeps, self.thin = len(temperatures), max(thin, 0)
        self.temperatures = <double*> buffer_of(temperatures, cnp.NPY_FLOAT64, self.n_sweeps)
        kept = np.empty((self.n_sweeps // thin if thin > 0 else 0, self.n_chains, self.graph.n), np.int8)
        self.rows = <int8_t*> cnp.PyArray_DATA(kept)
        self.each_group(sweeps_task, self.n_sweeps)
        self.sweeps_done += self.n_sweeps
        return kept

    def states(self):
        states = np.empty((self.n_chains, self.graph.n), np.int8)
        self.rows = <int8_t*> cnp.PyArray_DATA(states)
        self.each_group(store_task, 1)
        return states


cdef inline void exchange_group(BaseChains chains, size group, size copy, bint out) noexcept nogil:
    cdef size first = copy * chains.n_chains + group * chains.width
    chains.exchange(group, chains.rows + first * chains.graph.n, out)


cdef void load_task(void* chains, size group, int member) noexcept nogil:
    exchange_group(<BaseChains> chains, group, 0, False)


cdef void store_task(void* chains, size group, int member) noexcept nogil:
    exchange_group(<BaseChains> chains, group, 0, True)


cdef void run_sweeps(BaseChains chains, size group) noexcept nogil:
    cdef size i
    for i in range(chains.n_sweeps):
        chains.sweep_group(group, chains.temperatures[i], chains.sweeps_done + i + 1)
        if chains.thin and (i + 1) % chains.thin == 0:
            exchange_group(chains, group, i // chains.thin, True)


cdef void sweeps_task(void* chains, size group, int member) noexcept nogil:
    run_sweeps(<BaseChains> chains, group)


cdef void copy_states(
    const Graph* graph, size count, size width, real* spins, int8_t* rows, bint out
) noexcept nogil:
    cdef size unit, lane, top, n = graph.n
    cdef const size* variables = graph.variables
    cdef int8_t* row
    for top in range(0, n, 64):  # in blocks, for the cache
        for lane in range(count):
            row = rows + lane * n
            if out:
                for unit in range(top, min(top + 64, n)):
                    row[variables[unit]] = <int8_t> spins[unit * width + lane]
            else:
                for unit in range(top, min(top + 64, n)):
                    spins[unit * width + lane] = row[variables[unit]]


cdef class Chains(BaseChains):
    """Chains(couplings, states, team, seed=0, first_chain=0, random_order=False), with cached fields."""

    cdef char* groups
    cdef size area  # the elements in a group's spins, or in its fields
    cdef fnn_acceptance rule
    cdef bint moved, random_order
    cdef const double* strongest  # NULL unless the descent takes pairs

    def __cinit__(self, Couplings couplings not None, states, team, seed=0, first_chain=0,
                  bint random_order=False, /):
        cdef const fnn_ops* ops = couplings.graph.ops
        cdef size n = couplings.graph.n, share = ceil_div(self.n_chains, self.team.members)
        self.graph, self.random_order = &couplings.graph, random_order
        if share <= 2 or random_order or (self.graph.indptr == NULL and n > 64):
            self.width = 1  # a lone chain pays only for its own flips, and reads whole rows
        else:  # wide groups share the work of following an edge, but must stay in the cache
            self.width = ops.panel if n * ops.panel * ops.itemsize < 1 << 18 else max(ops.panel // 2, 16)
            self.width = min(round_up(share, ops.lanes), self.width, ops.panel)
        self.area, self.n_groups = round_up(n * self.width + 16, 16), ceil_div(self.n_chains, self.width)
        self.work = 2 * couplings.work * self.n_groups * max(self.width, 2)
        self.work *= 8 if random_order else 1  # no vectors in the search for a flip
        self.memory = aligned(2 * self.n_groups * self.area, couplings.dtype)
        self.groups = cnp.PyArray_BYTES(self.memory)
        self.load(states)

    cdef inline Lanes lanes_of(self, size group) noexcept nogil:
        cdef char* spins = at(self.graph.ops, self.groups, 2 * group * self.area)
        return Lanes(self.width, spins, at(self.graph.ops, spins, self.area))

    cdef int choose_rule(self, str rule) except -1:
        self.rule = RULES[rule]
        return 0

    cdef void exchange(self, size group, int8_t* rows, bint out) noexcept nogil:
        """Spare lanes keep spins of zero, which never change anything."""
        cdef Lanes lanes = self.lanes_of(group)
        cdef size count = min(self.width, self.n_chains - group * self.width)
        if self.graph.ops.itemsize == 4:
            copy_states(self.graph, count, self.width, <float*> lanes.spins, rows, out)
        else:
            copy_states(self.graph, count, self.width, <double*> lanes.spins, rows, out)
        if not out:
            refresh_fields(self.graph, lanes)

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        cdef uint32_t[MAX_PANEL] keys
        cdef size lane, first = self.first_chain + group * self.width
        if number % REFRESH == 0 and not self.graph.exact:
            refresh_fields(self.graph, self.lanes_of(group))
        if self.random_order:
            sweep_at_random(
                self.graph, self.lanes_of(group), self.rule, temperature,
                sweep_key(self.seed, first, number),
            )
            return
        for lane in range(self.width):
            keys[lane] = <uint32_t> sweep_key(self.seed, first + lane, number)
        sweep(self.graph, self.lanes_of(group), self.rule, temperature, keys)

    cdef void descend_group(self, size group) noexcept nogil:
        """Pairs wait until no single flip is left, so a chain's steps do not depend on its group."""
        cdef const Graph* graph = self.graph
        cdef Lanes lanes = self.lanes_of(group)
        cdef uint64_t unsettled = 0 if self.strongest == NULL else ~(<uint64_t> 0)
        cdef bint stale = False  # a minimum counts only on fields that are fresh
        for _ in range(DESCENT):
            if sweep(graph, lanes, self.rule, 0, NULL):
                stale = not graph.exact
            elif unsettled:
                if graph.ops.itemsize == 4:
                    unsettled = flip_pairs(graph, lanes, <float*> lanes.spins, self.strongest, unsettled)
                else:
                    unsettled = flip_pairs(
                        graph, lanes, <double*> lanes.spins, self.strongest, unsettled
                    )
                stale |= unsettled != 0 and not graph.exact
            elif stale:
                refresh_fields(graph, lanes)
                stale = False
            else:
                return
        if stale:
            refresh_fields(graph, lanes)
        self.moved = True

    def descend(self, bint pairs=False):
        """Flip units until no flip lowers the energy: of one unit, or of coupled `pairs` too."""
        self.strongest, self.moved = NULL, True
        if pairs:
            sizes = self.couplings._strongest()
            self.strongest = <double*> buffer_of(sizes, cnp.NPY_FLOAT64, self.graph.n)
        while self.moved:
            self.moved = False
            self.each_group(descent_task, DESCENT)


cdef void descent_task(void* chains, size group, int member) noexcept nogil:
    (<Chains> chains).descend_group(group)
