"""Annealing, Hopfield recall and restricted Boltzmann machines."""

from functools import partial

import fastnn
from bench.case import Case, Trial, checked
from bench.datasets import dense_spin_glass, noisy_bits, noisy_cues, sparse_spin_glass
from bench.peers import energy as peers

# By kind: the number of spins, and what makes a problem of that size.
PROBLEMS = {
    "sparse integer": (2_000, partial(sparse_spin_glass, degree=10, integer=True)),
    "sparse real": (2_000, partial(sparse_spin_glass, degree=10, integer=False)),
    "dense": (256, dense_spin_glass),
}


def annealing(kind, n_reads, n_sweeps, target=2):
    """Everyone offers as many flips, on one geometric schedule, with no final descent."""
    n_spins, make = PROBLEMS[kind]
    reads = f"{n_reads} read{'s' if n_reads > 1 else ''}"

    def ours(h, J):
        from fastnn.dimod import SimulatedAnnealingSampler

        sample = peers.dimod_sampling(SimulatedAnnealingSampler, peers.our_sweeps(n_sweeps), h, J)
        return peers.annealing_trial(h, J, partial(sample, n_reads, 0))

    annealers = {
        "OpenJij": peers.openjij_quadratic,
        "OpenJij HUBO": peers.openjij_polynomial,
        "dwave-samplers": peers.dwave_samplers,
    }
    if kind == "dense":
        annealers["OpenJij dense"] = partial(peers.openjij_quadratic, dense=True)
    return Case(
        f"Annealing, {kind}, {n_spins:,} spins, {reads}",
        partial(make, n_spins),
        ours,
        {name: partial(peer, n_reads, n_sweeps) for name, peer in annealers.items()},
        target,
        work=n_spins * n_reads * n_sweeps,
        unit="spin updates",
        quality="mean energy",
        family=f"Annealing, {reads}",
    )


def default_annealing(kind, n_reads, n_sweeps):
    """`anneal` rounds real couplings and ends in a descent, which the races leave out."""
    n_spins, make = PROBLEMS[kind]

    def ours(h, J):
        problem = fastnn.Ising(h, J)
        return Trial(
            lambda: fastnn.anneal(problem, n_reads=n_reads, n_sweeps=n_sweeps, random_state=0),
            lambda result: peers.mean_energy(h, J, result.states),
        )

    name = f"Default anneal, {kind}, {n_spins:,} spins, {n_reads} reads"
    return Case(name, partial(make, n_spins), ours, quality="mean energy", tags=("check",))


def hopfield(n_units, n_patterns, n_cues, update):
    """NumPy can only be quick about synchronous steps, which restore the same patterns."""

    def ours(patterns, cues, sources):
        memory = fastnn.Hopfield(update=update, random_state=0).fit(patterns)
        return Trial(lambda: memory.recall(cues), partial(peers.mean_overlap, sources))

    return Case(
        f"Hopfield recall, {n_units} units, {n_patterns} patterns, {update}",
        partial(noisy_cues, n_units, n_patterns, n_cues),
        ours,
        {"NumPy": peers.numpy_hopfield},
        target=4,
        work=n_cues,
        unit="cues",
        quality="overlap",
    )


def rbm(n_visible, n_hidden, batch_size, rows, target, epochs=2):
    settings = {
        "n_components": n_hidden,
        "batch_size": batch_size,
        "learning_rate": 0.02,
        "n_iter": epochs,
        "random_state": 0,
    }
    return Case(
        f"RBM {n_visible}x{n_hidden}, batch {batch_size}",
        lambda: (noisy_bits(rows, n_visible),),
        lambda X: peers.rbm_trial(fastnn.RBM, settings | {"shuffle": False}, X),  # as the peer
        {"scikit-learn": partial(peers.sklearn_rbm, settings)},
        target,
        work=rows * epochs,
        quality="pseudo-likelihood",
        family="RBM",
    )


CASES = [
    checked(annealing("sparse integer", 64, 1_000, target=40)),
    checked(annealing("sparse real", 64, 1_000, target=25)),
    annealing("dense", 64, 2_000, target=10),
    annealing("sparse integer", 1, 5_000),
    annealing("sparse real", 1, 5_000),
    annealing("dense", 1, 20_000),
    default_annealing("sparse real", 64, 1_000),
    hopfield(900, 80, 5_000, "synchronous"),
    checked(hopfield(900, 80, 5_000, "asynchronous")),
    checked(rbm(784, 256, 10, rows=3_000, target=6)),
    rbm(784, 256, 100, rows=6_000, target=3),
]
