"""The pass that ends a map's fit, and readings of rows that lie very far away."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import SOM
from fastnn.prototypes import unit_spreads


@pytest.mark.parametrize("n_rows", [300, 6000])
def test_one_search_gives_the_labels_and_spreads_of_two(n_rows, monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(n_rows, 3)), rng.integers(0, 9, n_rows)
    with monkeypatch.context() as patch:
        patch.delattr("fastnn.prototypes.quantizer.winners_of")  # the second search
        shared = SOM((3, 4), random_state=0).fit(X, sample_weight=weights)
    monkeypatch.setattr(unit_spreads, "SHARED_SEARCH", 0)
    apart = SOM((3, 4), random_state=0).fit(X, sample_weight=weights)
    assert_array_equal(shared.labels_, apart.labels_)
    assert_array_equal(shared.score_samples(X), apart.score_samples(X))


def test_a_fill_value_does_not_widen_the_spreads():
    X = np.random.default_rng(0).normal(size=(500, 4))
    X[0, 0] = 9.97e36
    som = SOM(random_state=0).fit(X)
    scores = som.score_samples(X)
    assert -1.2 < np.median(scores) < -0.8
    assert scores[0] < -1e30
    assert_array_equal(som.labels_, som.predict(X))


@pytest.mark.parametrize(("dtype", "far"), [(np.float32, 1e30), (np.float64, 1e200)])
def test_memberships_of_a_very_far_row_sum_to_one(dtype, far):
    som = SOM((3, 4)).fit(np.random.default_rng(0).normal(size=(100, 3)).astype(dtype))
    assert_allclose(som.memberships(np.full((1, 3), far, dtype)).sum(), 1, rtol=1e-5)
