"""The batch map's neighbourhood update: each unit takes the weighted total of all units' sums.

A table of the weights between all pairs of units would be too slow, so the sums are laid on the
grid's lattice (half of whose cells are empty on a hexagonal grid) and filtered there.

- The Gaussian is a product over the axes, so it is one convolution along each.
- The Mexican hat is a sum of such products, each with the hat on one axis and Gaussians on the rest.
- The bubble meets each line of the lattice in a run of cells: a difference of two running totals.

All weights come from `Neighborhood`, as the online rule's do. Everything is float64.

    sums       (n_units, columns)    from `search.winner_sums`: n_features sums, then the counts
    lattice    (*grid.lattice, width), or (n_lines, length, width); width is columns, padded
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.string cimport memcpy

import math

import numpy as np

from ..._core._kernels.simd cimport (
    FNN_MAX_AXES,
    buffer_of,
    ceil_div,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    ops_for,
    round_up,
    size,
)
from ..._core._kernels.team cimport Team
from .neighborhood cimport Neighborhood

cnp.import_array()

cdef enum:
    COLUMN_PADDING = 8  # whole vectors on every instruction set
    PRODUCT_ROWS = 48  # cells to a product: few, so that it skips most of the taps that are zero
    GAUSSIAN_CUTOFF = 12  # radii along an axis; a unit farther from every winner keeps its weights

# Where the hat's negative lobe cancels most of a unit's count, its mean would run away. Enough of
# the Gaussian is mixed in to keep this share of the Gaussian's count.
cdef double LEAST_HAT_SHARE = 0.25


cdef struct Convolution:
    const fnn_ops* ops
    size length, width
    size n_taps  # on each side, up to the last that is not zero
    const double* taps  # at offset 0
    const double* values
    double* out


cdef void convolve_task(void* context, size task, int member) noexcept nogil:
    """The matrix of taps is constant along its diagonals, so strides of 1 and -1 read it."""
    cdef const Convolution* plan = <Convolution*> context
    cdef size panel = plan.ops.panel, n_panels = ceil_div(plan.width, panel)
    cdef size column = task % n_panels * panel
    cdef size base = task // n_panels * plan.length * plan.width + column
    cdef size rows, first, top = 0
    cdef size mode = fnn_flush_denormals()
    while top < plan.length:
        rows, first = min(PRODUCT_ROWS, plan.length - top), max(0, top - plan.n_taps)
        plan.ops.product(
            rows, min(panel, plan.width - column), min(plan.length, top + rows + plan.n_taps) - first,
            plan.taps + top - first, 1, -1, plan.values + base + first * plan.width, plan.width,
            plan.out + base + top * plan.width, plan.width, False,
        )
        top += rows
    fnn_set_fp_mode(mode)


def convolve(cnp.ndarray values not None, int axis, cnp.ndarray taps not None, Team team not None):
    """out[i] = the sum over j of taps[|i - j|] * values[j], along an axis of a float64 array whose
    last axis is another, with a length that is a multiple of COLUMN_PADDING."""
    cdef Convolution plan
    shape = (<object> values).shape
    plan.ops, plan.length = ops_for(np.dtype(np.float64)), shape[axis]
    cdef size lines = math.prod(shape[:axis])
    plan.width = values.size // (lines * plan.length)
    if len(taps) != plan.length or plan.width % COLUMN_PADDING:
        raise ValueError("The taps or the padding do not go with the values.")
    both_ways, out = np.concatenate([taps[:0:-1], taps]), np.empty(shape)
    plan.taps = <double*> buffer_of(both_ways, cnp.NPY_FLOAT64, 2 * plan.length - 1) + plan.length - 1
    plan.n_taps = plan.length
    while plan.n_taps and plan.taps[plan.n_taps - 1] == 0:
        plan.n_taps -= 1
    plan.values = <double*> buffer_of(values, cnp.NPY_FLOAT64, values.size)
    plan.out = <double*> cnp.PyArray_DATA(out)
    team.run_sliced(
        convolve_task, &plan, lines * ceil_div(plan.width, plan.ops.panel),
        4.0 * plan.length * plan.ops.panel * (plan.n_taps + PRODUCT_ROWS),
    )
    return out


cdef struct BubbleSums:
    size n_axes  # before the last; a line has one place on each
    size[FNN_MAX_AXES] shape
    bint toroidal
    size length, width
    size margin  # the cells that a run may overhang each end of its line by
    const double* lattice
    double* running  # (n_lines, margin + 1 + length + margin, width)
    size n_runs
    const size* offsets  # (n_runs, n_axes): from a line that the bubble meets to the centre's line
    const size* half_widths  # (n_runs,): the cells that it covers there, on each side of the centre
    double* out


cdef inline double* running_totals(const BubbleSums* plan, size line) noexcept nogil:
    return plan.running + line * (plan.length + 2 * plan.margin + 1) * plan.width


cdef void running_totals_task(void* context, size line, int member) noexcept nogil:
    cdef const BubbleSums* plan = <BubbleSums*> context
    cdef double* total = running_totals(plan, line)  # zeros, so far
    cdef const double* before = total
    cdef const double* values
    cdef size cell, j, length = plan.length, width = plan.width
    for cell in range(-plan.margin - 1, length + plan.margin):
        if plan.toroidal or 0 <= cell < length:
            values = plan.lattice + (line * length + (cell + 2 * length) % length) * width
            for j in range(width):
                total[j] = before[j] + values[j]
        elif cell >= length:
            memcpy(total, before, width * sizeof(double))
        before, total = total, total + width


cdef inline size line_behind(const BubbleSums* plan, size line, const size* offset) noexcept nogil:
    """The line that lies `offset` before this one, or -1 if that is off the grid."""
    cdef size axis, place, found = 0, stride = 1
    for axis in range(plan.n_axes - 1, -1, -1):
        place, line = line % plan.shape[axis] - offset[axis], line // plan.shape[axis]
        if plan.toroidal and place < 0:
            place += plan.shape[axis]
        if not 0 <= place < plan.shape[axis]:
            return -1
        found, stride = found + place * stride, stride * plan.shape[axis]
    return found


cdef void bubble_task(void* context, size line, int member) noexcept nogil:
    cdef const BubbleSums* plan = <BubbleSums*> context
    cdef size run, source, ahead, behind, j, count = plan.length * plan.width
    cdef double* out = plan.out + line * count
    cdef const double* starts
    cdef const double* ends
    for run in range(plan.n_runs):
        source = line_behind(plan, line, plan.offsets + run * plan.n_axes)
        if source < 0:
            continue
        ahead = behind = plan.half_widths[run]
        if plan.toroidal:  # the cell opposite the centre counts once
            behind = min(ahead, (plan.length - 1) // 2)
        starts = running_totals(plan, source) + (plan.margin - behind) * plan.width
        ends = starts + (behind + 1 + ahead) * plan.width
        for j in range(count):
            out[j] += ends[j] - starts[j]


cdef void keep_counts_positive(
    double[:, ::1] hat, const double[:, ::1] gaussian, size n_features
) noexcept nogil:
    """See LEAST_HAT_SHARE. There is one count, or else one per feature."""
    cdef size unit, k, count, n_counts = hat.shape[1] - n_features
    cdef size features_each = n_features // n_counts
    cdef double lacking
    for unit in range(hat.shape[0]):
        for count in range(n_features, hat.shape[1]):
            lacking = LEAST_HAT_SHARE
            if gaussian[unit, count] > 0:
                lacking = max(0.0, lacking - hat[unit, count] / gaussian[unit, count])
            hat[unit, count] += lacking * gaussian[unit, count]
            for k in range(count - n_features, count - n_features + features_each):
                hat[unit, k] += lacking * gaussian[unit, k]


cdef class BatchSmoother:
    """BatchSmoother(grid, kind)"""

    cdef object grid, cells  # `cells` has each unit's number on the flat lattice
    cdef str kind
    cdef Neighborhood bubble, gaussian, hat  # at each offset that the filter needs, from 0
    cdef list along_axis  # the slice of those offsets that lies along each axis
    cdef object line_offsets, offset_lines  # each step from line to line, and its line in `bubble`

    def __cinit__(self, grid, str kind):
        self.grid, self.kind = grid, kind
        shape, n_axes = grid.lattice, len(grid.lattice)
        self.cells = np.ravel_multi_index(grid.places.T, shape)
        if kind == "bubble":
            offsets = np.indices(shape).reshape(n_axes, -1).T
            lines = np.array(shape[:n_axes - 1], np.intp)
            least = 0 * lines if grid.toroidal else 1 - lines
            steps = np.indices(lines - least).reshape(n_axes - 1, math.prod(lines - least)).T + least
            strides = np.array([math.prod(lines[axis + 1:]) for axis in range(n_axes - 1)], np.intp)
            self.line_offsets, self.offset_lines = steps.astype(np.intp), abs(steps) @ strides
        else:
            offsets, self.along_axis, start = np.zeros((sum(shape), n_axes)), [], 0
            for axis, length in enumerate(shape):
                self.along_axis.append(slice(start, start + length))
                offsets[start:start + length, axis] = np.arange(length)
                start += length
            self.gaussian = Neighborhood(grid, "gaussian", offsets, np.float64)
            self.hat = Neighborhood(grid, "mexican_hat", offsets, np.float64)
        self.bubble = Neighborhood(grid, "bubble", offsets, np.float64)

    def smooth(self, cnp.ndarray sums not None, size n_features, double radius, Team team not None):
        """The neighbourhood-weighted totals, in the shape of `sums`."""
        if sums.ndim != 2 or n_features < 1 or sums.shape[1] not in (n_features + 1, 2 * n_features):
            raise ValueError("The sums do not go with the number of features.")
        if GAUSSIAN_CUTOFF * radius < 1:
            return sums
        cdef size columns = sums.shape[1], width = round_up(columns, COLUMN_PADDING)
        lattice = np.zeros((*self.grid.lattice, width))
        lattice.reshape(-1, width)[self.cells, :columns] = sums
        if self.kind == "bubble":
            return self.at_units(self.sum_bubbles(lattice, radius, team), columns)

        inside = self.bubble.around(0, GAUSSIAN_CUTOFF * radius)
        taps, n_axes = self.gaussian.around(0, radius) * inside, len(self.along_axis)
        gaussian = self.at_units(self.convolve_axes(lattice, [taps] * n_axes, team), columns)
        if self.kind == "gaussian":
            return gaussian
        # With G the Gaussian, the hat on axis a gives (1 - lobe q_a) G, and q is the sum of the q_a.
        hat, hat_taps = (1 - n_axes) * gaussian, self.hat.around(0, radius) * inside
        for axis in range(n_axes):
            filters = [hat_taps if each == axis else taps for each in range(n_axes)]
            hat += self.at_units(self.convolve_axes(lattice, filters, team), columns)
        keep_counts_positive(hat, gaussian, n_features)
        return hat

    cdef at_units(self, cnp.ndarray lattice, size columns):
        return lattice.reshape(-1, lattice.shape[lattice.ndim - 1])[self.cells, :columns]

    cdef convolve_axes(self, lattice, list filters, Team team):
        for axis, taps in enumerate(filters):
            lattice = convolve(lattice, axis, taps[self.along_axis[axis]], team)
        return lattice

    cdef sum_bubbles(self, cnp.ndarray lattice, double radius, Team team):
        cdef BubbleSums plan
        cdef size axis
        plan.n_axes, plan.toroidal = lattice.ndim - 2, self.grid.toroidal
        plan.length, plan.width = lattice.shape[plan.n_axes], lattice.shape[plan.n_axes + 1]
        for axis in range(plan.n_axes):
            plan.shape[axis] = lattice.shape[axis]
        cdef size n_lines = lattice.size // (plan.length * plan.width)

        inside = self.bubble.around(0, radius)[:n_lines * plan.length].reshape(n_lines, -1)
        if plan.toroidal:  # the rest are offsets behind the centre
            inside = inside[:, :plan.length // 2 + 1]
        widths = inside.sum(axis=1).astype(np.intp)[self.offset_lines] - 1
        offsets, widths = np.ascontiguousarray(self.line_offsets[widths >= 0]), widths[widths >= 0]
        cdef double cells_in_radius = radius / sqrt(self.grid.squared_pitch[plan.n_axes])
        plan.margin = max(<size> widths.max(), <size> min(cells_in_radius, <double> plan.length))
        plan.n_runs = len(widths)
        plan.offsets = <size*> buffer_of(offsets, cnp.NPY_INTP, plan.n_runs * plan.n_axes)
        plan.half_widths = <size*> buffer_of(widths, cnp.NPY_INTP, plan.n_runs)

        running = np.zeros((n_lines, plan.length + 2 * plan.margin + 1, plan.width))
        out = np.zeros_like(lattice)
        plan.lattice = <double*> cnp.PyArray_DATA(lattice)
        plan.running, plan.out = <double*> cnp.PyArray_DATA(running), <double*> cnp.PyArray_DATA(out)
        cdef double line_work = 16.0 * plan.length * plan.width  # bound by memory, not by arithmetic
        team.run_sliced(running_totals_task, &plan, n_lines, line_work)
        team.run_sliced(bubble_task, &plan, n_lines, plan.n_runs * line_work)
        return out
