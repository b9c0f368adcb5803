"""The table estimators, on tables as people hold them."""

import pickle
import time
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss

import fastnn
from fastnn import TabularClassifier, TabularRegressor
from tests.defaults.kinds import CLASSIFICATION, REGRESSION, problem_of


def customers(n_rows=3000, seed=0):
    """A frame with every kind of column, and a signal in all but "noise"."""
    rng = np.random.default_rng(seed)
    income, age = rng.lognormal(10, 1, n_rows), rng.integers(18, 80, n_rows)
    town, plan, member = (
        rng.integers(30, size=n_rows),
        rng.integers(3, size=n_rows),
        rng.random(n_rows) < 0.3,
    )
    signal = np.log(income) - 10 + (age > 60) + np.sin(town) + (plan == 1) * (2 * member - 1)
    frame = pd.DataFrame(
        {
            "income": np.where(rng.random(n_rows) < 0.05, -9999, income),
            "age": np.where(rng.random(n_rows) < 0.05, np.nan, age),
            "town": np.where(
                rng.random(n_rows) < 0.05, None, np.char.add("town ", town.astype(str))
            ),
            "plan": pd.Categorical(np.array([7, 30, 12])[plan]),
            "member": member,
            "noise": rng.random(n_rows),
        }
    )
    return frame, signal + 0.3 * rng.standard_normal(n_rows)


X, Y = customers()
X_NEW, Y_NEW = customers(seed=1)


def quick(kind=TabularRegressor, **settings):
    return kind(**{"n_networks": 2, "max_iter": 5, "random_state": 0, **settings})


@pytest.fixture(scope="module")
def regressor():
    return TabularRegressor(random_state=0).fit(X, Y)


def test_a_raw_table_is_learnt_better_than_by_boosted_trees(regressor):
    train, new = (each.astype({"town": "category"}) for each in (X, X_NEW))
    assert regressor.score(X_NEW, Y_NEW) > HistGradientBoostingRegressor().fit(train, Y).score(
        new, Y_NEW
    )
    trees = HistGradientBoostingClassifier().fit(train, Y > 0).predict_proba(new)
    ours = TabularClassifier(random_state=0).fit(X, Y > 0).predict_proba(X_NEW)
    assert log_loss(Y_NEW > 0, ours) < log_loss(Y_NEW > 0, trees)


@pytest.mark.parametrize(
    ("kind", "regression"),
    [
        (k, r)
        for r in (False, True)
        for k in (REGRESSION if r else CLASSIFICATION)
        if k != "sparse_text"
    ],
)
def test_awkward_kinds_beside_boosted_trees(kind, regression):
    problem = problem_of(kind, regression)
    trees = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    ours = (TabularRegressor if regression else TabularClassifier)(4, random_state=0)
    assert (
        problem.score(ours)
        > problem.score(trees(max_iter=10 if kind == "many_classes" else 60)) - 0.03
    )


def test_validation_scores_and_importances(regressor):
    assert (
        regressor.validation_scores_.shape
        == regressor.validation_losses_.shape
        == (regressor.n_networks,)
    )
    assert regressor.validation_scores_.mean() == pytest.approx(
        regressor.score(X_NEW, Y_NEW), abs=0.03
    )
    shares = pd.Series(regressor.feature_importances_, X.columns)
    assert (shares.sum(), shares.idxmax()) == (pytest.approx(1), "income")
    assert shares["noise"] < 0.005 < 0.03 < shares.drop("noise").min()
    assert regressor.is_categorical_.tolist() == [False, False, True, True, False, False]


def test_several_labels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=900), "kind": rng.choice(list("abc"), 900)})
    labels = np.c_[table["size"] > 0, table["kind"] == "a", table["size"] > 1]
    model = TabularClassifier(2, random_state=0).fit(table[:700], labels[:700])
    assert model.score(table[700:], labels[700:]) > 0.95
    assert model.validation_scores_.min() > 0.9
    assert np.abs(model.predict_proba(table[700:]) - labels[700:]).mean() < 0.05
    with pytest.raises(ValueError, match="y_val"):
        model.fit(table, labels, X_val=table, y_val=labels[:, 0].astype(int))


def as_polars(frame):
    return pl.DataFrame(frame.astype(object).where(frame.notna(), None).to_dict("list"))


@pytest.mark.parametrize("n_rows", [1, 5, 200])
def test_every_container_gives_the_same_bits(n_rows):
    settings = {"categorical_features": [3]}
    expected = quick(**settings).fit(X, Y).predict(X_NEW[:200])[:n_rows]
    for held in (
        lambda f: f,
        lambda f: f.convert_dtypes(),
        lambda f: f.astype({"town": "category", "plan": int}),
        lambda f: f.astype(object),
        lambda f: f.to_numpy(object),
        lambda f: f.to_numpy(object).tolist(),
        as_polars,
        lambda f: as_polars(f).with_columns(pl.col("town").cast(pl.Categorical)),
    ):
        assert_array_equal(
            quick(**settings).fit(held(X), Y).predict(held(X_NEW[:n_rows])), expected
        )


def test_categorical_features_by_name_position_or_mask():
    plain, expected = X.astype({"plan": int}), quick().fit(X, Y).predict(X)
    for chosen in ["plan"], [3], np.arange(6) == 3:
        assert_array_equal(
            quick(categorical_features=chosen).fit(plain, Y).predict(plain), expected
        )
    assert quick(categorical_features=None).fit(X, Y).is_categorical_.sum() == 1
    for chosen in ["nope"], [6], [True]:
        with pytest.raises(ValueError, match="categorical_features"):
            quick(categorical_features=chosen).fit(X, Y)


def test_unseen_values_give_typical_answers(regressor):
    for changes in {"town": "elsewhere"}, {"plan": 99}, {"noise": np.nan}, {"noise": np.inf}:
        assert regressor.predict(X_NEW.assign(**changes)).mean() == pytest.approx(Y.mean(), abs=0.3)


@pytest.mark.parametrize("n_rows", [1, 100])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"age": "old"}, "'age' of X holds text"),
        ({"town": 3}, "'town' of X holds numbers"),
        ({"age": pd.Timestamp("2020-01-01")}, "'age' of X holds dates"),
    ],
)
def test_a_column_of_another_kind_is_named(regressor, changes, message, n_rows):
    with pytest.raises(ValueError, match=message):
        regressor.predict(X[:n_rows].assign(**changes))


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2020", periods=50),
        pd.date_range("2020", periods=50, tz="UTC"),
        pd.period_range("2020", periods=50, freq="D"),
        pd.to_timedelta(range(50)),
    ],
)
def test_dates_are_refused_by_name(dates):
    for column in dates, pd.Series(dates, dtype=object), pd.Categorical(dates):
        with pytest.raises(ValueError, match="'when' of X holds dates"):
            quick().fit(X[:50].assign(when=column), Y[:50])


def test_a_hundred_thousand_levels():
    rng = np.random.default_rng(0)
    effects, codes = rng.standard_normal(100_000), rng.integers(100_000, size=420_000)
    rows, y = (
        np.c_[codes, rng.random(len(codes))],
        effects[codes] + 0.5 * rng.standard_normal(len(codes)),
    )
    tracemalloc.start()
    model = quick(categorical_features=[0]).fit(rows[:400_000], y[:400_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.score(rows[400_000:], y[400_000:]) > 0.68  # the effects themselves score 0.8
    assert peak < 80e6


def test_an_identifier_teaches_nothing():
    train, new = X.assign(id=X.index.astype(str)), X_NEW.assign(id=X.index.astype(str))
    plain = quick(max_iter=30).fit(X, Y).score(X_NEW, Y_NEW)
    assert quick(max_iter=30).fit(train, Y).score(new, Y_NEW) > plain - 0.01


@pytest.mark.parametrize("n_rows", [1, 2, 3, 20])
def test_few_rows(n_rows):
    rows = np.arange(n_rows)[:, None] * [1.0, 0]
    assert_allclose(
        TabularRegressor(random_state=0).fit(rows, rows[:, 0]).predict(rows), rows[:, 0], atol=1.5
    )
    labels = np.minimum(3 * np.arange(n_rows) // n_rows, 1) + (np.arange(n_rows) == 19)
    assert TabularClassifier(random_state=0).fit(rows, labels).score(rows, labels) >= 0.9 * (
        n_rows != 3
    )


def test_weights_and_several_targets():
    spoilt = np.where(np.arange(len(Y)) % 2, Y, -Y)
    model = quick(max_iter=20).fit(
        X, np.c_[spoilt, 1e6 - 1e3 * spoilt], np.arange(len(Y)) % 2 * 1e-9
    )
    assert model.score(X_NEW, np.c_[Y_NEW, 1e6 - 1e3 * Y_NEW]) > 0.8
    plain, balanced = (
        quick(TabularClassifier, class_weight=weight)
        .fit(X, Y > 2.5)
        .predict(X_NEW)[Y_NEW > 2.5]
        .mean()
        for weight in (None, "balanced")
    )
    assert balanced > max(0.85, plain + 0.1)


def test_given_validation_rows_decide():
    model = quick(max_iter=60).fit(X, Y, X_val=X_NEW, y_val=Y_NEW)
    assert model.validation_scores_ == pytest.approx(model.score(X_NEW, Y_NEW), abs=0.02)
    assert quick(max_iter=60).fit(X, Y, X_val=X_NEW, y_val=-Y_NEW).validation_scores_.max() < 0


def test_max_time_shortens_the_schedule(monkeypatch):
    """Each round takes a second on this clock, and the rate must have fallen by the last."""
    seen = []
    monkeypatch.setattr(time, "monotonic", lambda: 1.0 + len(seen))
    model = quick(max_iter=500, max_time=8, callback=lambda m: seen.append(m.score(X_NEW, Y_NEW)))
    assert (model.fit(X, Y).stop_reason_, model.n_iter_) == ("max_time", 8)
    assert seen[-1] > 0.75


def test_a_file_keeps_levels_of_every_kind(tmp_path):
    table = X.assign(
        band=pd.cut(X["age"], 3), odd=np.resize(np.array(["a", 1, 2.5, None, "é"], object), len(X))
    )
    model = quick().fit(table, Y)
    fastnn.save(model, tmp_path / "model")
    for twin in fastnn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(twin.predict(table), model.predict(table))


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize("mostly_zero", [False, True])
def test_a_wild_target_does_not_set_the_scale_of_a_robust_loss(loss, mostly_zero):
    x = np.random.default_rng(0).normal(size=(400, 1))
    y = np.maximum(x[:, 0] - 0.5, 0) if mostly_zero else x[:, 0]
    model = TabularRegressor(3, loss=loss, random_state=0).fit(x, np.r_[1e12, y[1:]])
    assert model.score(x, y) > 0.95


def test_a_wild_target_does_not_spoil_the_means_of_levels():
    rng = np.random.default_rng(0)
    level = rng.integers(1000, size=(8000, 1))
    y = rng.normal(size=1000)[level[:, 0]]
    model = TabularRegressor(2, loss="huber", categorical_features=[0], random_state=0)
    assert model.fit(level, np.r_[1e9, y[1:]]).score(level, y) > 0.9


@pytest.mark.parametrize("later", [3.0, "text"])
def test_a_column_that_was_empty_in_fit_is_ignored(later):
    empty = X.assign(note=None)
    model = TabularRegressor(1, random_state=0).fit(empty, Y)
    assert_array_equal(model.predict(X.assign(note=later)), model.predict(empty))


def test_an_empty_column_of_an_array_is_ignored():
    empty = np.c_[Y, np.full(len(Y), np.nan)]
    model = TabularRegressor(1, random_state=0).fit(empty, Y)
    assert_array_equal(model.predict(np.c_[Y, Y]), model.predict(empty))


def test_a_lone_column_is_told_how_to_become_a_table():
    with pytest.raises(ValueError, match=r"frame\[\[name\]\]"):
        TabularRegressor().fit(X["town"], Y)
