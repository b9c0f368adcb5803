"""Pictures of a self-organising map. Row 0 is at the top, as when an array is printed."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from .._core.docs import fill_in
from .._core.types import Array, Data
from ..prototypes.som import SOM
from . import canvas
from .canvas import AXES, NAMES, PLAIN

MAX_WRITTEN = 200  # on more units, numbers would not fit in the cells


def _outlines(som: SOM) -> Array:
    """The corners of each unit's cell, of shape (n_units, 6 or 4, 2)."""
    canvas.require(som, SOM)
    grid = som._fitted().grid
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


def _cells(ax: Axes, outlines: Array, **style: Any) -> PolyCollection:
    width = min(0.6, 6 / math.sqrt(len(outlines)))
    style.setdefault("edgecolors", "white")
    cells = PolyCollection(list(outlines), linewidths=width, **style)
    ax.add_collection(cells)
    (left, top), (right, bottom) = ax.dataLim.get_points()
    ax.set(xlim=(left - 0.1, right + 0.1), ylim=(bottom + 0.1, top - 0.1), aspect="equal")
    ax.set_axis_off()
    return cells


def _scale(ax: Axes, cells: PolyCollection, name: str, **options: Any) -> None:
    wide = ax.dataLim.width > 1.3 * ax.dataLim.height
    side = "bottom" if wide else "right"
    bar = ax.figure.colorbar(cells, ax=ax, location=side, shrink=0.7, pad=0.03, **options)
    bar.set_label(name, **PLAIN)


@fill_in(axes=AXES)
def u_matrix(som: SOM, *, cmap: Any = "magma_r", ax: Axes | None = None) -> Axes:
    """Colour each unit by its mean distance to its neighbours. Dark ridges part clusters.

    Parameters
    ----------
    som : SOM
        Fitted, with one or two axes.
    cmap : str or Colormap, default="magma_r"
    $axes
    """
    outlines, ax = _outlines(som), canvas.axes(ax)
    cells = _cells(ax, outlines, array=som.u_matrix().ravel(), cmap=cmap)
    _scale(ax, cells, "mean distance to neighbours")
    return ax


@fill_in(axes=AXES, names=NAMES)
def component_planes(
    som: SOM,
    features: Data = None,
    *,
    feature_names: Data = None,
    cmap: Any = "viridis",
    ax: Axes | None = None,
) -> Axes:
    """Draw the map once for each feature, coloured by the units' weights for it.

    Each plane spans the colours on its own, and its caption gives its range.

    Parameters
    ----------
    som : SOM
        Fitted, with one or two axes.
    features : int, str or a sequence of them, optional
        By default, all.
    $names
    cmap : str or Colormap, default="viridis"
    $axes
    """
    outlines = _outlines(som)
    weights = som.weights_.reshape(len(outlines), -1)
    names = canvas.names_of(som, feature_names, weights.shape[1])
    columns = canvas.columns_of(range(len(names)) if features is None else features, names)
    ax = canvas.axes(ax)
    if len(columns) == 1:
        _scale(ax, _cells(ax, outlines, array=weights[:, columns[0]], cmap=cmap), names[columns[0]])
        return ax
    outlines = outlines - outlines.min(axis=(0, 1))
    width, height = outlines.max(axis=(0, 1))
    pitch = max(1.12 * width, 0.8 * height)
    across = canvas.tiles_across(len(columns), height + 0.3 * pitch, pitch)
    above = 0.11 * max(across * pitch, math.ceil(len(columns) / across) * height)
    for i, column in enumerate(columns):
        corner = np.array([i % across * pitch, i // across * (height + above)])
        values = weights[:, column]
        cells = _cells(ax, outlines + corner, array=values, cmap=cmap, edgecolors="face")
        caption = f"{names[column]}\n{values.min():.4g} to {values.max():.4g}"
        canvas.caption_at(ax, caption, corner[0] + width / 2, corner[1])
    ax.set_ylim(top=-above)
    key = ax.figure.colorbar(ScalarMappable(cmap=cells.get_cmap()), ax=ax, shrink=0.5, pad=0.03)
    key.set_ticks([0, 1], labels=["least", "most"])
    canvas.fit_captions(ax, len(columns), pitch)
    return ax


@fill_in(axes=AXES)
def hits(
    som: SOM, X: Data, sample_weight: Data = None, *, cmap: Any = "Blues", ax: Axes | None = None
) -> Axes:
    """Colour each unit by the rows that it wins and, on up to 200 units, write their number.

    Parameters
    ----------
    som : SOM
        Fitted, with one or two axes.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    sample_weight : array-like of shape (n_samples,), optional
    cmap : str or Colormap, default="Blues"
    $axes
    """
    outlines, counts = _outlines(som), som.hits(X, sample_weight).ravel()
    ax, counted = canvas.axes(ax), sample_weight is None
    cells = _cells(ax, outlines, array=counts, cmap=cmap, edgecolors="0.8")
    cells.set_clim(0, counts.max() or 1)
    ticks = MaxNLocator(6, integer=counted)
    _scale(ax, cells, "rows won" if counted else "weight of rows won", ticks=ticks)
    dark = np.asarray(cells.to_rgba(counts))[:, :3] @ [0.3, 0.59, 0.11] < 0.5
    for unit in np.flatnonzero(counts) if len(counts) <= MAX_WRITTEN else ():
        (x, y), text = (
            outlines[unit].mean(axis=0),
            format(counts[unit], ".0f" if counted else ".3g"),
        )
        color = "white" if dark[unit] else "black"
        ax.text(x, y, text, ha="center", va="center_baseline", fontsize="small", color=color)
    return ax


@fill_in(axes=AXES)
def labels(
    som: SOM, X: Data, y: Data, sample_weight: Data = None, *, ax: Axes | None = None
) -> Axes:
    """Colour each unit by its commonest label. One that wins no row is pale, and borrows a label.

    Parameters
    ----------
    som : SOM
        Fitted, with one or two axes.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), optional
    $axes
    """
    outlines, found = _outlines(som), som.unit_labels(X, y, sample_weight).ravel()
    classes = canvas.classes_of(y, len(y))[0]
    colors = canvas.palette(len(classes))
    faces, empty = colors[np.searchsorted(classes, found)], som.hits(X, sample_weight).ravel() == 0
    faces[empty, :3] = 0.65 + 0.35 * faces[empty, :3]
    ax = canvas.axes(ax)
    _cells(ax, outlines, facecolors=faces)
    entries = [(Patch(color=color), name) for color, name in zip(colors, classes, strict=True)]
    if empty.any():
        entries.append((Patch(color="0.87"), "pale: no rows"))
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 1 + len(entries) // 20}
    canvas.legend(ax, entries, frameon=False, **place)
    return ax


@fill_in(axes=AXES, names=NAMES)
def map_over_data(
    som: SOM,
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
    som : SOM
        Fitted, with any number of axes. A torus has the lines that close it too.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,), optional
        Labels to colour the rows by.
    features : pair of int or str, default=(0, 1)
    $names
    $axes
    """
    canvas.require(som, SOM)
    grid = som._fitted().grid
    weights = som.weights_.reshape(grid.n_units, -1)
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
