"""Grossberg's outstar: each unit learns the targets of the rows that it wins.

Sums and weights fade together, so their ratio is a running mean with no bias from its zero start.

    winners    (n_positions,)
    totals     (n_units, n_outputs + 1)    float64: the targets' sums, then their weight
"""

cimport numpy as cnp

from ..._core._kernels.rows cimport Rows, Table, row_at, weight_of
from ..._core._kernels.simd cimport buffer_of, size

cnp.import_array()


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
