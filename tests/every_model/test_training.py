"""How a fit starts, stops, fails and goes on."""

import inspect
import pickle
import time

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import fastnn
from tests.every_model.models import answer, assert_same, every_model, snapshot


def endless(case, **changes):
    return case.make(**{**(case.endless or {}), **changes})


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


def through_a_file(model, folder):
    fastnn.save(model, folder / "model.fastnn")
    return fastnn.load(folder / "model.fastnn")


@every_model("random_state")
def test_one_seed_gives_the_same_bits(case):
    model, X, y = case.fitted()
    assert_same(reloaded(model), model.fit(X, y), X)
    for seed in np.random.RandomState, np.random.default_rng:
        assert_same(*(case.make(random_state=seed(3)).fit(X, y) for _ in range(2)), X)


@every_model("max_iter", where=lambda case: case.kind != "memory")  # whose limit is on recall
def test_one_epoch_gives_a_finite_model(case):
    X, y = case.data()
    model = endless(case, max_iter=1).fit(X, y)
    assert model.n_iter_ == 1
    assert model.stop_reason_ == "max_iter" or case.endless is None
    assert np.isfinite(answer(model, X)).all()


@every_model("partial_fit")
def test_steps_past_the_end_of_the_schedule_still_learn(case):
    X, y = case.data()
    model = case.make(**case.known(max_iter=2))
    for _ in range(60):
        case.partial_fit(model, X, y)
    assert np.isfinite(answer(model, X)).all()
    assert case.quality(model, X, y) >= case.good


@every_model("callback", where=lambda case: case.endless is not None)
def test_the_callback_sees_each_epoch_and_may_stop_the_fit(case):
    X, y = case.data()
    seen = []

    def callback(model):
        seen.append((model.n_iter_, answer(model, X)))
        return model.n_iter_ == 3

    model = endless(case, callback=callback).fit(X, y)
    assert [epoch for epoch, _ in seen] == [1, 2, 3]
    assert (model.n_iter_, model.stop_reason_) == (3, "callback")
    np.testing.assert_array_equal(answer(model, X), seen[-1][1])


@every_model("callback")
def test_watching_does_not_change_the_result(case):
    model, X, y = case.fitted()
    assert_same(case.make(callback=lambda m: answer(m, X) is None).fit(X, y), model, X)


@every_model("max_time", "callback", where=lambda case: case.endless is not None)
def test_max_time_ends_the_fit(case):
    X, y = case.data()
    model = endless(case, max_time=0.01, callback=lambda _: time.sleep(0.02)).fit(X, y)
    assert (model.n_iter_, model.stop_reason_) == (1, "max_time")
    assert np.isfinite(answer(model, X)).all()


@every_model("verbose")
def test_only_verbose_prints(case, capsys):
    quiet, X, _ = case.fitted()
    assert capsys.readouterr() == ("", "")
    assert_same(case.fitted(verbose=True)[0], quiet, X)
    assert case.estimator.__name__ in capsys.readouterr().err


@every_model("partial_fit")
@pytest.mark.parametrize("way", ["pickle", "save"])
def test_storing_between_batches_changes_nothing(case, way, tmp_path):
    X, y = case.data()
    unbroken, broken = case.make(), case.make()
    for batch in np.split(np.arange(len(X)), 3) * 2:
        case.partial_fit(unbroken, X[batch], y[batch])
        broken = case.partial_fit(broken, X[batch], y[batch])
        broken = reloaded(broken) if way == "pickle" else through_a_file(broken, tmp_path)
    assert_same(broken, unbroken, X)


@every_model("warm_start", "max_iter")
def test_two_warm_halves_make_a_whole(case, tmp_path):
    X, y = case.data()
    half = endless(case, max_iter=5, warm_start=True).fit(X, y)
    resumed = reloaded(half).fit(X, y)
    assert_same(resumed, through_a_file(half, tmp_path).fit(X, y), X)
    assert_same(resumed, half.fit(X, y), X)
    if case.resumes:
        assert_same(resumed, endless(case, max_iter=10).fit(X, y), X)


@every_model(where=lambda case: case.diverges)
def test_divergence_is_an_error_with_a_remedy(case):
    X, y = case.data()
    model = case.make(**case.diverges)
    with pytest.raises(ValueError, match=r"diverged.*\. \w+"):
        model.fit(X, y + 1e6 if case.kind == "regressor" else y)
    with pytest.raises(NotFittedError):
        answer(model, X)


@every_model(where=lambda case: case.too_large)
def test_a_job_that_cannot_fit_in_memory_is_refused(case):
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB.*GB\. \w+"):
        case.fitted(**case.too_large)


@every_model()
def test_a_failed_fit_leaves_the_previous_model_whole(case):
    def fails(model):
        raise ValueError("From the callback.")

    X, y = case.data()
    wider = np.hstack([X, np.full((len(X), 1), np.inf)])[case.tables :]
    failures = [({}, wider), (case.too_large, X), (case.diverges, X)]
    failures.append((case.known(callback=fails) or None, X))
    for warm in {}, case.known(warm_start=True):
        for changes, rows in failures:
            if changes is None:
                continue
            model = case.make().fit(X, y)
            before, expected = snapshot(model), answer(model, X)
            with pytest.raises((ValueError, MemoryError)):
                model.set_params(**warm, **changes).fit(rows, y)
            assert snapshot(model) == before
            np.testing.assert_array_equal(answer(model, X), expected)


@every_model()
def test_a_second_fit_forgets_the_first(case):
    X, y = case.data()
    other, truth = case.data(40, 9, seed=1)
    assert_same(case.make().fit(other, truth % 2).fit(X, y), case.make().fit(X, y), X)


def weighs_streams(case):
    learn = getattr(case.estimator, "partial_fit", None)
    return case.has("partial_fit") and "sample_weight" in inspect.signature(learn).parameters


@every_model(where=weighs_streams)
def test_a_batch_of_no_weight_is_skipped(case):
    X, y = case.data()
    plain, skipping = (case.partial_fit(case.make(), X, y) for _ in range(2))
    skipping.partial_fit(X[:9] + 5, y[:9], sample_weight=np.zeros(9))
    assert_same(*(case.partial_fit(each, X, y) for each in (plain, skipping)), X)


@every_model(where=lambda case: case.has("max_iter"))
def test_parameters_are_checked_again_once_they_change(case):
    model, X, y = case.fitted()
    for _ in range(2):
        with pytest.raises(ValueError, match="max_iter"):
            model.set_params(max_iter=-1).fit(X, y)
