"""The C API, called through the package in examples/downstream."""

import copy
import ctypes
import gc
import importlib
import os
import pickle
import shlex
import shutil
import subprocess
import sys
import sysconfig
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastnn
from fastnn import ART1, LVQ, QUBO, SOM, FuzzyART, Ising, MLPClassifier, MLPRegressor
from fastnn._core.threads import ALONE
from fastnn.energy._kernels.chains import Chains
from fastnn.export._kernels.handles import Handle
from tests.reference.prototypes import online_map

OK, WRONG_KIND, BAD_INPUT, DIVERGED = range(4)
RULES = ["metropolis", "gibbs", "logistic"]


@pytest.fixture(scope="module")
def downstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedding") / "example"
    shutil.copytree(Path(__file__).parents[2] / "examples/downstream", folder)
    command = [sys.executable, "setup.py", "-q", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, env={**os.environ, "CFLAGS": "-O0"}, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        importlib.import_module("downstream.learners")
        importlib.import_module("downstream.spins")
    yield sys.modules["downstream"]
    for name in ("downstream", "downstream.learners", "downstream.spins"):
        del sys.modules[name]


@pytest.fixture
def opened(downstream):
    return downstream.learners.Model


@pytest.fixture
def status_of(downstream):
    def call(method, *args):
        try:
            method(*args)
        except downstream.learners.StatusError as error:
            return error.args[0]
        return OK

    return call


@pytest.fixture
def X(dtype):
    return np.random.default_rng(0).normal(size=(301, 7)).astype(dtype)


def spoilt(X, value=np.nan):
    X = X.copy()
    X[-1, -1] = value
    return X


def small(kind=MLPRegressor, **parameters):
    return kind(**{"hidden_layer_sizes": (9, 5), "max_iter": 3, "random_state": 0, **parameters})


def test_mlp_predict(opened, X, dtype, close):
    classifier = small(MLPClassifier).fit(X, X[:, :3].argmax(axis=1))
    model = opened(classifier)
    assert model.describe() == {"itemsize": X.itemsize, "n_inputs": 7, "n_outputs": 3}
    assert_array_equal(model.predict(X), classifier.predict_proba(X))
    assert model.predict(X[:0]).shape == (0, 3)

    binary = small(MLPClassifier).fit(X, X[:, 0] > 0)
    close(opened(binary).predict(X), binary.predict_proba(X)[:, 1:])
    regressor = small(solver="lbfgs").fit(X * 9 + 4, X[:, :2] * 50 + 1000)
    close(opened(regressor).predict(X), regressor.predict(X))


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize("batch_size", [1, 32, "auto"])
@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_mlp_step_is_partial_fit(opened, X, kind, solver, batch_size):
    y = X[:, :3].argmax(axis=1) if kind is MLPClassifier else X[:, 0] * X[:, 1]
    targets = np.eye(3)[y] if kind is MLPClassifier else y[:, None]
    ours = small(kind, solver=solver, batch_size=batch_size, shuffle=False, standardize=False)
    twin, before = copy.deepcopy(ours.fit(X, y)), ours.coefs_[0].copy()
    model = opened(ours)
    for _ in range(2):
        assert model.step(X, targets) == pytest.approx(twin.partial_fit(X, y).loss_, rel=1e-5)
    assert_array_equal(ours.coefs_[0], before)
    model.store()
    model.step(X, targets)  # what was stored is a copy
    assert ours.t_ == twin.t_
    rows = sparse.csr_array(X)
    assert_array_equal(ours.predict(rows), twin.predict(rows))
    for one in ours, twin:  # so the solver's state was stored too
        one.partial_fit(X, y)
    for a, b in zip(ours.coefs_ + ours.intercepts_, twin.coefs_ + twin.intercepts_, strict=True):
        assert_array_equal(a, b)


def test_mlp_step_takes_raw_units(opened, X, close):
    X, y = X * 30 + 100, X[:, 0] * 50 + 1000
    ours = small(shuffle=False, solver="sgd").fit(X, y)
    twin, model = copy.deepcopy(ours).set_params(warm_start=True, max_iter=1), opened(ours)
    assert model.step(X, y[:, None]) == pytest.approx(twin.fit(X, y).loss_, rel=1e-4)
    close(model.predict(X)[:, 0], twin.predict(X))
    model.store()
    close(ours.predict(sparse.csr_array(X)), twin.predict(X))


def test_mlp_statuses(opened, status_of, X):
    y = X[:, :1]
    regressor = small().fit(X, y[:, 0])
    model = opened(regressor)
    before = model.predict(X)
    assert status_of(model.predict, spoilt(X)) == BAD_INPUT
    assert status_of(model.step, spoilt(X, np.inf), y) == BAD_INPUT
    assert status_of(model.step, X, spoilt(y)) == BAD_INPUT
    assert status_of(model.best_match, X) == WRONG_KIND
    assert status_of(model.update, X, 0.1, 1) == WRONG_KIND
    assert status_of(model.resonate, X) == WRONG_KIND
    assert_array_equal(model.predict(X), before)
    assert status_of(opened(small(solver="lm").fit(X, y[:, 0])).step, X, y) == WRONG_KIND

    model = opened(regressor.set_params(solver="sgd", learning_rate_init=1e30, batch_size=4))
    weights = regressor.coefs_[0].copy()
    assert status_of(model.step, X, y) == DIVERGED
    with pytest.raises(ValueError, match="diverged"):
        model.store()
    assert_array_equal(regressor.coefs_[0], weights)


@pytest.mark.parametrize("n_rows", [1, 301])
def test_best_match(opened, status_of, X, close, n_rows):
    layer = fastnn.CompetitiveLearning(11, random_state=0).fit(X)
    for estimator in SOM((5, 4), random_state=0).fit(X), layer:
        winners, distances = opened(estimator).best_match(X[:n_rows])
        assert_array_equal(winners, estimator.predict(X[:n_rows]))
        close(distances, estimator.transform(X[:n_rows]).min(axis=1))
    for rule in "lvq3", "grlvq":
        lvq = LVQ(rule, random_state=0).fit(X, X[:, 0] > 0)
        assert_array_equal(lvq.prototype_labels_[opened(lvq).best_match(X)[0]], lvq.predict(X))
    with pytest.raises(TypeError, match="gmlvq"):
        opened(LVQ("gmlvq", random_state=0).fit(X, X[:, 0] > 0))
    assert status_of(opened(layer).best_match, spoilt(X)) == BAD_INPUT
    assert status_of(opened(layer).update, X, 0.1, 1) == WRONG_KIND


@pytest.mark.parametrize("kind", ["gaussian", "mexican_hat"])
def test_a_standardized_map_scales_and_clips_its_rows(opened, X, close, kind):
    X = spoilt(X * np.arange(1, 8, dtype=X.dtype) ** 3, -1e9)[::-1].copy()
    som = SOM((5, 4), neighborhood=kind, standardize=True).fit(X)
    model = opened(som)
    model.update(X[:40], 0.1, 1)
    winners, distances = model.best_match(X)
    model.store()
    assert np.abs(som.weights_).max() < 3000
    assert_array_equal(winners, som.predict(X))
    close(distances, som.transform(X).min(axis=1), slack=10)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("kind", ["gaussian", "bubble", "mexican_hat"])
def test_map_update_is_the_online_rule(opened, X, close, kind, metric):
    som = SOM((6, 5), neighborhood=kind, metric=metric, algorithm="online", random_state=0)
    start = som.set_params(max_iter=1).fit(X).weights_.reshape(30, 7).copy()
    rows, model = spoilt(3 * X[:40]), opened(som)  # beyond the range of the units, and with a gap
    # The hat's units keep to the range of the rows so far, so the rows go in one call.
    model.update(rows, 0.3, 1.2)
    assert_array_equal(som.weights_.reshape(30, 7), start)
    winners, distances = model.best_match(spoilt(X))
    model.store()
    expected = online_map(rows, start, [0.3] * 40, [1.2] * 40, som._model.grid, kind, metric)[0]
    close(som.weights_.reshape(30, 7), expected, slack=10)
    assert_array_equal(winners, som.predict(spoilt(X)))
    close(distances, som.transform(spoilt(X)).min(axis=1), slack=10)


def test_best_match_on_a_large_map_before_and_after_it_moves(opened, X):
    som = SOM((64, 64), max_iter=2, random_state=0).fit(X)
    model, rows = opened(som), np.tile(X, (8, 1))
    for _ in range(2):
        winners = model.best_match(rows)[0]
        model.store()
        assert_array_equal(winners, np.tile(som.predict(X), 8))
        model.update(3 * X[:40], 0.5, 4)


def test_map_update_is_partial_fit(opened, status_of, X):
    som = SOM((6, 5), radius=(1.5, 1.5), learning_rate=(0.2, 0.2), shuffle=False, random_state=0)
    twin = copy.deepcopy(som.partial_fit(X))
    model = opened(som)
    for bad in (spoilt(X, np.inf), 0.2, 1), (X, 1.5, 1), (X, np.nan, 1), (X, 0.2, -1):
        assert status_of(model.update, *bad) == BAD_INPUT
    for rows in X[:1], X[1:100], X[100:]:
        model.update(rows, 0.2, 1.5)
    model.store()
    assert_array_equal(som.weights_, twin.partial_fit(X).weights_)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_sweep_is_the_annealers(downstream, rule, form):
    rng = np.random.default_rng(0)
    problem = Ising(rng.normal(size=50), form(30 * np.triu(rng.normal(size=(50, 50)), 1)))
    start, temperatures = rng.choice(np.int8([-1, 1]), 50), np.linspace(400, 200, 300)
    chains = Chains(problem._hamiltonian.couplings(np.float64), start[None].copy(), ALONE, 7)
    chains.advance(temperatures / problem._hamiltonian.energy_unit, rule)
    state, bits = start.copy(), (start > 0).astype(np.int8)
    status, flips = downstream.spins.sweep(problem, state, temperatures, RULES.index(rule), 7)
    assert status == OK
    assert flips > 300
    assert_array_equal(state, chains.states()[0])
    downstream.spins.sweep(problem.to_qubo(), bits, temperatures, RULES.index(rule), 7)
    assert_array_equal(2 * bits - 1, state)


def test_sweeps_sample_a_boltzmann_machine(downstream):
    machine = fastnn.BoltzmannMachine([[0, 4], [4, 0]], [3, -1], random_state=0)
    state, counts = np.int8([0, 0]), np.zeros(4)
    for seed in range(4000):
        downstream.spins.sweep(machine, state, np.full(3, 2.0), RULES.index("gibbs"), seed)
        counts[2 * state[0] + state[1]] += 1
    odds = np.exp(-machine.energy([[0, 0], [0, 1], [1, 0], [1, 1]]) / 2)
    assert_allclose(counts / 4000, odds / odds.sum(), atol=0.03)


def test_sweep_statuses(downstream):
    sweep, problem, cold = downstream.spins.sweep, QUBO([[1, 0], [0, -1]]), np.zeros(2)
    state = np.int8([1, 0])
    assert sweep(problem, np.int8([1, -1]), cold, 0, 0)[0] == BAD_INPUT
    for temperatures, rule in (cold, 3), (cold, -1), (cold - 1, 0), (cold + np.nan, 0):
        assert sweep(problem, state, temperatures, rule, 0)[0] == BAD_INPUT
    assert sweep(FuzzyART().fit(np.eye(2)), state, cold, 0, 0)[0] == WRONG_KIND
    assert sweep(problem, state, cold[:0], 0, 0) == (OK, 0)
    assert state.tolist() == [1, 0]
    assert sweep(problem, state, cold, 0, 0) == (OK, 2)
    assert state.tolist() == [0, 1]


@pytest.mark.parametrize("limit", [None, 600])
@pytest.mark.parametrize("kind", [ART1, FuzzyART])
def test_vigilance_search_grows(opened, dtype, kind, limit):
    X, art = np.random.default_rng(0).random((1300, 70)).astype(dtype), kind(0.9)
    if kind is ART1:
        X = X > 0.5
    else:
        art.set_params(feature_range=(0, 1))
    twin = copy.deepcopy(art.set_params(max_categories=limit).fit(X[:5]))
    model, rows = opened(art), np.r_[X, X[:50]]
    assert model.describe()["itemsize"] == (8 if kind is ART1 else X.itemsize)
    assert_array_equal(model.resonate(rows), (art.predict(rows), art.match(rows)))
    twin.partial_fit(rows)
    assert_array_equal(model.resonate(rows, True), (twin.labels_, twin.matches_))
    assert model.describe()["n_outputs"] == twin.n_categories_ > 512
    assert art.n_categories_ == 5
    model.store()
    assert_array_equal(art.templates_, twin.templates_)
    assert_array_equal(model.resonate(rows)[0], pickle.loads(pickle.dumps(art)).predict(rows))


def test_vigilance_statuses(opened, status_of, X):
    model = opened(FuzzyART(0.9).fit(X[:3]))
    assert status_of(model.resonate, spoilt(X), True) == BAD_INPUT
    assert status_of(model.predict, X) == WRONG_KIND
    assert model.describe()["n_outputs"] == 3


def test_open_refuses(opened, X):
    with pytest.raises(TypeError, match="no operation for a list"):
        opened([])
    for estimator in MLPRegressor(), SOM(), ART1():
        with pytest.raises(ValueError, match="not fitted"):
            opened(estimator)


@pytest.mark.parametrize("estimator", [small(), SOM(4, random_state=0), FuzzyART()], ids=type)
def test_store_spares_a_later_fit(opened, X, estimator):
    model = opened(estimator.fit(X, X[:, 0]))
    model.store()
    model.store()
    estimator.fit(X[:, :2], X[:, 0])
    with pytest.raises(RuntimeError, match="since it was opened"):
        model.store()
    estimator.predict(X[:, :2])


@pytest.mark.parametrize("estimator", [small(), SOM(4, random_state=0), FuzzyART()], ids=type)
def test_close_frees_the_handle(opened, status_of, X, estimator):
    def n_handles():
        return sum(issubclass(type(each), Handle) for each in gc.get_objects())

    estimator = copy.deepcopy(estimator).fit(X, X[:, 0])
    gc.collect()
    before, model, alive = n_handles(), opened(estimator), weakref.ref(estimator)
    del estimator
    assert n_handles() == before + 1
    assert alive() is not None
    model.close()
    assert n_handles() == before
    gc.collect()
    assert alive() is None

    model.close()  # the example's pointer is null from here on
    assert status_of(model.predict, X[:, :0]) == BAD_INPUT
    with pytest.raises(ValueError, match="null"):
        model.store()


def test_a_handle_per_thread(opened, X):
    estimator = small().fit(X, X[:, 0])

    def train(_):
        model = opened(estimator)
        return [model.step(X, X[:, :1]) for _ in range(30)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(train, range(4))) == 4 * [train(0)]


# Released entries. Add to the end of these, with a new version; never edit or reorder them.
VERSION = 1
ENTRIES = {
    "open": "fastnn_model *(*)(PyObject *)",
    "store": "int (*)(fastnn_model *)",
    "close": "void (*)(fastnn_model *)",
    "describe": "fastnn_shape (*)(fastnn_model *)",
    "mlp_predict": "int (*)(fastnn_model *, ptrdiff_t, const void *, void *)",
    "mlp_step": "int (*)(fastnn_model *, ptrdiff_t, const void *, const void *, double *)",
    "best_match": "int (*)(fastnn_model *, ptrdiff_t, const void *, ptrdiff_t *, double *)",
    "map_update": "int (*)(fastnn_model *, ptrdiff_t, const void *, double, double)",
    "sweep": "int (*)(fastnn_model *, int8_t *, ptrdiff_t, const double *, int, uint64_t, "
    "ptrdiff_t *)",
    "vigilance_search": "int (*)(fastnn_model *, ptrdiff_t, const void *, int, ptrdiff_t *, "
    "double *)",
}
CONSTANTS = [
    ["OK", "WRONG_KIND", "BAD_INPUT", "DIVERGED", "NO_MEMORY"],
    ["METROPOLIS", "GIBBS", "LOGISTIC"],
]


def test_the_table_is_append_only():
    facts = [
        f"FASTNN_API_VERSION == {VERSION}",
        "offsetof(fastnn_api, version) == 0",
        f"sizeof(fastnn_api) == {len(ENTRIES) + 1} * sizeof(void *)",
        "sizeof(fastnn_shape) == 3 * sizeof(ptrdiff_t)",
    ]
    for place, (name, signature) in enumerate(ENTRIES.items(), 1):
        facts.append(f"offsetof(fastnn_api, {name}) == {place} * sizeof(void *)")
        facts.append(f"_Generic(fastnn->{name}, {signature}: 1, default: 0)")
    for place, name in enumerate(["itemsize", "n_inputs", "n_outputs"]):
        facts.append(f"offsetof(fastnn_shape, {name}) == {place} * sizeof(ptrdiff_t)")
    facts += [f"FASTNN_{name} == {i}" for names in CONSTANTS for i, name in enumerate(names)]
    source = "#include <fastnn.h>\n" + "".join(f'_Static_assert({f}, "{f}");\n' for f in facts)
    includes = [f"-I{folder}" for folder in (fastnn.get_include(), sysconfig.get_path("include"))]
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    command = [*compiler, *includes, "-Wall", "-Werror", "-fsyntax-only", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)

    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    table = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(fastnn._C_API, b"fastnn._C_API")
    assert ctypes.c_int.from_address(table).value == VERSION
    assert all((ctypes.c_void_p * (len(ENTRIES) + 1)).from_address(table)[1:])
