"""Spline units, and the linear algebra behind RBF networks' weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastnn._core._kernels.rows import Rows
from fastnn._core.threads import ALONE
from fastnn.prototypes import ridge
from fastnn.prototypes._kernels.codebook import Codebook
from fastnn.prototypes._kernels.radial import RadialLayer
from tests.reference import radial as reference


@pytest.mark.parametrize("kernel", ["thin_plate", "cubic"])
@pytest.mark.parametrize(("n_units", "n_features"), [(1, 1), (15, 17), (16, 3), (330, 5)])
def test_spline_layer(isa, dtype, close, kernel, n_units, n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(401, n_features)).astype(dtype)
    W, linear = X[:n_units].copy(), rng.uniform(1, 2, (2, n_features))
    r = np.linalg.norm(X[:, None].astype(float) - W, axis=2)
    inputs = np.c_[reference.spline(kernel, r / 3), (X - linear[0]) * linear[1]]

    def layer(coef=None):
        return RadialLayer(Codebook(W), np.full(n_units, 3.0), False, coef, kernel, linear)

    close(layer()(Rows(X), ALONE), inputs)
    close(layer()(Rows(sparse.csr_array(X)), ALONE), inputs)
    coef = rng.normal(size=(n_units + n_features, 19))
    close(layer(coef)(Rows(X), ALONE), inputs @ coef)
    targets, weights = rng.normal(size=(401, 2)).astype(dtype), rng.random(401)
    for given in targets, None:
        A = np.c_[inputs, np.ones(401), targets[:, : 0 if given is None else 2]]
        gram = layer().gram(Rows(X, None, given, weights), ALONE)
        close(np.tril(gram), np.tril(A.T * weights @ A))


@pytest.mark.parametrize("n", [1, 2, 128, 129, 300])
def test_shifted_systems(n):
    rng = np.random.default_rng(n)
    A, right = rng.normal(size=(n + 5, n)), rng.normal(size=(n, 260))
    expected = np.linalg.solve(A.T @ A + 0.5 * np.eye(n), right)
    form = ridge.Tridiagonal(A.T @ A)
    assert_allclose(form.eigenvalues, np.linalg.eigvalsh(A.T @ A), atol=1e-10)
    assert_allclose(form.rotated(form.solve(0.5, form.rotated(right)), True), expected, atol=1e-10)
    assert_allclose(ridge.solve_positive(A.T @ A, 0.5, right), expected, atol=1e-10)


def test_a_singular_matrix_is_shifted_until_it_can_be_solved():
    matrix = np.ones((3, 3))
    assert_allclose(matrix @ ridge.solve_positive(matrix, 0, np.ones((3, 1))), 1)


def test_each_output_gets_its_cross_validated_penalty():
    rng = np.random.default_rng(0)
    A = np.c_[rng.normal(size=(80, 12)) + 1, np.ones(80)]
    Y = A @ rng.normal(size=(13, 3)) + rng.normal(size=(80, 3)) * [0.3, 3, 10]
    sums = ridge.NormalEquations(A.T @ A, A.T @ Y, (Y * Y).sum(axis=0))
    weights, _ = ridge.least_squares(sums, np.zeros((12, 0)), 80, None, 2e-16, shared=False)
    for found, y in zip(weights.T, Y.T, strict=True):
        assert_allclose(
            found,
            reference.cross_validated_ridge(A[:, :12], y, ridge.PENALTIES, ridge.FREEDOM_COST),
        )
