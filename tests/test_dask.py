"""Dask arrays, memory maps and executors give what arrays in memory give."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastnn
from fastnn import SOM, MLPClassifier, MLPRegressor, RBFClassifier, RBFRegressor
from fastnn._core import distributed as seam
from fastnn.feedforward.solvers import SOLVERS
from tests.every_model.models import every_model, output_methods

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4)) * [1, 2, 3, 4] + 10
Y = np.sin(X[:, 0]) + 0.1 * X[:, 1]
CLASSES = np.array(["a", "b", "c"])[np.digitize(Y, [0.3, 1])]
WEIGHTS = np.r_[np.zeros(100), rng.uniform(0.5, 2, 200)]  # the first chunk has none
CHUNKS = (100, 0, 1, 199), (3, 1)
WHOLE_BATCH = [name for name, solver in SOLVERS.items() if not solver.needs_rows]


@pytest.fixture(autouse=True)
def scheduler(request):
    scheduler = "distributed" if "client" in request.fixturenames else "synchronous"
    with dask.config.set(scheduler=scheduler):
        yield


def mlp(solver, kind=MLPRegressor, **changes):
    settings = {"hidden_layer_sizes": 4, "activation": "logistic", "max_iter": 4, "alpha": 0.1}
    return kind(solver=solver, random_state=0, **settings | changes)


def som(**changes):
    return SOM((4, 5), max_iter=4, random_state=0, **changes)


def chunked(values=X, chunks=CHUNKS):
    return da.from_array(values, chunks=chunks)


def untouchable(shape):
    def fail():
        raise AssertionError("The array was computed.")

    return da.from_delayed(dask.delayed(fail)(), shape, float)


def assert_alike(model, other, rows=X, tolerance=1e-7):
    mine, theirs = (output_methods(each)[-1](rows) for each in (model, other))
    np.testing.assert_allclose(mine, theirs, rtol=tolerance, atol=tolerance)


FITS = {
    **{solver: (mlp(solver), Y) for solver in WHOLE_BATCH},
    "bayesian": (mlp("lm", alpha="auto"), Y),
    "restarts": (mlp("rprop", n_init=2), np.c_[Y, -Y]),
    "classes": (mlp("lm", MLPClassifier, class_weight="balanced"), CLASSES),
    "multilabel": (mlp("lbfgs", MLPClassifier), X > 10),
    "som": (som(), None),
    "rbf": (RBFRegressor(12, random_state=0), Y),
    "rbf-classes": (RBFClassifier(12, random_state=0), CLASSES),
}
FAMILIES = ["lm", "som", "rbf-classes"]


@pytest.mark.parametrize("name", FITS)
def test_fit_equals_the_local_one(name):
    model, y = FITS[name]
    local = clone(model).fit(X, y, WEIGHTS)
    spread = clone(model).fit(chunked(), y, WEIGHTS)
    assert_alike(spread, local)
    assert spread.n_iter_ == local.n_iter_
    np.testing.assert_allclose(getattr(spread, "loss_curve_", 0), getattr(local, "loss_curve_", 0))


@pytest.mark.parametrize("name", FAMILIES)
def test_unknown_chunk_sizes_with_dask_targets_and_weights(name):
    (model, y), kept = FITS[name], np.arange(300) % 7 > 0
    mask = da.from_array(kept, 100)
    rows, weights = chunked(X, (100, 2))[mask], chunked(WEIGHTS, 100)[mask]
    spread = clone(model).fit(rows, None if y is None else chunked(y, 100)[mask], weights)
    local = clone(model).fit(X[kept], None if y is None else y[kept], WEIGHTS[kept])
    assert_alike(spread, local)
    assert np.isnan(rows.shape[0])
    np.testing.assert_array_equal(spread.predict(rows).compute(), spread.predict(X[kept]))


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("form", ["float32", "int16", "sparse"])
def test_other_kinds_of_chunk(name, form):
    model, y = FITS[name]
    if form == "sparse":
        rows, spread = sparse.csr_array(X), chunked(X, (100, 4)).map_blocks(sparse.csr_array)
    else:
        rows = (X * 100).astype(form)
        spread = chunked(rows)
    fits = [clone(model).fit(each, y) for each in (spread, rows)]
    assert_alike(*fits, rows, 1e-2 if form == "float32" else 1e-7)
    assert fits[0].predict(spread).compute().dtype == fits[1].predict(rows).dtype


def test_map_with_a_sampled_start_gaps_and_many_chunks():
    rows = np.random.default_rng(1).normal(size=(40_000, 3))
    rows[1:, 2] = np.nan  # too rare for the sample
    spread, local = som().fit(chunked(rows, (2000, 3))), som().fit(rows)
    np.testing.assert_allclose(spread.weights_, local.weights_, atol=1e-9)
    assert isinstance(spread.labels_, da.Array)
    np.testing.assert_array_equal(spread.labels_.compute(), local.labels_, strict=True)


def test_warm_start_and_a_local_validation_set():
    model = mlp("rprop", warm_start=True, early_stopping=True)
    fits = clone(model), clone(model)
    for _ in range(2):
        for each, rows in zip(fits, (chunked(), X), strict=True):
            each.fit(rows, Y, X_val=X[:50], y_val=Y[:50])
    assert_alike(*fits)


def test_targets_may_be_unaligned_as_they_are_off_the_wire():
    unaligned = np.frombuffer(b"x" + Y.tobytes(), offset=1)
    assert_alike(mlp("lm").fit(X, unaligned), mlp("lm").fit(X, Y), tolerance=0)


def test_targets_are_sent_once(monkeypatch):
    sent, beside = [], seam._beside
    monkeypatch.setattr(seam, "_beside", lambda *parts: sent.append(1) or beside(*parts))
    mlp("rprop").fit(chunked(), Y)
    assert len(sent) == 3


@pytest.mark.parametrize("name", FAMILIES)
def test_errors_name_the_row_of_the_whole_array(name):
    (model, y), bad = FITS[name], X.copy()
    bad[250, 3] = np.inf
    model = clone(model)
    with pytest.raises(ValueError, match="infinity, first at row 250, column 3"):
        model.fit(chunked(bad), y)
    with pytest.raises(NotFittedError):
        model.predict(chunked())
    with pytest.raises(ValueError, match="text"):
        model.fit(chunked(X.astype(str)), y)
    with pytest.raises(ValueError, match="2D"):
        model.fit(chunked(Y, 100), y)
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(chunked()[:0], y)
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(chunked(), y, WEIGHTS[1:])
    with pytest.raises(ValueError, match="row 250, column 3"):
        model.fit(X, y).predict(chunked(bad)).compute()
    with pytest.raises(ValueError, match="3 features"):
        model.predict(untouchable((5, 3)))


def reshuffled(values):
    """As after a merge, each chunk's rows come in a new order whenever it is computed."""
    shuffle = np.random.default_rng(0).permutation
    return da.from_array(values, 100).map_blocks(lambda chunk: shuffle(chunk), meta=values[:0])


@pytest.mark.parametrize("name", ["lm", "lbfgs", "rbf", "rbf-classes"])
def test_rows_whose_order_changes_with_each_computation_are_refused(name):
    model, y = FITS[name]
    for call in clone(model).fit, clone(model).fit(X, y).score:
        for data, culprit in [
            ((reshuffled(X), y), "X"),
            ((chunked(), reshuffled(y)), "y"),
            ((X, y, reshuffled(WEIGHTS)), "sample_weight"),
        ]:
            with pytest.raises(ValueError, match=rf"rows of {culprit} change.*persist\(\)"):
                call(*data)


def test_the_order_does_not_matter_to_a_map_without_weights():
    assert_alike(som().fit(reshuffled(X)), som().fit(X))


def test_rounding_is_no_change_of_order():
    noise = np.random.default_rng(0).normal
    rows, y = (
        chunked(each, 100).map_blocks(lambda v: v * noise(1, 1e-15, v.shape)) for each in (X, Y)
    )
    assert_alike(mlp("lm").fit(rows, y), mlp("lm").fit(X, Y))


@every_model(where=lambda case: case.kind in ("classifier", "regressor"))
def test_score_takes_unknown_chunk_sizes(case):
    model, rows, y = case.fitted()
    y, weights, kept = np.r_[y[:70], y[:69:-1]], np.arange(90.0), np.arange(90) % 7 > 0
    parts = [da.from_array(each, 40)[da.from_array(kept, 40)] for each in (rows, y, weights)]
    assert model.score(*parts) == pytest.approx(model.score(rows[kept], y[kept], weights[kept]))


def trains_on_dask(case):
    model = case.make()
    if isinstance(model, SOM):
        return model.algorithm == "batch"
    return getattr(model, "solver", None) in [*WHOLE_BATCH, "lstsq"] and "Adaline" not in case.name


@every_model(where=lambda case: not trains_on_dask(case))
def test_other_models_refuse_without_computing(case):
    rows, y = case.data()
    with pytest.raises(TypeError, match=r"cannot take a Dask Array.*'lbfgs'"):
        case.make().fit(untouchable(rows.shape), y)


@every_model("partial_fit")
def test_partial_fit_refuses(case):
    rows, y = case.data()
    with pytest.raises(TypeError, match="cannot take a Dask"):
        case.partial_fit(case.make(), untouchable(rows.shape), y)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rows: RBFRegressor("all").fit(rows, Y), "centers='all' cannot"),
        (lambda rows: mlp("lm", early_stopping=True).fit(rows, Y), "early_stopping"),
        (lambda rows: mlp("lm").fit(X, Y, X_val=rows, y_val=Y), "X_val"),
        (lambda rows: fastnn.prune(mlp("lm").fit(X, Y), rows, Y), "prune"),
        (lambda rows: som().fit(X).quantization_error(rows), "This method of SOM"),
        (lambda rows: fastnn.Neuron([1, 2, 3, 4], 0)(rows), "cannot take a Dask"),
    ],
)
def test_refusals_name_the_cause(call, cause):
    with pytest.raises(TypeError, match=cause):
        call(untouchable(X.shape))


@every_model(where=lambda case: case.has("predict") or case.has("transform"))
def test_answers_are_lazy_and_outlive_a_refit(case):
    model, rows, y = case.fitted()
    names = ["predict", "predict_proba", "predict_log_proba", "decision_function", "transform"]
    answers = []
    for method in (getattr(model, name) for name in names if hasattr(model, name)):
        assert isinstance(method(untouchable(rows.shape)), da.Array)
        answers.append((method(chunked(rows, ((50, 0, 40), (4, 2)))), method(rows)))
    model.fit(rows[:40, :5], y[:40][::-1])
    for lazy, expected in answers:
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-9, atol=1e-9)


def test_a_subclass_changes_a_lazy_answer_once():
    class Doubled(MLPRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    model = mlp("lm", Doubled).fit(X, Y)
    np.testing.assert_allclose(model.predict(chunked()).compute(), model.predict(X))


def test_local_calls_do_not_import_dask():
    code = (
        "import sys, fastnn; X = [[0], [1]]; fastnn.SOM(2).fit(X).predict(X); "
        "fastnn.MLPRegressor(solver='lm').fit(X, [0, 1]); assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


@pytest.fixture(scope="module")
def memory_map(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "X.npy"
    patterns = np.random.default_rng(0).random((3, 128)) < 0.5
    np.save(path, patterns[np.arange(60_000) % 3].astype(np.float64))
    return np.load(path, mmap_mode="r")


@every_model()
def test_a_memory_map_is_not_loaded(case, memory_map):
    small = {"max_iter": 1, "n_iter": 1, "shape": (2, 2), "centers": 3, "hidden_layer_sizes": 1}
    small["learning_rate_init"] = 1e-4
    model, y = case.make(**case.known(**small)), np.arange(len(memory_map)) % 3
    tracemalloc.start()
    try:
        model.fit(memory_map, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    copies_a_part = case.name.startswith(("Modular", "HierarchicalSOM"))  # one unit's rows
    # A table estimator keeps a float32 position for each float64 value.
    assert peak < memory_map.nbytes * (0.8 if copies_a_part or case.tables else 1 / 3)


def assert_same_anneal(executor):
    couplings = np.triu(np.random.default_rng(0).normal(size=(30, 30)), 1)
    problem = fastnn.Ising(np.zeros(30), couplings + couplings.T)
    spread, local = (
        fastnn.anneal(problem, n_reads=100, n_sweeps=20, random_state=0, executor=each)
        for each in (executor, None)
    )
    np.testing.assert_array_equal(spread.states, local.states)


def test_anneal_in_a_process_pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert_same_anneal(pool)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("cluster"))}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_anneal_on_a_cluster(client):
    assert_same_anneal(client.get_executor())


@pytest.mark.parametrize("name", FAMILIES)
def test_fit_and_predict_on_a_cluster(name, client):
    (model, y), rows = FITS[name], chunked().persist()
    spread = clone(model).fit(rows, y, WEIGHTS)
    assert_alike(spread, clone(model).fit(X, y, WEIGHTS))
    np.testing.assert_array_equal(spread.predict(rows).compute(), spread.predict(X))


def test_losing_a_worker_changes_nothing(client):
    rows, killed = chunked(X, (50, 4)).persist(), []

    def kill_a_worker(model):
        if model.n_iter_ == 2:
            held = client.has_what()
            busiest = max(held, key=lambda worker: len(held[worker]))
            killed.append(client.run(os.getpid)[busiest])
            os.kill(killed[0], signal.SIGKILL)

    calm = mlp("lm").fit(rows, Y, WEIGHTS)
    shaken = mlp("lm", callback=kill_a_worker).fit(rows, Y, WEIGHTS)
    assert killed
    assert shaken.n_iter_ == 4
    assert_alike(shaken, calm, tolerance=0)
    client.wait_for_workers(2)  # its replacement, or shutting down would race with its start
