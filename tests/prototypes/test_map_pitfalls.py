"""The batch rule against its reference, and faults that users met in other map libraries."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import SOM, CompetitiveLearning, HierarchicalSOM
from tests.reference import prototypes as reference

X = np.random.default_rng(0).normal(size=(150, 3))
KINDS = ["gaussian", "bubble", "mexican_hat"]


def map_of(weights, **settings):
    som = SOM(init=weights, max_iter=1, **settings).fit(weights.reshape(-1, weights.shape[-1]))
    som.weights_ = weights
    return som


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("shape", [(7,), (1, 5), (4, 1), (2, 2), (6, 5), (3, 4, 3)])
def test_batch_epoch(kind, topology, toroidal, shape):
    rng = np.random.default_rng(1)
    first = rng.normal(size=(np.prod(shape), 3))
    squared = reference.grid_squared_distances(shape, topology == "hexagonal", toroidal)
    lobe = 1 / sum(n > 1 for n in shape)
    gappy = np.where(np.eye(3)[rng.integers(3, size=150)] * (X[:, :1] > 0), np.nan, X)
    som = SOM(shape, topology=topology, toroidal=toroidal, neighborhood=kind, init=first)
    for rows, weights in [(X, np.ones(150)), (gappy, rng.integers(4, size=150) / 2)]:
        for radius in (0.6, 1, 2.3, 20):
            som.set_params(radius=(radius, radius), max_iter=1).fit(rows, sample_weight=weights)
            expected = reference.batch_map(rows, first, weights, squared, kind, radius, lobe)
            assert_allclose(som.weights_.reshape(-1, 3), expected, atol=1e-9)


@pytest.mark.parametrize("row", [2, 3])
def test_an_inner_hexagon_has_six_neighbours(row):
    weights = np.zeros((6, 6, 1))
    weights[row, 3] = 1
    som = map_of(weights)
    beside = np.isclose(np.linalg.norm(som.positions_ - som.positions_[row, 3], axis=-1), 1)
    assert beside.sum() == 6
    assert_allclose(som.u_matrix(), beside / 6 + weights[..., 0])


@pytest.mark.parametrize("shape", [(11, 7), (7, 11), (1, 5), (5,), (2, 3, 4), (1, 1)])
def test_coordinates_index_the_winner(shape):
    som = SOM(shape).fit(X)
    index = tuple(som.coordinates(X).T)
    assert_allclose(np.linalg.norm(X - som.weights_[index], axis=1), som.transform(X).min(axis=1))
    assert som.u_matrix().shape == som.hits(X).shape == som.unit_means(X, X[:, 0]).shape == shape
    assert_array_equal(som.hits(X)[index], np.bincount(som.labels_)[som.labels_])
    assert 0 <= som.topographic_error(X) <= (0.3 if som.weights_.size > 15 else 1)
    assert som.topographic_error(X) == 0 or shape != (1, 1)


def test_the_u_matrix_crosses_the_edges_of_a_torus():
    weights, expected = np.zeros((4, 6, 1)), np.zeros((4, 6))
    weights[0, 0] = expected[0, 0] = 4
    expected[[0, 0, 1, 3], [1, 5, 0, 0]] = 1
    assert_allclose(map_of(weights, topology="rectangular", toroidal=True).u_matrix(), expected)


@pytest.mark.parametrize("toroidal", [False, True])
def test_the_topographic_error_crosses_the_edges_of_a_torus(toroidal):
    som = map_of(np.array([[0.0], [5], [9], [1]]), toroidal=toroidal)
    assert som.topographic_error([[0.4]]) == (not toroidal)


def test_the_pca_start_spans_the_main_directions():
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    rows = 100 + rng.normal(size=(2000, 5)) * [10, 3, 1, 0.1, 0] @ axes
    som = SOM((5, 8), algorithm="online", learning_rate=0, n_steps=1)
    offsets = (som.fit(rows).weights_.reshape(-1, 5) - rows.mean(axis=0)) @ axes.T
    assert_allclose(offsets.mean(axis=0), 0, atol=1e-9)
    assert_allclose(offsets.std(axis=0), [10, 3, 0, 0, 0], rtol=0.1, atol=0.1)
    assert_allclose(SOM((2, 3)).fit(rows[:1]).weights_, np.broadcast_to(rows[0], (2, 3, 5)))


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("radius", [0.5, 1e-30, 0])
def test_the_winner_learns_at_any_radius(algorithm, kind, radius):
    first = np.arange(30.0)[:, None] * 10
    som = SOM(init=first, radius=radius, neighborhood=kind, algorithm=algorithm, max_iter=40)
    som.fit([[1.0]])
    assert_allclose(som.weights_[0], 1, atol=0.01)
    assert_allclose(som.weights_[10:], first[10:])


def test_a_large_map_needs_no_table_of_rows_by_units():
    rows = np.random.default_rng(0).random((50_000, 2), np.float32)
    tracemalloc.start()
    try:
        som = SOM((115, 115), max_iter=1).fit(rows)
        som.quantization_error(rows), som.topographic_error(rows), som.u_matrix()
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


def test_the_quantization_error_is_not_squared():
    assert map_of(np.zeros((1, 2))).quantization_error([[3, 4], [0, 1]]) == pytest.approx(3)


@pytest.mark.parametrize(
    "model",
    [SOM(max_iter=1), SOM(algorithm="online", n_steps=9), CompetitiveLearning(), HierarchicalSOM()],
)
def test_labels_are_the_predictions(model):
    assert_array_equal(model.fit(X).labels_, model.predict(X))


def test_a_close_call_in_float32():
    assert map_of(np.float32([[10000], [10000.5]])).predict(np.float32([[10000.4]])) == 1
