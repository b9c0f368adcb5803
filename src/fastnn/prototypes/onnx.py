"""Maps, competitive layers, LVQ and counter-propagation as ONNX graphs."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._core.onnx_graph import (
    ROWS,
    Converter,
    Graph,
    Output,
    ints,
    label_output,
    number_output,
    probability_output,
)
from .._core.targets import checked_classes
from .._core.types import Array
from .competitive import CompetitiveLearning
from .counter_propagation import CounterPropagationClassifier, CounterPropagationRegressor
from .lvq import LVQ
from .lvq_metric import Matcher
from .onnx_distances import Distances, distance_tolerance, fenced_rows
from .som import SOM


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
    winners, table = _winners(g, model), model._model.probabilities
    codes = g.Gather(np.append(table.argmax(axis=1), 0).astype(np.int64), winners)
    shares = _look_up(g, table, winners)
    label = label_output(g, checked_classes(model, table.shape[1]), codes)
    return [label, probability_output(g, shares, table.dtype, table.shape[1])]


def _counter_regressor(g: Graph, model: Any) -> list[Output]:
    table = model._model.outputs
    found = _look_up(g, table, _winners(g, model))
    return [number_output(g, "prediction", found, table.dtype, table.shape[1])]


def _lvq_distances(g: Graph, matcher: Matcher) -> Distances:
    if matcher.omega is None:
        return Distances(g, matcher.units)
    shift, scale = (each.astype(np.float64) for each in matcher.frame)
    offsets = g.plus(fenced_rows(g, matcher.prototypes.fence), -shift)
    return Distances(g, matcher.units, g.MatMul(offsets, (matcher.omega * scale).T))


def _lvq(g: Graph, model: Any) -> list[Output]:
    state = model._model
    dtype, classes = state.prototypes.weights.dtype, checked_classes(model, len(state.bounds) - 1)
    table = _lvq_distances(g, state.matcher).table(distance_tolerance(dtype))
    least = g.ReduceMin(table, axes=[1])
    columns = []
    for start, stop in pairwise(state.bounds):
        if start == stop:  # a class that a stream has not shown yet
            columns.append(g.Expand(0, g.Shape(least)))
            continue
        own = g.ReduceMin(g.Slice(table, ints(start), ints(stop), ints(1)), axes=[1])
        columns.append(g.Where(g.Greater(own, least), g.Div(least, own), 1))
    label = label_output(g, classes[state.codes], g.ArgMin(table, axis=1, keepdims=0))
    shares = g.shares(g.Pow(g.Concat(*columns, axis=1), state.sharpness))
    shares = g.Add(g.Mul(shares, 1 - state.smoothing), state.smoothing / len(classes))
    return [label, probability_output(g, shares, dtype, len(classes))]


CONVERTERS: dict[type, Converter] = {
    SOM: _quantizer,
    CompetitiveLearning: _quantizer,
    LVQ: _lvq,
    CounterPropagationClassifier: _counter_classifier,
    CounterPropagationRegressor: _counter_regressor,
}
