"""Annealing in OpenJij and dwave-samplers, Hopfield recall in NumPy, and scikit-learn's RBM.

An Ising problem is (h, J), with energy h.s + s'Js and each coupling once, above the diagonal.
All annealers, fastnn's too, are timed by their own clocks, which leave out building the problem and
packing the answer. The measures of quality here judge fastnn too.
"""

from functools import partial

import numpy as np
from joblib import Parallel, cpu_count, delayed
from scipy import sparse
from sklearn.neural_network import BernoulliRBM

from bench.case import Trial

JUDGED_ROWS = 2_000
# Inverse temperatures, over a spin's typical field: from well above freezing to well below.
BETAS = 0.5, 15
OFFERED_SHARE = 31 / 32  # of the spins, in one of fastnn's Metropolis sweeps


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


def beta_range(J):
    """The ends of the geometric schedule that every annealer is given."""
    field = np.sqrt(2 * (J * J).sum() / J.shape[0])
    return [float(beta / field) for beta in BETAS]


def our_sweeps(n_sweeps):
    """The sweeps in which fastnn offers as many flips as a peer does in `n_sweeps`."""
    return round(n_sweeps / OFFERED_SHARE)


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
    hot, cold = beta_range(J)

    def sample(reads, seed):
        model = openjij.BinaryQuadraticModel(linear, quadratic, 0.0, "SPIN", sparse=not dense)
        samples = openjij.SASampler().sample(
            model, hot, cold, num_reads=reads, num_sweeps=n_sweeps, sparse=not dense, seed=seed
        )
        return states_of(samples), np.sum(samples.info["list_exec_times"]) / 1e6

    return annealing_trial(h, J, partial(on_every_core, sample, n_reads))


def openjij_polynomial(n_reads, n_sweeps, h, J):
    """`SASampler.sample_hubo`, a separate annealer with threads of its own."""
    import openjij

    terms = {(i,): field for i, field in enumerate(h.tolist()) if field} | couplings(J)
    threads, (hot, cold) = min(n_reads, cpu_count()), beta_range(J)

    def run():
        samples = openjij.SASampler().sample_hubo(
            terms,
            "SPIN",
            num_reads=n_reads,
            num_sweeps=n_sweeps,
            num_threads=threads,
            beta_min=hot,
            beta_max=cold,
            seed=1,
        )
        states = np.ones((n_reads, len(h)), np.int8)  # it leaves out spins that are in no term
        states[:, list(samples.variables)] = samples.record.sample
        return states, samples.info["time"]["sample"]

    return annealing_trial(h, J, run)


def dimod_sampling(sampler, n_sweeps, h, J):
    """A function from reads and a seed to states and seconds, for dwave-samplers or for fastnn."""
    import dimod

    model = dimod.BinaryQuadraticModel(dict(enumerate(h.tolist())), couplings(J), 0.0, "SPIN")
    betas = beta_range(J)

    def sample(reads, seed):
        samples = sampler().sample(
            model, beta_range=betas, num_reads=reads, num_sweeps=n_sweeps, seed=seed
        )
        return states_of(samples), samples.info["timing"]["sampling_ns"] / 1e9

    return sample


def dwave_samplers(n_reads, n_sweeps, h, J):
    from dwave.samplers import SimulatedAnnealingSampler

    sample = dimod_sampling(SimulatedAnnealingSampler, n_sweeps, h, J)
    return annealing_trial(h, J, partial(on_every_core, sample, n_reads))


def numpy_hopfield(patterns, cues, sources, max_iter=100):
    """Synchronous recall in float32. A cue leaves the batch at a fixed point or a cycle of two."""
    stored, start = patterns.astype(np.float32), cues.astype(np.float32)
    # Hebb's weights are P'P, less the diagonal. Fields are whole numbers, so the half that is left
    # there only keeps a tied unit as it is.
    diagonal = np.float32(len(stored) - 0.5)

    def run():
        recalled, moving = np.empty_like(start), np.arange(len(start))
        before = now = start
        for _ in range(max_iter):
            after = (now @ stored.T) @ stored
            after -= diagonal * now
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
