import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.neural_network import BernoulliRBM

from fastnn import RBM, BoltzmannMachine
from tests.reference.energy import every_state

W = np.array([[0, 1.1, -2, 0], [1.1, 0, 0.7, -1], [-2, 0.7, 0, 1.5], [0, -1, 1.5, 0]])
THETA, STATES = np.array([0.3, -0.5, 0.2, 1]), every_state(4, 0)
ENERGIES = STATES @ THETA - (STATES @ W * STATES).sum(axis=1) / 2
BARS = np.repeat(np.eye(3), 4, axis=1)[np.arange(150) % 3]


def frequencies(samples):
    return np.bincount(samples @ [8, 4, 2, 1], minlength=16) / len(samples)


@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("scale", "T"), [(1, 0.7), (1, 3), (1e-60, 1), (1e60, 1), (1, 1e60)])
@pytest.mark.parametrize("n_chains", [1, 64])
def test_frequencies_match_the_enumerated_distribution(held, scale, T, n_chains):
    machine = BoltzmannMachine(held(W * scale), THETA * scale, random_state=0)
    assert_allclose(machine.energy(STATES) / scale, ENERGIES, atol=1e-12)
    samples = machine.sample(30_001, T * scale, n_chains=n_chains)
    assert_allclose(frequencies(samples), special.softmax(-ENERGIES / T), atol=0.01)


@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
def test_clamped_units_condition_sampling_and_cooling(held):
    machine, clamped = BoltzmannMachine(held(W), THETA, random_state=0), {2: 1, 1: 0}
    energies = np.where((STATES[:, 2] == 1) & (STATES[:, 1] == 0), ENERGIES, np.inf)
    found = frequencies(machine.sample(30_000, clamped=clamped))
    assert_allclose(found, special.softmax(-energies), atol=0.01)
    for result, expected in (machine.cool(), ENERGIES), (machine.cool(clamped=clamped), energies):
        assert_array_equal(result.best_state, STATES[expected.argmin()])
        assert result.best_energy == pytest.approx(expected.min())
    assert machine.sample(2, clamped=dict.fromkeys(range(4), 1)).all()


def test_burn_in_and_thinning_skip_sweeps_of_one_chain():
    def sample(n, **options):
        return BoltzmannMachine(W, THETA, random_state=0).sample(n, n_chains=1, **options)

    assert_array_equal(sample(10, burn_in=7, thin=3), sample(37, burn_in=0, thin=1)[9::3])


def test_repeated_calls_differ_and_the_sequence_repeats():
    def draws():
        machine, rbm = BoltzmannMachine(W, random_state=0), RBM(5, random_state=0).fit(BARS)
        return [(machine.sample(50).tobytes(), rbm.gibbs(BARS).tobytes()) for _ in range(2)]

    first, second = draws()
    assert draws() == [first, second]
    assert all(a != b for a, b in zip(first, second, strict=True))


def test_mistakes_are_named():
    for weights in np.triu(W), W + np.eye(4):
        with pytest.raises(ValueError, match="symmetric, with a zero diagonal"):
            BoltzmannMachine(weights)
    for options in {"clamped": {4: 1}}, {"clamped": {0: -1}}, {"temperature": -1}, {"thin": 0}:
        with pytest.raises(ValueError, match=next(iter(options))):
            BoltzmannMachine(W).sample(1, **options)


@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
def test_the_rbm_answers_as_scikit_learn_does(held):
    theirs = BernoulliRBM(7, random_state=0).fit(BARS)
    mine = RBM(**theirs.get_params()).fit(held(BARS))
    assert mine.score_samples(BARS).mean() > 1.2 * theirs.score_samples(BARS).mean()
    for name in "components_", "intercept_hidden_", "intercept_visible_", "h_samples_":
        setattr(mine, name, getattr(theirs, name))
    assert_allclose(mine.transform(held(BARS)), theirs.transform(BARS), atol=1e-12)
    assert_allclose(mine.score_samples(held(BARS)), theirs.score_samples(BARS), atol=1e-10)
    assert mine.gibbs(held(BARS)).dtype == theirs.gibbs(BARS).dtype
    assert mine.gibbs(BARS[0]).shape == (12,)


@pytest.mark.parametrize("persistent", [True, False])
@pytest.mark.parametrize("k", [1, 3])
def test_the_rbm_learns_to_reconstruct(persistent, k):
    rbm = RBM(8, n_iter=60, n_gibbs_steps=k, persistent=persistent, random_state=0).fit(BARS)
    noisy = BARS.copy()
    noisy[:, 0] = 1 - noisy[:, 0]
    assert_array_equal(rbm.reconstruct(noisy).round(), BARS)


def test_gibbs_steps_reach_the_machines_distribution():
    rbm = RBM(4, n_iter=0, random_state=0).fit(STATES)
    rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_ = W, THETA, -THETA
    expected = special.softmax(STATES @ THETA + np.logaddexp(0, STATES @ W - THETA).sum(axis=1))
    assert_allclose(frequencies(rbm.gibbs(np.zeros((20_000, 4)), 12)), expected, atol=0.01)


def test_partial_fit_takes_any_batch_and_either_dtype():
    rbm = RBM(4, random_state=0).partial_fit(BARS[:1].astype("f4"))
    for batch in BARS, sparse.csr_array(BARS[:3]), BARS[:7] > 0:
        before = rbm.components_.copy()
        steps = math.ceil(batch.shape[0] / rbm.batch_size)
        assert 0 < np.abs(rbm.partial_fit(batch).components_ - before).max() <= 0.1 * steps


@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(("low", "high"), [(0, 255), (-1, 1), (1000, 1004)])
def test_the_rbm_learns_the_same_in_any_coding(held, method, low, high):
    raw = held(low + (high - low) * BARS)
    tidy, rbm = (getattr(RBM(4, random_state=0), method)(X) for X in (BARS * 1.0, raw))
    assert tidy.feature_range_ is None
    assert ([low, high] == rbm.feature_range_.T).all()
    assert_allclose(rbm.transform(raw), tidy.transform(BARS), atol=1e-12)
    assert_allclose(rbm.reconstruct(raw), low + (high - low) * tidy.reconstruct(BARS))
    assert_allclose(rbm.score_samples(raw), tidy.score_samples(BARS))
    assert (rbm.gibbs(rbm.gibbs(raw)) == tidy.gibbs(tidy.gibbs(BARS))).all()


@pytest.mark.parametrize("n_rows", [1, 3000])
def test_a_gibbs_step_draws_at_the_right_odds(n_rows):
    rbm = RBM(2, n_iter=0, random_state=0).fit(np.zeros((1, 3)))
    rbm.components_, rbm.intercept_visible_ = np.zeros((2, 3)), [-2, 0, 1]
    draws = np.vstack([rbm.gibbs(np.zeros((n_rows, 3))) for _ in range(3000 // n_rows)])
    assert_allclose(draws.mean(axis=0), 1 / (1 + np.exp([2, 0, -1])), atol=0.03)


@pytest.mark.parametrize("held", [np.ndarray.tolist, pd.DataFrame])
def test_booleans_are_states_however_they_are_held(held):
    first, second = (RBM(4, random_state=0).fit(50 + 100 * BARS) for _ in range(2))
    assert (first.gibbs(BARS > 0) == second.gibbs(held(BARS > 0))).all()


@pytest.mark.parametrize(
    "name", ["components_", "intercept_hidden_", "intercept_visible_", "h_samples_"]
)
def test_assigning_replaces_the_rbms_state(name):
    rbm = RBM(4, n_iter=1, random_state=0).fit(BARS)
    state, view = rbm._model, getattr(rbm, name)
    before = view.copy()
    setattr(rbm, name, before + 1)
    assert rbm._model is not state
    assert_array_equal(view, before)
    assert_array_equal(getattr(rbm, name), before + 1)
