from libc.math cimport exp

from ..._core._kernels.rows cimport Rows, Table, prefetch_ahead, row_at, row_in
from ..._core._kernels.simd cimport size
from .codebook cimport CodebookView, Codebook, Query, RowState, load_query


cdef enum Decay:
    LINEAR
    EXPONENTIAL
    INVERSE

cdef struct DecaySchedule:
    Decay decay
    double start, end, slope


cdef class Learner:
    cdef readonly Codebook codebook
    cdef readonly double work  # per row
    cdef CodebookView* view
    cdef Rows rows
    cdef DecaySchedule rate
    cdef double per_step, per_weight  # the reciprocals of the schedule's length and the mean weight
    cdef bint finite
    cdef Query[2] queries
    cdef char* distances
    cdef char* spare  # as long as `distances`
    cdef char* staged
    cdef object memory

    cdef void learn(self, size start, size stop, double step) noexcept nogil


cdef DecaySchedule schedule_of(object schedule) except *


cdef inline double value_at(const DecaySchedule* schedule, double progress) noexcept nogil:
    if progress >= 1:
        return schedule.end
    if schedule.decay == LINEAR:
        return schedule.start + schedule.slope * progress
    if schedule.decay == EXPONENTIAL:
        return schedule.start * exp(schedule.slope * progress)
    return schedule.start / (1 + schedule.slope * progress)


cdef inline double front_loaded(double progress, double front_load) noexcept nogil:
    """Still from 0 to 1, but fast at first and then ever slower: a linear fall becomes like 1/t."""
    if front_load and progress < 1:
        return progress * (1 + front_load) / (1 + front_load * progress)
    return progress


cdef inline RowState load_position(
    const CodebookView* view, const Table* table, size position, bint finite, char* staged, Query* query
) noexcept nogil:
    if table.indices == NULL:
        prefetch_ahead(table, position, 0, table.n_features)
    return load_query(view, row_in(view.ops, table, row_at(table, position), staged), finite, query)
