"""Threads, processes and Ctrl-C."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

import fastnn
from fastnn._core import threads
from tests.every_model.models import answer, assert_same, every_model, snapshot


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
