"""The partition function of a restricted Boltzmann machine."""

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from .._core.callers import caller_level
from .._core.threads import single_threaded_blas
from .._core.types import Array
from ._kernels.contrastive import sample

# A layer's states are listed if it is this small, or if that takes no more potentials of the other
# layer than this, which is about a second's work.
SMALL_LAYER, MOST_POTENTIALS = 16, 2**27
BLOCK = 2**16  # potentials at a time, which stay in the cache

N_RUNS = 128
N_STEPS = 2000, 6000, 18000  # each is tried until the standard error of log Z is small
SMALL_ERROR, LARGE_ERROR = 0.1, 0.3  # the second means that ten runs or fewer carry the weight
BASE_STEPS = 50  # of the chains that show how often each visible unit is on
BASE_SMOOTHING = 0.2  # keeps states that those chains missed within reach


class Layers(NamedTuple):
    weights: Array  # of shape (n_visible, n_hidden)
    visible_biases: Array
    hidden_biases: Array


def softplus(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def binary_states(n_units: int, start: int, stop: int) -> Array:
    """The states with these numbers, as rows of 0 and 1."""
    return (np.arange(start, stop)[:, None] >> np.arange(n_units) & 1).astype(float)


def log_partition(weights: Array, visible_biases: Array, chains: Array, seed: int) -> float:
    """log Z. The last row of `weights` has the hidden biases; `chains` are likely hidden states."""
    layers = Layers(weights[:-1], visible_biases, weights[-1])
    small, large = sorted(layers.weights.shape)
    with single_threaded_blas():
        if small <= SMALL_LAYER or large << small <= MOST_POTENTIALS:
            return enumerated(layers)
        return annealed(layers, chains, seed)


def enumerated(layers: Layers) -> float:
    """Sum over the smaller layer's states. The other's units are then independent."""
    weights, own, other = (np.asarray(each, float) for each in layers)
    if len(own) > len(other):
        weights, own, other = np.ascontiguousarray(weights.T), other, own
    count, step, sums = 2 ** len(own), 1 + BLOCK // len(other), []
    for start in range(0, count, step):
        states = binary_states(len(own), start, min(start + step, count))
        logs = states @ own + softplus(states @ weights + other).sum(axis=1)
        sums.append(logs.max() + math.log(np.exp(logs - logs.max()).sum()))
    return float(special.logsumexp(sums))


def annealed(layers: Layers, chains: Array, seed: int) -> float:
    """Annealed importance sampling (Salakhutdinov and Murray), from independent visible units."""
    layers = Layers(*(np.ascontiguousarray(each, np.float32) for each in layers))
    base = _base_biases(layers, chains, seed)
    for n_steps in N_STEPS:
        logs = _log_weights(layers, base, n_steps, seed)
        shares = special.softmax(logs)
        if (error := math.sqrt(N_RUNS) * shares.std()) < SMALL_ERROR:
            break
    if error > LARGE_ERROR:
        warnings.warn(
            "This machine's chains mix so slowly that its log-likelihood may be too high, by the "
            "same amount for every row.",
            ConvergenceWarning,
            stacklevel=caller_level(),
        )
    of_base = softplus(base.astype(float)).sum() + len(layers.hidden_biases) * math.log(2)
    return float(of_base + special.logsumexp(logs) - math.log(N_RUNS))


def _drawn(potentials: Array, seed: int, run: int, step: int) -> Array:
    sample(potentials, seed, run, step)
    return potentials


def _base_biases(layers: Layers, chains: Array, seed: int) -> Array:
    """The log-odds of the visible units under the machine itself, as far as short chains show."""
    weights, visible_biases, hidden_biases = layers
    hidden = np.resize(chains, (N_RUNS, len(hidden_biases))).astype(np.float32)
    # Training's few chains may all lie in one valley, so half of these start at random.
    hidden[N_RUNS // 2 :] = np.random.default_rng(seed).random(hidden[N_RUNS // 2 :].shape) < 0.5
    for step in range(BASE_STEPS):
        visible = _drawn(hidden @ weights.T + visible_biases, seed, 0, 2 * step)
        hidden = _drawn(visible @ weights + hidden_biases, seed, 0, 2 * step + 1)
    on = special.expit(hidden @ weights.T + visible_biases).mean(axis=0)
    return np.asarray(special.logit(BASE_SMOOTHING / 2 + (1 - BASE_SMOOTHING) * on), np.float32)


def _log_weights(layers: Layers, base: Array, n_steps: int, seed: int) -> Array:
    """Of runs through machines that are `beta` parts this one, and the rest the base."""
    weights, visible_biases, hidden_biases = layers
    shift, logs = visible_biases - base, np.zeros(N_RUNS)
    visible = _drawn(np.tile(base, (N_RUNS, 1)), seed, n_steps, 0)
    for step in range(1, n_steps + 1):
        before, beta = (step - 1) / n_steps, step / n_steps
        potentials = visible @ weights + hidden_biases
        logs += visible @ shift / n_steps
        logs += (softplus(beta * potentials) - softplus(before * potentials)).sum(axis=1)
        hidden = _drawn(beta * potentials, seed, n_steps, 2 * step - 1)
        visible = _drawn(beta * hidden @ weights.T + (base + beta * shift), seed, n_steps, 2 * step)
    return logs
