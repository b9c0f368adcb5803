"""GRLVQ and GMLVQ: stochastic descent on GLVQ's cost, for the prototypes and the metric together.

With u = x - w on the scaled features, the squared distance is sum(lambda u^2) in GRLVQ, and
|Omega u|^2 in GMLVQ. Each row moves its nearest right and wrong units, and then the metric.

GMLVQ matches Omega x against the projected units Omega w. A step adds a matrix of rank two to Omega,
so they can follow it without being projected again. The cost does not depend on the size of Omega,
so that is divided out of each step, and out of Omega itself only when it has grown.

    units      (n_units, stride)                 stride is n_features, in whole vectors
    metric     (rank, stride)                    Omega, or one row for lambda
    panels     (width / panel, depth, panel)     the units as they are matched: see codebook.pyx
    offsets    (2, stride)                       u, for the right unit and the wrong one
    pulls      (2, stride)                       lambda u, or Omega' Omega u
    images     (2, rank)                         Omega u
    overlaps   (2, width)                        u . w, for every unit
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint64_t

import numpy as np

from ..._core._kernels.rows cimport Rows, Table, prefetch_ahead, row_at, row_in, weight_of
from ..._core._kernels.simd cimport (
    FNN_EUCLIDEAN,
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_flush_denormals,
    fnn_ops,
    fnn_query,
    fnn_set_fp_mode,
    ops_for,
    real,
    round_up,
    size,
    typenum_of,
    wide_product,
)
from ..._core._kernels.team cimport Team
from .margin cimport margin_slope, nearest_outside
from .online cimport DecaySchedule, schedule_of, value_at

cnp.import_array()

cdef enum:
    REFRESH_STEPS = 1024  # after which the units are projected afresh, before rounding adds up
    MOST_TRACE = 4  # of Omega' Omega, beyond which Omega is divided by its size
    TILE_ROWS = 48  # that `project` multiplies at a time


cdef cnp.ndarray padded(values, size width, dtype):
    """A copy of a matrix, with zeros after each row up to that width."""
    cdef cnp.ndarray room = aligned(len(values) * width, dtype).reshape(-1, width)
    room[:, :values.shape[1]] = values
    return room


cdef inline void scatter(size n, const real* values, real* column, size stride) noexcept nogil:
    cdef size k
    for k in range(n):
        column[k * stride] = values[k]


cdef inline void step_relevances(
    size n, real right, const real* near, real wrong, const real* far, real* relevances
) noexcept nogil:
    cdef size k
    cdef real moved
    for k in range(n):
        moved = relevances[k] - right * near[k] * near[k] - wrong * far[k] * far[k]
        relevances[k] = moved if moved > 0 else 0


cdef class RelevanceLearner:
    """RelevanceLearner(units, metric, shift, scale, rows, bounds, rate, n_steps, mean_weight,
    relevance_rate, steepness)

    `units` and `metric`, a vector or a matrix, are for the features (x - shift) * scale. Class c
    owns the units from bounds[c] to bounds[c + 1]. The metric learns at `relevance_rate` times the
    rate.
    """

    cdef readonly double work  # per row
    cdef const fnn_ops* ops
    cdef Rows rows
    cdef const size[::1] bounds
    cdef DecaySchedule rate
    cdef double per_step, per_weight, relevance_rate, steepness
    cdef double trace  # of the metric as it is stored
    cdef bint has_matrix
    cdef size n_units, n_features, rank, depth, stride, width
    cdef cnp.ndarray unit_rows, metric_rows
    cdef list memory
    cdef char* units
    cdef char* metric
    cdef char* shift
    cdef char* scale
    cdef char* ones
    cdef char* staged
    cdef char* x
    cdef char* image  # of x, or of a unit
    cdef char* panels
    cdef char* distances
    cdef char* offsets
    cdef char* pulls
    cdef char* images
    cdef char* overlaps

    def __cinit__(self, cnp.ndarray units not None, cnp.ndarray metric not None, shift, scale,
                  Rows rows not None, const size[::1] bounds not None, rate, double n_steps,
                  double mean_weight, double relevance_rate, double steepness):
        cdef size n = rows.table.n_features
        if not (units.ndim == 2 and units.shape[1] == len(metric.T) == len(shift) == len(scale) == n):
            raise ValueError("The prototypes or the metric do not go with the rows.")
        if (
            rows.labels is None or rows.top_label + 2 > len(bounds) or bounds[0] != 0
            or bounds[len(bounds) - 1] != len(units) or np.diff(bounds).min() < 0
        ):
            raise ValueError("The labels and the bounds do not go with the prototypes.")
        self.ops, self.rows, self.bounds = ops_for(units.descr), rows, bounds
        self.rate, self.per_step, self.per_weight = schedule_of(rate), 1 / n_steps, 1 / mean_weight
        self.relevance_rate, self.steepness = relevance_rate, steepness
        self.n_units, self.n_features, self.has_matrix = len(units), n, metric.ndim == 2
        self.rank = len(metric) if self.has_matrix else 1
        self.depth = self.rank if self.has_matrix else n
        self.stride, self.width = round_up(n, self.ops.lanes), round_up(self.n_units, self.ops.lanes)
        self.work = 16.0 * (self.rank + self.width) * self.stride + 3000

        self.unit_rows = padded(units, self.stride, units.descr)
        self.metric_rows = padded(metric.reshape(-1, n), self.stride, units.descr)
        self.units, self.metric = cnp.PyArray_BYTES(self.unit_rows), cnp.PyArray_BYTES(self.metric_rows)
        self.memory = []
        self.shift, self.scale = self.room(n, shift), self.room(n, scale)
        self.ones, self.staged = self.room(max(n, self.rank), 1), self.room(n)
        self.x, self.image = self.room(self.stride), self.room(self.rank)
        self.panels, self.distances = self.room(self.width * self.depth), self.room(self.width + 16)
        self.offsets, self.pulls = self.room(2 * self.stride), self.room(2 * self.stride)
        self.images, self.overlaps = self.room(2 * self.rank), self.room(2 * self.width)
        self.refresh()

    cdef char* room(self, size count, values=None) except NULL:
        cdef cnp.ndarray array = aligned(count, self.unit_rows.descr)
        if values is not None:
            array[:] = values
        self.memory.append(array)
        return cnp.PyArray_BYTES(array)

    def learnt(self):
        """Copies of the units and the metric, as they are given."""
        metric = self.metric_rows[:, :self.n_features].astype(np.float64)
        metric = metric / sqrt(self.trace) if self.has_matrix else metric[0]
        return self.unit_rows[:, :self.n_features].copy(), metric

    def run(self, size start, size stop, double step):
        """Learn the rows at these positions. The first is number `step` of the schedule."""
        cdef uint64_t mode
        cdef size position
        if not 0 <= start <= stop <= self.rows.table.n:
            raise ValueError("The positions lie outside the rows.")
        with nogil:
            mode = fnn_flush_denormals()
            for position in range(start, stop):
                self.learn(position, value_at(&self.rate, step * self.per_step))
                step += 1
                if self.has_matrix and (self.trace > MOST_TRACE or <int64_t> step % REFRESH_STEPS == 0):
                    self.refresh()
            fnn_set_fp_mode(mode)

    cdef inline char* unit_row(self, size unit) noexcept nogil:
        return at(self.ops, self.units, unit * self.stride)

    cdef inline const char* as_matched(self, const char* point) noexcept nogil:
        if not self.has_matrix:
            return point
        self.ops.dots(self.rank, self.stride, self.metric, point, self.image)
        return self.image

    cdef void lay_out(self, size unit) noexcept nogil:
        """Write a unit into its column of the panels."""
        cdef size first = unit & -self.ops.panel, step = min(self.ops.panel, self.width - first)
        cdef char* column = at(self.ops, self.panels, first * self.depth + unit - first)
        cdef const char* values = self.as_matched(self.unit_row(unit))
        if self.ops.itemsize == 4:
            scatter(self.depth, <const float*> values, <float*> column, step)
        else:
            scatter(self.depth, <const double*> values, <double*> column, step)

    cdef void normalize(self) noexcept nogil:
        """Make the relevances sum to 1."""
        cdef size count = self.rank * self.stride
        cdef double total
        if self.has_matrix:
            total = sqrt(self.ops.dot(count, self.metric, self.metric))
        else:
            total = self.ops.dot(self.n_features, self.metric, self.ones)
        self.ops.axpy(count, 1 / total - 1, self.metric, self.metric)
        self.trace = 1

    cdef void refresh(self) noexcept nogil:
        cdef size unit
        self.normalize()
        for unit in range(self.n_units):
            self.lay_out(unit)

    cdef double measure(self, size side, size unit) noexcept nogil:
        """Fill that side's offset, and its image or its pull. Returns the squared distance."""
        cdef const fnn_ops* ops = self.ops
        cdef size n = self.n_features
        cdef char* offset = at(ops, self.offsets, side * self.stride)
        cdef char* pull = at(ops, self.pulls, side * self.stride)
        cdef char* image = at(ops, self.images, side * self.rank)
        ops.standardize(n, self.x, ops.itemsize, self.unit_row(unit), self.ones, offset)
        if self.has_matrix:
            ops.dots(self.rank, self.stride, self.metric, offset, image)
            return ops.dot(self.rank, image, image)
        ops.standardize(n, self.x, ops.itemsize, self.unit_row(unit), self.metric, pull)
        return ops.dot(self.stride, offset, pull)

    cdef void step_matrix(self, double right, double wrong) noexcept nogil:
        """Omega -= the sum over both sides of gain * (Omega u) u', and the panels with it."""
        cdef const fnn_ops* ops = self.ops
        cdef size side, first = 0, count, rank = self.rank, stride = self.stride
        cdef char* image
        wide_product(
            ops, 2, stride, rank, self.images, rank, self.metric, stride, self.pulls, stride, False
        )
        for side in range(2):
            image = at(ops, self.images, side * rank)
            ops.axpy(rank, -1 - (wrong if side else right), image, image)
            ops.dots(
                self.n_units, stride, self.units, at(ops, self.offsets, side * stride),
                at(ops, self.overlaps, side * self.width),
            )
        while first < stride:
            ops.product(
                rank, min(ops.panel, stride - first), 2, self.images, 1, rank,
                at(ops, self.offsets, first), stride, at(ops, self.metric, first), stride, True,
            )
            first += ops.panel
        first = 0
        while first < self.width:
            count = min(ops.panel, self.width - first)
            ops.product(
                rank, count, 2, self.images, 1, rank, at(ops, self.overlaps, first), self.width,
                at(ops, self.panels, first * rank), count, True,
            )
            first += ops.panel
        self.trace = ops.dot(rank * stride, self.metric, self.metric)

    cdef void step_vector(self, double right, double wrong) noexcept nogil:
        """lambda -= the sum over both sides of gain * u^2, but not below zero."""
        cdef size n = self.stride
        if self.ops.itemsize == 4:
            step_relevances(
                n, <float> right, <float*> self.offsets, <float> wrong, <float*> self.offsets + n,
                <float*> self.metric,
            )
        else:
            step_relevances(
                n, right, <double*> self.offsets, wrong, <double*> self.offsets + n,
                <double*> self.metric
            )
        if self.ops.dot(self.n_features, self.metric, self.ones) == 0:  # no feature is left: start again
            self.ops.axpy(self.n_features, 1, self.ones, self.metric)
        self.normalize()

    cdef void learn(self, size position, double rate) noexcept nogil:
        cdef const fnn_ops* ops = self.ops
        cdef const Table* table = &self.rows.table
        cdef size n = self.n_features, row = row_at(table, position)
        cdef size first = self.bounds[table.labels[row]], end = self.bounds[table.labels[row] + 1]
        if first == end or end - first == self.n_units:
            return
        if table.indices == NULL:
            prefetch_ahead(table, position, 0, n)
        cdef const char* raw = row_in(ops, table, row, self.staged)
        ops.standardize(n, raw, ops.itemsize, self.shift, self.scale, self.x)
        cdef fnn_query query = fnn_query(
            self.depth, FNN_EUCLIDEAN, self.has_matrix, self.as_matched(self.x), self.metric, 0
        )
        ops.match(&query, NULL, self.width, self.panels, self.distances)
        cdef size right = first + ops.smallest(end - first, at(ops, self.distances, first))
        cdef size wrong = nearest_outside(ops, self.distances, first, end, self.n_units)
        cdef double trace = self.trace
        cdef double near = self.measure(0, right) / trace, far = self.measure(1, wrong) / trace
        if not 0 < near + far < INFINITY:
            return

        # The rate times the cost's slopes in d+ and in d-. A distance is a square, hence each 2.
        rate *= weight_of(table, row) * self.per_weight * margin_slope(near, far, self.steepness)
        rate *= 2 / (near + far)
        cdef double attraction = rate * (far / (near + far)), repulsion = rate * (near / (near + far))
        if self.has_matrix:
            self.step_matrix(2 * self.relevance_rate * attraction, -2 * self.relevance_rate * repulsion)
        else:
            self.step_vector(self.relevance_rate * attraction, -self.relevance_rate * repulsion)
        # As in the other rules, no unit moves by more than its distance from the row.
        ops.axpy(self.stride, min(1, 2 * attraction) / trace, self.pulls, self.unit_row(right))
        ops.axpy(
            self.stride, -min(1, 2 * repulsion) / trace, at(ops, self.pulls, self.stride),
            self.unit_row(wrong),
        )
        self.lay_out(right)
        self.lay_out(wrong)


cdef struct Projection:
    const fnn_ops* ops
    const Table* table
    size rank, width  # the width is the rank, in whole vectors
    const char* shift
    const char* scale
    const char* axes  # (n_features, width)
    char* scratch  # for each member: TILE_ROWS scaled rows, their products, and a raw row
    size scratch_size
    char* out


cdef void project_task(void* context, size task, int member) noexcept nogil:
    cdef const Projection* plan = <Projection*> context
    cdef const fnn_ops* ops = plan.ops
    cdef size i, n = plan.table.n_features, start = task * TILE_ROWS
    cdef size count = min(TILE_ROWS, plan.table.n - start), width = plan.width
    cdef char* tile = at(ops, plan.scratch, member * plan.scratch_size)
    cdef char* products = at(ops, tile, count * n)
    cdef const char* raw
    for i in range(count):
        raw = row_in(ops, plan.table, row_at(plan.table, start + i), at(ops, products, count * width))
        ops.standardize(n, raw, ops.itemsize, plan.shift, plan.scale, at(ops, tile, i * n))
    wide_product(ops, count, width, n, tile, n, plan.axes, width, products, width, False)
    ops.copy_rows(count, plan.rank, products, width, at(ops, plan.out, start * plan.rank), plan.rank)


def project(Rows rows not None, shift, scale, cnp.ndarray axes not None, Team team not None):
    """((x - shift) * scale) @ axes for each row, in their dtype."""
    cdef Projection plan
    cdef size n = rows.table.n_features
    if axes.ndim != 2 or len(axes) != n:
        raise ValueError("The axes do not go with the rows.")
    plan.ops, plan.table, plan.rank = ops_for(axes.descr), &rows.table, axes.shape[1]
    plan.width = round_up(plan.rank, plan.ops.lanes)
    plan.shift = buffer_of(shift, typenum_of(plan.ops), n)
    plan.scale = buffer_of(scale, typenum_of(plan.ops), n)
    plan.scratch_size = round_up(min(TILE_ROWS, rows.table.n) * (n + plan.width) + n, 16)
    cdef cnp.ndarray wide = padded(axes, plan.width, axes.descr)
    cdef cnp.ndarray scratch = aligned(team.members * plan.scratch_size, axes.descr, False)
    cdef cnp.ndarray out = np.empty((rows.table.n, plan.rank), axes.descr)
    plan.axes, plan.scratch = cnp.PyArray_BYTES(wide), cnp.PyArray_BYTES(scratch)
    plan.out = cnp.PyArray_BYTES(out)
    cdef double tile_work = <double> TILE_ROWS * n * plan.width
    team.run_sliced(project_task, &plan, ceil_div(rows.table.n, TILE_ROWS), tile_work)
    return out
