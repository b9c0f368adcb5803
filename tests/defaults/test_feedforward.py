"""Single neurons and multilayer networks, at their defaults, beside scikit-learn's models."""

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn import linear_model, neural_network
from sklearn.datasets import load_digits, load_iris, make_classification, make_friedman1
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastnn import Adaline, MLPClassifier, MLPRegressor, Perceptron
from fastnn.feedforward.solvers import lbfgs
from tests.defaults.kinds import every_classification, every_regression, problem_of, standardized

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def best_of_raw_and_standardized(baseline, problem):
    return max(problem.score(baseline), problem.score(standardized(baseline, problem)))


@every_classification
def test_the_classifier_is_as_good_as_scikit_learns(kind):
    problem = problem_of(kind)
    expected = best_of_raw_and_standardized(neural_network.MLPClassifier(random_state=0), problem)
    # A border in the logarithms lies near zero, where only unscaled log-normal columns resolve it.
    slack = 0.05 if kind == "skewed_columns" else 0.02
    assert problem.score(MLPClassifier(random_state=0)) >= expected - slack


@every_regression
def test_the_regressor_is_as_good_as_scikit_learns(kind):
    problem = problem_of(kind, regression=True)
    expected = best_of_raw_and_standardized(neural_network.MLPRegressor(random_state=0), problem)
    assert problem.score(MLPRegressor(random_state=0)) >= max(expected - 0.02, 0.6)


@every_classification
@pytest.mark.parametrize(
    ("model", "baseline"),
    [(Adaline, linear_model.RidgeClassifier), (Perceptron, linear_model.Perceptron)],
)
def test_a_layer_of_neurons_is_near_scikit_learns(kind, model, baseline):
    problem = problem_of(kind)
    expected = best_of_raw_and_standardized(baseline(random_state=0), problem)
    assert problem.score(model(random_state=0)) >= expected - 0.05


@pytest.mark.parametrize("model", [MLPClassifier, Adaline])
@pytest.mark.parametrize("sentinel", [-9999, 999, 9.97e36])
def test_one_sentinel_row_in_iris(model, sentinel):
    X, y = load_iris(return_X_y=True)
    X = X.astype(np.float32)
    spoilt = np.where(np.arange(150)[:, None] == 60, np.float32(sentinel), X)
    clean = model(random_state=0).fit(X, y).score(X, y)
    assert model(random_state=0).fit(spoilt, y).score(X, y) >= clean - 0.02


def test_one_sentinel_cell_in_friedman():
    X, X_test, y, y_test = train_test_split(*make_friedman1(3000, random_state=0), random_state=0)
    X[5, 3] = 9999
    assert MLPRegressor(random_state=0).fit(X, y).score(X_test, y_test) > 0.97


@pytest.mark.parametrize(("model", "least"), [(MLPClassifier, 0.68), (Perceptron, 0.6)])
def test_all_components_of_fifty_digits(model, least):
    X, y = load_digits(return_X_y=True)
    steps = make_pipeline(StandardScaler(), PCA(), model(random_state=0))
    assert steps.fit(X[:50], y[:50]).score(X[50:], y[50:]) >= least


@pytest.mark.parametrize("n_columns", [1, 4])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_an_unseen_category_behind_pca(n_columns, early_stopping):
    levels = np.random.default_rng(0).integers(3, size=(300, n_columns))
    steps = make_pipeline(
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        PCA(),
        MLPRegressor(early_stopping=early_stopping, random_state=0),
    )
    assert 9 < steps.fit(levels, 10 + levels[:, 0]).predict([[7] * n_columns])[0] < 13


def test_prices_from_one_hots_with_rare_levels():
    problem = problem_of("rare_one_hots", regression=True)
    model = MLPRegressor(random_state=0).fit(problem.X, 2e5 * np.exp(problem.y / 5))
    assert model.score(problem.X_test, 2e5 * np.exp(problem.y_test / 5)) > 0.8
    assert model.predict(problem.X_test).min() > 0


def test_tf_idf_is_no_worse_for_scaling():
    problem = problem_of("sparse_text")
    raw = problem.score(MLPClassifier(standardize=False, random_state=0))
    assert problem.score(MLPClassifier(random_state=0)) >= raw


@pytest.mark.parametrize("sentinel", [None, -9999])
def test_a_trend_goes_on_far_past_the_data(sentinel):
    X = np.linspace(0, 1, 200)[:, None]
    y = 3 * X[:, 0] + 1
    X[0] = sentinel or 0
    model = MLPRegressor(activation="identity", solver="lbfgs", random_state=0).fit(X, y)
    assert model.predict([[100]])[0] == pytest.approx(301, rel=0.05)


@pytest.mark.parametrize("tail", ["long", "far"])
def test_a_real_tail_keeps_its_say(tail):
    rng = np.random.default_rng(0)
    X = (
        rng.lognormal(0, 2, (3000, 1))
        if tail == "long"
        else np.r_[rng.random(300), 500, 900][:, None]
    )
    model = MLPRegressor(activation="identity", solver="lbfgs", random_state=0).fit(X, 2 * X[:, 0])
    assert model.predict([X.max(axis=0)])[0] == pytest.approx(2 * X.max(), rel=0.01)


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
def test_weights_and_gradients_are_true_inside_the_fence(held):
    problem = problem_of("sentinel_row", regression=True)
    model = MLPRegressor(max_iter=20, random_state=0).fit(held(problem.X + 50), problem.y)
    (first, second), (inner, outer), X = model.coefs_, model.intercepts_, problem.X_test + 50
    expected = np.maximum(X @ first + inner, 0) @ second + outer
    np.testing.assert_allclose(model.predict(held(X)), expected[:, 0])
    X[:, 0], X[:, 1] = -9999, 0
    assert not model.input_gradients(held(X))[:, :2].any()
    np.testing.assert_allclose(model.predict(held(X)), model.predict(X))
    assert np.abs(model.predict(X)).max() < 2 * problem.y.max()


@pytest.mark.parametrize("model", [MLPClassifier, Adaline, Perceptron])
@pytest.mark.parametrize("size", [1, 25])
def test_a_stream_with_sentinels(model, size):
    rng = np.random.default_rng(0)
    X = rng.normal(50, 5, (1500, 3))
    y = X[:, 0] > X[:, 1]
    spoilt = np.where(rng.random(X.shape) < 0.005, -9999, X)
    spoilt[2] = -9999
    learner = model(random_state=0)
    for rows in np.arange(len(X)).reshape(-1, size).tolist() * (1 + 3 * (size > 1)):
        learner.partial_fit(spoilt[rows], y[rows], classes=[False, True])
    assert learner.score(X, y) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_early_stopping_sees_through_a_flat_accuracy(seed):
    data = make_classification(2000, 20, weights=[0.9], class_sep=0.7, random_state=seed)
    X, X_test, y, y_test = train_test_split(*data, random_state=0)
    baseline = neural_network.MLPClassifier(max_iter=50, random_state=0).fit(X, y)
    baseline = baseline.predict_proba(X_test)[:, 1]
    chances = MLPClassifier(early_stopping=True, random_state=0).fit(X, y).predict_proba(X_test)
    assert roc_auc_score(y_test, chances[:, 1]) > roc_auc_score(y_test, baseline) - 0.01


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier(4, "logistic", solver="sgd", max_iter=10000),
        MLPClassifier(4, "logistic", solver="sgd", max_iter=10000, loss="squared_error"),
        MLPRegressor("squared_error", 4, "logistic", solver="sgd", max_iter=10000),
        MLPRegressor("poisson", 4, "logistic", solver="sgd", max_iter=10000),
    ],
    ids=lambda model: f"{type(model).__name__}-{model.loss}",
)
def test_a_flat_loss_at_chance_is_a_stall(model):
    with pytest.warns(ConvergenceWarning, match="stalled"):
        assert model.set_params(random_state=0).fit(*XOR).stop_reason_ == "stalled"
    model.set_params(solver="adam", activation="tanh", learning_rate_init=0.05, n_init=3)
    assert model.fit(*XOR).stop_reason_ == "converged"


def test_a_failed_line_search_is_named(monkeypatch):
    def uphill(function, *arguments, **options):
        return optimize.minimize(lambda w: (function(w)[0], -function(w)[1]), *arguments, **options)

    monkeypatch.setattr(lbfgs, "minimize", uphill)
    with pytest.warns(ConvergenceWarning, match="line search"):
        model = MLPClassifier(solver="lbfgs", random_state=0).fit(*XOR)
    assert model.stop_reason_ == "line_search_failed"
