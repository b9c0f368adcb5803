"""The energy models' rules, in plain NumPy."""

import itertools

import numpy as np
from scipy.special import expit

OFFERED = 31 / 32  # a Metropolis sweep passes over the other units
LOG_POLYNOMIAL = [-0.0554593, 0.4405027, -1.4551948, 2.1138334, -1.0436126]


def splitmix(state):
    z = (state + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def rough_log(x):
    mantissa, exponent = np.frexp(x)
    m = 2 * mantissa
    return (exponent + m - 2) * np.log(2) + np.polyval(LOG_POLYNOMIAL, m)


def centred_log(x):
    exponent = np.round(np.log2(x))
    f = x / 2**exponent - 1
    return exponent * np.log(2) + np.polyval([0.1822593, -0.2738298, 0.335733, -0.4991947, 1, 0], f)


def sweep_key(seed, chain, number):
    return splitmix(splitmix(splitmix(splitmix(seed) + chain)) + number)


def noise(rule, seed, chain, number, n):
    """What -dE / T must exceed for each of n units to flip, in one sweep of one chain."""
    key = sweep_key(seed, chain, number) % 2**32
    h = np.uint32(key) + np.arange(n, dtype=np.uint32) * np.uint32(0x9E3779B9)
    h = (h ^ h >> 16) * np.uint32(0x7FEB352D)
    u = ((h ^ h >> 15) * np.uint32(0x846CA68B) >> 1).astype(float)
    if rule == "metropolis":
        limits = rough_log(u / 2**31) - np.log(OFFERED)
        return np.where(limits < 0, limits, np.inf)
    logit = centred_log((u + 0.5) / (2**31 - 0.5 - u))
    return logit if rule == "gibbs" else np.minimum(logit, 0)


def sweep(weights, biases, spins, limits):
    """In place, for the energy s'Ws / 2 + b's. Returns whether anything changed."""
    before = spins.copy()
    for i, limit in enumerate(limits):
        if 2 * spins[i] * (weights[i] @ spins + biases[i]) > limit:
            spins[i] *= -1
    return (spins != before).any()


def course(weights, biases, spins, temperatures, rule, seed, chain):
    """The state after each sweep."""
    spins = spins.copy()
    for number, temperature in enumerate(temperatures, 1):
        limits = noise(rule, seed, chain, number, len(spins))
        sweep(weights, biases, spins, temperature * limits if temperature else np.zeros(len(spins)))
        yield spins.copy()


def random_order_course(weights, biases, spins, temperatures, rule, seed, chain):
    """The same, with each flip offered to a unit that is drawn afresh."""
    spins, n = spins.copy(), len(spins)
    for number, temperature in enumerate(temperatures, 1):
        key = sweep_key(seed, chain, number)
        for step, limit in enumerate(noise(rule, seed, chain, number, n)):
            i = splitmix(key + step * 0x9E3779B97F4A7C15) * n >> 64
            if 2 * spins[i] * (weights[i] @ spins + biases[i]) > (
                temperature and temperature * limit
            ):
                spins[i] *= -1
        yield spins.copy()


def packed_courses(weights, biases, spins, temperatures, rule, seed, first_chain):
    """The states of several chains after each sweep, for weights that are whole numbers."""
    u = (np.random.RandomState(0).permutation(2**16) + 0.5) / 2**16
    table = np.log(u / OFFERED) if rule == "metropolis" else np.log(u / (1 - u))
    table = np.floor(2048 * (table if rule == "gibbs" else np.minimum(table, 0)))
    if rule == "metropolis":
        table[u > OFFERED] = 32767
    spins, states = spins.copy(), []
    for number, temperature in enumerate(temperatures, 1):
        shift = int(np.clip(np.ceil(np.log2(max(16 * temperature / 32767, 1))), 0, 14))
        gain = np.rint(min(16 * temperature / 2**shift, 32767))
        for chain, state in enumerate(spins, first_chain):
            key, places = sweep_key(seed, chain - chain % 32, number), []
            for _ in state:
                key = (key * 0xD1342543DE82EF95 + 1) % 2**64
                places.append(((key >> 48) + chain % 32) % 2**16)
            sweep(weights, biases, state, 2 * 2**shift * np.floor(table[places] * gain / 2**16))
        states.append(spins.copy())
    return states


def flip_pairs(weights, biases, spins):
    """In place, each unit whose own barrier a coupling outweighs, with its best partner."""
    before = spins.copy()
    for i, row in enumerate(weights):
        own = spins * (weights @ spins + biases)
        gains = np.where(row != 0, own[i] + own - 2 * spins[i] * spins * row, 0)
        if own[i] + np.abs(row).max() > 0 and gains.max() > 0:
            spins[[i, gains.argmax()]] *= -1
    return (spins != before).any()


def descend(weights, biases, spins, pairs=False):
    spins, zeros = spins.copy(), np.zeros(len(spins))
    while sweep(weights, biases, spins, zeros) or (pairs and flip_pairs(weights, biases, spins)):
        pass
    return spins


def every_state(n, low=-1):
    return np.array(list(itertools.product([low, 1], repeat=n)))


def lowest_energy(h, J):
    """Of h's + s'Js, by trying every state of one half against every state of the other."""
    k = len(h) // 2
    a, b = every_state(k), every_state(len(h) - k)
    first, second = a @ h[:k] + (a @ J[:k, :k] * a).sum(1), b @ h[k:] + (b @ J[k:, k:] * b).sum(1)
    return (first[:, None] + second + a @ (J[:k, k:] + J[k:, :k].T) @ b.T).min()


def hebb(patterns):
    return (patterns.T @ patterns) * (1 - np.eye(patterns.shape[1]))


def projection(patterns):
    return (np.linalg.pinv(patterns) @ patterns) * (1 - np.eye(patterns.shape[1]))


def storkey(patterns):
    n = patterns.shape[1]
    weights = np.zeros((n, n))
    for x in patterns:
        h = (weights @ x)[:, None] - weights * x  # the input to i from all but i and j
        weights += (np.outer(x, x) - x[:, None] * h.T - h * x) / n * (1 - np.eye(n))
    return weights


def synchronous_step(weights, thresholds, spins):
    inputs = spins @ weights.T - thresholds
    return np.where(inputs == 0, spins, np.sign(inputs))


def fire(potentials, seed, draw, visible, widths):
    """Samples. Each block of columns, `widths` wide with its padding, has a stream of its own."""
    n_rows, n = potentials.shape
    blocks = [
        noise("gibbs", seed, 2 * first + visible, draw, n_rows * width).reshape(n_rows, width)
        for first, width in zip(np.cumsum([0, *widths]).tolist(), widths, strict=False)
    ]
    return (potentials + np.hstack(blocks)[:, :n] > 0).astype(float)


def contrastive_divergence(W, b, c, chains, batches, rate, k, seed):
    """W, the hidden biases b and the visible ones c, and the chains, which may be None."""
    draw, widths, bands = 0, [len(b)], [64] * (len(c) // 64 + 1)
    for data in batches:
        h = fire(data @ W + b, seed, draw, False, widths) if chains is None else chains
        for _ in range(k):
            draw += 1
            v = fire(h @ W.T + c, seed, draw, True, bands)
            h = fire(v @ W + b, seed, draw, False, widths)
        draw, chains = draw + 1, None if chains is None else h
        up, down = expit(data @ W + b), expit(v @ W + b)
        W = W + rate * (data.T @ up / len(data) - v.T @ down / len(v))
        b, c = b + rate * (up.mean(0) - down.mean(0)), c + rate * (data.mean(0) - v.mean(0))
    return W, b, c, chains
