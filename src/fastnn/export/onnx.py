"""Fitted models as ONNX graphs."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from .._core.targets import checked_classes
from .._core.types import Array
from ..feedforward.mlp import BIPOLAR, MLPClassifier, MLPRegressor
from ..feedforward.model import layer_matrices
from ..feedforward.neuron import Neuron
from ..feedforward.perceptron import Adaline, Perceptron
from ..prototypes.competitive import CompetitiveLearning
from ..prototypes.counter_propagation import (
    CounterPropagationClassifier,
    CounterPropagationRegressor,
)
from ..prototypes.lvq import LVQ
from ..prototypes.rbf import RBFClassifier, RBFRegressor
from ..prototypes.som import SOM
from .onnx_graph import IR_VERSION, OPSET, Distances, Graph, Output, activate, ints

if TYPE_CHECKING:
    from onnx import ModelProto

ROWS = "n_samples"
FARTHEST = 1e280  # a squared distance that stays finite under any width


def _numbers(g: Graph, name: str, x: str, dtype: Any, width: int, flatten: bool = True) -> Output:
    shape: list[int | str] = [ROWS, width]
    if flatten and width == 1:
        x, shape = g.flat(x), [ROWS]
    return g.Cast(x, to=g.code(dtype), name=name), dtype, shape


def _probabilities(g: Graph, x: str, dtype: Any, width: int) -> Output:
    return _numbers(g, "probabilities", x, dtype, width, flatten=False)


def _labels(g: Graph, classes: Array, index: str) -> Output:
    if classes.dtype.kind in "OT":
        values = classes.tolist()
        text = all(isinstance(value, str) for value in values)
        classes = np.array(values, object if text else None)
    else:
        text = False
    if text or classes.dtype.kind in "US":
        classes = classes.astype(object)
    elif classes.dtype.kind in "biuf" and classes.dtype.itemsize <= 8:
        classes = classes.astype(classes.dtype.newbyteorder("="))
    else:
        raise ValueError(f"ONNX has no type for labels of dtype {classes.dtype}.")
    return g.Gather(classes, index, name="label"), classes.dtype, [ROWS]


def _decision(g: Graph, model: Any, scores: str, width: int, says_yes: Callable[[], str]) -> Output:
    """The class of the largest score or, from a single one, the last class if it `says_yes`."""
    classes = checked_classes(model, width)
    if width > 1:
        return _labels(g, classes, g.ArgMax(scores, axis=1, keepdims=0))
    return _labels(g, classes[[0, -1]], g.flat(g.cast(says_yes(), np.int64)))


def _forward(g: Graph, network: Any, x: str = "X") -> str:
    # Gemm, since ONNX Runtime folds a factor next to a MatMul into a float32 attribute.
    x = g.Mul(g.plus(x, -network.shift), network.scale)
    layers = layer_matrices(network, network.compact(network.params))
    for layer, kind in zip(layers, network.activations, strict=True):
        x = activate(g, g.Gemm(x, layer[:-1], layer[-1]), kind, network.steepness)
    return x


def _mlp_classifier(g: Graph, model: Any) -> list[Output]:
    network = model._model.network
    x, width, kind = _forward(g, network), network.sizes[-1], network.activations[-1]

    def says_yes() -> str:
        return g.Greater(x, model._threshold(network))

    if model._multilabel:
        label = _numbers(g, "label", says_yes(), np.int64, width, flatten=False)
    else:
        label = _decision(g, model, x, width, says_yes)
    chances = g.Mul(g.Add(x, 1), 0.5) if kind in BIPOLAR else x
    if kind == "softmax":
        pass
    elif model._multilabel:
        chances = g.Clip(chances, 0, 1)
    elif len(model.classes_) == 1:
        chances = g.Expand(1, g.Shape(x))
    elif width == 1:
        chances = g.Clip(chances, 0, 1)
        chances = g.Concat(g.Sub(1, chances), chances, axis=1)
    else:
        top = g.ReduceMax(chances, axes=[1])
        best = g.cast(g.Equal(chances, top), g.dtype)
        chances = g.shares(g.Where(g.Greater(top, 0), g.Relu(chances), best))
    return [label, _probabilities(g, chances, g.dtype, len(model.classes_))]


def _mlp_regressor(g: Graph, model: Any) -> list[Output]:
    state = model._model
    x = _forward(g, state.network)
    if state.target_scale is not None:
        x = g.Mul(g.cast(x, np.float64), state.target_scale.astype(np.float64))
        x = g.plus(x, state.target_shift.astype(np.float64))
    return [_numbers(g, "prediction", x, g.dtype, state.network.sizes[-1])]


def _neuron(g: Graph, model: Any) -> list[Output]:
    weights = np.asarray(model.weights, np.float64)[:, None]
    x = g.Gemm("X", weights, np.array([model.bias], np.float64))
    return [_numbers(g, "output", activate(g, x, model.activation, model.steepness), g.dtype, 1)]


def _neuron_layer(g: Graph, model: Any) -> list[Output]:
    network, x = model._model.network, "X"
    if getattr(model, "rule", None) == "hebb" and model.binarize is not None:
        dtype = np.result_type(g.dtype, model.binarize)  # what NumPy would compare in
        x = g.cast(g.Greater(g.cast(x, dtype), np.array(model.binarize, dtype)), g.dtype)
    x, width = _forward(g, network, x), network.sizes[-1]
    label = _decision(g, model, x, width, lambda: g.GreaterOrEqual(x, 0))
    return [label, _numbers(g, "scores", x, g.dtype, width)]


def _winners(g: Graph, model: Any) -> str:
    distances = Distances(g, model._model.prototypes)
    winners = g.ArgMin(distances.table(), axis=1, keepdims=0)
    return g.Where(distances.blank(), ints(-1), winners) if model._allow_nan else winners


def _quantizer(g: Graph, model: Any) -> list[Output]:
    return [(g.Identity(_winners(g, model), name="label"), np.int64, [ROWS])]


def _look_up(g: Graph, table: Array, winners: str) -> str:
    """A winner of -1 gets NaN."""
    return g.Gather(np.vstack([table, np.full_like(table[:1], np.nan)]), winners)


def _counter_classifier(g: Graph, model: Any) -> list[Output]:
    winners, table = _winners(g, model), model._model.outputs
    codes = g.Gather(np.append(table.argmax(axis=1), 0).astype(np.int64), winners)
    shares = _look_up(g, table / table.sum(axis=1, keepdims=True), winners)
    label = _labels(g, checked_classes(model, table.shape[1]), codes)
    return [label, _probabilities(g, shares, table.dtype, table.shape[1])]


def _counter_regressor(g: Graph, model: Any) -> list[Output]:
    table = model._model.outputs
    found = _look_up(g, table, _winners(g, model))
    return [_numbers(g, "prediction", found, table.dtype, table.shape[1])]


def _tolerance(dtype: Any) -> float:
    """The relative error allowed in a distance whose value is used, and not only its rank."""
    return 1e-8 if dtype == np.float32 else 1e-11


def _lvq(g: Graph, model: Any) -> list[Output]:
    state = model._model
    dtype, classes = state.prototypes.weights.dtype, checked_classes(model, len(state.bounds) - 1)
    table = Distances(g, state.prototypes).table(_tolerance(dtype))
    least = g.ReduceMin(table, axes=[1])
    columns = []
    for start, stop in pairwise(state.bounds):
        if start == stop:  # a class that a stream has not shown yet
            columns.append(g.Expand(0, g.Shape(least)))
            continue
        own = g.ReduceMin(g.Slice(table, ints(start), ints(stop), ints(1)), axes=[1])
        columns.append(g.Where(g.Greater(own, least), g.Div(least, own), 1))
    label = _labels(g, classes[state.codes], g.ArgMin(table, axis=1, keepdims=0))
    return [label, _probabilities(g, g.shares(g.Concat(*columns, axis=1)), dtype, len(classes))]


def _rbf(g: Graph, model: Any) -> list[Output]:
    state = model._model
    distances, dtype = Distances(g, state.prototypes), state.prototypes.weights.dtype
    gains = -0.5 / np.clip(state.widths.astype(np.float64) / distances.unit, 1e-12, 1e12) ** 2
    x = g.Mul(g.Min(distances.table(_tolerance(dtype)), FARTHEST), gains)
    x = activate(g, x, "softmax" if state.normalized else "exp", 1)
    x = g.Gemm(x, state.coef.astype(np.float64), state.intercept.astype(np.float64))
    width = state.coef.shape[1]
    if isinstance(model, RBFRegressor):
        return [_numbers(g, "prediction", x, dtype, width)]
    label = _decision(g, model, x, width, lambda: g.Greater(x, 0))
    return [label, _numbers(g, "scores", x, dtype, width)]


CONVERTERS: dict[type, Callable[[Graph, Any], list[Output]]] = {
    MLPClassifier: _mlp_classifier,
    MLPRegressor: _mlp_regressor,
    Neuron: _neuron,
    Perceptron: _neuron_layer,
    Adaline: _neuron_layer,
    SOM: _quantizer,
    CompetitiveLearning: _quantizer,
    LVQ: _lvq,
    CounterPropagationClassifier: _counter_classifier,
    CounterPropagationRegressor: _counter_regressor,
    RBFClassifier: _rbf,
    RBFRegressor: _rbf,
}


def to_onnx(model: Any) -> "ModelProto":
    """Return a fitted model as an ONNX graph. It needs the extra ``onnx``.

    Parameters
    ----------
    model : estimator or Neuron
        An MLP, `Neuron`, `Perceptron`, `Adaline`, `SOM`, `CompetitiveLearning`, `LVQ`, or a
        counter-propagation or RBF network.

    Returns
    -------
    onnx.ModelProto
        Its input "X" has shape (n_samples, n_features) and the fitted dtype, which is float64 for
        a `Neuron`. Its first output is `predict`'s answer. Classifiers have a second:
        `predict_proba`'s, or else `decision_function`'s. The graph does not check its input.

    Raises
    ------
    TypeError
        For any other kind of model.
    NotFittedError
        If the model is not fitted.

    Examples
    --------
    >>> from fastnn import LVQ, to_onnx
    >>> proto = to_onnx(LVQ(random_state=0).fit([[0], [1], [8], [9]], list("aabb")))
    >>> [output.name for output in proto.graph.output]
    ['label', 'probabilities']
    """
    title = type(model).__name__
    convert = next((CONVERTERS[kind] for kind in type(model).__mro__ if kind in CONVERTERS), None)
    if convert is None:
        given = f"the class {model.__name__}" if isinstance(model, type) else title
        names = ", ".join(kind.__name__ for kind in CONVERTERS)
        raise TypeError(f"to_onnx cannot export {given}. It takes a fitted one of: {names}.")
    dtype: Any = np.float64
    if isinstance(model, Neuron):
        g, n_features = Graph(dtype), len(model.weights)
    elif hasattr(state := model._fitted(), "network"):
        dtype, n_features = state.network.dtype, state.network.sizes[0]
        g = Graph(dtype)
    else:
        dtype, n_features = state.prototypes.weights.dtype, state.prototypes.weights.shape[1]
        g = Graph(np.float64)
    proto: ModelProto = g.onnx.helper.make_model(
        g.proto(title, ("X", dtype, [ROWS, n_features]), convert(g, model)),
        opset_imports=[g.onnx.helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="fastnn",
        producer_version=__version__,
    )
    return proto
