"""Constrained problems: made from a seed, or read from OR-Library's files."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint

from bench import datasets


@dataclass
class Program:
    """Minimise x'Qx over bits, with lb <= A x <= ub."""

    Q: object
    constraint: LinearConstraint

    @property
    def is_linear(self):
        return sparse.issparse(self.Q)

    def value(self, x):
        """The objective, or infinity if x is not feasible."""
        x = np.asarray(x, float)
        return x @ (self.Q @ x) if np.min(self.constraint.residual(x)) > -1e-6 else np.inf


def _program(Q, *blocks):
    A = sparse.vstack([sparse.csr_array(each[0]) for each in blocks], format="csr")
    lb, ub = (
        np.concatenate([np.broadcast_to(each[side], each[0].shape[0]) for each in blocks])
        for side in (1, 2)
    )
    return Program(sparse.diags(Q.ravel() * 1.0) if Q.ndim == 1 else Q, LinearConstraint(A, lb, ub))


def knapsack(name):
    """The first problem in one of Chu and Beasley's files, with its profits as negative costs."""
    numbers = np.array(datasets.public_file(f"mknap/{name}.txt").read_text().split(), float)
    n, m = numbers[1:3].astype(int)
    profits, weights, capacities = np.split(numbers[4 : 4 + n + m * n + m], [n, n + m * n])
    return _program(-profits, (weights.reshape(m, n), -np.inf, capacities))


def roster(seed=0, people=10, days=14, shifts=3):
    """Two people on each shift, at the least sum of dislikes. Each works at most one shift a day,
    within one shift of a fair share, at most five days in a row, and no early after a night."""
    dislikes = np.random.default_rng(seed).integers(1, 10, people * days * shifts)
    each_person, each_day, any_shift = np.eye(people), np.eye(days), np.ones((1, shifts))
    night, early = np.eye(shifts)[[-1]], np.eye(shifts)[[0]]
    rest = np.kron(each_day[:-1], night) + np.kron(each_day[1:], early)
    six_days = sum(np.eye(days - 5, days, k) for k in range(6))
    share = 2 * days * shifts / people
    return _program(
        dislikes,
        (np.kron(np.ones((1, people)), np.eye(days * shifts)), 2, 2),
        (np.kron(np.eye(people * days), any_shift), 0, 1),
        (np.kron(each_person, np.ones((1, days * shifts))), np.floor(share), np.ceil(share)),
        (np.kron(each_person, rest), 0, 1),
        (np.kron(each_person, np.kron(six_days, any_shift)), 0, 5),
    )


def portfolio(seed=0, assets=60, chosen=10):
    """Risk less return, of equal holdings in a market of five factors."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(assets, 5))
    risk = loadings @ loadings.T / 5 + np.diag(rng.uniform(0.1, 0.5, assets))
    Q = risk - np.diag(rng.uniform(0, 2, assets))
    return _program(Q, (np.ones((1, assets)), chosen, chosen))


def assignment(seed=0, agents=5, jobs=100):
    """Generalised assignment, of Chu and Beasley's type C: each job to an agent with room."""
    rng = np.random.default_rng(seed)
    costs, sizes = rng.integers(10, 51, (agents, jobs)), rng.integers(5, 26, (agents, jobs))
    loads = np.kron(np.eye(agents), np.ones(jobs)) * sizes.ravel()
    return _program(
        costs.ravel(),
        (np.tile(np.eye(jobs), agents), 1, 1),
        (loads, 0, np.floor(0.8 * sizes.sum(axis=1) / agents)),
    )


def set_cover(seed=0, rows=200, columns=1000):
    """The cheapest columns that cover every row, where each covers 2% of them."""
    rng = np.random.default_rng(seed)
    covers = rng.random((rows, columns)) < 0.02
    return _program(rng.integers(1, 101, columns), (covers * 1.0, 1, np.inf))
