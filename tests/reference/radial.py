"""Splines and ridge regression, as the textbooks write them."""

import numpy as np
from scipy.linalg import null_space
from scipy.special import xlogy


def spline(kernel, r):
    return r**3 if kernel == "cubic" else xlogy(r**2, r)


def spline_regression(kernel, X, y, weights, centres):
    """The least-squares spline with a linear term, whose units' weights hold no linear trend."""
    allowed = null_space(np.c_[centres, np.ones(len(centres))].T)

    def design(rows):
        r = np.linalg.norm(rows[:, None] - centres, axis=2)
        return np.c_[spline(kernel, r) @ allowed, rows, np.ones(len(rows))]

    roots = np.sqrt(weights)
    solution = np.linalg.lstsq(design(X) * roots[:, None], y * roots, rcond=None)[0]
    return lambda rows: design(rows) @ solution


def cross_validated_ridge(A, y, shares, cost):
    """The weights, and then the intercept, with the least generalised cross-validation error."""
    centred, best = A - A.mean(axis=0), (np.inf, None)
    gram = centred.T @ centred
    for penalty in shares * np.linalg.eigvalsh(gram).max():
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram)))
        coef = inverse @ centred.T @ y
        freedom = len(y) - 1 - cost * np.trace(inverse @ gram)
        error = np.square(y - y.mean() - centred @ coef).sum() / freedom**2
        if error < best[0]:
            best = error, np.r_[coef, y.mean() - A.mean(axis=0) @ coef]
    return best[1]
