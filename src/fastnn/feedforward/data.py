"""How checked data reaches a network."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core._kernels.rows import Rows, all_finite
from .._core.blocks import Blocks
from .._core.conversion import in_dtype
from .._core.finite import refuse_out_of_range
from .._core.inputs import check_rows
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
