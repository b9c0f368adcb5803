"""Counter-propagation with `target_weight`: a plain map on rows joined to their targets."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone

from fastnn import SOM, CounterPropagationClassifier, CounterPropagationRegressor
from fastnn.prototypes import supervised_map


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(supervised_map, "JOINED_VALUES", 0)
    monkeypatch.setattr(supervised_map, "LEAST_JOINED_ROWS", 37)


def slope(n_rows, n_features=8, seed=0):
    """A target that follows one direction among many."""
    X = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    return X, X[:, 0] + X[:, 1]


def joined_by_hand(X, Y, W, share, weights):
    """The rows, the first units and the feature weights of the plain map that does the same."""
    spreads = [np.trace(np.atleast_2d(np.cov(A.T, aweights=weights, ddof=0))) for A in (X, Y)]
    factors = np.repeat([1 - share, share * spreads[0] / spreads[1]], [X.shape[1], Y.shape[1]])
    won = (cdist(X, W).argmin(axis=1) == np.arange(len(W))[:, None]) * weights
    return np.c_[X, Y], np.c_[W, won @ Y / won.sum(axis=1, keepdims=True)], factors


@pytest.mark.usefixtures("isa", "small_chunks")
@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_it_is_the_plain_map_on_joined_rows(dtype, close, algorithm, labelled, layout):
    X, y = slope(100, 3)
    X, weights = X.astype(dtype), np.random.default_rng(0).uniform(0.5, 2, len(X))
    y = np.digitize(y, [-1, 1]) if labelled else y
    Y, W = np.eye(3)[y] if labelled else y[:, None], X[:6]
    rows, first, factors = joined_by_hand(X, Y, W, 0.4, weights)
    settings = {"algorithm": algorithm, "radius": (1.5, 0.5), "max_iter": 3, "random_state": 0}
    plain = SOM((2, 3), init=first, feature_weights=factors, **settings)
    plain.fit(rows.astype(dtype), sample_weight=weights)
    kind = CounterPropagationClassifier if labelled else CounterPropagationRegressor
    model = kind((2, 3), target_weight=0.4, init=W, standardize=False, **settings)
    close(model.fit(layout(X), y, weights).weights_, plain.weights_[..., :3])


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    "settings",
    [{}, {"algorithm": "online"}, {"joint": True}, {"metric": "manhattan"}, {"target_weight": 1}],
)
def test_the_targets_help_to_place_the_map(settings):
    (X, y), new = slope(400), slope(400, seed=1)
    model = CounterPropagationRegressor((4, 4), target_weight=0.5, random_state=0)
    model.set_params(**settings).fit(X, y)
    plain = clone(model).set_params(target_weight=0).fit(X, y)
    assert model.weights_.shape == plain.weights_.shape
    assert model.score(*new) > plain.score(*new) + 0.1


def test_the_targets_unit_does_not_matter():
    X, y = slope(200)
    model = CounterPropagationRegressor((4, 4), target_weight=0.5)
    assert_allclose(clone(model).fit(X, 1e6 * y + 5).weights_, model.fit(X, y).weights_)


def test_missing_and_wild_values_do_little_harm():
    (X, y), new = slope(400), slope(400, seed=1)
    model = CounterPropagationClassifier((4, 4), target_weight=0.5)
    clean = model.fit(X, y > 0).score(new[0], new[1] > 0)
    X[::7, 2], X[3], X[5, 4] = np.nan, np.nan, 1e30
    assert model.fit(X, y > 0).score(new[0], new[1] > 0) > clean - 0.05


def test_prediction_uses_the_features_alone():
    X, y = slope(200)
    model = CounterPropagationRegressor(9, target_weight=0.5, standardize=False).fit(X, y)
    assert_array_equal(
        model.predict(X), model.output_weights_[cdist(X, model.weights_).argmin(1), 0]
    )


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_the_rows_are_not_copied_whole(algorithm):
    X, y = slope(100_000, 50)
    model = CounterPropagationClassifier((2, 2), target_weight=0.5, algorithm=algorithm, max_iter=1)
    tracemalloc.start()
    try:
        model.fit(X, y > 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_the_cosine_is_refused():
    with pytest.raises(ValueError, match="target_weight needs"):
        CounterPropagationRegressor(target_weight=0.5, metric="cosine").fit(*slope(50))
