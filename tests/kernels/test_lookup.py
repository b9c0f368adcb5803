"""The lookup layer, the robust losses, dropout and weight decay, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastnn._core._kernels.rows import Rows
from fastnn._core.threads import ALONE
from fastnn.feedforward._kernels import inference
from fastnn.feedforward._kernels.descent import Descent
from fastnn.feedforward._kernels.gradient import Gradient
from fastnn.feedforward._kernels.lookup_layer import rescale_inputs, squared_norms
from fastnn.feedforward._kernels.network import Network
from fastnn.feedforward._kernels.positions import count_positions, locate
from tests.reference.mlp import CURVES, Net, central_differences, table_inputs, with_ones

SIZES, N_RAMPED = [2, 5, 18, 3, 7, 4, 6, 2, 30], 7
STARTS = np.cumsum([0, *SIZES], dtype=np.int32)


def table_problem(width, dtype, seed=0):
    """A network, its twin, their weights, and the same rows as positions and as dense inputs."""
    rng, n_inputs = np.random.default_rng(seed), STARTS[-1]
    positions = rng.integers(SIZES, size=(130, len(SIZES))).astype(np.float32)
    between = (positions < np.subtract(SIZES, 2)) & (np.arange(len(SIZES)) < N_RAMPED)
    positions += between * rng.integers(8, size=positions.shape) / 8
    trend, shift, scale = rng.uniform(0.2, 1, (3, n_inputs)).astype(dtype)
    shift[STARTS[1:] - 1] = 0
    twin = Net((n_inputs, width, 5, 3), ("relu", "tanh", "softmax"), 1, "log_loss")
    network = Network(twin.sizes, twin.activations, 1, twin.loss, dtype)
    network.set_lookup(STARTS, N_RAMPED, trend)
    weights = rng.normal(0, 0.3, network.n_weights).astype(dtype)
    network.assign(weights)
    network.set_scaling(shift, scale)
    dense = (table_inputs(positions, STARTS, N_RAMPED, trend, shift) - shift) * scale
    return network, twin, weights.astype(float), positions, dense


@pytest.mark.parametrize("width", [3, 20, 40, 70])
def test_outputs_and_gradient(isa, dtype, close, width):
    network, twin, weights, positions, dense = table_problem(width, dtype)
    close(
        inference.layer_values(network, Rows(positions), ALONE), twin.forward(weights, dense)[1][-1]
    )
    labels, gradient = np.arange(130, dtype=np.int32) % 3, network.new_vector()
    Gradient(network, Rows(positions, labels, np.zeros((1, 3), dtype)), ALONE, 130)(
        1 / 130, 0, gradient
    )
    close(
        network.compact(gradient), twin.gradient(weights, dense, np.eye(3)[labels], np.ones(130), 0)
    )


def test_rescaling_keeps_the_function(isa, dtype, close):
    network, twin, weights, positions, dense = table_problem(70, dtype)
    first = twin.layers(weights)[0][:-1]
    close(squared_norms(network)[0], (first**2).sum(axis=1))
    levels = (np.eye(30)[:29] - network.shift[-30:]) * network.scale[-30:] @ first[-30:]
    close(squared_norms(network)[1, -30:-1], (levels**2).sum(axis=1))
    rescale_inputs(network, np.linspace(0.5, 3, len(first), dtype=dtype))
    network.refresh()
    close(
        inference.layer_values(network, Rows(positions), ALONE), twin.forward(weights, dense)[1][-1]
    )


def test_an_ensemble_averages_potentials(isa, dtype, close):
    network, twin, weights, positions, dense = table_problem(20, dtype)
    other = network.copy()
    other.assign(-weights)
    other.refresh()
    mean = np.mean([twin.forward(w, dense)[0][-1] for w in (weights, -weights)], axis=0)
    close(inference.Ensemble([network, other])(Rows(positions), ALONE), CURVES["softmax"][0](mean))


@pytest.mark.parametrize("n_knots", [1, 2, 3, 17])
def test_positions(dtype, n_knots):
    rng = np.random.default_rng(0)
    knots = np.sort(rng.normal(size=n_knots)).astype(dtype).astype(float)
    values = np.r_[2 * rng.normal(size=99), knots, np.inf, -np.inf, np.nan].astype(dtype)
    starts, out = np.array([0, n_knots + 1], np.int32), np.empty((len(values), 1), np.float32)
    locate(np.c_[-values, values], np.array([1]), 0, np.r_[knots, 0], starts, out)
    expected = np.r_[np.interp(values[:-1], knots, np.arange(n_knots)), n_knots]
    assert_allclose(out[:, 0], expected, atol=1e-5)
    counts = np.zeros(n_knots + 1)
    count_positions(out, np.arange(len(out)), starts, counts)
    assert_allclose(counts, np.maximum(1 - abs(out - np.arange(n_knots + 1)), 0).sum(0), atol=1e-4)


def dense_problem(twin, dtype, n_rows):
    rng = np.random.default_rng(0)
    network = Network(twin.sizes, twin.activations, twin.steepness, twin.loss, dtype)
    network.loss_parameter = twin.parameter
    weights = rng.normal(0, 0.5, network.n_weights).astype(dtype)
    network.assign(weights)
    X, T = (rng.normal(size=(n_rows, n)).astype(dtype) for n in (twin.sizes[0], twin.sizes[-1]))
    return network, weights.astype(float), X, T


@pytest.mark.parametrize(
    ("loss", "parameter"), [("absolute_error", 0), ("huber", 0.7), ("quantile", 0.2)]
)
@pytest.mark.parametrize("output", ["identity", "tanh"])
def test_robust_losses(isa, dtype, close, loss, parameter, output):
    twin = Net((3, 4, 19), ("tanh", output), 1, loss, parameter)
    network, weights, X, T = dense_problem(twin, dtype, 11)
    counts, gradient = np.arange(11.0), network.new_vector()
    value = Gradient(network, Rows(X, None, T, counts), ALONE, 11)(1 / 55, 0, gradient)[0]
    close(value, twin.value(weights, X, T, counts, 0))
    expected = central_differences(lambda w: twin.value(w, X, T, counts, 0), weights)
    assert_allclose(network.compact(gradient), expected, atol=1e-5)


def dropout_mask(seed, n_rows, n_units, share):
    """The first hidden layer's: SplitMix64 gives the key, and a 32-bit hash each element's draw."""
    z = (seed + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    rows, units = np.indices((n_rows, n_units), np.uint32)
    h = (
        units * np.uint32(0x85EBCA6B)
        + rows * np.uint32(0x9E3779B9)
        + np.uint32((z ^ z >> 31) % 2**32)
    )
    h = (h ^ h >> 16) * np.uint32(0x21F0AAAD)
    return (h ^ h >> 15) * np.uint32(0x735A2D97) >= share * 2**32


def test_dropout_masks_are_even_and_independent():
    kept = dropout_mask(1, 4000, 50, 0.3)
    assert_allclose(kept.mean(axis=0), 0.7, atol=0.03)
    assert abs(np.corrcoef(kept.T) - np.eye(50)).max() < 0.08


@pytest.mark.parametrize("activation", ["relu", "logistic", "gaussian", "identity"])
@pytest.mark.parametrize("n_rows", [1, 30, 700])
def test_a_step_with_dropout(isa, dtype, close, activation, n_rows):
    twin = Net((4, 21, 2), (activation, "identity"), 1, "squared_error")
    network, weights, X, T = dense_problem(twin, dtype, n_rows)
    descent = Descent(network, Rows(X, None, T), ALONE, n_rows, network.new_vector())
    descent.run(0, n_rows, rate=1, alpha=0, mean_weight=1, momentum=0, dropout=0.3, seed=5)

    (first, second), (curve, slope) = twin.layers(weights), CURVES[activation]
    gains, z = dropout_mask(5, n_rows, 21, 0.3) / 0.7, with_ones(X) @ first
    hidden = with_ones(curve(z) * gains)
    delta = (hidden @ second - T) / n_rows
    below = delta @ second[:-1].T * gains * slope(z)
    gradient = np.r_[(with_ones(X).T @ below).ravel(), (hidden.T @ delta).ravel()]
    close(weights - network.compact(network.params), gradient, slack=10)


def test_weight_decay_is_apart_from_the_gradient(isa, dtype, close):
    twin, results = Net((4, 21, 2), ("relu", "identity"), 1, "squared_error"), []
    for decay in 0, 2:
        network, weights, X, T = dense_problem(twin, dtype, 9)
        moments = network.new_vector(), network.new_vector(), np.ones(2)
        constants = {"alpha": 0, "mean_weight": 1, "momentum": 0.9, "beta_2": 0.9, "epsilon": 1e-8}
        Descent(network, Rows(X, None, T), ALONE, 9, *moments).run(
            0, 9, rate=0.1, weight_decay=decay, **constants
        )
        results.append(network.compact(network.params))
    close(results[0] - results[1], 0.2 * weights * twin.is_weight())
    assert_array_equal(*(each[~twin.is_weight()] for each in results))
