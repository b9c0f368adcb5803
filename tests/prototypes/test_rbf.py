"""What RBF networks offer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from fastnn import RBFClassifier, RBFRegressor

CELLS, BENIGN = load_breast_cancer(return_X_y=True)
X, X_NEW, Y, Y_NEW = train_test_split(scale(CELLS), BENIGN, random_state=0)
SQUARE = np.random.default_rng(0).random((600, 2))
WAVES = np.c_[np.sin(5 * SQUARE[:, 0]) + SQUARE[:, 1], 100 * SQUARE.prod(axis=1)]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"normalized": False},
        {"centers": 30, "init": "sample"},
        {"solver": "delta"},
        {"centers": "all", "alpha": 1},
    ],
    ids=repr,
)
def test_scores_rank_new_rows(settings):
    model = RBFClassifier(**settings, random_state=0).fit(X, Y)
    assert model.score(X_NEW, Y_NEW) > 0.9
    assert roc_auc_score(Y_NEW, model.decision_function(X_NEW)) > 0.98
    assert_array_equal(model.decision_function(X_NEW) > 0, model.predict(X_NEW))


def test_class_weight_finds_more_of_a_rare_class():
    rare = np.arange(2000) % 10 == 0
    rows = np.random.default_rng(0).normal(size=(2000, 2)) + rare[:, None]
    plain = RBFClassifier(random_state=0).fit(rows, rare)
    balanced = RBFClassifier(class_weight="balanced", random_state=0).fit(rows, rare)
    assert (
        recall_score(rare, balanced.predict(rows)) > recall_score(rare, plain.predict(rows)) + 0.2
    )


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("n_features", [1, 2, 30])
def test_a_centre_at_every_row_interpolates(normalized, n_features):
    rows, noise = X[:150, :n_features], np.random.default_rng(0).normal(size=150)
    rows = rows[np.unique(rows, axis=0, return_index=True)[1]]
    model = RBFRegressor("all", normalized=normalized).fit(rows, noise[: len(rows)])
    assert_allclose(model.predict(rows), noise[: len(rows)], atol=1e-5)


def test_interpolation_averages_the_targets_of_equal_rows():
    model = RBFRegressor("all").fit([[0], [0], [1]], [1, 5, 9], [3, 1, 1])
    assert_allclose(model.predict([[0], [1]]), [2, 9])


def test_far_rows_take_one_centre(dtype):
    model = RBFRegressor(20, random_state=0).fit(SQUARE.astype(dtype), WAVES)
    far = np.array([[1e3, 0], [-1e9, 1e9], [0, 1e15]], dtype)
    assert_allclose(model.hidden_activations(far).sum(axis=1), 1, rtol=1e-5)
    assert np.isfinite(model.predict(far)).all()


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("solver", ["lstsq", "delta"])
def test_rbf_fits_smooth_targets_in_any_units(dtype, normalized, solver):
    rows = (SQUARE * [1e-3, 1e4]).astype(dtype)
    model = RBFRegressor(normalized=normalized, solver=solver, random_state=0)
    assert model.fit(rows[:400], WAVES[:400]).score(rows[400:], WAVES[400:]) > 0.98


def test_given_centres_get_twice_the_gap_and_least_squares_weights():
    rows, y, weights = SQUARE[:, :1] * 4, WAVES[:, 0], SQUARE[:, 1]
    model = RBFRegressor([[0], [1], [4]], normalized=False, alpha=0, standardize=False)
    assert_allclose(model.fit(rows, y, weights).widths_, [2, 2, 6])
    design = np.c_[np.exp(-0.5 * ((rows - [0, 1, 4]) / [2, 2, 6]) ** 2), np.ones(600)]
    expected = np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights**0.5, rcond=None)[0]
    assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, rtol=1e-6)


def test_the_automatic_penalty_follows_the_noise():
    noise = np.random.default_rng(1).normal(size=600)
    clean, noisy = (RBFRegressor(random_state=0).fit(SQUARE, WAVES[:, 0] + n) for n in (0, noise))
    assert noisy.alpha_ > 100 * clean.alpha_
    assert noisy.score(SQUARE, WAVES[:, 0]) > 0.85


@pytest.mark.parametrize("width", [np.nan, np.inf, 0])
def test_bad_widths_are_refused(width):
    with pytest.raises(ValueError, match="width"):
        RBFRegressor(2, width=[1, width]).fit(SQUARE, WAVES)
