"""Kohonen's map: the online rule, the smoothing of the batch rule, and Grossberg's outstar."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt

import math

import numpy as np

from ..._core._kernels.rows cimport Rows, Table, row_at, weight_of
from ..._core._kernels.simd cimport (
    FNN_BUBBLE,
    FNN_GAUSSIAN_BELL,
    FNN_MAX_AXES,
    FNN_MEXICAN_HAT,
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    get,
    ops_for,
    round_up,
)
from .codebook cimport USABLE
from .online cimport front_loaded, load_position, schedule_of, value_at

cnp.import_array()

cdef dict NEIGHBORHOODS = {
    "gaussian": FNN_GAUSSIAN_BELL, "bubble": FNN_BUBBLE, "mexican_hat": FNN_MEXICAN_HAT
}
MAX_AXES = FNN_MAX_AXES


cdef inline void match_run(Pass* sweep, const fnn_pull* pull, size first, size stop) noexcept nogil:
    cdef const CodebookView* view = sweep.view
    if first < stop:
        view.ops.match(
            &sweep.query.row, pull, stop - first, at(view.ops, view.panels, first * view.n_features),
            at(view.ops, sweep.distances, first),
        )


cdef inline void sweep_units(Pass* sweep, size first, size stop, Part* part) noexcept nogil:
    """Units that the move does not reach are only read."""
    cdef const fnn_ops* ops = sweep.view.ops
    cdef size low = min(max(sweep.first, first), stop), high = max(min(sweep.stop, stop), low)
    cdef fnn_pull pull = sweep.pull
    match_run(sweep, NULL, first, low)
    if low < high:
        ops.neighborhood(&sweep.grid, sweep.winner, sweep.radius, sweep.rate, low, high, sweep.rates)
        pull.rate = at(ops, sweep.rates, low)
        match_run(sweep, &pull, low, high)
    match_run(sweep, NULL, high, stop)
    stop = min(stop, sweep.view.n_units)
    part.winner = first + ops.smallest(stop - first, at(ops, sweep.distances, first))
    part.distance = get(ops, sweep.distances, part.winner)


cdef void part_task(void* context, size part, int member) noexcept nogil:
    cdef Pass* sweep = <Pass*> context
    cdef size panel = sweep.view.ops.panel, width = sweep.view.width, n_panels = width // panel
    cdef size stop = width
    if part + 1 < sweep.n_parts:
        stop = n_panels * (part + 1) // sweep.n_parts * panel
    sweep_units(sweep, n_panels * part // sweep.n_parts * panel, stop, &sweep.parts[part])


cdef class OnlineMap(Learner):
    """OnlineMap(..., radius, grid, neighborhood, missing, team, record, front_load=0)

    With `record`, `winners` gets each position's winner, or -1 if its row was blank.
    Both schedules are `front_loaded` by `front_load`.
    """

    def __cinit__(self, codebook, rows, rate, n_steps, mean_weight, radius, grid, str neighborhood,
                  bint missing, Team team not None, bint record, double front_load=0):
        cdef Pass* sweep = &self.sweep
        cdef CodebookView* view = self.view
        cdef int axis, n_axes = len(grid.shape)
        if n_axes > FNN_MAX_AXES or grid.places.shape != (view.n_units, n_axes):
            raise ValueError("The grid does not go with the prototypes.")
        self.radius, self.team, self.finite = schedule_of(radius), team, not missing
        self.front_load = front_load
        self.winners = np.empty(self.rows.table.n, np.intp) if record else None
        self.places = aligned(n_axes * view.width, self.memory.dtype)
        self.places.reshape(n_axes, -1)[:, :view.n_units] = grid.places.T
        sweep.view, sweep.distances, sweep.rates = view, self.distances, self.spare
        sweep.n_layers = grid.shape[0]
        sweep.layer = view.n_units // sweep.n_layers
        sweep.n_parts = max(1, min(team.members, MAX_PARTS, view.width // view.ops.panel))
        sweep.grid.kind, sweep.grid.lobe = NEIGHBORHOODS[neighborhood], grid.lobe
        sweep.grid.n_axes, sweep.grid.width = n_axes, view.width
        sweep.grid.places = cnp.PyArray_DATA(self.places)
        for axis in range(n_axes):
            sweep.grid.period[axis] = grid.lattice[axis] if grid.toroidal else INFINITY
            sweep.grid.squared_pitch[axis] = grid.squared_pitch[axis]
        # The hat's negative lobe repels, so its units are kept within the range of the data.
        sweep.pull.low, sweep.pull.high = view.low, view.high
        if sweep.grid.kind != FNN_MEXICAN_HAT:
            self.limits = np.full((2, view.n_features), INFINITY, self.memory.dtype)
            self.limits[0] = -INFINITY
            sweep.pull.low = cnp.PyArray_DATA(self.limits)
            sweep.pull.high = at(view.ops, sweep.pull.low, view.n_features)

    cdef size advance(self, const Query* query) noexcept nogil:
        """Make the move that is owed, and return the query's winner."""
        cdef Pass* sweep = &self.sweep
        cdef size part, best = 0
        sweep.query = query
        if sweep.n_parts == 1:
            sweep_units(sweep, 0, sweep.view.width, sweep.parts)
        else:
            self.team.run(part_task, sweep, sweep.n_parts)
        for part in range(1, sweep.n_parts):
            if sweep.parts[part].distance < sweep.parts[best].distance:
                best = part
        sweep.first = sweep.stop = 0
        return sweep.parts[best].winner

    cdef void owe(self, const Query* query, size winner, double rate, double radius) noexcept nogil:
        cdef Pass* sweep = &self.sweep
        cdef const fnn_ops* ops = sweep.view.ops
        cdef size layer = <size> get(ops, sweep.grid.places, winner)
        # Past this many radii, a bell is below the dtype's rounding.
        cdef double reach = 1.001 if sweep.grid.kind == FNN_BUBBLE else 5.8 if ops.itemsize == 4 else 9
        cdef size layers = <size> min(reach * radius / sqrt(sweep.grid.squared_pitch[0]), 1e9)
        sweep.winner, sweep.rate, sweep.radius = winner, rate, radius
        sweep.pull.x, sweep.pull.gate = query.scratch, query.gate
        sweep.pull.plain = query.gate == sweep.view.ones and sweep.grid.kind != FNN_MEXICAN_HAT
        sweep.first, sweep.stop = 0, sweep.view.width
        if sweep.grid.period[0] == INFINITY or layers <= layer < sweep.n_layers - layers:
            sweep.first = (max(0, layer - layers) * sweep.layer) & -ops.panel
            sweep.stop = min(sweep.stop, round_up((layer + layers + 1) * sweep.layer, ops.panel))

    cdef void learn(self, size start, size stop, double step) noexcept nogil:
        cdef const Table* table = &self.rows.table
        cdef size* winners = NULL
        cdef size position, winner, turn = 0
        cdef double progress, rate
        cdef Query* query
        if self.winners is not None:
            winners = <size*> cnp.PyArray_DATA(<cnp.ndarray> self.winners)
        for position in range(start, stop):
            query, winner = &self.queries[turn], -1
            if load_position(self.view, table, position, self.finite, self.staged, query) == USABLE:
                progress = front_loaded((step + position - start) * self.per_step, self.front_load)
                rate = value_at(&self.rate, progress) * self.per_weight
                rate = min(1, rate * weight_of(table, row_at(table, position)))
                winner, turn = self.advance(query), 1 - turn
                self.owe(query, winner, rate, value_at(&self.radius, progress))
            if winners != NULL:
                winners[position] = winner
        if self.sweep.first < self.sweep.stop:
            self.advance(&self.queries[1 - turn])


cdef struct Smoothing:
    const fnn_ops* ops
    size length, width, reach
    const double* taps  # at offset 0
    const double* values
    double* out


cdef void smooth_task(void* context, size task, int member) noexcept nogil:
    """The matrix of taps is constant along its diagonals, so strides of 1 and -1 read it."""
    cdef const Smoothing* job = <Smoothing*> context
    cdef size panel = job.ops.panel, n_panels = ceil_div(job.width, panel)
    cdef size column = task % n_panels * panel, base = task // n_panels * job.length * job.width + column
    cdef size rows, first, top = 0
    cdef size mode = fnn_flush_denormals()
    while top < job.length:
        rows, first = min(48, job.length - top), max(0, top - job.reach)
        job.ops.product(
            rows, min(panel, job.width - column), min(job.length, top + rows + job.reach) - first,
            job.taps + top - first, 1, -1, job.values + base + first * job.width, job.width,
            job.out + base + top * job.width, job.width, False,
        )
        top += rows
    fnn_set_fp_mode(mode)


def smooth(cnp.ndarray values not None, int axis, cnp.ndarray taps not None, Team team not None):
    """out[i] = the sum over j of taps[|i - j|] * values[j], along an axis of a float64 array whose
    last axis is another, with a length that is a multiple of 8."""
    cdef Smoothing job
    shape = (<object> values).shape
    job.ops, job.length = ops_for(np.dtype(np.float64)), shape[axis]
    cdef size lines = math.prod(shape[:axis])
    job.width = values.size // (lines * job.length)
    if len(taps) != job.length or job.width % 8:
        raise ValueError("The taps or the padding do not go with the values.")
    both_ways, out = np.concatenate([taps[:0:-1], taps]), np.empty(shape)
    job.taps = <double*> buffer_of(both_ways, cnp.NPY_FLOAT64, 2 * job.length - 1) + job.length - 1
    job.reach = job.length
    while job.reach and job.taps[job.reach - 1] == 0:
        job.reach -= 1
    job.values = <double*> buffer_of(values, cnp.NPY_FLOAT64, values.size)
    job.out = <double*> cnp.PyArray_DATA(out)
    team.run_sliced(
        smooth_task, &job, lines * ceil_div(job.width, job.ops.panel),
        4.0 * job.length * job.ops.panel * (job.reach + 48),
    )
    return out


def outstar(Rows rows not None, const size[::1] winners, size start, size stop, double rate,
            double[:, ::1] totals):
    """Add each position's target to its winner's row of `totals`, and its weight to the last
    column, after fading that row by 1 - rate. Targets are float64 rows, or labels."""
    cdef const Table* table = &rows.table
    cdef size position, row, unit, j, n = totals.shape[1] - 1
    cdef double weight
    cdef const double* targets = NULL
    if table.labels == NULL:
        targets = <double*> buffer_of(rows.targets, cnp.NPY_FLOAT64, len(rows.targets) * n)
    if not 0 <= start <= stop <= min(table.n, len(winners)) or rows.top_label >= n:
        raise ValueError("The positions or the labels do not go with the totals.")
    with nogil:
        for position in range(start, stop):
            row, unit = row_at(table, position), winners[position]
            weight = weight_of(table, row)
            if weight == 0 or not 0 <= unit < totals.shape[0]:
                continue
            if rate:
                for j in range(n + 1):
                    totals[unit, j] *= 1 - rate
            totals[unit, n] += weight
            if targets == NULL:
                totals[unit, table.labels[row]] += weight
            else:
                for j in range(n):
                    totals[unit, j] += weight * targets[row * n + j]
