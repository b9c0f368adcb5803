"""What the multilayer networks offer, seen from outside."""

import copy
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import log_loss, mean_squared_error

from fastnn import MLPClassifier, MLPRegressor

RNG = np.random.default_rng(0)
Z = RNG.standard_normal((300, 4))
X = Z * [1, 100, 0.01, 5] + [0, 1000, -3, 50]
Y = 500 + 40 * (Z @ [1, -1, 0.5, 0])
LABELS = Z[:, :3].argmax(axis=1)
SOLVERS = ["sgd", "adam", "lbfgs", "rprop"]
QUICK = {"hidden_layer_sizes": (7, 5), "max_iter": 30, "learning_rate_init": 0.01}


def classifier(**changes):
    return MLPClassifier(random_state=0, **QUICK | changes)


def regressor(**changes):
    return MLPRegressor(random_state=0, **QUICK | changes)


def by_hand(model, rows):
    """The hidden layers of a ReLU network, then its output potentials."""
    layers = []
    for weights, biases in zip(model.coefs_, model.intercepts_, strict=True):
        potentials = rows @ weights + biases
        layers.append(rows := np.maximum(potentials, 0))
    return [*layers[:-1], potentials]


@pytest.mark.parametrize("solver", SOLVERS)
def test_class_weight_is_a_sample_weight(solver):
    for class_weight, factors in ({0: 5}, [5, 1, 1]), ("balanced", 100 / np.bincount(LABELS)):
        by_class = classifier(solver=solver, max_iter=5, class_weight=class_weight).fit(X, LABELS)
        by_row = classifier(solver=solver, max_iter=5).fit(X, LABELS, np.take(factors, LABELS))
        assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-9)


def test_class_weight_moves_the_probabilities():
    model = classifier(solver="lbfgs", class_weight={"a": 3}).fit(np.ones((4, 1)), list("abab"))
    assert_allclose(model.predict_proba([[1]]), [[0.75, 0.25]], atol=1e-3)


@pytest.mark.parametrize("y", [LABELS, Z[:, :2] > 0], ids=["classes", "multilabel"])
@pytest.mark.parametrize("weights", [{"0": 2}, {0: -1, 1: 1}, {0: np.nan}, {0: 0, 1: 0, 2: 0}])
def test_bad_class_weights_are_refused(weights, y):
    with pytest.raises(ValueError, match="class_weight"):
        classifier(class_weight=weights).fit(X, y)


def test_multilabel_class_weights_multiply():
    y = Z[:, :2] > 0
    by_class = classifier(class_weight={1: 3}).fit(X, y)
    by_row = classifier().fit(X, y, 3.0 ** y.sum(axis=1))
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
def test_validation_curves_are_in_the_users_units(solver):
    for make, y, loss in (
        (classifier, LABELS, lambda m: log_loss(LABELS[200:], m.predict_proba(X[200:]))),
        (regressor, Y, lambda m: mean_squared_error(Y[200:], m.predict(X[200:])) / 2),
    ):
        model = make(solver=solver, max_iter=6).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
        assert len(model.validation_loss_curve_) == len(model.validation_scores_) == 6
        assert model.validation_loss_curve_[-1] == pytest.approx(loss(model))
        assert model.validation_scores_[-1] == pytest.approx(model.score(X[200:], y[200:]))
        assert (
            model.loss_curve_ == make(solver=solver, max_iter=6).fit(X[:200], y[:200]).loss_curve_
        )


def test_a_bad_validation_set_is_refused():
    with pytest.raises(ValueError, match="together"):
        regressor().fit(X, Y, X_val=X)
    with pytest.raises(ValueError, match="3 features"):
        regressor().fit(X, Y, X_val=X[:, :3], y_val=Y)
    with pytest.raises(ValueError, match="y_val has classes"):
        classifier().fit(X, LABELS, X_val=X, y_val=LABELS + 1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_target_loss_stops_at_the_first_epoch_that_reaches_it(solver):
    model = regressor(solver=solver, target_loss=100, max_iter=2000).fit(X, Y)
    assert model.stop_reason_ == "target_loss"
    assert model.loss_ == model.loss_curve_[-1] <= 100 < min(model.loss_curve_[:-1])


@pytest.mark.parametrize("solver", SOLVERS)
def test_n_init_keeps_the_best_run(solver):
    ends = []

    def callback(model):
        if model.n_iter_ == 4:
            ends.append((model.loss_, model.predict(X)))

    model = regressor(solver=solver, max_iter=4, n_init=5, callback=callback).fit(X, Y)
    assert len({loss for loss, _ in ends}) == 5
    loss, predictions = min(ends, key=lambda end: end[0])
    assert (model.loss_, len(model.loss_curve_), model.n_iter_) == (loss, 4, 4)
    assert_array_equal(model.predict(X), predictions)


def test_weights_and_hidden_activations_describe_the_network_on_raw_data():
    model = regressor().fit(X, Y)
    *hidden, outputs = by_hand(model, X)
    assert_allclose(model.predict(X), outputs.ravel())
    for found, expected in zip(model.hidden_activations(X), hidden, strict=True):
        assert_allclose(found, expected, atol=1e-9)
    model = classifier().fit(X, LABELS)
    odds = np.exp(by_hand(model, X)[-1])
    assert_allclose(model.predict_proba(X), odds / odds.sum(axis=1, keepdims=True), atol=1e-9)


def test_assigned_weights_take_effect():
    model, other = regressor().fit(X * [1, 1, 1, 0], Y), regressor().fit(Z, Z[:, 3])
    model.coefs_, model.intercepts_ = other.coefs_, other.intercepts_
    assert_allclose(model.predict(Z), other.predict(Z), atol=1e-8)
    model.intercepts_[-1] = model.intercepts_[-1] + 7
    assert_allclose(model.predict(Z), other.predict(Z) + 7, atol=1e-8)


def test_assigning_weights_leaves_a_copy_of_the_estimator_alone():
    model = regressor().fit(X, Y)
    expected = model.predict(X)
    copy.copy(model).intercepts_[-1] = [0.0]
    assert_array_equal(model.predict(X), expected)


def test_edits_that_cannot_take_effect_raise():
    model = regressor().fit(X.astype(np.float32), Y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="read-only"):
        model.coefs_[0][0, 0] = 1
    with pytest.raises(ValueError, match="read-only"):
        model.intercepts_[0] += 1
    with pytest.raises(TypeError, match="layers"):
        model.coefs_.pop()
    with pytest.raises(ValueError, match=r"shape \(4, 7\)"):
        model.coefs_[0] = np.zeros((7, 4))
    with pytest.raises(ValueError, match="3 arrays"):
        model.coefs_ = model.coefs_[:2]
    with pytest.raises(ValueError, match="float32"):
        model.coefs_[1] = np.full((7, 5), 1e100)
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
def test_multilabel(held):
    y = (Z[:, :3] > 0).astype(int)
    model = classifier(solver="lbfgs", hidden_layer_sizes=10).fit(X, held(y))
    assert (model.out_activation_, model.classes_.tolist()) == ("logistic", [0, 1, 2])
    assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    assert model.score(X, y) > 0.95


def test_outputs_in_different_units_are_all_learnt():
    y = np.c_[1e6 * Z[:, 0], 1e-6 * Z[:, 1], np.full(len(Z), 3.0)]
    errors = regressor(solver="lbfgs", hidden_layer_sizes=10).fit(X, y).predict(X) - y
    assert np.all(np.sqrt(np.mean(errors**2, axis=0)) < [1e5, 1e-7, 1e-5])


def test_poisson_finds_the_rates():
    rates = np.exp(6 + 0.5 * Z[:, 0])
    counts = np.random.default_rng(1).poisson(rates)
    model = regressor(loss="poisson", solver="lbfgs", hidden_layer_sizes=()).fit(X, counts)
    assert_allclose(model.predict(X), rates, rtol=0.03)
    assert_allclose(model.predict(X), np.exp(by_hand(model, X)[-1].ravel()))
    with pytest.raises(ValueError, match="non-negative"):
        model.fit(X, -counts)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("early_stopping", [False, True])
def test_sparse_equals_dense_under_standardize(solver, early_stopping):
    dense = np.where(Z > 0.5, X, 0)
    settings = {"solver": solver, "max_iter": 5, "early_stopping": early_stopping}
    expected = regressor(**settings).fit(dense, Y, 1 + LABELS).predict(dense)
    model = regressor(**settings).fit(sparse.csr_array(dense), Y, 1 + LABELS)
    assert_allclose(model.predict(sparse.csr_array(dense)), expected)
    assert_allclose(model.predict(dense), expected)


def peak_bytes(job):
    job()  # whatever is imported or cached on first use does not count
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_x_is_never_copied(solver, dtype, early_stopping):
    rows = np.random.default_rng(0).random((20_000, 200), dtype)
    y = rows[:, 0] > 0.5
    model = classifier(solver=solver, max_iter=1, early_stopping=early_stopping)
    assert peak_bytes(lambda: model.fit(rows, y)) < rows.nbytes / 5
    assert peak_bytes(lambda: model.predict(rows)) < rows.nbytes / 20
