"""Exported graphs give the models' answers in ONNX Runtime."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import fastnn as nn
from fastnn.feedforward.base import ACTIVATIONS

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SMALL = {"hidden_layer_sizes": (6, 5), "max_iter": 5, "learning_rate_init": 0.03}
CLASSIFIERS = [
    nn.MLPClassifier(**SMALL),
    nn.Perceptron(max_iter=5),
    nn.Adaline("tanh", max_iter=5),
    nn.LVQ(),
    nn.CounterPropagationClassifier((3, 3)),
    nn.RBFClassifier(8),
    nn.LVQ("grlvq"),
    nn.LVQ("gmlvq", n_components=3),
]
REGRESSORS = [
    nn.MLPRegressor(**SMALL),
    nn.CounterPropagationRegressor((3, 3)),
    nn.RBFRegressor(8),
    nn.RBFRegressor(8, normalized=False, standardize=False),
]
METRICS = ["euclidean", "manhattan", "cosine"]


def name(model):
    return type(model).__name__


@pytest.fixture(params=[np.float32, np.float64])
def X(request):
    return np.random.default_rng(0).normal(size=(90, 4)).astype(request.param)


def codes(X, n_classes=3):
    return X[:, 0].argsort().argsort() * n_classes // len(X)


def fit(model, X, y=None):
    return clone(model).set_params(random_state=0).fit(X, y)


def run(model, X):
    proto = nn.to_onnx(model)
    onnx.checker.check_model(proto, full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
    outputs = session.run(None, {"X": X})
    for n_rows in (0, 1):
        shapes = [each.shape for each in session.run(None, {"X": X[:n_rows]})]
        assert shapes == [(n_rows, *each.shape[1:]) for each in outputs]
    return outputs


def check(model, X):
    wanted = [model.predict(X)]
    if is_classifier(model):
        wanted.append((getattr(model, "predict_proba", None) or model.decision_function)(X))
    for i, (got, want) in enumerate(zip(run(model, X), wanted, strict=True)):
        assert got.shape == want.shape
        assert got.dtype == (object if want.dtype.kind == "U" else want.dtype)
        if want.dtype.kind != "f" or (i == 0 and is_classifier(model)):
            assert_array_equal(got, want)
        else:
            slack = 2e-4 if X.dtype == np.float32 else 1e-10
            assert_allclose(got, want, rtol=0, atol=slack * abs(want).max(), equal_nan=False)


@pytest.mark.parametrize("n_classes", [1, 2, 3])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=name)
def test_classifiers(model, n_classes, X):
    check(fit(model, X, np.array(["a", "é", "猫"])[codes(X, n_classes)]), X)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-3, 7], np.int8),
        np.array([1, 2**64 - 1], np.uint64),
        np.array([-1, 4], np.float32),
        np.array(["no", "yes"], object),
    ],
    ids=lambda labels: labels.dtype.name,
)
def test_labels(labels, X):
    check(fit(CLASSIFIERS[0], X, labels[codes(X, 2)]), X)


@pytest.mark.parametrize("n_targets", [1, 2])
@pytest.mark.parametrize("model", REGRESSORS, ids=name)
def test_regressors(model, n_targets, X):
    check(fit(model, X, 50 + 9 * X[:, :n_targets].squeeze()), X)


@pytest.mark.parametrize("activation", [*ACTIVATIONS])
def test_activations(activation, X):
    options = {"output_activation": activation, "steepness": 0.7, "loss": "squared_error", **SMALL}
    check(fit(nn.MLPRegressor(activation=activation, **options), X, X[:, 0]), X)
    for y in (codes(X, 2), codes(X), X[:, :3] > 0):
        check(fit(nn.MLPClassifier(activation=activation, **options), X, y), X)


def test_softmax_poisson_and_pruning(X):
    model = nn.MLPClassifier(output_activation="softmax", steepness=2.0, **SMALL)
    check(fit(model, X, codes(X, 2)), X)
    model = fit(nn.MLPRegressor("poisson", steepness=2.0, **SMALL), X, codes(X))
    check(model, X)
    check(nn.prune(model, X, codes(X)), X)


@pytest.mark.parametrize("activation", ["step", "sign", *ACTIVATIONS])
def test_neuron(activation):
    neuron, X = nn.Neuron([1, -2], 1, activation, 0.3), np.array([[1, 1], [0.1, 3], [1e200, 0]])
    assert_allclose(run(neuron, X)[0], neuron(X), rtol=1e-12, atol=1e-300)


def test_hebb(X):
    X[::3, 0] = 0.1
    check(fit(nn.Perceptron("hebb", binarize=0.1, max_iter=3), X, codes(X)), X)


@pytest.mark.parametrize("weights", [None, [2, 0, 0.3, 1]])
@pytest.mark.parametrize("metric", METRICS)
def test_map_with_missing_values(metric, weights, X):
    model = fit(nn.SOM((4, 5), metric=metric, feature_weights=weights), X)
    X[::3, 0], X[1], X[2], X[4] = np.nan, np.nan, 0, [np.nan, 1, np.nan, np.nan]
    check(model, X if weights or metric != "cosine" else np.delete(X, 4, axis=0))


@pytest.mark.parametrize("metric", METRICS)
def test_wide_rows_ties_and_zero_units(metric, X):
    X = np.random.default_rng(0).normal(size=(41, 700)).astype(X.dtype)
    model = fit(nn.SOM((2, 3), metric=metric), X)
    model.weights_ = np.vstack([X[:2], X[:2], X[2], 0 * X[0]])
    check(model, X)


@pytest.mark.parametrize("n_features", [1, 4])
@pytest.mark.parametrize("model", [*CLASSIFIERS, *REGRESSORS, nn.CompetitiveLearning(5)], ids=name)
def test_offsets_and_scales(model, n_features, X):
    single, X = X.dtype == np.float32, X[:, :n_features]
    for rows in (X + (1e4 if single else 1e12), X * (1e-20 if single else 1e-60)):
        check(fit(model, rows, codes(X)), rows)


def test_close_units_far_from_the_rest(X):
    far = 1e4 if X.dtype == np.float32 else 1e12
    model = fit(nn.SOM(5), X[:, :1])
    model.weights_ = [[0], [1], [2], [far], [far + 0.5]]
    rows = (far + np.array([[0.4], [0.1], [0.25]])).astype(X.dtype)
    assert run(model, rows)[0].tolist() == [4, 3, 3]


@pytest.mark.parametrize("normalized", [True, False])
def test_rbf_far_rows(normalized, X):
    widths = np.linspace(2, 4, 8)  # far away, rounding would decide among units of equal width
    model = fit(nn.RBFRegressor(8, normalized=normalized, width=widths), X, X[:, 0])
    check(model, np.vstack([X, X * 1e3, X * 1e12]))


def test_lvq_on_its_prototypes_with_an_unseen_class(X):
    model = nn.LVQ(random_state=0).partial_fit(X, 2 * codes(X, 2), classes=[0, 1, 2])
    check(model, np.vstack([X, model.prototypes_]))


def test_counter_propagation_marks_blank_rows(X):
    for model in (CLASSIFIERS[4], REGRESSORS[1]):
        assert np.isnan(run(fit(model, X, codes(X)), X * np.nan)[-1]).all()


def test_refusals():
    with pytest.raises(NotFittedError):
        nn.to_onnx(nn.SOM())
    for other in (nn.ART1(), nn.SOM, None):
        with pytest.raises(TypeError, match="cannot export"):
            nn.to_onnx(other)


def test_without_onnx():
    code = "import sys; sys.modules['onnx'] = None; import fastnn as f; f.to_onnx(f.Neuron.OR())"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert error.splitlines()[-1].endswith("pip install onnx")
