"""Anomaly scores, positions, memberships and medians, for every kind of map."""

import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import fastnn
from fastnn import SOM, CounterPropagationClassifier, CounterPropagationRegressor
from tests.reference import prototypes as reference

X, Y = load_iris(return_X_y=True)
KINDS = SOM, CounterPropagationClassifier, CounterPropagationRegressor


@pytest.fixture(params=KINDS)
def som(request):
    return request.param((4, 5), standardize=False, random_state=0).fit(X, Y)


def table_and_neighbours(som):
    places = som.positions_.reshape(-1, 2)
    return cdist(X, som.weights_.reshape(-1, 4)), np.isclose(cdist(places, places), 1)


def test_scores_follow_the_rule_and_are_saved(som, tmp_path):
    D, neighbours = table_and_neighbours(som)
    expected = -D.min(axis=1) / reference.unit_spreads(D, neighbours)[D.argmin(axis=1)]
    fastnn.save(som, tmp_path / "map")
    for model in som, fastnn.load(tmp_path / "map"), pickle.loads(pickle.dumps(som)):
        assert_allclose(model.score_samples(X), expected)
    assert np.isnan(som.score_samples(np.full((1, 4), np.nan)))


@pytest.mark.parametrize("streamed", [False, True])
def test_an_outlier_of_a_tight_cluster_beats_the_rows_of_a_loose_one(streamed):
    rng = np.random.default_rng(0)
    tight, loose = rng.normal(0, 0.05, (1500, 6)), rng.normal(4, 1, (1500, 6))
    rows, som = rng.permutation(np.vstack([tight, loose])), SOM((8, 8), random_state=0)
    for batch in np.split(rows, 100 if streamed else 1):
        (som.partial_fit if streamed else som.fit)(batch)
    odd = [[-0.3] * 6]
    assert som.transform(odd).min() < np.median(som.transform(loose).min(axis=1))
    assert som.score_samples(odd) < som.score_samples(loose).min()
    for cluster in tight, loose:
        assert -1.4 < np.median(som.score_samples(cluster)) < -0.6


def test_wild_values_are_not_clipped_before_they_are_scored():
    rows = X.copy()
    rows[7, 0] = -9999
    scores = SOM(standardize=True, random_state=0).fit(rows).score_samples(rows)
    assert scores[7] < 100 * np.delete(scores, 7).min()


@pytest.mark.parametrize("name", [kind.__name__ for kind in KINDS])
def test_a_map_from_an_older_file_ranks_rows_by_distance(name):
    som = fastnn.load(Path(__file__).parents[1] / f"export/saved/format_1/{name}.fastnn")
    rows = np.random.default_rng(0).normal(size=(9, som.n_features_in_))
    ratios = som.score_samples(rows) / [som.quantization_error([row]) for row in rows]
    assert ratios[0] < 0
    assert_allclose(ratios, ratios[0])


def test_memberships(som):
    (D, neighbours), units = table_and_neighbours(som), som.weights_.reshape(-1, 4)
    sigma = np.median(cdist(units, units)[neighbours]) / 2
    assert_allclose(som.memberships(X), reference.soft_winners((D / sigma) ** 2), atol=1e-12)
    assert_allclose(som.memberships(X, sigma), som.memberships(X), atol=1e-12)
    assert_allclose(som.memberships(np.full((1, 4), np.nan)), 1 / 20)


@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
@pytest.mark.parametrize("shape", [(7,), (1, 5), (4, 6), (3, 4, 5), (1, 1)])
def test_embed_inverts_a_flat_map(shape, topology):
    som = SOM(shape, topology, max_iter=1).fit(X)
    places, rng = som.positions_.reshape(-1, len(shape)), np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(4, 4)))[0][: len(shape)] * 30
    som.weights_ = places @ axes
    mixtures = rng.dirichlet(np.full(len(places), 0.2), 200) @ places
    assert_allclose(som.embed(mixtures @ axes), mixtures, atol=1e-9)
    assert_allclose(som.embed(sparse.csr_array(places @ axes)), places, atol=1e-9)


@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
def test_embed_goes_round_a_torus(topology):
    som = SOM((12, 10), topology, True, max_iter=1).fit(X)
    period = np.array([12 * (0.75**0.5 if topology == "hexagonal" else 1), 10])

    def on_torus(places):
        angles = 2 * np.pi * places / period
        return np.hstack([period * np.cos(angles), period * np.sin(angles)])

    som.weights_ = on_torus(som.positions_.reshape(-1, 2))
    places = np.random.default_rng(0).random((500, 2)) * period
    found = som.embed(on_torus(places))
    assert ((found >= 0) & (found < period)).all()
    assert np.abs((found - places + period / 2) % period - period / 2).max() < 0.05


def test_embed_does_not_jump_between_the_units_of_a_bent_map():
    som = SOM((5, 6)).fit(X)
    som.weights_ = np.concatenate([som.positions_, np.sin(som.positions_)], axis=-1)
    shares = np.linspace(0, 1, 400)[:, None]
    path = np.vstack([a + shares * (b - a) for a, b in pairwise(som.weights_[2])])
    places = som.embed(path)
    assert np.abs(np.diff(places, axis=0)).max() < 0.01
    assert_allclose(places[::400], som.positions_[2, :-1], atol=1e-9)


def test_embed_stays_by_the_winner(som):
    rows = np.where(np.eye(150, 4), np.nan, X)
    rows[-1] = np.nan
    places = som.embed(rows)
    winners = som.positions_[tuple(som.coordinates(rows).T)]
    assert np.linalg.norm(places - winners, axis=1)[:-1].max() < 1
    assert np.isnan(places[-1]).all()


def test_medians(som):
    rng = np.random.default_rng(0)
    y, copies = np.where(rng.random(X.shape) < 0.1, np.nan, X), rng.integers(0, 4, len(X))
    winners = np.ravel_multi_index(som.coordinates(X).T, som.shape_)
    expected = pd.DataFrame(y.repeat(copies, 0)).groupby(winners.repeat(copies)).median()
    found = som.unit_medians(X, y, copies).reshape(-1, 4)
    assert np.isfinite(found).all()
    assert_allclose(np.where(expected.isna(), np.nan, found[expected.index]), expected)
    assert_array_equal(som.unit_medians(sparse.csr_array(X))[..., 2], som.unit_medians(X, X[:, 2]))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_impute_keeps_a_frame(library):
    columns = {"a": [None, *X[1:, 0].tolist()], "b": X[:, 2], "count": Y}
    frame = pytest.importorskip(library).DataFrame(columns)
    if library == "pandas":
        frame.index = frame.index[::-1]
    som = SOM((4, 4), random_state=0).fit(frame)
    complete = som.impute(frame)
    assert type(complete) is type(frame)
    assert complete["count"].equals(frame["count"])  # with its dtype and its index
    assert np.isnan(frame.to_numpy()[0, 0])
    assert complete.to_numpy()[0, 0] == som.weights_[tuple(som.coordinates(frame)[0])][0]
