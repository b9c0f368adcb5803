"""Any shape, dtype, values and valid parameters give a finite model or a plain refusal.

`pytest --hypothesis-profile=thorough` tries many more examples.
"""

import re
import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnn
from tests.every_model.models import every_model, output_methods

SIZES = st.sampled_from([7, 1, 2, 3, 17, 33, 65])
SCALES = st.sampled_from([1, 1e-30, 1e-10, 1e10, 1e30])
DTYPES = st.sampled_from([np.float64, np.float32, np.float32, np.int8, np.uint64, bool])
PATTERNS = {
    "normal": lambda X, rng: X,
    "zero": lambda X, rng: 0 * X,
    "constant": lambda X, rng: 0 * X + 1,
    "one row repeated": lambda X, rng: 0 * X + X[0],
    "one column repeated": lambda X, rng: 0 * X + X[:, :1],
    "mostly zero": lambda X, rng: X * (rng.random(X.shape) < 0.1),
    "far from zero": lambda X, rng: 1 + 1e-7 * X,
    "outliers": lambda X, rng: np.where(rng.random(X.shape) < 0.05, 1e30, X),
    "mixed units": lambda X, rng: X * 10.0 ** rng.integers(-30, 31, X.shape[1]),
}
NUMBERS = [0, 1, 2, 3, 0.5, 0.999, 1e-30, 1e-6, 10.0, 1e30]
OTHERS = [None, True, False, (), (1,), (1, 1), (1, 5), (3, 2), (2, 1, 3)]
LEFT_ALONE = {"verbose", "max_time", "max_iter", "random_state"}


@st.composite
def tables(draw, n_rows, n_columns, dtype=np.float64):
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    pattern = PATTERNS[draw(st.sampled_from(list(PATTERNS)))]
    X = pattern(rng.standard_normal((n_rows, n_columns)), rng) * draw(SCALES)
    if np.dtype(dtype).kind == "f":
        return X.clip(-1e30, 1e30).astype(dtype)
    return np.abs(X).clip(0, 127).astype(dtype)


def parameters(case):
    """Up to four of them, each at an edge of its rule or at one of its named options."""
    choices = []
    for name, rule in case.estimator._all_rules().items():
        words = re.findall(r"'(\w+)'", rule.wording)
        values = filter(rule.accepts, [*words, *NUMBERS, *OTHERS])
        choices += [(name, value) for value in values if name not in LEFT_ALONE]
    return st.lists(st.sampled_from(choices), max_size=4).map(dict)


@contextmanager
def plain_refusals():
    """Allows the errors that are raised on purpose, but none from the depths of NumPy or SciPy."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        deliberate = frame.filename.endswith((".pyx", ".pxd")) or frame.line.startswith("raise")
        if not deliberate or {"numpy", "scipy"} & {*Path(frame.filename).parts}:
            raise


def matchable(model, rows):
    """A row of zeros has no direction, so under the cosine it has no answer."""
    return rows.any(axis=1) if getattr(model, "metric", None) == "cosine" else slice(None)


@pytest.mark.filterwarnings("ignore:batch_size is larger")
@every_model()
@settings(max_examples=settings().max_examples // 2)
@given(data=st.data(), n_rows=SIZES, n_features=SIZES, dtype=DTYPES)
def test_a_fit_is_finite_or_refused(case, data, n_rows, n_features, dtype):
    X = data.draw(tables(n_rows, n_features, dtype))
    unseen = data.draw(tables(3, n_features, dtype))
    if case.values == "binary":
        X, unseen = (X > 0).astype(dtype), (unseen > 0).astype(dtype)
    if case.kind == "regressor":
        y = data.draw(tables(n_rows, 1))[:, 0]
    else:
        y = np.arange(n_rows) % data.draw(st.sampled_from([2, 1, 3]))
    model = case.make(**case.known(max_iter=4), **data.draw(parameters(case)))
    streams = hasattr(model, "partial_fit") and data.draw(st.booleans())

    with plain_refusals():
        if streams:
            case.partial_fit(model, X, y)
            case.partial_fit(model, unseen, np.resize(y, 3))
        else:
            model.fit(X, y)
    if model.__sklearn_is_fitted__():
        for method in output_methods(model):
            for rows in X, unseen:
                with plain_refusals():
                    assert np.isfinite(method(rows)[matchable(model, rows)]).all()


@pytest.mark.parametrize("standardize", [True, False])
def test_outputs_beyond_float32_are_refused(standardize):
    X = np.arange(8, dtype=np.float32)[:, None]
    model = fastnn.MLPRegressor(hidden_layer_sizes=(), solver="lm", standardize=standardize)
    model.fit(X, 1000 * X[:, 0])
    with pytest.raises(ValueError, match=r"too large for.* float32"):
        model.predict(1e37 * X)


@every_model("binarize")
def test_a_bool_is_not_taken_for_a_number(case):
    with pytest.raises(ValueError, match="'binarize' parameter"):
        case.fitted(binarize=True)
