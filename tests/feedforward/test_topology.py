import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from fastnn import MLPClassifier, MLPRegressor, grow, prune
from fastnn.feedforward.solvers import SOLVERS

X, FRESH = np.random.default_rng(0).uniform(-2, 2, (2, 400, 3)) * [1, 1000, 0.01]
Y, TRUTH = (50 * np.sin(x[:, 0]) + x[:, 1] ** 2 / 50_000 + 300 for x in (X, FRESH))


def zeros(model):
    return np.concatenate([layer.ravel() == 0 for layer in model.coefs_])


def network(hidden, **settings):
    settings = {"solver": "lbfgs", "random_state": 0, **settings}
    return MLPRegressor("squared_error", hidden, "tanh", **settings).fit(X, Y)


@pytest.mark.parametrize("criterion", ["magnitude", "saliency"])
@pytest.mark.parametrize("what", ["weights", "units"])
def test_pruning_half_of_an_oversized_network_costs_little(what, criterion):
    model = network((30, 20))
    before = pickle.dumps(model)
    pruned = prune(model, X, Y, what=what, criterion=criterion)
    assert pruned.score(FRESH, TRUTH) > model.score(FRESH, TRUTH) - 0.01 > 0.98
    assert pickle.dumps(model) == before
    if what == "weights":
        assert zeros(pruned).mean() == 0.5
        assert all(bias.all() for bias in pruned.intercepts_)
    else:
        assert [layer.shape for layer in pruned.coefs_] == [(3, 15), (15, 10), (10, 1)]
        assert clone(pruned).hidden_layer_sizes == (15, 10)


@pytest.mark.parametrize(
    "settings",
    [{"solver": name} for name in SOLVERS]
    + [{"solver": "sgd", "batch_size": 1}, {"solver": "lm", "alpha": "auto"}],
    ids=str,
)
def test_pruned_weights_stay_at_zero(settings):
    pruned = prune(network(6, max_iter=3, **settings), X, Y, 0.25)
    gone = zeros(pruned)
    assert gone.sum() == 6
    later = pickle.loads(pickle.dumps(pruned)).set_params(warm_start=True).fit(X, Y)
    np.testing.assert_array_equal(zeros(later), gone)
    assert not np.array_equal(later.coefs_[0], pruned.coefs_[0])


def test_the_smallest_standardised_weights_go():
    model = network(6)
    sizes = np.r_[
        (model.coefs_[0] * X.std(axis=0)[:, None]).ravel(), model.coefs_[1].ravel() / Y.std()
    ]
    np.testing.assert_array_equal(zeros(prune(model, X, Y)), abs(sizes) < np.median(abs(sizes)))


def test_pruning_in_steps_reaches_the_fraction():
    assert zeros(prune(network(20), X, Y, 0.75, n_steps=2)).mean() == 0.75


def test_a_constant_unit_goes_first_and_changes_nothing():
    model = network(4, solver="sgd", learning_rate_init=1e-300, max_iter=1)
    model.coefs_[0] = model.coefs_[0] * [1, 1, 0, 1]
    np.testing.assert_allclose(prune(model, X, Y, 0.25, what="units").predict(X), model.predict(X))


@pytest.mark.parametrize("given", [{}, {"X_val": FRESH, "y_val": TRUTH}])
def test_growing_repairs_an_undersized_network(given):
    small = network(1)
    grown = grow(small, X, Y, max_units=12, **given)
    assert small.score(FRESH, TRUTH) < 0.8 < 0.99 < grown.score(FRESH, TRUTH)
    assert 1 < grown.hidden_layer_sizes[0] == grown.coefs_[0].shape[1] <= 12
    assert small.coefs_[0].shape == (3, 1)


def test_growing_stops_on_noise():
    noise = np.random.default_rng(1).normal(size=len(X))
    model = MLPRegressor(hidden_layer_sizes=2, solver="lbfgs", random_state=0).fit(X, noise)
    assert grow(model, X, noise).coefs_[0].shape[1] <= 4


def test_classifiers_keep_their_labels():
    iris, names = load_iris(return_X_y=True)
    names = np.array(list("abc"))[names]
    model = MLPClassifier(8, solver="rprop", early_stopping=True, random_state=0).fit(iris, names)
    assert prune(model, iris, names).score(iris, names) > 0.85
    assert grow(model, iris, names).score(iris, names) > 0.9
