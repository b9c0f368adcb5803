"""A map's component planes: a small picture for each feature, with its own colour bar."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._core.docs import fill_in
from .._core.types import Data
from . import canvas, cells
from .canvas import AXES, NAMES, PLAIN
from .cells import COLORS, MAP, Map

# A tile holds a caption, a plane, a bar and its numbers. Sizes are shares of the tile's width.
PLANE_WIDTH, TALLEST_PLANE, BAR_GAP, BAR_HEIGHT = 0.86, 1.2, 0.025, 0.05
TYPE_SIZE = 0.062
LINE = 1.3 * TYPE_SIZE
CAPTION_LETTERS, CAPTION_LINES = 26, 3
TILE_INCHES, LEAST_INCHES, MOST_INCHES = 2.1, 6.4, 24  # the widths of a tile and of a new figure
LARGEST_POINTS = 11


@fill_in(axes=AXES, names=NAMES, map=MAP, colors=COLORS)
def component_planes(
    som: Map,
    features: Data = None,
    *,
    feature_names: Data = None,
    cmap: Any = "viridis",
    vmin: Data = None,
    vmax: Data = None,
    norm: Any = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw the map once for each feature, coloured by the units' weights for it.

    Each plane has its own colour bar, in the feature's units. `vmin` and `vmax` may have a value
    for each plane. A new figure grows with the number of planes.

    Parameters
    ----------
    $map
    features : int, str or a sequence of them, optional
        By default, all.
    $names
    cmap : str or Colormap, default="viridis"
    $colors
    $axes
    """
    outlines = cells.outlines_of(som)
    weights = som._prototypes().weights
    names = canvas.names_of(som, feature_names, weights.shape[1])
    columns = canvas.columns_of(range(len(names)) if features is None else features, names)
    if any(np.shape(end) not in ((), (len(columns),)) for end in (vmin, vmax)):
        raise ValueError(f"vmin and vmax need one value, or one for each of {len(columns)} planes.")
    lows, highs = (np.broadcast_to(end, len(columns)) for end in (vmin, vmax))
    styles = [
        cells.coloring(weights[:, column], cmap, low, high, norm)
        for column, low, high in zip(columns, lows, highs, strict=True)
    ]
    if len(columns) == 1:
        ax = canvas.axes(ax)
        cells.color_bar(ax, cells.draw_cells(ax, outlines, **styles[0]), names[columns[0]])
        return ax

    captions = [
        textwrap.fill(names[column], CAPTION_LETTERS, max_lines=CAPTION_LINES, placeholder="…")
        for column in columns
    ]
    outlines = outlines - outlines.min(axis=(0, 1))
    width, height = outlines.max(axis=(0, 1))
    pitch = max(width / PLANE_WIDTH, height / TALLEST_PLANE)
    above = pitch * LINE * (1.5 + max(caption.count("\n") for caption in captions))
    tall = above + height + pitch * (BAR_GAP + BAR_HEIGHT + 1.8 * LINE)
    across = canvas.tiles_across(len(columns), tall, pitch)
    view = across * pitch, math.ceil(len(columns) / across) * tall
    if ax is None:
        ax, inches = canvas.axes(None), min(max(across * TILE_INCHES, LEAST_INCHES), MOST_INCHES)
        ax.figure.set(size_inches=(inches, inches * view[1] / view[0]))
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    tile_points = pitch * min(box.width / view[0], box.height / view[1]) * 72 / ax.figure.dpi
    points = min(1.15 * TYPE_SIZE * tile_points, LARGEST_POINTS)  # the layout will widen the axes

    for i, (style, caption) in enumerate(zip(styles, captions, strict=True)):
        middle, top = (i % across + 0.5) * pitch, i // across * tall + above
        corner = np.array([middle - width / 2, top])
        plane = cells.draw_cells(ax, outlines + corner, edgecolors="face", **style)
        place: dict[str, Any] = {"ha": "center", "va": "bottom", "fontsize": points}
        ax.text(middle, top - 0.01 * pitch, caption, **place, **PLAIN)
        length = (PLANE_WIDTH - 0.08) * pitch
        bounds = middle - length / 2, top + height + BAR_GAP * pitch, length, BAR_HEIGHT * pitch
        _draw_bar(ax, plane, bounds, 0.85 * points)
    ax.set(xlim=(0, view[0]), ylim=(view[1], 0))
    return ax


def _draw_bar(ax: Axes, plane: Any, bounds: Any, points: float) -> None:
    holder = ax.inset_axes(bounds, transform=ax.transData)
    holder.set_in_layout(False)  # its tile has room for it
    bar = ax.figure.colorbar(plane, holder, orientation="horizontal", extend=cells.overflow(plane))
    bar.outline.set_visible(False)
    cells.mark_evenly(bar, 4)
    if max(len(cells.short_number(tick)) for tick in bar.get_ticks()) > 5:
        cells.mark_evenly(bar, 3)
    holder.tick_params(labelsize=points, length=0.25 * points, width=0.5, pad=0.15 * points)
