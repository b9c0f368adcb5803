"""Data as users hold it: any container, any labels, any units, and the mistakes in it."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastnn
from tests.every_model.models import answer, assert_same, every_model, output_methods

classifiers = every_model(where=lambda case: case.kind == "classifier")
supervised = every_model(where=lambda case: case.kind in ("classifier", "regressor"))
ONE_PER_KERNEL = (
    "MLPRegressor-adam",
    "Perceptron",
    "CompetitiveLearning",
    "RBFRegressor",
    "ART1",
    "RBM",
)


def frame(X):
    return pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])


def containers(X, folder):
    read_only = X.copy()
    read_only.flags.writeable = False
    np.save(folder / "X.npy", X)
    unaligned = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    unaligned[:] = X
    return {
        "C": X.copy(),
        "Fortran": np.asfortranarray(X),
        "strided columns": np.repeat(X, 2, axis=1)[:, ::2],
        "strided rows": np.repeat(X, 2, axis=0)[::2],
        "reversed": X[::-1].copy()[::-1],
        "read-only": read_only,
        "unaligned": unaligned,
        "byte-swapped": X.astype(X.dtype.newbyteorder()),
        "memory map": np.load(folder / "X.npy", mmap_mode="r"),
        "objects": X.astype(object),
        "list": X.tolist(),
        "frame": frame(X),
        "nullable": frame(X).astype("Float64"),
        "mixed": frame(X).astype({"x0": "Int64", "x1": "float32", "x2": object}),
    }


@every_model()
def test_every_container_gives_the_same_result_and_is_left_alone(case, tmp_path):
    X, y = case.data()
    X[:, 0] = X[:, 0].round()
    y.flags.writeable = False
    expected = answer(case.make().fit(X.copy(), y), X.copy())
    for name, held in containers(X, tmp_path).items():
        assert_array_equal(answer(case.make().fit(held, y), held), expected, err_msg=name)
        assert_array_equal(np.asarray(held, float), X, err_msg=name)


@supervised
def test_every_container_of_y_gives_the_same_result(case):
    model, X, y = case.fitted()
    for held in y.tolist(), pd.Series(y), pd.Series(y).convert_dtypes(), np.repeat(y, 2)[::2]:
        assert_array_equal(answer(case.make().fit(X, held), X), answer(model, X))


@every_model(where=lambda case: case.values == "real" and not case.tables)
def test_float32_stays_float32_and_the_rest_becomes_float64(case):
    X, y = case.data()
    for given, computed in (np.float32, np.float32), (np.float16, np.float64), (int, np.float64):
        result = answer(case.make().fit(X.astype(given), y), X.astype(given))
        assert result.dtype.kind != "f" or result.dtype == computed


@every_model()
def test_sparse_input_equals_dense_or_is_refused(case):
    X, y = case.data()
    X[X < 0.5] = 0
    if not case.has("sparse"):
        with pytest.raises(TypeError, match=r"[Ss]parse"):
            case.make().fit(sparse.csr_array(X), y)
        return
    short = case.known(max_iter=5)
    expected = answer(case.make(**short).fit(X, y), X)
    for kind in sparse.csr_array, sparse.csc_matrix, sparse.coo_array:
        assert_allclose(answer(case.make(**short).fit(kind(X), y), kind(X)), expected, atol=1e-7)


def polars_frame(X):
    return pytest.importorskip("polars").DataFrame(X, [*frame(X).columns], orient="row")


def labelled_array(X, labels=None):
    columns = frame(X).columns if labels is None else labels
    return pytest.importorskip("xarray").DataArray(X, {"band": columns}, ["row", "band"])


def wavelengths(X):
    return labelled_array(X, 400.0 + np.arange(X.shape[1]))


def backwards(table):
    return table.iloc[:, ::-1] if hasattr(table, "iloc") else table[:, ::-1]


NAMED = [frame, polars_frame, labelled_array]


@every_model()
@pytest.mark.parametrize("table", NAMED[1:])
def test_polars_and_xarray_give_the_result_of_an_array(case, table):
    X, y = case.data()
    for held in [X, X.astype(bool), X.astype(np.int64)] if case.values == "binary" else [X]:
        model, expected = case.make().fit(table(held), y), answer(case.make().fit(held, y), held)
        assert_array_equal(answer(model, table(held)), expected, strict=True)
    assert model.feature_names_in_.tolist() == frame(X).columns.tolist()


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (date(2020, 1, 1), "dates"),
        (datetime(2020, 1, 1), "dates"),
        (timedelta(1), "dates"),
        (time(1), "dates"),
        ("1", "text"),
        ([1, 2], "several values"),
        ({"a": 1}, "several values"),
    ],
    ids=str,
)
def test_a_polars_column_that_is_not_numbers_is_named(value, cause):
    table = pytest.importorskip("polars").DataFrame({"size": [1.0, 2.0], "odd": [value] * 2})
    with pytest.raises(ValueError, match=f"'odd' of X holds {cause}"):
        fastnn.MLPRegressor().fit(table, [0, 1])
    with pytest.raises(TypeError, match="collect"):
        fastnn.MLPRegressor().fit(table.lazy(), [0, 1])


@pytest.mark.parametrize("table", NAMED)
@pytest.mark.parametrize(
    "make",
    [
        lambda rows: fastnn.RBFClassifier(rows),
        lambda rows: fastnn.CompetitiveLearning(3, init=rows),
        lambda rows: fastnn.SOM((1, 3), init=rows),
        lambda rows: fastnn.LVQ(init=(rows, [0, 1, 2])),
        lambda rows: fastnn.FuzzyART(feature_range=rows[:2]),
    ],
)
def test_a_parameter_with_its_columns_in_another_order_is_refused(make, table):
    X, y = np.arange(18.0).reshape(6, 3), [0, 1, 2] * 2
    make(table(X[:3])).fit(table(X), y)
    make(pd.DataFrame(X[:3])).fit(table(X), y)
    with pytest.raises(ValueError, match=r"same order. Column 0 is 'x2', where 'x0'"):
        make(backwards(table(X[:3]))).fit(table(X), y)


def test_a_series_of_feature_weights_in_another_order_is_refused():
    rows = frame(np.arange(18.0).reshape(6, 3))
    fastnn.SOM(2, feature_weights=1 / rows.var()).fit(rows)
    with pytest.raises(ValueError, match=r"feature_weights.*'x2'"):
        fastnn.SOM(2, feature_weights=1 / rows.var()[::-1]).fit(rows)


@every_model(where=lambda case: not case.tables)
@pytest.mark.parametrize("table", NAMED)
def test_the_column_of_nan_or_infinity_is_named(case, table):
    X, y = case.data()
    model = case.make().fit(table(X), y)
    X[71, 4] = np.inf if case.has("allow_nan") else np.nan
    for call in lambda X: case.make().fit(X, y), *output_methods(model):
        with pytest.raises(ValueError, match=r"row 71, column 4 \('x4'\)"):
            call(table(X))


@every_model()
@pytest.mark.parametrize("table", [*NAMED, pd.DataFrame, wavelengths])
def test_columns_in_another_order_are_refused(case, table):
    X, y = case.data()
    model = case.make().fit(table(X), y)
    for method in output_methods(model):
        with pytest.raises(ValueError, match=r"(?s)same order.*Column 0 is '.*5"):
            method(backwards(table(X)))


@every_model(where=lambda case: not case.tables)
def test_a_text_column_is_named(case):
    X, y = case.data()
    model, spoilt = case.make().fit(frame(X), y), frame(X).assign(x2="1")
    for call in lambda X: case.make().fit(X, y), *output_methods(model):
        with pytest.raises(ValueError, match=r"'x2'.*text"):
            call(spoilt)


@every_model(where=lambda case: not case.tables)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_nan_and_infinity_are_located(case, value, word):
    model, X, y = case.fitted()
    X[71, 4] = value
    if word == "NaN" and case.has("allow_nan"):
        assert np.isfinite(answer(case.make().fit(X, y), X)).all()
        return
    for call in lambda X: case.make().fit(X, y), *output_methods(model):
        with pytest.raises(ValueError, match=f"{word}.*row 71, column 4"):
            call(X)


@every_model()
def test_no_rows_and_the_wrong_shape_are_refused(case):
    model, X, y = case.fitted()
    with pytest.raises(ValueError, match="0 sample"):
        case.make().fit(X[:0], y[:0])
    for method in output_methods(model):
        with pytest.raises(ValueError, match="0 sample"):
            method(X[:0])
        for wrong in X[:, :5].copy(), np.hstack([X, X]):
            with pytest.raises(ValueError, match=f"{wrong.shape[1]} features.*expecting 6"):
                method(wrong)


@supervised
def test_bad_targets_are_refused(case):
    X, y = case.data()
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        case.make().fit(X, y[1:])
    with pytest.raises(ValueError, match="y contains NaN"):
        case.make().fit(X, np.r_[y[1:], np.nan])


@classifiers
@pytest.mark.parametrize(
    "names", [["b", "a"], ["b", "c", "a"], [100, -1, 7], [True, False], [2.0, -1.0]], ids=str
)
def test_the_original_labels_come_back(case, names):
    X, y = case.data()
    X, labels = X[y < len(names)], np.array(names)[y[y < len(names)]]
    model = case.make().fit(X, labels)
    assert model.classes_.tolist() == sorted(names)
    assert model.predict(X).dtype == labels.dtype
    assert np.mean(model.predict(X) == labels) >= case.good


@classifiers
def test_a_class_with_one_row_is_kept(case):
    X, y = case.data()
    X[0], y[0] = X.max() if case.values == "binary" else -8, 9
    model = case.make().fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 9]
    assert model.score(X, y) >= case.good


@every_model("partial_fit", where=lambda case: case.kind == "classifier")
def test_batches_may_lack_a_class(case):
    X, y = case.data()
    model, labels = case.make(), np.array(["c", "a", "b"])[y]
    for step in range(30):
        batch = y != step % 3
        case.partial_fit(model, X[batch], labels[batch], ["c", "a", "b"])
    assert model.score(X, labels) >= case.good
    with pytest.raises(ValueError, match="z"):
        model.partial_fit(X[:1], ["z"])


@every_model(where=lambda case: case.units)
@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [(1e-9, 0, float), (1e9, 0, float), (1, 1e9, float), (1, 1e4, "f4"), (1e-20, 0, "f4")],
)
def test_units_and_origin_do_not_matter(case, scale, shift, dtype):
    X, y = case.data()
    if case.units == "each" and not shift:
        scale = scale ** np.linspace(-1, 1, X.shape[1])
    X = (X * scale + shift).astype(dtype)
    assert case.quality(case.make().fit(X, y), X, y) >= case.good


@every_model(where=lambda case: case.kind == "regressor")
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_the_units_of_the_target_do_not_matter(case, scale, shift):
    X, y = case.data()
    assert case.make().fit(X, y * scale + shift).score(X, y * scale + shift) >= case.good


@every_model()
def test_tidy_data_constant_columns_and_duplicate_rows_are_learnt(case):
    X, y = case.data()
    constant = np.full((len(X), 2), [0, 1 if case.values == "binary" else 0.1])
    for rows, truth in (X, y), (np.hstack([X, constant]), y), (np.tile(X, (2, 1)), np.tile(y, 2)):
        assert case.quality(case.make().fit(rows, truth), rows, truth) >= case.good


@every_model()
def test_rows_beyond_element_2_31_of_a_file_are_read(case, tmp_path):
    """The rows lie far apart in a sparse file, so only a page of each is ever touched."""
    X, y = case.data()
    X, path = X.astype(np.float32), tmp_path / "sparse"
    mapped = np.memmap(path, np.float32, "w+", shape=(len(X), 2**31 // (len(X) - 2)))
    try:
        spread = mapped[:, : X.shape[1]]
        spread[:] = X
        model = case.make().fit(spread, y)
        assert_same(model, case.make().fit(X, y), X)
        assert_array_equal(answer(model, spread), answer(model, X))
    finally:
        path.unlink()


@every_model(where=lambda case: case.name in ONE_PER_KERNEL)
def test_the_last_of_more_than_2_31_elements_is_read(case, tmp_path):
    """The rows overlap, so a small file holds them, and only the last one has the marker."""
    width, n_rows = 2**11, 2**20 + 1
    X, y = case.data(30)
    X = np.pad(X, [(0, 0), (width - X.shape[1], 0)])
    model = case.make(**case.known(max_iter=2)).fit(X.astype(np.float32), y)
    mapped = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=n_rows + width - 1)
    mapped[-1] = 1 if case.values == "binary" else 1000
    rows = np.lib.stride_tricks.sliding_window_view(mapped, width)
    assert rows.size > 2**31
    assert_allclose(answer(model, rows)[-2:], answer(model, rows[-2:].copy()), 1e-4, 1e-6)


@every_model(where=lambda case: case.has("allow_nan"))
def test_pandas_missing_values_in_an_object_array_are_nan(case):
    X, y = case.data()
    X[::7, 1] = np.nan
    objects = pd.DataFrame(X).astype("Float64").to_numpy()
    assert objects[0, 1] is pd.NA
    assert_same(*(case.make().fit(rows, y) for rows in (X, objects)), X)


@every_model(where=lambda case: case.has("sparse") and case.name.startswith(("MLP", "RBM")))
def test_sparse_values_beyond_the_models_dtype_are_refused(case):
    X, y = case.data()
    model = case.make().fit((X > 2).astype(np.float32), y)
    with pytest.raises(ValueError, match="too large"):
        answer(model, sparse.csr_array(X * 1e300))
