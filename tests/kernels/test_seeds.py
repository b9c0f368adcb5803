import numpy as np
import pytest
from scipy import sparse

from fastnn._core._kernels.rows import Rows
from fastnn.prototypes._kernels.codebook import Codebook
from fastnn.prototypes._kernels.seeds import Points, row_hashes
from fastnn.prototypes.starts import kmeans_plus_plus
from tests.reference import prototypes as reference

pytestmark = pytest.mark.usefixtures("isa")


def error(X, weights, units):
    return weights @ reference.distances(X, units).min(axis=1) ** 2


@pytest.mark.parametrize("factors", [None, np.array([4, 0.3])])
def test_rows_are_drawn_by_weight_and_squared_distance(dtype, factors):
    X, weights = np.zeros((150, 2), dtype), np.zeros(150)
    used = [0, 63, 64, 149]
    X[used], weights[used] = [[0, 0], [1, 0], [0, 3], [2, 2]], [1, 0.5, 0.2, 0.7]
    chances = weights * reference.distances(X, X, feature_weights=factors) ** 2
    expected = (weights / weights.sum())[:, None] * chances / chances.sum(axis=1, keepdims=True)
    points, seen = Points(Codebook(X, "euclidean", factors), weights, 0), np.zeros((150, 150))
    for _ in range(4000):
        seen[tuple(points.choose(2, 1))] += 1 / 4000
    np.testing.assert_allclose(seen, expected, atol=0.025)
    assert not seen[expected == 0].any()


@pytest.mark.parametrize("wild", [0, 9.97e36])
def test_each_cluster_gets_a_row_and_no_row_comes_twice(dtype, wild):
    rng = np.random.default_rng(0)
    X = (np.repeat(100 * np.eye(9), 30, axis=0) + rng.normal(size=(270, 9))).astype(dtype)
    X[5, 0] += wild
    assert len({*kmeans_plus_plus(X, np.ones(270), 10, rng).argmax(axis=1)}) == 9
    assert len(kmeans_plus_plus(np.tile(X[:7], (20, 1)), np.ones(140), 10, rng)) == 7


@pytest.mark.parametrize("n_units", [1, 5, 70])
def test_relocating_lowers_the_error_with_each_move(dtype, n_units):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)).astype(dtype), rng.random(300)
    X[:n_units] += 9
    weights[:n_units] = 0
    errors = []
    for attempts in range(12):
        places, winners, lengths = Points(Codebook(X), weights, 0).relocate(n_units, attempts)
        errors.append(error(X, weights, X[places]))
        table = reference.distances(X, X[places])
        np.testing.assert_array_equal(winners, table.argmin(axis=1))
        np.testing.assert_allclose(lengths, table.min(axis=1), rtol=1e-5)
    assert (np.diff(errors) <= 0).all()
    assert errors[-1] < 0.1 * errors[0]


def test_equal_rows_and_no_others_share_a_hash(dtype):
    X = np.random.default_rng(0).integers(-1, 2, (3000, 6)).astype(dtype)
    X[::2] *= -1  # which makes negative zeros
    hashes = row_hashes(Rows(X))
    np.testing.assert_array_equal(hashes, row_hashes(Rows(sparse.csr_array(X))))
    points = np.unique(X + 0, axis=0, return_inverse=True)[1].ravel()
    assert len({*hashes}) == len({*points}) == len({*zip(hashes, points, strict=True)})
