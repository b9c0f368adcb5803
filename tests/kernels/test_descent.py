from functools import partial

import numpy as np
import pytest

from fastnn._core.threads import ALONE, team_for
from fastnn.feedforward._kernels.descent import Descent
from tests.kernels.problems import problem
from tests.reference.mlp import adam_steps, momentum_steps

# Sizes, rows, batch and sparsity that reach each way of taking a step.
SHAPES = {
    "one row": ((21, 17, 3), 9, 1, False),
    "one wide row": ((5, 131, 70, 1), 5, 1, False),
    "a few rows": ((7, 33, 9, 2), 10, 3, False),
    "one tape": ((20, 32, 31, 4), 97, 32, False),
    "bands": ((403, 70, 5), 65, 32, False),
    "packed deltas": ((150, 210, 130, 3), 301, 150, False),
    "row blocks": ((33, 50, 5), 901, 400, False),
    "sparse": ((45, 19, 3), 50, 20, True),
    "sparse row": ((45, 19, 3), 5, 1, True),
}


def step_gradients(p, batch, alpha):
    def gradient(rows, w):
        share = p.weights[rows].mean() / p.weights.mean()
        return share * p.net.gradient(w, p.X[rows], p.T[rows], p.weights[rows], alpha)

    return [partial(gradient, slice(i, i + batch)) for i in range(0, len(p.X), batch)]


def descend(p, batch, team=ALONE, adam=False, **constants):
    state = [p.network.new_vector(), *([p.network.new_vector(), np.ones(2)] if adam else [])]
    descent = Descent(p.network, p.rows, team, batch, *state)
    sums = descent.run(0, len(p.rows), mean_weight=p.weights.mean(), **constants)
    return p.network.compact(p.network.params), sums


@pytest.mark.parametrize(("nesterov", "alpha"), [(0, 0), (0, 0.1), (1, 0), (1, 0.1)])
@pytest.mark.parametrize("shape", SHAPES)
def test_momentum(isa, dtype, close, shape, nesterov, alpha):
    sizes, n_rows, batch, csr = SHAPES[shape]
    p = problem(sizes, n_rows, dtype, csr=csr)
    w, _ = descend(p, batch, rate=0.05, alpha=alpha, momentum=0.8, nesterov=nesterov)
    close(w, momentum_steps(p.w, step_gradients(p, batch, alpha), 0.05, 0.8, nesterov))


@pytest.mark.parametrize("shape", SHAPES)
def test_adam(isa, dtype, close, shape):
    sizes, n_rows, batch, csr = SHAPES[shape]
    p = problem(sizes, n_rows, dtype, csr=csr)
    w, _ = descend(
        p, batch, adam=True, rate=0.01, alpha=0.1, momentum=0.9, beta_2=0.99, epsilon=1e-3
    )
    expected = adam_steps(p.w, step_gradients(p, batch, 0.1), 0.01, 0.9, 0.99, 1e-3)
    close(w - p.w, expected - p.w, slack=100)  # float32 steps are good to one part in a thousand


@pytest.mark.parametrize("shape", SHAPES)
def test_reported_loss_and_penalty(dtype, close, shape):
    sizes, n_rows, batch, csr = SHAPES[shape]
    p = problem(sizes, n_rows, dtype, csr=csr)
    _, (loss, penalty) = descend(p, batch, rate=0, alpha=0.1, momentum=0)
    close(loss, p.weights @ p.net.row_losses(p.w, p.X, p.T) / p.weights.mean())
    per_batch = 0.05 * (p.w**2)[p.net.is_weight()].sum() / p.weights.mean()
    close(penalty, per_batch * -(-n_rows // batch))


@pytest.mark.parametrize("shape", SHAPES)
def test_any_thread_count_gives_the_same_bits(dtype, shape):
    sizes, n_rows, batch, csr = SHAPES[shape]
    results = []
    for n_threads in (1, 2, 5):
        with team_for(n_threads, np.inf) as team:
            p = problem(sizes, n_rows, dtype, csr=csr)
            results.append(descend(p, batch, team, rate=0.05, alpha=0.1, momentum=0.8))
    for w, sums in results[1:]:
        np.testing.assert_array_equal(w, results[0][0])
        assert sums == results[0][1]


def test_a_batch_too_long_for_one_slice():
    p = problem((300, 600, 3), 16_000, np.float32)
    w, _ = descend(p, 16_000, rate=0.5, alpha=0.1, momentum=0)
    expected = -0.5 * p.net.gradient(p.w, p.X, p.T, p.weights, 0.1)
    np.testing.assert_allclose(w - p.w, expected, atol=1e-6)


def test_denormals_work_again_afterwards():
    descend(problem((3, 3, 3), 5, np.float32), 1, rate=0.1, alpha=0, momentum=0.5)
    assert (np.float32(1e-38) / np.float32(10)).view(np.uint32) > 0
