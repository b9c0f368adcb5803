"""ART1 against the freeze-and-retry search, its pitfalls and its features."""

import tracemalloc
import warnings
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastnn import ART1, ARTMAP, find_vigilance
from tests.reference import resonance as reference


def bits(*rows):
    return np.array([[bit == "1" for bit in row] for row in rows])


def noisy(n_rows, width, density=0.3, noise=0.05, seed=0):
    rng = np.random.default_rng(seed)
    sources = rng.random((5, width)) < density
    return sources[rng.integers(5, size=n_rows)] ^ (rng.random((n_rows, width)) < noise)


@pytest.mark.parametrize("width", [1, 5, 25, 63, 64, 65, 511, 512, 513])
@given(
    vigilance=st.sampled_from([0, 1]) | st.fractions(0, 1, max_denominator=12),
    density=st.sampled_from([0.02, 0.3, 0.9]),
    noise=st.sampled_from([0.003, 0.05, 0.3]),
    limit=st.none() | st.integers(1, 8),
    max_iter=st.sampled_from([1, 100]),
    container=st.sampled_from([np.array, sparse.csr_array]),
    seed=st.integers(0, 999),
)
def test_it_equals_freeze_and_retry(
    isa, width, vigilance, density, noise, limit, max_iter, container, seed
):
    X, new = np.split(noisy(36, width, density, noise, seed), [28])
    model = ART1(float(vigilance), max_categories=limit, max_iter=max_iter).fit(container(X))
    labels, templates, epochs = reference.art1(X, vigilance, limit, max_iter)
    assert (model.labels_.tolist(), model.n_iter_) == (labels, epochs)
    assert reference.as_integers(model.templates_) == templates
    expected = [
        reference.art1_category(x, templates, vigilance) for x in reference.as_integers(new)
    ]
    assert model.predict(container(new)).tolist() == expected
    if max_iter > 1:
        assert model.predict(X).tolist() == labels


@cache
def crowded(limit):
    X = np.random.default_rng(0).random((640, 70)) < 0.2
    X[580::2] = X[520:580:2] & (np.arange(70) % 9 > 0)
    return X, reference.art1(X, Fraction(3, 4), limit, max_iter=1)


@pytest.mark.parametrize("limit", [None, 512])
def test_more_categories_than_one_block_holds(isa, limit):
    X, (labels, templates, _) = crowded(limit)
    assert len(templates) == limit or max(labels[580::2]) > 512
    for rows in X, sparse.csr_array(X):
        model = ART1(0.75, max_categories=limit, max_iter=1).fit(rows)
        assert model.labels_.tolist() == labels
        assert reference.as_integers(model.templates_) == templates
    expected = [reference.art1_category(x, templates, 0.75) for x in reference.as_integers(X[-9:])]
    assert model.predict(X[-9:]).tolist() == expected


def test_rounding_does_not_decide(isa):
    X = np.arange(200) < np.array([[7], [25]])
    assert ART1(0.28).fit(X).labels_.tolist() == [0, 0]
    assert ART1(np.nextafter(0.28, 1)).fit(X).labels_.tolist() == [0, 1]


def test_predict_learns_nothing():
    model = ART1().fit(bits("1110"))
    assert model.predict(bits("1100", "1100", "0001")).tolist() == [0, 0, -1]
    assert_array_equal(model.templates_, bits("1110"))


@pytest.mark.parametrize("vigilance", [0, 0.5, 1])
def test_an_empty_row_teaches_nothing(vigilance):
    model = ART1(vigilance).fit(bits("1100", "0000"))
    assert model.labels_.tolist() == [0, -1]
    assert_array_equal(model.templates_, bits("1100"))
    blank = ART1(vigilance).fit(bits("0000"))
    assert blank.templates_.shape == (0, 4)
    assert blank.predict(bits("1100")).tolist() == [-1]


def test_a_repeated_row_with_one_bit_makes_one_category():
    assert ART1(0.5).fit(bits("10000000", "10000000")).n_categories_ == 1


def test_weights_and_matches():
    model = ART1(0.5, max_iter=1).fit(bits("111000", "110100"))
    assert_allclose(model.bottom_up_weights_, [[0.4, 0.4, 0, 0, 0, 0]])
    assert_allclose(model.matches_, [1, 2 / 3])
    assert_allclose(model.match(bits("110011", "000011")), [0.5, 0])


def test_a_stream_equals_a_single_pass():
    X, model = noisy(900, 130), ART1(0.9)
    labels = [model.partial_fit(batch).labels_ for batch in np.split(X, [1, 2, 300, 800])]
    whole = ART1(0.9, max_iter=1).fit(X)
    assert_array_equal(np.concatenate(labels), whole.labels_)
    assert_array_equal(model.templates_, whole.templates_)


def test_only_an_unfinished_run_of_epochs_warns():
    with warnings.catch_warnings(action="error"):
        ART1(max_iter=1).fit(noisy(300, 40))
        assert ART1().fit(noisy(300, 40)).stop_reason_ == "stable"
    with pytest.warns(ConvergenceWarning):
        ART1(max_iter=2).fit(noisy(300, 40))


@pytest.mark.parametrize("kind", [np.uint8, int, np.float32, float])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_other_values_need_a_threshold(kind, container):
    X = noisy(30, 70)
    expected, counts = ART1().fit(X).labels_, container(np.where(X, 3, 1).astype(kind))
    assert_array_equal(ART1().fit(container(X.astype(kind))).labels_, expected)
    assert_array_equal(ART1(binarize=1).fit(counts).labels_, expected)
    with pytest.raises(ValueError, match=r"contains 3.*binarize"):
        ART1().fit(counts)


def test_stored_zeros_and_unsorted_indices_are_read_and_left_alone():
    X = sparse.csr_array(([1, 0, 1], [3, 1, 0], [0, 3]), (1, 4))
    assert_array_equal(ART1().fit(X).templates_, bits("1001"))
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 0, 1], [3, 1, 0])


@pytest.mark.parametrize("binarize", [None, 0.5])
def test_sparse_rows_are_not_expanded(binarize):
    X = sparse.csr_array(noisy(50, 2048, 0.02, 0.001))[np.arange(20_000) % 50]
    tracemalloc.start()
    try:
        ART1(binarize=binarize).fit(X).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20_000 * 2048 / 4


def test_find_vigilance():
    X, model = noisy(200, 300, noise=0.002), ART1(0.123)
    assert ART1(find_vigilance(model, X, 5)).fit(X).n_categories_ == 5
    assert vars(model) == vars(ART1(0.123))
    with pytest.raises((TypeError, ValueError), match="ART1 or a FuzzyART"):
        find_vigilance(ARTMAP(), X, 5)


def test_find_vigilance_comes_near_a_number_that_is_out_of_reach():
    X = noisy(200, 100)
    fewest, found = (ART1(v).fit(X).n_categories_ for v in (0, find_vigilance(ART1(), X, 1)))
    assert 3 < found <= fewest
