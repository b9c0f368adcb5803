"""LVQ's rules that learn their metric."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from fastnn import LVQ


@pytest.fixture(params=["grlvq", "gmlvq"])
def lvq(request):
    return LVQ(request.param, random_state=0)


def noisy_wine(n_noise=60):
    X, y = load_wine(return_X_y=True)
    return np.c_[X, np.random.default_rng(0).normal(size=(len(X), n_noise))], y


def crossed(n_rows, n_noise=4):
    """Two features that tell the class only together, and noise. One label in ten is wrong."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2 + n_noise))
    return X, (X[:, 0] * X[:, 1] > 0) ^ (rng.random(n_rows) < 0.1)


@pytest.mark.parametrize("n_noise", [60, 150])
def test_noise_columns_are_found_out(lvq, n_noise):
    X, y = noisy_wine(n_noise)
    assert cross_val_score(lvq, X, y, cv=4).mean() > 0.92
    relevances = lvq.fit(X, y).relevances_
    assert relevances.sum() == pytest.approx(1)
    assert relevances[:13].mean() > 5 * relevances[13:].mean()
    assert_allclose(np.diag(lvq.relevance_matrix_), relevances)


def test_the_projection_holds_the_metric_and_shows_the_classes(lvq):
    X, y = noisy_wine()
    places = lvq.fit_transform(X, y)
    nearest = cdist(places, lvq.transform(lvq.prototypes_)).argmin(axis=1)
    assert_array_equal(lvq.prototype_labels_[nearest], lvq.predict(X))
    least = 0.95 if lvq.rule == "gmlvq" else 0.75  # grlvq's plane is two of the features
    assert cross_val_score(KNeighborsClassifier(), places[:, :2], y).mean() > least
    assert len(lvq.get_feature_names_out()) == places.shape[1]


def test_a_stream_learns_relevances_and_probabilities(lvq):
    X, X_new, y, y_new = train_test_split(*crossed(12_000), test_size=2000, random_state=0)
    for rows in np.split(np.arange(len(X)), 50):
        lvq.partial_fit(X[rows], y[rows], classes=[False, True])
    assert lvq.relevances_[:2].sum() > 0.8
    shares = lvq.predict_proba(X_new)
    assert log_loss(y_new, shares) < 0.5  # guessing gives 0.69, and the labels' noise 0.33
    assert shares.max(axis=1).mean() == pytest.approx(lvq.score(X_new, y_new), abs=0.08)


def test_probabilities_are_calibrated(lvq):
    X, X_new, y, y_new = train_test_split(*crossed(4000), test_size=2000, random_state=0)
    shares = lvq.fit(X, y).predict_proba(X_new)
    assert shares.max(axis=1).mean() == pytest.approx(lvq.score(X_new, y_new), abs=0.05)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_constant_feature_has_no_relevance(lvq, standardize):
    X, y = crossed(300)
    X[:, 3] = 7
    assert lvq.set_params(standardize=standardize).fit(X, y).relevances_[3] == 0


@pytest.mark.parametrize("unit", [2.0**-60, 2.0**60])
def test_unscaled_features_may_have_any_common_unit(lvq, unit):
    X, y = crossed(300)
    X = X.astype(np.float32)
    wanted = lvq.set_params(standardize=False).fit(X, y).relevances_
    assert_allclose(lvq.fit(X * unit, y).relevances_, wanted, atol=1e-3)


def test_a_matrix_of_low_rank():
    X, y = noisy_wine()
    lvq = LVQ("gmlvq", n_components=2, relevance_rate=0.02, random_state=0).fit(X, y)
    assert lvq.transform(X).shape == (len(X), 2)
    assert np.linalg.matrix_rank(lvq.relevance_matrix_) == 2
    assert lvq.score(X, y) > 0.97
    assert_array_equal(pickle.loads(pickle.dumps(lvq)).transform(X), lvq.transform(X))


def test_a_relevance_rate_of_zero_keeps_the_metric(lvq):
    lvq.set_params(relevance_rate=0).fit(*crossed(300))
    assert_allclose(lvq.relevance_matrix_, np.eye(6) / 6, atol=1e-12)


def test_other_rules_have_no_metric():
    X, y = crossed(100)
    lvq = LVQ(random_state=0).fit(X, y)
    assert not any(hasattr(lvq, name) for name in ("transform", "fit_transform", "relevances_"))
    with pytest.raises(ValueError, match="another metric"):
        lvq.set_params(rule="gmlvq").partial_fit(X, y)
