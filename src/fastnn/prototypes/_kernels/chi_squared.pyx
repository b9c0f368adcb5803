"""Matching rows whose values each have a standard error.

A row's winner is the unit w with the least chi-squared: the sum of (s (x - w))^2, where s is one
over the error. A float32 screen (chi_screen_isa.pyx) proves nearly every winner, and the other rows
are measured in double. A value is missing if it is NaN or its error is not finite; its s is 0.

    columns    (n_features, width)    the units, in double
    singles    (width, n_features)    the units, centred and scaled to lie within 1 of zero
    s, sx      (n_features, panel)    the rows on that scale, each divided by its greatest s
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport isfinite, isnan
from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

from ..._core._kernels.rows cimport SCAN_BLOCK, Rows, Table, row_at, row_in, weight_of
from ..._core._kernels.simd cimport (
    FNN_SOFTMAX,
    MAX_PANEL,
    aligned,
    ceil_div,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    fnn_units,
    isa_function,
    ops_for,
    round_up,
    size,
)
from ..._core._kernels.team cimport Team, fnn_task

cnp.import_array()

cdef enum:
    UNIT_PADDING = 32  # whole groups for `screen`, and whole runs for `measure`
    TASK_WORK = 2_000_000  # multiply-adds: enough that handing out a task costs little

ctypedef void (*Screen)(size, size, const float*, const float*, const float*, int32_t*) noexcept nogil
ctypedef void (*Measure)(size, size, const double*, const double*, const double*, double*) noexcept nogil


cdef struct Pass:
    const fnn_ops* doubles
    const fnn_ops* out_ops  # of the table of memberships
    const Table* values
    const Table* errors
    size n_units, width, panel, step
    const double* columns
    const float* singles
    const double* gains  # from here, each has a value per feature: s is the gain over the error
    const double* centre
    const double* reach  # from the centre to the farthest unit
    Screen screen
    Measure measure
    double* scratch
    size scratch_size
    char* out
    bint valid


cdef bint load_row(Pass* job, size position, double* x, double* s) noexcept nogil:
    """Returns whether the row has anything to match."""
    cdef size k, row = row_at(job.values, position)
    cdef const double* values = <const double*> row_in(job.doubles, job.values, row, <char*> x)
    cdef const double* errors = <const double*> row_in(job.doubles, job.errors, row, <char*> s)
    cdef bint usable = False
    for k in range(job.values.n_features):
        if isfinite(values[k]) and isfinite(errors[k]) and errors[k] > 0:
            x[k], s[k] = values[k], job.gains[k] / errors[k]
            usable |= s[k] > 0
        else:
            if isfinite(errors[k]) and not isnan(values[k]):
                job.valid = False
            x[k], s[k] = job.centre[k], 0
    return usable


cdef inline double shrinkage(const Pass* job, const double* s) noexcept nogil:
    """A factor for a row's s that keeps its squares in range. It does not change the winner."""
    cdef size k
    cdef double most = 0
    for k in range(job.values.n_features):
        most = max(most, s[k] * job.reach[k])
    return 1 / most if most > 0 else 0


cdef size exact_winner(Pass* job, size position, double* x, double* s, double* sums) noexcept nogil:
    cdef size k, n = job.values.n_features
    if not load_row(job, position, x, s):
        return -1
    cdef double factor = shrinkage(job, s)
    for k in range(n):
        s[k] *= factor
    job.measure(job.width, n, job.columns, s, x, sums)
    return job.doubles.smallest(job.n_units, sums)


cdef void winners_task(void* context, size task, int member) noexcept nogil:
    cdef Pass* job = <Pass*> context
    cdef size i, k, count, n = job.values.n_features, panel = job.panel
    cdef size start = task * job.step, stop = min(start + job.step, job.values.n)
    cdef double* sums = job.scratch + member * job.scratch_size
    cdef float* panel_s = <float*> (sums + job.width)
    cdef float* panel_sx = panel_s + n * panel
    cdef double* x = <double*> (panel_sx + n * panel)
    cdef double* s = x + n
    cdef int32_t[MAX_PANEL] proved
    cdef double factor
    while start < stop:
        count = min(panel, stop - start)
        for i in range(count):
            load_row(job, start + i, x, s)
            factor = shrinkage(job, s)
            for k in range(n):
                panel_s[k * panel + i] = <float> (factor * s[k] * job.reach[k])
                panel_sx[k * panel + i] = <float> (factor * s[k] * (x[k] - job.centre[k]))
        job.screen(job.n_units, n, job.singles, panel_s, panel_sx, proved)
        for i in range(count):
            (<size*> job.out)[start + i] = (
                proved[i] if proved[i] >= 0 else exact_winner(job, start + i, x, s, sums)
            )
        start += count


cdef void memberships_task(void* context, size task, int member) noexcept nogil:
    cdef Pass* job = <Pass*> context
    cdef size j, position, n = job.values.n_features, n_units = job.n_units
    cdef float* singles
    cdef double* sums = job.scratch + member * job.scratch_size
    cdef double* x = sums + job.width
    cdef fnn_units softmax = fnn_units(job.n_units, job.width, FNN_SOFTMAX, 1, 0, 0)
    cdef size mode = fnn_flush_denormals()
    for position in range(task * job.step, min((task + 1) * job.step, job.values.n)):
        load_row(job, position, x, x + n)
        job.measure(job.width, n, job.columns, x + n, x, sums)
        for j in range(n_units):
            sums[j] *= -0.5
        job.doubles.activate(&softmax, 1, sums, sums)
        if job.out_ops.itemsize == sizeof(double):
            memcpy(<double*> job.out + position * n_units, sums, n_units * sizeof(double))
            continue
        singles = <float*> job.out + position * n_units
        for j in range(n_units):
            singles[j] = <float> sums[j]
    fnn_set_fp_mode(mode)


cdef int begin(Pass* job, Rows rows, Rows errors, const double[::1] gains) except -1:
    if errors.X.shape != rows.X.shape or gains.shape[0] != rows.table.n_features:
        raise ValueError("The errors or the units do not go with the rows.")
    job.doubles, job.values, job.errors = ops_for(np.dtype(np.float64)), &rows.table, &errors.table
    job.gains, job.valid = &gains[0], True
    return 0


cdef run(fnn_task task, cnp.ndarray out, weights, factors, Rows rows, Rows errors, Team team):
    cdef Pass job
    cdef size n = rows.table.n_features
    gains = np.sqrt(factors)
    begin(&job, rows, errors, gains)
    job.n_units, job.width = len(weights), round_up(len(weights), UNIT_PADDING)
    cdef cnp.ndarray columns = aligned(n * job.width, np.float64, True).reshape(n, job.width)
    columns[:, :job.n_units] = weights.T
    cdef cnp.ndarray centre = columns[:, :job.n_units].mean(axis=1)
    offsets = weights - centre
    cdef cnp.ndarray reach = np.abs(offsets).max(axis=0)
    cdef cnp.ndarray singles = np.zeros((job.width, n), np.float32)
    singles[:job.n_units] = offsets / np.where(reach > 0, reach, 1)
    job.columns, job.singles = <double*> cnp.PyArray_DATA(columns), <float*> cnp.PyArray_DATA(singles)
    job.centre, job.reach = <double*> cnp.PyArray_DATA(centre), <double*> cnp.PyArray_DATA(reach)
    job.screen = <Screen> isa_function("fastnn.prototypes._kernels.chi_screen", "screen")
    job.measure = <Measure> isa_function("fastnn.prototypes._kernels.chi_screen", "measure")
    job.panel, job.out_ops = ops_for(np.dtype(np.float32)).panel, ops_for(weights.dtype)
    job.scratch_size = round_up(job.width + n * (job.panel + 2), UNIT_PADDING)
    cdef cnp.ndarray scratch = aligned(team.members * job.scratch_size, np.float64, True)
    job.scratch, job.out = <double*> cnp.PyArray_DATA(scratch), cnp.PyArray_BYTES(out)
    cdef double row_work = 2.0 * job.width * (n + 4)
    job.step = job.panel * <size> (1 + TASK_WORK / (job.panel * row_work))
    team.run_sliced(task, &job, ceil_div(rows.table.n, job.step), job.step * row_work)
    if not job.valid:
        raise FloatingPointError("A value is infinite, or its error is not positive.")
    return out


def nearest(weights, factors, Rows rows not None, Rows errors not None, Team team not None):
    """Each row's winner, or -1 if it has nothing to match. `factors` multiply the features' terms."""
    return run(winners_task, np.empty(rows.table.n, np.intp), weights, factors, rows, errors, team)


def memberships(weights, factors, Rows rows not None, Rows errors not None, Team team not None):
    """exp(-chi-squared / 2) for each row and unit, as a share of the row's total."""
    table = np.empty((rows.table.n, len(weights)), weights.dtype)
    return run(memberships_task, table, weights, factors, rows, errors, team)


def winner_sums(
    const size[::1] winners, size n_units, const double[::1] origin, const double[::1] usual,
    Rows rows not None, Rows errors not None,
):
    """As `search.winner_sums` with missing values, but each value weighs (usual / its error)^2."""
    cdef Pass job
    begin(&job, rows, errors, usual)
    cdef size k, position, n = rows.table.n_features, stride = 1 + SCAN_BLOCK // n
    if len(winners) != rows.table.n or len(origin) != n or np.max(winners, initial=-1) >= n_units:
        raise ValueError("The winners or the origin do not go with the rows.")
    job.centre = &origin[0]
    cdef double[:, ::1] sums = np.zeros((n_units, 2 * n))
    cdef double[::1] x = np.empty(n), s = np.empty(n)
    cdef double weight, precision
    cdef size block
    for block in range(ceil_div(rows.table.n, stride)):
        with nogil:
            for position in range(block * stride, min((block + 1) * stride, job.values.n)):
                if winners[position] < 0:
                    continue
                load_row(&job, position, &x[0], &s[0])
                weight = weight_of(job.values, row_at(job.values, position))
                for k in range(n):
                    precision = weight * s[k] * s[k]
                    sums[winners[position], k] += precision * (x[k] - origin[k])
                    sums[winners[position], n + k] += precision
        PyErr_CheckSignals()
    return np.asarray(sums)
