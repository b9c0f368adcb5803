"""The distances from rows to prototypes, as part of an ONNX graph."""

from typing import Any

import numpy as np

from .._core.onnx_graph import Graph, ints
from .._core.types import Array
from .codebook import Prototypes

BLOCK = 2**15  # differences held at once, unless one row needs more


def distance_tolerance(dtype: Any) -> float:
    """The relative error allowed in a distance whose value is used, and not only its rank."""
    return 1e-8 if dtype == np.float32 else 1e-11


def fenced_rows(g: Graph, fence: Array | None) -> str:
    """`X` in float64, clipped to the fence."""
    rows = g.cast("X", np.float64)
    if fence is None:
        return rows
    low, high = fence  # not Min and Max, which may lose a NaN
    floored = g.Where(g.Less(rows, low), low, rows)
    return g.Where(g.Greater(floored, high), high, floored)


class Distances:
    """Adds the distances from the `rows`, by default `X`, to the prototypes to a float64 graph.

    They are in multiples of `unit`, and squared unless the metric is Manhattan. A matrix product
    gives most of them; rows that its rounding leaves in doubt are measured by differences.
    """

    def __init__(self, g: Graph, prototypes: Prototypes, rows: str | None = None) -> None:
        self.g, self.metric = g, prototypes.metric
        weights, factors = prototypes.weights.astype(np.float64), prototypes.feature_weights
        factors = np.ones(weights.shape[1]) if factors is None else factors.astype(np.float64)
        factors = factors if self.metric == "manhattan" else np.sqrt(factors)
        spread = 0 if self.metric == "cosine" else (factors * np.ptp(weights, axis=0)).max()
        size = spread or (factors * abs(weights)).max() or 1
        self.unit = 2.0 ** int(np.clip(np.frexp(size)[1] - 1, -1000, 1000))
        self.weights, self.factors = weights, factors / self.unit
        self.shape = weights.shape
        self.rows = rows or fenced_rows(g, prototypes.fence)
        self.units = g.cast(g.value(prototypes.weights), np.float64)  # stored once, as fitted

    def _present(self, g: Graph, rows: str) -> tuple[str, str]:
        """The rows with zero for NaN, and each value's factor, which is zero there too."""
        known = g.Equal(rows, rows)
        return g.Where(known, rows, 0), g.Where(known, self.factors, 0)

    @staticmethod
    def _directions(g: Graph, x: str) -> tuple[str, str]:
        """Vectors of length 1, and which of them are zero instead."""
        top = g.ReduceMax(g.Abs(x), axes=[-1])
        zero = g.Equal(top, 0)
        x = g.Div(x, g.Where(zero, 1, top))
        return g.Div(x, g.Where(zero, 1, g.Sqrt(g.row_sums(g.Mul(x, x))))), zero

    def blank(self) -> str:
        """Whether each row has nothing to match."""
        g = self.g
        rows, factors = self._present(g, self.rows)
        counted = g.Abs(g.Mul(rows, factors)) if self.metric == "cosine" else factors
        return g.flat(g.Equal(g.row_sums(counted), 0))

    def _block(self) -> Any:
        """The graph that measures a block of rows by differences."""
        g, (n_units, n_features) = Graph(np.float64, self.g.numbers), self.shape
        rows, factors = self._present(g, "block")
        if self.metric == "cosine":
            units, zero = self._directions(g, g.Mul(self.units, factors))
            gaps = g.Sub(self._directions(g, g.Mul(rows, factors))[0], units)
            sums = g.Where(zero, 2, g.row_sums(g.Mul(gaps, gaps)))
        else:
            gaps = g.Mul(g.Sub(rows, self.units), factors)
            sums = g.row_sums(g.Abs(gaps) if self.metric == "manhattan" else g.Mul(gaps, gaps))
        source = ("block", g.dtype, [None, 1, n_features])
        return g.proto("differences", source, [(sums, g.dtype, [None, n_units, 1])])

    def _exact(self, rows: str) -> str:
        """Scans equal blocks. Padding makes at least one, since there may be no rows."""
        g, (n_units, n_features) = self.g, self.shape
        n_rows = g.Shape(rows, end=1)
        last = g.Sub(g.Max(n_rows, ints(1)), ints(1))
        steps = g.Add(g.Div(last, ints(max(1, BLOCK // self.weights.size))), ints(1))
        size = g.Add(g.Div(last, steps), ints(1))
        padding = g.Concat(g.Sub(g.Mul(steps, size), n_rows), ints(n_features), axis=0)
        padded = g.Concat(rows, g.Expand(0, padding), axis=0)
        blocks = g.Reshape(padded, g.Concat(steps, size, ints(1, n_features), axis=0))
        table = g.Scan(blocks, body=self._block(), num_scan_inputs=1)
        return g.Slice(g.Reshape(table, ints(-1, n_units)), ints(0), n_rows)

    def table(self, tolerance: float | None = None) -> str:
        """A row's least entry is its true nearest. `tolerance` also bounds the relative errors."""
        g = self.g
        if self.metric == "manhattan":
            return self._exact(self.rows)
        if self.metric == "cosine":
            rows, units = (
                self._directions(g, g.Mul(x, self.factors))[0] for x in (self.rows, self.units)
            )
            squares = np.ones(len(self.weights))
        else:
            centre = np.median(self.weights, axis=0)
            rows, units = (g.Mul(g.plus(x, -centre), self.factors) for x in (self.rows, self.units))
            squares = np.square((self.weights - centre) * self.factors).sum(axis=1)
        own = g.row_sums(g.Mul(rows, rows))
        table = g.Add(g.Gemm(rows, units, squares, alpha=-2.0, transB=1), own)

        least = g.ReduceMin(table, axes=[1])
        error = g.Mul(g.plus(own, squares.max()), 2 * (self.shape[1] + 8) * np.finfo(float).eps)
        close = g.LessOrEqual(table, g.Sum(least, error, error))  # none, if the row has NaN
        sure = g.Equal(g.row_sums(g.cast(close, g.dtype)), 1)
        if tolerance:
            sure = g.And(sure, g.Less(error, g.Mul(least, tolerance)))
        doubtful = g.Transpose(g.NonZero(g.flat(g.Not(sure))))
        return g.ScatterND(table, doubtful, self._exact(g.Gather(self.rows, g.flat(doubtful))))
