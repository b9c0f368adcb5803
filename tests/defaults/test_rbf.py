"""RBF networks, at their defaults, beside linear models and SciPy's interpolator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator
from sklearn.datasets import load_diabetes, load_digits, make_friedman1
from sklearn.decomposition import PCA
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastnn import RBFClassifier, RBFRegressor
from tests.defaults.baselines import shortfall
from tests.defaults.kinds import every_classification, every_regression

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, X_TEST, Y, Y_TEST = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
# These targets are linear in more features than the network has centres.
WIDE = {"principal_components": 0.3, "sparse_text": 0.08}


@every_classification
def test_the_classifier_is_near_logistic_regression(kind):
    margin = 0.1 if kind == "principal_components" else 0.05
    assert shortfall(RBFClassifier(random_state=0), kind) < margin


@every_regression
def test_the_regressor_is_near_ridge_regression(kind):
    assert shortfall(RBFRegressor(random_state=0), kind, regression=True) < WIDE.get(kind, 0.06)


def test_one_sentinel_cell_in_friedman():
    X, X_test, y, y_test = train_test_split(*make_friedman1(3000, random_state=0), random_state=0)
    X[5, 3] = 9999
    assert RBFRegressor(random_state=0).fit(X, y).score(X_test, y_test) > 0.96


def test_all_components_of_fifty_digits():
    X, y = load_digits(return_X_y=True)
    steps = make_pipeline(StandardScaler(), PCA(), RBFClassifier(random_state=0))
    assert steps.fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.68


def test_rows_beyond_the_data_get_answers_like_their_neighbours():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 1, (3000, 6))
    y = X.sum(axis=1) + rng.normal(size=3000)
    assert RBFRegressor(random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.85


@pytest.mark.parametrize("copies", [2, 5, 60])
def test_repeated_rows_are_as_one_copy(copies):
    once = RBFRegressor(random_state=0).fit(X, Y)
    model = RBFRegressor(random_state=0).fit(X.repeat(copies, axis=0), Y.repeat(copies))
    assert len(model.centers_) == len(once.centers_)
    assert model.score(X_TEST, Y_TEST) == pytest.approx(once.score(X_TEST, Y_TEST), abs=0.02)
    assert model.score(X_TEST, Y_TEST) > 0.37


def test_a_bootstrap_sample_is_as_its_weights():
    rows = np.sort(np.random.default_rng(0).integers(len(X), size=len(X)))
    drawn = RBFRegressor(random_state=0).fit(X[rows], Y[rows])
    weighted = RBFRegressor(random_state=0).fit(X, Y, np.bincount(rows, minlength=len(X)))
    assert_allclose(drawn.predict(X_TEST), weighted.predict(X_TEST), rtol=1e-6)
    assert drawn.score(X_TEST, Y_TEST) > 0.3


def test_uneven_weights_are_worth_fewer_rows():
    weights = np.random.default_rng(0).lognormal(0, 2, len(X))
    assert RBFRegressor(random_state=0).fit(X, Y, weights).score(X_TEST, Y_TEST) > 0.15


def test_rows_of_a_few_categories_all_count():
    bits = np.random.default_rng(0).integers(2, size=(1000, 4))
    parity = bits.sum(axis=1) % 2
    assert RBFRegressor(random_state=0).fit(bits, parity).score(bits, parity) > 0.99


def test_a_noisy_output_leaves_a_clean_one_alone():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 12, (500, 1))
    both = RBFRegressor(random_state=0).fit(t, np.c_[np.sin(t), rng.normal(size=500)])
    alone = RBFRegressor(random_state=0).fit(t, np.sin(t[:, 0]))
    assert_allclose(both.predict(t)[:, 0], alone.predict(t), atol=1e-5)
    assert rmse(np.sin(t), both.predict(t)[:, 0]) < 0.005
    assert both.alpha_[1] > 1000 * both.alpha_[0]


def test_interpolation_does_not_swing_across_a_gap():
    model = RBFRegressor("all").fit([[0], [1], [2], [3], [10]], [0, 1, 0, 1, 0])
    assert np.abs(model.predict(np.c_[0:10:0.05])).max() < 1.5


def franke(sites):
    x, y = 9 * sites.T
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def terrain(sites):
    """A rough hill of 100 m, measured to the metre."""
    waves = np.random.default_rng(1).normal(0, 20, (2, 30))
    return np.round(100 * franke(sites) + np.sin(sites @ waves).sum(axis=1) / 2)


@pytest.mark.parametrize("surface", [franke, terrain])
@pytest.mark.parametrize(("n_sites", "breadth"), [(100, 1), (800, 0.7), (200, 0.1)])
def test_scattered_sites_are_interpolated_as_well_as_by_scipy(surface, n_sites, breadth):
    sites = np.random.default_rng(0).random((n_sites + 2000, 2)) * [1, breadth]
    metres, heights = 800 * sites + [3e5, 5.9e6], surface(sites)
    known, new = slice(n_sites), slice(n_sites, None)
    expected = rmse(heights[new], RBFInterpolator(metres[known], heights[known])(metres[new]))
    for kernel, most in ("auto", 1.02 * expected), ("gaussian", 0.025 * np.ptp(heights)):
        model = RBFRegressor("all", kernel=kernel).fit(metres[known], heights[known])
        assert_allclose(model.predict(metres[known]), heights[known], atol=1e-5)
        assert rmse(heights[new], model.predict(metres[new])) < most


@pytest.mark.parametrize("unit", [30, 1e6])
def test_interpolation_scales_features_in_different_units(unit):
    sites = np.random.default_rng(0).random((1200, 2))
    model = RBFRegressor("all").fit(sites[:200] * [1, unit], franke(sites[:200]))
    assert rmse(franke(sites[200:]), model.predict(sites[200:] * [1, unit])) < 0.01
