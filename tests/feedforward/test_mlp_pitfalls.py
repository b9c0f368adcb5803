"""Faults that users have met in other multilayer networks."""

import contextlib
import pickle
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import MLPClassifier, MLPRegressor
from fastnn.feedforward.validation import Validation

RNG = np.random.default_rng(0)
X = RNG.standard_normal((400, 4))
Y = X @ [1, -2, 0.5, 0]


@pytest.mark.parametrize("solver", ["sgd", "adam", "lbfgs", "rprop"])
@pytest.mark.parametrize("monitor", ["score", "loss"])
@pytest.mark.parametrize(
    ("ending", "epochs"),
    [("max_iter", 10), ("early_stopping", 13), ("callback", 9), ("interrupted", 9)],
)
def test_the_best_epoch_is_kept_whatever_ends_the_run(monkeypatch, solver, monitor, ending, epochs):
    losses = (1.0 + abs(epoch - 7) for epoch in range(1, 99))
    monkeypatch.setattr(Validation, "__call__", lambda *_: (loss := next(losses), -loss))
    seen = []

    def callback(model):
        seen.append(model.predict(X))
        if model.n_iter_ == 9 and ending == "interrupted":
            raise KeyboardInterrupt
        return model.n_iter_ == 9 and ending == "callback"

    model = MLPRegressor(solver=solver, early_stopping=True, n_iter_no_change=5, random_state=0)
    model.set_params(
        monitor=monitor, callback=callback, max_iter=10 if ending == "max_iter" else 50
    )
    with contextlib.suppress(KeyboardInterrupt):
        model.fit(X, np.sin(Y))
    assert (model.stop_reason_, model.n_iter_) == (ending, epochs)
    assert model.best_validation_score_ == -1
    assert_array_equal(model.predict(X), seen[6])
    assert not np.array_equal(seen[6], seen[-1])


def test_the_best_epoch_is_kept_when_time_runs_out(monkeypatch):
    seen = []
    monkeypatch.setattr(time, "monotonic", lambda: float(len(seen)))
    model = MLPRegressor(early_stopping=True, max_time=5, random_state=0)
    model.set_params(callback=lambda m: seen.append(m.predict(X))).fit(X, Y, X_val=X, y_val=-Y)
    assert (model.stop_reason_, model.n_iter_) == ("max_time", 5)
    assert_array_equal(model.predict(X), seen[0])


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("first", ["one row", "narrow", "wide", "far"])
@pytest.mark.parametrize("estimator", [MLPClassifier, MLPRegressor])
def test_an_odd_first_batch_does_not_wreck_later_learning(estimator, solver, first):
    factor, shift = {"narrow": (1e-6, 0), "wide": (1e3, 0), "far": (1, 1e3)}.get(first, (1, 0))
    n_rows = 1 if first == "one row" else 20
    model = estimator(hidden_layer_sizes=16, solver=solver, learning_rate_init=0.02, random_state=0)
    start = X[:n_rows] * factor + shift
    if estimator is MLPClassifier:
        y = Y > 0
        model.partial_fit(start, y[:n_rows], classes=[False, True])
    else:
        y = Y
        model.partial_fit(start, y[:n_rows] * factor + shift)
    for batch in np.split(np.arange(len(X)), 20) * 10:
        model.partial_fit(X[batch], y[batch])
    assert model.score(X, y) > 0.93


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_a_stream_of_single_rows_is_learnt(solver):
    model = MLPRegressor(hidden_layer_sizes=16, solver=solver, random_state=0)
    model.set_params(learning_rate_init=0.005)
    for row, target in zip(100 + 10 * X, 1e6 + 1e3 * Y, strict=True):
        model.partial_fit([row], [target])
    assert model.score(100 + 10 * X, 1e6 + 1e3 * Y) > 0.9


def test_rprop_leaves_the_weights_of_an_all_zero_column_alone():
    rows, seen = X * [1, 1, 0, 1], []
    model = MLPRegressor(solver="rprop", alpha=0, standardize=False, max_iter=20, random_state=0)
    model.set_params(callback=lambda m: seen.append(m.coefs_[0])).fit(rows, Y)
    still = MLPRegressor(solver="sgd", learning_rate_init=1e-300, standardize=False, max_iter=1)
    start = still.set_params(random_state=0).fit(rows, Y).coefs_[0]
    for weights in seen:
        assert_array_equal(weights[2], start[2])
    assert not np.array_equal(seen[-1][0], start[0])


def test_a_column_that_never_varied_has_no_say():
    model = MLPRegressor(max_iter=5, random_state=0).fit(X * [1, 1, 0, 1], Y)
    assert_array_equal(model.predict(X * [1, 1, 1e6, 1]), model.predict(X))


@pytest.mark.parametrize("schedule", ["constant", "invscaling", "adaptive"])
def test_schedules_continue_over_a_pickle(schedule):
    settings = {"solver": "sgd", "learning_rate": schedule, "tol": 10, "random_state": 0}
    settings["n_iter_no_change"] = 2 if schedule == "adaptive" else 99
    half = MLPRegressor(max_iter=6, warm_start=True, **settings).fit(X, Y)
    resumed = pickle.loads(pickle.dumps(half)).fit(X, Y)
    whole = MLPRegressor(max_iter=12, **settings).fit(X, Y)
    assert (resumed.loss_curve_, resumed.t_) == (whole.loss_curve_, whole.t_)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_partial_fit_on_all_rows_is_an_epoch_of_fit(solver):
    stream = MLPRegressor(solver=solver, max_iter=4, random_state=0)
    for _ in range(4):
        stream.partial_fit(X, Y)
    whole = MLPRegressor(**stream.get_params()).fit(X, Y)
    assert_allclose(stream.predict(X), whole.predict(X), atol=1e-10)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("max_iter", [3, 200])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rate_10_on_large_targets_is_reported(standardize, max_iter, dtype):
    model = MLPRegressor(solver="sgd", learning_rate_init=10, max_iter=max_iter, random_state=0)
    with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate_init"):
        model.set_params(standardize=standardize).fit(X.astype(dtype), 1e6 + 1e5 * Y)


def test_a_last_step_that_blows_up_is_reported():
    model = MLPRegressor(solver="sgd", learning_rate_init=1e30, max_iter=1, random_state=0)
    with pytest.raises(ValueError, match="diverged"):
        model.fit(X[:50].astype(np.float32), Y[:50])


def test_a_fit_with_nothing_to_improve_reports_its_loss():
    model = MLPRegressor(solver="lbfgs", tol=1e9, random_state=0).fit(X, Y)
    assert (model.n_iter_, model.stop_reason_) == (0, "converged")
    assert model.best_loss_ == model.loss_ < np.inf


@pytest.mark.parametrize("solver", ["sgd", "adam", "lbfgs", "rprop"])
def test_large_weights_that_fit_the_data_are_not_divergence(solver):
    model = MLPRegressor(hidden_layer_sizes=())
    model.set_params(solver=solver, standardize=False, max_iter=500, random_state=0, alpha=0)
    model.set_params(learning_rate_init=100 if solver == "adam" else 0.01)
    assert model.fit(X, 5e3 * Y).score(X, 5e3 * Y) > 0.99


@pytest.mark.parametrize("alpha", [0, 1e-4])
def test_a_softmax_network_that_blows_up_is_reported(alpha):
    model = MLPClassifier(solver="sgd", learning_rate_init=1e3, alpha=alpha, random_state=0)
    with pytest.raises(ValueError, match="diverged"):
        model.fit(X, X.argmax(axis=1))
