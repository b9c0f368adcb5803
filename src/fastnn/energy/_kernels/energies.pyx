"""Quadratic energies in float64.

A task transposes a block of states, so that each has a lane. It sums the fields of a band of
variables at a time, and adds value * field to each lane's total, in the order of the variables.

    states   (n_states, n), int8
    values   (n, width)       one thread's scratch
    fields   (BAND, width)    likewise
"""

cimport numpy as cnp
from libc.stdint cimport int8_t, int32_t, int64_t
from libc.string cimport memset

import numpy as np

from ..._core._kernels.simd cimport (
    MAX_PANEL,
    aligned,
    buffer_of,
    ceil_div,
    fnn_ops,
    ops_for,
    round_up,
    size,
)
from ..._core._kernels.team cimport Team

cnp.import_array()

cdef enum:
    BAND = 24  # variables whose fields are summed at a time: four register tiles
    MANY_VARIABLES = 1 << 14  # from here on, only narrow blocks of states stay in the cache


cdef struct EnergyPass:
    const fnn_ops* ops
    size n, n_states, width
    const int64_t* indptr  # NULL when dense
    const int32_t* indices
    const double* matrix
    const double* linear
    const double* ones
    const int8_t* states
    double* scratch
    double* out


cdef void sum_fields(
    const EnergyPass* job, size top, size rows, const double* values, double* fields
) noexcept nogil:
    cdef size i, j, first, width = job.width
    for i in range(rows):
        for j in range(width):
            fields[i * width + j] = job.linear[top + i]
    if job.indptr == NULL:
        job.ops.product(
            rows, width, job.n, job.matrix + top * job.n, job.n, 1, values, width, fields, width, True
        )
        return
    for i in range(rows):
        first = job.indptr[top + i]
        job.ops.sparse_product(
            job.indptr[top + i + 1] - first, job.indices + first, job.matrix + first, job.ones, width,
            values, fields + i * width, fields + i * width,
        )


cdef void energies_task(void* context, size task, int member) noexcept nogil:
    cdef const EnergyPass* job = <EnergyPass*> context
    cdef size i, j, band, rows, n = job.n, width = job.width
    cdef size count = min(width, job.n_states - task * width)
    cdef const int8_t* states = job.states + task * width * n
    cdef double* values = job.scratch + member * (n + BAND) * width
    cdef double* fields = values + n * width
    cdef double[MAX_PANEL] totals
    memset(totals, 0, sizeof(totals))
    for i in range(n):
        for j in range(count):
            values[i * width + j] = states[j * n + i]
    for band in range(ceil_div(n, BAND)):
        rows = min(BAND, n - band * BAND)
        sum_fields(job, band * BAND, rows, values, fields)
        job.ops.multiply(rows * width, values + band * BAND * width, fields)
        for i in range(rows):
            for j in range(width):
                totals[j] += fields[i * width + j]
    for j in range(count):
        job.out[task * width + j] = totals[j]


def energies(matrix, linear, states, Team team not None):
    """linear . v + v' matrix v for each row v of int8 `states`. A sparse matrix is checked CSR."""
    cdef EnergyPass job
    cdef size n = len(linear), entries = matrix.size
    if matrix.shape != (n, n):
        raise ValueError(f"A matrix of shape {matrix.shape} does not go with {n} variables.")
    job.ops, job.n, job.n_states, job.indptr = ops_for(linear.dtype), n, len(states), NULL
    job.width = min(round_up(max(job.n_states, 1), job.ops.lanes), job.ops.panel)
    job.width = job.width if n < MANY_VARIABLES else job.ops.lanes
    job.linear = <double*> buffer_of(linear, cnp.NPY_FLOAT64, n)
    job.states = <int8_t*> buffer_of(states, cnp.NPY_INT8, job.n_states * n)
    if not isinstance(matrix, cnp.ndarray):
        ones, indptr = np.ones(n), np.ascontiguousarray(matrix.indptr, np.int64)
        indices, matrix = np.ascontiguousarray(matrix.indices, np.int32), matrix.data
        job.ones = <double*> cnp.PyArray_DATA(ones)
        job.indptr = <int64_t*> buffer_of(indptr, cnp.NPY_INT64, n + 1)
        job.indices = <int32_t*> buffer_of(indices, cnp.NPY_INT32, entries)
    job.matrix = <double*> buffer_of(matrix, cnp.NPY_FLOAT64, entries)
    scratch, out = aligned(team.members * (n + BAND) * job.width, np.float64), np.empty(job.n_states)
    job.scratch, job.out = <double*> cnp.PyArray_DATA(scratch), <double*> cnp.PyArray_DATA(out)
    team.run_sliced(
        energies_task, &job, ceil_div(job.n_states, job.width), 4.0 * job.width * (entries + 20 * n)
    )
    return out
