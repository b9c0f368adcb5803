from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_wine

from fastnn import Adaline, Neuron, Perceptron, is_linearly_separable
from tests.reference.mlp import CURVES, with_ones
from tests.reference.solvers import neuron_epoch

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
FUNCTIONS = list(product((0, 1), repeat=4))
PARITY = [(0, 1, 1, 0), (1, 0, 0, 1)]


def test_gates():
    assert Neuron.AND()(BITS).tolist() == [0, 0, 0, 1]
    assert Neuron.OR()(BITS).tolist() == [0, 1, 1, 1]
    assert (Neuron.NOT()([0]), Neuron.NOT()([1])) == (1, 0)
    assert repr(Neuron.AND()) == "Neuron([1.0, 1.0], bias=-1.5, activation='step')"


def test_mcculloch_pitts():
    inputs = np.array(list(product((0, 1), repeat=5)))
    expected = inputs[:, :3].sum(axis=1) > inputs[:, 3:].sum(axis=1)
    np.testing.assert_array_equal(Neuron.mcculloch_pitts(3, 2)(inputs), expected)


@pytest.mark.parametrize(
    "name", [*(n for n in CURVES if n not in ("exp", "softmax")), "step", "sign"]
)
def test_activations(isa, dtype, close, name):
    x = np.linspace(-3, 3, 25)
    hard = {"step": lambda p: 1.0 * (p >= 0), "sign": lambda p: np.where(p >= 0, 1.0, -1)}
    curve = hard.get(name) or CURVES[name][0]
    expected = curve((2 * x - 1) * (1 if name == "identity" else 0.5))
    close(Neuron([2], -1, name, 0.5)(x[:, None].astype(dtype)), expected)


def test_distance():
    assert Neuron([3, 4], -5).distance([[3, 4], [0, 0]]).tolist() == [4, -1]


def test_the_and_gate_is_right_exactly_in_a_triangle():
    w = np.linspace(-0.5, 2, 21)
    surface = Neuron.AND().error_surface(BITS, [0, 0, 0, 1], w, w[:17])
    w1, w2 = w[:, None], w[:17]
    np.testing.assert_array_equal(surface, 1 * (w1 >= 1.5) + (w2 >= 1.5) + (w1 + w2 < 1.5))


@pytest.mark.parametrize("rule", ["rosenblatt", "widrow", "hebb", "identity", "logistic", "tanh"])
@pytest.mark.parametrize(("n_features", "n_classes"), [(1, 2), (7, 3), (16, 8), (37, 2)])
@pytest.mark.parametrize("csr", [False, True])
def test_step_by_step(isa, dtype, close, rule, n_features, n_classes, csr):
    rng = np.random.default_rng(n_features)
    X = (rng.random((40, n_features)) < 0.5) * (1 if rule == "hebb" else rng.uniform(1, 2, (40, 1)))
    X, y, weights = X.astype(dtype), np.arange(40) % n_classes, rng.uniform(0.5, 1, 40)
    delta = rule in CURVES
    model = (Adaline if delta else Perceptron)(rule, shuffle=False, random_state=0)
    given = sparse.csr_array(X) if csr else X
    model.set_params(learning_rate=1e-30).partial_fit(given, y, range(n_classes), weights)

    mean = np.average(X, 0, weights) * (rule != "hebb")
    spread = 1 if rule == "hebb" else np.sqrt(np.average((X - mean) ** 2, 0, weights))

    def standard_weights():
        return np.c_[model.coef_ * spread, model.intercept_ + model.coef_ @ mean].T

    fires = np.eye(n_classes)[y][:, 1 if n_classes == 2 else 0 :]
    curve = (*CURVES[rule], 0 if rule == "logistic" else -1) if delta else None
    W = standard_weights()
    for _ in range(3):
        W = neuron_epoch(
            "delta" if delta else rule,
            W,
            with_ones((X - mean) / spread),
            fires,
            weights if delta else weights / weights.mean(),
            0.013,
            curve,
        )
        model.set_params(learning_rate=0.013).partial_fit(given, y, sample_weight=weights)
        close(standard_weights(), W, 10)


@pytest.mark.parametrize("init", ["random", "zeros", "mean_difference"])
@pytest.mark.parametrize("rule", ["rosenblatt", "widrow"])
def test_exactly_the_14_separable_functions_are_learnt(rule, init):
    model = Perceptron(rule, init=init, max_iter=100, random_state=0)
    assert [y for y in FUNCTIONS if model.fit(BITS, y).score(BITS, y) < 1] == PARITY
    assert [y for y in FUNCTIONS if not is_linearly_separable(BITS, y)] == PARITY


@pytest.mark.parametrize("y", [(0, 0, 0, 1), (0, 1, 1, 1)])
def test_hebb_learns_gates(y):
    assert Perceptron("hebb", random_state=0).fit(BITS, y).score(BITS, y) == 1


def test_hebb_takes_only_binary_inputs():
    with pytest.raises(ValueError, match="binarize"):
        Perceptron("hebb").fit(BITS * 3, [0, 0, 0, 1])
    model = Perceptron("hebb", binarize=2, random_state=0).fit(BITS * 3, [0, 0, 0, 1])
    assert model.predict([[2.5, 9], [1, 9]]).tolist() == [1, 0]


def test_the_mean_difference_start():
    X, y = load_wine(return_X_y=True)
    model = Perceptron(init="mean_difference", standardize=False, learning_rate=1e-30, max_iter=1)
    expected = [X[y == k].mean(axis=0) - X[y != k].mean(axis=0) for k in range(3)]
    np.testing.assert_allclose(model.fit(X, y).coef_, expected)


def test_the_pocket_keeps_the_best_epoch():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + rng.normal(size=200) > 0
    model = Perceptron(n_iter_no_change=20, random_state=0).fit(X, y)
    assert model.stop_reason_ == "no_progress"
    assert 1 - model.score(X, y) == pytest.approx(min(model.loss_curve_))
    assert min(model.loss_curve_) < model.loss_curve_[-1]
    np.testing.assert_array_equal(model.neurons_[0](X), model.predict(X))


def test_adaline_approaches_least_squares():
    X, y = load_wine(return_X_y=True)
    model = Adaline(learning_rate=1e-4, n_iter_no_change=np.inf, max_iter=3000, random_state=0).fit(
        X, y == 0
    )
    best = with_ones(X) @ np.linalg.lstsq(with_ones(X), np.where(y == 0, 1, -1), rcond=None)[0]
    np.testing.assert_allclose(model.decision_function(X), best, atol=0.02)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e6)])
def test_separability_is_decided_on_a_narrow_gap(form, scale, shift):
    X = np.array([[0, 0], [1, 1], [0.5, 0.5 + 1e-6], [0, 1]]) * scale + shift
    assert is_linearly_separable(form(X), [0, 0, 1, 1])
    X[2, 1] -= 2e-6 * scale
    assert not is_linearly_separable(form(X), [0, 0, 1, 1])


def test_many_classes_are_each_set_against_the_rest():
    assert is_linearly_separable(np.eye(3), list("abc"))
    assert not is_linearly_separable([[0], [1], [2]], list("abc"))


def test_adaline_follows_a_stream_through_a_change_of_scale():
    rng, model = np.random.default_rng(0), Adaline(random_state=0)
    for scale in [1] * 20 + [1e3] * 30:
        X = scale * rng.normal(size=(50, 5))
        model.partial_fit(X, X[:, 0] > 0, classes=[False, True])
    assert model.score(X, X[:, 0] > 0) > 0.85
