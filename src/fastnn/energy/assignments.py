"""How quadratic assignments are annealed. _kernels/swaps_isa.pyx describes the moves."""

import math
from dataclasses import dataclass

import numpy as np

from .._core._kernels.simd import aligned
from .._core.threads import ALONE, single_threaded_blas
from .._core.types import Array
from ._kernels.assignments import SwapChains, total_costs
from .couplings import EXACT_BITS
from .moves import Moves
from .permutations import PermutationMoves, PermutationSpace, fall_through
from .problem import Problem
from .schedules import Schedule

ROW_BYTES = 64  # rows are padded to whole vectors of any instruction set
OFFER_WORK = 30  # a swap that is refused takes the time of this many multiply-adds
# The least temperature, over the largest field, at which float32's rounding goes unfelt.
FLOAT32_ABOVE = 1e-5
MINIMA, FACILITIES = 4, 200  # these minima set the temperatures, or fewer with as many facilities
# An assignment orders itself in a narrow range of temperatures. Two scales tell where: the least
# rise of a facility's swaps, and the median rise over the root of n. The range is centred on this
# share of their geometric mean. It and the rest were tuned on QAPLIB's nug, tho, sko and tai.
CENTRE, HALF_WIDTH = 0.4, 1.35
# Where the scales lie far apart, the range reaches these shares of each.
HOT_PER_MEDIAN, COLD_PER_LOW = 0.3, 0.4
FIRST_PER_HIGH, LAST_PER_LOW = 0.06, 0.12  # the ends of the tails


@dataclass(frozen=True)
class Costs:
    """The arrays of `Costs` in _kernels/assignments.pxd.

    The field of facility i at location l sums flow_parts[part, k, i] * distance_parts[part, m, l]
    over the parts, and over each facility k at its location m. A swap of facilities r and s at
    locations a and b adds flow_curvatures[r, s] * distance_curvatures[a, b] to what fields tell.
    """

    flow: Array
    distance: Array
    dtype: type
    exact: bool  # whether the fields never round

    def __post_init__(self) -> None:
        flow, distance = self.flow, self.distance
        if np.array_equal(flow, flow.T):  # then the flows out and in make one part
            flows, distances = [flow], [distance + distance.T]
        elif np.array_equal(distance, distance.T):
            flows, distances = [flow + flow.T], [distance]
        else:
            flows, distances = [flow, flow.T], [distance, distance.T]
        vars(self).update(
            flow_parts=self._padded(flows),
            distance_parts=self._padded(distances),
            flow_curvatures=self._padded([curvatures(flow)])[0, :-1],
            distance_curvatures=self._padded([curvatures(distance)])[0, :-1],
        )

    def _padded(self, matrices: list[Array]) -> Array:
        n, lanes = len(self.flow), ROW_BYTES // np.dtype(self.dtype).itemsize
        shape = len(matrices), n + 1, lanes * math.ceil(n / lanes)
        padded = aligned(math.prod(shape), self.dtype, True).reshape(shape)
        padded[:, :n, :n] = matrices
        return padded

    @property
    def work(self) -> float:
        """A hot sweep takes a few swaps for each facility."""
        n = len(self.flow)
        return OFFER_WORK * n**2 / 2 + 10.0 * n**3


def curvatures(matrix: Array) -> Array:
    own = matrix.diagonal()
    return np.asarray((own[:, None] - matrix) + (own - matrix.T))


class AssignmentSpace(PermutationSpace):
    """A row has each facility's location."""

    def __init__(self, problem: Problem, flow: Array, distance: Array) -> None:
        super().__init__(problem)
        self.flow, self.distance = flow, distance
        # Powers of two bring any units within float32's range, and round nothing.
        units = [2.0 ** math.frexp(abs(matrix).max())[1] for matrix in (flow, distance)]
        self.unit = units[0] * units[1] or 1.0
        self.precise = Costs(flow / units[0], distance / units[1], np.float64, False)
        sizes = abs(flow)
        self.max_field = (sizes.sum(axis=0) + sizes.sum(axis=1)).max() * abs(distance).max()

    def rises(self) -> Array:
        """What each swap would add, in a few local minima."""
        starts = self.random_rows(min(MINIMA, math.ceil(FACILITIES / self.n)), 0, 0)
        chains = SwapChains(self.precise, starts, ALONE)
        chains.descend()
        flow, found = self.flow, []
        for order in chains.states():
            distance = self.distance[order][:, order]
            with single_threaded_blas(2 * self.n**3):
                fields = flow @ distance.T + flow.T @ distance
            rises = curvatures(flow) * curvatures(distance) - curvatures(fields)
            found.append(rises[np.triu_indices(self.n, 1)])
        return np.concatenate(found)

    def schedule(self, n_sweeps: float) -> Schedule:
        rises = self.rises()
        rises = rises[rises > 1e-12 * self.max_field]  # not ties, but for rounding
        if not len(rises):
            rises = np.array([self.max_field or 1.0])
        low, median, high = np.quantile(rises, [min(1 / self.n, 0.1), 0.5, 0.9])
        median /= math.sqrt(self.n)
        centre = CENTRE * math.sqrt(low) * math.sqrt(median)
        hot = max(centre * HALF_WIDTH, HOT_PER_MEDIAN * median)
        cold = min(centre / HALF_WIDTH, COLD_PER_LOW * low)
        return fall_through(FIRST_PER_HIGH * high, hot, cold, LAST_PER_LOW * low)

    def moves(self, rule: str, coldest: float, n_reads: int) -> Moves:
        costs = self.precise
        whole = all((matrix == matrix.round()).all() for matrix in (self.flow, self.distance))
        exact = whole and self.max_field < 2**EXACT_BITS
        if exact or coldest > FLOAT32_ABOVE * self.max_field:
            costs = Costs(costs.flow, costs.distance, np.float32, exact)
        return PermutationMoves(
            SwapChains, costs, costs if exact else self.precise, rule, self.unit
        )

    def energies(self, rows: Array) -> Array:
        return total_costs(self.flow, self.distance, np.ascontiguousarray(rows, np.int32))
