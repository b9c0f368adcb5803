"""Modular networks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.datasets import load_diabetes, make_blobs, make_friedman1
from sklearn.model_selection import KFold, cross_val_score

from fastnn import MLPClassifier, MLPRegressor, ModularClassifier, ModularRegressor

X = np.random.default_rng(0).random((600, 2))
WAVES = np.c_[np.sin(9 * X[:, 0]) * X[:, 1], 100 * X[:, 1]]
BLOBS, BLOB = make_blobs(200, centers=20 * np.eye(4), random_state=0)


def test_each_row_is_answered_by_its_expert():
    rows = X * [1e-3, 1e4]
    with config_context(transform_output="pandas"):
        model = ModularRegressor(random_state=0).fit(rows[:400], WAVES[:400])
    assert model.score(rows[400:], WAVES[400:]) > 0.97
    regions = model.assign(rows)
    assert np.ptp(model.centers_[:, 0]) > 3e-4  # the small feature has its say
    for region, expert in enumerate(model.experts_):
        own = rows[regions == region]
        assert_allclose(model.predict(own), expert.predict(own))


@pytest.mark.parametrize(
    "expert",
    [None, MLPClassifier(4, solver="lbfgs"), MLPClassifier(4, early_stopping=True)],
    ids=repr,
)
def test_a_region_may_hold_one_class(expert):
    names = np.array(list("abcd"))[BLOB]
    model = ModularClassifier(expert=expert, random_state=0).fit(BLOBS, names)
    assert_array_equal(model.predict(BLOBS), names)
    assert_allclose(model.predict_proba(BLOBS), np.eye(4)[BLOB])


@pytest.mark.parametrize("solver", ["adam", "lbfgs", "lm"])
def test_the_pattern_is_copied(solver):
    pattern = MLPRegressor(hidden_layer_sizes=5, solver=solver, learning_rate_init=0.03)
    model = ModularRegressor(3, pattern, random_state=0).fit(X, WAVES)
    assert [expert.coefs_[0].shape for expert in model.experts_] == [(2, 5)] * 3
    assert model.score(X, WAVES) > 0.85
    assert not hasattr(pattern, "coefs_")


def test_empty_regions_are_dropped():
    model = ModularRegressor(8, overlap=0, random_state=0).fit(X[:3], [1, 2, 3])
    assert len(model.experts_) == 3
    assert_allclose(model.predict(X[:3]), [1, 2, 3], atol=0.05)


def test_rows_of_no_weight_are_ignored():
    weights = np.arange(600) % 2
    model = ModularRegressor(random_state=0).fit(X, np.where(weights, X[:, 0], 1e6), weights)
    assert model.score(X, X[:, 0]) > 0.99


def test_the_default_expert_suits_noisy_and_clean_data():
    line, folds = np.linspace(0, 12, 80)[:, None], KFold(5, shuffle=True, random_state=0)
    for data, least in (
        (load_diabetes(return_X_y=True), 0.42),
        (make_friedman1(500, noise=1, random_state=0), 0.88),
        ((line, np.sin(line[:, 0])), 0.97),
    ):
        assert cross_val_score(ModularRegressor(random_state=0), *data, cv=folds).mean() > least


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_the_unit_of_the_weights_does_not_matter(unit):
    weights, model = 1 + np.arange(600) % 3, ModularRegressor(max_iter=20, random_state=0)
    expected = model.fit(X, WAVES, weights).predict(X)
    assert_allclose(model.fit(X, WAVES, unit * weights).predict(X), expected)
