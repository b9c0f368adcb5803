"""Learning a Boltzmann machine's weights and thresholds from its states.

Units are measured from their means while learning. A weight then has little effect on how often a
unit is on, so the search is well conditioned, and a constant unit gets next to no weights.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import optimize, sparse, special

from .._core.conversion import as_matrix
from .._core.finite import refuse_non_finite
from .._core.memory import require_memory
from .._core.threads import single_threaded_blas
from .._core.types import Array, Data, Matrix
from .partition import binary_states, softplus

MOST_EXACT = 14  # units whose states can all be listed at every step
# Each is 1 / variance of a Gaussian prior on the weights: from a deviation of 0.03 to one of 8.
PENALTIES = 4.0 ** np.arange(5, -4, -1)
BIAS_PENALTY = 0.02  # leaves a constant unit less than one row's chance of its other value
HELD_OUT = 5  # one row in so many chooses the penalty
FEW_ROWS, FEW_ROWS_PENALTY = 20, 1.0  # too few to choose one, and the one that they get
# Of the gradient, in standard errors of the parameters: to compare penalties, and for the answer.
ROUGH, FINE = 0.05, 0.002
MOST_STEPS = 500
BLOCK = 2**16  # values of X at a time, which stay in the cache

# From weights and biases to the loss summed over rows, and its gradient in each weight and bias.
Loss = Callable[[Array, Array], tuple[float, Array, Array]]


def learn_weights(X: Data) -> tuple[Array, Array]:
    """The weights and thresholds."""
    X = _as_bits(X)
    n_rows, n = X.shape
    require_memory(200.0 * n * n, f"Learning {n * n:,} weights", "Use fewer units, or an RBM.")
    means = (np.asarray(X.sum(axis=0)).ravel()) / n_rows
    loss_on = _likelihood if n <= MOST_EXACT else _pseudo_likelihood
    smoothed = (means * n_rows + 0.5) / (n_rows + 1)
    best, penalty = (np.zeros((n, n)), special.logit(smoothed)), FEW_ROWS_PENALTY
    variances = smoothed * (1 - smoothed)
    with single_threaded_blas():
        if n_rows > FEW_ROWS:
            held = np.random.default_rng(0).permutation(n_rows) % HELD_OUT == 0
            training, validation = loss_on(X[~held], means), loss_on(X[held], means)
            least = np.inf
            for each in PENALTIES:
                found = _minimise(training, best, each, variances, n_rows, ROUGH)
                if (loss := validation(*found)[0]) > least:
                    break
                least, best, penalty = loss, found, each
        weights, biases = _minimise(loss_on(X, means), best, penalty, variances, n_rows, FINE)
        return weights, weights @ means - biases


def _as_bits(X: Data) -> Matrix:
    X = as_matrix(X, accept_sparse=True, convert=False)
    values = X.data if sparse.issparse(X) else X
    n_ones, spins = np.count_nonzero(values == 1), np.count_nonzero(values == -1)
    if n_ones < np.count_nonzero(values) and n_ones + spins < X.shape[0] * X.shape[1]:
        if not np.isfinite(values).all():
            refuse_non_finite(values)
        raise ValueError("X must hold only 0 and 1, or only -1 and 1.")
    return sparse.csr_array(X > 0) if sparse.issparse(X) else np.ascontiguousarray(X > 0)


def _centred_blocks(X: Matrix, means: Array) -> Iterator[Array]:
    step = max(BLOCK // len(means), len(means))  # each block also adds to every weight's gradient
    for start in range(0, X.shape[0], step):
        block = X[start : start + step]
        yield (block.toarray() if sparse.issparse(block) else block) - means


def _likelihood(X: Matrix, means: Array) -> Loss:
    """The negative log-likelihood, whose gradient is the machine's moments less the data's."""
    n_rows, n = X.shape
    states, sums, products = binary_states(n, 0, 2**n) - means, np.zeros(n), np.zeros((n, n))
    for block in _centred_blocks(X, means):
        sums += block.sum(axis=0)
        products += block.T @ block

    def loss(weights: Array, biases: Array) -> tuple[float, Array, Array]:
        logs = np.einsum("ij,ij->i", states @ weights, states) / 2 + states @ biases
        odds = np.exp(logs - logs.max())
        log_z, counts = logs.max() + np.log(odds.sum()), odds * (n_rows / odds.sum())
        value = n_rows * log_z - (products * weights).sum() / 2 - sums @ biases
        return value, states.T * counts @ states - products, counts @ states - sums

    return loss


def _pseudo_likelihood(X: Matrix, means: Array) -> Loss:
    """The cross-entropy of each unit, as predicted from the others."""

    def loss(weights: Array, biases: Array) -> tuple[float, Array, Array]:
        value, of_weights, of_biases = 0.0, np.zeros_like(weights), np.zeros_like(biases)
        for block in _centred_blocks(X, means):
            potentials, bits = block @ weights + biases, block + means
            normalisers = softplus(potentials)
            value += normalisers.sum() - np.vdot(bits, potentials)
            errors = np.exp(potentials - normalisers) - bits
            of_weights += block.T @ errors
            of_biases += errors.sum(axis=0)
        return value, of_weights + of_weights.T, of_biases

    return loss


def _minimise(
    loss: Loss,
    start: tuple[Array, Array],
    penalty: float,
    variances: Array,
    n_rows: int,
    tolerance: float,
) -> tuple[Array, Array]:
    """L-BFGS on each pair's weight and each bias, in units of their standard errors."""
    n = len(variances)
    pairs = np.triu_indices(n, 1)
    penalties = np.r_[np.full(len(pairs[0]), penalty), np.full(n, BIAS_PENALTY)]
    scales = (n_rows * np.r_[np.outer(variances, variances)[pairs], variances] + penalties) ** -0.5

    def unpacked(values: Array) -> tuple[Array, Array]:
        upper = np.zeros((n, n))
        upper[pairs] = values[:-n]
        return upper + upper.T, values[-n:]

    def objective(scaled: Array) -> tuple[float, Array]:
        values = scaled * scales
        value, of_weights, of_biases = loss(*unpacked(values))
        gradient = np.r_[of_weights[pairs], of_biases] + penalties * values
        return value + penalties @ values**2 / 2, gradient * scales

    first = np.r_[start[0][pairs], start[1]] / scales
    options = {"gtol": tolerance, "ftol": 1e-12, "maxiter": MOST_STEPS}
    found = optimize.minimize(objective, first, jac=True, method="L-BFGS-B", options=options)
    return unpacked(found.x * scales)
