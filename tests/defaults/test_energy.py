"""The energy models at their defaults, on problems that could mislead them."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dimod
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastnn import QUBO, RBM, ContinuousHopfield, Ising, anneal
from fastnn.dimod import SimulatedAnnealingSampler
from fastnn.problems import MaxCut
from tests.defaults.spin_systems import as_machine, pairs, ring, torus


def by_anneal(problem):
    return anneal(problem, random_state=0).states


def by_lone_reads(problem):
    return np.vstack([anneal(problem, 1, random_state=seed).states for seed in range(16)])


def by_dimod(problem):
    edges = sparse.coo_array(problem.J)
    model = dimod.BQM.from_numpy_vectors(problem.h, (edges.row, edges.col, edges.data), 0, "SPIN")
    found = SimulatedAnnealingSampler().sample(model, num_reads=32, seed=0)
    return found.record.sample[:, np.argsort(found.variables)]


every_annealer = pytest.mark.parametrize("solve", [by_anneal, by_lone_reads, by_dimod])


@every_annealer
@pytest.mark.parametrize(("n", "least"), [(30, 30), (200, 196)])
def test_a_ring_is_cut(solve, n, least):
    problem = MaxCut(ring(n))
    assert -problem.energy(solve(problem)).mean() >= least


@every_annealer
@pytest.mark.parametrize("jitter", [0, 1e-3])
def test_a_chain_orders(solve, jitter):
    J = -ring(300, closed=False)
    J.data += jitter * np.random.default_rng(0).normal(size=299)
    problem = Ising(None, J)
    assert problem.energy(solve(problem)).mean() <= -296


def test_a_machine_cools_a_chain():
    spins = 2 * as_machine(np.zeros(60), -ring(60, closed=False)).cool().best_state - 1
    assert abs(spins.sum()) == 60


@pytest.mark.parametrize("solve", [by_anneal, by_dimod])
@pytest.mark.parametrize(
    ("count", "strength"), [(2000, 1e3), (6000, 1e3), (500, 1e7), (2000, 1e-3)]
)
def test_a_glass_is_annealed_beside_couplings_of_another_scale(solve, count, strength):
    J = torus(16)
    J.data = np.random.default_rng(0).choice([-1.0, 1.0], J.nnz)
    glass, both = Ising(None, J), Ising(None, sparse.block_diag([J, -strength * pairs(count)]))
    states = solve(both)
    alone = anneal(glass, random_state=0).energies.mean()
    assert glass.energy(states[:, :256]).mean() <= 0.99 * alone
    assert_array_equal(states[:, 256::2], states[:, 257::2])


@every_annealer
def test_strongly_coupled_pairs_follow_weak_fields(solve):
    h = np.random.default_rng(0).normal(size=200)
    problem = Ising(h, -1000 * pairs(100))
    assert_allclose(problem.energy(solve(problem)), -1e5 - np.abs(h[::2] + h[1::2]).sum())


@pytest.mark.parametrize(("seed", "share", "to_beat"), [(0, 0.5, -980), (1, 0.25, -685)])
def test_a_knapsack_with_slack_bits(seed, share, to_beat):
    """`to_beat` is the mean energy of dwave-samplers at its defaults."""
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(1, 100, 50), rng.integers(1, 50, 50)
    capacity, penalty = int(share * weights.sum()), values.max()
    bits = int(np.log2(capacity))
    sizes = np.r_[weights, 2 ** np.arange(bits), capacity + 1 - 2**bits]
    linear = -2 * penalty * capacity * sizes - np.r_[values, np.zeros(bits + 1)]
    problem = QUBO(penalty * np.outer(sizes, sizes) + np.diag(linear), penalty * capacity**2)
    assert anneal(problem, random_state=0).energies.mean() <= to_beat


def topics():
    rng, y, X = np.random.default_rng(0), np.arange(400) % 4, np.zeros((400, 4000), np.float32)
    for row, topic in zip(X, y, strict=True):
        row[1000 * topic + rng.choice(1000, 30, replace=False)] = 1
    return X, y


def accuracy(features, y, scale=False):
    model = make_pipeline(StandardScaler() if scale else None, LogisticRegression(max_iter=1000))
    learn = np.arange(len(y)) % 3 > 0
    return model.fit(features[learn], y[learn]).score(features[~learn], y[~learn])


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sentinels", [[], [-9999], [9999]])
def test_rbm_features_separate_sparse_topics(held, sentinels):
    X, y = topics()
    rows = np.vstack([X, np.outer(sentinels, np.ones(4000))], dtype=X.dtype)
    assert accuracy(RBM(64, random_state=0).fit(held(rows)).transform(held(X)), y) > 0.95


@pytest.mark.parametrize("load", [load_iris, load_digits])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_sentinel_row_leaves_an_rbms_features_as_good(load, streamed):
    X, y = (each[:600] for each in load(return_X_y=True))

    def fitted(rows):
        rbm, rows = RBM(64, random_state=0), np.random.default_rng(0).permutation(rows)
        for batch in np.array_split(rows, 5) * 10 if streamed else ():
            rbm.partial_fit(batch)
        return rbm if streamed else rbm.fit(rows)

    clean, dirty = fitted(X), fitted(np.vstack([X, np.full(X.shape[1], -9999)]))
    assert dirty.feature_range_.min() >= 0
    scores = [accuracy(rbm.transform(X), y, scale=True) for rbm in (clean, dirty)]
    assert scores[1] >= scores[0] - 0.02


def test_an_rbm_ignores_a_column_that_varies_by_rounding():
    x, noise = [0, 1, 2, 3, 10, 11, 12, 13], 10 * np.array([0.1 + 0.2, 0.3] * 4)
    noisy, clean = np.c_[x, noise], np.c_[x, np.full(8, 3)]
    assert np.ptp(noise) > 0
    assert_allclose(*(RBM(4, random_state=0).fit_transform(X) for X in (noisy, clean)))


def test_each_partial_fit_of_an_rbm_is_an_epoch_of_fit():
    X = np.random.default_rng(0).random((403, 20)) < 0.3
    streamed = RBM(8, random_state=0)
    for epochs in 1, 2:
        whole = RBM(8, n_iter=epochs, random_state=0).fit(X)
        assert_allclose(streamed.partial_fit(X).components_, whole.components_, atol=1e-12)


def graded_memory(n, n_cues):
    rng = np.random.default_rng(0)
    patterns = rng.choice([-1.0, 1.0], (3, n))
    return ContinuousHopfield(patterns.T @ patterns / n), rng.uniform(-1, 1, (n_cues, n))


def test_graded_recall_is_safe_in_threads():
    network, cues = graded_memory(40, 12)
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(network.recall, cues)), network.recall(cues))


@pytest.mark.parametrize("stiff", [False, True])
def test_graded_recall_keeps_no_memory(stiff):
    network, cues = graded_memory(150, 6)
    if stiff:
        network = ContinuousHopfield(-np.eye(150), 0.5, gain=1e5)
        cues = np.full(cues.shape, -0.4)
    network.recall(cues[0], 1)
    gc.disable()
    tracemalloc.start()
    try:
        network.recall(cues, 1)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < 8 * 150**2
