"""Default schedules cope with poor starts, and with streams of any length and order."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score

from fastnn import LVQ, SOM, CompetitiveLearning

SQUARE = np.random.default_rng(0).random((1000, 2))
DIGITS, DIGIT = load_digits(return_X_y=True)


def streamed(model, X, size):
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size])
    return model


def twisted(som):
    """Whether a part of a sheet in the plane lies face down."""
    W = som.weights_
    u, v = W[1:, :-1] - W[:-1, :-1], W[:-1, 1:] - W[:-1, :-1]
    return 0.05 < (u[..., 0] * v[..., 1] > u[..., 1] * v[..., 0]).mean() < 0.95


@pytest.mark.parametrize("kind", ["gaussian", "bubble", "mexican_hat"])
@pytest.mark.parametrize("init", ["sample", "random"])
def test_the_batch_rule_untwists_a_disordered_start(kind, init):
    som = SOM((10, 10), "rectangular", neighborhood=kind, init=init)
    assert not any(twisted(som.set_params(random_state=seed).fit(SQUARE)) for seed in range(8))


@pytest.mark.parametrize("init", ["sample", "random"])
def test_the_few_epochs_of_large_data_leave_no_twist(init):
    som, X = (
        SOM((10, 10), "rectangular", neighborhood="bubble", init=init),
        np.tile(SQUARE, (20, 1)),
    )
    assert not any(twisted(som.set_params(random_state=seed).fit(X)) for seed in range(12))


@pytest.mark.parametrize("shape", [(2, 2), (6, 14)])
def test_a_wide_bubble_does_not_merge_the_units(shape):
    som = SOM(shape, "rectangular", neighborhood="bubble", random_state=0)
    error = som.fit(SQUARE).quantization_error(SQUARE)
    assert som.set_params(init="sample").fit(SQUARE).quantization_error(SQUARE) < 1.1 * error


@pytest.mark.parametrize(("passes", "error"), [(1, 21.8), (30, 19.5)])
def test_a_stream_gives_a_good_map_whenever_it_stops(passes, error):
    som = streamed(SOM(random_state=0), np.tile(DIGITS, (passes, 1)), 100 * passes)
    assert som.quantization_error(DIGITS) < error  # the mean row alone gives 34.5
    assert som.topographic_error(DIGITS) < 0.15


@pytest.mark.parametrize("kind", ["gaussian", "bubble", "mexican_hat"])
def test_a_stream_that_starts_from_one_row_is_put_in_order(kind):
    for seed in range(5):
        som = SOM((10, 10), "rectangular", neighborhood=kind, random_state=seed)
        som.partial_fit(SQUARE[[seed]]).partial_fit(np.tile(SQUARE, (3, 1)))
        assert not twisted(som)
        assert som.quantization_error(SQUARE) < 0.055


def test_short_streams_suit_the_layers_without_a_grid():
    layer = streamed(CompetitiveLearning(10, random_state=0), DIGITS, 100)
    assert layer.quantization_error(DIGITS) < 26.5  # 24.9 by fit
    lvq = LVQ(standardize=False, random_state=0)
    for batch in np.array_split(np.arange(0, len(DIGITS), 2), 9):
        lvq.partial_fit(DIGITS[batch], DIGIT[batch], range(10))
    assert lvq.score(DIGITS[1::2], DIGIT[1::2]) > 0.92


@pytest.mark.parametrize(("by_class", "least"), [(False, 0.95), (True, 0.9)])
def test_a_stream_of_clusters(by_class, least):
    """Sorted by class, MiniBatchKMeans gets 0.63."""
    scores = []
    for seed in range(5):
        X, y = make_blobs(3000, 5, centers=8, cluster_std=0.7, random_state=seed)
        rows = X[np.argsort(y, kind="stable")] if by_class else X
        layer = streamed(CompetitiveLearning(8, random_state=seed), rows, 50)
        scores.append(adjusted_rand_score(y, layer.predict(X)))
    assert np.mean(scores) > least


@pytest.mark.parametrize("n_units", [30, 100])
@pytest.mark.parametrize("offset", [3, 100, 1e4])
def test_no_unit_stays_dead(n_units, offset):
    layer = CompetitiveLearning(n_units, random_state=0)
    error = layer.fit(SQUARE).quantization_error(SQUARE)
    layer.set_params(init=np.random.default_rng(0).normal(size=(n_units, 2)) + offset).fit(SQUARE)
    assert len(set(layer.labels_)) == n_units
    assert layer.quantization_error(SQUARE) < 1.05 * error
