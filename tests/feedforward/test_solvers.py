import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_iris

from fastnn import MLPClassifier, MLPRegressor
from fastnn.feedforward._kernels import rules
from fastnn.feedforward.solvers import SOLVERS
from tests.reference import solvers
from tests.reference.mlp import Net, central_differences

CLASSICAL = [name for name in SOLVERS if name not in ("sgd", "adam")]
XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]
ALPHA = 0.05
X = np.random.default_rng(0).normal(size=(30, 3))
Y = np.sin(X[:, :2] + X[:, 1:])
NET = Net((3, 4, 2), ("tanh", "identity"), 1, "squared_error")
DATA = X, Y, np.ones(len(X)), ALPHA


def mean(w):
    return NET.value(w, *DATA), NET.gradient(w, *DATA)


def summed(w):
    return tuple(len(X) * each for each in mean(w))


def exact(w):
    return central_differences(lambda v: summed(v)[1], w)


def jacobian(w):
    return central_differences(lambda v: NET.forward(v, X)[1][-1].ravel(), w)


def gauss_newton(w):
    return jacobian(w) @ jacobian(w).T + np.diag(ALPHA * NET.is_weight())


UNGUARDED = {"max_rise": np.inf}
RULES = {
    "rprop": ({}, lambda w: solvers.rprop(mean, w)),
    "silva_almeida": ({"initial_rate": 2}, lambda w: solvers.silva_almeida(mean, w, 2)),
    "delta_bar_delta": (
        {"kappa": 0.04, "phi": 0.2, **UNGUARDED},
        lambda w: solvers.delta_bar_delta(mean, w, 0.1, 0.04, 0.2, 0.7),
    ),
    "supersab": (
        {"increase": 1.3, "max_rate": 0.3, **UNGUARDED},
        lambda w: solvers.supersab(mean, w, 0.1, 1.3, 0.5, 0.3, 0.9),
    ),
    "quickprop": (UNGUARDED, lambda w: solvers.quickprop(mean, w, 0.2)),
    "newton": ({}, lambda w: solvers.damped(summed, w, exact, 1e-3, 0.1, 10)),
    "lm": ({}, lambda w: solvers.damped(summed, w, gauss_newton, 1e-3, 0.1, 10)),
    "pseudo_newton": (
        {},
        lambda w: solvers.damped(summed, w, lambda v: np.diag(abs(np.diag(exact(v)))), 1, 0.5, 3),
    ),
}


def flat(model):
    return np.concatenate(
        [np.vstack(pair).ravel() for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    )


def trajectory(epochs, dtype=np.float64, **settings):
    """The starting weights, and those after each epoch."""
    shared = {
        "hidden_layer_sizes": 4,
        "activation": "tanh",
        "standardize": False,
        "random_state": 0,
    }
    start = MLPRegressor(solver="sgd", learning_rate_init=1e-300, max_iter=1, **shared).fit(X, Y)
    seen = []
    model = MLPRegressor(
        max_iter=epochs, n_iter_no_change=np.inf, **shared, **{"alpha": ALPHA, **settings}
    )
    model.set_params(callback=lambda model: seen.append(flat(model))).fit(X.astype(dtype), Y)
    assert len(seen) == epochs
    return flat(start), seen, model


@pytest.mark.parametrize("solver", RULES)
def test_step_by_step(isa, dtype, solver):
    options, reference = RULES[solver]
    epochs, tolerance = (12, 1e-5) if dtype == np.float64 else (4, 5e-3)
    start, seen, _ = trajectory(epochs, dtype, solver=solver, solver_options=options)
    for ours, expected in zip(seen, reference(start), strict=False):
        np.testing.assert_allclose(ours, expected, atol=tolerance)


def test_rprop_on_the_signs_plus_plus_minus_minus():
    w, previous, size, moves = np.zeros(1), np.zeros(1), np.full(1, 0.1), []
    for sign in (1.0, 1.0, -1.0, -1.0):
        before = w[0]
        rules.rprop(w, np.array([sign]), previous, size, 1.2, 0.5, 0, 50)
        moves.append(abs(w[0] - before))
    assert moves == pytest.approx([0.1, 0.12, 0, 0.06])


def test_quickprop_adds_to_the_logistic_slope_only_while_it_trains():
    settings = {
        "hidden_layer_sizes": (),
        "output_activation": "logistic",
        "alpha": 0,
        "max_iter": 1,
    }
    model = MLPRegressor(solver="quickprop", standardize=False, warm_start=True, **settings)
    model.set_params(solver="rprop").fit([[1.0]], [1.0])
    model.coefs_, model.intercepts_ = [[[0.0]]], [[0.0]]
    model.set_params(solver="quickprop").fit([[1.0]], [1.0])
    assert model.coefs_[0].item() == pytest.approx(0.2 * 0.5 * (0.25 + 0.1))
    y = model.predict([[1.0]]).item()
    assert model.input_gradients([[1.0]]).item() == pytest.approx(
        y * (1 - y) * model.coefs_[0].item()
    )


def test_bayesian_regularisation_follows_the_evidence_rule():
    model = MLPRegressor("squared_error", 4, "tanh", solver="lm", alpha="auto", standardize=False)
    model.set_params(tol=1e-9, max_iter=2000, random_state=0).fit(X, Y)
    w, J, alpha = flat(model), jacobian(flat(model)), model.alpha_
    gamma = len(w) - alpha * np.trace(np.linalg.inv(J @ J.T + alpha * np.eye(len(w))))
    a, beta = gamma / (2 * w @ w), (Y.size - gamma) / (2 * ((model.predict(X) - Y) ** 2).sum())
    assert (model.effective_parameters_, model.alpha_) == pytest.approx((gamma, a / beta), rel=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_bayesian_regularisation_generalises_better_than_none(seed):
    rng = np.random.default_rng(seed)
    x, fresh = rng.uniform(-3, 3, (40, 1)), np.linspace(-2.7, 2.7, 200)[:, None]
    y = np.sin(2 * x[:, 0]) + 0.2 * rng.normal(size=40)
    auto, plain = (
        MLPRegressor("squared_error", 20, "tanh", solver="lm", alpha=alpha, random_state=seed).fit(
            x, y
        )
        for alpha in ("auto", 0)
    )
    truth = np.sin(2 * fresh[:, 0])
    assert auto.score(fresh, truth) > max(0.9, plain.score(fresh, truth))
    assert 4 < auto.effective_parameters_ < 20
    assert not hasattr(plain, "effective_parameters_")


def test_bayesian_regularisation_of_a_classifier():
    X, y = load_iris(return_X_y=True)
    model = MLPClassifier(6, "tanh", solver="lm", alpha="auto", random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9
    assert 2 < model.effective_parameters_ < 30


@pytest.mark.parametrize("solver", CLASSICAL)
def test_xor_with_the_defaults(solver):
    fits = [
        MLPClassifier(6, "tanh", solver=solver, random_state=seed).fit(*XOR) for seed in range(10)
    ]
    assert sum(fit.score(*XOR) == 1 for fit in fits) >= 8


def test_lm_separates_the_two_spirals():
    i = np.arange(97)
    arm = (104 - i)[:, None] / 16 * np.c_[np.sin(i * np.pi / 16), np.cos(i * np.pi / 16)]
    spirals, y = np.vstack([arm, -arm]), np.repeat([0, 1], 97)
    model = MLPClassifier((16, 16), "tanh", solver="lm", target_loss=0.002, random_state=0)
    assert model.fit(spirals, y).score(spirals, y) == 1


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_lm_with_an_unreachable_goal_ends_at_the_damping_ceiling(kind):
    twice = np.c_[XOR[0], XOR[0][:, 0]]
    model = kind(hidden_layer_sizes=20, activation="tanh", solver="lm", alpha=0, target_loss=0)
    assert model.set_params(random_state=0).fit(twice, XOR[1]).stop_reason_ == "damping_ceiling"
    assert model.score(twice, XOR[1]) > 0.999


@pytest.mark.parametrize("solver", ["lm", "newton"])
def test_a_matrix_that_cannot_fit_is_refused(solver):
    with pytest.raises(MemoryError, match=r"200,201 weights.* 320\.6 GB.*lbfgs"):
        MLPRegressor(solver=solver).fit(np.eye(3, 2000), [0, 1, 2])


def test_lm_memory_does_not_grow_with_the_rows():
    rows = np.random.default_rng(0).normal(size=(100_000, 5))
    y, model = rows[:, 0].copy(), MLPRegressor(hidden_layer_sizes=20, solver="lm", max_iter=2)
    tracemalloc.start()
    model.fit(rows, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6  # the Jacobian would take 113 MB


def test_lm_stops_on_validation():
    y = Y[:, 0] + np.random.default_rng(1).normal(size=len(X))
    model = MLPRegressor(hidden_layer_sizes=15, solver="lm", early_stopping=True, random_state=0)
    model.set_params(n_iter_no_change=3).fit(X[:20], y[:20], X_val=X[20:], y_val=y[20:])
    assert model.stop_reason_ == "early_stopping"
    assert model.score(X[20:], y[20:]) == pytest.approx(max(model.validation_scores_))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": "auto"}, "needs solver='lm'"),
        ({"solver": "rprop", "solver_options": {"kappa": 1}}, "no option.*kappa"),
        ({"solver": "lm", "solver_options": {"increase": 1}}, "'increase'"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        MLPRegressor(**settings).fit(X, Y)


def test_bayesian_regularisation_does_not_pass_through_noisy_rows():
    X = np.random.default_rng(0).normal(size=(1100, 20))
    y = X[:, 0] + np.random.default_rng(9).normal(size=1100)
    model = MLPRegressor("squared_error", 10, "tanh", solver="lm", alpha="auto", random_state=2)
    assert model.fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.2
    assert model.effective_parameters_ < 75
    x = np.random.default_rng(0).uniform(-2, 2, (200, 1))
    wave = np.sin(4 * x[:, 0])
    assert model.fit(x[:20], wave[:20]).score(x, wave) > 0.98
