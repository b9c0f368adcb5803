"""The screen: the first, fast stage of the best-match search (see best_match.pyx).

A row z is nearest to the unit v with the lowest score |v|^2 - 2 z.v, which is a matrix product. A
panel of rows lies across the vector lanes and meets a group of units at a time, so a tile of scores
stays in registers, and is ranked there. The score cancels, so a winner counts as proved only if it
leads by more than rounding could explain. Few rows go unproved, so float32 serves both dtypes.

    z             (n_features, PANEL)                 the rows, from `screen_rows`
    units.groups  (n_groups, 1 + n_features, GROUP)   a unit's place in its group is its slot
    a tile        (GROUP, PANEL)
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON, FLT_MIN
from libc.math cimport INFINITY
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t

from .screen cimport PARTIAL_SUM, ScreenUnits, Verdict


cdef extern from "primitives/screen.h" nogil:
    enum:
        PANEL
        GROUP "FNN_SCREEN_GROUP"

    ctypedef struct score_tile:
        pass

    ctypedef struct lowest_scores:
        float first[PANEL]
        float second[PANEL]
        float third[PANEL]
        int32_t winner[PANEL]
        int32_t runner_up[PANEL]

    void fill_tile(score_tile* tile, float value)
    void start_tile(score_tile* tile, const float* values)
    void add_products(score_tile* tile, size n, const float* units, const float* z)
    void add_partial_sum(score_tile* tile, size n, const float* units, const float* z)
    void row_lengths(size n, const float* z, float* out)
    void clear_lowest(lowest_scores* lowest)
    void rank_each_unit(lowest_scores* lowest, const score_tile* tile, size unit)
    void rank_group(lowest_scores* lowest, score_tile* by_slot, const score_tile* tile, size unit)
    void rank_slots(lowest_scores* lowest, const score_tile* by_slot)


cdef enum:
    OTHER_ROUNDINGS = 8  # of a score, outside its sum: centring, scaling and narrowing to float32

cdef float LENGTH_SLACK = 1.1  # for the rounding of the lengths that the bound is made from


cdef inline void find_lowest_two(
    const ScreenUnits* units, size n, const float* z, lowest_scores* lowest
) noexcept nogil:
    """The winner and the two lowest scores, for n <= PARTIAL_SUM features.

    Only the least score of each group, and of each slot, is ranked. That is cheaper than ranking
    all, and is enough: the runner-up differs from the winner in its group or in its slot.
    """
    cdef score_tile tile, by_slot
    cdef const float* group = units.groups
    cdef size unit = 0
    fill_tile(&by_slot, INFINITY)
    while unit < units.n_units:
        start_tile(&tile, group)
        add_products(&tile, n, group + GROUP, z)
        rank_group(lowest, &by_slot, &tile, unit)
        unit, group = unit + GROUP, group + (1 + n) * GROUP
    rank_slots(lowest, &by_slot)


cdef inline void find_lowest_three(
    const ScreenUnits* units, size n, const float* z, lowest_scores* lowest
) noexcept nogil:
    """The winner, the runner-up and the three lowest scores."""
    cdef score_tile tile
    cdef const float* group = units.groups
    cdef size k, unit = 0
    while unit < units.n_units:
        start_tile(&tile, group)
        add_products(&tile, min(n, PARTIAL_SUM), group + GROUP, z)
        k = PARTIAL_SUM
        while k < n:
            add_partial_sum(&tile, min(n - k, PARTIAL_SUM), group + (1 + k) * GROUP, z + k * PANEL)
            k += PARTIAL_SUM
        rank_each_unit(lowest, &tile, unit)
        unit, group = unit + GROUP, group + (1 + n) * GROUP


cdef inline void bound_errors(const ScreenUnits* units, const float* z, float* out) noexcept nogil:
    """For each row, the most that rounding can add to the gap between two contenders' scores."""
    cdef size i, n = units.n_features
    cdef float error = (min(n, PARTIAL_SUM) + n // PARTIAL_SUM + OTHER_ROUNDINGS) * <float> FLT_EPSILON
    cdef float underflow = n * <float> FLT_MIN
    # A very far row's distances tie even in double. Every stage must then give the same answer.
    cdef float double_error = (n + OTHER_ROUNDINGS) * <float> DBL_EPSILON
    cdef float longest = <float> units.longest, second_shortest = <float> units.second_shortest
    cdef float twice_row, contender
    row_lengths(n, z, out)
    for i in range(PANEL):
        twice_row = out[i] + out[i]
        # A longer unit is farther than the two shortest, so one stray does not spoil every proof.
        contender = min(longest, LENGTH_SLACK * (twice_row + second_shortest))
        out[i] = error * contender * (contender + twice_row) + double_error * out[i] * out[i] + underflow


cdef api void screen(
    const ScreenUnits* units, bint want_pairs, size n_rows, const float* z, Verdict* out
) noexcept nogil:
    """A verdict on each of the first `n_rows` rows of z."""
    cdef size i, n = units.n_features
    cdef lowest_scores lowest
    cdef float[PANEL] errors
    # On wide rows near ties are common, and keeping the runner-up costs little beside the product.
    cdef bint pairs = want_pairs or n > PARTIAL_SUM
    clear_lowest(&lowest)
    if pairs:
        find_lowest_three(units, n, z, &lowest)
    elif n == 2:  # a constant unrolls the loop over features, which would cost more than its body
        find_lowest_two(units, 2, z, &lowest)
    elif n == 3:
        find_lowest_two(units, 3, z, &lowest)
    else:
        find_lowest_two(units, n, z, &lowest)

    bound_errors(units, z, errors)
    for i in range(n_rows):  # a NaN or an overflow fails both tests
        out[i].winner, out[i].runner_up = lowest.winner[i], lowest.runner_up[i]
        out[i].winner_proved = lowest.second[i] - lowest.first[i] > errors[i]
        out[i].pair_proved = pairs & (lowest.third[i] - lowest.second[i] > errors[i])
