"""How checked data reaches a network."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._core._kernels.rows import Rows, all_finite
from .._core.blocks import Blocks
from .._core.conversion import in_dtype
from .._core.finite import refuse_out_of_range
from .._core.inputs import check_rows
from .._core.targets import encode, with_class_weights
from .._core.threads import team_for
from .._core.types import Array, Data, Matrix
from ._kernels.inference import forward_work


def class_data(
    data: Blocks, codes: Array, n_units: int, no: float, weights: Array | None
) -> Blocks:
    """A unit's target is 1 for its class, and `no` for the others. A lone unit has the second."""
    labels = codes - 1 if n_units == 1 else codes
    return type(data)(data.X, labels, np.full((1, n_units), no), weights)


def infer(
    estimator: Any,
    kernel: Callable[..., Array],
    X: Data,
    *arguments: int,
    prepare: Callable[[Matrix], Matrix] | None = None,
) -> Array:
    """Run one of `_kernels.inference` on the user's rows."""
    model = estimator._fitted()
    network = model.network
    X = check_rows(estimator, X, accept_sparse=True, finite=False)
    if prepare:
        X = prepare(X)
    rows = Rows(in_dtype(X, network.dtype), None, None, None, None, model.fence)
    try:
        with team_for(estimator.n_threads, forward_work(network, rows)) as team:
            result = kernel(network, rows, team, *arguments)
        if result.ndim == 1 or all_finite(result):  # winners come as a vector
            return result
    except FloatingPointError:
        pass
    refuse_out_of_range(X, network.dtype)


def with_labels(
    classifier: Any, data: Blocks, labels: Array, name: str, no: float = 0.0, softmax: bool = False
) -> Blocks:
    """Add the targets for a label per row, or a multilabel matrix, and apply `class_weight`.

    Two classes share one output unit, unless it is `softmax`.
    """
    classes, class_weight = classifier.classes_, classifier.class_weight
    if labels.ndim == 2:
        codes = labels.astype(np.int8, order="C")
        weights = with_class_weights(data.weights, class_weight, codes, np.arange(2))
        targets = np.where(codes, np.float32(1), np.float32(no))
        return replace(data, targets=targets, weights=weights)
    codes = encode(labels, classes, name)
    weights = with_class_weights(data.weights, class_weight, codes, classes)
    n_units = len(classes) if len(classes) > 2 or softmax else 1
    return class_data(data, codes, n_units, no, weights)
