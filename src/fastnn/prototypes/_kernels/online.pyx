"""Prototypes that learn row by row: what all rules share.

A rule subclasses `Learner` and writes `learn`, which moves the codebook's panels for a run of rows.
Python calls it a slice at a time. Schedules are read at each row, by the share of the steps done.

    distances, spare    (width + 16,) each           a value per unit
    staged              (n_features,)                a raw row, if it had to be copied
    queries             2 x (QUERY_ROWS, n_features) this row and the last, on the panels' scale
"""

cimport numpy as cnp
from libc.math cimport log
from libc.stdint cimport uint64_t

from ..._core._kernels.simd cimport aligned, at, fnn_flush_denormals, fnn_set_fp_mode
from .codebook cimport QUERY_ROWS

cnp.import_array()

cdef dict DECAYS = {"linear": LINEAR, "exponential": EXPONENTIAL, "inverse": INVERSE}


cdef DecaySchedule schedule_of(object schedule) except *:
    """From (start, end, decay). A curve cannot reach zero, so it aims for a thousandth instead."""
    cdef double start = schedule[0], end = schedule[1]
    cdef Decay decay = DECAYS[schedule[2]]
    if decay == LINEAR or start == 0:
        return DecaySchedule(LINEAR, start, end, end - start)
    cdef double fall = end / start if end else 1e-3
    return DecaySchedule(decay, start, end, log(fall) if decay == EXPONENTIAL else 1 / fall - 1)


def scheduled(schedule, double progress):
    """The value of (start, end, decay) at a `progress` from 0 to 1."""
    cdef DecaySchedule parsed = schedule_of(schedule)
    return value_at(&parsed, progress)


cdef class Learner:
    """Moves the panels of `codebook`, at a `rate` whose schedule is `n_steps` rows long."""

    def __cinit__(self, Codebook codebook not None, Rows rows not None, rate, double n_steps,
                  double mean_weight, *_):
        cdef CodebookView* view = &codebook.view
        cdef size n = view.n_features, width = view.width + 16
        codebook.check(rows)
        self.codebook, self.view, self.rows, self.rate = codebook, view, rows, schedule_of(rate)
        self.per_step, self.per_weight, self.finite = 1 / n_steps, 1 / mean_weight, True
        self.work = 8.0 * view.n_units * n + 3000
        self.memory = aligned(2 * width + (2 * QUERY_ROWS + 1) * n, codebook.weights.dtype)
        self.distances = cnp.PyArray_BYTES(self.memory)
        self.spare = at(view.ops, self.distances, width)
        self.staged = at(view.ops, self.spare, width)
        self.queries[0].scratch = at(view.ops, self.staged, n)
        self.queries[1].scratch = at(view.ops, self.queries[0].scratch, QUERY_ROWS * n)

    cdef void learn(self, size start, size stop, double step) noexcept nogil:
        pass

    def run(self, size start, size stop, double step):
        """Learn the rows at these positions. The first is number `step` of the schedule."""
        cdef uint64_t mode
        if not 0 <= start <= stop <= self.rows.table.n:
            raise ValueError("The positions lie outside the rows.")
        with nogil:
            mode = fnn_flush_denormals()
            self.learn(start, stop, step)
            fnn_set_fp_mode(mode)
