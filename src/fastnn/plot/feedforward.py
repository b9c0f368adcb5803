"""Pictures of single neurons and of training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._core.conversion import as_numbers
from .._core.docs import fill_in
from .._core.types import Data
from ..feedforward.neuron import Neuron
from ..feedforward.perceptron import Adaline, Perceptron
from . import canvas
from .canvas import AXES, NAMES


@fill_in(axes=AXES)
def learning_curve(models: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the loss after each epoch, with the validation loss dashed if there is one.

    The scale is logarithmic if the losses are positive and span a factor of 10. For the score
    against the number of rows, use scikit-learn's `LearningCurveDisplay`.

    Parameters
    ----------
    models : estimator, or a mapping from names to estimators
        Fitted, with a `loss_curve_`: an MLP, `Perceptron` or `Adaline`.
    $axes
    """
    named = isinstance(models, Mapping)
    if named and not models:
        raise ValueError("models is empty.")
    curves = []
    for i, (name, model) in enumerate(models.items() if named else [("training", models)]):
        if not hasattr(model, "loss_curve_"):
            raise ValueError(
                f"This {type(model).__name__} has no loss_curve_: it is not fitted, or keeps none."
            )
        curves.append((name, model.loss_curve_, f"C{i}", "-"))
        if held_out := getattr(model, "validation_loss_curve_", None):
            curves.append(
                (f"{name}, validation" if named else "validation", held_out, f"C{i}", "--")
            )
    ax, entries = canvas.axes(ax), []
    for name, losses, color, dashes in curves:
        epochs, marker = np.arange(1, len(losses) + 1), "." if len(losses) < 10 else ""
        entries.append((ax.plot(epochs, losses, color=color, ls=dashes, marker=marker)[0], name))
    every = np.concatenate([curve[1] for curve in curves])
    if every.size and 0 < 10 * every.min() <= every.max():
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    )
    canvas.name_axes(ax, ["epoch", "loss"])
    canvas.legend(ax, entries, loc="best")
    return ax


@fill_in(axes=AXES, names=NAMES)
def separating_line(
    model: Neuron | Perceptron | Adaline,
    X: Data,
    y: Data = None,
    *,
    feature_names: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows and the line where each neuron's potential is 0, and shade where it is more.

    For the regions of any classifier's predictions, use scikit-learn's `DecisionBoundaryDisplay`.

    Parameters
    ----------
    model : Neuron, Perceptron or Adaline
        With two inputs.
    X : array-like of shape (n_samples, 2)
    y : array-like of shape (n_samples,), optional
        Labels to colour the rows by.
    $names
    $axes
    """
    canvas.require(model, Neuron, Perceptron, Adaline)
    if isinstance(model, Neuron):
        neurons, sides, colors = [model], ["potential > 0"], np.array([[0.2, 0.2, 0.2, 1]])
    else:
        model._fitted()
        neurons, classes = model.neurons_, model.classes_
        sides = [f"{name} side" for name in classes[-len(neurons) :]]
        shown = classes if y is None else canvas.classes_of(y, len(y))[0]
        color_of = dict(zip(shown, canvas.palette(len(shown)), strict=True))
        colors = np.array([color_of.get(c, (0.2, 0.2, 0.2, 1)) for c in classes[-len(neurons) :]])
    if (n_inputs := len(neurons[0].weights)) != 2:
        raise ValueError(f"A separating line needs 2 inputs, but the model has {n_inputs}.")
    if not all(neuron.weights.any() for neuron in neurons):
        raise ValueError("A neuron whose weights are all zero has no separating line.")
    names, rows = canvas.names_of(model, feature_names, 2), canvas.table(model, X, 2)
    ax = canvas.axes(ax)
    entries = canvas.scatter(ax, rows, y)
    ax.margins(0.15)
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    centre, span = limits.mean(axis=1), limits[:, 1] - limits[:, 0]
    for neuron, side, color in zip(neurons, sides, colors, strict=True):
        # In units of the view, so that features of very different sizes lose no precision.
        length = np.hypot(*neuron.weights * span)
        normal, offset = neuron.weights * span / length, neuron.potential(centre) / length
        along, foot = np.array([-normal[1], normal[0]]), -offset * normal
        ends = foot + np.outer([-2, 2], along)
        corners = centre + span * np.vstack([ends, ends[::-1] + (2 + abs(offset)) * normal])
        (shade,) = ax.fill(*corners.T, color=color, alpha=0.12, linewidth=0, zorder=0)
        (line,) = ax.plot(*corners[:2].T, color=color)
        entries.append(((shade, line), side))
    ax.set(xlim=limits[0], ylim=limits[1])
    canvas.name_axes(ax, names)
    canvas.legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


@fill_in(axes=AXES, names=NAMES)
def error_surface(
    neuron: Neuron,
    X: Data,
    y: Data,
    first: Data = None,
    second: Data = None,
    inputs: tuple[int, int] = (0, 1),
    *,
    feature_names: Data = None,
    cmap: Any = "viridis",
    ax: Axes | None = None,
) -> Axes:
    """Draw the error as two weights vary, and mark the neuron's own.

    Parameters
    ----------
    neuron : Neuron
        Such as one of a `Perceptron`'s `neurons_`.
    X, y, first, second, inputs
        As in `Neuron.error_surface`. By default, `first` and `second` surround the weights and 0.
    $names
    cmap : str or Colormap, default="viridis"
    $axes
    """
    canvas.require(neuron, Neuron)
    neuron.error_surface(X, y, [0], [0], inputs)  # checks them
    names, own = canvas.names_of(neuron, feature_names, len(neuron.weights)), neuron.weights
    own = own[list(inputs)]
    around = np.linspace(-2, 2, 200) * (np.abs(own).max() or 1)
    first, second = (
        weight + around if given is None else np.unique(as_numbers(given, name))
        for weight, given, name in zip(own, (first, second), ("first", "second"), strict=True)
    )
    if min(len(first), len(second)) < 2:
        raise ValueError("first and second each need at least 2 different values.")
    errors, ax = neuron.error_surface(X, y, first, second, inputs).T, canvas.axes(ax)
    counted = neuron.activation in ("step", "sign")
    mesh = ax.pcolormesh(first, second, errors, cmap=cmap, shading="nearest", rasterized=True)
    if not counted and np.ptp(errors):
        ax.contour(first, second, errors, 12, colors="white", linewidths=0.5, alpha=0.6)
    name = "wrong rows" if counted else "half the summed squared error"
    ax.figure.colorbar(mesh, ax=ax, label=name, ticks=MaxNLocator(6, integer=counted))
    (mark,) = ax.plot(*own, "o", color="white", markeredgecolor="black", markersize=8)
    canvas.name_axes(ax, [f"weight of {names[i]}" for i in inputs])
    canvas.legend(ax, [(mark, "the neuron's weights")], loc="upper right", framealpha=1)
    return ax
