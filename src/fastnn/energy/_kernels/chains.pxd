from libc.stdint cimport int8_t, uint64_t

from ..._core._kernels.simd cimport size
from ..._core._kernels.team cimport Team, fnn_task
from .couplings cimport CouplingMatrix


cdef class BaseChains:
    cdef const CouplingMatrix* matrix
    cdef object couplings, memory
    cdef Team team
    cdef size n_chains, first_chain, width, n_groups
    cdef uint64_t seed, sweeps_done
    cdef readonly double work  # of one sweep of all chains, at most
    # The call in progress. If `thin` is not zero, the states after every so many sweeps are kept.
    cdef size n_sweeps, thin
    cdef const double* temperatures
    cdef bint per_chain  # the temperatures have a column for each chain
    cdef int8_t* rows

    cdef int load(self, states) except -1
    cdef int each_group(self, fnn_task task, double sweeps) except -1
    cdef int choose_rule(self, str rule) except -1
    cdef void copy_group(self, size group, int8_t* rows, bint out) noexcept nogil
    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil
