"""Pictures with a disc for each unit: pies on the grid, and the minimum spanning tree."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.patches import Circle, Patch, Wedge

from .._core.docs import fill_in
from .._core.inputs import check_weights
from .._core.types import Array, Data
from . import canvas, cells, trees
from .canvas import AXES
from .cells import COLORS, MAP, Map

LARGEST_RADIUS, LEAST_RADIUS = 0.47, 0.12  # where neighbours are 1 apart


def _class_counts(som: Map, X: Data, y: Data, sample_weight: Data) -> tuple[Array, Array]:
    """The classes, and the weight of each one's rows at each unit."""
    winners, n_units = som._winners(X), cells.grid_of(som).n_units
    classes, codes = canvas.classes_of(y, len(winners))
    weights, width = check_weights(sample_weight, len(winners)), len(classes)
    counts = np.bincount((winners + 1) * width + codes, weights, (n_units + 1) * width)
    return classes, counts.reshape(-1, width)[1:]


def _radii(sizes: Array) -> Array:
    """Areas follow the sizes, but even the least can be seen."""
    return np.maximum(LARGEST_RADIUS * np.sqrt(sizes / (sizes.max() or 1)), LEAST_RADIUS)


def _draw_pies(ax: Axes, centres: Array, radii: Array, classes: Array, counts: Array) -> None:
    colors, (units, codes) = canvas.palette(len(classes)), np.nonzero(counts)
    angles = 360 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)
    ends = angles.cumsum(axis=1) - 90  # from the top
    wedges = [
        Wedge(centres[unit], radii[unit], end - angle, end)
        for unit, angle, end in zip(units, angles[units, codes], ends[units, codes], strict=True)
    ]
    ax.add_collection(PatchCollection(wedges, facecolors=colors[codes], linewidths=0, zorder=3))
    entries = [(Patch(color=color), name) for color, name in zip(colors, classes, strict=True)]
    canvas.side_legend(ax, entries)


@fill_in(axes=AXES, map=MAP)
def class_shares(
    som: Map, X: Data, y: Data, sample_weight: Data = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a pie of the classes among each unit's rows. A unit with more rows has a larger pie.

    Parameters
    ----------
    $map
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional
    $axes
    """
    outlines = cells.outlines_of(som)
    classes, counts = _class_counts(som, X, y, sample_weight)
    ax = canvas.axes(ax)
    cells.draw_cells(ax, outlines, facecolors="none", edgecolors="0.85")
    _draw_pies(ax, outlines.mean(axis=1), _radii(counts.sum(axis=1)), classes, counts)
    return ax


@fill_in(axes=AXES, colors=COLORS)
def spanning_tree(
    som: Map,
    X: Data = None,
    y: Data = None,
    sample_weight: Data = None,
    *,
    values: Data = None,
    label: str = "",
    cmap: Any = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
    norm: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the units' minimum spanning tree, in the map's metric, so that like units form branches.

    Only the links have a meaning: branches that are drawn close together need not be alike.

    Parameters
    ----------
    som : SOM, CounterPropagationClassifier or CounterPropagationRegressor
        Fitted, with any number of axes.
    X : {array-like, sparse matrix} of shape (n_samples, n_features), optional
        A unit that wins more of these rows is larger.
    y : array-like of shape (n_samples,), optional
        Labels of those rows. Each unit is then a pie of its classes.
    sample_weight : array-like of shape (n_samples,), optional
    values : array-like of shape `shape_` or (n_units,), optional
        Numbers to colour the units by, in place of pies.
    label : str, optional
        Of the colour bar.
    cmap : str or Colormap, default="viridis"
    $colors
    $axes
    """
    n_units = cells.grid_of(som).n_units
    if y is not None and (X is None or values is not None):
        raise ValueError("y needs the rows X that it labels, and cannot be drawn with values.")
    style: dict[str, Any] = {"facecolors": "C0" if y is None else "white"}
    if values is not None:
        style = cells.coloring(cells.numbers_per_unit(som, values), cmap, vmin, vmax, norm)
    pies = None if y is None else _class_counts(som, X, y, sample_weight)
    radii = _radii(np.ones(n_units) if X is None else som.hits(X, sample_weight).ravel())
    links = trees.minimum_spanning_links(som._fitted())
    centres = trees.layout(links, n_units)
    radii *= 0.8 if X is None else 1.4  # few units are of the largest size, so those may touch

    ax = canvas.axes(ax)
    ax.add_collection(LineCollection(list(centres[links]), colors="0.45", linewidths=0.7))
    circles = [Circle(centre, radius) for centre, radius in zip(centres, radii, strict=True)]
    discs = PatchCollection(circles, edgecolors="0.45", linewidths=0.3, zorder=2.5, **style)
    ax.add_collection(discs)
    (left, top), (right, bottom) = centres.min(axis=0) - 1, centres.max(axis=0) + 1
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    if pies:
        _draw_pies(ax, centres, radii, *pies)
    if values is not None:
        cells.color_bar(ax, discs, label)
    return ax
