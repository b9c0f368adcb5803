"""Parameters, fitted attributes and scikit-learn's conventions."""

import inspect
import pickle
import re

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastnn
from tests.every_model.models import CASES, answer, every_model, output_methods, snapshot

# The checks are about the class, so its first entry stands for the others.
FIRST = {case.estimator: case for case in reversed(CASES)}


@parametrize_with_checks(
    [case.make() for case in FIRST.values()],
    expected_failed_checks=lambda model: dict(FIRST[type(model)].expected_failures),
)
def test_scikit_learn(estimator, check):
    check(estimator)


def test_every_public_estimator_has_a_case():
    public = [getattr(fastnn, name) for name in fastnn.__all__]
    assert {e for e in public if isinstance(e, type) and issubclass(e, BaseEstimator)} == {*FIRST}


def documented(kind, section):
    """The names that head the entries in a section of a NumPy-style docstring."""
    text = re.split(r"\n\n(?=\w[\w ]*\n-+\n)", inspect.getdoc(kind))
    (lines,) = (part.splitlines()[2:] for part in text if part.startswith(f"{section}\n"))
    heads = (re.fullmatch(r"(\w+(?:, \w+)*),?(?: : .*)?", line) for line in lines)
    return {name for head in heads if head for name in head[1].split(", ")}


@every_model()
def test_every_parameter_has_a_rule_and_is_documented(case):
    names = case.make().get_params(deep=False).keys()
    assert names == case.estimator._all_rules().keys()
    assert documented(case.estimator, "Parameters") == names


@every_model()
def test_a_bad_parameter_is_named(case):
    X, y = case.data()
    for name in case.make().get_params(deep=False):
        for value in object(), "nonsense", np.nan, [[1], [2, 3]]:
            with pytest.raises(ValueError, match=f"'{name}' parameter"):
                case.make(**{name: value}).fit(X, y)
    for name, value in case.known(max_iter=0, max_time=-1, n_threads=0, tol=-1).items():
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            case.make(**{name: value}).fit(X, y)


@every_model()
def test_predicting_never_changes_the_model(case):
    model, X, _ = case.fitted()
    before = snapshot(model)
    for method in output_methods(model):
        expected = method(X).copy()
        method(X)[:] = 0  # the result is the caller's own
        method(case.data(7, seed=1)[0])
        np.testing.assert_array_equal(method(X), expected)
    assert snapshot(model) == before


@every_model()
@pytest.mark.filterwarnings("ignore:The truth value of an empty array")  # later NumPy raises
def test_a_misshapen_attribute_gives_an_exception_or_the_right_answer(case):
    model, X, _ = case.fitted()
    saved = pickle.dumps(model)
    names = [n for n in dir(model) if n.endswith("_") and n[0] != "_" and hasattr(model, n)]
    answered = 0
    for name in names:
        for wrong in np.zeros(0), np.zeros(1), np.zeros((101, 1)), [np.zeros((1, 1))] * 2:
            for method in range(len(output_methods(model))):
                spoilt = pickle.loads(saved)
                try:
                    setattr(spoilt, name, wrong)
                except (ValueError, TypeError, AttributeError):  # refused, so nothing has changed
                    allowed = ()
                else:
                    allowed = ValueError, TypeError, IndexError
                try:
                    result = output_methods(spoilt)[method](X)
                except allowed:
                    continue
                np.testing.assert_array_equal(result, output_methods(model)[method](X), name)
                answered += 1
    assert answered


@every_model()
def test_set_params_after_fit_keeps_the_answers(case):
    model, X, y = case.fitted()
    expected = answer(model, X)
    for changes in {}, case.heavy, case.too_large, case.endless:
        changed = pickle.loads(pickle.dumps(model)).set_params(**changes or {})
        np.testing.assert_array_equal(answer(changed, X), expected)
        if not case.has("partial_fit"):
            continue
        try:
            case.partial_fit(changed, X, y)
            refusal = None
        except (ValueError, MemoryError) as error:
            refusal = str(error)
        if refusal is None:
            assert np.isfinite(answer(changed, X)).all()
        else:  # it says that the parameters no longer suit the model, which it keeps
            assert changes, refusal
            assert re.search("|".join([*changes, "Cannot go on", "has changed"]), refusal)
            np.testing.assert_array_equal(answer(changed, X), expected)


@every_model("partial_fit")
def test_a_parameter_spoilt_between_batches_is_named(case):
    X, y = case.data()
    model = case.partial_fit(case.make(), X, y)
    for name, good in model.get_params(deep=False).items():
        if name == "solver":  # it decides whether there is a partial_fit
            continue
        setattr(model, name, "nonsense")
        for _ in range(2):
            with pytest.raises(ValueError, match=f"'{name}' parameter"):
                case.partial_fit(model, X, y)
        setattr(model, name, good)
    case.partial_fit(model, X, y)


def test_a_list_edited_between_batches_is_checked_again():
    model = fastnn.MLPRegressor(hidden_layer_sizes=[3]).partial_fit([[0], [1]], [0, 1])
    model.hidden_layer_sizes[0] = -3
    with pytest.raises(ValueError, match="'hidden_layer_sizes' parameter"):
        model.partial_fit([[0], [1]], [0, 1])
