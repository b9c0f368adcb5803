"""Maps of values that each have a standard error."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

from fastnn import SOM
from tests.reference import prototypes as reference


def catalogue(n_rows=300, n_features=5, dtype=np.float64):
    """Rows, and errors of many sizes. Some of each are missing, and all of row 3."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features)).astype(dtype)
    errors = rng.lognormal(-1, 1, X.shape).astype(dtype)
    for array, mark in (X, np.nan), (errors, np.nan), (errors, np.inf):
        array[rng.random(X.shape) < 0.04] = mark
    errors[3] = np.inf
    return X, errors


def map_of(weights, **settings):
    som = SOM(len(weights), init=weights, max_iter=1, **settings).fit(weights)
    som.weights_ = weights
    return som


@pytest.mark.parametrize(("n_units", "n_features"), [(1, 2), (7, 1), (70, 5), (33, 150)])
def test_winners_and_memberships(isa, dtype, close, n_units, n_features):
    X, errors = catalogue(200, n_features, dtype)
    rng = np.random.default_rng(1)
    W, factors = rng.normal(size=(n_units, n_features)).astype(dtype), rng.random(n_features)
    som = map_of(W, feature_weights=factors, standardize=True)
    squares = reference.chi_squared(X, errors, W, factors)
    assert_array_equal(som.predict(X, errors), reference.ranking(squares)[0])
    shares = som.memberships(X, errors)
    assert shares.dtype == dtype
    close(shares, reference.soft_winners(squares), slack=100)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_near_ties_are_exact_and_ties_go_to_the_lowest(isa, scale):
    X, errors = catalogue()
    rng = np.random.default_rng(1)
    W = np.tile(rng.normal(size=(9, 5)), (3, 1))
    W[9:18] += rng.normal(0, 1e-7, (9, 5))
    X, W, errors = (X + 1000) * scale, (W + 1000) * scale, errors * scale
    expected = reference.ranking(reference.chi_squared(X, errors, W))[0]
    assert_array_equal(map_of(W).predict(X, errors), expected)


def test_an_epoch_is_the_inverse_variance_mean(isa, dtype, close):
    X, errors = catalogue(dtype=dtype)
    rng = np.random.default_rng(1)
    W, weights = rng.normal(size=(12, 5)).astype(dtype), rng.integers(0, 4, len(X))
    som = SOM((3, 4), init=W, radius=(1, 1), max_iter=1).fit(X, None, weights, errors)
    closeness = np.exp(-cdist(*[som.positions_.reshape(12, 2)] * 2, "sqeuclidean") / 2)
    expected = reference.inverse_variance_epoch(X, errors, W, closeness, weights)
    close(som.weights_.reshape(12, 5), expected)
    assert_array_equal(som.labels_, som.predict(X, errors))


def test_equal_errors_change_nothing_and_unknown_ones_are_gaps():
    X, errors = catalogue()
    known, som = np.isfinite(errors), SOM((4, 5), random_state=0)
    expected = som.fit(np.where(known, X, np.nan)).weights_
    som.fit(np.where(known, X, -99), errors=np.where(known, 7, errors))
    assert_allclose(som.weights_, expected, atol=1e-9)


@pytest.mark.parametrize("standardize", [False, True])
def test_noisy_values_do_not_bend_the_map(standardize):
    rng = np.random.default_rng(0)
    true = rng.random((2000, 2)) @ rng.normal(size=(2, 8))
    errors = np.where(rng.random(true.shape) < 0.3, 100, 0.02)
    X = rng.normal(true, errors)
    som = SOM((8, 8), standardize=standardize, random_state=0)
    best = som.fit(true).quantization_error(true) / som.u_matrix().mean()
    assert som.fit(X, errors=errors).quantization_error(true) / som.u_matrix().mean() < 1.2 * best
    assert som.topographic_error(true) < 0.1


def test_every_form_of_the_data_gives_one_answer():
    da = pytest.importorskip("dask.array")
    X, errors = catalogue(3000)
    X, som = np.nan_to_num(X), SOM((30, 30), max_iter=3, random_state=0, n_threads=1)
    weights, labels = som.fit(X, errors=errors).weights_, som.labels_
    assert_array_equal(som.set_params(n_threads=3).fit(X, errors=errors).weights_, weights)
    for form in sparse.csr_array, pd.DataFrame, lambda rows: da.from_array(rows, (700, 2)):
        given = errors if form is sparse.csr_array else form(errors)
        assert_allclose(som.fit(form(X), errors=given).weights_, weights, atol=1e-9)
        assert_array_equal(som.labels_, labels)
        assert_array_equal(som.predict(form(X), given), labels)
    for few in 2, [1, 2, 3, 4, 5], errors[:, :1]:
        assert_array_equal(som.predict(X, few), som.predict(X, np.ones(X.shape) * few))


@pytest.mark.parametrize(
    ("settings", "errors", "message"),
    [
        ({}, [1, 0], "errors positive, but row 0, column 1"),
        ({}, -1, "errors positive"),
        ({}, [1, 1, 1], r"errors has shape \(3,\)"),
        ({}, [1, np.inf], "Column 1"),
        ({}, pd.DataFrame(np.ones((9, 2)), columns=["b", "a"]), "same order"),
        ({"metric": "cosine"}, 1, "euclidean"),
        ({"algorithm": "online"}, 1, "batch"),
    ],
)
def test_mistakes_are_named(settings, errors, message):
    X, som = pd.DataFrame(np.arange(18.0).reshape(9, 2), columns=["a", "b"]), SOM(2, **settings)
    with pytest.raises(ValueError, match=message):
        som.fit(X, errors=errors)
    assert not hasattr(som, "weights_")


def test_a_frame_may_hold_infinity_where_its_error_marks_it_missing():
    X, errors = catalogue()
    X[0, 0], errors[0, 0] = np.inf, np.nan
    frame = pd.DataFrame(X, columns=list("abcde"))
    expected, som = (SOM(6, random_state=0).fit(each, errors=errors) for each in (X, frame))
    assert_array_equal(som.weights_, expected.weights_)
    assert_array_equal(som.predict(frame, errors=errors), expected.labels_)
    with pytest.raises(ValueError, match="row 0, column 0 is inf"):
        som.predict(frame, errors=1)
    with pytest.raises(ValueError, match="feature names"):
        som.predict(frame[list("edcba")], errors=errors)
