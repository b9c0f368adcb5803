import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastnn._core._kernels.columns import find_bulk
from fastnn._core._kernels.rows import Rows
from fastnn._core._kernels.team import Team
from fastnn._core.moments import Moments
from fastnn.feedforward._kernels import inference
from fastnn.feedforward._kernels.network import Network


@pytest.mark.parametrize("held", ["dense", "csr", "gaps"])
@pytest.mark.parametrize("limits", [(-np.inf, np.inf), (-0.5, 1), (0.25, 1)])
@pytest.mark.parametrize("width", [1, 3, 8, 37])
def test_moments(isa, dtype, width, limits, held):
    rng = np.random.default_rng(width)
    X = (rng.normal(size=(90, width)) * (rng.random((90, width)) < 0.6)).astype(dtype)
    limits = np.tile(np.reshape(limits, (2, 1)), width).astype(float)
    X[:, 0], limits[:, 0] = X[:, 0] + 1e4, limits[:, 0] + 1e4
    X[(rng.random(X.shape) < 0.2) & (held == "gaps")] = np.nan
    weights, used = rng.integers(3, size=90).astype(float), np.arange(0, 90, 2)
    rows = Rows(sparse.csr_array(X) if held == "csr" else X, None, None, weights, used)
    moments = Moments.of(rows, limits)

    repeated = np.repeat(X[used], weights[used].astype(int), axis=0).astype(float)
    clipped, known = repeated.clip(*limits), ~np.isnan(repeated)
    assert_allclose(moments.mean, np.nanmean(clipped, axis=0), atol=1e-12)
    assert_allclose(moments.variance, np.nanvar(clipped, axis=0), rtol=1e-9)
    assert_array_equal(moments.weight, known.sum(axis=0))
    assert_allclose(moments.nonzero, np.mean(repeated != 0, axis=0, where=known))
    assert_array_equal(moments.low, repeated.min(0, where=clipped == repeated, initial=np.inf))
    assert_array_equal(moments.high, repeated.max(0, where=clipped == repeated, initial=-np.inf))


def plain_bulk(column):
    column = column[~np.isnan(column)]
    values, n = np.unique(column), len(column)
    length = max(len(values) - max(1, min(n // 10, max(4, len(values) // 50))), min(len(values), 2))
    runs = [values[i : i + length] for i in range(len(values) - length + 1)]
    real = core = min((run for run in runs if column[n // 2] != 0 or 0 in run), key=np.ptp)

    def joins(distances):
        """Whether the nearest of the rows on one side does."""
        distances, gap = np.sort(distances), (5 + 20 / max(len(real) - 1, 1)) * np.ptp(real)
        if not len(distances) or distances[0] <= gap:
            return len(distances) > 0
        trim = len(distances) // 10
        return len(distances) > max(5, 0.03 * n) and distances[-1 - trim] > 1.5 * distances[trim]

    while True:
        if joins(real[0] - column[column < real[0]]):
            real = np.r_[values[values < real[0]][-1], real]
        elif joins(column[column > real[-1]] - real[-1]):
            real = np.r_[real, values[values > real[-1]][0]]
        else:
            break
    counts = np.unique(column[np.isin(column, real)], return_counts=True)[1]
    if counts.sum() - counts.max() < 5:
        return 0, 0, 0, 0
    return real[0], real[-1], 5 + 20 / (len(real) - 1), np.ptp(core if len(values) >= 50 else real)


@pytest.mark.parametrize("n_rows", [2, 7, 40, 600])
def test_the_bulk(n_rows):
    rng = np.random.default_rng(n_rows)
    columns = np.round(rng.standard_cauchy((60, n_rows)) * np.logspace(-2, 3, 60)[:, None])
    columns[::3, 1::4] = np.nan
    columns.sort()
    assert_array_equal(find_bulk(columns, 0).T, [plain_bulk(column) for column in columns])


@pytest.mark.parametrize("held", [np.float32, np.float64, sparse.csr_array])
@pytest.mark.parametrize("width", [1, 5, 37])
def test_rows_are_clipped_to_their_fence(isa, dtype, close, width, held):
    rng = np.random.default_rng(width)
    X = (np.round(8 * rng.normal(size=(70, width))) * (rng.random((70, width)) < 0.6)).astype(dtype)
    fence = np.sort(rng.choice([-np.inf, -3, 2, 5], (2, width)) + np.c_[0:2], axis=0)
    fence[1, fence[1] < -9] = np.inf
    network = Network((width, width), ("identity",), 1, "squared_error", dtype)
    network.assign(np.eye(width + 1, width).ravel())
    network.set_scaling(1, 0.5)
    outputs = inference.layer_values(network, Rows(held(X), fence=fence), Team(1))
    close(outputs, (X.clip(*fence) - 1) / 2)
