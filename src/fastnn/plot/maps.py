"""Pictures of a self-organising map. Row 0 is at the top, as when an array is printed."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .._core.docs import fill_in
from .._core.types import Data
from . import canvas, cells
from .canvas import AXES, NAMES
from .cells import COLORS, MAP, Map

MAX_WRITTEN = 200  # on more units, numbers would not fit in the cells


@fill_in(axes=AXES, map=MAP, colors=COLORS)
def unit_values(
    som: Map,
    values: Data,
    *,
    label: str = "",
    cmap: Any = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
    norm: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each unit by a number of your own, such as its `unit_means`. NaN is grey.

    Parameters
    ----------
    $map
    values : array-like of shape `shape_` or (n_units,)
    label : str, optional
        Of the colour bar.
    cmap : str or Colormap, default="viridis"
    $colors
    $axes
    """
    outlines = cells.outlines_of(som)
    style = cells.coloring(cells.numbers_per_unit(som, values), cmap, vmin, vmax, norm)
    ax = canvas.axes(ax)
    cells.color_bar(ax, cells.draw_cells(ax, outlines, **style), label)
    return ax


@fill_in(axes=AXES, map=MAP, colors=COLORS)
def u_matrix(
    som: Map,
    *,
    cmap: Any = "magma_r",
    vmin: float | None = None,
    vmax: float | None = None,
    norm: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each unit by its mean distance to its neighbours. Dark ridges part clusters.

    Parameters
    ----------
    $map
    cmap : str or Colormap, default="magma_r"
    $colors
    $axes
    """
    cells.grid_of(som)
    style: dict[str, Any] = {"cmap": cmap, "vmin": vmin, "vmax": vmax, "norm": norm}
    return unit_values(som, som.u_matrix(), label="mean distance to neighbours", ax=ax, **style)


@fill_in(map=MAP)
def cluster_borders(
    som: Map, clusters: Data, *, color: Any = "black", ax: Axes | None = None
) -> Axes:
    """Draw lines between the units of different clusters, over another picture of the same map.

    Parameters
    ----------
    $map
    clusters : int, or array-like of shape `shape_` or (n_units,)
        How many `unit_clusters` to make, or each unit's cluster.
    color : Matplotlib colour, default="black"
    ax : matplotlib.axes.Axes, optional
        Empty axes, or by default those of a new figure, first get a colour for each cluster.

    Returns
    -------
    matplotlib.axes.Axes
    """
    outlines = cells.outlines_of(som)
    clusters = som.unit_clusters(clusters) if np.ndim(clusters) == 0 else np.asarray(clusters)
    names, codes = np.unique(cells.per_unit(som, clusters, "clusters"), return_inverse=True)
    units, others = cells.grid_of(som).edges
    centres = outlines.mean(axis=1)
    # A torus is drawn cut open, so neighbours across the cut share no side.
    beside = np.linalg.norm(centres[units] - centres[others], axis=1) < 1.01
    parted = beside & (units < others) & (codes[units] != codes[others])
    units, others = units[parted], others[parted]
    nearest = np.linalg.norm(outlines[units] - centres[others, None], axis=2).argsort(axis=1)
    sides = outlines[units[:, None], nearest[:, :2]]

    ax = canvas.axes(ax)
    if not ax.collections:
        colors = 0.35 + 0.65 * canvas.palette(len(names))
        cells.draw_cells(ax, outlines, facecolors=colors[codes])
        canvas.side_legend(ax, [(Patch(color=c), n) for c, n in zip(colors, names, strict=True)])
    # Component planes are several copies of the map, each shifted.
    pictures = [each.get_paths() for each in ax.collections if isinstance(each, PolyCollection)]
    shifts = [
        np.asarray(p[0].vertices)[0] - outlines[0, 0] for p in pictures if len(p) == len(codes)
    ]
    if not shifts:
        raise ValueError("ax must be empty, or hold a picture of this map's cells.")
    lines = [side + shift for shift in shifts for side in sides]
    width = 1.6 if len(shifts) == 1 else 0.9
    borders = LineCollection(lines, colors=color, linewidths=width, capstyle="round", zorder=4)
    halo: dict[str, Any] = {
        "linewidths": 1.8 * width,
        "capstyle": "round",
        "zorder": 3.9,
    }  # for dark cells
    ax.add_collection(LineCollection(lines, colors="white", **halo), autolim=False)
    ax.add_collection(borders, autolim=False)
    return ax


@fill_in(axes=AXES, map=MAP, colors=COLORS)
def hits(
    som: Map,
    X: Data,
    sample_weight: Data = None,
    *,
    cmap: Any = "Blues",
    vmin: float | None = None,
    vmax: float | None = None,
    norm: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Colour each unit by the rows that it wins and, on up to 200 units, write their number.

    Parameters
    ----------
    $map
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    sample_weight : array-like of shape (n_samples,), optional
    cmap : str or Colormap, default="Blues"
    $colors
    $axes
    """
    outlines, counts = cells.outlines_of(som), som.hits(X, sample_weight).ravel()
    linear = norm in (None, "linear")
    style = cells.coloring(counts, cmap, 0 if linear and vmin is None else vmin, vmax, norm)
    ax, counted = canvas.axes(ax), sample_weight is None
    shown = cells.draw_cells(ax, outlines, edgecolors="0.8", **style)
    ticks = MaxNLocator(6, integer=counted) if linear else None
    cells.color_bar(ax, shown, "rows won" if counted else "weight of rows won", ticks=ticks)
    dark = np.asarray(shown.to_rgba(counts))[:, :3] @ [0.3, 0.59, 0.11] < 0.5
    for unit in np.flatnonzero(counts) if len(counts) <= MAX_WRITTEN else ():
        (x, y), text = (
            outlines[unit].mean(axis=0),
            format(counts[unit], ".0f" if counted else ".3g"),
        )
        color = "white" if dark[unit] else "black"
        ax.text(x, y, text, ha="center", va="center_baseline", fontsize="small", color=color)
    return ax


@fill_in(axes=AXES, map=MAP)
def labels(
    som: Map, X: Data, y: Data, sample_weight: Data = None, *, ax: Axes | None = None
) -> Axes:
    """Colour each unit by its commonest label. One that wins no row is pale, and borrows a label.

    Parameters
    ----------
    $map
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional
    $axes
    """
    outlines, found = cells.outlines_of(som), som.unit_labels(X, y, sample_weight).ravel()
    classes = canvas.classes_of(y, len(y))[0]
    colors = canvas.palette(len(classes))
    faces, empty = colors[np.searchsorted(classes, found)], som.hits(X, sample_weight).ravel() == 0
    faces[empty, :3] = 0.65 + 0.35 * faces[empty, :3]
    ax = canvas.axes(ax)
    cells.draw_cells(ax, outlines, facecolors=faces)
    entries = [(Patch(color=color), name) for color, name in zip(colors, classes, strict=True)]
    if empty.any():
        entries.append((Patch(color="0.87"), "pale: no rows"))
    canvas.side_legend(ax, entries)
    return ax


@fill_in(axes=AXES, names=NAMES)
def map_over_data(
    som: Map,
    X: Data,
    y: Data = None,
    *,
    features: Data = (0, 1),
    feature_names: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the units among the rows, in two features, with a line between neighbours.

    Parameters
    ----------
    som : SOM, CounterPropagationClassifier or CounterPropagationRegressor
        Fitted, with any number of axes. A torus has the lines that close it too.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), optional
        Labels to colour the rows by.
    features : pair of int or str, default=(0, 1)
    $names
    $axes
    """
    grid, weights = cells.grid_of(som), som._prototypes().weights
    names = canvas.names_of(som, feature_names, weights.shape[1])
    columns = canvas.columns_of(features, names, 2)
    rows, units = canvas.table(som, X, len(names)), weights[:, columns]
    ax = canvas.axes(ax)
    entries = canvas.scatter(ax, rows[:, columns], y)
    pairs = np.column_stack(grid.edges)
    lines = list(units[pairs[pairs[:, 0] < pairs[:, 1]]])
    ax.add_collection(LineCollection(lines, colors="0.15", linewidths=0.7))
    (dots,) = ax.plot(*units.T, "o", color="black", markersize=3)
    canvas.name_axes(ax, [names[column] for column in columns])
    canvas.legend(ax, [*entries, (dots, "units")], loc="best")
    return ax
