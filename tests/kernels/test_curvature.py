import numpy as np
import pytest

from fastnn._core.threads import ALONE, team_for
from fastnn.feedforward._kernels.hessian import hessian
from fastnn.feedforward._kernels.jacobian import GaussNewton
from fastnn.feedforward._kernels.perturbation import perturb
from tests.kernels.problems import HIDDEN, OUTPUTS, problem
from tests.reference import solvers
from tests.reference.mlp import central_differences

PAIRS = [(name, OUTPUTS[0]) for name in HIDDEN] + [("tanh", output) for output in OUTPUTS]
SHAPES = [(1, 1), (3, 1, 1), (2, 19, 3), (17, 3, 9, 2), (6, 45, 2)]


def finite_hessian(p):
    return p.weights.sum() * central_differences(
        lambda w: p.net.gradient(w, p.X, p.T, p.weights, 0), p.w
    )


def finite_gauss_newton(p):
    J = central_differences(lambda w: p.net.forward(w, p.X)[1][-1], p.w)
    y, weights = p.net.forward(p.w, p.X)[1][-1], p.weights[:, None]
    if p.net.loss != "squared_error":  # the Fisher information of the outputs
        weights = weights / (y * (1 - y) if p.net.activations[-1] == "logistic" else y)
    return (J * weights).reshape(len(J), -1) @ J.reshape(len(J), -1).T


def check(p, close):
    slack = 1 if p.network.dtype == np.float32 else 1e5
    exact = finite_hessian(p)
    close(np.tril(hessian(p.network, p.rows, ALONE)), np.tril(exact), slack)
    close(hessian(p.network, p.rows, ALONE, diagonal=True), np.diag(exact), slack)
    close(np.tril(GaussNewton(p.network, p.rows, ALONE)()), np.tril(finite_gauss_newton(p)), slack)


@pytest.mark.parametrize(("hidden", "output"), PAIRS)
def test_every_activation_and_loss(isa, dtype, close, hidden, output):
    check(problem((2, 4, 3, 3), 9, dtype, hidden, output, steepness=1.3), close)


@pytest.mark.parametrize("csr", [False, True])
@pytest.mark.parametrize("sizes", SHAPES, ids=str)
def test_odd_shapes(isa, dtype, close, sizes, csr):
    check(problem(sizes, 101, dtype, output=("tanh", "squared_error"), csr=csr), close)


@pytest.mark.parametrize("sizes", [(3, 5, 2), (6, 45, 2)])
def test_any_thread_count_gives_the_same_bits(dtype, close, sizes):
    p, results = problem(sizes, 1203, dtype), []
    for n_threads in (1, 3):
        with team_for(n_threads, np.inf) as team:
            matrices = GaussNewton(p.network, p.rows, team)(), hessian(p.network, p.rows, team)
            results.append(np.tril(matrices))
    np.testing.assert_array_equal(*results)
    if sizes[1] == 5:
        close(results[0][0], np.tril(finite_gauss_newton(p)), 1 if dtype == np.float32 else 1e5)


@pytest.mark.parametrize("csr", [False, True])
@pytest.mark.parametrize("hidden", ["tanh", "wavelet"])
def test_perturbation(isa, dtype, close, hidden, csr):
    p = problem((3, 19, 4, 3), 11, dtype, hidden, csr=csr)
    chosen = np.random.default_rng(0).permutation(len(p.w))
    perturb(p.network, p.rows, 0, 11, chosen, 0.2, 0.05, 0.3, p.weights.mean())
    expected = solvers.perturb(
        lambda w: p.net.value(w, p.X, p.T, p.weights, 0.3), p.w, chosen, 0.2, 0.05
    )
    close(p.network.compact(p.network.params), expected, 100)
