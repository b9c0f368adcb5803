import numpy as np
import pytest

from fastnn._core._kernels.rows import Rows, all_finite


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("width", [1, 3, 8, 17, 33])
def test_all_finite_sees_every_element_and_no_other(isa, dtype, width, bad):
    wider = np.full((3, width + 1), bad, dtype)
    wider[:, :width] = np.finfo(dtype).max
    for X in (wider[:, :width].copy(), wider[:, :width]):
        assert all_finite(X)
        for index in np.ndindex(X.shape):
            X[index] = bad
            assert not all_finite(X)
            X[index] = 0


def test_shuffling_is_uniform_and_depends_on_seed_and_epoch_alone():
    rows, orders = Rows(np.zeros((9, 1)), selection=np.array([1, 4, 8])), []
    for epoch in range(6000):
        rows.shuffle(7, epoch)
        orders.append(tuple(rows.order))
    found, counts = np.unique(orders, axis=0, return_counts=True)
    assert (np.sort(found) == [1, 4, 8]).all()
    np.testing.assert_allclose(counts, [1000] * 6, atol=120)
    rows.shuffle(7, 3)
    assert tuple(rows.order) == orders[3]
