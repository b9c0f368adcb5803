import contextlib
import copy
import io
import json
import os
import pickle
import traceback
import warnings
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fastnn
from fastnn._core._kernels import simd
from fastnn._core.portable import FORMAT, public_class
from fastnn.feedforward.solvers import SOLVERS
from tests.every_model.models import CASES, every_model
from tests.export.examples import W, given_models, outputs, resume

CASE = {case.name: case for case in CASES}
MLP = CASE["MLPClassifier-adam"]
SAVED = Path(__file__).parent / "saved"
pytestmark = pytest.mark.filterwarnings("ignore::fastnn.CapacityWarning")
PUBLIC_CLASSES = set(filter(public_class, [*fastnn.__all__, *fastnn.problems.__all__]))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fastnn"


def reloaded(model, path):
    fastnn.save(model, path)
    return fastnn.load(path)


def copies(model, path):
    dump = path.with_name(f"{len(os.listdir(path.parent))}.joblib")
    joblib.dump(model, dump)
    pickled = pickle.loads(pickle.dumps(model))
    return [reloaded(model, path), pickled, joblib.load(dump), joblib.load(dump, mmap_mode="r")]


def assert_equal(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(found[name], expected[name], strict=True)


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-5)


def check_round_trip(model, X, y, path):
    twins = copies(model, path)
    before = outputs(model, X)
    after = outputs(resume(model, X, y), X)
    for twin in twins:
        assert type(twin) is type(model)
        assert_equal(outputs(twin, X), before)
        assert_equal(outputs(resume(twin, X, y), X), after)


@every_model()
def test_round_trip(case, dtype, path):
    X, y = case.data()
    check_round_trip(case.make().fit(X.astype(dtype), y), X.astype(dtype), y, path)


@every_model()
def test_unfitted(case, path):
    X, y = case.data()
    expected = outputs(case.make().fit(X, y), X)
    for twin in copies(case.make(), path):
        assert_equal(outputs(twin.fit(X, y), X), expected)


@every_model()
@pytest.mark.parametrize("seed", [np.random.RandomState, np.random.default_rng])
def test_frames_and_generators(case, seed, path):
    X, y = case.data()
    X = pd.DataFrame(X, columns=["é", "b ", "c\0", "$", "", "名"])
    model = case.make(**case.known(random_state=seed(0)))
    if hasattr(model, "set_output"):
        model.set_output(transform="pandas")
        assert isinstance(reloaded(model.fit(X, y), path).transform(X), pd.DataFrame)
    check_round_trip(model.fit(X, y), X, y, path)


@every_model()
def test_another_instruction_set(case, isa, path):
    model, X, y = case.fitted(**case.known(max_iter=3))
    fastnn.save(model, path)
    expected = outputs(resume(model, X, y), X)
    simd.select_isa(simd.available_isas()[0])
    assert_close(outputs(resume(fastnn.load(path), X, y), X), expected)


@pytest.mark.parametrize("solver", SOLVERS)
def test_solvers_and_pruning(solver, path):
    model, X, y = CASE["MLPRegressor-adam"].fitted(solver=solver, max_iter=5, early_stopping=True)
    check_round_trip(model, X, y, path)
    check_round_trip(fastnn.prune(model, X, y), X, y, path)


LABELS = {
    "text": np.array(["é ", "名", " "]),
    "objects": np.array(["a", "a\0", "a "], object),
    "numpy_objects": np.array([np.str_("a"), np.str_("b "), np.str_("")], object),
    "bool": np.array([True, False, True]),
}


@pytest.mark.parametrize("kind", LABELS)
@every_model(
    where=lambda case: case.kind == "classifier" and case.quick.get("solver") in (None, "adam")
)
def test_labels(case, kind, path):
    X, y = case.data()
    check_round_trip(case.make().fit(X, LABELS[kind][y]), X, LABELS[kind][y], path)


def test_multilabel(path):
    X, y = MLP.data()
    Y = np.array([[0, 1, 1], [1, 0, 1], [0, 0, 0]])[y]
    check_round_trip(MLP.make().fit(X, Y), X, Y, path)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("MLPClassifier-adam", {"class_weight": {0: 2, np.int64(1): np.float32(0.5)}}),
        ("MLPClassifier-adam", {"hidden_layer_sizes": np.array([3, 2]), "max_time": np.inf}),
        ("MLPClassifier-adam", {"hidden_layer_sizes": range(2, 4), "solver": np.str_("sgd")}),
        (
            "SOM-online",
            {"shape": [2, 3], "init": np.eye(6).T, "feature_weights": pd.Series(range(6))},
        ),
        ("SOM-batch", {"shape": np.int64(4), "toroidal": np.False_, "n_steps": np.int32(500)}),
        ("ModularClassifier", {"expert": fastnn.MLPClassifier((3,), solver="rprop")}),
        ("FuzzyART", {"vigilance": np.float32(0.5)}),
    ],
)
def test_parameters(name, changes, path):
    check_round_trip(*CASE[name].fitted(**changes), path)


@pytest.mark.parametrize("name", given_models())
def test_given_models(name, path):
    model = given_models()[name]
    if hasattr(model, "n_variables"):
        fastnn.anneal(model, random_state=0)  # fills its caches
    twins, expected = copies(model, path), outputs(model)
    for twin in twins:
        assert type(twin) is type(model)
        assert_equal(outputs(twin), expected)


def private_names(model):
    return {name for name in model.__getstate__()["attributes"] if name.startswith("_")}


@every_model()
def test_every_stored_private_attribute_is_declared(case):
    model, X, y = case.fitted(**case.known(max_iter=2))
    outputs(resume(model, X, y), X)
    assert private_names(model) == {"_model", *model._all_saved_attributes()}
    for name in model._all_saved_attributes():
        state = model.__getstate__()
        state["attributes"][name] = "nonsense"
        with pytest.raises(fastnn.LoadError, match=name):
            object.__new__(case.estimator).__setstate__(state)


@pytest.mark.parametrize("name", given_models())
def test_given_models_store_only_declared_private_attributes(name):
    model = given_models()[name]
    outputs(model)
    if hasattr(model, "n_variables"):
        fastnn.anneal(model, random_state=0)  # fills its caches
    assert private_names(model) - {"_model"} == model._all_saved_attributes().keys()


class Tagged(fastnn.QUBO):
    def __init__(self, tag):
        super().__init__(W)
        self._tag = tag


def test_a_subclass_is_copied_but_not_saved(path):
    assert copy.deepcopy(Tagged("mine"))._tag == "mine"
    with pytest.raises(TypeError, match="Pickle"):
        fastnn.save(Tagged("mine"), path)


def test_attributes_of_the_user(path):
    model = fastnn.Neuron.AND()
    model.notes = [b"a\0", np.str_("a\0"), -np.inf, sparse.csc_array(np.triu(W))]
    *plain, matrix = reloaded(model, path).notes
    assert plain == model.notes[:3]
    np.testing.assert_array_equal(matrix.toarray(), np.triu(W))
    json.loads(members(path)["fastnn.json"], parse_constant=pytest.fail)


def test_a_callback_is_left_out(path):
    model = MLP.make(callback=print)
    with pytest.warns(UserWarning, match="callback"):
        assert reloaded(model, path).callback is None
    assert model.callback is print


@pytest.mark.parametrize("fault", ["unstorable", "unloadable", "full", "interrupted"])
def test_a_failed_save_changes_nothing(fault, path, monkeypatch):
    model = fastnn.Neuron.AND()
    fastnn.save(model, path)
    before = path.read_bytes()
    errors = {"unstorable": TypeError, "unloadable": ValueError, "full": OSError}
    error = errors.get(fault, KeyboardInterrupt)

    def fail(_):
        raise error

    if fault in ("unstorable", "unloadable"):
        model.bias = print if fault == "unstorable" else np.nan
    else:
        monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(error):
        fastnn.save(model, path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, parts):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def bytes_of(writer, array):
    writer(stream := io.BytesIO(), array)
    return stream.getvalue()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("Code in the file ran.",)


def test_foreign_cut_off_and_newer_files(path):
    model = fastnn.Neuron.AND()
    fastnn.save(model, path)
    whole, parts = path.read_bytes(), members(path)
    foreign = [b"text", pickle.dumps(Trap()), bytes_of(np.savez, W)]
    for content in foreign + [whole[:end] for end in range(0, len(whole), 7)]:
        path.write_bytes(content)
        with pytest.raises(fastnn.LoadError):
            fastnn.load(path)
    trapped = {"0.npy": bytes_of(np.save, np.array([Trap(), Trap()]))}
    trapped["fastnn.json"] = parts["fastnn.json"].replace(b"<f8", b"|O")
    newer = {"fastnn.json": json.dumps({"format": FORMAT + 1})}
    for changes, message in [(trapped, "corrupt"), (newer, "newer")]:
        write(path, parts | changes)
        with pytest.raises(fastnn.LoadError, match=message):
            fastnn.load(path)
    with pytest.raises(fastnn.LoadError, match="newer"):
        model.__setstate__(model.__getstate__() | {"format": FORMAT + 1})


def test_an_array_that_claims_more_than_it_holds_is_refused(path):
    fastnn.save(fastnn.Neuron.AND(), path)
    parts, header = members(path), io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(header, claim)
    parts["0.npy"] = header.getvalue() + bytes(16)
    parts["fastnn.json"] = parts["fastnn.json"].replace(b"[2]", b"[%d]" % 10**15)
    write(path, parts)
    with pytest.raises(fastnn.LoadError, match="not what the manifest says"):
        fastnn.load(path)


def test_a_stuck_generator_is_refused(path):
    stuck = np.random.RandomState()
    stuck.set_state(("MT19937", np.zeros(624, np.uint32), 0))
    with pytest.raises(ValueError, match="stuck"):
        fastnn.save(MLP.make(random_state=stuck), path)


@pytest.mark.parametrize("scalars", [{"mu": 0.0}, {"beta_powers": np.ones(1)}])
def test_a_damaged_solver_is_refused(scalars):
    model = MLP.fitted()[0]
    model._model.scalars.update(scalars)
    with pytest.raises(fastnn.LoadError):
        pickle.loads(pickle.dumps(model))


def test_flipped_bytes(path):
    model, X, _ = MLP.fitted()
    fastnn.save(model, path)
    whole = path.read_bytes()

    @settings(max_examples=200)
    @given(st.integers(0, len(whole) - 1), st.integers(1, 255))
    def check(place, flip):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ flip]) + whole[place + 1 :])
        with contextlib.suppress(fastnn.LoadError):
            assert_equal(outputs(fastnn.load(path), X), outputs(model, X))

    check()


ODD_VALUES = [None, -1, 0, 1, 7, 2**40, 2**64 - 1, 1e300, {"float": "nan"}, "sgd", []]
ODD_ARRAYS = [
    lambda a: a[:0],
    lambda a: a[:-1],
    lambda a: a[..., :0],
    lambda a: a[..., :-1],
    lambda a: np.concatenate([a, a]),
    lambda a: a[None],
    lambda a: a.astype(np.float32),
    lambda a: a.astype(np.int8),
    lambda a: a * 0,
    lambda a: a * 0 - 1,
    lambda a: a + 10**6,
    lambda a: a * np.nan,
]


def edits(node):
    """Each way to spoil one value or array of a manifest, as (container, key, change)."""
    if isinstance(node, dict) and "array" in node:
        yield from ((node, "array", change) for change in ODD_ARRAYS)
    elif isinstance(node, (dict, list)):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, (dict, list)):
                yield from edits(value)
            elif not (key == 0 and isinstance(value, str)):
                yield from ((node, key, change) for change in ODD_VALUES)


def check_edits(model, X, y, path, count):
    """A spoilt file is refused, or else its model works or says what is wrong."""
    fastnn.save(model, path)
    parts = members(path)
    manifest = json.loads(parts["fastnn.json"])
    every, expected = list(edits(manifest)), shapes(outputs(model, X))
    for index in np.random.default_rng(0).permutation(len(every))[:count]:
        node, key, change = every[index]
        original, changed = node[key], {}
        if callable(change):
            name = f"{original[0]}.npy"
            try:
                with warnings.catch_warnings(action="ignore"):
                    array = change(np.load(io.BytesIO(parts[name])))
            except (TypeError, ValueError, IndexError, OverflowError):  # such as a cut of a scalar
                continue
            changed[name] = bytes_of(np.save, array)
            change = [original[0], array.dtype.str, array.shape]
        node[key] = change
        write(path, parts | changed | {"fastnn.json": json.dumps(manifest)})
        node[key] = original
        try:
            twin = fastnn.load(path)
        except fastnn.LoadError:
            continue
        if hasattr(twin, "get_params"):  # loading does not check settings: the next fit does
            twin.set_params(**model.get_params(deep=False))
        with warnings.catch_warnings(action="ignore"):
            try:
                assert shapes(outputs(twin, X)) == expected
                if X is not None:
                    assert shapes(outputs(resume(twin, X, y), X)).keys() == expected.keys()
            except ValueError as error:
                if not is_deliberate(error):
                    raise


def shapes(results):
    return {name: np.shape(result) for name, result in results.items()}


def is_deliberate(error):
    """Whether fastnn raised it with a message of its own, rather than tripping over an array."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    if last.filename.endswith(".pyx"):
        return True
    return Path(fastnn.__file__).parent in Path(last.filename).parents and "raise " in last.line


@every_model()
def test_edited_files(case, path):
    check_edits(*case.fitted(**case.known(max_iter=2)), path, 25)


@pytest.mark.parametrize("name", given_models())
def test_edited_files_of_given_models(name, path):
    check_edits(given_models()[name], None, None, path, 25)


# Models whose training has changed since a format was frozen, and how. They must train on as well.
RETRAINED = {
    "format_1": {
        "RBFClassifier": "Normalised units' widths are capped.",
        "RBFRegressor": "The same, and each output has its own penalty.",
        "CounterPropagationClassifier": "Its units pool their class counts.",
        "ModularClassifier": "Its gate starts by k-means++, and so may cut other regions.",
        "ModularRegressor": "The same.",
    },
}


@pytest.mark.parametrize("folder", sorted(SAVED.glob("format_*")), ids=lambda folder: folder.name)
def test_frozen_formats(folder):
    expected = json.loads((folder / "expected.json").read_text())
    pickled = {}
    with open(folder / "models.pickle", "rb") as file:
        while file.peek(1):
            pickled |= pickle.load(file)
    assert {file.stem for file in folder.glob("*.fastnn")} == expected.keys() == pickled.keys()
    for name, record in expected.items():
        X, y = (np.array(record[key]) if key in record else None for key in "Xy")
        for model in fastnn.load(folder / f"{name}.fastnn"), pickled[name]:
            assert type(model).__name__ == name
            assert_close(outputs(model, X), record["outputs"])
            if name == "RBM" and folder.name == "format_1":  # whose partial_fit took one step
                model.set_params(batch_size=len(X))
            if X is not None:
                check_resumed(model, X, y, record["resumed"], RETRAINED.get(folder.name, {}))


def check_resumed(model, X, y, expected, retrained):
    if type(model).__name__ not in retrained:
        assert_close(outputs(resume(model, X, y), X), expected)
        return
    if hasattr(model, "experts_"):  # it starts afresh, and two epochs do not suit every cut
        assert model.set_params(max_iter=200).fit(X, y).score(X, y) > 0.9
        return
    before = model.score(X, y)
    assert resume(model, X, y).score(X, y) >= before - 0.02 * abs(before)


@pytest.mark.skipif(
    not (SAVED / f"format_{FORMAT}").exists(), reason="a release freezes the format"
)
def test_every_model_is_frozen():
    frozen = {file.stem for file in SAVED.glob(f"format_{FORMAT}/*.fastnn")}
    assert frozen >= PUBLIC_CLASSES, "Run python -m tests.export.saved.freeze"


@every_model()
def test_a_parameter_that_a_file_lacks_keeps_the_saved_behaviour(case):
    model, X, _ = case.fitted()
    state = model.__getstate__()
    older = case.estimator().get_params(deep=False) | model._defaults_of_older_files
    for name in older:
        del state["attributes"][name]
    restored = object.__new__(case.estimator)
    restored.__setstate__(state)
    assert restored.get_params(deep=False) == older
    restored.set_params(**case.known(binarize=getattr(model, "binarize", None)))
    assert_equal(outputs(restored, X), outputs(model, X))
