"""What SOM, HierarchicalSOM and CompetitiveLearning offer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from fastnn import SOM, CompetitiveLearning, HierarchicalSOM
from tests.reference import prototypes as reference

SQUARE = np.random.default_rng(0).random((1000, 2))
IRIS, SPECIES = load_iris(return_X_y=True)
BLOBS, BLOB = make_blobs(400, centers=10 * np.eye(4), random_state=0)


@pytest.fixture(params=["batch", "online"])
def som(request):
    return SOM((6, 6), algorithm=request.param, random_state=0)


@pytest.mark.parametrize("kind", ["gaussian", "bubble", "mexican_hat"])
@pytest.mark.parametrize(
    ("algorithm", "init"),
    [("batch", "pca"), ("online", "pca"), ("online", "sample"), ("online", "random")],
)
def test_a_square_is_covered_in_order(kind, algorithm, init):
    som = SOM((6, 6), neighborhood=kind, algorithm=algorithm, init=init, random_state=0)
    som.fit(SQUARE)
    assert som.quantization_error(SQUARE) < 0.07  # 0.061 at best
    assert som.topographic_error(SQUARE) < 0.1


@pytest.mark.parametrize("decay", ["linear", "exponential", "inverse"])
def test_a_chain_ends_ordered(som, decay):
    som.set_params(shape=15, init="random", radius_decay=decay, rate_decay=decay)
    steps = np.diff(som.fit(SQUARE[:, :1]).weights_[:, 0])
    assert (steps > 0).all() or (steps < 0).all()


def test_a_ring_closes_round_a_circle(som):
    circle = np.c_[np.cos(SQUARE[:, 0] * 2 * np.pi), np.sin(SQUARE[:, 0] * 2 * np.pi)]
    som.set_params(shape=20, toroidal=True).fit(circle)
    assert som.topographic_error(circle) == 0
    assert som.quantization_error(circle) < 0.1


def test_the_automatic_shape_follows_the_data():
    assert SOM(max_iter=1).fit(SQUARE * [1, 2]).shape_ == (9, 18)
    assert SOM(max_iter=1, toroidal=True).fit(SQUARE * [1, 2]).shape_[0] == 10


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_metrics_with_feature_weights(som, metric):
    factors = np.array([1, 2, 0.5, 0])
    som.set_params(metric=metric, feature_weights=factors).fit(IRIS)
    expected = reference.distances(IRIS, som.weights_.reshape(-1, 4), metric, factors)
    assert_allclose(som.transform(IRIS), expected, atol=1e-9)
    purity = (som.unit_labels(IRIS, SPECIES).ravel()[som.labels_] == SPECIES).mean()
    assert purity > (0.8 if (som.algorithm, metric) == ("batch", "manhattan") else 0.88)
    assert adjusted_rand_score(som.cluster(IRIS, 2), SPECIES == 0) > 0.8


def test_imputation_beats_the_mean(som):
    absent = np.random.default_rng(0).random(IRIS.shape) < 0.15
    absent[0] = True
    rows = np.where(absent, np.nan, IRIS)
    complete = som.fit(rows).impute(rows)
    assert_array_equal(complete[~absent], IRIS[~absent])
    assert np.abs(complete - IRIS)[absent].mean() < 0.5 * np.abs(IRIS - IRIS.mean(0)).mean()
    assert som.labels_[0] == som.cluster(rows, 3)[0] == som.coordinates(rows)[0, 1] == -1
    assert som.hits(rows).sum() == (~absent).any(axis=1).sum()
    assert np.isfinite([som.score(rows), som.topographic_error(rows)]).all()
    assert np.isfinite(som.unit_means(rows, IRIS)).all()


def test_clusters_labels_and_outliers(som):
    som.fit(BLOBS[:300])
    assert adjusted_rand_score(som.cluster(BLOBS, 4), BLOB) == 1
    names = np.array(list("abcd"))[BLOB]
    assert_array_equal(som.unit_labels(BLOBS[:300], names[:300]).flat[som.predict(BLOBS)], names)
    assert_allclose(som.unit_means(BLOBS, BLOB).flat[som.predict(BLOBS)], BLOB)
    assert som.transform([[-9, 0, 0, 0]]).min() > 2 * som.transform(BLOBS).min(axis=1).max()


def test_clusters_of_a_large_map():
    clusters = SOM((64, 64), max_iter=3).fit(BLOBS).cluster(BLOBS, 4)
    assert adjusted_rand_score(clusters, BLOB) > 0.9


def test_weights_draw_the_units(som):
    weights = np.where(SQUARE[:, 0] < 0.5, 20, 1)
    assert (som.fit(SQUARE, sample_weight=weights).weights_[..., 0] < 0.5).mean() > 0.65
    assert som.hits(SQUARE, weights).sum() == weights.sum()


def test_data_frames(som):
    table = pd.DataFrame(IRIS, np.arange(150)[::-1], list("abcd")).astype("Float64")
    table.iloc[3, 1] = pd.NA
    distances = som.set_output(transform="pandas").fit_transform(table)
    assert distances.index.equals(table.index)
    assert distances.columns[-1] == "som35"
    assert abs(som.impute(table).iloc[3, 1] - IRIS[3, 1]) < 0.5
    assert som.unit_labels(table, pd.Series(SPECIES, dtype="category")).shape == (6, 6)


def test_partial_fit_continues_the_schedule():
    whole = SOM(init=SQUARE[:20].reshape(4, 5, 2), algorithm="online", n_steps=1000, shuffle=False)
    stream = clone(whole)
    for batch in np.split(SQUARE, [1, 2, 300]):
        stream.partial_fit(batch)
    assert_allclose(stream.weights_, whole.fit(SQUARE).weights_, atol=1e-9)


def test_partial_fit_after_fit_only_refines(som):
    before = som.fit(SQUARE).weights_
    assert 0 < np.abs(som.partial_fit(SQUARE[:50]).weights_ - before).max() < 0.01


@pytest.mark.parametrize("model", [SOM((4, 4)), CompetitiveLearning(16)])
def test_a_stream_of_single_rows(model):
    model = clone(model).set_params(n_steps=1000, random_state=0)
    for row in SQUARE:
        model.partial_fit([row])
    assert len(set(model.predict(SQUARE))) == 16
    assert model.quantization_error(SQUARE) < 0.115  # 0.095 at best


def test_a_conscience_revives_dead_units():
    far = 5 + SQUARE[:8]
    layer = CompetitiveLearning(init=far, random_state=0)
    assert np.bincount(layer.fit(SQUARE).labels_, minlength=8).min() > 80
    assert len(set(layer.set_params(conscience=0).fit(SQUARE).labels_)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_competing_units_end_at_the_centroids(seed):
    layer = CompetitiveLearning(4, random_state=seed).fit(BLOBS)
    assert adjusted_rand_score(layer.labels_, BLOB) == 1
    means = [BLOBS[layer.labels_ == unit].mean(axis=0) for unit in range(4)]
    assert_allclose(layer.cluster_centers_, means, atol=0.1)


def test_each_level_of_a_tree_refines_the_last():
    trees = [HierarchicalSOM((2, 2), max_depth=depth).fit(SQUARE) for depth in (1, 2, 3)]
    errors = np.array([tree.quantization_error(SQUARE) for tree in trees])
    assert (errors[1:] < 0.6 * errors[:-1]).all()
    tree = trees[-1]
    assert (tree.n_iter_, tree.stop_reason_) == (3, "max_depth")
    lengths = np.linalg.norm(SQUARE - tree.weights_[tree.labels_], axis=1)
    assert lengths.mean() == pytest.approx(errors[-1])
    path = tree.paths_[tree.labels_[0]]
    assert all(tree.maps_[path[:i]].predict(SQUARE[:1]) == unit for i, unit in enumerate(path))


def test_a_tree_stops_where_rows_are_alike():
    tree = HierarchicalSOM(2, max_depth=50).fit(np.repeat(SQUARE[:5], 20, axis=0))
    assert (tree.stop_reason_, len(set(tree.labels_))) == ("no_split", 5)


def test_a_branch_may_lack_a_column():
    rows = BLOBS.copy()
    rows[BLOB == 0, 3] = rows[0] = np.nan
    tree = HierarchicalSOM((2, 2), som=SOM(metric="manhattan")).fit(rows)
    assert np.isfinite(tree.weights_).all()
    assert_array_equal(np.flatnonzero(tree.labels_ < 0), [0])


def test_a_tree_out_of_time_says_so():
    assert HierarchicalSOM(max_depth=1, max_time=1e-9).fit(SQUARE).stop_reason_ == "max_time"


def test_a_tree_can_be_tuned():
    search = GridSearchCV(HierarchicalSOM(2), {"max_depth": [1, 2]}, cv=2).fit(SQUARE)
    assert search.best_params_ == {"max_depth": 2}
