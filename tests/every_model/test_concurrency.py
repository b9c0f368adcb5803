"""Threads, processes and Ctrl-C."""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from itertools import count, cycle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import fastnn
from fastnn._core import threads
from fastnn._core.atomic import view_of
from fastnn.export.onnx import CONVERTERS
from tests.every_model.models import OUTPUT_METHODS, answer, assert_same, every_model, snapshot


def heavy(case, **changes):
    return case.make(**{**(case.heavy or {}), **case.known(max_iter=2), **changes})


@every_model("n_threads")
def test_the_thread_count_never_changes_a_bit(case):
    X, y = case.large_data()
    alone = heavy(case, n_threads=1).fit(X, y)
    for n_threads in 2, 3, None:
        assert_same(heavy(case, n_threads=n_threads).fit(X, y), alone, X)


@every_model()
def test_many_threads_may_predict_at_once(case):
    X, y = case.large_data()
    model = heavy(case).fit(X, y)
    parts = [X[start:] for start in range(0, len(X), 100)]
    before, expected = snapshot(model), [answer(model, part) for part in parts]
    with ThreadPoolExecutor(4) as pool:
        for found, wanted in zip(pool.map(answer, [model] * 12, parts), expected, strict=True):
            assert_array_equal(found, wanted)
    assert snapshot(model) == before


@every_model()
def test_many_threads_may_fit_at_once_and_leave_nothing_behind(case):
    X, y = case.large_data()
    expected = heavy(case).fit(X, y)
    running, limits = set(sys._current_frames()), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda _: heavy(case).fit(X, y), range(3)):
            assert_same(model, expected, X)
    assert set(sys._current_frames()) <= running
    assert threadpool_info() == limits


def at_every_step(job, action):
    """Run `action` wherever another thread could cut in: at each call that `job` makes."""

    def cut_in(frame, event, _):
        if event == "call" and frame.f_globals.get("__name__", "").startswith("fastnn."):
            action()

    sys.setprofile(cut_in)  # it is not called for what `action` itself calls
    try:
        return job()
    finally:
        sys.setprofile(None)


def other_data(case):
    """Other rows, in other units and with other labels."""
    X, y = case.data(60, seed=1)
    return (1 - X if case.values == "binary" else 3 * X[::-1] + 1), y % 2 + 10


def everything(model):
    return pickle.dumps(model.__getstate__()["attributes"] | {"callback": None})


def states_during(job, model):
    """The different states that a reader can find, each as a pickle."""
    states = [everything(model)]

    def look():
        if (state := everything(model)) != states[-1]:
            states.append(state)

    at_every_step(job, look)
    look()
    return states


@every_model()
def test_a_refit_shows_the_old_model_until_it_shows_the_new(case):
    model, X, y = case.fitted(**case.known(max_iter=2, n_iter=2, n_steps=50))
    before = everything(model)
    assert states_during(lambda: model.fit(*other_data(case)), model) == [before, everything(model)]
    if case.has("partial_fit"):
        model.fit(X, y)
        assert len(states_during(lambda: case.partial_fit(model, X[:9], y[:9]), model)) == 2
    if case.has("warm_start"):
        model.fit(X, y).set_params(warm_start=True)
        assert len(states_during(lambda: model.fit(X, y), model)) == 2


@every_model()
def test_a_failed_refit_shows_nothing(case):
    model, X, y = case.fitted()

    def fail():
        with pytest.raises(ValueError, match=r"infinity|inconsistent"):
            model.fit(np.where(X[:, 1:] > 0.5, np.inf, 0), y[case.tables :] + 10)

    assert len(states_during(fail, model)) == 1


@every_model("callback")
def test_a_callback_gets_the_estimator_itself_and_a_state_that_training_leaves_alone(case):
    shown = []

    def callback(found):
        assert found is model
        found.epochs_seen = len(shown) + 1
        shown.append((view := view_of(found), everything(view)))

    model = case.make(callback=callback, **case.endless or {}, **case.known(max_iter=3, n_iter=3))
    assert model.fit(*case.data()) is model
    assert model.epochs_seen == len(shown)
    assert all(everything(view) == state for view, state in shown)


def readers(model, X, y):
    """Each public way to read the model, as a function of it."""
    found = {"pickle": everything}
    for name in dir(type(model)):
        if not hasattr(model, name):  # some depend on a parameter
            continue
        if name.endswith("_") and not name.startswith("_"):
            found[name] = lambda model, name=name: getattr(model, name)
        elif name in (*OUTPUT_METHODS, "match", "score_samples", "quantization_error"):
            found[name] = lambda model, name=name: getattr(model, name)(X)
    if hasattr(model, "score"):
        found["score"] = lambda model: model.score(X, y)
    if find_spec("onnx") and any(isinstance(model, kind) for kind in CONVERTERS):
        found["to_onnx"] = lambda model: fastnn.to_onnx(model).SerializeToString()
    for name in "experts_", "maps_", "neurons_":  # models, which do not compare
        found.pop(name, None)
    return found


@every_model()
def test_a_reader_keeps_the_model_that_it_began_with(case):
    old, X, y = case.fitted()
    new = case.make(**case.known(n_components=5, n_clusters=3)).fit(*other_data(case))
    if hasattr(old, "set_output"):
        old, new = (each.set_output(transform="pandas") for each in (old, new))
    for name, read in readers(old, X, y).items():
        model, states = view_of(old), cycle([vars(old), vars(new), vars(new)])
        found = at_every_step(
            partial(read, model), lambda m=model, s=states: setattr(m, "__dict__", next(s))
        )
        assert pickle.dumps(found) in (pickle.dumps(read(old)), pickle.dumps(read(new))), name


def test_predicting_beside_a_thread_that_refits():
    X, done = np.arange(40.0)[:, None], threading.Event()
    labels = [np.repeat(["a", "b"], 20), np.repeat([7, 5, 3, 1], 10)]
    model = fastnn.ARTMAP().fit(X, labels[0])

    def refit():
        try:
            for turn in range(300):
                model.fit(X, labels[turn % 2])
        finally:
            done.set()

    with ThreadPoolExecutor(1) as pool:
        refits = pool.submit(refit)
        while not done.is_set():
            assert model.predict(X).tolist() in [each.tolist() for each in labels]
        refits.result()


def test_a_parameter_that_is_set_during_a_fit_is_kept():
    model = fastnn.FuzzyART()
    steps = count()
    at_every_step(
        lambda: model.fit([[0], [1]]), lambda: next(steps) == 9 and model.set_params(max_iter=7)
    )
    assert model.max_iter == 7


class Counting(fastnn.Perceptron):
    def fit(self, X, y):
        self.fitted_by = id(self)
        return super().fit(X, y)

    def predict(self, X):
        self.calls = getattr(self, "calls", 0) + 1
        return super().predict(X)


def test_a_subclass_keeps_its_identity_and_what_it_sets():
    model = Counting()
    assert model.fit([[0], [1]], [0, 1]) is model
    assert model.score([[0], [1]], [0, 1]) == 1
    assert (model.fitted_by, model.calls) == (id(model), 1)


def test_a_copy_that_trains_on_leaves_the_curve_of_the_original_alone():
    X, y = [[0], [1]], [0, 1]
    model = fastnn.MLPRegressor(random_state=0).partial_fit(X, y)
    twin, curve = view_of(model), model.loss_curve_
    twin.partial_fit(X, y[::-1]).partial_fit(X, y)
    assert model.loss_curve_ == curve
    assert model.partial_fit(X, y).loss_curve_ == [*curve, model.loss_]
    assert twin.loss_curve_[1] != model.loss_


def test_a_warning_points_at_the_line_that_called_fit():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fastnn.MLPRegressor(max_iter=1, batch_size=9).fit([[0], [1]], [[0], [1]])
    assert [each.filename for each in caught] == [__file__] * 3


def exit_code_in_a_fork(job):
    child = multiprocessing.get_context("fork").Process(target=job)
    child.start()
    child.join(60)
    code = child.exitcode
    child.kill()
    child.join()
    return code


forks = pytest.mark.filterwarnings("ignore:.*fork")


@forks
@every_model()
def test_fit_fork_fit(case):
    X, y = case.large_data()
    settings = case.known(n_threads=2)
    model = heavy(case, **settings).fit(X, y)
    assert (
        exit_code_in_a_fork(lambda: assert_same(heavy(case, **settings).fit(X, y), model, X)) == 0
    )


@forks
def test_a_fork_inherits_no_lock_and_no_busy_cores():
    def job():
        assert not threads._at_work
        assert not threads._blas_limit.lock.locked()

    with threads.team_for(2, 1e12), threads._blas_limit.lock:
        assert exit_code_in_a_fork(job) == 0


def test_the_default_team_respects_the_limit_that_joblib_gives_its_workers(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.team_for(None, 1e12).members == 1


def test_the_default_team_takes_only_idle_cores():
    with threads.team_for(None, 1e12):
        assert threads.team_for(None, 1e12).members == 1


@every_model("n_threads")
def test_a_parallel_grid_search_equals_a_serial_one(case):
    def scoring(model, X, y):
        return float(answer(model, X).ravel()[0])

    def scores(n_jobs):
        grid = {"n_threads": [None, 2]}
        search = GridSearchCV(case.make(), grid, scoring=scoring, cv=2, n_jobs=n_jobs)
        return search.set_params(error_score="raise").fit(X, y).cv_results_["mean_test_score"]

    X, y = case.data()
    assert_array_equal(scores(2), scores(1))


def interrupt_after(delay, job):
    """Repeats the job until Ctrl-C, which must end it promptly."""
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    def run_until_interrupted():
        timer.start()
        while not sent or time.monotonic() < sent[0] + 5:
            job()

    timer = threading.Timer(delay, interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    # Python drops an interrupt that lands in a callback, such as Hypothesis's for the collector,
    # or the one through which threadpoolctl first finds BLAS.
    threads._blas()
    gc.disable()
    try:
        with pytest.raises(KeyboardInterrupt):
            run_until_interrupted()
        waited = time.monotonic() - sent[0]
    finally:
        gc.enable()
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert waited < 5  # the aim is half a second; the rest is for a busy machine


@every_model()
@pytest.mark.parametrize("delay", [0.001, 0.05])
def test_ctrl_c_is_prompt_and_leaves_a_whole_model_or_none(case, delay):
    X, y = case.large_data()
    if case.kind == "regressor":  # noise, which no solver finishes fitting
        y = y[::-1] * X[::-1, 5] % 1
    else:
        y = (X.sum(axis=1) * 64).astype(int) % 3
    model = heavy(
        case, **case.endless or {}, **case.known(max_iter=10**6, n_iter=10**6, max_time=30)
    )
    interrupt_after(delay, lambda: model.fit(X, y))
    if model.__sklearn_is_fitted__():
        assert (abs(answer(model, X)) < 1e300).all()
    else:
        assert snapshot(model) == {}


@every_model("callback")
def test_ctrl_c_keeps_what_was_learnt(case):
    X, y = case.data()
    seen = []

    def callback(model):
        seen.append(answer(model, X))
        raise KeyboardInterrupt

    model = case.make(callback=callback)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert (model.n_iter_, model.stop_reason_) == (1, "interrupted")
    assert_array_equal(answer(model, X), seen[0])


def couplings(n=150):
    upper = np.triu(np.random.default_rng(0).standard_normal((n, n)), 1)
    return upper + upper.T


def annealed(effort, n_threads=2):
    problem = fastnn.Ising(None, couplings())
    return fastnn.anneal(problem, 64, effort, 0, n_threads=n_threads).states


def sampled(effort, n_threads=2):
    machine = fastnn.BoltzmannMachine(couplings(), random_state=0, n_threads=n_threads)
    return machine.sample(64, burn_in=effort)


def cooled(effort, n_threads=2):
    machine = fastnn.BoltzmannMachine(couplings(), random_state=0, n_threads=n_threads)
    return machine.cool(n_reads=64, n_sweeps=effort).states


def relaxed(effort, n_threads=None):
    """These weights make it cycle for ever."""
    network = fastnn.ContinuousHopfield([[1, -2], [2, 1]], gain=5)
    return network.recall([0.1, 0.2], effort / 100)


without_fit = pytest.mark.parametrize("run", [annealed, sampled, cooled, relaxed])


@forks
@without_fit
def test_networks_without_fit_agree_across_threads_and_forks(run):
    expected, running = run(200), set(sys._current_frames())
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(run, [200] * 3, [1, 3, None]):
            assert_array_equal(found, expected)
    assert set(sys._current_frames()) <= running
    assert exit_code_in_a_fork(lambda: assert_array_equal(run(200), expected)) == 0


@without_fit
def test_ctrl_c_is_prompt_in_networks_without_fit(run):
    expected = run(10)
    interrupt_after(0.05, lambda: run(10**12))
    assert_array_equal(run(10), expected)


def test_ending_a_team_runs_no_finaliser_that_could_swallow_ctrl_c():
    called = set()
    sys.setprofile(lambda frame, event, _: event == "call" and called.add(frame.f_code.co_filename))
    try:
        with threads.team_for(3, 1e12) as team:
            members = team.members
        del team
    finally:
        sys.setprofile(None)
    assert (members, called) == (3, {threads.__file__})
