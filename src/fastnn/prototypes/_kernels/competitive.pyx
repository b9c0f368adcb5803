"""Winner-take-all learning, with DeSieno's conscience.

For each row, `WinnerLearner` gives the squared distances (n_units,). Each is raised in proportion to
its unit's share of recent wins (n_units,), and the unit with the least moves towards the row.
"""

cimport numpy as cnp

from ..._core._kernels.rows cimport Table, row_at, weight_of
from ..._core._kernels.simd cimport buffer_of, fnn_ops, real, size, typenum_of
from .codebook cimport CodebookView
from .online cimport DecaySchedule, front_loaded, schedule_of, value_at
from .winners cimport WinnerLearner

cnp.import_array()


cdef inline void count_win(
    const CodebookView* view, real* shares, size winner, double fading
) noexcept nogil:
    """One step of each unit's running mean of its wins."""
    view.ops.axpy(view.n_units, -fading, shares, shares)
    shares[winner] = <real> (shares[winner] + fading)


cdef class WinnerTakeAll(WinnerLearner):
    """WinnerTakeAll(..., conscience, shares, memory, front_load=0)

    DeSieno's rule: the winner has the least d^2 + c^2 * share, where the length c follows
    `conscience`. Each unit's share of the wins is a running mean over about `memory` rows, unless
    that is 0. `front_load` is for the rate alone.
    """

    cdef DecaySchedule conscience
    cdef object share_array
    cdef char* shares
    cdef double forgetting, front_load

    def __cinit__(self, codebook, rows, rate, n_steps, mean_weight, conscience, shares, double memory,
                  double front_load=0):
        self.conscience, self.share_array = schedule_of(conscience), shares
        self.forgetting, self.front_load = 1 / memory if memory else 0, front_load
        self.shares = buffer_of(shares, typenum_of(self.view.ops), self.view.n_units)
        self.choose_method()

    cdef void learn(self, size start, size stop, double step) noexcept nogil:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef const Table* table = &self.rows.table
        cdef size position, winner, n_units = view.n_units
        cdef double progress, weight, bias, fading
        cdef char* scores
        self.begin()
        for position in range(start, stop):
            self.measure(position, stop)
            progress = (step + position - start) * self.per_step
            weight = weight_of(table, row_at(table, position)) * self.per_weight
            # The conscience is gone by half-method, so that units end at their clusters' centroids.
            bias = value_at(&self.conscience, 2 * progress) / view.distance_unit
            scores = self.distances
            if bias:
                scores = self.spare
                ops.copy_rows(1, view.width, self.distances, 0, scores, 0)
                ops.axpy(n_units, bias * bias, self.shares, scores)
            winner = ops.smallest(n_units, scores)
            if self.forgetting:
                fading = min(1, weight * self.forgetting)
                if ops.itemsize == 4:
                    count_win(view, <float*> self.shares, winner, fading)
                else:
                    count_win(view, <double*> self.shares, winner, fading)
            progress = front_loaded(progress, self.front_load)
            self.move(winner, min(1, weight * value_at(&self.rate, progress)))
        self.finish()
