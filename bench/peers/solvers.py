"""Whole-batch training in NumPy and JAX."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.metrics import r2_score

from bench.case import Trial
from bench.peers.mlp import jax_network


def cholesky_solve(matrix, vector):
    """Half the arithmetic of NumPy's LU, but on SciPy's own BLAS threads, so either may win."""
    factor = cho_factor(matrix, overwrite_a=True, check_finite=False)
    return cho_solve(factor, vector, check_finite=False)


def numpy_lm(solve, n_hidden, steps, X, y):
    """Levenberg-Marquardt for one tanh layer, with an analytic Jacobian filled in place."""
    inputs, split = np.hstack([X, np.ones((len(X), 1))]), (X.shape[1] + 1) * n_hidden
    J = np.ones((split + n_hidden + 1, len(X)))
    columns = np.ascontiguousarray(inputs.T)

    def forward(w):
        hidden = np.tanh(w[:split].reshape(-1, n_hidden).T @ columns)
        return hidden, w[split:-1] @ hidden + w[-1] - y

    def run():
        w, mu = np.random.default_rng(0).uniform(-0.5, 0.5, len(J)), 1e-3
        hidden, errors = forward(w)
        for _ in range(steps):
            deltas = (1 - hidden * hidden) * w[split:-1, None]
            np.multiply(columns[:, None], deltas, out=J[:split].reshape(-1, n_hidden, len(X)))
            J[split:-1] = hidden
            matrix, gradient = J @ J.T, J @ errors
            while True:
                trial = w - solve(matrix + mu * np.eye(len(w)), gradient)
                new_hidden, new_errors = forward(trial)
                if new_errors @ new_errors < errors @ errors:
                    break
                mu *= 10
            w, hidden, errors, mu = trial, new_hidden, new_errors, mu / 10
        return errors

    return Trial(run, lambda errors: r2_score(y, y + errors))


def jax_rprop(sizes, epochs, X, y):
    """All epochs in one jitted `lax.scan`."""
    import jax
    import optax

    start, potentials = jax_network(sizes, jax.numpy.tanh)
    optimiser = optax.rprop(0.1)
    inputs, targets = jax.numpy.asarray(X), jax.nn.one_hot(y, sizes[-1])

    @jax.jit
    def train(layers, inputs, targets):
        def loss(layers):
            return optax.softmax_cross_entropy(potentials(layers, inputs), targets).mean()

        def epoch(carry, _):
            value, gradient = jax.value_and_grad(loss)(carry[0])
            updates, state = optimiser.update(gradient, carry[1])
            return (optax.apply_updates(carry[0], updates), state), value

        return jax.lax.scan(epoch, (layers, optimiser.init(layers)), length=epochs)

    return Trial(
        lambda: jax.block_until_ready(train(start, inputs, targets))[0][0],
        lambda layers: float((potentials(layers, inputs).argmax(1) == y).mean()),
    )
