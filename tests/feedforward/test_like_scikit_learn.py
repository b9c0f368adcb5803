"""With `standardize=False` and no shuffling, a fit is scikit-learn's, to rounding."""

import inspect

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, neural_network

import fastnn

X, LABELS = datasets.make_classification(230, 9, n_informative=6, n_classes=3, random_state=0)
JOBS = {
    "multiclass": ("MLPClassifier", LABELS, {}),
    "binary": ("MLPClassifier", np.array(["no", "yes"])[LABELS % 2], {}),
    "multilabel": ("MLPClassifier", (X[:, :3] > 0).astype(int), {}),
    "regression": ("MLPRegressor", np.sin(X[:, 0]), {}),
    "multi-output": ("MLPRegressor", np.sin(X[:, :3]), {}),
    "poisson": ("MLPRegressor", LABELS**2, {"loss": "poisson"}),
}
SETTINGS = [
    {},
    {"activation": "logistic", "hidden_layer_sizes": (7, 5), "batch_size": 17, "alpha": 0.1},
    {"solver": "sgd", "activation": "tanh", "learning_rate": "invscaling"},
    {"solver": "sgd", "nesterovs_momentum": False, "batch_size": 1, "max_iter": 1},
    {
        "solver": "sgd",
        "learning_rate": "adaptive",
        "tol": 10,
        "n_iter_no_change": 1,
        "max_iter": 50,
    },
    {"activation": "identity", "hidden_layer_sizes": (), "tol": 10, "n_iter_no_change": 2},
]


def both(job, settings):
    name, y, extra = JOBS[job]
    settings = {"max_iter": 6, "shuffle": False, "random_state": 0, **settings, **extra}
    ours = getattr(fastnn, name)(standardize=False, **settings)
    return ours, getattr(neural_network, name)(**settings), y


def skip_if_absent(job=None, weights=False):
    if (job == "poisson" or weights) and "loss" not in neural_network.MLPRegressor().get_params():
        pytest.skip("needs scikit-learn 1.7")


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_parameters_and_defaults(name):
    theirs = inspect.signature(getattr(neural_network, name)).parameters
    ours = inspect.signature(getattr(fastnn, name)).parameters
    for key, parameter in theirs.items():
        assert (ours[key].default, ours[key].kind) == (parameter.default, parameter.kind)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("job", JOBS)
def test_every_fitted_attribute(job, settings):
    skip_if_absent(job)
    ours, theirs, y = both(job, settings)
    ours.fit(sparse.csr_array(X) if settings is SETTINGS[1] else X, y)
    theirs.fit(X, y)
    for name, expected in vars(theirs).items():
        if name in ("coefs_", "intercepts_"):
            for mine, layer in zip(getattr(ours, name), expected, strict=True):
                np.testing.assert_allclose(mine, layer, atol=1e-9)
        elif name in ("loss_", "best_loss_", "loss_curve_"):
            np.testing.assert_allclose(getattr(ours, name), expected, rtol=1e-8)
        elif name.endswith("_") and not name.startswith("_"):
            np.testing.assert_array_equal(getattr(ours, name), expected, name)
    if hasattr(theirs, "predict_proba"):
        np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    else:
        np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)


@pytest.mark.parametrize("settings", [{"solver": "lbfgs"}, {"batch_size": len(X)}], ids=str)
@pytest.mark.parametrize("job", ["multiclass", "regression"])
def test_sample_weights_on_the_whole_batch(job, settings):
    skip_if_absent(weights=True)
    ours, theirs, y = both(job, settings)
    weights = np.arange(len(X)) % 4
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.coefs_[0], theirs.coefs_[0], atol=1e-8)
    assert (ours.loss_, ours.n_iter_) == pytest.approx((theirs.loss_, theirs.n_iter_))
