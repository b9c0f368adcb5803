"""What LVQ and counter-propagation offer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from fastnn import (
    LVQ,
    SOM,
    CompetitiveLearning,
    CounterPropagationClassifier,
    CounterPropagationRegressor,
)
from fastnn.prototypes import counter_propagation

RULES = ["lvq1", "olvq1", "lvq2.1", "lvq3", "glvq"]
CELLS, BENIGN = load_breast_cancer(return_X_y=True)
X, X_NEW, Y, Y_NEW = train_test_split(scale(CELLS), BENIGN, random_state=0)
BLOBS, BLOB = make_blobs(300, centers=6 * np.eye(3), random_state=0)
SQUARE = np.random.default_rng(0).random((600, 2))
WAVES = np.c_[np.sin(5 * SQUARE[:, 0]) + SQUARE[:, 1], 100 * SQUARE.prod(axis=1)]


@pytest.mark.parametrize(
    "model",
    [
        *map(LVQ, RULES),
        CounterPropagationClassifier(),
        CounterPropagationClassifier(joint=True),
    ],
    ids=repr,
)
def test_scores_rank_new_rows(model):
    model = clone(model).set_params(random_state=0).fit(X, Y)
    assert model.score(X_NEW, Y_NEW) > 0.9
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X_NEW)
        assert roc_auc_score(Y_NEW, scores) > 0.98
        assert_array_equal(scores > 0, model.predict(X_NEW))
    if hasattr(model, "predict_proba"):
        assert roc_auc_score(Y_NEW, model.predict_proba(X_NEW)[:, 1]) > 0.93


@pytest.mark.parametrize("model", [*map(LVQ, RULES)], ids=repr)
def test_class_weight_finds_more_of_a_rare_class(model):
    rare = np.arange(2000) % 10 == 0
    rows = np.random.default_rng(0).normal(size=(2000, 2)) + rare[:, None]
    plain, balanced = (
        clone(model).set_params(class_weight=weight, random_state=0).fit(rows, rare).predict(rows)
        for weight in (None, "balanced")
    )
    assert recall_score(rare, balanced) > recall_score(rare, plain) + 0.2


@pytest.mark.parametrize("counts", [[1, 2, 3], {"c": 3, "a": 1, "b": 2}])
def test_prototype_counts(counts):
    model = LVQ(prototypes_per_class=counts).fit(BLOBS, np.array(list("abc"))[BLOB])
    assert "".join(model.prototype_labels_) == "abbccc"


def test_given_prototypes_and_their_scores():
    model = LVQ(init=([[3], [0], [7]], [1, 0, 2]), learning_rate=0).fit([[0], [3], [7]], [0, 1, 2])
    assert_allclose(model.prototypes_, [[0], [3], [7]])
    assert_allclose(model.decision_function([[1], [7]]), [[0.6, -0.6, -35 / 37], [-1, -1, 1]])
    with pytest.raises(ValueError, match="no prototype"):
        model.fit([[0], [3], [7], [9]], [0, 1, 2, 3])


@pytest.mark.parametrize("rule", RULES)
def test_lvq_continues_its_schedule(rule):
    whole = LVQ(rule, init=(BLOBS[:9], BLOB[:9]), standardize=False, n_steps=300, shuffle=False)
    stream = clone(whole)
    for part in np.split(np.arange(300), [1, 100]):
        stream.partial_fit(BLOBS[part], BLOB[part], [0, 1, 2])
    assert_allclose(stream.prototypes_, whole.fit(BLOBS, BLOB).prototypes_, atol=1e-9)


@pytest.mark.parametrize("rule", RULES)
def test_lvq_on_single_rows_sorted_by_class(rule):
    model = LVQ(rule, random_state=0)
    for i in np.argsort(BLOB[:90]):
        model.partial_fit(BLOBS[[i]], BLOB[[i]], [0, 1, 2])
        assert np.isfinite(model.decision_function(BLOBS[:2])).all()
    assert model.score(BLOBS, BLOB) > 0.97


@pytest.mark.parametrize("joint", [False, True])
@pytest.mark.parametrize("output_rate", ["auto", 0.2])
def test_counter_propagation_is_a_look_up_table(joint, output_rate):
    model = CounterPropagationRegressor(joint=joint, output_rate=output_rate, random_state=0)
    assert model.fit(SQUARE, WAVES).score(SQUARE, WAVES) > 0.95
    assert np.isfinite(model.predict([[np.nan, 0.5]])).all()
    with pytest.raises(ValueError, match="nothing to match"):
        model.predict([[np.nan, np.nan]])


def test_the_grossberg_layer():
    settings = {"shape": (3, 4), "radius": (2, 0.3), "standardize": True}
    model = CounterPropagationRegressor(**settings).fit(SQUARE, WAVES)
    assert_allclose(model.output_weights_, SOM(**settings).fit(SQUARE).unit_means(SQUARE, WAVES))
    model.set_params(output_rate=0.1, output_gain=0.3).fit(SQUARE, np.ones(600))
    assert_allclose(model.output_weights_, 3)


def test_ctrl_c_in_counter_propagation_makes_no_full_pass(monkeypatch):
    sizes, winners_of = [], counter_propagation.winners_of

    def counting(rows, *rest):
        sizes.append(len(rows))
        return winners_of(rows, *rest)

    def interrupt(model):
        raise KeyboardInterrupt

    monkeypatch.setattr(counter_propagation, "winners_of", counting)
    monkeypatch.setattr(counter_propagation, "WORK_PER_SLICE", 1e4)
    model = CounterPropagationClassifier((3, 3), callback=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(BLOBS, BLOB, np.arange(300) % 2)
    assert max(sizes) < 100
    assert model.stop_reason_ == "interrupted"
    assert model.score(BLOBS, BLOB) > 0.9
    model.set_params(callback=None).fit(BLOBS, BLOB)
    assert sizes[-1] == 300


@pytest.mark.parametrize(("dtype", "year"), [(np.float32, 2020), (np.float64, 1.7e9)])
@pytest.mark.parametrize("dated", [np.s_[20:], np.s_[1:70]])
def test_a_large_column_in_sparse_rows_does_not_drown_the_rest(dtype, year, dated):
    rng, y, X = np.random.default_rng(0), np.arange(1200) % 6, np.zeros((1200, 400), dtype)
    for row, label in zip(X, y, strict=True):
        row[1 + 8 * label + rng.choice(8, 6, replace=False)] = rng.uniform(0.3, 0.5, 6)
    X[dated, 0] = year
    for model in CompetitiveLearning(14, 0, random_state=0), LVQ("olvq1", random_state=0):
        dense, thin = (model.fit(rows, y).score(X, y) for rows in (X, sparse.csr_array(X)))
        assert thin == pytest.approx(dense, rel=0.05)


def test_lvq1_at_a_given_rate_is_the_textbook_rule_until_it_diverges():
    X, y = SQUARE[:300], np.random.default_rng(0).integers(5, size=300)
    classes, expected = np.arange(5), SQUARE[300:305].copy()
    model = LVQ("lvq1", init=(expected.copy(), classes), standardize=False, shuffle=False)
    model.set_params(learning_rate=(0.04, 0.04), max_iter=1).fit(X, y)
    for x, label in zip(X, y, strict=True):
        winner = np.argmin(((x - expected) ** 2).sum(axis=1))
        expected[winner] += (0.04 if winner == label else -0.04) * (x - expected[winner])
    assert_allclose(model.prototypes_, expected, atol=1e-9)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(max_iter=20).fit(X, y)
