"""Whole-batch rules. `f(w)` gives the value and the gradient; each yields the weights per epoch."""

import numpy as np


def rprop(f, w):
    size, previous = np.full_like(w, 0.1), 0
    while True:
        g = f(w)[1]
        size = np.where(g * previous > 0, np.minimum(size * 1.2, 50), size)
        size = np.where(g * previous < 0, size * 0.5, size)
        previous = np.where(g * previous < 0, 0, g)
        w = w - np.sign(previous) * size
        yield w


def silva_almeida(f, w, rate):
    rates = np.full_like(w, rate)
    while True:
        value, g = f(w)
        new_value, new_g = f(w - rates * g)
        if new_value > value:
            rates = rates / 2
        else:
            w = w - rates * g
            rates = rates * np.select([g * new_g > 0, g * new_g < 0], [1.2, 0.7], 1)
        yield w


def delta_bar_delta(f, w, rate, kappa, phi, theta):
    rates, mean = np.full_like(w, rate), 0
    while True:
        g = f(w)[1]
        rates = np.select([g * mean > 0, g * mean < 0], [rates + kappa, rates * (1 - phi)], rates)
        mean = (1 - theta) * g + theta * mean
        w = w - rates * g
        yield w


def supersab(f, w, rate, up, down, cap, momentum):
    rates, previous, step = np.full_like(w, rate), 0, 0 * w
    while True:
        g = f(w)[1]
        flip = g * previous < 0
        rates = np.minimum(rates * np.select([g * previous > 0, flip], [up, down], 1), cap)
        w = np.where(flip, w - step, w + momentum * step - rates * g)
        step, previous = np.where(flip, 0, momentum * step - rates * g), np.where(flip, 0, g)
        yield w


def quickprop(f, w, rate, mu=1.75):
    step, previous = 0 * w, 0 * w
    while True:
        slope, direction = -f(w)[1], np.sign(step)
        too_far = direction * slope > mu / (1 + mu) * direction * previous
        step = np.where(too_far, mu * step, step * slope / (previous - slope))
        step += np.where((direction == 0) | (direction * slope > 0), rate * slope, 0)
        w, previous = w + step, slope
        yield w


def damped(f, w, curvature, mu, down, up):
    while True:
        (value, g), H = f(w), curvature(w)
        while True:
            matrix = H + mu * np.eye(len(w))
            trial = w - np.linalg.solve(matrix, g)
            if np.linalg.eigvalsh(matrix)[0] > 0 and f(trial)[0] < value:
                break
            mu *= up
        w, mu = trial, mu * down
        yield w


def perturb(value, w, chosen, rate, beta):
    w = w.copy()
    for i in chosen:
        w[i] -= rate * (value(w + beta * np.eye(len(w))[i]) - value(w)) / beta
    return w


def neuron_epoch(rule, W, X, fires, weights, rate, curve=None):
    """W has a column per neuron; X ends with a column of ones; `fires` holds the 0/1 targets."""
    W, start = W.copy(), W.copy()
    for x, d, weight in zip(X, fires, weights, strict=True):
        potential = x @ (start if rule == "widrow" else W)
        fired = 1.0 * (potential >= 0)
        if rule == "delta":
            f, slope, no = curve
            step = (np.where(d, 1, no) - f(potential)) * slope(potential)
        else:
            step = fired * (2 * d - 1) if rule == "hebb" else d - fired
        W += rate * weight * np.outer(x, step)
    return W
