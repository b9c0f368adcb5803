"""Annealing in OpenJij and dwave-samplers, Hopfield recall in NumPy, and scikit-learn's RBM.

An Ising problem is (h, J), with energy h.s + s'Js and each coupling once, above the diagonal.
The annealers are timed by their own clocks, which leave out building the problem and packing the
answer. The measures of quality here judge fastnn too.
"""

from functools import partial

import numpy as np
from joblib import Parallel, cpu_count, delayed
from scipy import sparse
from sklearn.neural_network import BernoulliRBM

from bench.case import Trial

JUDGED_ROWS = 2_000


def mean_energy(h, J, states):
    spins = np.asarray(states, dtype=float)
    return np.mean(spins @ h + np.sum((spins @ J) * spins, axis=1))


def mean_overlap(patterns, states):
    """1 when every state is the pattern that its cue was made from, 0 by chance."""
    return np.mean(patterns * states, dtype=float)


def pseudo_likelihood(X, rbm):
    """scikit-learn's estimate from an RBM's weights, with the same bits flipped for everyone."""
    judge = BernoulliRBM(len(rbm.components_), random_state=0)
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(judge, name, np.asarray(getattr(rbm, name), dtype=float))
    return judge.score_samples(X[:JUDGED_ROWS].astype(float)).mean()


def couplings(J):
    entries = sparse.coo_array(J)
    pairs = zip(entries.row.tolist(), entries.col.tolist(), strict=True)
    return dict(zip(pairs, entries.data.tolist(), strict=True))


def states_of(samples):
    """A dimod sample set's states, with the spins in their order."""
    return samples.record.sample[:, np.argsort(list(samples.variables))]


def annealing_trial(h, J, run):
    """`run` returns states and seconds."""
    return Trial(run, lambda result: mean_energy(h, J, result[0]), lambda result: result[1])


def on_every_core(sample, n_reads):
    """Share the reads of a serial sampler among processes. The time is that of the slowest."""
    shares = np.array_split(np.arange(n_reads), min(n_reads, cpu_count()))
    jobs = (delayed(sample)(len(share), seed) for seed, share in enumerate(shares, 1))
    states, seconds = zip(*Parallel(len(shares))(jobs), strict=True)
    return np.vstack(states), max(seconds)


def openjij_quadratic(n_reads, n_sweeps, h, J, dense=False):
    """`SASampler.sample`, on OpenJij's sparse or dense graph."""
    import openjij

    linear, quadratic = dict(enumerate(h.tolist())), couplings(J)

    def sample(reads, seed):
        model = openjij.BinaryQuadraticModel(linear, quadratic, 0.0, "SPIN", sparse=not dense)
        samples = openjij.SASampler().sample(
            model, num_reads=reads, num_sweeps=n_sweeps, sparse=not dense, seed=seed
        )
        return states_of(samples), np.sum(samples.info["list_exec_times"]) / 1e6

    return annealing_trial(h, J, partial(on_every_core, sample, n_reads))


def openjij_polynomial(n_reads, n_sweeps, h, J):
    """`SASampler.sample_hubo`, a separate annealer with threads of its own."""
    import openjij

    terms = {(i,): field for i, field in enumerate(h.tolist()) if field} | couplings(J)
    threads = min(n_reads, cpu_count())

    def run():
        samples = openjij.SASampler().sample_hubo(
            terms, "SPIN", num_reads=n_reads, num_sweeps=n_sweeps, num_threads=threads, seed=1
        )
        states = np.ones((n_reads, len(h)), np.int8)  # it leaves out spins that are in no term
        states[:, list(samples.variables)] = samples.record.sample
        return states, samples.info["time"]["sample"]

    return annealing_trial(h, J, run)


def dwave_samplers(n_reads, n_sweeps, h, J):
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    model = dimod.BinaryQuadraticModel(dict(enumerate(h.tolist())), couplings(J), 0.0, "SPIN")

    def sample(reads, seed):
        samples = SimulatedAnnealingSampler().sample(
            model, num_reads=reads, num_sweeps=n_sweeps, seed=seed
        )
        return states_of(samples), samples.info["timing"]["sampling_ns"] / 1e9

    return annealing_trial(h, J, partial(on_every_core, sample, n_reads))


def numpy_hopfield(patterns, cues, sources, max_iter=100):
    """Synchronous recall in float32. A cue leaves the batch at a fixed point or a cycle of two."""
    stored, start = patterns.astype(np.float32), cues.astype(np.float32)
    weights = stored.T @ stored
    np.fill_diagonal(weights, 0.5)  # fields are whole numbers, so this only keeps a tied unit as is

    def run():
        recalled, moving = np.empty_like(start), np.arange(len(start))
        before = now = start
        for _ in range(max_iter):
            after = now @ weights
            np.sign(after, out=after)
            done = (after == now).all(axis=1) | (after == before).all(axis=1)
            before, now = now, after
            if done.any():
                recalled[moving[done]] = now[done]
                moving, before, now = moving[~done], before[~done], now[~done]
            if not len(moving):
                break
        recalled[moving] = now
        return recalled

    return Trial(run, partial(mean_overlap, sources))


def rbm_trial(kind, settings, X):
    """Fit any estimator that has BernoulliRBM's interface."""
    rbm = kind(**settings)
    return Trial(lambda: rbm.fit(X), partial(pseudo_likelihood, X))


sklearn_rbm = partial(rbm_trial, BernoulliRBM)
