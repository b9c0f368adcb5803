import numpy as np
import pytest
from scipy import sparse

from fastnn._core._kernels.rows import Rows
from fastnn._core.threads import team_for
from fastnn.energy._kernels.contrastive import ContrastiveDivergence
from fastnn.feedforward._kernels.network import Network
from tests.reference.energy import contrastive_divergence

# Visible and hidden units, rows, batch, Gibbs steps and threads.
SHAPES = {
    "smallest": (1, 1, 3, 1, 1, 1),
    "short last batch": (13, 7, 8, 3, 1, 1),
    "three steps": (16, 19, 5, 2, 3, 1),
    "many chains": (5, 3, 75, 70, 2, 1),
    "bands and groups": (67, 133, 5, 2, 1, 3),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
def test_steps(isa, dtype, close, shape, persistent, held):
    n, m, n_rows, batch, k, n_threads = SHAPES[shape]
    rng = np.random.default_rng(0)
    W, c = rng.normal(0, 0.3, (n + 1, m)).astype(dtype), rng.normal(size=n).astype(dtype)
    X = (rng.integers(3, size=(n_rows, n)) / 2).astype(dtype)
    chains = rng.integers(2, size=(batch, m)).astype(dtype) if persistent else None
    network = Network((n, m), ("logistic",), 1, "squared_error", dtype)
    network.params[:] = network.expand(W)
    batches = np.split(X.astype(float), range(batch, n_rows, batch))
    expected = contrastive_divergence(W[:-1], W[-1], c, chains, batches, 0.3, k, 5)

    with team_for(n_threads, 1e12) as team:
        contrast, rows = ContrastiveDivergence(network, c, chains, batch, team), Rows(held(X))
        draws = contrast.run(rows, 0, batch, 0.3, k, 5, 0)
        contrast.run(rows, batch, n_rows, 0.3, k, 5, draws)
    close(network.compact(network.params).reshape(n + 1, m), np.vstack(expected[:2]))
    close(c, expected[2])
    np.testing.assert_array_equal(chains, expected[3])
