"""`standardize` changes the distances, and leaves everything else in the user's units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris

import fastnn
from fastnn import LVQ, SOM, CompetitiveLearning, CounterPropagationClassifier, HierarchicalSOM

X, Y = load_iris(return_X_y=True)
X = X + np.random.default_rng(0).normal(0, 0.01, X.shape)  # no ties
UNITS = np.array([1 / 1024, 1, 64, 4096])
WILD = np.where(np.arange(X.size).reshape(X.shape) % 199 == 9, -9999, X)
MODELS = [
    SOM((4, 5)),
    SOM((4, 5), algorithm="online", metric="manhattan", feature_weights=[1, 2, 1, 3]),
    HierarchicalSOM((2, 2)),
    CompetitiveLearning(5),
    LVQ(),
    CounterPropagationClassifier(),
]


def every(method="fit"):
    models = [model for model in MODELS if hasattr(model, method)]
    models = [clone(model).set_params(standardize=True, random_state=0) for model in models]
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def weights_of(model):
    return (model.prototypes_ if isinstance(model, LVQ) else model.weights_).reshape(-1, 4)


def streamed(model, rows):
    labels = {"classes": [0, 1, 2]} if isinstance(model, LVQ) else {}
    for batch in np.split(np.random.default_rng(0).permutation(150), [1, 2, 10, 80]) * 3:
        model.partial_fit(rows[batch], Y[batch], **labels)
    return model


def assert_same_but_for_units(plain, other):
    assert_array_equal(plain.predict(X), other.predict(X * UNITS))
    assert_allclose(weights_of(other) / UNITS, weights_of(plain), rtol=1e-6)


@every()
def test_the_units_of_features_do_not_matter(model):
    assert_same_but_for_units(clone(model).fit(X, Y), clone(model).fit(X * UNITS, Y))


@every("partial_fit")
def test_nor_do_they_in_a_stream(model):
    assert_same_but_for_units(streamed(clone(model), X), streamed(clone(model), X * UNITS))


@every("partial_fit")
def test_a_stream_cannot_change_its_mind(model):
    with pytest.raises(ValueError, match="standardize has changed"):
        streamed(streamed(clone(model), X).set_params(standardize=False), X)


@every()
def test_wild_values_are_clipped_in_training_and_after(model, tmp_path):
    model = clone(model).fit(WILD, Y)
    assert weights_of(model).min() > -5
    fastnn.save(model, tmp_path / "model.fastnn")
    found = fastnn.load(tmp_path / "model.fastnn").predict(np.where(WILD == -9999, -1e30, WILD))
    assert_array_equal(found, model.predict(WILD))
    assert_array_equal(found, getattr(model, "labels_", found))


@every()
def test_onnx_follows(model):
    runtime = pytest.importorskip("onnxruntime")
    if isinstance(model, HierarchicalSOM):
        pytest.skip("A tree has no ONNX graph.")
    model = clone(model).fit(WILD * UNITS, Y)
    session = runtime.InferenceSession(fastnn.to_onnx(model).SerializeToString())
    assert_array_equal(session.run(None, {"X": WILD * UNITS})[0], model.predict(WILD * UNITS))


def test_gaps_are_filled_in_the_units_of_x():
    gappy = np.where(np.arange(X.size).reshape(X.shape) % 7 == 0, np.nan, X * UNITS)
    filled = SOM(standardize=True).fit(gappy).impute(gappy)
    assert np.abs(filled / UNITS - X)[np.isnan(gappy)].mean() < 0.35


def test_dask_gives_the_same_map():
    chunked = pytest.importorskip("dask.array").from_array(WILD * UNITS, (40, 4))
    local, spread = (
        SOM(standardize=True, max_iter=5).fit(rows) for rows in (WILD * UNITS, chunked)
    )
    assert_allclose(spread.weights_, local.weights_, rtol=1e-6)
    assert_array_equal(spread.labels_.compute(), local.labels_)
