import numpy as np
import pytest
from scipy import sparse

from fastnn._core._kernels.rows import Rows
from fastnn._core.threads import ALONE, team_for
from fastnn.prototypes._kernels import search, tables
from fastnn.prototypes._kernels.codebook import Codebook
from tests.reference import prototypes as reference

pytestmark = pytest.mark.usefixtures("isa")
metrics = pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])


def draw(dtype, n_rows, n_units, n_features):
    A = np.random.default_rng(n_features).normal(size=(n_rows + n_units, n_features)).astype(dtype)
    return A[:n_rows], A[n_rows:]


def check_search(X, W, metric, feature_weights=None, exact=False):
    """With and without the screen. Unless `exact`, float64's own rounding may settle a tie."""
    D = reference.distances(X, W, metric, feature_weights)
    expected, D = reference.ranking(D), np.c_[D, np.full(len(D), np.nan)]
    tolerance = {"rtol": 1e-9, "atol": 1e-20} if metric == "cosine" else {"rtol": 1e-13}
    for n, pairs in [(23, True), (len(X), False), (len(X), True)]:
        book, i = Codebook(W, metric, feature_weights), np.arange(n)
        *found, lengths = search.nearest(book, Rows(X[:n]), ALONE, np.isnan(X).any(), pairs, True)
        for units, best in zip(found[: 1 + pairs], expected[:, :n], strict=False):
            np.testing.assert_array_equal(units < 0, best < 0)
            np.testing.assert_allclose(D[i, units], D[i, best], **tolerance)
            if exact:
                np.testing.assert_array_equal(units, best)
        np.testing.assert_allclose(lengths, D[i, expected[0, :n]], **tolerance)
        assert not pairs or ((found[0] != found[1]) | (found[0] < 0)).all()


@metrics
@pytest.mark.parametrize(
    ("n_units", "n_features"),
    [(1, 3), (2, 1), (7, 2), (131, 5), (65, 15), (16, 16), (49, 17), (13, 128), (7, 129), (5, 261)],
)
def test_sizes(dtype, metric, n_units, n_features):
    X, W = draw(dtype, 301, n_units, n_features)
    X[5] = 0
    check_search(X, W, metric, exact=n_features > 1)


NASTY = {
    "far from zero": lambda A, i: A + 1e4,
    "two distant clusters": lambda A, i: A + np.where(i % 2, 1e5, -1e5),
    "tiny": lambda A, i: A * 1e-20,
    "huge": lambda A, i: A * 1e20,
    "mixed scales": lambda A, i: A * np.logspace(-15, 15, A.shape[1]),
    "stray last": lambda A, i: A * np.where(i == i.max(), 1e30, 1),
    "rows far out": lambda A, i: A * (1e6 if len(A) > 100 else 1),
    "rows that overflow": lambda A, i: A * (1e25 if len(A) > 100 else 1),
    "rows that underflow": lambda A, i: A * (1e-25 if len(A) > 100 else 1),
    "near duplicates": lambda A, i: A[i[:, 0] % 5] + 1e-6 * A,
    "zero units": lambda A, i: A * (i % 9 > 0),
}


@metrics
@pytest.mark.parametrize("kind", NASTY)
def test_nasty_data(dtype, metric, kind):
    for n_features in (3, 19, 130):
        arrays = draw(float, 259, 13 if n_features > 100 else 37, n_features)
        X, W = (NASTY[kind](A, np.arange(len(A))[:, None]).astype(dtype) for A in arrays)
        check_search(X, W, metric)


@metrics
@pytest.mark.parametrize("n_features", [3, 17, 130])
def test_the_first_unit_wins_a_tie(dtype, metric, n_features):
    X, W = draw(dtype, 259, 11, n_features)
    check_search(X, np.tile(W, (3, 1)), metric, exact=True)
    check_search(X, np.tile(W[:1], (9, 1)), metric, exact=True)
    if metric != "cosine":
        check_search(X.round(), W.round(), metric, exact=True)


def test_a_close_call_far_from_zero(dtype):
    X, W = np.full((300, 1), 10000.4, dtype), np.array([[10000], [10000.5]], dtype)
    assert (search.nearest(Codebook(W), Rows(X), ALONE)[0] == 1).all()


@metrics
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("missing", [False, True])
def test_feature_weights_and_missing_values(dtype, close, metric, weighted, missing):
    rng = np.random.default_rng(0)
    X, W = draw(dtype, 301, 37, 19)
    feature_weights = np.r_[0, rng.uniform(0.01, 9, 18)] if weighted else None
    if missing:
        X[rng.random(X.shape) < 0.05] = X[3] = np.nan
    check_search(X, W, metric, feature_weights, exact=True)

    book = Codebook(W, metric, feature_weights)
    D = reference.distances(X, W, metric, feature_weights)
    table = tables.distances(book, Rows(X), ALONE, missing)
    close(np.nan_to_num(table, nan=-1), np.nan_to_num(D, nan=-1))
    runs = tables.distances(book, Rows(X), ALONE, missing, np.array([0, 5, 5, 36, 37]))
    np.testing.assert_array_equal(
        runs, np.c_[table[:, :5].min(1), np.full(301, np.inf), table[:, 5:36].min(1), table[:, 36]]
    )


@metrics
@pytest.mark.parametrize("kind", NASTY)
def test_distances_on_nasty_data(dtype, metric, kind):
    X, W = (
        NASTY[kind](A, np.arange(len(A))[:, None]).astype(dtype) for A in draw(float, 101, 9, 5)
    )
    table, D = (
        tables.distances(Codebook(W, metric), Rows(X), ALONE),
        reference.distances(X, W, metric),
    )
    if metric == "cosine":
        np.testing.assert_allclose(table, D, rtol=0, atol=20 * np.finfo(dtype).eps)
    else:
        np.testing.assert_allclose(table, D, rtol=20 * np.finfo(dtype).eps)


@pytest.mark.parametrize("n_rows", [9, 301])
def test_every_layout_of_rows(dtype, close, n_rows):
    X, W = draw(np.float32, n_rows, 21, 19)
    X[X < 0] = 0
    X, W, backwards = X.astype(dtype), W.astype(dtype), np.arange(n_rows)[::-1].copy()
    other, D = (
        X.astype(np.float64 if dtype == np.float32 else np.float32),
        reference.distances(X, W),
    )
    layouts = [other, sparse.csr_array(X), sparse.csr_array(other), np.c_[X, X][:, :19]]
    for rows in [*map(Rows, layouts), Rows(X[backwards], selection=backwards)]:
        found = search.nearest(Codebook(W), rows, ALONE, runners_up=True)
        np.testing.assert_array_equal(found[:2], reference.ranking(D))
        close(tables.distances(Codebook(W), rows, ALONE), D)


@metrics
@pytest.mark.parametrize("n_units", [1, 9])
@pytest.mark.parametrize(
    ("value", "allow_nan"), [(np.nan, False), (np.inf, True), (-np.inf, False)]
)
def test_values_that_are_not_allowed(dtype, metric, n_units, value, allow_nan):
    X, W = draw(dtype, 300, n_units, 5)
    X[2, 3] = value
    for function in (search.nearest, tables.distances, search.winner_sums):
        for n in (3, 300):
            with pytest.raises(FloatingPointError):
                function(Codebook(W, metric), Rows(X[:n]), ALONE, allow_nan)


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("n_rows", [7, 301, 4500])
def test_winner_sums(dtype, missing, n_rows):
    rng = np.random.default_rng(0)
    X, W = (A + np.arange(11, dtype=dtype) * 50 for A in draw(dtype, n_rows, 13, 11))
    if missing:
        X[rng.random(X.shape) < 0.1] = X[3] = np.nan
    book, winners = Codebook(W), reference.ranking(reference.distances(X, W))[0]
    for weights in (None, rng.random(n_rows)):
        rows = Rows(X, weights=weights)
        sums = search.winner_sums(book, rows, ALONE, missing)
        given = 1.0 if weights is None else weights
        expected = reference.winner_sums(X, winners, 13, book.origin, given, missing)
        np.testing.assert_allclose(sums, expected, rtol=1e-12, atol=1e-10)
        with team_for(2, 1e12) as team:
            np.testing.assert_array_equal(search.winner_sums(book, rows, team, missing), sums)
            np.testing.assert_array_equal(search.nearest(book, rows, team, missing)[0], winners)


@pytest.mark.parametrize("weighted", [False, True])
def test_very_sparse_rows_equal_dense_ones(isa, dtype, close, weighted):
    rng = np.random.default_rng(0)
    X = (rng.integers(1, 4, (90, 70)) * (rng.random((90, 70)) < 0.1)).astype(dtype)
    X[:, 5] = 1000  # far from zero, where the short way cancels
    for rows in X, np.delete(X, 5, axis=1):
        factors = rng.random(rows.shape[1]) if weighted else None
        book = Codebook(rows[:67].copy(), "euclidean", factors)
        dense, thin = Rows(np.ascontiguousarray(rows)), Rows(sparse.csr_array(rows))
        close(tables.distances(book, thin, ALONE), tables.distances(book, dense, ALONE))
        found = [search.nearest(book, each, ALONE, False, True, True) for each in (dense, thin)]
        np.testing.assert_array_equal(*found)
        winners, weights = search.nearest(book, dense, ALONE)[0], rng.random(90)
        sums = search.winner_sums(book, Rows(thin.X, weights=weights), ALONE, False)
        expected = reference.winner_sums(rows, winners, 67, book.origin, weights, False)
        np.testing.assert_allclose(sums, expected, atol=1e-10)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_rows_are_matched_within_their_fence(dtype, close, layout):
    rng = np.random.default_rng(0)
    X, W = ((3 * rng.normal(size=(n, 5))).astype(dtype) for n in (300, 20))
    fence = np.array([[-1, -np.inf, 0.5, -np.inf, -2], [1, 2, np.inf, np.inf, 2]])
    book, rows, inside = Codebook(W), Rows(layout(X), fence=fence), X.clip(*fence)
    expected = reference.distances(inside, W)
    winners = search.nearest(book, rows, ALONE)[0]
    np.testing.assert_array_equal(winners, expected.argmin(axis=1))
    close(tables.distances(book, rows, ALONE), expected)
    sums = reference.winner_sums(inside, winners, 20, book.origin, np.ones(300), False)
    close(search.winner_sums(book, rows, ALONE, False), sums)
