"""Pictures of what adaptive resonance has learnt."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from .._core import params
from .._core.docs import fill_in
from .._core.types import Data
from ..resonance.art1 import ART1
from ..resonance.fuzzy import ARTMAP, FuzzyART
from . import canvas
from .canvas import AXES, NAMES


@fill_in(axes=AXES, names=NAMES)
def templates(
    model: ART1 | FuzzyART | ARTMAP,
    X: Data = None,
    *,
    shape: Sequence[int] | None = None,
    max_images: int = 40,
    features: Data = (0, 1),
    feature_names: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each category: an `ART1` template as an image, and a fuzzy one as a box.

    Parameters
    ----------
    model : ART1, FuzzyART or ARTMAP
        An `ARTMAP`'s boxes take the colours of their classes.
    X : array-like of shape (n_samples, n_features), optional
        Rows to draw under the boxes.
    shape : (height, width), optional
        Of an image, whose set bits are black. By default a square if there is one, and else a row.
    max_images : int, default=40
        If there are more categories, the first are drawn and the title says so.
    features : pair of int or str, default=(0, 1)
        The two in which boxes are drawn. They are components, if the model has `components_`.
    $names
    $axes
    """
    canvas.require(model, ART1, FuzzyART, ARTMAP)
    params.check("templates", locals(), {"max_images": params.COUNT})
    if not (count := len(model.templates_)):
        raise ValueError("The model has no categories.")
    if isinstance(model, ART1):
        if X is not None:
            raise ValueError("X is drawn under boxes, but ART1's templates are images.")
        shape = canvas.image_shape(shape, model.n_features_in_)
        images, ax = model.templates_[:max_images].reshape(-1, *shape), canvas.axes(ax)
        across = canvas.tiles_across(len(images), 1.3 * shape[0] + 0.1 * shape[1], 1.15 * shape[1])
        canvas.mosaic(ax, images, [str(i) for i in range(len(images))], across)
        first = f"first {max_images} of " if count > max_images else ""
        ax.set_title(f"Templates by category ({first}{count})")
        return ax
    if shape is not None:
        raise ValueError("shape is for ART1's images. Choose the features in which to draw boxes.")
    names = canvas.names_of(model, feature_names, model.n_features_in_)
    rows, boxes = None if X is None else canvas.table(model, X, len(names)), model.boxes_
    if (components := model.components_) is not None:
        if len(components) == 1:  # a flat second one, so that there is a plane to draw in
            components, boxes = np.pad(components, [(0, 1), (0, 0)]), np.dstack([boxes, 0 * boxes])
        names = [f"component {i}" for i in range(len(components))]
        rows = None if rows is None else rows @ components.T
    columns = canvas.columns_of(features, names, 2)
    classes, codes = np.array(["categories"]), np.zeros(count, int)
    if isinstance(model, ARTMAP):
        classes, codes = canvas.classes_of(model.category_classes_, count)
    ax, colors = canvas.axes(ax), canvas.palette(len(classes))
    entries = [] if rows is None else canvas.scatter(ax, rows[:, columns], None)
    for (low, high), color in zip(boxes[:, :, columns], colors[codes], strict=True):
        ax.add_patch(Rectangle(low, *(high - low), fc=(*color[:3], 0.12), ec=color, lw=1.3))
        if np.allclose(low, high, rtol=1e-6, atol=0):  # a box around one row has no outline
            ax.plot(*low, "s", color=color, markersize=4)
    ax.autoscale_view()
    for name, color in zip(classes, colors, strict=True):
        entries.append((Patch(fc=(*color[:3], 0.12), ec=color), name))
    canvas.name_axes(ax, [names[column] for column in columns])
    canvas.legend(ax, entries, loc="best")
    return ax
