"""What RBF networks offer."""

import signal
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.interpolate import RBFInterpolator
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from fastnn import RBFClassifier, RBFRegressor, load, save
from fastnn._core.threads import single_threaded_blas
from fastnn.prototypes import interpolation, radial_sums, rbf, ridge
from tests.reference import radial as reference

CELLS, BENIGN = load_breast_cancer(return_X_y=True)
X, X_NEW, Y, Y_NEW = train_test_split(scale(CELLS), BENIGN, random_state=0)
SQUARE = np.random.default_rng(0).random((600, 2))
WAVES = np.c_[np.sin(5 * SQUARE[:, 0]) + SQUARE[:, 1], 100 * SQUARE.prod(axis=1)]

splines = pytest.mark.parametrize("kernel", ["thin_plate", "cubic"])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"normalized": False},
        {"centers": 30, "init": "sample"},
        {"solver": "delta"},
        {"kernel": "thin_plate"},
        {"centers": "all", "alpha": 1},
    ],
    ids=repr,
)
def test_scores_rank_new_rows(settings):
    model = RBFClassifier(**settings, random_state=0).fit(X, Y)
    assert model.score(X_NEW, Y_NEW) > 0.9
    assert roc_auc_score(Y_NEW, model.decision_function(X_NEW)) > 0.98
    assert_array_equal(model.decision_function(X_NEW) > 0, model.predict(X_NEW))


def test_class_weight_finds_more_of_a_rare_class():
    rare = np.arange(2000) % 10 == 0
    rows = np.random.default_rng(0).normal(size=(2000, 2)) + rare[:, None]
    plain = RBFClassifier(random_state=0).fit(rows, rare)
    balanced = RBFClassifier(class_weight="balanced", random_state=0).fit(rows, rare)
    assert (
        recall_score(rare, balanced.predict(rows)) > recall_score(rare, plain.predict(rows)) + 0.2
    )


@pytest.mark.parametrize("normalized", [None, False, True])
@pytest.mark.parametrize("n_features", [1, 2, 30])
def test_a_centre_at_every_row_interpolates(normalized, n_features):
    rows, noise = X[:150, :n_features], np.random.default_rng(0).normal(size=150)
    rows = rows[np.unique(rows, axis=0, return_index=True)[1]]
    model = RBFRegressor("all", normalized=normalized).fit(rows, noise[: len(rows)])
    assert_allclose(model.predict(rows), noise[: len(rows)], atol=1e-5)


def test_interpolation_averages_the_targets_of_equal_rows():
    model = RBFRegressor("all").fit([[0], [0], [1]], [1, 5, 9], [3, 1, 1])
    assert_allclose(model.predict([[0], [1]]), [2, 9])


def test_far_rows_take_one_centre(dtype):
    model = RBFRegressor(20, random_state=0).fit(SQUARE.astype(dtype), WAVES)
    far = np.array([[1e3, 0], [-1e9, 1e9], [0, 1e15]], dtype)
    assert_allclose(model.hidden_activations(far).sum(axis=1), 1, rtol=1e-5)
    assert np.isfinite(model.predict(far)).all()


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("solver", ["lstsq", "delta"])
def test_rbf_fits_smooth_targets_in_any_units(dtype, normalized, solver):
    rows = (SQUARE * [1e-3, 1e4]).astype(dtype)
    model = RBFRegressor(normalized=normalized, solver=solver, random_state=0)
    assert model.fit(rows[:400], WAVES[:400]).score(rows[400:], WAVES[400:]) > 0.98


def test_given_centres_get_twice_the_gap_and_least_squares_weights():
    rows, y, weights = SQUARE[:, :1] * 4, WAVES[:, 0], SQUARE[:, 1]
    model = RBFRegressor([[0], [1], [4]], normalized=False, alpha=0, standardize=False)
    assert_allclose(model.fit(rows, y, weights).widths_, [2, 2, 6])
    design = np.c_[np.exp(-0.5 * ((rows - [0, 1, 4]) / [2, 2, 6]) ** 2), np.ones(600)]
    expected = np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights**0.5, rcond=None)[0]
    assert_allclose(np.r_[model.coef_[0], model.intercept_], expected, rtol=1e-6)


def test_the_automatic_penalty_follows_the_noise():
    noise = np.random.default_rng(1).normal(size=600)
    clean, noisy = (RBFRegressor(random_state=0).fit(SQUARE, WAVES[:, 0] + n) for n in (0, noise))
    assert noisy.alpha_ > 100 * clean.alpha_
    assert noisy.score(SQUARE, WAVES[:, 0]) > 0.85


@pytest.mark.parametrize("width", [np.nan, np.inf, 0])
def test_bad_widths_are_refused(width):
    with pytest.raises(ValueError, match="width"):
        RBFRegressor(2, width=[1, width]).fit(SQUARE, WAVES)


@splines
@pytest.mark.parametrize("n_features", [1, 2, 5])
def test_a_spline_through_every_row_is_scipys(kernel, n_features):
    rows, y = np.random.default_rng(1).normal(size=(40, n_features)), SQUARE[:40]
    model = RBFRegressor("all", kernel=kernel, standardize=False).fit(rows, y)
    expected = RBFInterpolator(rows, y, kernel=kernel.replace("plate", "plate_spline"))
    assert_allclose(model.predict(X_NEW[:, :n_features]), expected(X_NEW[:, :n_features]), 1e-4)


@splines
def test_a_spline_on_given_centres(kernel, dtype):
    rows, centres, weights = (
        (SQUARE * 50 + 1000).astype(dtype),
        SQUARE[:12] * 50 + 1000,
        WAVES[:, 1],
    )
    model = RBFRegressor(centres, kernel=kernel, alpha=0, standardize=False)
    found = model.fit(rows, WAVES[:, 0], weights).predict(rows)
    expected = reference.spline_regression(kernel, rows, WAVES[:, 0], weights, centres)
    assert_allclose(found, expected(rows), atol=1e-6)
    linear = rows @ model.linear_coef_[0] + model.intercept_
    assert_allclose(model.hidden_activations(rows) @ model.coef_[0] + linear, found, atol=1e-9)


@splines
@pytest.mark.parametrize("centers", [1, 2, 30, "auto", "all"])
def test_a_spline_carries_on_a_trend(kernel, centers):
    rows = np.c_[SQUARE[:200] * [1e-3, 1e4], np.full(200, 7), SQUARE[:200, 0]]
    model = RBFRegressor(centers, kernel=kernel, random_state=0).fit(rows, rows @ [1e3, 1e-4, 0, 0])
    assert_allclose(model.predict([[5e-3, -2e4, 7, 5]]), 3, atol=1e-4)


@splines
@pytest.mark.parametrize("centers", [20, "all"])
def test_splines_are_saved_and_exported(kernel, centers, tmp_path):
    rows = SQUARE[:150] * [1, 30]
    if centers != "all":
        rows[3] = -9999  # which puts up a fence
    model = RBFRegressor(centers, kernel=kernel, random_state=0).fit(rows, WAVES[:150])
    save(model, tmp_path / "spline.fastnn")
    assert_array_equal(load(tmp_path / "spline.fastnn").predict(rows), model.predict(rows))
    run = pytest.importorskip("tests.export.test_onnx").run
    assert_allclose(run(model, rows)[0], model.predict(rows), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "asked",
    [{"width": "auto"}, {"normalized": True}, {"width_factor": 2.0}, {"solver": "delta"}],
    ids=repr,
)
def test_a_parameter_of_gaussians_asks_for_gaussians(asked):
    rows, y = SQUARE[:30], WAVES[:30]
    assert RBFRegressor("all").fit(rows, y).kernel_ == "thin_plate"
    assert RBFRegressor("all", **asked).fit(rows, y).kernel_ == "gaussian"
    with pytest.raises(ValueError, match=f"{next(iter(asked))}.* is for Gaussian"):
        RBFRegressor(kernel="cubic", **asked).fit(rows, y)


def test_no_normalised_unit_is_wider_than_the_mean_gap_allows():
    model = RBFRegressor([[0], [1], [5]], standardize=False).fit(SQUARE[:, :1], WAVES)
    assert_allclose(model.widths_, [2, 2, 4])


@pytest.mark.parametrize("names", [["a", "b"], [3, 4]])
def test_a_frame_of_centres_must_have_the_columns_of_x(names):
    frame = pytest.importorskip("pandas").DataFrame(SQUARE, columns=names)
    assert_array_equal(RBFRegressor(frame[:9]).fit(frame, WAVES).centers_, SQUARE[:9])
    with pytest.raises(ValueError, match=f"centers.*'{names[1]}'"):
        RBFRegressor(frame[names[::-1]][:9]).fit(frame, WAVES)


@pytest.mark.parametrize("kind", [RBFClassifier, RBFRegressor])
def test_many_outputs_get_the_answers_that_few_do(kind, monkeypatch):
    y = (SQUARE[:, 0] * 9).astype(int) if kind is RBFClassifier else WAVES
    model = kind(6, random_state=0)
    coef, expected = model.fit(SQUARE, y, SQUARE[:, 1]).coef_, model.predict(SQUARE)
    monkeypatch.setattr(radial_sums, "FEW_OUTPUTS", 1)
    monkeypatch.setattr(radial_sums, "TABLE_VALUES", 1000)
    monkeypatch.setattr(rbf, "SCORES_AT_ONCE", 1000)
    assert_allclose(model.fit(SQUARE, y, SQUARE[:, 1]).coef_, coef, rtol=1e-6)
    assert_allclose(model.predict(SQUARE), expected, atol=1e-6)


def test_memory_is_linear_in_the_classes():
    rows, y = np.random.default_rng(0).normal(size=(8000, 4)), np.arange(8000) % 4000
    tracemalloc.start()
    try:
        RBFClassifier(20, random_state=0).fit(rows, y).predict(rows)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 4000**2 / 2


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_time_limit_leaves_an_even_sample_of_sorted_rows(container, monkeypatch):
    y = np.repeat(np.arange(4), 25_000)
    rows = container(np.random.default_rng(0).normal(size=(len(y), 4)) + 6 * np.eye(4)[y])
    read, sums_of = [], radial_sums._sums_of
    monkeypatch.setattr(radial_sums, "WORK_PER_SLICE", 1e7)
    monkeypatch.setattr(
        radial_sums, "_sums_of", lambda part, *rest: read.append(len(part)) or sums_of(part, *rest)
    )
    model = RBFClassifier(30, max_time=1e-6, random_state=0).fit(rows, y)
    assert model.stop_reason_ == "max_time"
    assert sum(read) < 10_000
    assert model.score(rows, y) > 0.99
    assert model.set_params(max_time=600).fit(rows, y).stop_reason_ == "solved"
    found = model.decision_function(rows[::99])
    model.set_params(max_time=None).fit(rows, y)
    assert_allclose(found, model.decision_function(rows[::99]), atol=1e-4)


@pytest.mark.parametrize("step", ["penalty", "cholesky", "gaussian interpolation"])
def test_a_large_solve_keeps_looking_for_ctrl_c(step):
    """A signal's handler runs only between calls of LAPACK, so count how often one can."""
    matrix, seen = np.eye(1500) + 1, []
    solve = {
        "penalty": lambda: ridge.Tridiagonal(matrix),
        "cholesky": lambda: ridge.solve_positive(matrix, 0, matrix[:, :1]),
        "gaussian interpolation": lambda: interpolation._damped_solution(matrix, matrix[:, :1]),
    }[step]
    before = signal.signal(signal.SIGPROF, lambda *_: seen.append(time.thread_time()))
    with single_threaded_blas():
        start = time.thread_time()
        signal.setitimer(signal.ITIMER_PROF, 1e-3, 1e-3)
        try:
            solve()
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, before)
    waits = np.diff([start, *seen, time.thread_time()])
    assert waits.max() < waits.sum() / 2
