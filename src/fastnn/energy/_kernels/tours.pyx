"""Markov chains that reverse and shift segments of a tour.

A sweep takes each city a in turn, and offers to replace its edge a-b by one to a neighbour c.

    the tour            a b ... y c ... z e f ...
    a reversal          a c y ... b ... z e f ...       (2-opt)
    a shift             a c ... z b ... y e f ...       (3-opt; e is a neighbour of y)
    a reversed shift    a c ... z e y ... b f ...       (on symmetric distances only)

Neighbours come nearest first, and the search ends once the new edges exceed the removed ones by
more than the noise allows: Lin and Kernighan's gain criterion. So a city costs a few look-ups.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t

from ..._core._kernels.simd cimport buffer_of, size
from .permutations cimport PermutationChains
from .walk cimport Walk, take_noise

cnp.import_array()

cdef enum:
    SHIFT_NEIGHBOURS = 8  # for each of a shift's two chosen edges; a reversal may take any city
    MOST_RISES = 2  # in a city's turn, or a hot one would reverse long segments for every neighbour


cdef struct Roads:
    size n
    bint symmetric
    const double* distances  # (n, n)
    const int32_t* neighbours  # (n, n - 1), nearest first
    const double* nearest  # (n, n - 1), the distances to those


# A tour as read from one city, in one direction: that city is at offset 0, and again at n.
cdef struct Tour:
    size n, origin, step
    int32_t* order
    int32_t* places  # the inverse of the order
    double* skews  # (n + 1,): what reversing the path from place 0 to each place would add


cdef double measure(const void* problem, const int32_t* order) noexcept nogil:
    cdef const Roads* roads = <const Roads*> problem
    cdef size i, n = roads.n
    cdef double length = roads.distances[order[n - 1] * n + order[0]]
    for i in range(n - 1):
        length += roads.distances[order[i] * n + order[i + 1]]
    return length


cdef inline Tour tour_of(Walk* walk) noexcept nogil:
    cdef double* skews = <double*> walk.memory
    return Tour(walk.n, 0, 1, walk.order, <int32_t*> (skews + walk.n + 1), skews)


cdef inline size wrapped(size place, size n) noexcept nogil:
    place += n if place < 0 else 0
    return place - (n if place >= n else 0)


cdef inline size city_at(const Tour* tour, size offset) noexcept nogil:
    return tour.order[wrapped(tour.origin + tour.step * offset, tour.n)]


cdef inline size offset_of(const Tour* tour, size city) noexcept nogil:
    """From 1 to n."""
    cdef size offset = (tour.places[city] - tour.origin) * tour.step
    return offset + (tour.n if offset <= 0 else 0)


cdef void sum_skews(const Roads* roads, const Tour* tour) noexcept nogil:
    cdef size place, here, ahead, n = tour.n
    for place in range(n):
        here, ahead = tour.order[place], tour.order[wrapped(place + 1, n)]
        tour.skews[place + 1] = tour.skews[place] + (
            roads.distances[ahead * n + here] - roads.distances[here * n + ahead]
        )


cdef inline double skew_up_to(const Tour* tour, size offset) noexcept nogil:
    """What reversing the path from offset 1 to this one would add to its length."""
    cdef size first = wrapped(tour.origin + 1, tour.n), last = wrapped(tour.origin + offset, tour.n)
    return tour.skews[last] - tour.skews[first] + (tour.skews[tour.n] if last < first else 0)


cdef void reverse(const Tour* tour, size offset, size count) noexcept nogil:
    cdef size n = tour.n, left = wrapped(tour.origin + tour.step * offset, n)
    cdef size right = wrapped(left + tour.step * (count - 1), n)
    cdef int32_t one, other
    for _ in range(count // 2):
        one, other = tour.order[left], tour.order[right]
        tour.order[left], tour.order[right] = other, one
        tour.places[other], tour.places[one] = left, right
        left, right = wrapped(left + tour.step, n), wrapped(right - tour.step, n)


cdef void exchange(const Tour* tour, size offset, size first, size second) noexcept nogil:
    """Swap two segments, of these lengths, that follow each other from the offset."""
    reverse(tour, offset, first + second)
    reverse(tour, offset, second)
    reverse(tour, wrapped(offset + second, tour.n), first)


cdef void shift(const Tour* tour, size moved, size passed, bint flipped) noexcept nogil:
    """Move the segment at offset 1 past the next. A tour is a ring of three segments, so the
    longest can stay where it is."""
    cdef size rest = tour.n - moved - passed, at_rest = 1 + moved + passed
    if not flipped:
        if rest >= max(moved, passed):
            exchange(tour, 1, moved, passed)
        elif moved >= passed:
            exchange(tour, 1 + moved, passed, rest)
        else:
            exchange(tour, at_rest, rest, moved)
    elif rest >= max(moved, passed):
        reverse(tour, 1, moved + passed)
        reverse(tour, 1, passed)
    elif moved >= passed:
        reverse(tour, 1 + moved, passed)
        reverse(tour, at_rest, rest)
    else:
        reverse(tour, at_rest, rest + moved)
        reverse(tour, wrapped(at_rest + moved, tour.n), rest)


cdef inline bint offer_reversal(
    const Roads* roads, const Tour* tour, Walk* walk, size b, size c, size offset, double gain,
    double limit
) noexcept nogil:
    """`gain` is what the edge to c, which is at this offset, saves."""
    cdef size n = tour.n, after = city_at(tour, offset + 1)
    cdef double change = roads.distances[b * n + after] - roads.distances[c * n + after] - gain
    if not roads.symmetric:
        change += skew_up_to(tour, offset)
    if not change < limit or (roads.symmetric and offset == n - 1):  # that is the same tour
        return False
    if roads.symmetric and 2 * offset > n:
        reverse(tour, offset + 1, n - offset)
    else:
        reverse(tour, 1, offset)
    walk.energy += change
    return True


cdef inline bint offer_shifts(
    const Roads* roads, const Tour* tour, Walk* walk, size b, size c, size offset, double gain,
    double limit
) noexcept nogil:
    cdef size rank, e, end, other, n = tour.n, y = city_at(tour, offset - 1)
    cdef const double* distances = roads.distances
    cdef double saved, change
    gain += distances[y * n + c]
    for rank in range(min(SHIFT_NEIGHBOURS, n - 1)):
        saved = gain - roads.nearest[y * (n - 1) + rank]
        if not -saved < limit:
            break
        e = roads.neighbours[y * (n - 1) + rank]
        end = offset_of(tour, e)
        if end <= offset:
            continue
        other = city_at(tour, end - 1)
        change = distances[other * n + b] - distances[other * n + e] - saved
        if change < limit:
            shift(tour, offset - 1, end - offset, False)
            walk.energy += change
            return True
        if roads.symmetric and end < n:
            other = city_at(tour, end + 1)
            change = distances[b * n + other] - distances[e * n + other] - saved
            if change < limit:
                shift(tour, offset - 1, end + 1 - offset, True)
                walk.energy += change
                return True
    return False


cdef inline void offer_neighbours(const Roads* roads, Tour* tour, Walk* walk, size a) noexcept nogil:
    """The search goes on after a move, or ties with the nearest cities would hide the others."""
    cdef size rank, b = 0, c, offset, n = tour.n, rises = 0
    cdef double gain, before, edge = 0, limit = 0
    cdef bint moved = True
    for rank in range(n - 1):
        if moved:
            tour.origin = tour.places[a]
            b = city_at(tour, 1)
            edge, limit = roads.distances[a * n + b], -walk.temperature * take_noise(walk, 1)[0]
        gain = edge - roads.nearest[a * (n - 1) + rank]
        if not -gain < limit:
            break
        c = roads.neighbours[a * (n - 1) + rank]
        offset, before = offset_of(tour, c), walk.energy
        moved = c != b and (
            offer_reversal(roads, tour, walk, b, c, offset, gain, limit)
            or (rank < SHIFT_NEIGHBOURS and offer_shifts(roads, tour, walk, b, c, offset, gain, limit))
        )
        if moved and not roads.symmetric:
            sum_skews(roads, tour)
        rises += walk.energy > before
        if rises == MOST_RISES:
            break


cdef class TourChains(PermutationChains):
    """TourChains(roads, orders, team, seed=0, first_chain=0), with a `tours.Roads`."""

    cdef Roads roads

    def __cinit__(self, roads, orders, *_):
        cdef size n = len(roads.distances)
        self.roads = Roads(
            n,
            roads.symmetric,
            <double*> buffer_of(roads.distances, cnp.NPY_FLOAT64, n * n),
            <int32_t*> buffer_of(roads.neighbours, cnp.NPY_INT32, n * (n - 1)),
            <double*> buffer_of(roads.nearest, cnp.NPY_FLOAT64, n * (n - 1)),
        )
        self.problem, self.measure = &self.roads, measure
        self.start(orders, n, 8 * (n + 1) + 4 * n, roads.work)

    cdef void prepare(self, Walk* walk) noexcept nogil:
        cdef Tour tour = tour_of(walk)
        cdef size place
        for place in range(tour.n):
            tour.places[tour.order[place]] = place
        sum_skews(&self.roads, &tour)

    cdef void offer_moves(self, Walk* walk) noexcept nogil:
        cdef Roads roads = self.roads
        cdef Tour tour = tour_of(walk)
        cdef size city
        walk.energy = measure(&roads, walk.order)
        for city in range(tour.n):
            tour.step = 1
            offer_neighbours(&roads, &tour, walk, city)
            if roads.symmetric:
                tour.step = -1
                offer_neighbours(&roads, &tour, walk, city)
