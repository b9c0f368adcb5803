"""Prototypes that learn row by row: what all rules share, and winner-take-all."""

cimport numpy as cnp
from libc.math cimport fmod, log
from libc.stdint cimport uint64_t

from .codebook cimport QUERY_ROWS
from .rows cimport weight_of
from .simd cimport (
    aligned,
    at,
    buffer_of,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    get,
    put,
    real,
    round_up,
    typenum_of,
)

cnp.import_array()

cdef size BLOCK = 16
cdef double STARVED = 0.125  # of a fair share of the wins
cdef dict DECAYS = {"linear": LINEAR, "exponential": EXPONENTIAL, "inverse": INVERSE}


cdef Schedule schedule_of(object schedule) except *:
    """From (start, end, decay). A curve cannot reach zero, so it aims for a thousandth instead."""
    cdef double start = schedule[0], end = schedule[1]
    cdef Decay decay = DECAYS[schedule[2]]
    if decay == LINEAR or start == 0:
        return Schedule(LINEAR, start, end, end - start)
    cdef double fall = end / start if end else 1e-3
    return Schedule(decay, start, end, log(fall) if decay == EXPONENTIAL else 1 / fall - 1)


def scheduled(schedule, double progress):
    """The value of (start, end, decay) at a `progress` from 0 to 1."""
    cdef Schedule parsed = schedule_of(schedule)
    return value_at(&parsed, progress)


cdef class Learner:
    """Moves the panels of `codebook`, at a `rate` whose schedule is `n_steps` rows long."""

    def __cinit__(self, Codebook codebook not None, Rows rows not None, rate, double n_steps,
                  double mean_weight, *_):
        cdef Book* book = &codebook.book
        cdef size n = book.n_features, width = book.width + 16
        codebook.check(rows)
        self.codebook, self.book, self.rows, self.rate = codebook, book, rows, schedule_of(rate)
        self.per_step, self.per_weight, self.finite = 1 / n_steps, 1 / mean_weight, True
        self.memory = aligned(2 * width + (2 * QUERY_ROWS + 1) * n, codebook.weights.dtype)
        self.distances = cnp.PyArray_BYTES(self.memory)
        self.spare = at(book.ops, self.distances, width)
        self.staged = at(book.ops, self.spare, width)
        self.queries[0].room = at(book.ops, self.staged, n)
        self.queries[1].room = at(book.ops, self.queries[0].room, QUERY_ROWS * n)

    cdef void learn(self, size start, size stop, double step) noexcept nogil:
        pass

    def run(self, size start, size stop, double step):
        """Learn the rows at these positions. The first is number `step` of the schedule."""
        cdef uint64_t mode
        if not 0 <= start <= stop <= self.rows.table.n:
            raise ValueError("The positions lie outside the rows.")
        with nogil:
            mode = fnn_flush_denormals()
            self.learn(start, stop, step)
            fnn_set_fp_mode(mode)


cdef void follow_move(
    size count, double rate, real* to_unit, size stride, const real* to_row
) noexcept nogil:
    """Squared distances to w + r (x - w) follow from those to w and to x, which come first."""
    cdef size j
    cdef real r = <real> rate, rest = 1 - r, shortfall = r * rest * to_unit[0]
    for j in range(1, count):
        to_unit[j * stride] = max(<real> 0, rest * to_unit[j * stride] + r * to_row[j] - shortfall)


cdef class WinnerLearner(Learner):
    """For Euclidean rules that move a unit or two per row.

    A block of rows is measured in one pass over the weights, and each move then corrects that
    unit's distances from the rest of the block.
    """

    def __cinit__(self, *_):
        self.block = 1

    cdef int allow_blocks(self) except -1:
        cdef const fnn_ops* ops = self.book.ops
        cdef size block = min(BLOCK, ops.panel), area = round_up(block * self.book.n_features, 16)
        if self.book.n_units < 3 * block or self.rows.table.n < block:
            return 0
        self.block_memory = aligned(2 * area + block * (self.book.width + block), self.memory.dtype)
        self.block, self.inputs = block, cnp.PyArray_BYTES(self.block_memory)
        self.table = at(ops, self.inputs, 2 * area)
        self.between = at(ops, self.table, block * self.book.width)
        return 0

    cdef void measure(self, size position, size stop) noexcept nogil:
        """Fill `distances` for a position. Those up to `stop` must follow in order."""
        cdef const Book* book = self.book
        cdef const fnn_ops* ops = book.ops
        cdef const void* factor = NULL if book.plain else book.factor
        cdef Query* query = &self.queries[0]
        cdef size i, n = book.n_features, block = self.block
        cdef char* panel
        if block == 1:
            load_position(book, &self.rows.table, position, True, self.staged, query)
            ops.match(&query.row, NULL, book.width, book.panels, self.distances)
            return
        if position >= self.first + self.count:
            self.first, self.count = position, min(block, stop - position)
            for i in range(self.count):
                query.room = at(ops, self.inputs, i * n)
                load_position(book, &self.rows.table, position + i, True, self.staged, query)
            panel = at(ops, self.inputs, round_up(block * n, 16))
            ops.transpose(block, n, self.inputs, n, panel, block)
            ops.match_many(self.count, n, self.inputs, factor, block, panel, self.between, block)
            ops.match_many(
                self.count, n, self.inputs, factor, book.width, book.panels, self.table, book.width
            )
        self.index = position - self.first
        query.room = at(ops, self.inputs, self.index * n)
        ops.copy_rows(1, book.width, at(ops, self.table, self.index * book.width), 0, self.distances, 0)

    cdef void move(self, size unit, double rate) noexcept nogil:
        """Towards the row in hand."""
        cdef const Book* book = self.book
        cdef const fnn_ops* ops = book.ops
        ops.pull_unit(book.n_features, book.width, book.panels, unit, rate, self.queries[0].room)
        if self.block == 1:
            return
        cdef char* to_unit = at(ops, self.table, self.index * book.width + unit)
        cdef char* to_row = at(ops, self.between, self.index * (self.block + 1))
        if ops.itemsize == 4:
            follow_move(self.count - self.index, rate, <float*> to_unit, book.width, <float*> to_row)
        else:
            follow_move(self.count - self.index, rate, <double*> to_unit, book.width, <double*> to_row)


cdef class WinnerTakeAll(WinnerLearner):
    """WinnerTakeAll(..., conscience, shares, memory, reach, haste=0)

    The winner has the least d^2 + c^2 * share, where the length c follows `conscience`. Each
    unit's share of the wins is a running mean over about `memory` rows. No such handicap
    reaches every unit, so in the first quarter of the schedule each row also visits one unit in
    turn, and if that is starved, it moves onto the row and gets a fair share.

    A `reach` above zero is for a stream, which may bring one cluster at a time. The shares are then
    means over all rows, and `memory` more before the first. And c^2 is at most `reach` times the
    row's least d^2, so that a row with a unit close by draws no other from afar. `haste` is for the
    rate alone.
    """

    cdef Schedule conscience
    cdef object share_array
    cdef char* shares
    cdef double span, reach, haste

    def __cinit__(self, codebook, rows, rate, n_steps, mean_weight, conscience, shares, double memory,
                  double reach, double haste=0):
        self.conscience, self.share_array = schedule_of(conscience), shares
        self.span, self.reach, self.haste = memory, reach, haste
        self.shares = buffer_of(shares, typenum_of(self.book.ops), self.book.n_units)
        self.allow_blocks()

    cdef void learn(self, size start, size stop, double step) noexcept nogil:
        cdef const Book* book = self.book
        cdef const fnn_ops* ops = book.ops
        cdef const Table* table = &self.rows.table
        cdef size position, winner, n_units = book.n_units
        cdef size visited = <size> fmod(step, n_units)
        cdef double progress, weight, rate, bias, fading, least, fair = 1.0 / n_units
        cdef double forgetting = 1 / self.span
        self.first = self.count = 0
        for position in range(start, stop):
            self.measure(position, stop)
            progress = (step + position - start) * self.per_step
            weight = weight_of(table, row_at(table, position)) * self.per_weight
            rate = min(1, weight * value_at(&self.rate, hastened(progress, self.haste)))
            # The conscience is gone by half-way, so that units end at their clusters' centroids.
            bias = value_at(&self.conscience, 2 * progress) / book.unit
            if bias and self.reach:
                least = get(ops, self.distances, ops.smallest(n_units, self.distances))
                ops.axpy(n_units, min(bias * bias, self.reach * least), self.shares, self.distances)
                forgetting = 1 / (self.span + step + position - start)
            elif bias:
                ops.axpy(n_units, bias * bias, self.shares, self.distances)
            winner = ops.smallest(n_units, self.distances)
            if bias:
                if progress < 0.25 and rate and get(ops, self.shares, visited) < STARVED * fair:
                    winner, rate = visited, 1
                    put(ops, self.shares, winner, fair)
                visited = visited + 1 if visited + 1 < n_units else 0
                fading = min(1, weight * forgetting)
                ops.axpy(n_units, -fading, self.shares, self.shares)
                put(ops, self.shares, winner, get(ops, self.shares, winner) + fading)
            self.move(winner, rate)
