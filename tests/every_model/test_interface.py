"""Parameters, fitted attributes and scikit-learn's conventions."""

import contextlib
import pickle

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


@every_model()
def test_every_parameter_has_a_rule_and_is_documented(case):
    names = case.make().get_params(deep=False).keys()
    assert names == case.estimator._all_rules().keys()
    assert [name for name in names if name not in case.estimator.__doc__] == []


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
    for name in names:
        for wrong in np.zeros(0), np.zeros(1), np.zeros((101, 1)), [np.zeros((1, 1))] * 2:
            for method in range(len(output_methods(model))):
                spoilt = pickle.loads(saved)
                try:
                    setattr(spoilt, name, wrong)
                    result = output_methods(spoilt)[method](X)
                except (ValueError, TypeError, AttributeError, IndexError):
                    continue
                np.testing.assert_array_equal(result, output_methods(model)[method](X), name)


@every_model()
def test_set_params_after_fit_gives_an_exception_or_the_right_answer(case):
    model, X, y = case.fitted()
    expected = answer(model, X)
    for changes in case.heavy, case.too_large, case.endless:
        changed = pickle.loads(pickle.dumps(model)).set_params(**changes or {})
        with contextlib.suppress(ValueError):
            np.testing.assert_array_equal(answer(changed, X), expected)
        if case.has("partial_fit"):
            with contextlib.suppress(ValueError, MemoryError):
                assert np.isfinite(answer(case.partial_fit(changed, X, y), X)).all()
