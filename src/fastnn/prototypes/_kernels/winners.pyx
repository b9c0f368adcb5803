"""Euclidean rules that move a unit or two per row: how they measure rows, and winner-take-all."""

cimport numpy as cnp
from libc.string cimport memset

import numpy as np

from ..._core._kernels.rows cimport Table, row_at, weight_of
from ..._core._kernels.simd cimport (
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_ops,
    get,
    put,
    real,
    round_up,
    typenum_of,
)
from .codebook cimport CodebookView, Query, load_query, unit_column, unit_stride
from .online cimport DecaySchedule, front_loaded, load_position, schedule_of, value_at
from .tiles cimport reads_sparsely, sparse_products

cnp.import_array()

cdef size BLOCK = 16
cdef size FEATURES_PER_ENTRY = 20  # rows this sparse are learnt from their entries alone
cdef size TRIAL_ROWS = 16
cdef double LEAST_GAIN = 1e-9


cdef inline real after_move(real to_unit, real to_row, real gap, real rate) noexcept nogil:
    """A point's squared distance to w + rate (x - w), from those to w and to x, and theirs."""
    cdef real rest = 1 - rate
    return rest * to_unit + rate * (to_row - rest * gap)


cdef void follow_move(
    size count, real rate, real* to_unit, size stride, const real* to_row
) noexcept nogil:
    """For the rows after x, which comes first."""
    cdef size j
    cdef real gap = to_unit[0]
    for j in range(1, count):
        to_unit[j * stride] = after_move(to_unit[j * stride], to_row[j], gap, rate)


cdef bint complete_squares(
    size n, real square, const real* squares, const real* gains, real* products
) noexcept nogil:
    """|x|^2 + |w|^2 - 2 x.w. Returns False if it cancels for two units, whose order is then lost."""
    cdef size i
    cdef int cancelled = 0
    cdef real least = 1e-2 if real is float else 1e-7
    for i in range(n):
        products[i] = max(<real> 0, squares[i] + square + gains[i] * products[i])
        cancelled += products[i] < least * (squares[i] + square)
    return cancelled < 2


cdef class WinnerLearner(Learner):
    """A rule calls `begin`, then `measure` and `move` for each position in turn, then `finish`.

    Many units are read once for a block of rows, and each move corrects that unit's distances from
    the rest of the block. For very sparse rows, a move shrinks the unit through its gain, and
    touches only the row's entries; a row that this cannot rank ends that way until the next `begin`.
    """

    cdef int choose_way(self) except -1:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef size block = min(BLOCK, ops.panel), area = round_up(block * view.n_features, 16)
        cdef const Table* table = &self.rows.table
        cdef size i
        if table.n < block:
            return 0
        if (
            reads_sparsely(view, table)
            and FEATURES_PER_ENTRY * self.rows.entries_per_row < view.n_features
            and not np.count_nonzero(self.codebook.origin)
        ):
            self.sparse, self.scratch = True, aligned(3 * view.width, self.memory.dtype)
            self.zeros, self.table = cnp.PyArray_BYTES(self.scratch), self.distances
            self.gains = at(ops, self.zeros, view.width)
            self.squares = at(ops, self.gains, view.width)
            self.begin()
            for i in range(TRIAL_ROWS):  # such as with a column of years
                self.sparse &= self.measure_sparse(row_at(table, i * table.n // TRIAL_ROWS))
            self.way = ROW_BY_ROW
        if self.sparse:
            self.work = 8.0 * (view.width + 50) * self.rows.entries_per_row + view.n_features + 3000
        elif view.n_units >= 3 * block:
            self.scratch = aligned(2 * area + block * (view.width + block), self.memory.dtype)
            self.way, self.block, self.inputs = IN_BLOCKS, block, cnp.PyArray_BYTES(self.scratch)
            self.table = at(ops, self.inputs, 2 * area)
            self.between = at(ops, self.table, block * view.width)
        return 0

    cdef void begin(self) noexcept nogil:
        cdef const CodebookView* view = self.view
        cdef size unit
        self.first = self.count = 0
        if self.sparse:
            self.way = SPARSELY
            memset(self.staged, 0, view.n_features * view.ops.itemsize)
            load_query(view, self.staged, True, &self.queries[0])
            view.ops.match(&self.queries[0].row, NULL, view.width, view.panels, self.squares)
            for unit in range(view.width):
                put(view.ops, self.gains, unit, 1)

    cdef void finish(self) noexcept nogil:
        cdef size panel
        if self.way == SPARSELY:
            for panel in range(ceil_div(self.view.width, self.view.ops.panel)):
                self.apply_gains(panel * self.view.ops.panel)

    cdef void measure(self, size position, size stop) noexcept nogil:
        """Point `distances` at the row's. `move` needs them unchanged."""
        cdef const CodebookView* view = self.view
        if self.way == SPARSELY and not self.measure_sparse(row_at(&self.rows.table, position)):
            self.finish()
            self.way = ROW_BY_ROW
        if self.way == ROW_BY_ROW:
            load_position(view, &self.rows.table, position, True, self.staged, &self.queries[0])
            view.ops.match(&self.queries[0].row, NULL, view.width, view.panels, self.distances)
        elif self.way == IN_BLOCKS:
            if position >= self.first + self.count:
                self.measure_block(position, stop)
            self.index = position - self.first
            self.queries[0].scratch = at(view.ops, self.inputs, self.index * view.n_features)
            self.distances = at(view.ops, self.table, self.index * view.width)

    cdef void measure_block(self, size position, size stop) noexcept nogil:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef const void* factor = NULL if view.plain else view.factor
        cdef Query* query = &self.queries[0]
        cdef size i, n = view.n_features, block = self.block, count = min(block, stop - position)
        cdef char* panel = at(ops, self.inputs, round_up(block * n, 16))
        self.first, self.count = position, count
        for i in range(count):
            query.scratch = at(ops, self.inputs, i * n)
            load_position(view, &self.rows.table, position + i, True, self.staged, query)
        ops.transpose(block, n, self.inputs, n, panel, block)
        ops.match_many(count, n, self.inputs, factor, block, panel, self.between, block)
        ops.match_many(count, n, self.inputs, factor, view.width, view.panels, self.table, view.width)

    cdef bint measure_sparse(self, size row) noexcept nogil:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef const Table* table = &self.rows.table
        cdef size entry
        cdef double x
        self.index, self.square = row, 0
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            x = get(ops, table.values, entry) * view.multiplier[table.indices[entry]]
            self.square += x * x
        sparse_products(view, table, row, self.zeros, self.table)
        if ops.itemsize == 4:
            return complete_squares[float](
                view.n_units, self.square, <float*> self.squares, <float*> self.gains,
                <float*> self.table,
            )
        return complete_squares[double](
            view.n_units, self.square, <double*> self.squares, <double*> self.gains, <double*> self.table
        )

    cdef void move(self, size unit, double rate) noexcept nogil:
        """By rate * (x - w), for the row that was last measured."""
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        if self.way == SPARSELY:
            self.move_sparse(unit, rate)
            return
        ops.pull_unit(view.n_features, view.width, view.panels, unit, rate, self.queries[0].scratch)
        if self.way == ROW_BY_ROW:
            return
        cdef size left = self.count - self.index
        cdef char* to_unit = at(ops, self.table, self.index * view.width + unit)
        cdef char* to_row = at(ops, self.between, self.index * (self.block + 1))
        if ops.itemsize == 4:
            follow_move[float](left, rate, <float*> to_unit, view.width, <float*> to_row)
        else:
            follow_move[double](left, rate, <double*> to_unit, view.width, <double*> to_row)

    cdef void move_sparse(self, size unit, double rate) noexcept nogil:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef const Table* table = &self.rows.table
        cdef size entry, k, stride = unit_stride(view, unit)
        cdef char* column = unit_column(view, unit)
        cdef double square = get(ops, self.squares, unit), gap = get(ops, self.table, unit)
        put(ops, self.squares, unit, after_move[double](square, self.square, gap, rate))
        put(ops, self.gains, unit, get(ops, self.gains, unit) * (1 - rate))
        if not LEAST_GAIN < get(ops, self.gains, unit) < 1 / LEAST_GAIN:
            self.apply_gains(unit & -ops.panel)
        rate /= get(ops, self.gains, unit)
        for entry in range(table.indptr[self.index], table.indptr[self.index + 1]):
            k = table.indices[entry]
            gap = get(ops, table.values, entry) * get(ops, view.scale, k)
            put(ops, column, k * stride, get(ops, column, k * stride) + rate * gap)

    cdef void apply_gains(self, size column) noexcept nogil:
        """To the panel that starts at this unit."""
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef size k, stride = unit_stride(view, column)
        cdef char* gains = at(ops, self.gains, column)
        for k in range(view.n_features):
            ops.multiply(stride, gains, at(ops, unit_column(view, column), k * stride))
        for k in range(stride):
            put(ops, gains, k, 1)


cdef class WinnerTakeAll(WinnerLearner):
    """WinnerTakeAll(..., conscience, shares, memory, front_load=0)

    DeSieno's rule: the winner has the least d^2 + c^2 * share, where the length c follows
    `conscience`. Each unit's share of the wins is a running mean over about `memory` rows, unless
    that is 0. `front_load` is for the rate alone.
    """

    cdef DecaySchedule conscience
    cdef object share_array
    cdef char* shares
    cdef double forgetting, front_load

    def __cinit__(self, codebook, rows, rate, n_steps, mean_weight, conscience, shares, double memory,
                  double front_load=0):
        self.conscience, self.share_array = schedule_of(conscience), shares
        self.forgetting, self.front_load = 1 / memory if memory else 0, front_load
        self.shares = buffer_of(shares, typenum_of(self.view.ops), self.view.n_units)
        self.choose_way()

    cdef void learn(self, size start, size stop, double step) noexcept nogil:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef const Table* table = &self.rows.table
        cdef size position, winner, n_units = view.n_units
        cdef double progress, weight, bias, fading
        cdef char* scores
        self.begin()
        for position in range(start, stop):
            self.measure(position, stop)
            progress = (step + position - start) * self.per_step
            weight = weight_of(table, row_at(table, position)) * self.per_weight
            # The conscience is gone by half-way, so that units end at their clusters' centroids.
            bias = value_at(&self.conscience, 2 * progress) / view.distance_unit
            scores = self.distances
            if bias:
                scores = self.spare
                ops.copy_rows(1, view.width, self.distances, 0, scores, 0)
                ops.axpy(n_units, bias * bias, self.shares, scores)
            winner = ops.smallest(n_units, scores)
            if self.forgetting:
                fading = min(1, weight * self.forgetting)
                ops.axpy(n_units, -fading, self.shares, self.shares)
                put(ops, self.shares, winner, get(ops, self.shares, winner) + fading)
            progress = front_loaded(progress, self.front_load)
            self.move(winner, min(1, weight * value_at(&self.rate, progress)))
        self.finish()
