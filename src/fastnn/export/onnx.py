"""`to_onnx`: it finds the model's converter in its family, and wraps the graph."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .. import __version__
from .._core.atomic import view_of
from .._core.onnx_graph import IR_VERSION, OPSET, ROWS, Graph
from ..feedforward import onnx as feedforward
from ..feedforward.neuron import Neuron
from ..prototypes import onnx as prototypes
from ..prototypes import rbf_onnx as rbf

if TYPE_CHECKING:
    from onnx import ModelProto

CONVERTERS = feedforward.CONVERTERS | prototypes.CONVERTERS | rbf.CONVERTERS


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
    model = view_of(model)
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
