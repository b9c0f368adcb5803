"""The scaler that all families share."""

import dask.array
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine

import fastnn
from fastnn._core.blocks import Blocks
from fastnn._core.distributed import DaskBlocks
from fastnn._core.scaling import Scaler
from fastnn._core.stream import ColumnStream
from tests.defaults.kinds import problem_of

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(50, 5, 3000)


def scaler_of(*columns):
    return Scaler.fit(Blocks(np.column_stack(columns).astype(float)))


def test_tidy_columns_are_standardized():
    X = np.column_stack([NORMAL, RNG.random(3000), RNG.exponential(size=3000), np.arange(3000) % 2])
    scaler = Scaler.fit(Blocks(X))
    assert scaler.fence is None
    assert_allclose([scaler.shift, scaler.spread], [X.mean(axis=0), X.std(axis=0)])


@pytest.mark.parametrize("real", [NORMAL, np.arange(3000) % 2, 1 + np.arange(3000) % 5])
@pytest.mark.parametrize("wild", [-9999, 999, 1e300])
@pytest.mark.parametrize("every", [3000, 100, 4, 1.5])
def test_wild_values_are_fenced(real, wild, every):
    column = np.where(RNG.permutation(3000) % every < 1, wild, real)
    scaler, real = scaler_of(column), column[column != wild]
    assert (scaler.low, scaler.high) == (real.min(), real.max())
    assert np.isfinite(scaler.fence[:, 0]).tolist() == [wild < 0, wild > 0]
    assert scaler.spread < np.ptp(real)


@pytest.mark.parametrize(
    "column",
    [
        RNG.lognormal(0, 2, 3000),
        RNG.choice([0, 1, 10, 100], 3000),
        NORMAL * (RNG.random(3000) < 0.1),
        NORMAL + 1e4 * (RNG.random(3000) < 0.1),
        np.where(RNG.random(3000) < 0.6, RNG.random(3000), RNG.choice([100, 200, 300], 3000)),
        [0, 0.1, 0.2, 30],
    ],
    ids=["long tail", "doses", "mostly zero", "far cluster", "far levels", "few rows"],
)
def test_real_values_are_not(column):
    assert scaler_of(column).fence is None


@pytest.mark.parametrize("codes", [(-9999, -8888), (97, 98, 99), (-9999, 9999)])
@pytest.mark.parametrize("repeats", [1, 40])
def test_several_codes_among_survey_answers(codes, repeats):
    scaler = scaler_of(RNG.permutation(np.r_[1 + np.arange(400) % 5, np.repeat(codes, repeats)]))
    assert (scaler.low, scaler.high) == (1, 5)


@pytest.mark.parametrize("model", [fastnn.MLPClassifier, fastnn.LVQ, fastnn.RBFClassifier])
def test_rare_classes_far_out_are_told_apart(model):
    y = np.repeat([0, 1, 2], [3000, 20, 20])
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 100 * np.c_[y, 0 * y]
    assert model(random_state=0).fit(X, y).score(X[3000:], y[3000:]) > 0.95


@pytest.mark.parametrize("kind", ["rare_one_hots", "sparse_text"])
def test_a_small_measurement_beside_sparse_columns_is_standardized(kind):
    X = sparse.csr_array(problem_of(kind).X).toarray()
    rate = RNG.uniform(0, 0.05, len(X))
    assert scaler_of(X, rate).spread[-1] == pytest.approx(rate.std())


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("width", [8, 25])
def test_falling_units_are_not_taken_for_components(width, centred):
    X = RNG.normal(size=(600, width)) * np.logspace(3, -3, width)
    assert_allclose(scaler_of(X - centred * X.mean(axis=0)).spread, X.std(axis=0), rtol=0.05)


def test_an_early_sentinel_row_does_not_spoil_a_stream_of_prototypes():
    X, y = load_wine(return_X_y=True)
    order, spoilt, model = (
        np.random.default_rng(0).permutation(178),
        X.copy(),
        fastnn.LVQ(random_state=0),
    )
    spoilt[order[2]] = -9999
    for row in order:
        model.partial_fit(spoilt[[row]], y[[row]], classes=[0, 1, 2])
    assert model.score(X, y) > 0.92


def test_rounding_is_no_variation():
    scaler = scaler_of(np.resize([0.1 + 0.2, 0.3], 50), np.resize([0.1 + 0.2, 0.3, 1], 50))
    assert (scaler.scale > 0).tolist() == [False, True]
    assert scaler.fence is None


def test_missing_values_are_left_out():
    scaler = scaler_of(np.r_[np.nan, NORMAL], np.full(3001, np.nan))
    assert_allclose([scaler.shift, scaler.spread], [[NORMAL.mean(), 0], [NORMAL.std(), 0]])


@pytest.mark.parametrize("kind", ["sentinel_cells", "rare_one_hots", "sparse_text"])
def test_every_way_to_hold_the_rows_gives_one_scaler(kind):
    X = sparse.csr_array(problem_of(kind).X).toarray()
    counts = 1 + np.arange(len(X)) % 2 * (len(X) < 500)
    expected = vars(Scaler.fit(Blocks(X, weights=counts.astype(float))))
    repeated = np.repeat(X, counts, axis=0)
    for data in (
        Blocks(repeated),
        Blocks(sparse.csr_array(repeated)),
        DaskBlocks(dask.array.from_array(repeated, (70, -1))),
    ):
        for name, value in vars(Scaler.fit(data)).items():
            assert (value is None) == (expected[name] is None)
            assert value is None or np.allclose(value, expected[name], 1e-9, 1e-12), name


@pytest.mark.parametrize("size", [1, 50])
def test_a_stream_ends_near_the_scaling_of_fit_and_keeps_no_row(size):
    X = np.column_stack([NORMAL, -NORMAL, RNG.random(3000) < 0.02])
    X[1::97, :2] = 9999
    stream = ColumnStream.start(Blocks(X[:size]))
    for start in range(size, len(X), size):
        stream = stream.followed_by(Blocks(X[start : start + size]))
    whole = Scaler.fit(Blocks(X))
    assert_allclose(stream.scaler.scale, whole.scale, rtol=0.5)
    clipped = X.clip(*stream.scaler.fence)
    assert_array_equal(clipped != X, X == 9999)
    assert clipped.max() < 100
    assert_array_equal(stream.sample, np.sort(stream.sample, axis=0))


@pytest.mark.parametrize("model", [fastnn.MLPClassifier(max_iter=9), fastnn.Adaline()], ids=repr)
def test_onnx_clips_to_the_fence(model, dtype):
    problem = problem_of("sentinel_cells")
    X = problem.X.astype(dtype)
    graph = fastnn.to_onnx(model.set_params(random_state=0).fit(X, problem.y))
    scores = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})[1]
    own = getattr(model, "predict_proba", None) or model.decision_function
    assert_allclose(scores, own(X), atol=1e-4)
