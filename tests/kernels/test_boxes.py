"""The search by boxes must give what the plain search gives, to the bit, on any data."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fastnn._core._kernels.rows import Rows
from fastnn._core.threads import ALONE, team_for
from fastnn.prototypes._kernels import search
from fastnn.prototypes._kernels.boxes import rows_skipping_boxes
from fastnn.prototypes._kernels.codebook import Codebook
from tests.kernels.test_search import NASTY
from tests.reference import prototypes as reference

pytestmark = pytest.mark.usefixtures("isa")
ROWS_FOR_BOXES = 4096
SIZES = [(9000, 3), (6017, 5), (2500, 17), (1030, 128), (1025, 129), (1100, 203)]


def near_a_sheet(rng, n_rows, n_units, n_features, noise=0.01):
    """Rows and units that lie near one curved surface, as a trained map's do."""
    places = rng.uniform(-2, 2, (n_rows + n_units, 2))
    A = np.sin(places @ rng.normal(size=(2, n_features)) + rng.normal(size=n_features))
    A += noise * rng.normal(size=A.shape)
    return A[:n_rows], A[n_rows:]


def with_boxes(W, *options):
    """A codebook that has met rows enough to make its boxes. Blank rows cost no search."""
    book = Codebook(W, *options)
    blank = np.full((ROWS_FOR_BOXES, W.shape[1]), np.nan, W.dtype)
    search.nearest(book, Rows(blank), ALONE, True)
    return book


def check_against_plain_search(X, W, *options):
    """Returns whether the boxes did the work."""
    book = with_boxes(W, *options)
    expected = search.nearest(Codebook(W, *options), Rows(X), ALONE, True, True, True)
    np.testing.assert_array_equal(search.nearest(book, Rows(X), ALONE, True)[0], expected[0])
    np.testing.assert_equal(search.nearest(book, Rows(X), ALONE, True, True, True), expected)
    return rows_skipping_boxes(book) == 0


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("n_units", "n_features"), SIZES)
def test_boxes_find_the_nearest_two(dtype, metric, n_units, n_features):
    rng = np.random.default_rng(n_features)
    X, W = (A.astype(dtype) for A in near_a_sheet(rng, 70, n_units, n_features))
    weights = rng.uniform(0.5, 2, n_features)
    book = with_boxes(W, metric, weights)
    found = search.nearest(book, Rows(X), ALONE, runners_up=True)[:2]
    assert rows_skipping_boxes(book) == 0
    expected = reference.ranking(reference.distances(X[-12:], W, metric, weights))
    np.testing.assert_array_equal(np.array(found)[:, -12:], expected[:2])
    assert check_against_plain_search(X, W, metric, weights)


@pytest.mark.parametrize(("n_units", "n_features"), [(5000, 4), (1500, 140)])
def test_the_first_unit_wins_a_tie_between_boxes(dtype, n_units, n_features):
    rng = np.random.default_rng(0)
    A = np.zeros((200 + n_units, n_features), dtype)
    A[:, :3] = rng.integers(0, 14, (len(A), 3))
    X, W = A[:200] + 0.5 * (A[:200] % 3 == 1).astype(dtype), A[200:]
    book = with_boxes(W)
    found = search.nearest(book, Rows(X), ALONE, runners_up=True)[:2]
    assert rows_skipping_boxes(book) == 0
    order = np.argsort(((X[:, None, :3] - W[:, :3]) ** 2).sum(axis=2), axis=1, kind="stable")
    np.testing.assert_array_equal(found, order[:, :2].T)


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    seed=st.integers(0, 2**32 - 1),
    size=st.sampled_from([(7000, 1), *SIZES]),
    metric=st.sampled_from(["euclidean", "euclidean", "cosine"]),
    kind=st.sampled_from([None, *NASTY]),
    noise=st.sampled_from([0, 1e-6, 0.01, 0.1]),
    weighted=st.booleans(),
)
def test_boxes_change_no_answer(dtype, seed, size, metric, kind, noise, weighted):
    rng = np.random.default_rng(seed)
    X, W = near_a_sheet(rng, 130, *size, noise)
    pairs = rng.integers(len(W) - 1, size=40)
    W[pairs + 1] = W[pairs] + rng.choice([0, 1e-7, 1e-3], (40, 1)) * W[pairs + 1]
    X[:20], X[20:40] = W[pairs[:20]], (W[pairs[20:]] + W[pairs[20:] + 1]) / 2
    X[40:46] *= np.array([[0], [1e-25], [3], [1e3], [1e12], [1e25]])
    X[46, 0] = X[47] = np.nan
    if kind:
        X, W = (NASTY[kind](A, np.arange(len(A))[:, None]) for A in (X, W))
    X, W = (A.clip(-1e38, 1e38).astype(dtype) for A in (X, W))
    weights = rng.choice([0, 1e-6, 1, 30], size[1]) + np.eye(size[1])[0] if weighted else None
    check_against_plain_search(X, W, metric, weights)


def test_boxes_give_way_on_random_rows(dtype):
    A = np.random.default_rng(0).normal(size=(1324, 60)).astype(dtype)
    assert not check_against_plain_search(A[:300], A[300:])


def test_only_rows_near_the_units_make_boxes_early(dtype):
    X, W = (A.astype(dtype) for A in near_a_sheet(np.random.default_rng(0), 4100, 2500, 10))
    for rows, expected in [(X, 0), (X + 5, None)]:
        book = Codebook(W)
        search.nearest(book, Rows(rows), ALONE)
        assert rows_skipping_boxes(book) == expected


def test_boxes_refuse_what_the_plain_search_refuses(dtype):
    X, W = (A.astype(dtype) for A in near_a_sheet(np.random.default_rng(0), 100, 3000, 9))
    for value, allow_nan in [(np.nan, False), (np.inf, True)]:
        X[77, 3] = value
        with pytest.raises(FloatingPointError):
            search.nearest(with_boxes(W), Rows(X), ALONE, allow_nan)


def test_sums_by_boxes_on_any_team(dtype):
    X, W = (A.astype(dtype) for A in near_a_sheet(np.random.default_rng(0), 12_503, 9000, 15))
    book = Codebook(W)
    sums = search.winner_sums(book, Rows(X), ALONE, False)
    assert rows_skipping_boxes(book) == 0
    winners = np.concatenate(
        [search.nearest(Codebook(W), Rows(part), ALONE)[0] for part in np.array_split(X, 4)]
    )
    np.testing.assert_array_equal(sums[:, -1], np.bincount(winners, minlength=len(W)))
    with team_for(3, 1e12) as team:
        np.testing.assert_array_equal(search.winner_sums(book, Rows(X), team, False), sums)
        np.testing.assert_array_equal(search.nearest(book, Rows(X), team)[0], winners)
