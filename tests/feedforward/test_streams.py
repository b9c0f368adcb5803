"""How `partial_fit` treats the scaling and the sample weights."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_digits, load_iris

import fastnn
from fastnn import Adaline, MLPClassifier, MLPRegressor, Perceptron

X = np.random.default_rng(0).normal(size=(4000, 3))
Y = X.sum(axis=1)
IRIS, SPECIES = load_iris(return_X_y=True)
CLASSIFIERS = [MLPClassifier, Perceptron, Adaline]


def stream(model, X, y, size, **keywords):
    for start in range(0, len(X), size):
        model.partial_fit(X[start : start + size], y[start : start + size], **keywords)
    return model


def stilled(model):
    name = "learning_rate_init" if hasattr(model, "solver") else "learning_rate"
    return model.set_params(**{name: 1e-14})


def outputs(model, X):
    return (getattr(model, "decision_function", None) or model.predict_proba)(X)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("start", ["fit", "warm_start", "assigned", "loaded"])
def test_partial_fit_keeps_a_fitted_function(kind, start, tmp_path):
    model = kind(random_state=0, **({"pocket": False} if kind is Perceptron else {}))
    if start in ("warm_start", "assigned"):
        model.partial_fit(IRIS, SPECIES, classes=[0, 1, 2]).set_params(warm_start=True)
    if start == "assigned":
        name = "coefs_" if kind is MLPClassifier else "coef_"
        setattr(model, name, getattr(model, name))
    else:
        model.fit(IRIS, SPECIES)
    if start == "loaded":
        fastnn.save(model, tmp_path / "model")
        model = fastnn.load(tmp_path / "model")
    expected = outputs(model, IRIS)
    stream(stilled(model), IRIS[:50], SPECIES[:50], 10)
    assert_allclose(outputs(model, IRIS), expected, atol=1e-8)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("late", ["huge row", "far batch", "drift", "new column"])
@pytest.mark.parametrize("size", [100, 4000])
def test_a_long_stream_keeps_its_function(loss, late, size):
    rows, y = np.c_[X, np.zeros(4000)], np.abs(Y)
    model = stilled(stream(MLPRegressor(loss, random_state=0), rows, y, size))
    expected = model.predict(rows)
    odd, targets = {
        "huge row": (rows[:1] * 300, y[:1] * 1e4),
        "far batch": (rows[:30] + 50 * np.eye(4)[0], y[:30] + 500),
        "drift": (rows * 2 + [2, 0, 0, 0], 3 * y + 1),
        "new column": (rows[:100] + np.eye(4)[3], y[:100]),
    }[late]
    stream(stream(model, odd, targets, 100), rows, y, 100)
    assert_allclose(model.predict(rows), expected, atol=1e-6)


@pytest.mark.parametrize("size", [1, 100])
def test_a_flag_that_falls_quiet_is_not_magnified(size):
    rows = np.tile(X, (1 if size == 1 else 5, 1)) * [1, 1, 0]
    rows[:200:3, 2] = 1
    model = stream(MLPRegressor(random_state=0), rows, rows.sum(axis=1), size)
    assert model.predict([[0, 0, 1]]) == pytest.approx(1, abs=0.6)


@pytest.mark.parametrize(("load", "least"), [(load_breast_cancer, 0.85), (load_digits, 0.65)])
def test_one_pass_sorted_by_class(load, least):
    rows, y = load(return_X_y=True)
    order = np.argsort(y, kind="stable")
    model = stream(MLPClassifier(random_state=0), rows[order], y[order], 10, classes=np.unique(y))
    assert model.score(rows, y) > least


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize(("n_odd", "factor"), [(1, 1e4), (200, 1e3), (1000, 1e-6)])
def test_an_odd_start_is_outgrown(size, n_odd, factor):
    model = MLPRegressor(hidden_layer_sizes=16, learning_rate_init=0.01, random_state=0)
    model.partial_fit(X[:n_odd] * factor, Y[:n_odd] * factor)
    assert stream(model, X, Y, size).score(X, Y) > 0.9


def test_the_scaling_follows_a_lasting_change():
    model = MLPRegressor(hidden_layer_sizes=16, learning_rate_init=0.01, random_state=0)
    stream(model, X[:1000] * [1, 1, 1e-3], X[:1000, :2].sum(axis=1), 20)
    assert stream(model, X, Y, 20).score(X, Y) > 0.9


def test_a_stream_goes_on_after_a_break(tmp_path):
    model = stream(MLPRegressor(random_state=0), X, Y, 100).partial_fit(X[:1] * 1e3, Y[:1])
    fastnn.save(model, tmp_path / "model")
    twins = model, pickle.loads(pickle.dumps(model)), fastnn.load(tmp_path / "model")
    first, *others = (stream(twin, 50 * X, Y, 100).predict(X) for twin in twins)
    assert_array_equal(others, [first, first])


@pytest.mark.parametrize("kind", [Perceptron, Adaline])
def test_the_unit_of_the_weights_does_not_matter(kind):
    expected = kind(random_state=0).fit(IRIS, SPECIES).coef_
    assert_allclose(kind(random_state=0).fit(IRIS, SPECIES, 2.0**-20).coef_, expected)


@pytest.mark.parametrize(
    "model", [MLPClassifier(solver="sgd"), MLPClassifier(), Perceptron(), Adaline()], ids=repr
)
def test_a_heavy_batch_does_not_stall_the_rest(model):
    model.set_params(random_state=0)
    model.partial_fit(X[:10], Y[:10] > 0, classes=[False, True], sample_weight=1e6)
    assert stream(model, X, Y > 0, 10).score(X, Y > 0) > 0.93


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_batch_of_no_weight_teaches_nothing(kind):
    skipping, plain = (kind(class_weight={0: 0}, random_state=0) for _ in range(2))
    skipping.partial_fit(IRIS[:5], SPECIES[:5], classes=[0, 1, 2])
    skipping.partial_fit(IRIS, SPECIES).partial_fit(IRIS[:5], SPECIES[:5])
    skipping.partial_fit(IRIS, SPECIES, sample_weight=np.zeros(150)).partial_fit(IRIS, SPECIES)
    plain.partial_fit(IRIS, SPECIES, classes=[0, 1, 2]).partial_fit(IRIS, SPECIES)
    assert_array_equal(outputs(skipping, IRIS), outputs(plain, IRIS))
    with pytest.raises(ValueError, match="zero"):
        plain.fit(IRIS, SPECIES, np.zeros(150))


def test_a_regressor_skips_a_batch_of_no_weight():
    model = MLPRegressor(random_state=0).partial_fit(X, Y)
    expected = model.predict(X)
    assert_array_equal(model.partial_fit(X, -Y, np.zeros(4000)).predict(X), expected)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_a_huge_row_neither_wrecks_nor_stalls_a_stream(solver):
    model = stream(MLPRegressor(solver=solver, random_state=0), X, Y, 10)
    assert model.partial_fit(X[:1] * 1e6, Y[:1]).score(X, Y) > 0.95
    assert stream(model, X, -Y, 5).score(X, -Y) > 0.9
