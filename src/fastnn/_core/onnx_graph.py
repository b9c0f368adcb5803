"""A small builder of ONNX graphs, with the activation functions and the usual outputs."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .targets import checked_classes
from .types import Array

OPSET, IR_VERSION = 17, 8
ROWS = "n_samples"
BELL_CUTOFF = 40  # the wavelet is zero this far out

Output = tuple[str, DTypeLike, Sequence[int | str | None]]  # a value, its dtype and its shape


class Graph:
    """`graph.Add(a, b)` appends that operator and returns the name of its result.

    An operand is a name, an array that keeps its dtype, or a Python number that takes `dtype`.
    """

    def __init__(self, dtype: DTypeLike, numbers: Iterator[int] | None = None) -> None:
        try:
            import onnx
        except ImportError as error:
            raise ImportError("to_onnx needs onnx: pip install onnx") from error
        self.onnx: Any = onnx
        self.dtype, self.numbers = np.dtype(dtype), numbers or count()
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        if not operator[0].isupper():
            raise AttributeError(operator)

        def append(*operands: Any, name: str = "", **attributes: Any) -> str:
            inputs, name = list(map(self.value, operands)), name or f"v{next(self.numbers)}"
            self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], **attributes))
            return name

        return append

    def value(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, getattr(operand, "dtype", self.dtype))
        name = f"c{next(self.numbers)}"
        self.constants.append(self.onnx.numpy_helper.from_array(array, name))
        return name

    def code(self, dtype: DTypeLike) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def cast(self, x: str, dtype: DTypeLike) -> str:
        return self.Cast(x, to=self.code(dtype))

    def plus(self, x: str, constant: Array) -> str:
        """ONNX Runtime drops an Add of one double that would be zero in float32, but not a Sum."""
        return self.Sum(x, constant)

    def row_sums(self, x: str) -> str:
        return self.ReduceSum(x, ints(-1))

    def shares(self, x: str) -> str:
        return self.Div(x, self.row_sums(x))

    def flat(self, column: str) -> str:
        return self.Squeeze(column, ints(1))

    def proto(self, title: str, source: Output, outputs: Sequence[Output]) -> Any:
        helper = self.onnx.helper
        ends = [
            helper.make_tensor_value_info(name, self.code(dtype), shape)
            for name, dtype, shape in (source, *outputs)
        ]
        return helper.make_graph(self.nodes, title, ends[:1], ends[1:], self.constants)


Converter = Callable[[Graph, Any], list[Output]]  # adds a fitted model to a graph


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


def activate(g: Graph, x: str, kind: str, steepness: float) -> str:
    """f(steepness x), from operators that ONNX Runtime has in both dtypes."""
    if kind == "softmax":
        x = g.Sub(x, g.ReduceMax(x, axes=[1]))
    if steepness != 1 and kind not in ("identity", "exp"):
        x = g.Mul(x, float(steepness))
    match kind:
        case "identity":
            return x
        case "relu":
            return g.Relu(x)
        case "logistic":  # Sigmoid rounds small values to zero, and they may decide the class
            return g.Reciprocal(g.Add(g.Exp(g.Neg(x)), 1))
        case "tanh":  # in float32 it is not monotonic near 1
            return g.cast(g.Tanh(g.cast(x, np.float64)), g.dtype)
        case "softsign":
            return g.Div(x, g.Add(g.Abs(x), 1))
        case "saturating":
            return g.Clip(x, 0, 1)
        case "gaussian":
            return g.Exp(g.Neg(g.Mul(x, x)))
        case "wavelet":
            x = g.Clip(x, -BELL_CUTOFF, BELL_CUTOFF)
            square = g.Mul(x, x)
            return g.Mul(g.Sub(1, square), g.Exp(g.Mul(square, -0.5)))
        case "exp":
            return g.Exp(x)
        case "softmax":
            return g.shares(g.Exp(x))
        case "step" | "sign":
            return g.Where(g.GreaterOrEqual(x, 0), 1, 0 if kind == "step" else -1)
    raise ValueError(f"The activation {kind!r} has no ONNX form.")


def number_output(
    g: Graph, name: str, x: str, dtype: Any, width: int, flatten: bool = True
) -> Output:
    shape: list[int | str] = [ROWS, width]
    if flatten and width == 1:
        x, shape = g.flat(x), [ROWS]
    return g.Cast(x, to=g.code(dtype), name=name), dtype, shape


def probability_output(g: Graph, x: str, dtype: Any, width: int) -> Output:
    return number_output(g, "probabilities", x, dtype, width, flatten=False)


def label_output(g: Graph, classes: Array, index: str) -> Output:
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


def decision_output(
    g: Graph, model: Any, scores: str, width: int, says_yes: Callable[[], str]
) -> Output:
    """The class of the largest score or, from a single one, the last class if it `says_yes`."""
    classes = checked_classes(model, width)
    if width > 1:
        return label_output(g, classes, g.ArgMax(scores, axis=1, keepdims=0))
    return label_output(g, classes[[0, -1]], g.flat(g.cast(says_yes(), np.int64)))
