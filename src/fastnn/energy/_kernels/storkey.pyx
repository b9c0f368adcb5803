"""Storkey's rule of storage: a pass over the weights for each pattern, in float64.

    weights    (n, n), symmetric with a zero diagonal
    patterns   (n_patterns, n), of -1 and 1
"""

cimport numpy as cnp

import numpy as np

from ..._core._kernels.simd cimport buffer_of, fnn_ops, ops_for, size
from ..._core._kernels.team cimport Team

cnp.import_array()


cdef struct StorkeyPass:
    const fnn_ops* ops
    size n
    double* weights
    const double* patterns
    double* residual  # x / 2 - Wx


cdef void storkey_task(void* context, size pattern, int member) noexcept nogil:
    """With a zero diagonal, the rule is W += (2W + x u' + u x') / n, for u = x / 2 - Wx."""
    cdef const StorkeyPass* job = <StorkeyPass*> context
    cdef size i, j, n = job.n
    cdef const double* x = job.patterns + pattern * n
    cdef const double* u = job.residual
    cdef double* row
    cdef double share = 1.0 / n, own_x, own_u
    for i in range(n):
        job.residual[i] = x[i] / 2 - job.ops.dot(n, job.weights + i * n, x)
    for i in range(n):
        row, own_x, own_u = job.weights + i * n, x[i], u[i]
        for j in range(n):
            row[j] += share * (2 * row[j] + (own_x * u[j] + own_u * x[j]))
        row[i] = 0


def store_storkey(weights, patterns):
    """Add float64 patterns of +-1 to the weights, in place."""
    cdef size n = len(weights)
    residual = np.empty(n)
    cdef StorkeyPass job = StorkeyPass(
        ops_for(residual.dtype), n, <double*> buffer_of(weights, cnp.NPY_FLOAT64, n * n),
        <double*> buffer_of(patterns, cnp.NPY_FLOAT64, len(patterns) * n),
        <double*> cnp.PyArray_DATA(residual),
    )
    Team(1).run_sliced(storkey_task, &job, len(patterns), 40.0 * n * n)
