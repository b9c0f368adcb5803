"""Annealing under constraints, with the moves of compound.pxd.

Groups and permutations always hold. Any other hard row adds weight * excess to the energy that a
chain feels. After each sweep the weights of broken rows rise and the others fall, so the chain
keeps to the edge of the feasible set, and crosses it. It remembers the best state that it has seen.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, log
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from ..._core._kernels.rng cimport next_below, next_bits, stream
from ..._core._kernels.simd cimport buffer_of
from ..._core._kernels.team cimport Team
from .compound cimport (
    MOST_LINKS,
    MOST_SHIFTS,
    Chain,
    Lists,
    Mark,
    Model,
    Move,
    Row,
    add_repair,
    add_step,
    add_to_fields,
    begin,
    commit,
    draw_member,
    draw_step,
    enrol,
    excess,
    int32_t,
    int64_t,
    is_resting,
    product,
    size,
    soft_cost,
    take_back,
    uint64_t,
)

cnp.import_array()

cdef enum:
    NOISE_BITS = 12
    REFRESH_SWEEPS = 64  # between fresh sums, which keep rounding errors from building up
    CACHE_LINE = 64
    # Most variables settle early. One that had no part in the last n / 2 moves, and this many more,
    LEAST_MEMORY = 16
    RESTING_TURN = 16  # starts a move only once in so many sweeps.
    SKIPPED_TURN = 32  # Any misses one sweep in so many, or ties could keep it in a cycle.
    # As in Lin and Kernighan's search, a move goes on only while its objective alone would be
    # accepted. That misses some pairs of coupled variables, so one in this many goes on anyway.
    BOLD_TURN = 8
    IDLE_SWEEPS = 3  # without a gain, after which a descent ends
    # A descent cannot look at the clock. So the sweeps that mend a state, with weights that change
    # fast, are bounded in number and in work, and so are those that lower its energy.
    MOST_DESCENT_SWEEPS = 100
    MOST_DESCENT_WORK = 30_000_000
    GREEDY_SWEEPS = 2  # the last resort, however large the problem: they heed only the constraints

# A weight, times its row's unit, stays above this share of the temperature, where it is hardly
# felt; and below this many times its first value, as a row that cannot hold would overflow it.
cdef double LEAST_WEIGHT = 0.1, MOST_WEIGHT = 1e9

# The share by which weights change in a sweep. They must outrun the temperature, and so change this
# many times as fast. All were tuned on knapsacks, rosters, assignments and set covers.
cdef double SLOWEST_RATE = 0.01, FASTEST_RATE = 0.2, RATE_PER_COOLING = 10

# A rule accepts a change that is at most T times a draw from its table.
cdef object SHARES = (np.arange(1 << NOISE_BITS) + 0.5) / (1 << NOISE_BITS)
cdef dict NOISE = {
    "metropolis": -np.log(SHARES),
    "gibbs": np.log(1 / SHARES - 1),
    "logistic": np.maximum(np.log(1 / SHARES - 1), 0),
}

cdef struct Read:
    Chain chain
    double* best
    double best_energy, best_excess  # the second is 0 once a feasible state has been seen
    int32_t* changed  # the variables that may differ from `best`
    uint8_t* is_changed
    size n_changed
    char[CACHE_LINE] gap  # keeps threads off each other's lines


cdef const double* doubles(array, size count) except NULL:
    return <double*> buffer_of(array, cnp.NPY_FLOAT64, count)


cdef const int32_t* integers(array, size count) except NULL:
    return <int32_t*> buffer_of(array, cnp.NPY_INT32, count)


cdef Lists lists_of(lists, size count) except *:
    starts, items, values = lists
    return Lists(
        <int64_t*> buffer_of(starts, cnp.NPY_INT64, count + 1),
        integers(items, starts[count]),
        doubles(values, starts[count]),
    )


cdef Model model_of(layout) except *:
    cdef Model model
    cdef size n = len(layout.low), n_rows = len(layout.lower), n_groups = len(layout.fewest)
    model.n, model.n_rows, model.n_groups = n, n_rows, n_groups
    model.n_hard, model.n_terms = layout.n_hard, len(layout.coefficient)
    model.n_crossings = layout.crossing.max(initial=0) + 1
    model.low, model.high = doubles(layout.low, n), doubles(layout.high, n)
    model.stride = doubles(layout.stride, n)
    model.linear, model.squares = doubles(layout.linear, n), doubles(layout.squares, n)
    model.couplings = Lists(NULL, NULL, NULL)
    if isinstance(layout.couplings, np.ndarray):
        model.couplings.values = doubles(layout.couplings, n * n)
    elif len(layout.couplings.items):
        model.couplings = lists_of(layout.couplings, n)
    model.rows, model.columns = lists_of(layout.rows, n_rows), lists_of(layout.columns, n)
    model.lower, model.upper = doubles(layout.lower, n_rows), doubles(layout.upper, n_rows)
    model.unit, model.soft_weight = doubles(layout.unit, n_rows), doubles(layout.soft_weight, n_rows)
    model.width = doubles(layout.width, n_rows)
    model.soft_power = integers(layout.soft_power, n_rows)
    model.terms, model.terms_of = lists_of(layout.terms, model.n_terms), lists_of(layout.terms_of, n)
    model.coefficient = doubles(layout.coefficient, model.n_terms)
    model.term_row = integers(layout.term_row, model.n_terms)
    model.groups, model.permuted = lists_of(layout.groups, n_groups), integers(layout.permuted, n_groups)
    model.group, model.crossing = integers(layout.group, n), integers(layout.crossing, n)
    model.fewest, model.most = integers(layout.fewest, n_groups), integers(layout.most, n_groups)
    return model


cdef Row first_row(const Model* model, size row, double weight) noexcept nogil:
    cdef double width = model.width[row], curvature = 1 / (4 * width) if width > 0 else 0
    return Row(0, model.lower[row], model.upper[row], weight / model.unit[row], width, curvature)


cdef void switch(const Model* model, Chain* chain, size v, bint on) noexcept nogil:
    chain.x[v] = model.high[v] if on else model.low[v]
    enrol(model, chain, v, on)


cdef void fill_groups(const Model* model, Chain* chain) noexcept nogil:
    """List each group's members, and change as few as it takes to make its count right."""
    cdef size group, k, v, first, length, start
    cdef bint on
    memset(chain.holder, -1, model.n_crossings * sizeof(int32_t))
    for group in range(model.n_groups):
        chain.count[group] = 0
        for k in range(model.groups.starts[group], model.groups.starts[group + 1]):
            v = model.groups.items[k]
            chain.order[k], chain.place[v] = v, k
        first = model.groups.starts[group]
        length = model.groups.starts[group + 1] - first
        start = next_below(&chain.random, length)
        for k in range(length):
            v = model.groups.items[first + (start + k) % length]
            on, chain.x[v] = chain.x[v] > model.low[v], model.low[v]
            if on and model.permuted[group]:
                on = chain.count[group] == 0 and chain.holder[model.crossing[v]] < 0
            if on:
                switch(model, chain, v, True)
    for group in range(model.n_groups):
        while chain.count[group] > model.most[group]:
            switch(model, chain, draw_member(model, chain, group, True), False)
        while chain.count[group] < model.fewest[group]:
            v = draw_member(model, chain, group, False)
            if not model.permuted[group] or chain.holder[model.crossing[v]] < 0:
                switch(model, chain, v, True)


cdef void refresh(const Model* model, Chain* chain) noexcept nogil:
    """Sum the fields, the rows and the energy from the state alone."""
    cdef size v, k, row
    cdef double amount, energy = 0
    memcpy(chain.field, model.linear, model.n * sizeof(double))
    for row in range(model.n_rows):
        chain.rows[row].total = 0
    for v in range(model.n):
        if chain.x[v] != 0:
            add_to_fields(model, chain, v, chain.x[v])
            for k in range(model.columns.starts[v], model.columns.starts[v + 1]):
                chain.rows[model.columns.items[k]].total += chain.x[v] * model.columns.values[k]
    for v in range(model.n):
        energy += chain.x[v] * ((chain.field[v] + model.linear[v]) / 2 + model.squares[v] * chain.x[v])
    for k in range(model.n_terms):
        if model.term_row[k] < 0:
            energy += product(model, chain.x, k)
        else:
            chain.rows[model.term_row[k]].total += product(model, chain.x, k)
    chain.n_broken = 0
    for row in range(model.n_rows):
        amount = excess(chain.rows + row, chain.rows[row].total)
        if row < model.n_hard:
            chain.n_broken += amount > 0
        else:
            energy += soft_cost(model, row, amount)
    chain.energy = energy


cdef void remember(Read* read, double total_excess) noexcept nogil:
    """Make the present state the best, by copying only what has changed."""
    cdef size k, v
    for k in range(read.n_changed):
        v = read.changed[k]
        read.best[v], read.is_changed[v] = read.chain.x[v], False
    read.n_changed, read.best_energy, read.best_excess = 0, read.chain.energy, total_excess


cdef void remember_if_nearer(const Model* model, Read* read) noexcept nogil:
    """Until a state is feasible, the best is the one that breaks its rows least."""
    cdef size row
    cdef double total = 0
    for row in range(model.n_hard):
        total += excess(read.chain.rows + row, read.chain.rows[row].total) / model.unit[row]
    if total < read.best_excess or (total == read.best_excess and read.chain.energy < read.best_energy):
        remember(read, total)


cdef inline bint is_record(const Read* read, const Move* move) noexcept nogil:
    return move.n_broken == 0 and (
        read.best_excess > 0 or read.chain.energy + move.energy < read.best_energy
    )


cdef inline void keep(const Model* model, Read* read, const Move* move) noexcept nogil:
    cdef size k, v
    cdef bint record = is_record(read, move)
    commit(model, &read.chain, move)
    for k in range(move.n_shifts):
        v = move.variables[k]
        if not read.is_changed[v]:
            read.is_changed[v], read.changed[read.n_changed] = True, v
            read.n_changed += 1
    if record:
        remember(read, 0)


cdef void sweep(const Model* model, Read* read, double temperature, const double* noise) noexcept nogil:
    """Start a move at each variable, and lengthen it until it is accepted or cannot go on.

    A move to a new best state is always accepted. If `noise` is NULL, no other is.
    """
    cdef Chain* chain = &read.chain
    cdef Move move
    cdef size v, links, memory = model.n // 2 + LEAST_MEMORY
    cdef uint64_t bits
    cdef bint bold, promising
    cdef double step, limit = -INFINITY
    for v in range(model.n):
        bits = next_bits(&chain.random)
        if noise != NULL:
            if bits % RESTING_TURN and is_resting(chain, v, memory):
                continue
            if (bits >> 8) % SKIPPED_TURN == 0:
                continue
            limit = temperature * noise[bits >> (64 - NOISE_BITS)]
        step = draw_step(model, chain, v)
        begin(chain, &move)
        if step == 0 or not add_step(model, chain, &move, v, step):
            continue
        links, bold = 1, (bits >> 16) % BOLD_TURN == 0
        while move.energy + move.penalty > limit and not is_record(read, &move):
            promising = links < MOST_LINKS and (bold or move.energy <= limit)
            if not (promising and add_repair(model, chain, &move, links == 1, memory)):
                take_back(chain, &move)
                break
            links += 1
        else:
            keep(model, read, &move)


cdef void adapt_weights(
    const Model* model, Chain* chain, double rate, double least, double most
) noexcept nogil:
    """Raise the weights of broken rows. The rest fall as fast only if the state is feasible."""
    cdef double rise = 1 + rate
    cdef double fall = 1 / (1 + rate * (1.0 if chain.n_broken == 0 else 1.0 / model.n_hard))
    cdef size number
    cdef Row* row
    for number in range(model.n_hard):
        row = chain.rows + number
        row.weight *= rise if excess(row, row.total) > 0 else fall
        row.weight = min(max(row.weight * model.unit[number], least), most) / model.unit[number]


cdef class ConstrainedChains:
    """ConstrainedChains(layout, states, team, seed, first_chain, weight)

    Chains that start from rows of `states`, mended to fit the groups. `weight` is what
    breaking a row by its unit costs at first. A chain's course depends on the seed and its number.
    """

    cdef Model model
    cdef Read* reads
    cdef size n_chains, n_sweeps, sweeps_done
    cdef object layout, memory, dtype
    cdef Team team
    cdef const double* temperatures
    cdef const double* noise
    cdef double first_weight, last_temperature
    cdef readonly double work

    def __cinit__(self, layout, starts, Team team not None, uint64_t seed, size first_chain,
                  double weight):
        cdef const double[:, ::1] states = np.ascontiguousarray(starts, np.float64)
        self.model, self.layout, self.team, self.memory = model_of(layout), layout, team, []
        self.n_chains, self.first_weight, self.dtype = len(states), weight, starts.dtype
        self.work = self.n_chains * layout.work
        cdef size number, row, n = self.model.n
        if states.shape[1] != n:
            raise ValueError(f"Expected states of {n} variables.")
        cdef size longest = np.max(np.diff(layout.columns.starts) + np.diff(layout.terms_of.starts))
        self.reads = <Read*> self.allocate(self.n_chains * sizeof(Read))
        cdef Read* read
        cdef Chain* chain
        for number in range(self.n_chains):
            read, chain = self.reads + number, &self.reads[number].chain
            chain.x = <double*> self.allocate(3 * n * sizeof(double))
            chain.field, read.best = chain.x + n, chain.x + 2 * n
            chain.order = <int32_t*> self.allocate((4 * n + self.model.n_crossings) * sizeof(int32_t))
            chain.place, chain.count = chain.order + n, chain.order + 2 * n
            read.changed, chain.holder = chain.order + 3 * n, chain.order + 4 * n
            chain.moved_at = <int64_t*> self.allocate(n * sizeof(int64_t))
            chain.rows = <Row*> self.allocate(self.model.n_rows * sizeof(Row))
            chain.trail = <Mark*> self.allocate(MOST_SHIFTS * longest * sizeof(Mark))
            read.is_changed = <uint8_t*> self.allocate(n)
            chain.random = stream(seed, first_chain + number)
            memcpy(chain.x, &states[number, 0], n * sizeof(double))
            for row in range(self.model.n_rows):
                chain.rows[row] = first_row(&self.model, row, weight)
        team.run_sliced(start_task, <void*> self, self.n_chains, layout.work)

    cdef char* allocate(self, size n_bytes) except NULL:
        self.memory.append(np.zeros(n_bytes + CACHE_LINE, np.uint8))
        return cnp.PyArray_BYTES(self.memory[len(self.memory) - 1])

    def advance(self, temperatures, str rule, size thin=0):
        """Sweep once at each temperature."""
        if thin:
            raise ValueError("These chains search, and give no samples.")
        self.n_sweeps, self.noise = len(temperatures), doubles(NOISE[rule], 1 << NOISE_BITS)
        self.temperatures = doubles(temperatures, self.n_sweeps)
        self.team.run_sliced(sweeps_task, <void*> self, self.n_chains, self.n_sweeps * self.layout.work)
        self.sweeps_done += self.n_sweeps
        if self.n_sweeps:
            self.last_temperature = self.temperatures[self.n_sweeps - 1]

    def descend(self, double temperature):
        """Mend each infeasible state, at this low temperature. Then take moves that are feasible
        and lower the energy. The result depends on the state alone."""
        self.last_temperature, self.noise = temperature, doubles(NOISE["metropolis"], 1 << NOISE_BITS)
        self.n_sweeps = int(min(MOST_DESCENT_SWEEPS, MOST_DESCENT_WORK / self.layout.work))
        cdef double work = (self.n_sweeps + GREEDY_SWEEPS) * self.layout.work
        self.team.run_sliced(descent_task, <void*> self, self.n_chains, work)

    def states(self):
        """The best that each chain has seen."""
        cdef double[:, ::1] states = np.empty((self.n_chains, self.model.n))
        cdef size number
        for number in range(self.n_chains):
            memcpy(&states[number, 0], self.reads[number].best, self.model.n * sizeof(double))
        return np.asarray(states, self.dtype)

    def try_moves(self, size count, size links, bint with_states=False):
        """Price moves of up to `links` steps on the first chain, and take each back.

        Returns a row for each: the changes of the energy and of the penalty, and the rows that
        would be broken. `with_states` adds the chain's state after the move.
        """
        cdef const Model* model = &self.model
        cdef Chain* chain = &self.reads[0].chain
        cdef double[:, ::1] found = np.zeros((count, 3 + with_states * model.n))
        cdef size trial, v
        cdef double step
        cdef Move move
        for trial in range(count):
            v = next_below(&chain.random, model.n)
            step = draw_step(model, chain, v)
            begin(chain, &move)
            if step != 0 and add_step(model, chain, &move, v, step):
                for _ in range(1, min(links, MOST_LINKS)):
                    add_repair(model, chain, &move, True, model.n)
            found[trial, 0], found[trial, 1], found[trial, 2] = move.energy, move.penalty, move.n_broken
            if with_states:
                memcpy(&found[trial, 3], chain.x, model.n * sizeof(double))
            take_back(chain, &move)
        return np.asarray(found)


cdef void start_task(void* job, size number, int member) noexcept nogil:
    cdef const Model* model = &(<ConstrainedChains> job).model
    cdef Read* read = (<ConstrainedChains> job).reads + number
    fill_groups(model, &read.chain)
    refresh(model, &read.chain)
    memcpy(read.best, read.chain.x, model.n * sizeof(double))
    read.best_excess = read.best_energy = INFINITY
    remember_if_nearer(model, read)


cdef void sweep_and_adapt(
    ConstrainedChains chains, Read* read, double temperature, double rate
) noexcept nogil:
    cdef double least = LEAST_WEIGHT * max(temperature, chains.first_weight / MOST_WEIGHT)
    sweep(&chains.model, read, temperature, chains.noise)
    if read.best_excess > 0:
        remember_if_nearer(&chains.model, read)
    adapt_weights(&chains.model, &read.chain, rate, least, MOST_WEIGHT * chains.first_weight)


cdef void run_sweeps(ConstrainedChains chains, Read* read) noexcept nogil:
    cdef size i
    cdef double temperature, cooling, rate, last = chains.last_temperature
    for i in range(chains.n_sweeps):
        if (chains.sweeps_done + i + 1) % REFRESH_SWEEPS == 0:
            refresh(&chains.model, &read.chain)
        temperature = chains.temperatures[i]
        cooling = fabs(log(last / temperature)) if last > 0 and temperature > 0 else 0
        rate = min(max(RATE_PER_COOLING * cooling, SLOWEST_RATE), FASTEST_RATE)
        sweep_and_adapt(chains, read, temperature, rate)
        last = temperature


cdef void sweeps_task(void* job, size number, int member) noexcept nogil:
    run_sweeps(<ConstrainedChains> job, (<ConstrainedChains> job).reads + number)


cdef void go_to_best(const Model* model, Read* read) noexcept nogil:
    read.chain.random = 0
    memcpy(read.chain.x, read.best, model.n * sizeof(double))
    fill_groups(model, &read.chain)
    refresh(model, &read.chain)


cdef void mend(ConstrainedChains chains, Read* read) noexcept nogil:
    cdef size i
    cdef double most = MOST_WEIGHT * chains.first_weight
    go_to_best(&chains.model, read)
    for i in range(chains.n_sweeps + GREEDY_SWEEPS):
        if i >= chains.n_sweeps:
            adapt_weights(&chains.model, &read.chain, 0, most, most)
            read.chain.n_moves = 0  # so that no variable counts as resting
        sweep_and_adapt(chains, read, chains.last_temperature, FASTEST_RATE)
        if read.best_excess == 0:
            return


cdef void run_descent(ConstrainedChains chains, Read* read) noexcept nogil:
    cdef size idle = 0
    cdef int64_t before
    if read.best_excess > 0:
        mend(chains, read)
    if read.best_excess > 0 or chains.n_sweeps == 0:
        return
    go_to_best(&chains.model, read)
    for _ in range(chains.n_sweeps):
        before = read.chain.n_moves
        sweep(&chains.model, read, 0, NULL)
        idle = idle + 1 if read.chain.n_moves == before else 0
        if idle == IDLE_SWEEPS:
            return


cdef void descent_task(void* job, size number, int member) noexcept nogil:
    run_descent(<ConstrainedChains> job, (<ConstrainedChains> job).reads + number)
