import numpy as np
import pytest
from scipy import sparse

from fastnn._core._kernels.rows import Rows
from fastnn._core.threads import ALONE
from fastnn.prototypes._kernels.relevance_lvq import RelevanceLearner, project
from tests.reference import prototypes
from tests.reference import relevance_lvq as reference

pytestmark = pytest.mark.usefixtures("isa")
N = 40


def draw(dtype, n_features, n_rows=N):
    """Rows, their shift and scale, and the scaled rows."""
    rng = np.random.default_rng(n_features)
    X = (3 * rng.normal(size=(n_rows, n_features)) + 5).astype(dtype)
    shift, scale = rng.uniform([[4], [0.2]], [[6], [0.5]], (2, n_features)).astype(dtype)
    return X, shift, scale, (X.astype(float) - shift) * scale


@pytest.mark.parametrize("counts", [(1, 1, 1), (2, 0, 3), (0, 4, 0), (30, 25, 20)])
@pytest.mark.parametrize(("n_features", "rank"), [(5, None), (70, None), (5, 5), (70, 70), (19, 2)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_step_by_step(dtype, close, counts, n_features, rank, layout):
    X, shift, scale, scaled = draw(dtype, n_features)
    rng = np.random.default_rng(0)
    W, weights = rng.normal(size=(sum(counts), n_features)).astype(dtype), rng.uniform(0, 3, N)
    metric = rng.dirichlet(np.ones(n_features))
    if rank:
        metric = rng.normal(size=(rank, n_features))
        metric /= np.linalg.norm(metric)
    labels, classes = np.arange(N, dtype=np.int32) % 3, np.repeat(range(3), counts)
    rows, bounds = Rows(layout(X), labels, weights=weights), np.r_[0, np.cumsum(counts)]
    rate, settings = (0.2, 0.05, "linear"), (0.2 if rank else 0.5 / n_features, 3)
    learner = RelevanceLearner(W, metric, shift, scale, rows, bounds, rate, N, 2, *settings)
    rates = weights / 2 * prototypes.schedule(*rate, np.arange(N) / N)
    close(learner.learnt()[0], W)
    close(learner.learnt()[1], metric)
    for i in range(N):
        W, metric = learner.learnt()  # many units in a plane make rounding grow from step to step
        W = W.astype(float)
        learner.run(i, i + 1, i)
        W, metric = reference.step(scaled[i], classes == labels[i], W, metric, rates[i], *settings)
        close(learner.learnt()[0], W)
        close(learner.learnt()[1], metric)


@pytest.mark.parametrize("shape", [(4,), (3, 4)])
def test_the_reference_descends_the_papers_cost(shape):
    rng = np.random.default_rng(0)
    x, W, right = rng.normal(size=4), rng.normal(size=(2, 4)), np.array([True, False])
    metric = rng.uniform(0.5, 1, shape)
    metric /= metric.sum() if metric.ndim == 1 else np.linalg.norm(metric)

    def cost(W, metric):
        near, far = reference.squared_distances(x, W, metric)
        return 4 / 3 / (1 + np.exp(-3 * (near - far) / (near + far)))

    def slopes(f, at):
        nudges = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
        return np.reshape([(f(at + h) - f(at - h)) / 2e-6 for h in nudges], at.shape)

    moved, learnt = reference.step(x, right, W, metric, 0.01, 0.5, 3)
    wanted = metric - 0.005 * slopes(lambda each: cost(W, each), metric)
    wanted /= wanted.sum() if metric.ndim == 1 else np.linalg.norm(wanted)
    np.testing.assert_allclose(moved, W - 0.01 * slopes(lambda w: cost(w, metric), W), atol=1e-9)
    np.testing.assert_allclose(learnt, wanted, atol=1e-9)


@pytest.mark.parametrize(("n_features", "rank"), [(1, 1), (19, 2), (70, 70)])
def test_projection(dtype, close, n_features, rank):
    X, shift, scale, scaled = draw(dtype, n_features, 101)
    axes = np.random.default_rng(0).normal(size=(n_features, rank)).astype(dtype)
    found = project(Rows(X), shift, scale, axes, ALONE)
    close(found, scaled @ axes)
    assert np.array_equal(project(Rows(sparse.csr_array(X)), shift, scale, axes, ALONE), found)
    close(project(Rows(X[7:8]), shift, scale, axes, ALONE), scaled[7:8] @ axes)
