"""What the pictures of maps share: the units' cells, their colours and the colour bar."""

import copy
import math
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import FuncNorm, Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from .._core.conversion import as_numbers
from .._core.types import Array, Data
from ..prototypes.grid import Grid
from ..prototypes.readings import ReadableMap
from .canvas import PLAIN

Map = ReadableMap[Any]

MAP = """som : SOM, CounterPropagationClassifier or CounterPropagationRegressor
        Fitted, with one or two axes."""
COLORS = """vmin, vmax : float, optional
        The values at the ends of the colours. By default, the least and the greatest.
    norm : str or Normalize, optional
        How values become colours: "linear", "log" or another of Matplotlib's scales; "quantile",
        which shares the colours about evenly among the units; or "auto", which is "quantile" for
        skewed values with no `vmin` or `vmax`, and else "linear"."""

NO_VALUE = "0.88"  # the grey of a unit whose value is NaN
# Values are skewed if the middle half of the units would get less than this share of the colours.
LEAST_MIDDLE_SHARE = 0.18
RANK_SHARE = 0.7  # of a quantile scale. The rest is linear, so that extremes still stand out.


def grid_of(som: Map) -> Grid:
    if not isinstance(som, ReadableMap):
        raise TypeError(
            f"This picture is of a SOM or a counter-propagation model, not a {type(som).__name__}."
        )
    grid: Grid = som._fitted().grid
    return grid


def outlines_of(som: Map) -> Array:
    """The corners of each unit's cell, of shape (n_units, 6 or 4, 2)."""
    grid = grid_of(som)
    if len(grid.shape) > 2:
        raise ValueError(
            f"Only a map of 1 or 2 axes can be drawn as cells, but its shape is {grid.shape}. "
            "map_over_data draws any map."
        )
    centres = np.zeros((grid.n_units, 1, 2))
    centres[:, 0, : len(grid.shape)] = grid.positions[:, ::-1]
    sides = 6 if grid.hexagonal else 4
    angles = (2 * np.arange(sides) + 1) * np.pi / sides
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))
    return np.asarray(centres + corners)


def per_unit(som: Map, values: Array, name: str) -> Array:
    """The user's values, flat."""
    grid = grid_of(som)
    if values.shape not in (grid.shape, (grid.n_units,)):
        raise ValueError(
            f"{name} must have a value per unit, in the shape {grid.shape} or ({grid.n_units},), "
            f"not {values.shape}."
        )
    return values.ravel()


def numbers_per_unit(som: Map, values: Data) -> Array:
    return per_unit(som, as_numbers(values, "values"), "values")


def draw_cells(ax: Axes, outlines: Array, **style: Any) -> PolyCollection:
    width = min(0.6, 6 / math.sqrt(len(outlines)))
    style.setdefault("edgecolors", "white")
    cells = PolyCollection(list(outlines), linewidths=width, **style)
    ax.add_collection(cells)
    (left, top), (right, bottom) = ax.dataLim.get_points()
    ax.set(xlim=(left - 0.1, right + 0.1), ylim=(bottom + 0.1, top - 0.1), aspect="equal")
    ax.set_axis_off()
    return cells


class QuantileNorm(FuncNorm):
    """Colours that mostly follow the values' ranks."""

    def __init__(self, values: Array, low: float, high: float) -> None:
        inside = np.sort(values[(low <= values) & (values <= high)])
        knots = np.unique([low, high, *np.quantile([low, high, *inside], np.linspace(0, 1, 21))])
        ranks = inside.searchsorted(knots) + inside.searchsorted(knots, "right")
        ranks = (ranks - ranks[0]) / max(ranks[-1] - ranks[0], 1)
        levels = RANK_SHARE * ranks + (1 - RANK_SHARE) * (knots - low) / (high - low)
        forward = partial(np.interp, xp=knots, fp=levels)
        super().__init__((forward, partial(np.interp, xp=levels, fp=knots)), low, high)


def coloring(values: Array, cmap: Any, vmin: Any, vmax: Any, norm: Any) -> dict[str, Any]:
    """The style of a collection that shows these values."""
    known = values[np.isfinite(values)].astype(np.float64)
    least, most = (known.min(), known.max()) if len(known) else (0, 0)
    low, high = least if vmin is None else vmin, most if vmax is None else vmax
    if vmin is not None and vmax is not None and vmin >= vmax:
        raise ValueError(f"vmin must be less than vmax, but they are {vmin} and {vmax}.")
    if norm == "auto":
        free = vmin is None and vmax is None and low < high
        middle = np.ptp(np.quantile(known, [0.25, 0.75])) / (high - low) if free else 1
        norm = "quantile" if middle < LEAST_MIDDLE_SHARE else "linear"
    if norm == "quantile" and low < high:
        norm = QuantileNorm(known, low, high)
    elif norm in (None, "linear", "quantile"):
        norm = Normalize(min(low, high) if vmin is None else low, max(low, high))
    else:  # a copy, or the first picture would fix the range of all that share it
        norm = ScalarMappable(copy.deepcopy(norm)).norm
        norm.vmin = norm.vmin if vmin is None else vmin
        norm.vmax = norm.vmax if vmax is None else vmax
    cmap = mpl.colormaps.get_cmap(cmap)
    if not cmap.get_bad()[3]:
        cmap = cmap.with_extremes(bad=NO_VALUE)
    return {"array": values, "cmap": cmap, "norm": norm}


def short_number(value: float, position: Any = None) -> str:
    """As 0.25, 1200, 35k or 2.5M."""
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.9g}{suffix}"
    return f"{value:.9g}"


def mark_evenly(bar: Any, count: int) -> None:
    """Put round numbers at about even places along the bar, however uneven its scale."""
    bar.formatter, bar.minorlocator = FuncFormatter(short_number), NullLocator()
    low, high = bar.norm.vmin, bar.norm.vmax
    if type(bar.norm) is Normalize:
        even = np.asarray(MaxNLocator(count + 1, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
        bar.set_ticks(even[(low <= even) & (even <= high)])
        return
    marks = np.asarray(bar.norm.inverse(np.linspace(0.04, 0.96, 8 * count - 7)), np.float64)
    ticks = []
    for place in range(0, len(marks), 8):  # the roundest number within an eighth of a step
        low, high = marks[max(place - 1, 0)], marks[min(place + 1, len(marks) - 1)]
        low = bar.norm.vmin if place == 0 else low
        high = bar.norm.vmax if place == len(marks) - 1 else high
        rounded = (float(f"{marks[place]:.{digits}g}") for digits in range(1, 10))
        ticks.append(next((each for each in (0, *rounded) if low <= each <= high), marks[place]))
    bar.set_ticks(ticks)


def overflow(shown: Any) -> str:
    """The ends of a colour bar that need an arrow, since some values lie beyond them."""
    values, norm = shown.get_array(), shown.norm
    below, above = np.ma.filled(values < norm.vmin, False), np.ma.filled(values > norm.vmax, False)
    return ["neither", "min", "max", "both"][below.any() + 2 * above.any()]


def color_bar(ax: Axes, shown: Any, name: str, **options: Any) -> None:
    wide = ax.dataLim.width > 1.3 * ax.dataLim.height
    options |= {"location": "bottom" if wide else "right", "extend": overflow(shown)}
    bar = ax.figure.colorbar(shown, ax=ax, shrink=0.7, pad=0.03, **options)
    bar.set_label(name, **PLAIN)
    if isinstance(shown.norm, QuantileNorm):
        mark_evenly(bar, 5)
