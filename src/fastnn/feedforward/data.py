"""How checked data reaches a network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.distributed import DaskBlocks
from .._core.inputs import check_rows, in_dtype, refuse_out_of_range
from .._core.threads import team_for
from .._core.types import Array, Data, Matrix
from .._kernels.inference import forward_work
from .._kernels.rows import Rows, all_finite
from .model import Model


class Examples(NamedTuple):
    """Checked data, with `labels` and `targets` as `Rows` takes them but in raw units."""

    X: Matrix
    labels: Array | None
    targets: Array
    weights: Array | None

    def rows(self, model: Model, selection: Array | None = None) -> Rows:
        X = in_dtype(self.X, model.network.dtype)
        return Rows(
            X,
            self.labels,
            model.standard_targets(self.targets),
            self.weights,
            selection,
            model.fence,
        )

    def dask_blocks(self, model: Model) -> DaskBlocks:
        """In place of `rows`, when X is a Dask array."""
        X = self.X.astype(model.network.dtype) if sparse.issparse(self.X._meta) else self.X
        return DaskBlocks(
            X, self.labels, model.standard_targets(self.targets), self.weights, model.fence
        )


def class_examples(
    X: Matrix, codes: Array, n_units: int, no: float, weights: Array | None
) -> Examples:
    """A unit's target is 1 for its class, and `no` for the others. A lone unit has the second."""
    return Examples(X, codes - 1 if n_units == 1 else codes, np.full((1, n_units), no), weights)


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
