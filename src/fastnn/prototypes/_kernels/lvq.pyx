"""The rules of learning vector quantisation. Each class's prototypes form a run of units."""

cimport numpy as cnp
from libc.math cimport INFINITY, exp, fabs

from ..._core._kernels.rows cimport Table, row_at, weight_of
from ..._core._kernels.simd cimport at, buffer_of, fnn_ops, get, put, size
from .codebook cimport CodebookView, Query, divides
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
        self.choose_way()
        # One measures a few units only. The other's step would carry the rounding of the blocks.
        if self.way == IN_BLOCKS and (self.rule == OWN_CLASS or self.rule == GLVQ):
            self.way = ROW_BY_ROW

    cdef inline void push(self, size unit, double rate) noexcept nogil:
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
            if self.rule == OWN_CLASS and self.way == ROW_BY_ROW:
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
                self.push(self.nearest_in(first, end), weight)
            elif self.rule == GLVQ:
                self.descend(first, end, weight)
            elif self.rule == LVQ1 or self.rule == OLVQ1:
                self.move_winner(first, end, weight)
            elif view.n_units > 1:
                self.move_pair(first, end, weight)
        self.finish()

    cdef inline void move_winner(self, size first, size end, double rate) noexcept nogil:
        cdef size winner = self.nearest_in(0, self.view.n_units)
        cdef double own, sign = 1 if first <= winner < end else -1
        if self.rule == OLVQ1:
            own = self.rates[winner]
            rate = min(1, rate * own)
            self.rates[winner] = min(self.rate.start, own / max(1 + sign * rate, 1e-9))
        self.push(winner, sign * rate)

    cdef inline void move_pair(self, size first, size end, double rate) noexcept nogil:
        cdef const fnn_ops* ops = self.view.ops
        cdef size winner = self.nearest_in(0, self.view.n_units)
        cdef double least = get(ops, self.distances, winner)
        put(ops, self.distances, winner, INFINITY)
        cdef size second = self.nearest_in(0, self.view.n_units)
        put(ops, self.distances, winner, least)
        cdef bint winner_right = first <= winner < end, second_right = first <= second < end
        if winner_right != second_right:
            if least > self.least_ratio * get(ops, self.distances, second):
                self.push(winner, rate if winner_right else -rate)
                self.push(second, rate if second_right else -rate)
        elif winner_right and self.rule == LVQ3:
            self.push(winner, self.epsilon * rate)
            self.push(second, self.epsilon * rate)

    cdef inline void descend(self, size first, size end, double rate) noexcept nogil:
        """Sato and Yamada's step: the gradient times d+ + d-, which frees it of the data's unit."""
        cdef const fnn_ops* ops = self.view.ops
        cdef size above, right = self.nearest_in(first, end), wrong = -1
        if first > 0:
            wrong = self.nearest_in(0, first)
        if end < self.view.n_units:
            above = self.nearest_in(end, self.view.n_units)
            if wrong < 0 or get(ops, self.distances, above) < get(ops, self.distances, wrong):
                wrong = above
        if wrong < 0:
            return
        cdef double near = get(ops, self.distances, right), far = get(ops, self.distances, wrong)
        if not 0 < near + far < INFINITY:
            return
        cdef double odds = exp(-self.steepness * fabs(near - far) / (near + far))
        rate *= 4 * odds / ((1 + odds) * (1 + odds)) * 2 / (near + far)
        self.push(right, rate * far)
        self.push(wrong, -rate * near)
