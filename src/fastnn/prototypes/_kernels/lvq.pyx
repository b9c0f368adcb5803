"""The rules of learning vector quantisation. Each class's prototypes form a run of units.

For each row, `WinnerLearner` gives the squared distances (n_units,). The rule finds the nearest units
in the row's own run, bounds[label] to bounds[label + 1], or outside it, and attracts or repels them.
`bounds` is (n_classes + 1,) and `rates` is (n_units,).
"""

cimport numpy as cnp
from libc.math cimport INFINITY

from ..._core._kernels.rows cimport Table, row_at, weight_of
from ..._core._kernels.simd cimport at, buffer_of, fnn_ops, real, size
from .codebook cimport CodebookView, Query, divides
from .margin cimport margin_slope, nearest_outside
from .online cimport load_position, value_at
from .winners cimport IN_BLOCKS, ROW_BY_ROW, WinnerLearner

cnp.import_array()

cdef enum LVQRule:
    OWN_CLASS  # winner-take-all among the row's own prototypes, to place them at the start
    LVQ1
    OLVQ1
    LVQ21
    LVQ3
    GLVQ

cdef dict RULES = {
    "own_class": OWN_CLASS, "lvq1": LVQ1, "olvq1": OLVQ1, "lvq2.1": LVQ21, "lvq3": LVQ3, "glvq": GLVQ
}


cdef class LVQLearner(WinnerLearner):
    """LVQLearner(..., rule, bounds, rates, window, epsilon, steepness)

    Class c owns the units from bounds[c] to bounds[c + 1]. `rates` holds olvq1's rate per unit.
    """

    cdef LVQRule rule
    cdef const size* bounds
    cdef double* rates
    cdef double least_ratio, epsilon, steepness
    cdef object owned

    def __cinit__(self, codebook, rows, rate, n_steps, mean_weight, str rule, bounds, rates,
                  double window, double epsilon, double steepness):
        self.bounds = <size*> buffer_of(bounds, cnp.NPY_INTP, len(bounds))
        if (
            self.rows.labels is None or self.rows.top_label + 2 > len(bounds)
            or not divides(self.bounds, len(bounds) - 1, self.view.n_units)
        ):
            raise ValueError("The labels and the bounds do not go with the prototypes.")
        self.rule, self.epsilon, self.steepness = RULES[rule], epsilon, steepness
        self.least_ratio = ((1 - window) / (1 + window)) ** 2  # of squared distances
        self.owned = bounds, rates
        self.rates = <double*> buffer_of(rates, cnp.NPY_FLOAT64, self.view.n_units)
        self.choose_method()
        # OWN_CLASS measures a few units only. GLVQ's step would carry the rounding of the blocks.
        if self.method == IN_BLOCKS and (self.rule == OWN_CLASS or self.rule == GLVQ):
            self.method = ROW_BY_ROW

    cdef inline void move_clipped(self, size unit, double rate) noexcept nogil:
        """A heavy row's rate is held to 1, which takes a unit all the way to it."""
        self.move(unit, max(-1, min(1, rate)))

    cdef inline size nearest_in(self, size first, size stop) noexcept nogil:
        return first + self.view.ops.smallest(stop - first, at(self.view.ops, self.distances, first))

    cdef void learn(self, size start, size stop, double step) noexcept nogil:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef const Table* table = &self.rows.table
        cdef Query* query = &self.queries[0]
        cdef size position, row, first, end, low, high
        cdef double weight
        self.begin()
        for position in range(start, stop):
            row = row_at(table, position)
            first, end = self.bounds[table.labels[row]], self.bounds[table.labels[row] + 1]
            if first == end:
                continue
            if self.rule == OWN_CLASS and self.method == ROW_BY_ROW:
                low, high = first & -ops.panel, min(view.width, (end + ops.panel - 1) & -ops.panel)
                load_position(view, table, position, True, self.staged, query)
                ops.match(
                    &query.row, NULL, high - low, at(ops, view.panels, low * view.n_features),
                    at(ops, self.distances, low),
                )
            else:
                self.measure(position, stop)
            weight = weight_of(table, row) * self.per_weight
            if self.rule != OLVQ1:
                weight *= value_at(&self.rate, (step + position - start) * self.per_step)
            if self.rule == OWN_CLASS:
                self.move_clipped(self.nearest_in(first, end), weight)
            elif self.rule == GLVQ:
                if ops.itemsize == 4:
                    glvq_step(self, <float*> self.distances, first, end, weight)
                else:
                    glvq_step(self, <double*> self.distances, first, end, weight)
            elif self.rule == LVQ1 or self.rule == OLVQ1:
                self.move_winner(first, end, weight)
            elif view.n_units > 1:
                if ops.itemsize == 4:
                    move_pair(self, <float*> self.distances, first, end, weight)
                else:
                    move_pair(self, <double*> self.distances, first, end, weight)
        self.finish()

    cdef inline void move_winner(self, size first, size end, double rate) noexcept nogil:
        cdef size winner = self.nearest_in(0, self.view.n_units)
        cdef double own, sign = 1 if first <= winner < end else -1
        if self.rule == OLVQ1:
            own = self.rates[winner]
            rate = min(1, rate * own)
            self.rates[winner] = min(self.rate.start, own / max(1 + sign * rate, 1e-9))
        self.move_clipped(winner, sign * rate)


cdef inline void move_pair(
    LVQLearner learner, real* distances, size first, size end, double rate
) noexcept nogil:
    """LVQ2.1 and LVQ3, on the two nearest units. The row's class has those from first to end."""
    cdef size winner = learner.nearest_in(0, learner.view.n_units)
    cdef real least = distances[winner]
    distances[winner] = INFINITY
    cdef size second = learner.nearest_in(0, learner.view.n_units)
    distances[winner] = least
    cdef bint winner_right = first <= winner < end, second_right = first <= second < end
    if winner_right != second_right:
        if least > learner.least_ratio * distances[second]:
            learner.move_clipped(winner, rate if winner_right else -rate)
            learner.move_clipped(second, rate if second_right else -rate)
    elif winner_right and learner.rule == LVQ3:
        learner.move_clipped(winner, learner.epsilon * rate)
        learner.move_clipped(second, learner.epsilon * rate)


cdef inline void glvq_step(
    LVQLearner learner, real* distances, size first, size end, double rate
) noexcept nogil:
    """Sato and Yamada's step: the gradient times d+ + d-, which frees it of the data's unit."""
    cdef size right = learner.nearest_in(first, end)
    cdef size wrong = nearest_outside(
        learner.view.ops, <char*> distances, first, end, learner.view.n_units
    )
    if wrong < 0:
        return
    cdef double near = distances[right], far = distances[wrong]
    if not 0 < near + far < INFINITY:
        return
    rate *= margin_slope(near, far, learner.steepness) * 2 / (near + far)
    learner.move_clipped(right, rate * far)
    learner.move_clipped(wrong, -rate * near)
