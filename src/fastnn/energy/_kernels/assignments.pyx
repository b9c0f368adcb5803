"""Markov chains that swap two facilities' locations. The sweep itself is in swaps_isa.pyx."""

cimport numpy as cnp
from libc.stdint cimport int32_t

import numpy as np

from ..._core._kernels.simd cimport buffer_of, isa_function
from .permutations cimport PermutationChains

cnp.import_array()


cdef double measure(const void* problem, const int32_t* order) noexcept nogil:
    cdef const Costs* costs = <const Costs*> problem
    cdef size i, j, n = costs.n
    cdef double row, total = 0
    for i in range(n):
        row = 0
        for j in range(n):
            row += costs.flow[i * n + j] * costs.distance[order[i] * n + order[j]]
        total += row
    return total


def total_costs(flow, distance, const int32_t[:, ::1] orders):
    """Of each row of locations, which must be a permutation."""
    cdef Costs costs
    cdef double[::1] totals = np.empty(orders.shape[0])
    cdef size row, n = orders.shape[1]
    costs.n = n
    costs.flow = <double*> buffer_of(flow, cnp.NPY_FLOAT64, n * n)
    costs.distance = <double*> buffer_of(distance, cnp.NPY_FLOAT64, n * n)
    with nogil:
        for row in range(orders.shape[0]):
            totals[row] = measure(&costs, &orders[row, 0])
    return np.asarray(totals)


cdef class SwapChains(PermutationChains):
    """SwapChains(costs, orders, team, seed=0, first_chain=0), with an `assignments.Costs`."""

    cdef Costs costs
    cdef walk_function refresh, sweep

    def __cinit__(self, costs, orders, *_):
        cdef cnp.ndarray parts = costs.flow_parts
        cdef size n = len(costs.flow), n_parts = len(parts), width = parts.shape[2]
        cdef int kind = cnp.PyArray_TYPE(parts)
        self.costs = Costs(
            n,
            width,
            n_parts,
            kind == cnp.NPY_FLOAT32,
            costs.exact,
            <double*> buffer_of(costs.flow, cnp.NPY_FLOAT64, n * n),
            <double*> buffer_of(costs.distance, cnp.NPY_FLOAT64, n * n),
            buffer_of(parts, kind, n_parts * (n + 1) * width),
            buffer_of(costs.distance_parts, kind, n_parts * (n + 1) * width),
            buffer_of(costs.flow_curvatures, kind, n * width),
            buffer_of(costs.distance_curvatures, kind, n * width),
            measure,
        )
        self.refresh = <walk_function> isa_function("fastnn.energy._kernels.swaps", "refresh")
        self.sweep = <walk_function> isa_function("fastnn.energy._kernels.swaps", "sweep")
        self.problem, self.measure = &self.costs, measure
        self.start(orders, n, (n + 1) * width * parts.itemsize, costs.work)

    cdef void prepare(self, Walk* walk) noexcept nogil:
        self.refresh(&self.costs, walk)

    cdef void offer_moves(self, Walk* walk) noexcept nogil:
        self.sweep(&self.costs, walk)
