from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport uint64_t


cdef extern from "team.h" nogil:
    ctypedef struct fnn_team
    ctypedef void (*fnn_task)(void* job, size task, int member) noexcept nogil

# Work is counted in multiply-adds. One core does this many in about 50 ms.
cdef enum:
    SLICE_WORK = 1_000_000_000


cdef class Team:
    cdef fnn_team* shared  # NULL for a team of one
    cdef readonly int members

    cdef void run(self, fnn_task task, void* job, size count) noexcept nogil
    cdef int run_sliced(self, fnn_task task, void* job, size count, double task_work) except -1


cdef int check_signals(uint64_t python_fp_mode) except -1 nogil
