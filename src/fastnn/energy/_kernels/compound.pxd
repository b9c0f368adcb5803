"""Moves of several variables at once, priced as they are built, then kept or taken back.

A move starts with one variable's step. `add_step` adds what keeps that variable's group or
permutation whole, and `add_repair` adds a step that mends a row which the move has strained.
`constrained.pyx` anneals with them, and `constraints/model.py` describes the arrays.
"""

from libc.math cimport fabs, rint
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..._core._kernels.rng cimport next_below, next_bits

cdef extern from "primitives/extremes.h" nogil:
    double larger(double a, double b)
    double smaller(double a, double b)

cdef enum:
    MOST_LINKS = 4  # steps in a move, not counting those that keep groups whole
    MOST_SHIFTS = 4 * MOST_LINKS  # an exchange in a permutation changes four variables
    PARTNER_DRAWS = 24  # looks at a row for a variable that can mend it
    EASY_DRAWS = 4  # the last of those, which take even a variable that has long been at rest

cdef struct Lists:  # a CSR matrix
    const int64_t* starts
    const int32_t* items
    const double* values

cdef struct Model:
    size n, n_hard, n_rows, n_terms, n_groups, n_crossings
    const double* low
    const double* high
    const double* stride
    const double* linear
    const double* squares
    Lists couplings  # symmetric, with no diagonal; `items` is NULL if it is dense
    Lists rows, columns  # of the weighed rows: hard ones, then soft ones
    const double* lower
    const double* upper
    const double* unit  # a row's usual change in one step
    const double* width
    const double* soft_weight
    const int32_t* soft_power
    Lists terms, terms_of  # monomials' variables, and variables' monomials
    const double* coefficient
    const int32_t* term_row  # -1 for the objective
    Lists groups  # their members, in order of crossing
    const int32_t* group  # of each variable, or -1
    const int32_t* crossing  # a second counting row of each variable, or -1
    const int32_t* fewest
    const int32_t* most
    const int32_t* permuted  # whether a group is a row of a permutation matrix

cdef struct Row:
    double total, lower, upper, weight
    double width, curvature  # of the rounded corner in its penalty

cdef struct Mark:  # a row's total before a move changed it
    size row
    double total

cdef struct Chain:
    double* x
    double* field  # the slope of the quadratic part along each variable
    Row* rows
    int32_t* order  # each group's members, those that are on first
    int32_t* place  # of each variable in `order`
    int32_t* count  # of each group's members that are on
    int32_t* holder  # the variable that is on in each column of a permutation
    int64_t* moved_at  # the value of `n_moves` when each variable last changed
    Mark* trail
    int64_t n_moves
    double energy
    size n_broken
    uint64_t random

cdef struct Move:
    size n_shifts, n_marks, n_broken
    double energy, penalty  # their changes
    int32_t[MOST_SHIFTS] variables
    double[MOST_SHIFTS] steps


cdef inline double outside(const Row* row, double total) noexcept nogil:
    """How far a total is beyond the nearer bound: negative if it is within."""
    return larger(row.lower - total, total - row.upper)


cdef inline double excess(const Row* row, double total) noexcept nogil:
    return larger(outside(row, total), 0)


cdef inline double rounded(const Row* row, double distance) noexcept nogil:
    """max(distance, 0), with a parabola in place of its corner from -width to width."""
    cdef double part = smaller(larger(distance + row.width, 0), 2 * row.width)
    return row.curvature * part * part + larger(distance - row.width, 0)


cdef inline double soft_cost(const Model* model, size row, double amount) noexcept nogil:
    amount = larger(amount, 0)
    return model.soft_weight[row] * (amount * amount if model.soft_power[row] == 2 else amount)


cdef inline double product(const Model* model, const double* x, size term) noexcept nogil:
    cdef double value = model.coefficient[term]
    cdef size k
    for k in range(model.terms.starts[term], model.terms.starts[term + 1]):
        value *= x[model.terms.items[k]]
    return value


cdef inline double entry(const Lists* matrix, size n, size i, size j) noexcept nogil:
    if matrix.items == NULL:
        return matrix.values[i * n + j]
    cdef size middle, first = matrix.starts[i], last = matrix.starts[i + 1]
    while first < last:
        middle = (first + last) >> 1
        if matrix.items[middle] < j:
            first = middle + 1
        else:
            last = middle
    return matrix.values[first] if first < matrix.starts[i + 1] and matrix.items[first] == j else 0


cdef inline void begin(const Chain* chain, Move* move) noexcept nogil:
    move.n_shifts = move.n_marks = 0
    move.energy = move.penalty = 0
    move.n_broken = chain.n_broken


cdef inline void add_to_rows(
    const Model* model, Chain* chain, Move* move, const int32_t* numbers, const double* values,
    size count, double factor,
) noexcept nogil:
    cdef size k, number, n_broken = move.n_broken, n_hard = model.n_hard
    cdef double before, after, total, penalty = 0
    cdef Mark* marks = chain.trail + move.n_marks
    cdef Row* row
    for k in range(count):
        number = numbers[k]
        row = chain.rows + number
        marks[k].row, marks[k].total = number, row.total
        total = row.total + factor * values[k]
        before, after = outside(row, row.total), outside(row, total)
        row.total = total
        if number < n_hard:
            penalty += row.weight * (rounded(row, after) - rounded(row, before))
            n_broken += <size> (after > 0) - <size> (before > 0)
        else:
            move.energy += soft_cost(model, number, after) - soft_cost(model, number, before)
    move.n_marks += count
    move.penalty += penalty
    move.n_broken = n_broken


cdef inline void shift(
    const Model* model, Chain* chain, Move* move, size v, double step
) noexcept nogil:
    """Change one variable and its rows. Fields wait for `commit`, as most moves are refused."""
    cdef size k, term, first = model.columns.starts[v]
    cdef double change, old = chain.x[v], slope = chain.field[v]
    if model.couplings.values != NULL:
        for k in range(move.n_shifts):
            slope += move.steps[k] * entry(&model.couplings, model.n, v, move.variables[k])
    move.energy += step * (slope + model.squares[v] * (2 * old + step))
    move.variables[move.n_shifts], move.steps[move.n_shifts] = v, step
    move.n_shifts += 1
    add_to_rows(
        model, chain, move, model.columns.items + first, model.columns.values + first,
        model.columns.starts[v + 1] - first, step,
    )
    for k in range(model.terms_of.starts[v], model.terms_of.starts[v + 1]):
        term = model.terms_of.items[k]
        chain.x[v] = old
        change = -product(model, chain.x, term)
        chain.x[v] = old + step
        change += product(model, chain.x, term)
        if model.term_row[term] < 0:
            move.energy += change
        elif change != 0:
            add_to_rows(model, chain, move, model.term_row + term, &change, 1, 1)
    chain.x[v] = old + step


cdef inline void take_back(Chain* chain, const Move* move) noexcept nogil:
    cdef size k
    for k in range(move.n_marks - 1, -1, -1):
        chain.rows[chain.trail[k].row].total = chain.trail[k].total
    for k in range(move.n_shifts):
        chain.x[move.variables[k]] -= move.steps[k]


cdef inline void add_to_fields(const Model* model, Chain* chain, size v, double step) noexcept nogil:
    cdef const Lists* couplings = &model.couplings
    cdef double* field = chain.field
    cdef size k, n = model.n
    if couplings.items != NULL:
        for k in range(couplings.starts[v], couplings.starts[v + 1]):
            field[couplings.items[k]] += step * couplings.values[k]
    elif couplings.values != NULL:
        for k in range(n):
            field[k] += step * couplings.values[v * n + k]


cdef inline void enrol(const Model* model, Chain* chain, size v, bint on) noexcept nogil:
    """Move a variable across the line between its group's members that are on and those off."""
    cdef size group = model.group[v]
    cdef size edge = model.groups.starts[group] + chain.count[group] - (not on)
    cdef int32_t other = chain.order[edge]
    chain.order[chain.place[v]], chain.place[other] = other, chain.place[v]
    chain.order[edge], chain.place[v] = v, edge
    chain.count[group] += 1 if on else -1
    if on and model.permuted[group]:
        chain.holder[model.crossing[v]] = v


cdef inline void commit(const Model* model, Chain* chain, const Move* move) noexcept nogil:
    cdef size k, v
    chain.n_moves += 1
    for k in range(move.n_shifts):
        v = move.variables[k]
        add_to_fields(model, chain, v, move.steps[k])
        chain.moved_at[v] = chain.n_moves
        if model.group[v] >= 0:
            enrol(model, chain, v, move.steps[k] > 0)
    chain.energy += move.energy
    chain.n_broken = move.n_broken


cdef inline size draw_member(const Model* model, Chain* chain, size group, bint on) noexcept nogil:
    """A random member that is on, or off. There must be one."""
    cdef size first = model.groups.starts[group], count = chain.count[group]
    if not on:
        first, count = first + count, model.groups.starts[group + 1] - first - count
    return chain.order[first + (next_below(&chain.random, count) if count > 1 else 0)]


cdef inline size member_at(const Model* model, size group, size crossing) noexcept nogil:
    """The member of a group that lies in this crossing row, or -1."""
    cdef size half, first = model.groups.starts[group]
    cdef size count = model.groups.starts[group + 1] - first
    while count > 1:
        half = count >> 1
        first += half if model.crossing[model.groups.items[first + half]] <= crossing else 0
        count -= half
    first = model.groups.items[first]
    return first if crossing >= 0 and model.crossing[first] == crossing else -1


cdef inline bint is_taken(const Model* model, const Move* move, size v) noexcept nogil:
    """Whether the move has changed this variable or its group, whose lists are then out of date."""
    cdef size k, group = model.group[v]
    for k in range(move.n_shifts):
        if move.variables[k] == v or (group >= 0 and model.group[move.variables[k]] == group):
            return True
    return False


cdef inline bint add_exchange(const Model* model, Chain* chain, Move* move, size v) noexcept nogil:
    """Let two rows of a permutation matrix trade columns, so that v changes."""
    cdef size group = model.group[v]
    cdef size old = draw_member(model, chain, group, True)
    if v == old:
        v = draw_member(model, chain, group, False)
    cdef size rival = chain.holder[model.crossing[v]]
    if is_taken(model, move, rival):
        return False
    cdef size vacancy = member_at(model, model.group[rival], model.crossing[old])
    shift(model, chain, move, v, model.stride[v])
    shift(model, chain, move, old, -model.stride[old])
    shift(model, chain, move, rival, -model.stride[rival])
    shift(model, chain, move, vacancy, model.stride[vacancy])
    return True


cdef inline bint add_step(
    const Model* model, Chain* chain, Move* move, size v, double step
) noexcept nogil:
    """Shift v, and another of its group the other way if the group's count demands it."""
    cdef size other = -1, group = model.group[v]
    cdef bint rising = step > 0
    if group >= 0 and model.permuted[group]:
        return add_exchange(model, chain, move, v)
    if group >= 0 and chain.count[group] == (model.most[group] if rising else model.fewest[group]):
        # Where two groups trade places, their crossing rows keep their counts too.
        if move.n_shifts >= 2 and model.crossing[v] == model.crossing[move.variables[0]]:
            other = member_at(model, group, model.crossing[move.variables[1]])
        elif move.n_shifts >= 2 and model.crossing[v] == model.crossing[move.variables[1]]:
            other = member_at(model, group, model.crossing[move.variables[0]])
        if other < 0 or (chain.x[other] > model.low[other]) != rising:
            other = draw_member(model, chain, group, rising)
    shift(model, chain, move, v, step)
    if other >= 0:
        shift(model, chain, move, other, -model.stride[other] if rising else model.stride[other])
    return True


cdef inline double draw_step(const Model* model, Chain* chain, size v) noexcept nogil:
    """A flip; or for an integer, a step either way, of any order of size that fits. 0 if fixed."""
    cdef double x = chain.x[v], low = model.low[v], high = model.high[v]
    if high - low <= model.stride[v]:
        return low + high - 2 * x
    cdef bint rising = x == low or (x < high and next_bits(&chain.random) & 1)
    cdef uint64_t room = <uint64_t> (high - x if rising else x - low)
    cdef int digits = 1
    while room >> digits:
        digits += 1
    room >>= next_below(&chain.random, digits)
    return (1.0 if rising else -1.0) * (1 + next_below(&chain.random, room))


cdef inline bint is_resting(const Chain* chain, size v, size memory) noexcept nogil:
    """Whether v has had no part in the latest moves."""
    return chain.n_moves - chain.moved_at[v] > memory


cdef inline bint add_repair(
    const Model* model, Chain* chain, Move* move, bint even_if_whole, size memory
) noexcept nogil:
    """Add a step that pulls back a row which the move has changed: a broken one, if there is any."""
    if move.n_marks == 0:
        return False
    cdef size k, v, draw, at = next_below(&chain.random, move.n_marks)
    cdef const Row* row
    cdef double wanted = 0, step
    for _ in range(move.n_marks):
        at = at + 1 if at + 1 < move.n_marks else 0
        row = chain.rows + chain.trail[at].row
        if outside(row, row.total) > 0:
            wanted = (row.lower if row.total < row.lower else row.upper) - row.total
            break
    else:
        if not even_if_whole:
            return False
        wanted = chain.trail[at].total - row.total
    cdef size first = model.rows.starts[chain.trail[at].row]
    cdef size length = model.rows.starts[chain.trail[at].row + 1] - first
    cdef size choosy_draws = min(PARTNER_DRAWS, length // 2) - EASY_DRAWS
    for draw in range(min(PARTNER_DRAWS, 2 * length)):
        k = first + next_below(&chain.random, length)
        v = model.rows.items[k]
        step = (model.high[v] if wanted * model.rows.values[k] > 0 else model.low[v]) - chain.x[v]
        if step == 0 or is_taken(model, move, v):
            continue
        if draw < choosy_draws and is_resting(chain, v, memory):
            continue
        if fabs(step) > model.stride[v]:  # an integer goes only as far as is wanted
            step *= min(max(rint(fabs(wanted / model.rows.values[k])), 1.0), fabs(step)) / fabs(step)
            step = rint(step)
        return add_step(model, chain, move, v, step)
    return False
