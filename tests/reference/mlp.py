"""A layer is a matrix with a row per input and a last row of biases."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit, huber, softmax, xlogy

CURVES = {
    "identity": (lambda x: x, np.ones_like),
    "relu": (lambda x: np.maximum(x, 0), lambda x: 1.0 * (x > 0)),
    "logistic": (expit, lambda x: expit(x) * expit(-x)),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "softsign": (lambda x: x / (1 + abs(x)), lambda x: (1 + abs(x)) ** -2),
    "saturating": (lambda x: np.clip(x, 0, 1), lambda x: 1.0 * ((x > 0) & (x < 1))),
    "gaussian": (lambda x: np.exp(-x * x), lambda x: -2 * x * np.exp(-x * x)),
    "wavelet": (
        lambda x: (1 - x * x) * np.exp(-x * x / 2),
        lambda x: (x**3 - 3 * x) * np.exp(-x * x / 2),
    ),
    "exp": (np.exp, np.exp),
    "softmax": (lambda x: softmax(x, axis=1), None),
}


def with_ones(x):
    return np.hstack([x, np.ones((len(x), 1))])


@dataclass
class Net:
    sizes: tuple
    activations: tuple
    steepness: float
    loss: str
    parameter: float = 0  # Huber's threshold, or the quantile

    def layers(self, w):
        cuts = np.cumsum([(a + 1) * b for a, b in pairwise(self.sizes)])[:-1]
        return [m.reshape(-1, n) for m, n in zip(np.split(w, cuts), self.sizes[1:], strict=True)]

    def is_weight(self):
        return np.concatenate([np.arange((a + 1) * b) < a * b for a, b in pairwise(self.sizes)])

    def gain(self, depth):
        return 1 if self.activations[depth] in ("identity", "exp") else self.steepness

    def forward(self, w, X):
        """Each layer's steepened potentials, and the inputs followed by each layer's outputs."""
        potentials, values = [], [X]
        for depth, matrix in enumerate(self.layers(w)):
            potentials.append(self.gain(depth) * with_ones(values[-1]) @ matrix)
            values.append(CURVES[self.activations[depth]][0](potentials[-1]))
        return potentials, values

    def row_losses(self, w, X, T):
        y = self.forward(w, X)[1][-1]
        if self.loss == "squared_error":
            return 0.5 * ((y - T) ** 2).sum(axis=1)
        if self.loss == "absolute_error":
            return abs(y - T).sum(axis=1)
        if self.loss == "quantile":
            return np.maximum(self.parameter * (T - y), (1 - self.parameter) * (y - T)).sum(axis=1)
        if self.loss == "huber":
            return huber(self.parameter, y - T).sum(axis=1)
        if self.loss == "poisson":
            return (xlogy(T, T / y) - T + y).sum(axis=1)
        other = 0 if self.activations[-1] == "softmax" else xlogy(1 - T, 1 - y)
        return -(xlogy(T, y) + other).sum(axis=1)

    def value(self, w, X, T, weights, alpha):
        penalty = alpha / 2 * (w**2)[self.is_weight()].sum()
        return (weights @ self.row_losses(w, X, T) + penalty) / weights.sum()

    def gradient(self, w, X, T, weights, alpha):
        potentials, values = self.forward(w, X)
        y, delta = values[-1], (values[-1] - T) * weights[:, None]
        if self.loss == "squared_error" and self.activations[-1] == "softmax":
            delta = y * (delta - (delta * y).sum(axis=1, keepdims=True))
        elif self.loss == "squared_error":
            delta *= CURVES[self.activations[-1]][1](potentials[-1])
        parts = []
        for depth, matrix in reversed(list(enumerate(self.layers(w)))):
            delta = delta * self.gain(depth)
            parts.insert(0, (with_ones(values[depth]).T @ delta).ravel())
            if depth:
                slope = CURVES[self.activations[depth - 1]][1](potentials[depth - 1])
                delta = delta @ matrix[:-1].T * slope
        return (np.concatenate(parts) + alpha * w * self.is_weight()) / weights.sum()


def momentum_steps(w, gradients, rate, momentum, nesterov):
    """`gradients` has a function of the weights for each step."""
    velocity = 0
    for gradient in gradients:
        g = gradient(w)
        velocity = momentum * velocity - rate * g
        w = w + (momentum * velocity - rate * g if nesterov else velocity)
    return w


def adam_steps(w, gradients, rate, beta_1, beta_2, epsilon):
    m = v = 0
    for t, gradient in enumerate(gradients, 1):
        g = gradient(w)
        m, v = beta_1 * m + (1 - beta_1) * g, beta_2 * v + (1 - beta_2) * g * g
        w = w - rate * np.sqrt(1 - beta_2**t) / (1 - beta_1**t) * m / (np.sqrt(v) + epsilon)
    return w


def central_differences(function, w, step=1e-6):
    """The derivative along each element of w, in the first axis."""
    return np.array(
        [(function(w + h) - function(w - h)) / (2 * step) for h in step * np.eye(len(w))]
    )


def table_inputs(positions, starts, n_ramped, trend, shift):
    """The inputs that a lookup layer stands for: a trend, ramps and a flag, or else flags alone."""
    blocks = []
    for feature, (start, stop) in enumerate(pairwise(starts)):
        at, last = positions[:, feature, None], stop - start - 1
        if feature < n_ramped:
            line = np.interp(at, np.arange(last), trend[start : stop - 1])
            values = np.hstack([line, np.clip(at - np.arange(last - 1), 0, 1)])
        else:
            values = at == np.arange(last)
        blocks += [np.where(at == last, shift[start : stop - 1], values), at == last]
    return np.hstack(blocks)
