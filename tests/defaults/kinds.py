"""Awkward kinds of data, on which each estimator's default answer is held near a plain baseline.

Each kind gives a classification problem and, where that makes sense, a regression one.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, load_wine, make_friedman1
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Problem(NamedTuple):
    X: object
    X_test: object
    y: np.ndarray
    y_test: np.ndarray
    X_tidy: object = None  # X without its faults, if it has any: what a baseline may learn from

    def score(self, model, tidy=False):
        X = self.X_tidy if tidy and self.X_tidy is not None else self.X
        return model.fit(X, self.y).score(self.X_test, self.y_test)


def _split(X, y, regression, train_size=0.6):
    stratify = None if regression else y
    return Problem(
        *train_test_split(X, y, train_size=train_size, stratify=stratify, random_state=0)
    )


def _tidy(regression, load=load_iris):
    if regression:
        return _split(*make_friedman1(1500, 7, noise=0.5, random_state=0), regression)
    return _split(*load(return_X_y=True), regression)


def _from_signal(X, signal, rng, regression, **options):
    """The target is the signal and a little noise, or whether that is above its median."""
    y = signal + 0.2 * signal.std() * rng.standard_normal(len(signal))
    return _split(X, y if regression else (y > np.median(y)).astype(int), regression, **options)


def sentinel_row(rng, regression):
    problem = _tidy(regression)
    X = problem.X.copy()
    X[7] = -9999
    return problem._replace(X=X, X_tidy=problem.X)


def sentinel_cells(rng, regression):
    """One cell in thirty has a code for "missing"."""
    problem = _tidy(regression, load_wine)
    X = np.where(rng.random(problem.X.shape) < 1 / 30, 999_999, problem.X)
    return problem._replace(X=X, X_tidy=problem.X)


def mixed_units(rng, regression):
    problem = _tidy(regression, load_wine)
    units = 10.0 ** rng.integers(-4, 5, problem.X.shape[1])
    return problem._replace(X=(problem.X + 50) * units, X_test=(problem.X_test + 50) * units)


def skewed_columns(rng, regression):
    X = rng.lognormal(0, 1.5, (1500, 4))
    return _from_signal(
        X, X @ [1, 1, -1, 0] if regression else np.log(X) @ [1, 1, -1, 0], rng, regression
    )


def rare_one_hots(rng, regression):
    """Three numbers, and five categories of 40 levels, most of which have a few rows."""
    numbers, shares = rng.standard_normal((1200, 3)), 1 / np.arange(1, 41) ** 1.5
    levels = rng.choice(40, (5, 1200), p=shares / shares.sum())
    signal = numbers @ [1, -1, 0.5] + rng.standard_normal(40)[levels[0]]
    return _from_signal(
        np.hstack([numbers * 30 + 100, *np.eye(40)[levels]]), signal, rng, regression
    )


def sparse_text(rng, regression):
    """TF-IDF rows of 60 words. Two topics each favour some words of 1,500, under Zipf's law."""
    topic, leaning = rng.integers(2, size=1000), rng.standard_normal(1500)
    chances = np.exp(0.3 * np.outer([-1, 1], leaning)) / np.arange(10, 1510)
    counts = rng.multinomial(60, (chances / chances.sum(axis=1, keepdims=True))[topic])
    X = sparse.csr_array(TfidfTransformer().fit_transform(counts))
    return _from_signal(X, X @ leaning, rng, True) if regression else _split(X, topic, False)


def principal_components(rng, regression):
    """As many components as rows, so that the last has nothing but rounding in it."""
    X, y = load_digits(return_X_y=True)
    if regression:
        problem = _from_signal(X, X[:, 18:46].sum(axis=1), rng, True, train_size=60)
    else:
        problem = _split(X, y, False, train_size=50)
    steps = make_pipeline(StandardScaler(), PCA())
    return problem._replace(
        X=steps.fit_transform(problem.X), X_test=steps.transform(problem.X_test)
    )


def repeated_rows(rng, regression):
    X = rng.standard_normal((400, 5))
    problem = _from_signal(X, X @ [2, -1, 1, 0, 0], rng, regression)
    rows = rng.permutation(np.repeat(np.arange(len(problem.X)), 5))
    return problem._replace(X=problem.X[rows], y=problem.y[rows])


def few_distinct_values(rng, regression):
    """Four bits, of which the first decides, but for one row in fifty."""
    X = rng.integers(2, size=(3000, 4)).astype(float)
    if regression:
        return _from_signal(X, X @ [3, 1, 0, 0], rng, True)
    return _split(X, (X[:, 0] != (rng.random(3000) < 0.02)).astype(int), False)


def _blobs(rng, sizes, n_features, distance):
    y = np.repeat(np.arange(len(sizes)), sizes)
    centres = distance * rng.standard_normal((len(sizes), n_features))
    return centres[y] + rng.standard_normal((len(y), n_features)), y


def rare_classes(rng, regression):
    """The test rows have the classes in equal shares, so that a forgotten class shows."""
    X, y = _blobs(rng, [1100] * 4, 6, 3)
    place = np.arange(len(y)) % 1100
    train, test = (
        rng.permutation(np.flatnonzero(place < np.array([1000, 30, 15, 10])[y])),
        place >= 1000,
    )
    return Problem(X[train], X[test], y[train], y[test])


def many_classes(rng, regression):
    return _split(*_blobs(rng, [6] * 100, 12, 3), False, train_size=0.5)


def sorted_rows(rng, regression):
    problem = _tidy(regression, load_digits)
    order = np.argsort(problem.y, kind="stable")
    return problem._replace(X=problem.X[order], y=problem.y[order])


_FOR_BOTH = [
    sentinel_row,
    sentinel_cells,
    mixed_units,
    skewed_columns,
    rare_one_hots,
    sparse_text,
    principal_components,
    repeated_rows,
    few_distinct_values,
    sorted_rows,
]
REGRESSION = {kind.__name__: kind for kind in _FOR_BOTH}
CLASSIFICATION = {kind.__name__: kind for kind in (*_FOR_BOTH, rare_classes, many_classes)}


@cache
def problem_of(kind, regression=False, seed=0):
    return (REGRESSION if regression else CLASSIFICATION)[kind](
        np.random.default_rng(seed), regression
    )


def standardized(model, problem):
    """The model behind a `StandardScaler`, which leaves sparse rows sparse."""
    return make_pipeline(StandardScaler(with_mean=not sparse.issparse(problem.X)), model)


every_classification = pytest.mark.parametrize("kind", CLASSIFICATION)
every_regression = pytest.mark.parametrize("kind", REGRESSION)
