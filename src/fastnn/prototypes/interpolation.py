"""Output weights that pass through a target at each centre.

They are solved on the activities themselves, since their Gram matrix would lose half of the digits.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.types import Array
from .codebook import Prototypes
from .radial import RadialNetwork
from .ridge import projected, solve_positive, without

QR_ROWS = 64  # rows that one call of LAPACK adds, so that Ctrl-C is prompt
ROUNDING = 1e-15  # a damping, relative to the activities, that only a singular system feels
TRIAL_SITES, FOLDS = 200, 5  # enough to compare a few layers by cross-validation
WIDTH_FACTORS = 0.7, 1.0, 1.4, 2.0
CLEAR_GAIN = 0.9  # the share of the raw features' error below which scaled ones win
# Features whose spreads differ by less than the first factor need no scaling, and those that differ
# by more than the second are taken to have different units.
LEAST_STRETCH, MOST_STRETCH = 1.2, 100

LayerFactory = Callable[[Prototypes], RadialNetwork]


def weights_through(network: RadialNetwork, targets: Array, team: Team) -> Array:
    """A row of weights per input, and then the intercept."""
    inputs = network.layer(Rows(network.prototypes.weights), team)
    mean = targets.mean(axis=0)
    if network.kernel == "gaussian":
        return np.vstack([_damped_solution(inputs, targets - mean), mean])
    weights = _spline_weights(network, inputs, targets - mean)
    weights[-1] += mean
    return weights


def _damped_solution(matrix: Array, right: Array) -> Array:
    """Least squares by a QR factorisation that takes in a few rows at a time."""
    n = len(matrix)
    upper = np.eye(n, order="F")
    upper *= ROUNDING * np.linalg.norm(matrix, axis=0).max()
    rotated = np.zeros(right.shape, order="F")
    for start in range(0, n, QR_ROWS):
        rows = slice(start, start + QR_ROWS)
        upper, *reflection, _ = lapack.dtpqrt(0, min(n, 16), upper, matrix[rows], overwrite_a=True)
        rotated = lapack.dtpmqrt(0, *reflection, rotated, right[rows], trans="T")[0]
    return np.asarray(linalg.solve_triangular(upper, rotated, check_finite=False))


def _spline_weights(network: RadialNetwork, inputs: Array, targets: Array) -> Array:
    """A spline's matrix is positive definite on the weights that hold no linear trend."""
    activities, trends = inputs[:, : len(inputs)], network.trends
    matrix = projected(trends, activities, along=1.0)
    coef = without(trends, solve_positive(matrix, 0, without(trends, targets)))
    linear = np.c_[inputs[:, len(inputs) :], np.ones(len(inputs))]
    return np.vstack([coef, np.linalg.lstsq(linear, targets - activities @ coef, rcond=None)[0]])


def _left_out_error(
    layer: LayerFactory, prototypes: Prototypes, targets: Array, team: Team
) -> float:
    """The absolute error at some of the centres, when a fold of them is left out at a time."""
    sites = np.random.default_rng(0).permutation(len(prototypes))[:TRIAL_SITES]
    error, folds = 0.0, np.arange(len(sites)) % FOLDS
    for fold in np.unique(folds):
        kept, left_out = sites[folds != fold], sites[folds == fold]
        network = layer(prototypes.moved(prototypes.weights[kept]))
        weights = weights_through(network, targets[kept], team)
        inputs = network.layer(Rows(prototypes.weights[left_out]), team)
        error += np.abs(inputs @ weights[:-1] + weights[-1] - targets[left_out]).sum()
    return error


def _metrics(scaled: Prototypes) -> list[Prototypes]:
    """Those worth trying, the raw one first. Scaling would distort a long strip of land."""
    if (factors := scaled.feature_weights) is None:
        return [scaled]
    raw, stretch = replace(scaled, feature_weights=np.sign(factors)), np.sqrt(factors[factors > 0])
    if stretch.max() > MOST_STRETCH * stretch.min():
        return [scaled]
    return [raw] if stretch.max() < LEAST_STRETCH * stretch.min() else [raw, scaled]


def best_layer(
    scaled: Prototypes, kernel: str, normalized: bool, targets: Array, team: Team
) -> RadialNetwork:
    """With the metric, and the Gaussians' widths, that predict left-out centres best.

    Gaussians that are too wide swing between the centres, and narrow ones make steps.
    """
    layers: list[LayerFactory] = [partial(RadialNetwork.spline, kernel=kernel)]
    if kernel == "gaussian":
        gaussian = partial(RadialNetwork.gaussian, normalized=normalized, team=team)
        layers = [partial(gaussian, factor=factor) for factor in WIDTH_FACTORS]
    if len(scaled) < FOLDS:
        return layers[0](scaled)
    choices = [(layer, metric) for metric in _metrics(scaled) for layer in layers]

    def error(choice: tuple[LayerFactory, Prototypes]) -> float:
        return _left_out_error(*choice, targets, team) / (CLEAR_GAIN if choice[1] is scaled else 1)

    layer, metric = min(choices, key=error) if len(choices) > 1 else choices[0]
    return layer(metric)
