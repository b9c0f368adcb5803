"""Hopfield and Boltzmann networks, and annealing."""

from copy import copy
from functools import cache, partial

import numpy as np
from scipy import integrate
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM

import fastnn
from bench.datasets import dense_spin_glass, noisy_cues, sparse_spin_glass
from bench.peers.energy import (
    beta_range,
    couplings,
    mean_energy,
    numpy_hopfield,
    our_sweeps,
    pseudo_likelihood,
)
from bench.sweep.inputs import bits, dense, whole
from bench.sweep.row import THREADS, Sides, add_cases, alike, both, close, make

CASES = []
rows = partial(add_cases, CASES)

MEMORIES = {  # units, patterns, cues
    "row": (400, 20, 1),
    "tiny": (25, 2, 10),
    "usual": (400, 20, 1_000),
    "wide": (2_001, 100, 100),
}
GLASSES = {
    "10-spins": partial(dense_spin_glass, 10),
    "2000-sparse": partial(sparse_spin_glass, 2_000, 6, integer=False),
    "300-dense": partial(dense_spin_glass, 300),
}
EVERY_GLASS = " ".join(GLASSES)
SWEEPS = 100


def hebb(patterns):
    """In float64, as `weights_` is."""
    spins = patterns.astype(float)
    weights = spins.T @ spins
    np.fill_diagonal(weights, 0)
    return weights


def stable_by_hebb(patterns):
    """Through the patterns' overlaps, which is cheaper than through the weights."""
    return ((patterns @ patterns.T) @ patterns * patterns >= len(patterns)).all(axis=1)


@rows("Hopfield.fit", "NumPy", "tiny usual wide")
@rows("Hopfield.fit", "NumPy, projection", "usual", rule="projection")
def hopfield_fit(kind, method, name, rule="hebb"):
    """Both also find which patterns are stable."""
    patterns = noisy_cues(*MEMORIES[name])[0].astype(float)

    def peer():
        if rule == "hebb":
            return hebb(patterns), stable_by_hebb(patterns)
        weights = np.linalg.pinv(patterns) @ patterns
        np.fill_diagonal(weights, 0)
        return weights, (patterns @ weights * patterns >= 0).all(axis=1)

    return Sides(partial(make(kind, rule).fit, patterns), peer, same_weights)


def same_weights(model, result):
    return close(model.weights_, result[0]) and close(model.stable_, result[1])


@rows("Hopfield.partial_fit", "NumPy", "row")
def hopfield_partial_fit(kind, method, name):
    """Each call starts from the same memory, which would otherwise grow."""
    patterns = noisy_cues(*MEMORIES[name])[0].astype(float)
    ours, before, new = make(kind).fit(patterns[:-1]), hebb(patterns[:-1]), patterns[-1:]

    def peer():
        weights = before + new.T * new
        np.fill_diagonal(weights, 0)
        return weights, stable_by_hebb(patterns)

    return Sides(lambda: copy(ours).partial_fit(new), peer, same_weights)


@rows("Hopfield.recall", "NumPy", "row tiny usual wide")
@rows("Hopfield.recall", "NumPy, synchronous", "row usual", update="synchronous")
def hopfield_recall(kind, method, name, **settings):
    """NumPy can only be quick about synchronous steps, which restore the same patterns."""
    patterns, cues, sources = noisy_cues(*MEMORIES[name])
    ours = make(kind, **settings).fit(patterns)
    return Sides(partial(ours.recall, cues), numpy_hopfield(patterns, cues, sources).run)


@rows("Hopfield.energy", "NumPy", "row tiny usual wide")
def hopfield_energy(kind, method, name):
    patterns, cues, _ = noisy_cues(*MEMORIES[name])
    ours, stored, cues = make(kind).fit(patterns), patterns.astype(float), cues.astype(float)

    def peer():
        overlaps = cues @ stored.T
        return (stored.size - np.vecdot(overlaps, overlaps)) / 2

    return Sides(partial(ours.energy, cues), peer)


@rows("ContinuousHopfield.recall", "SciPy", "tiny row")
def graded_recall(kind, method, name):
    patterns, cues, _ = noisy_cues(*MEMORIES[name])
    weights, cue = hebb(patterns) / patterns.shape[1], cues[0].astype(float) / 2

    def peer():
        path = integrate.solve_ivp(
            lambda _, x: 10 * (weights @ np.tanh(x)) - x,
            (0, 5),
            np.arctanh(cue),
            "LSODA",
            rtol=1e-9,
            atol=1e-12,
        )
        return np.tanh(path.y[:, -1])

    return Sides(partial(fastnn.ContinuousHopfield(weights).recall, cue, 5), peer)


def machines():
    settings = {"n_components": 64, "n_iter": 1, "learning_rate": 0.01}
    return make("RBM", shuffle=False, **settings), BernoulliRBM(random_state=0, **settings)


def fitted_machines(name):
    X = bits(whole(name))[:200]
    ours, peer = (model.fit(X) for model in machines())
    for learnt in "components_", "intercept_hidden_", "intercept_visible_":
        setattr(peer, learnt, getattr(ours, learnt).copy())
    return ours, peer


@rows("RBM.fit", "scikit-learn", "tiny usual wide odd float32 frame csr")
def rbm_fit(kind, method, name):
    """Our rare features start at their log-odds, which is far better on sparse rows."""
    X = bits(name)[: 1_000 if name == "csr" else None]
    score = partial(pseudo_likelihood, dense(X))
    return both(
        *machines(), method, X, agree=lambda a, b: score(a) > score(b) or alike(score)(a, b)
    )


@rows("RBM.partial_fit", "scikit-learn", "row batch")
def rbm_partial_fit(kind, method, name):
    """One update, with a chain per row."""
    X = bits(name)
    models = (model.set_params(batch_size=len(X)).fit(X) for model in machines())
    return both(*models, method, X, agree=None)


@rows("RBM.transform", "scikit-learn", "row tiny usual long wide float32 fortran csr")
@rows("RBM.gibbs", "scikit-learn", "row usual wide float32", agree=alike(np.mean, within=0.2))
@rows("RBM.score_samples", "scikit-learn", "usual wide csr", agree=alike(np.mean, within=0.3))
@rows("RBM.score_samples", "scikit-learn", "row", agree=None)
def rbm_answer(kind, method, name, agree=close):
    return both(*fitted_machines(name), method, bits(name), agree=agree)


@rows("RBM.reconstruct", "NumPy", "usual")
def rbm_reconstruct(kind, method, name):
    (ours, rbm), X = fitted_machines(name), bits(name)
    weights, hidden, visible = rbm.components_, rbm.intercept_hidden_, rbm.intercept_visible_
    return Sides(
        partial(ours.reconstruct, X),
        lambda: expit(expit(X @ weights.T + hidden) @ weights + visible),
    )


@cache
def glass(name):
    return GLASSES[name]()


@rows("BoltzmannMachine.sample", "NumPy", EVERY_GLASS)
def boltzmann_sample(kind, method, name, chains=64, burn_in=10, rounds=4):
    """NumPy updates all chains at once, and with them all units of a colour, which do not touch."""
    J = glass(name)[1]
    weights, rng = (J + J.T) / 4, np.random.default_rng(0)
    colours = np.full(weights.shape[0], -1)
    for unit, joined in enumerate(dense(weights) != 0):
        colours[unit] = np.setdiff1d(np.arange(joined.sum() + 1), colours[joined])[0]
    groups = [np.flatnonzero(colours == colour) for colour in np.unique(colours)]
    inputs = [weights[group] for group in groups]

    def peer():
        states, samples = rng.integers(2, size=(len(colours), chains)).astype(float), []
        for sweep in range(burn_in + rounds):
            noise = rng.logistic(size=states.shape)
            for group, incoming in zip(groups, inputs, strict=True):
                states[group] = incoming @ states > noise[group]
            if sweep >= burn_in:
                samples.append(states.T.astype(int))
        return np.vstack(samples)

    ours = fastnn.BoltzmannMachine(weights, random_state=0, n_threads=THREADS)
    sample = partial(ours.sample, chains * rounds, burn_in=burn_in, thin=1, n_chains=chains)
    return Sides(sample, peer, alike(lambda states: ours.energy(states).mean()))


@rows("Ising.energy", "NumPy", EVERY_GLASS)
def ising_energy(kind, method, name):
    h, J = glass(name)
    spins = np.random.default_rng(0).choice([-1.0, 1.0], (100, len(h)))
    ours = partial(fastnn.Ising(h, J).energy, spins)
    return Sides(ours, lambda: spins @ h + np.vecdot(spins @ J, spins))


@rows("Ising.anneal", "dwave-samplers, 1 read", EVERY_GLASS, reads=1)
@rows("Ising.anneal", "dwave-samplers, 32 reads", EVERY_GLASS, reads=32)
@rows("dimod.sample", "dwave-samplers, 1 read", EVERY_GLASS, reads=1)
@rows("dimod.sample", "dwave-samplers, 32 reads", EVERY_GLASS, reads=32)
def annealing(kind, method, name, reads):
    """Whole calls, on problems that are already built. The peer has only one thread.

    The samplers share a schedule. `anneal` finds its own and ends in a descent, as its peer does.
    """
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler, SteepestDescentSolver

    from fastnn.dimod import SimulatedAnnealingSampler as OurSampler

    h, J = glass(name)
    model = dimod.BinaryQuadraticModel(dict(enumerate(h.tolist())), couplings(J), 0.0, "SPIN")
    settings = {"num_reads": reads, "num_sweeps": SWEEPS, "seed": 0}
    peer = partial(SimulatedAnnealingSampler().sample, model, **settings)

    def energy(samples):
        return samples.record.energy.mean()

    if kind == "dimod":
        betas, settings = beta_range(J), settings | {"num_sweeps": our_sweeps(SWEEPS)}
        ours = partial(OurSampler().sample, model, betas, n_threads=THREADS, **settings)
        return Sides(ours, partial(peer, beta_range=betas), alike(energy))

    def with_descent():
        return SteepestDescentSolver().sample(model, initial_states=peer())

    ours = partial(
        fastnn.anneal, fastnn.Ising(h, J), reads, our_sweeps(SWEEPS), 0, n_threads=THREADS
    )
    return Sides(ours, with_descent, alike(lambda result: mean_energy(h, J, result.states), energy))
