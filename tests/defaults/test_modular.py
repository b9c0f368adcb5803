"""Modular networks, at their defaults, beside linear models."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris

from fastnn import ModularClassifier, ModularRegressor
from tests.defaults.baselines import shortfall
from tests.defaults.kinds import every_classification, every_regression

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@every_classification
def test_the_classifier_is_near_logistic_regression(kind):
    margin = 0.07 if kind == "sentinel_cells" else 0.05  # the baseline sees the missing values
    assert shortfall(ModularClassifier(random_state=0), kind) < margin


@every_regression
def test_the_regressor_is_near_ridge_regression(kind):
    assert shortfall(ModularRegressor(random_state=0), kind, regression=True) < 0.05


def test_a_sentinel_row_does_not_blind_the_gate():
    X, y = load_iris(return_X_y=True)
    model = ModularClassifier(random_state=0).fit(np.vstack([X, np.full(4, -9999)]), [*y, 1])
    assert np.count_nonzero(np.bincount(model.assign(X)) > 10) >= 3  # it may have one to itself
    assert model.score(X, y) > 0.96


def test_repeated_rows_are_as_one_copy():
    X, y = load_diabetes(return_X_y=True)
    once, often = (
        ModularRegressor(random_state=0)
        .fit(X[:300].repeat(copies, axis=0), y[:300].repeat(copies))
        .score(X[300:], y[300:])
        for copies in (1, 5)
    )
    assert often > once - 0.05


def test_two_dozen_rows_are_not_spread_thin():
    X = np.random.default_rng(0).normal(size=(524, 2))
    y = X @ [2, 1]
    assert ModularRegressor(random_state=0).fit(X[:24], y[:24]).score(X[24:], y[24:]) > 0.9
