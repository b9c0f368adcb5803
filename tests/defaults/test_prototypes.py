"""Maps, competitive layers, LVQ and counter-propagation, at their defaults, on awkward data."""

import time

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, load_digits, load_wine, make_blobs, make_classification
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score, log_loss
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid

from fastnn import (
    LVQ,
    SOM,
    CompetitiveLearning,
    CounterPropagationClassifier,
    CounterPropagationRegressor,
    HierarchicalSOM,
    RBFRegressor,
)
from fastnn._core.training import Loop
from tests.defaults.kinds import every_classification, every_regression, problem_of, standardized

pytestmark = pytest.mark.filterwarnings("ignore:self.within_class_std_dev_")
RULES = ["lvq1", "olvq1", "lvq2.1", "lvq3", "glvq"]
DIGITS, DIGIT = load_digits(return_X_y=True)


def baseline(model, problem):
    return problem.score(standardized(model, problem), tidy=True)


def squared_error(model, X):
    return np.mean(model.transform(X).min(axis=1) ** 2)


def streamed(model, X, y, size):
    for start in range(0, X.shape[0], size):
        model.partial_fit(X[start : start + size], y[start : start + size], np.unique(y))
    return model


@every_classification
def test_lvq_is_near_the_better_of_class_means_and_nearest_neighbour(kind):
    problem = problem_of(kind)
    best = max(baseline(each, problem) for each in (NearestCentroid(), KNeighborsClassifier(1)))
    assert problem.score(LVQ(random_state=0)) > best - 0.05
    stream = LVQ(random_state=0)
    for _ in range(3):
        streamed(stream, problem.X, problem.y, 50)
    assert stream.score(problem.X_test, problem.y_test) > best - 0.07


@every_classification
def test_counter_propagation_classifies_nearly_as_the_nearest_neighbour_does(kind):
    problem = problem_of(kind)
    score = problem.score(CounterPropagationClassifier(random_state=0))
    assert score > baseline(KNeighborsClassifier(1), problem) - 0.06


@every_regression
def test_counter_propagation_is_as_good_as_a_table_of_as_many_k_means(kind):
    problem = problem_of(kind, regression=True)
    model = CounterPropagationRegressor(random_state=0)
    score = problem.score(model)
    X = problem.X if problem.X_tidy is None else problem.X_tidy
    n_cells = min(len(model.output_weights_.ravel()), len(np.unique(X @ np.cos(range(X.shape[1])))))
    cells = standardized(KMeans(n_cells, max_iter=10, random_state=0), problem).fit(X)
    table = KNeighborsRegressor(len(problem.y), weights=lambda gaps: gaps == 0)
    table.fit(cells.predict(X)[:, None], problem.y)
    assert score > table.score(cells.predict(problem.X_test)[:, None], problem.y_test) - 0.12


@every_classification
def test_layers_without_labels_quantize_as_k_means_does(kind):
    X, X_test = problem_of(kind)[:2]
    means = KMeans(9, random_state=0).fit(X)
    error = squared_error(means, X)
    assert squared_error(CompetitiveLearning(9, random_state=0).fit(X), X) < 1.1 * error
    distance = means.transform(X_test).min(axis=1).mean()
    for model in SOM(random_state=0), HierarchicalSOM(random_state=0):
        n_units = model.fit(X).weights_[..., 0].size
        # A map spends units on staying in order, so it needs more of them.
        assert model.quantization_error(X_test) < distance * (1.05 if n_units > 100 else 2)


@pytest.mark.parametrize("model", [LVQ(), CounterPropagationClassifier()], ids=repr)
def test_wine_in_its_own_units(model):
    model, splits = clone(model).set_params(random_state=0), ShuffleSplit(10, random_state=0)
    assert cross_val_score(model, *load_wine(return_X_y=True), cv=splits).mean() >= 0.95


@pytest.mark.parametrize("fill", [1e20, 9.97e36, -3.4e38])
@pytest.mark.parametrize(
    "model",
    [SOM(), SOM((5, 6), algorithm="online"), HierarchicalSOM(), CompetitiveLearning(30)],
    ids=repr,
)
def test_a_fill_value_does_not_spoil_the_other_rows(model, fill, dtype):
    X = np.random.default_rng(0).normal(size=(600, 6)).astype(dtype)
    model = clone(model).set_params(random_state=0)
    clean = model.fit(X).quantization_error(X[8:])
    X[7, 1] = fill
    assert model.fit(X).quantization_error(X[8:]) < 1.05 * clean
    np.testing.assert_array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n_bits", [3, 8])
def test_lvq_on_a_few_bits_with_flipped_labels(rule, n_bits):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(5000, n_bits))
    y = X[:, 0] != (rng.random(5000) < 0.02)
    assert LVQ(rule, random_state=0).fit(X, y).score(X, y) > 0.97
    assert LVQ(rule, 4, init="sample", random_state=0).fit(X[:, :3], y).score(X[:, :3], y) > 0.97
    assert streamed(LVQ(rule, random_state=0), X[:, :3], y, 500).score(X[:, :3], y) > 0.97


def test_a_class_that_is_outvoted_everywhere_gets_its_mean_and_no_point():
    X, y = (
        np.repeat([0, 0, 1, 1], [98, 2, 70, 30])[:, None],
        np.repeat([0, 1, 0, 1], [98, 2, 70, 30]),
    )
    model = LVQ(random_state=0).fit(X, y)
    assert model.prototype_labels_.tolist() == [0, 0, 1]
    assert not model.predict(X).any()


@pytest.mark.parametrize("rule", RULES)
def test_lvq_on_reviews_whose_words_say_little(rule):
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.64).astype(int)
    chances = np.exp(0.13 * np.outer([-1, 1], rng.normal(size=2000))) / np.arange(3, 2003)
    chances /= chances.sum(axis=1, keepdims=True)
    counts = rng.multinomial(5 + rng.lognormal(4, 0.7, 2000).astype(int), chances[y])
    X = TfidfTransformer().fit_transform(sparse.csr_array(counts))
    ours, theirs = (
        balanced_accuracy_score(y[1400:], model.fit(X[:1400], y[:1400]).predict(X[1400:]))
        for model in (LVQ(rule, random_state=0), NearestCentroid())
    )
    assert ours > theirs - 0.05 > 0.65


@pytest.mark.parametrize("rule", RULES)
def test_lvq_beats_always_naming_the_common_class(rule):
    rng = np.random.default_rng(0)
    y = rng.random(12000) < 0.04
    X = rng.normal(size=(12000, 2)) + np.outer(y, [2, 0])
    score = LVQ(rule, random_state=0).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:])
    assert score > np.mean(~y[6000:])


@pytest.mark.parametrize("rule", RULES)
def test_lvq_where_most_rows_would_be_misclassified(rule):
    X = np.random.default_rng(0).random((20_000, 20), np.float32)
    y = (5 * X[:, 0]).astype(int)
    assert LVQ(rule, random_state=0).fit(X, y).score(X, y) > 0.8  # as the class means do
    many = LVQ(rule, 20, random_state=0).fit(X, y)
    assert many.score(X, y) > 0.4
    assert np.abs(many.prototypes_).max() < 10


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("size", [7, 500])
def test_a_stream_that_repels_without_end_is_an_error(standardize, size):
    rng = np.random.default_rng(0)
    model = LVQ("olvq1", standardize=standardize, random_state=0)
    with pytest.raises(ValueError, match="diverged"):
        streamed(model, rng.normal(size=(20_000, 5)), rng.integers(5, size=20_000), size)
    assert np.abs(model.prototypes_).max() < 1000


@pytest.mark.parametrize(
    ("sizes", "n_features", "box"),
    [([9000, 500, 500], 10, 10), ([30_000, 8, 8], 2, 1000), ([60] * 50, 8, 30)],
)
def test_competing_units_find_every_distant_cluster(sizes, n_features, box):
    for seed in range(4):
        X, y = make_blobs(sizes, n_features, center_box=(-box, box), random_state=seed)
        layer = CompetitiveLearning(len(sizes), random_state=seed).fit(X)
        assert adjusted_rand_score(y, layer.labels_) > 0.99
        assert squared_error(layer, X) < 1.05 * n_features  # that of the true centres


@pytest.mark.parametrize("joint", [False, True])
def test_counter_propagation_gives_better_probabilities_than_the_base_rate(joint):
    X, y = make_classification(4000, 12, weights=[0.75], flip_y=0.3, class_sep=0.7, random_state=0)
    model = CounterPropagationClassifier(joint=joint, random_state=0).fit(X[:1000], y[:1000])
    shares = model.predict_proba(X[1000:])
    assert 0 < shares.min() <= shares.max() < 1
    assert log_loss(y[1000:], shares) < log_loss(y[1000:], np.full(3000, y[:1000].mean()))


@pytest.mark.parametrize("rule", RULES)
def test_lvq_gives_probabilities_that_are_as_sure_as_it_is_right(rule):
    X, y = make_classification(4000, 12, weights=[0.75], flip_y=0.3, class_sep=0.7, random_state=0)
    shares = LVQ(rule, random_state=0).fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    assert log_loss(y[1000:], shares) < log_loss(y[1000:], np.full(3000, y[:1000].mean()))
    model = LVQ(rule, random_state=0).fit(DIGITS[::2], DIGIT[::2])
    shares = model.predict_proba(DIGITS[1::2])
    assert log_loss(DIGIT[1::2], shares) < 0.3
    np.testing.assert_array_equal(shares.argmax(axis=1), model.predict(DIGITS[1::2]))


@pytest.mark.parametrize("noise", [1e-9, 1e-6, 1e-4])
@pytest.mark.parametrize("copies", [5, 20])
def test_rbf_takes_nearly_repeated_rows_for_copies(copies, noise):
    X, y = load_diabetes(return_X_y=True)
    rows = np.tile(np.arange(300), copies)
    blurred = np.random.default_rng(0).normal(X[rows], noise)
    assert RBFRegressor(random_state=0).fit(blurred, y[rows]).score(X[300:], y[300:]) > 0.48


@pytest.mark.parametrize("n_features", [2, 10])
def test_counter_propagation_has_room_for_300_classes_of_3_rows(n_features):
    rng, y = np.random.default_rng(0), np.arange(1500) % 300
    X = 300 * rng.normal(size=(300, n_features))[y] + rng.normal(size=(1500, n_features))
    model = CounterPropagationClassifier(random_state=0).fit(X[:900], y[:900])
    assert model.score(X[900:], y[900:]) > 0.9


@pytest.mark.parametrize(
    "model",
    [SOM((15, 15)), SOM((15, 15), algorithm="online"), CompetitiveLearning(30)],
    ids=repr,
)
def test_schedules_follow_the_clock(model, monkeypatch):
    """On a made-up clock, which allows a quarter of the epochs."""
    model, epochs, slices = clone(model).set_params(max_iter=8, random_state=0), [], Loop.slices
    short = model.fit(DIGITS).quantization_error(DIGITS)

    def timed_slices(loop, n_rows, work):
        for start, stop in slices(loop, n_rows, work):
            epochs.append((stop - start) / n_rows)
            yield start, stop

    monkeypatch.setattr(Loop, "slices", timed_slices)
    monkeypatch.setattr(time, "monotonic", lambda: sum(epochs) / 1024)
    if getattr(model, "algorithm", None) == "batch":
        model.set_params(callback=lambda _: epochs.append(1))
    model.set_params(max_iter=32, max_time=8 / 1024).fit(DIGITS)
    assert model.stop_reason_ == "max_time"
    assert model.n_iter_ <= 9
    assert model.quantization_error(DIGITS) < 1.02 * short
