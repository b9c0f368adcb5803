"""Single neurons and multilayer networks as ONNX graphs."""

from typing import Any

import numpy as np

from .._core.onnx_graph import (
    Converter,
    Graph,
    Output,
    activate,
    decision_output,
    number_output,
    probability_output,
)
from .layers import layer_matrices
from .mlp import BIPOLAR, MLPClassifier, MLPRegressor
from .neuron import Neuron
from .perceptron import Adaline, Perceptron
from .state import NetworkState


def _forward(g: Graph, model: NetworkState, x: str = "X") -> str:
    network = model.network
    if model.fence is not None:
        low, high = model.fence.astype(network.dtype)
        x = g.Min(g.Max(x, low), high)
    # Gemm, since ONNX Runtime folds a factor next to a MatMul into a float32 attribute.
    x = g.Mul(g.plus(x, -network.shift), network.scale)
    layers = layer_matrices(network, network.compact(network.params))
    for layer, kind in zip(layers, network.activations, strict=True):
        x = activate(g, g.Gemm(x, layer[:-1], layer[-1]), kind, network.steepness)
    return x


def _mlp_classifier(g: Graph, model: Any) -> list[Output]:
    network = model._model.network
    x, width, kind = _forward(g, model._model), network.sizes[-1], network.activations[-1]

    def says_yes() -> str:
        return g.Greater(x, model._threshold(network))

    if model._multilabel:
        label = number_output(g, "label", says_yes(), np.int64, width, flatten=False)
    else:
        label = decision_output(g, model, x, width, says_yes)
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
    return [label, probability_output(g, chances, g.dtype, len(model.classes_))]


def _mlp_regressor(g: Graph, model: Any) -> list[Output]:
    state = model._model
    x = _forward(g, state)
    if state.target_scale is not None:
        x = g.Mul(g.cast(x, np.float64), state.target_scale.astype(np.float64))
        x = g.plus(x, state.target_shift.astype(np.float64))
    return [number_output(g, "prediction", x, g.dtype, state.network.sizes[-1])]


def _neuron(g: Graph, model: Any) -> list[Output]:
    weights = np.asarray(model.weights, np.float64)[:, None]
    x = g.Gemm("X", weights, np.array([model.bias], np.float64))
    return [
        number_output(g, "output", activate(g, x, model.activation, model.steepness), g.dtype, 1)
    ]


def _neuron_layer(g: Graph, model: Any) -> list[Output]:
    network, x = model._model.network, "X"
    if getattr(model, "rule", None) == "hebb" and model.binarize is not None:
        dtype = np.result_type(g.dtype, model.binarize)  # what NumPy would compare in
        x = g.cast(g.Greater(g.cast(x, dtype), np.array(model.binarize, dtype)), g.dtype)
    x, width = _forward(g, model._model, x), network.sizes[-1]
    label = decision_output(g, model, x, width, lambda: g.GreaterOrEqual(x, 0))
    return [label, number_output(g, "scores", x, g.dtype, width)]


CONVERTERS: dict[type, Converter] = {
    MLPClassifier: _mlp_classifier,
    MLPRegressor: _mlp_regressor,
    Neuron: _neuron,
    Perceptron: _neuron_layer,
    Adaline: _neuron_layer,
}
