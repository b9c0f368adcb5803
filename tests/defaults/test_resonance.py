"""The adaptive resonance networks, at their defaults, on awkward data."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.neighbors import KNeighborsClassifier

import fastnn
from fastnn import ART1, ARTMAP, FuzzyART
from tests.defaults.kinds import every_classification, problem_of, standardized


def purity(truth, labels):
    return contingency_matrix(truth, labels).max(axis=0).sum() / len(truth)


def streamed(model, X, y, size):
    extra = {"classes": np.unique(y)} if isinstance(model, ARTMAP) else {}
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], **extra)
    return model


def documents(n_topics, n_rows=600, n_words=1500):
    """Counts of 15 to 90 words, most of which are of the row's topic."""
    rng = np.random.default_rng(0)
    topics, usual = rng.integers(n_topics, size=n_rows), 1 / np.arange(10, n_words + 10)
    chances = usual * np.where(np.arange(n_words) % n_topics == np.c_[:n_topics], 20, 1)
    chances /= chances.sum(axis=1, keepdims=True)
    return rng.multinomial(rng.integers(15, 90, n_rows), chances[topics]), topics


@every_classification
def test_artmap_is_near_the_nearest_neighbour(kind):
    """It learns every distinct row by heart, as that baseline does."""
    problem = problem_of(kind)
    baseline = problem.score(standardized(KNeighborsClassifier(1), problem), tidy=True)
    assert problem.score(ARTMAP()) >= baseline - 0.04


@pytest.mark.parametrize("kind", ["sparse_text", "rare_one_hots", "few_distinct_values"])
def test_artmap_is_near_a_linear_model_where_neighbours_say_little(kind):
    problem = problem_of(kind)
    baseline = problem.score(standardized(LogisticRegression(), problem))
    assert problem.score(ARTMAP()) >= baseline - 0.08


@pytest.mark.parametrize(("n_features", "n_values", "noise"), [(4, 2, 0.02), (3, 5, 0.3)])
@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("batch", [None, 5000, 7])
def test_equal_rows_take_their_commonest_class(n_features, n_values, noise, in_order, batch):
    rng = np.random.default_rng(0)
    X = rng.integers(n_values, size=(5000, n_features))
    y = np.where(rng.random(5000) < noise, rng.integers(n_values, size=5000), X[:, 0])
    order = np.argsort(y, kind="stable") if in_order else slice(None)
    X, y = X[order], y[order]
    model = streamed(ARTMAP(), X, y, batch) if batch else ARTMAP().fit(X, y)
    assert model.score(X, X[:, 0]) == 1


def test_the_commonest_class_need_not_have_half_of_the_votes():
    X, y = np.zeros((10, 2)), np.array([*"aaabbbcccc"])
    for model in (
        ARTMAP().fit(X, y),
        ARTMAP().fit(sparse.csr_array(X), y),
        streamed(ARTMAP(), X, y, 1),
    ):
        assert model.predict(X[:1]) == "c"


def test_the_votes_that_a_stream_keeps_are_bounded_and_are_the_commonest():
    X = np.r_[np.zeros(50), np.random.default_rng(0).normal(size=10_000), 0][:, None]
    model = streamed(ARTMAP(), X, np.r_[X[:-1, 0] > -1, False], 50)
    assert len(model._model.tally) <= 4096
    assert (model.labels_[-1], model.predict([[0]])) == (-1, True)


@pytest.mark.parametrize("sentinel", [-9999, 9.97e36])
@pytest.mark.parametrize(("batch", "place"), [(None, 70), (1, 3), (30, 70)])
def test_a_sentinel_row_does_no_harm(dtype, sentinel, batch, place):
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(150)
    X, y = X[order].astype(dtype), y[order]
    spoilt = np.insert(X, place, sentinel, axis=0), np.insert(y, place, 1)

    def score(kind, X_train, y_train):
        model = streamed(kind(), X_train, y_train, batch) if batch else kind().fit(X_train, y_train)
        return purity(y, model.predict(X))

    for kind in FuzzyART, ARTMAP:
        assert score(kind, *spoilt) >= score(kind, X, y) - 0.02


def test_a_stream_recovers_from_a_sentinel_in_its_first_row():
    """Until it is known to be wild, all other rows look alike, so the first boxes differ."""
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(150)
    spoilt = np.insert(X[order], 0, -9999, axis=0), np.insert(y[order], 0, 1)
    assert streamed(ARTMAP(), *spoilt, 1).score(X, y) > 0.97
    model = streamed(FuzzyART(), *spoilt, 1)
    assert purity(y, model.predict(X)) > 0.75
    assert (model.boxes_[1:] > 0).all()


def test_artmap_answers_from_the_other_columns_of_a_row_with_a_sentinel():
    problem = problem_of("mixed_units")
    X = problem.X_test.copy()
    X[:, 2] = 1e30
    assert ARTMAP().fit(problem.X, problem.y).score(X, problem.y_test) > 0.88


@pytest.mark.parametrize("batch", [None, 8, 1])
def test_a_column_that_varies_by_rounding_alone_has_no_say(batch):
    X = np.c_[[0, 13, 1, 2, 3, 10, 11, 12], [0.1 + 0.2, 0.3] * 4]
    model = streamed(FuzzyART(), X, X[:, 0], batch) if batch else FuzzyART().fit(X)
    assert_array_equal(model.predict(X), X[:, 0] > 5)
    assert FuzzyART().fit(X[X[:, 0].argsort()]).labels_.tolist() == [0] * 4 + [1] * 4


@pytest.mark.parametrize(
    "kind", ["sentinel_row", "mixed_units", "sparse_text", "few_distinct_values", "sorted_rows"]
)
def test_fuzzy_art_finds_much_of_what_k_means_finds(kind):
    problem = problem_of(kind)
    model, tidy = FuzzyART().fit(problem.X), problem.X if problem.X_tidy is None else problem.X_tidy
    baseline = KMeans(model.n_categories_, random_state=0)
    if kind == "sparse_text":
        tidy = tidy.toarray()
    else:
        baseline = standardized(baseline, problem)
    assert purity(problem.y, model.labels_) >= 0.7 * purity(problem.y, baseline.fit_predict(tidy))


@pytest.mark.parametrize("n_topics", [2, 3, 5])
@pytest.mark.parametrize("form", ["tf-idf", "counts", "stream", "short"])
def test_fuzzy_art_groups_text_by_its_content(n_topics, form):
    X, topics = documents(n_topics, *(100, 400) if form == "short" else ())
    X = X if form == "counts" else sparse.csr_array(TfidfTransformer().fit_transform(X))
    model = streamed(FuzzyART(), X, topics, 200) if form == "stream" else FuzzyART().fit(X)
    assert purity(topics, model.predict(X)) > 0.8
    assert model.n_categories_ <= 6 * n_topics


@pytest.mark.parametrize("kind", [FuzzyART, ARTMAP])
def test_boxes_around_components_are_those_of_the_projected_rows(isa, dtype, kind, tmp_path):
    X, topics = documents(3, 200, 500)
    X = X.astype(dtype)
    model, dense = kind().fit(sparse.csr_array(X), topics), kind().fit(X, topics)
    assert_array_equal(model.labels_, dense.labels_)
    ends = model._model.low, model._model.high
    plain = kind(feature_range=ends).fit((X @ model.components_.T).astype(dtype), topics)
    assert_array_equal(model.labels_, plain.labels_)
    assert_allclose(model.boxes_, plain.boxes_, atol=1e-5)
    fastnn.save(model, tmp_path / "model")
    assert_array_equal(
        fastnn.load(tmp_path / "model").predict(X), plain.predict(X @ model.components_.T)
    )
    assert kind(feature_range=(0, X.max())).fit(X, topics).components_ is None


def test_boxes_around_one_component_can_be_drawn():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    X = documents(2, 200, 500)[0]
    model = FuzzyART().fit(X)
    ax = import_module("fastnn.plot").templates(model, X, ax=figure.subplots())
    assert (ax.get_xlabel(), len(ax.patches)) == ("component 0", model.n_categories_)


def test_a_stream_that_begins_with_one_class_keeps_its_columns():
    X, topics = documents(2)
    order = np.argsort(topics)
    model = streamed(ARTMAP(), X[order], topics[order], 200)
    assert model.components_ is None
    assert model.score(X, topics) > 0.95


@pytest.mark.parametrize("kind", ["tidy", "repeated", "sorted", "rare", "stray row", "wide"])
def test_art1_finds_noisy_patterns(kind):
    rng = np.random.default_rng(0)
    truth = rng.choice(6, 600, p=[0.95, *[0.01] * 5] if kind == "rare" else None)
    truth = np.sort(truth) if kind == "sorted" else truth
    X = (rng.random((6, 200)) < 0.15)[truth] ^ (rng.random((600, 200)) < 0.001)
    if kind == "repeated":
        X, truth = X[np.arange(600) % 40], truth[np.arange(600) % 40]
    elif kind == "stray row":
        X[0], X[1] = True, False
    elif kind == "wide":
        X = sparse.hstack(
            [sparse.csr_array(X), sparse.random(600, 50_000, 2e-5, random_state=rng) > 0]
        )
    assert adjusted_mutual_info_score(truth, ART1().fit(X).labels_) > 0.9
