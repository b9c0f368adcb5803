import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn._core._kernels import simd
from fastnn._core.threads import ALONE
from fastnn.feedforward._kernels import inference
from fastnn.feedforward._kernels.gradient import Gradient
from tests.kernels.problems import HIDDEN, OUTPUTS, problem
from tests.reference.mlp import central_differences

ALPHA = 0.3


def kernel_gradient(p):
    out, total = p.network.new_vector(), p.weights.sum()
    terms = Gradient(p.network, p.rows, ALONE, len(p.rows))(1 / total, ALPHA / total, out)
    # Solvers rely on zero padding.
    np.testing.assert_array_equal(out, p.network.expand(p.network.compact(out)))
    return sum(terms), p.network.compact(out)


def check_against_reference(p, close):
    values = p.net.forward(p.w, p.X)[1]
    for depth, expected in enumerate(values[1:]):
        close(inference.layer_values(p.network, p.rows, ALONE, depth) + 1, expected + 1)
    outputs = inference.layer_values(p.network, p.rows, ALONE)
    np.testing.assert_array_equal(inference.winners(p.network, p.rows, ALONE), outputs.argmax(1))
    loss = inference.summed_loss(p.network, p.rows, ALONE)[0]
    close(loss + 1, p.weights @ p.net.row_losses(p.w, p.X, p.T) + 1)
    value, gradient = kernel_gradient(p)
    close(value, p.net.value(p.w, p.X, p.T, p.weights, ALPHA))
    close(gradient, p.net.gradient(p.w, p.X, p.T, p.weights, ALPHA))


@pytest.mark.parametrize("output", OUTPUTS, ids="-".join)
@pytest.mark.parametrize("hidden", HIDDEN)
def test_gradient_matches_finite_differences(hidden, output):
    p = problem((3, 5, 4, 3), 7, np.float64, hidden, output, steepness=1.7)

    def value(w):
        p.network.params[:] = p.network.expand(w)
        return kernel_gradient(p)[0]

    gradient = kernel_gradient(p)[1]
    np.testing.assert_allclose(gradient, central_differences(value, p.w), atol=1e-7, rtol=1e-6)


@pytest.mark.parametrize(
    ("hidden", "output"),
    [(name, OUTPUTS[0]) for name in HIDDEN] + [("tanh", output) for output in OUTPUTS],
)
def test_every_activation_and_loss(isa, dtype, close, hidden, output):
    check_against_reference(problem((5, 19, 11), 23, dtype, hidden, output, 0.8), close)


@pytest.mark.parametrize("csr", [False, True])
def test_every_small_size(isa, dtype, close, csr):
    for n in [*range(1, 20), 31, 32, 33, 63, 64, 65, 127, 129]:
        check_against_reference(problem((n, n, n), n, dtype, csr=csr), close)
    check_against_reference(problem((701, 333, 3), 517, dtype, csr=csr), close)


@given(
    sizes=st.lists(st.integers(1, 90), min_size=2, max_size=5),
    n_rows=st.integers(1, 300),
    output=st.sampled_from(OUTPUTS[:4]),
    csr=st.booleans(),
)
def test_any_shape(isa, dtype, close, sizes, n_rows, output, csr):
    check_against_reference(
        problem(tuple(sizes), n_rows, dtype, "softsign", output, csr=csr), close
    )


@pytest.mark.parametrize("csr", [False, True])
@pytest.mark.parametrize("output", OUTPUTS[:4], ids="-".join)
def test_input_slopes(isa, dtype, close, output, csr):
    p = problem((19, 7, 35, 3), 60, dtype, "wavelet", output, 1.3, csr)
    expected = central_differences(lambda h: p.net.forward(p.w, p.X + h)[1][-1], np.zeros(19))
    for unit in range(3):
        slopes = inference.input_slopes(p.network, p.rows, ALONE, unit)
        close(slopes, expected[:, :, unit].T, slack=1 if dtype == np.float32 else 1e5)


def test_a_pickled_network_moves_between_instruction_sets(isa, dtype, close):
    p = problem((9, 37, 5), 11, dtype)
    before, pickled = inference.layer_values(p.network, p.rows, ALONE), pickle.dumps(p.network)
    simd.select_isa("baseline")
    close(inference.layer_values(pickle.loads(pickled), p.rows, ALONE), before)
