"""The temperatures of an annealing run: the user's, or found from the problem's barriers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core.conversion import as_numbers
from .._core.threads import ALONE, single_threaded_blas
from .._core.types import Array, Data
from ._kernels.chains import random_states
from .couplings import Barriers, Hamiltonian
from .moves import descend

# The barriers between these quantiles set the range in which most sweeps are spent. Both they and
# the first temperature's ratio were tuned on Gset's graphs, spin glasses and tours.
LOW_QUANTILE, HIGH_QUANTILE = 0.03, 0.9
BARRIER_PER_HOT = 5.5  # a barrier is crossed freely at its height over this
# The main range ends where a low barrier is seldom crossed, at a temperature that falls with the
# logarithm of the sweeps. Below it, an excitation can still part into pieces that each cost less,
# as two domain walls do along a chain, so the tail goes this many times colder.
FROZEN_RATIO = 4
# Where barriers are much alike, as under penalties, most of the ordering comes as the low ones
# freeze. So a main range that falls by less than this factor goes on, by up to the second.
NARROW_RANGE, MOST_EXTENSION = 5, 1.5
TAIL_SHARE = 0.1  # the sweeps for a given fall in the tails, beside those in the main range
# Hot sweeps flip much, and so cost most, and a barrier a little above the common ones melts when
# its neighbours do. So the hot tail's share grows from nothing, to the full at this much hotter.
OWN_SCALE = 30
STEPS_PER_E_FOLD = 8  # the resolution at which gaps between scales are found


@dataclass(frozen=True)
class Schedule:
    """Temperatures, each reached at its share of the run in `progress`, with a geometric fall
    between them. Without `progress` they are steps of equal length."""

    temperatures: Array
    progress: Array | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.temperatures[0]), float(self.temperatures[-1])

    @property
    def coldest(self) -> float:
        return float(self.temperatures.min())

    def after(self, place: float) -> "Schedule":
        """The rest of it, from this share of the run."""
        if not place:
            return self
        if self.progress is None:
            return Schedule(self.temperatures[int(place * len(self.temperatures)) :])
        progress = np.append(place, self.progress[self.progress > place])
        temperatures = np.append(self.at(progress[:1]), self.temperatures[self.progress > place])
        return Schedule(temperatures, (progress - place) / (1 - place))

    def at(self, progress: Array) -> Array:
        if self.progress is None:
            count = len(self.temperatures)
            return np.asarray(
                self.temperatures[np.minimum(progress * count, count - 1).astype(int)]
            )
        return np.asarray(np.exp(np.interp(progress, self.progress, np.log(self.temperatures))))


def choose_schedule(automatic: Callable[[], Schedule], ends: Data, steps: Data) -> Schedule:
    """From `anneal`'s `temperatures` and `schedule`."""
    if ends is not None and steps is not None:
        raise ValueError("Give temperatures or a schedule, not both.")
    if steps is not None:
        values = as_numbers(steps, "schedule").astype(np.float64)
        if values.ndim != 1 or not values.size or not ((values >= 0) & (values < np.inf)).all():
            raise ValueError("schedule must list temperatures that are finite and not negative.")
        return Schedule(values)
    if ends is None:
        return automatic()
    values = as_numbers(ends, "temperatures")
    if values.shape != (2,) or not ((values > 0) & (values < np.inf)).all():
        raise ValueError("temperatures must be (first, last), both positive and finite.")
    return Schedule(values.astype(np.float64), np.array([0.0, 1.0]))


def automatic_schedule(hamiltonian: Hamiltonian, n_sweeps: float) -> Schedule:
    if hamiltonian.barriers is None:
        hamiltonian.barriers = _measure_barriers(hamiltonian)
    return schedule_past(hamiltonian.barriers, n_sweeps)


def schedule_past(barriers: Barriers, n_sweeps: float) -> Schedule:
    """Fall from where the highest barrier is crossed freely to where the lowest has frozen: slowly
    past the common heights, quickly past the rare ones, and at once where there are none."""
    heights, low, high = barriers
    # The logarithms of a barrier's height over the temperatures at which it is crossed.
    free = math.log(BARRIER_PER_HOT)
    seldom = math.log(0.75 * max(math.log(n_sweeps) - 1, 4))
    frozen = seldom + math.log(FROZEN_RATIO)

    first, last = heights[-1] - free, heights[0] - frozen
    hot = high - free
    cold = low - seldom
    cold = np.clip(hot - math.log(NARROW_RANGE), cold - math.log(MOST_EXTENSION), cold)
    grid = np.linspace(last, first, 2 + int(STEPS_PER_E_FOLD * (first - last)))
    levels = np.union1d(grid, [min(cold, first), hot])[::-1]
    middles = (levels[1:] + levels[:-1]) / 2
    in_play = heights.searchsorted(middles + frozen) > heights.searchsorted(middles)
    hotter = (middles - hot) / math.log(OWN_SCALE)
    colder = np.where(middles > cold, 1, TAIL_SHARE)
    shares = np.where(hotter > 0, TAIL_SHARE * np.minimum(hotter, 1), colder)
    sweeps = np.cumsum(-np.diff(levels) * in_play * shares)
    return Schedule(np.exp(levels), np.concatenate([[0], sweeps / sweeps[-1]]))


def _measure_barriers(hamiltonian: Hamiltonian) -> Barriers:
    """The rises in energy that single flips make, from a few local minima."""
    n = len(hamiltonian.biases)
    starts = random_states(min(16, 4 + 1000 // n), n, 0)
    spins = descend(hamiltonian, starts, ALONE, pairs=False).T
    with single_threaded_blas(0 if hamiltonian.is_sparse else n * spins.size):
        rises = -2 * spins * (hamiltonian.weights @ spins + hamiltonian.biases[:, None])
    rises[rises <= 1e-12 * hamiltonian.field_bounds[:, None]] = 0  # ties, but for rounding

    def coupled(among: Array) -> Array:
        return np.asarray(abs(hamiltonian.weights[among][:, among]).sum(axis=1) > 0)

    return barriers_of(rises, hamiltonian.max_field, coupled)


def barriers_of(rises: Array, max_field: float, coupled: Callable[[Array], Array]) -> Barriers:
    """From each variable's rise (a row) in each minimum (a column).

    `coupled` tells which of some variables interact with another of them.
    """
    heights = np.sort(rises[rises > 0])
    if not len(heights):
        heights = np.array([max_field or 1])
    low, high = (heights[int(q * len(heights))] for q in (LOW_QUANTILE, HIGH_QUANTILE))

    # A barrier that is low by chance, or a lone weak variable, is left to the final descent. Only
    # coupled variables that are weak in every minimum make a lower scale that needs annealing.
    own = rises.max(axis=1)
    weak = np.flatnonzero((own > 0) & (own < low))
    if len(weak):
        weak = weak[coupled(weak)]
    heights = np.log(np.concatenate([np.sort(own[weak]), heights[heights >= low]]))
    distinct = np.diff(np.floor(STEPS_PER_E_FOLD * heights), prepend=-np.inf) > 0
    return Barriers(np.append(heights[distinct], heights[-1]), math.log(low), math.log(high))
