"""Fuzzy ART and ARTMAP against the literal search, and their scaling."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris

from fastnn import ARTMAP, FuzzyART, find_vigilance
from tests.reference import resonance as reference

CHOICE = 2.0**-10


def grid(n_rows, width, seed=0):
    """Eighths, whose sums are exact in float32, so that ties are common and are real."""
    rng = np.random.default_rng(seed)
    return rng.integers(9, size=(n_rows, width)) / 8, rng.integers(3, size=n_rows)


def assert_literal(kind, X, y, held, vigilance, rate=1, limit=None, epochs=1):
    model = kind(vigilance, choice=CHOICE, learning_rate=rate, feature_range=(0, 1))
    model.set_params(max_categories=limit, max_iter=epochs).fit(held, y)
    y = y if kind is ARTMAP else None
    labels, templates, classes = reference.fuzzy_art(X, y, vigilance, CHOICE, rate, limit, epochs)
    assert model.labels_.tolist() == labels
    assert_array_equal(model.templates_, templates)
    new, least = grid(8, X.shape[1], 1000)[0], vigilance if y is None else 0
    found = [reference.fuzzy_category(x, templates, least, CHOICE) for x in np.c_[new, 1 - new]]
    assert model.predict(new).tolist() == (found if y is None else [classes[j] for j in found])
    return model


@pytest.mark.parametrize("kind", [FuzzyART, ARTMAP])
@given(
    width=st.sampled_from([1, 2, 3, 8, 17, 33]),
    vigilance=st.integers(0, 10).map(lambda tenths: tenths / 10),
    limit=st.none() | st.integers(1, 8),
    epochs=st.sampled_from([1, 3]),
    container=st.sampled_from([np.array, sparse.csr_array]),
    seed=st.integers(0, 999),
)
def test_it_equals_freeze_and_retry(
    isa, dtype, kind, width, vigilance, limit, epochs, container, seed
):
    X, y = grid(40, width, seed)
    assert_literal(kind, X, y, container(X.astype(dtype)), vigilance, 1, limit, epochs)


@pytest.mark.parametrize("kind", [FuzzyART, ARTMAP])
def test_many_categories_and_slow_learning(isa, dtype, kind):
    X, y = grid(750, 7)
    assert assert_literal(kind, X, y, X.astype(dtype), 0.92, 0.5).n_categories_ > 512


@pytest.mark.parametrize("rate", [1, 0.5])
def test_stable_labels_equal_predict(dtype, rate):
    X = np.random.default_rng(0).normal(size=(300, 5)).astype(dtype)
    model = FuzzyART(0.8, learning_rate=rate).fit(X)
    assert model.stop_reason_ == "stable"
    assert_array_equal(model.predict(X), model.labels_)
    assert model.match(X).min() >= 0.8


def test_full_vigilance_gives_each_distinct_row_a_category(isa, dtype):
    X = np.random.default_rng(0).normal(size=(100, 19)).astype(dtype)
    model = FuzzyART(1).fit(np.vstack([X, X]))
    assert model.labels_.tolist() == model.predict(X).tolist() * 2 == [*range(100)] * 2


def test_boxes_are_in_raw_units_and_far_rows_fit_none():
    model = FuzzyART(0.8).fit([[0, 100], [1, 110], [9, 200], [10, 190]])
    assert_allclose(model.boxes_, [[[0, 100], [1, 110]], [[9, 190], [10, 200]]])
    assert model.predict([[0.5, 105], [5, 150], [1e30, 105]]).tolist() == [0, -1, -1]
    assert find_vigilance(model, [[0], [1], [10]], 3) > 0.9


@pytest.mark.parametrize("kind", [FuzzyART, ARTMAP])
def test_a_stream_with_a_given_range_equals_a_single_pass(dtype, kind):
    X, y = grid(300, 4)
    X, ends = (X * [1, 3, 7, 11]).astype(dtype), ([0] * 4, [1, 3, 7, 9])
    model, extra = kind(0.8, feature_range=ends), {"classes": [0, 1, 2]} if kind is ARTMAP else {}
    for batch in np.split(np.arange(300), [1, 2, 100]):
        model.partial_fit(X[batch], y[batch], **extra)
    whole = kind(0.8, feature_range=ends, max_iter=1).fit(X, y)
    assert_array_equal(model.templates_, whole.templates_)


def test_boxes_stay_in_place_as_a_stream_widens(dtype):
    X = np.random.default_rng(0).random((60, 3)).astype(dtype)
    X[:, 2] = 5
    model = ARTMAP(0.8).partial_fit(X, X[:, 0] > 0.5, classes=[0, 1, 2])
    boxes = model.boxes_
    for far in 10, -30, 100:
        model.partial_fit(np.full((1, 3), far, dtype), [2])
        assert_allclose(model.boxes_[: len(boxes)], boxes, atol=1e-4)
    assert model.predict([[0.1, 0.5, 5], [0.9, 0.5, 5], [99, 99, 99]]).tolist() == [0, 1, 2]


def test_a_stream_may_start_with_one_row():
    model = FuzzyART(0.8)
    labels = [model.partial_fit([[x]]).labels_[0] for x in (5, 15, 6, -5, 14)]
    assert labels == [0, 1, 0, 2, 1]
    assert_allclose(model.boxes_[..., 0], [[5, 6], [14, 15], [-5, -5]])


def test_artmap_learns_every_row_but_a_contradiction(dtype):
    X, y = np.random.default_rng(0).normal(size=(200, 3)).astype(dtype), grid(200, 1)[1]
    model = ARTMAP(0).fit(X, y)
    assert (model.stop_reason_, model.score(X, y)) == ("stable", 1)
    assert_array_equal(model.category_classes_[model.labels_], y)
    model = ARTMAP().fit([[0], [1], [0]], list("abb"))
    assert (model.stop_reason_, model.labels_.tolist()) == ("stable", [0, 1, -1])
    assert model.predict([[-50], [50]]).tolist() == ["a", "b"]


@pytest.mark.parametrize("ends", [(1, 0), (0, 1, 2), ([0] * 3, [1] * 3), (0, np.nan), (0, np.inf)])
def test_a_bad_range_is_refused(ends):
    with pytest.raises(ValueError, match="feature_range"):
        FuzzyART(feature_range=ends).fit([[0, 1], [1, 0]])


@pytest.mark.parametrize("width", [1, 4, 100])
def test_a_stream_at_full_vigilance_knows_its_rows_after_rescaling(dtype, width):
    X, model = np.random.default_rng(0).normal(size=(100, width)).astype(dtype), FuzzyART(1)
    for batch in np.split(X, 20):
        model.partial_fit(batch)
    assert_array_equal(model.predict(X), np.arange(100))
    assert model.partial_fit(X).n_categories_ == 100


@pytest.mark.parametrize("kind", [FuzzyART, ARTMAP])
@pytest.mark.parametrize("batches", [1, 30])
def test_constant_columns_have_no_say(dtype, kind, batches):
    X, y = load_iris(return_X_y=True)
    tidy, padded = X.astype(dtype), np.insert(X, [0, 2, 2, 4], 7, axis=1).astype(dtype)
    extra, models = {"classes": [0, 1, 2]} if kind is ARTMAP else {}, (kind(), kind())
    for model, rows in zip(models, (tidy, padded), strict=True):
        for batch in np.split(np.arange(150), batches):
            model.partial_fit(rows[batch], y[batch], **extra)
    assert_array_equal(models[0].labels_, models[1].labels_)
    assert_array_equal(models[0].matches_, models[1].matches_)
    assert_array_equal(models[0].predict(tidy), models[1].predict(padded))
    assert (models[1].boxes_[..., 0] == 7).all()


def test_a_column_counts_once_it_varies():
    model = FuzzyART(0.8).partial_fit([[0, 5], [1, 5], [10, 5]])
    assert_allclose(model.matches_, [1, 0.9, 1])
    assert model.partial_fit([[0, 6], [1, 5]]).labels_.tolist() == [2, 0]
    assert FuzzyART().fit(np.ones((3, 2))).labels_.tolist() == [0, 0, 0]


def test_a_stream_that_widens_with_every_row_knows_them_all(dtype):
    X, model = np.cumsum(np.random.default_rng(0).random((1500, 3)), 0).astype(dtype), FuzzyART(1)
    for row in X:
        model.partial_fit([row])
    assert_array_equal(model.predict(X), np.arange(1500))
