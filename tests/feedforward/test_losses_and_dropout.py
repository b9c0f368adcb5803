import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification

import fastnn
from fastnn import MLPClassifier, MLPRegressor, TabularRegressor

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (8000, 2))
LINE = 100 + 30 * X[:, 0]
REGRESSORS = pytest.mark.parametrize("kind", [MLPRegressor, TabularRegressor])


@REGRESSORS
@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.95])
def test_a_quantile_covers_its_share_of_new_rows(kind, quantile):
    y = LINE + (6 + 5 * X[:, 1]) * np.random.default_rng(1).exponential(size=len(X))
    model = kind(loss="quantile", quantile=quantile, random_state=0).fit(X[::2], y[::2])
    assert np.mean(y[1::2] < model.predict(X[1::2])) == pytest.approx(
        quantile, abs=0.04 if quantile == 0.5 else 0.015
    )


@REGRESSORS
@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_wild_targets_hardly_move_a_robust_fit(kind, loss):
    y = np.where(np.arange(len(X)) % 50, LINE, 1e6)
    assert kind(loss=loss, random_state=0).fit(X[:3001], y[:3001]).score(X, LINE) > 0.98


def test_counts():
    means = np.exp(1 + X[:, 0])
    model = TabularRegressor(loss="poisson", random_state=0).fit(
        X, np.random.default_rng(1).poisson(means)
    )
    assert_allclose(model.predict(X), means, rtol=0.25)
    with pytest.raises(ValueError, match="non-negative"):
        model.fit(X, -means)


@pytest.mark.parametrize(("loss", "expected"), [("absolute_error", 1), ("quantile", 0.5)])
def test_the_loss_is_in_the_targets_units(loss, expected):
    y = LINE + 10 * np.random.default_rng(1).standard_normal(len(X))
    model = MLPRegressor(loss, 4, solver="rprop", alpha=0, max_iter=30, random_state=0).fit(X, y)
    assert model.loss_ == pytest.approx(expected * abs(model.predict(X) - y).mean())


@pytest.mark.parametrize("solver", ["lm", "newton", "pseudo_newton"])
def test_second_order_solvers_refuse_a_robust_loss(solver):
    with pytest.raises(ValueError, match="second derivative"):
        MLPRegressor("huber", 3, solver=solver).fit(X[:50], LINE[:50])


def test_a_saved_quantile_trains_on(tmp_path):
    model = MLPRegressor("quantile", quantile=0.9, dropout=0.2, random_state=0).partial_fit(X, LINE)
    fastnn.save(model, tmp_path / "model")
    twin = fastnn.load(tmp_path / "model")
    assert_array_equal(*(each.partial_fit(X, LINE).predict(X) for each in (model, twin)))


def test_dropout_curbs_overfitting_and_prediction_uses_every_unit():
    rows, y = make_classification(2300, 40, flip_y=0.3, random_state=0)
    losses = []
    for dropout in 0, 0.8:
        model = MLPClassifier(dropout=dropout, random_state=0).fit(rows[:300], y[:300])
        losses.append(-np.log(model.predict_proba(rows[300:])[np.arange(2000), y[300:]]).mean())
    assert losses[1] < 0.8 * losses[0]
    hidden = np.maximum(rows @ model.coefs_[0] + model.intercepts_[0], 0)
    assert_allclose(model.hidden_activations(rows)[0], hidden, atol=1e-10)


def test_dropout_gives_the_same_bits_on_any_thread_count_and_after_a_break():
    rows, y = make_classification(1000, 200, random_state=0)
    settings = {"hidden_layer_sizes": (200, 50), "dropout": 0.3, "random_state": 0}
    whole = MLPClassifier(max_iter=4, n_threads=1, **settings).fit(rows, y)
    halves = (
        MLPClassifier(max_iter=2, n_threads=2, warm_start=True, **settings)
        .fit(rows, y)
        .fit(rows, y)
    )
    assert_array_equal(whole.predict_proba(rows), halves.predict_proba(rows))
    with pytest.raises(ValueError, match="dropout needs"):
        whole.set_params(solver="lbfgs").fit(rows, y)
