"""Ising systems whose answers are known exactly. Each J holds a coupling once."""

import numpy as np
from scipy import sparse, special

from fastnn import BoltzmannMachine
from tests.reference.energy import every_state


def ring(n, closed=True):
    tails = np.arange(n if closed else n - 1)
    return sparse.csr_array((np.ones(len(tails)), (tails, (tails + 1) % n)), (n, n))


def torus(side):
    one = sparse.identity(side)
    return sparse.csr_array(
        sparse.kron(ring(side), one, "csr") + sparse.kron(one, ring(side), "csr")
    )


def pairs(count):
    return sparse.csr_array(sparse.kron(sparse.identity(count), ring(2, False), "csr"))


def as_machine(h, J, seed=0):
    """The Boltzmann machine whose units are (s + 1) / 2."""
    both = J + J.T
    return BoltzmannMachine(-4 * both, 2 * h - 2 * both.sum(axis=1), random_state=seed)


def exact_moments(h, J, temperature):
    """The mean of each product of two spins, with the spins' own means on the diagonal."""
    states = every_state(len(h))
    energies = states @ h + (states @ J * states).sum(axis=1)
    return moments(states, special.softmax(-energies / temperature))


def moments(states, weights=None):
    weights = np.full(len(states), 1 / len(states)) if weights is None else weights
    products = states.T * weights @ states
    np.fill_diagonal(products, weights @ states)
    return products


def ring_magnetisation(field, temperature):
    """Of a long ferromagnetic ring, from its transfer matrix."""
    pull = np.sinh(field / temperature)
    return pull / np.sqrt(pull**2 + np.exp(-4 / temperature))


def onsager_energy(temperature):
    """Per spin, of the infinite ferromagnetic square lattice."""
    twice = 2 / temperature
    modulus = 2 * np.sinh(twice) / np.cosh(twice) ** 2
    integral = special.ellipk(modulus**2)
    return -(1 + 2 / np.pi * (2 * np.tanh(twice) ** 2 - 1) * integral) / np.tanh(twice)
