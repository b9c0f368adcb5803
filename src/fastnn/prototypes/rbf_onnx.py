"""RBF networks as ONNX graphs."""

from typing import Any

import numpy as np

from .._core.onnx_graph import Converter, Graph, Output, activate, decision_output, number_output
from .onnx_distances import Distances, distance_tolerance
from .rbf import RBFClassifier, RBFRegressor

FARTHEST = 1e280  # a squared distance that stays finite under any width


def _spline(g: Graph, squares: str, kernel: str) -> str:
    if kernel == "cubic":
        return g.Mul(squares, g.Sqrt(squares))
    return g.Mul(g.Mul(squares, 0.5), g.Log(g.Max(squares, np.finfo(float).tiny)))


def _rbf(g: Graph, model: Any) -> list[Output]:
    state = model._model
    distances, dtype = Distances(g, state.prototypes), state.prototypes.weights.dtype
    gains = np.clip(state.widths.astype(np.float64) / distances.unit, 1e-12, 1e12) ** -2
    x = g.Mul(g.Min(distances.table(distance_tolerance(dtype)), FARTHEST), gains)
    if state.kernel == "gaussian":
        x = activate(g, g.Mul(x, -0.5), "softmax" if state.normalized else "exp", 1)
    else:
        shift, scale = state.linear
        features = g.Mul(g.plus(distances.rows, -shift), scale)
        x = g.Concat(_spline(g, x, state.kernel), features, axis=1)
    x = g.Gemm(x, state.coef.astype(np.float64), state.intercept.astype(np.float64))
    width = state.coef.shape[1]
    if isinstance(model, RBFRegressor):
        return [number_output(g, "prediction", x, dtype, width)]
    label = decision_output(g, model, x, width, lambda: g.Greater(x, 0))
    return [label, number_output(g, "scores", x, dtype, width)]


CONVERTERS: dict[type, Converter] = {RBFClassifier: _rbf, RBFRegressor: _rbf}
