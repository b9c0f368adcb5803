"""Pictures of recall and of annealing."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from .._core import params
from .._core.docs import fill_in
from .._core.memory import require_memory
from .._core.seeding import draw_seed
from .._core.types import Data, Seed
from ..energy.annealer import Annealer
from ..energy.annealing import READS, RULES, SWEEPS
from ..energy.hopfield import Hopfield
from ..energy.labels import numbered
from ..energy.quadratic import Quadratic
from ..energy.schedules import choose_schedule
from ..energy.spaces import space_of
from . import canvas
from .canvas import AXES

MAX_POINTS = 200


@fill_in(axes=AXES)
def recall(
    memory: Hopfield,
    cues: Data,
    shape: Sequence[int] | None = None,
    *,
    fixed: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cue above what it recalls, and say which stored pattern that is. On is black.

    Parameters
    ----------
    memory : Hopfield
    cues : array-like of shape (n_features,) or (n_cues, n_features)
    shape : (height, width), optional
        Of a pattern. By default a square if there is one, and else a row.
    fixed : array-like of bool, optional
        As in `Hopfield.recall`.
    $axes
    """
    canvas.require(memory, Hopfield)
    before = memory._read(cues).spins > 0
    shape = canvas.image_shape(shape, before.shape[1])
    states, _, periods = memory.settle(cues, fixed)
    after, stored = np.atleast_2d(states) > 0, memory.patterns_ > 0
    captions = ["cue"] * len(before)
    for state, period in zip(after, np.atleast_1d(periods), strict=True):
        same, inverse = (np.flatnonzero((stored == s).all(axis=1)) for s in (state, ~state))
        if period != 1:
            found = "not settled"
        elif len(same) or len(inverse):
            found = f"pattern {same[0]}" if len(same) else f"inverse of {inverse[0]}"
        else:
            found = "not stored"
        captions.append(f"recall: {found}")
    ax = canvas.axes(ax)
    canvas.mosaic(ax, np.vstack([before, after]).reshape(-1, *shape), captions, len(before))
    return ax


@fill_in(axes=AXES)
def energy_against_temperature(
    problem: Quadratic,
    n_reads: int | None = None,
    n_sweeps: int | None = None,
    random_state: Seed = None,
    *,
    rule: str = "metropolis",
    temperatures: Data = None,
    n_threads: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Anneal a problem, and draw the reads' energies as it cools, from left to right.

    These are the sweeps that `anneal` makes with the same arguments, without its last descent.

    Parameters
    ----------
    problem, n_reads, n_sweeps, random_state, rule, temperatures, n_threads
        As in `anneal`.
    $axes
    """
    given = locals()
    params.check("energy_against_temperature", given, {k: RULES[k] for k in RULES if k in given})
    n_reads, n_sweeps = int(n_reads or READS), int(n_sweeps or SWEEPS)
    space = space_of(numbered(problem)[0])
    size = n_reads * (20.0 * space.n_variables + 16 * MAX_POINTS) + 32.0 * n_sweeps
    require_memory(size, "This picture", "Use fewer n_reads or n_sweeps.")
    schedule = choose_schedule(lambda: space.schedule(n_sweeps), temperatures, None)
    moves = space.moves(rule, schedule.coldest, n_reads)
    annealer = Annealer(space, moves, schedule, draw_seed(random_state), n_reads, None, n_threads)
    levels, energies = annealer.energy_curve(n_sweeps, MAX_POINTS)
    ax = canvas.axes(ax)
    (mean,) = ax.plot(levels, energies.mean(axis=1), color="C0")
    band = ax.fill_between(levels, energies.min(1), energies.max(1), color="C0", alpha=0.25, lw=0)
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(_Decimal(minor_thresholds=(2, 0.5)))
    canvas.name_axes(ax, ["temperature (falling)", "energy"])
    entries = [(mean, f"mean of {n_reads} reads"), (band, "lowest to highest")]
    canvas.legend(ax, entries if n_reads > 1 else [(mean, "one read")], loc="upper right")
    return ax


class _Decimal(LogFormatter):
    """Labels the same ticks, but with 0.4 for 4e-01."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""
