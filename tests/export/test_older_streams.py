"""Streams that release 0.1.0 began, and pickled after 1, 40 and 300 rows."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import fastnn
from tests.every_model.models import CASES, answer

SAVED = pickle.loads((Path(__file__).parent / "saved" / "streams_0.1.0.pickle").read_bytes())


@pytest.mark.parametrize("name", SAVED["models"])
def test_a_half_learnt_stream_gives_the_same_answers_and_trains_on(name, tmp_path):
    X, y, (model, expected) = SAVED["X"], SAVED["y"], SAVED["models"][name]
    fastnn.save(model, tmp_path / "model")
    model = fastnn.load(tmp_path / "model")
    np.testing.assert_allclose(answer(model, X[:6]), expected, rtol=1e-9, atol=1e-12)
    for rows in np.arange(len(X)).reshape(-1, 20).tolist() * 2:
        model.partial_fit(X[rows], y[rows])
    case = next(case for case in CASES if case.estimator is type(model))
    assert case.quality(model, X, y) > 0.9
