"""What the pictures share: axes, plain text, legends, rows as points and patterns as tiles."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from scipy import sparse

from .._core import targets
from .._core.conversion import as_numbers
from .._core.frames import column_names
from .._core.types import Array, Data

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
AXES = """ax : matplotlib.axes.Axes, optional
        By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes"""
NAMES = """feature_names : sequence of str, optional
        One for each feature of the model. By default, those that it was fitted with."""


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only now, so that a caller's own Figure needs no backend

    return pyplot.subplots(layout="constrained")[1]


def require(model: Any, *kinds: type) -> None:
    if not isinstance(model, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"This picture is of a {wanted}, not a {type(model).__name__}.")


def names_of(model: Any, given: Data, n_features: int) -> list[str]:
    if given is None:
        given = getattr(model, "feature_names_in_", [f"feature {i}" for i in range(n_features)])
    if len(given) != n_features:
        raise ValueError(f"There are {len(given)} feature_names for {n_features} features.")
    return [str(name) for name in given]


def columns_of(features: Data, names: list[str], count: int | None = None) -> list[int]:
    """The numbers of features that are given by number or by name."""
    columns = []
    for feature in features if np.ndim(features) else [features]:
        if feature not in (names if isinstance(feature, str) else range(len(names))):
            raise ValueError(f"{feature!r} is not one of the {len(names)} features.")
        columns.append(names.index(feature) if isinstance(feature, str) else int(feature))
    if not columns or len(columns) != (count or len(columns)):
        raise ValueError(f"features must name {count or 'some'} features, not {len(columns)}.")
    return columns


def table(model: Any, X: Data, n_features: int) -> Array:
    fitted = getattr(model, "feature_names_in_", None)
    if fitted is not None and column_names(X) not in ([], list(fitted)):
        raise ValueError("X must have the columns that the model was fitted with, in that order.")
    rows = as_numbers(X.toarray() if sparse.issparse(X) else X, "X")
    if rows.ndim != 2 or rows.shape[1] != n_features or not len(rows):
        raise ValueError(f"X has shape {rows.shape}, but needs rows of {n_features} features.")
    return rows


def name_axes(ax: Axes, names: Sequence[str]) -> None:
    ax.set_xlabel(names[0], **PLAIN)
    ax.set_ylabel(names[1], **PLAIN)


def palette(count: int) -> Array:
    if count <= 10:
        return np.asarray(mpl.colormaps["tab10"](np.arange(count)))
    return np.asarray(mpl.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def legend(ax: Axes, entries: Sequence[tuple[Any, Any]], **options: Any) -> None:
    """Of (artist, name) pairs. Names go in afterwards: Matplotlib may drop those with a `_`."""
    box = ax.legend([artist for artist, _ in entries], ["-"] * len(entries), **options)
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set(text=str(name), **PLAIN)


def side_legend(ax: Axes, entries: Sequence[tuple[Any, Any]]) -> None:
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": 1 + len(entries) // 20}
    legend(ax, entries, frameon=False, **place)


def classes_of(y: Data, n_rows: int) -> tuple[Array, Array]:
    labels = targets.check_labels(y, n_rows)
    classes = targets.find_classes(labels)
    return classes, targets.encode(labels, classes)


def scatter(ax: Axes, points: Array, y: Data) -> list[tuple[Any, Any]]:
    """Draw rows, in a colour and a marker for each class, and return the legend's entries."""
    style: dict[str, Any] = {"s": np.clip(3000 / len(points), 6, 60), "linewidths": 0}
    if y is None:
        return [(ax.scatter(*points.T, color="0.6", **style), "rows")]
    classes, codes = classes_of(y, len(points))
    return [
        (ax.scatter(*points[codes == i].T, color=color, marker="os^Dv"[i % 5], **style), name)
        for i, (name, color) in enumerate(zip(classes, palette(len(classes)), strict=True))
    ]


def image_shape(shape: Sequence[int] | None, n: int) -> tuple[int, int]:
    """By default a square if there is one, and else a single row."""
    if shape is None:
        side = math.isqrt(n)
        return (side, side) if side * side == n else (1, n)
    if np.shape(shape) != (2,) or min(shape) < 1 or math.prod(shape) != n:
        raise ValueError(f"shape must be (height, width) with {n} pixels, not {shape}.")
    return shape[0], shape[1]


def tiles_across(count: int, height: float, width: float) -> int:
    """How many tiles to a row, to fill a landscape picture evenly."""
    rows = min(count, max(1, round(math.sqrt(count * width / height / 1.5))))
    return math.ceil(count / rows)


def mosaic(ax: Axes, images: Array, captions: Sequence[str], across: int) -> None:
    """Draw framed images of values from 0 (white) to 1 (black), each under its caption."""
    height, width = images.shape[1:]
    gap = 0.15 * width
    above = max(0.3 * height, 0.05 * across * width)
    for i, (image, caption) in enumerate(zip(images, captions, strict=True)):
        left, top = i % across * (width + gap), i // across * (height + above)
        extent = (left, left + width, top + height, top)
        ax.imshow(image, cmap="gray_r", vmin=0, vmax=1, extent=extent, interpolation="nearest")
        ax.fill([left, *[left + width] * 2, left], np.repeat(extent[2:], 2), fill=False, ec="0.6")
        caption_at(ax, caption, left + width / 2, top)
    ax.set_xlim(-gap / 4, across * (width + gap) - 0.75 * gap)
    ax.set_ylim(math.ceil(len(images) / across) * (height + above) - 0.9 * above, -above)
    ax.set_axis_off()
    fit_captions(ax, len(images), width + gap)


def caption_at(ax: Axes, caption: str, x: float, y: float) -> None:
    place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "bottom"}
    ax.annotate(caption, (x, y), (0, 2), fontsize="small", **place, **PLAIN)


def fit_captions(ax: Axes, count: int, pitch: float) -> None:
    """Shrink those of the last captions that are wider than a tile, which is `pitch` in data."""
    box, view = ax.get_position(original=True).transformed(ax.figure.transSubfigure), ax.viewLim
    max_width = 0.95 * pitch * min(box.width / abs(view.width), box.height / abs(view.height))
    for text in list(ax.texts)[-count:]:
        share = max_width / max(text.get_window_extent().width, max_width)
        text.set_fontsize(max(4, share * float(text.get_fontsize())))
