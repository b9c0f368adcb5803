"""Distances and moves for the Euclidean rules that move a unit or two per row.

Units lie in the codebook's panels (n_features, width). A row's squared distances (width,) are found
by one of three methods, which agree up to rounding:

- Row by row: one pass over the panels for each row.
- In blocks: one pass gives a table (block, width) for several rows. When a unit moves, its column is
  corrected from the rows' distances to each other (block, block), with no further pass.
- From sparse entries: as |x|^2 + |w|^2 - 2 x.w. A unit is kept as a gain (width,) times its column,
  so a move shrinks the gain and touches only the row's entries. If that sum cancels too many digits
  to rank the units, the rest of the run goes row by row.
"""

cimport numpy as cnp
from libc.string cimport memset

import numpy as np

from ..._core._kernels.rows cimport Table, row_at
from ..._core._kernels.simd cimport aligned, at, ceil_div, fnn_ops, real, round_up
from .codebook cimport CodebookView, Query, load_query, unit_column, unit_stride
from .online cimport load_position
from .tiles cimport reads_sparsely, sparse_products

cnp.import_array()

cdef size BLOCK = 16  # rows; their distances to each other cost this number squared
cdef size LEAST_BLOCKS_OF_UNITS = 3  # with fewer units, those distances cost more than they save
cdef size FEATURES_PER_ENTRY = 20  # rows this sparse are learnt from their entries alone
cdef size TRIAL_ROWS = 16  # that must be ranked from their entries before the rest are tried
cdef double LEAST_GAIN = 1e-9  # a smaller one is multiplied in, before the column can overflow
# A distance under this share of |x|^2 + |w|^2 has lost too many digits, in each dtype.
cdef double CANCELLED_FLOAT = 1e-2, CANCELLED_DOUBLE = 1e-7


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
    cdef real least = CANCELLED_FLOAT if real is float else CANCELLED_DOUBLE
    for i in range(n):
        products[i] = max(<real> 0, squares[i] + square + gains[i] * products[i])
        cancelled += products[i] < least * (squares[i] + square)
    return cancelled < 2


cdef inline void set_to_one(size n, real* values) noexcept nogil:
    cdef size i
    for i in range(n):
        values[i] = 1


cdef bint sparse_row_distances(WinnerLearner learner, size row, real* out) noexcept nogil:
    """Returns whether they rank the units."""
    cdef const CodebookView* view = learner.view
    cdef const Table* table = &learner.rows.table
    cdef const real* values = <const real*> table.values
    cdef size entry
    cdef double x
    learner.index, learner.square = row, 0
    for entry in range(table.indptr[row], table.indptr[row + 1]):
        x = values[entry] * view.multiplier[table.indices[entry]]
        learner.square += x * x
    sparse_products(view, table, row, learner.zeros, <char*> out)
    return complete_squares(
        view.n_units, <real> learner.square, <real*> learner.squares, <real*> learner.gains, out
    )


cdef void move_sparse(WinnerLearner learner, size unit, double rate, real* gains) noexcept nogil:
    """w = (1 - rate) w + rate x, with the first term in the unit's gain."""
    cdef const CodebookView* view = learner.view
    cdef const Table* table = &learner.rows.table
    cdef const real* values = <const real*> table.values
    cdef const real* scale = <const real*> view.scale
    cdef const real* distances = <const real*> learner.table
    cdef real* squares = <real*> learner.squares
    cdef real* column = <real*> unit_column(view, unit)
    cdef size entry, k, stride = unit_stride(view, unit)
    cdef double x
    squares[unit] = <real> after_move[double](squares[unit], learner.square, distances[unit], rate)
    gains[unit] = <real> (gains[unit] * (1 - rate))
    if not LEAST_GAIN < gains[unit] < 1 / LEAST_GAIN:
        learner.apply_gains(unit & -view.ops.panel)
    rate /= gains[unit]
    for entry in range(table.indptr[learner.index], table.indptr[learner.index + 1]):
        k = table.indices[entry]
        x = <double> values[entry] * scale[k]
        column[k * stride] = <real> (column[k * stride] + rate * x)


cdef class WinnerLearner(Learner):
    """A rule calls `begin`, then `measure` and `move` for each position in turn, then `finish`."""

    cdef int choose_method(self) except -1:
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
            self.method = ROW_BY_ROW
        if self.sparse:
            self.work = 8.0 * (view.width + 50) * self.rows.entries_per_row + view.n_features + 3000
        elif view.n_units >= LEAST_BLOCKS_OF_UNITS * block:
            self.scratch = aligned(2 * area + block * (view.width + block), self.memory.dtype)
            self.method, self.block, self.inputs = IN_BLOCKS, block, cnp.PyArray_BYTES(self.scratch)
            self.table = at(ops, self.inputs, 2 * area)
            self.between = at(ops, self.table, block * view.width)
        return 0

    cdef void begin(self) noexcept nogil:
        cdef const CodebookView* view = self.view
        self.first = self.count = 0
        if self.sparse:
            self.method = SPARSE_ENTRIES
            memset(self.staged, 0, view.n_features * view.ops.itemsize)
            load_query(view, self.staged, True, &self.queries[0])
            view.ops.match(&self.queries[0].row, NULL, view.width, view.panels, self.squares)
            self.reset_gains(0, view.width)

    cdef void reset_gains(self, size first, size count) noexcept nogil:
        if self.view.ops.itemsize == 4:
            set_to_one(count, <float*> self.gains + first)
        else:
            set_to_one(count, <double*> self.gains + first)

    cdef void finish(self) noexcept nogil:
        cdef size panel
        if self.method == SPARSE_ENTRIES:
            for panel in range(ceil_div(self.view.width, self.view.ops.panel)):
                self.apply_gains(panel * self.view.ops.panel)

    cdef void measure(self, size position, size stop) noexcept nogil:
        """Point `distances` at the row's. `move` needs them unchanged."""
        cdef const CodebookView* view = self.view
        if self.method == SPARSE_ENTRIES and not self.measure_sparse(row_at(&self.rows.table, position)):
            self.finish()
            self.method = ROW_BY_ROW
        if self.method == ROW_BY_ROW:
            load_position(view, &self.rows.table, position, True, self.staged, &self.queries[0])
            view.ops.match(&self.queries[0].row, NULL, view.width, view.panels, self.distances)
        elif self.method == IN_BLOCKS:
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
        if self.view.ops.itemsize == 4:
            return sparse_row_distances(self, row, <float*> self.table)
        return sparse_row_distances(self, row, <double*> self.table)

    cdef void move(self, size unit, double rate) noexcept nogil:
        """By rate * (x - w), for the row that was last measured."""
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        if self.method == SPARSE_ENTRIES:
            if ops.itemsize == 4:
                move_sparse(self, unit, rate, <float*> self.gains)
            else:
                move_sparse(self, unit, rate, <double*> self.gains)
            return
        ops.pull_unit(view.n_features, view.width, view.panels, unit, rate, self.queries[0].scratch)
        if self.method == ROW_BY_ROW:
            return
        cdef size left = self.count - self.index
        cdef char* to_unit = at(ops, self.table, self.index * view.width + unit)
        cdef char* to_row = at(ops, self.between, self.index * (self.block + 1))
        if ops.itemsize == 4:
            follow_move[float](left, rate, <float*> to_unit, view.width, <float*> to_row)
        else:
            follow_move[double](left, rate, <double*> to_unit, view.width, <double*> to_row)

    cdef void apply_gains(self, size column) noexcept nogil:
        """To the panel that starts at this unit."""
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef size k, stride = unit_stride(view, column)
        cdef char* gains = at(ops, self.gains, column)
        for k in range(view.n_features):
            ops.multiply(stride, gains, at(ops, unit_column(view, column), k * stride))
        self.reset_gains(column, stride)
