"""Kohonen's online rule: w += rate * neighbourhood(winner, unit) * (x - w), row by row.

The rule is bound by reading the weights, so each row reads them once. A row's update is deferred,
and made in the pass that matches the next row. That pass moves only the panels within the
neighbourhood's reach along the grid's first and last axes.
Threads each take a part of the units, and the first of the best parts wins.

    panels              (width / panel, n_features, panel)    the weights: see codebook.pyx
    distances, rates    (width,) each
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt

import numpy as np

from ..._core._kernels.rows cimport Table, row_at, weight_of
from ..._core._kernels.simd cimport FNN_BUBBLE, FNN_MEXICAN_HAT, at, fnn_ops, round_up
from .codebook cimport USABLE
from .online cimport front_loaded, load_position, schedule_of, value_at

cnp.import_array()

# In radii. Past these a Gaussian is below the dtype's rounding, and a bubble is surely zero.
cdef double BELL_CUTOFF_32 = 5.8, BELL_CUTOFF_64 = 9, BUBBLE_CUTOFF = 1.001


cdef inline void match_run(MapPass* sweep, const fnn_pull* pull, size first, size stop) noexcept nogil:
    cdef const CodebookView* view = sweep.view
    if first < stop:
        view.ops.match(
            &sweep.query.row, pull, stop - first, at(view.ops, view.panels, first * view.n_features),
            at(view.ops, sweep.distances, first),
        )


cdef inline bint meets_moving_columns(const MapPass* sweep, size first) noexcept nogil:
    """For the panel that starts at this unit. Both runs of columns may wrap round."""
    cdef unsigned int ahead = first + sweep.line - sweep.first_column
    ahead %= <unsigned int> sweep.line
    return ahead < sweep.n_columns or ahead + sweep.view.ops.panel > sweep.line


cdef inline void move_run(MapPass* sweep, size first, size stop) noexcept nogil:
    cdef const fnn_ops* ops = sweep.view.ops
    cdef fnn_pull pull = sweep.pull
    if first < stop:
        ops.neighborhood(&sweep.grid, sweep.winner, sweep.radius, sweep.rate, first, stop, sweep.rates)
        pull.rate = at(ops, sweep.rates, first)
        match_run(sweep, &pull, first, stop)


cdef inline void sweep_units(MapPass* sweep, size first, size stop, PartWinner* part) noexcept nogil:
    """Units that the pending update does not move are only read."""
    cdef const fnn_ops* ops = sweep.view.ops
    cdef size low = min(max(sweep.first, first), stop), high = max(min(sweep.stop, stop), low)
    cdef size unit = low
    match_run(sweep, NULL, first, low)
    while unit < high and sweep.n_columns + ops.panel <= sweep.line:
        if not meets_moving_columns(sweep, unit):
            move_run(sweep, low, unit)
            low = min(unit + ops.panel, high)
            match_run(sweep, NULL, unit, low)
        unit += ops.panel
    move_run(sweep, low, high)
    match_run(sweep, NULL, high, stop)
    stop = min(stop, sweep.view.n_units)
    part.winner = first + ops.smallest(stop - first, at(ops, sweep.distances, first))
    if ops.itemsize == 4:
        part.distance = (<float*> sweep.distances)[part.winner]
    else:
        part.distance = (<double*> sweep.distances)[part.winner]


cdef void part_task(void* context, size part, int member) noexcept nogil:
    cdef MapPass* sweep = <MapPass*> context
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
        cdef MapPass* sweep = &self.sweep
        cdef CodebookView* view = self.view
        if len(grid.places) != view.n_units:
            raise ValueError("The grid does not go with the prototypes.")
        self.radius, self.team, self.finite = schedule_of(radius), team, not missing
        self.front_load = front_load
        self.winners = np.empty(self.rows.table.n, np.intp) if record else None
        self.neighborhood = Neighborhood(grid, neighborhood, grid.places, self.memory.dtype)
        sweep.grid = self.neighborhood.grid
        sweep.view, sweep.distances, sweep.rates = view, self.distances, self.spare
        sweep.n_slabs, sweep.line = grid.shape[0], grid.shape[len(grid.shape) - 1]
        sweep.slab = view.n_units // sweep.n_slabs
        sweep.n_parts = max(1, min(team.members, MAX_PARTS, view.width // view.ops.panel))
        # The hat's negative lobe repels, so its units are kept within the range of the data.
        sweep.pull.low, sweep.pull.high = view.low, view.high
        if sweep.grid.kind != FNN_MEXICAN_HAT:
            self.limits = np.full((2, view.n_features), INFINITY, self.memory.dtype)
            self.limits[0] = -INFINITY
            sweep.pull.low = cnp.PyArray_DATA(self.limits)
            sweep.pull.high = at(view.ops, sweep.pull.low, view.n_features)

    cdef size update_and_match(self, const Query* query) noexcept nogil:
        """Make the pending update, and return the query's winner."""
        cdef MapPass* sweep = &self.sweep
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

    cdef void defer_update(
        self, const Query* query, size winner, double rate, double radius
    ) noexcept nogil:
        """Leave the update to the next pass, and find the slabs and columns that it can move."""
        cdef MapPass* sweep = &self.sweep
        cdef const fnn_ops* ops = sweep.view.ops
        cdef size slab = <unsigned int> winner // <unsigned int> sweep.slab
        cdef double cutoff = BELL_CUTOFF_32 if ops.itemsize == 4 else BELL_CUTOFF_64
        if sweep.grid.kind == FNN_BUBBLE:
            cutoff = BUBBLE_CUTOFF
        cdef size slabs = <size> min(cutoff * radius / sqrt(sweep.grid.squared_pitch[0]), 1e9)
        # Columns are 1 apart, but a hexagonal grid shifts every other row by half of that.
        cdef size columns = <size> min(cutoff * radius + 0.5, <double> sweep.line)
        sweep.first_column = <unsigned int> (winner + sweep.line - columns) % <unsigned int> sweep.line
        sweep.n_columns = 2 * columns + 1
        sweep.winner, sweep.rate, sweep.radius = winner, rate, radius
        sweep.pull.x, sweep.pull.gate = query.scratch, query.gate
        sweep.pull.plain = query.gate == sweep.view.ones and sweep.grid.kind != FNN_MEXICAN_HAT
        sweep.first, sweep.stop = 0, sweep.view.width
        if sweep.grid.period[0] == INFINITY or slabs <= slab < sweep.n_slabs - slabs:
            sweep.first = (max(0, slab - slabs) * sweep.slab) & -ops.panel
            sweep.stop = min(sweep.stop, round_up((slab + slabs + 1) * sweep.slab, ops.panel))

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
                winner, turn = self.update_and_match(query), 1 - turn
                self.defer_update(query, winner, rate, value_at(&self.radius, progress))
            if winners != NULL:
                winners[position] = winner
        if self.sweep.first < self.sweep.stop:
            self.update_and_match(&self.queries[1 - turn])
