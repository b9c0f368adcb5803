import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.neural_network import BernoulliRBM

from fastnn import RBM, BoltzmannMachine
from fastnn.energy import partition
from tests.reference.energy import every_state


def known_machine(n):
    rng = np.random.default_rng(n)
    upper = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < 5 / n), 1)
    weights = upper + upper.T
    return BoltzmannMachine(
        weights, weights.sum(axis=1) / 2 + rng.normal(0, 0.5, n), random_state=0
    )


@pytest.mark.parametrize("n", [1, 8, 20])
def test_a_known_machine_is_recovered(n):
    known = known_machine(n)
    learnt = BoltzmannMachine.from_samples(known.sample(20_000))
    assert_allclose(learnt.weights, known.weights, atol=0.2)
    # A threshold gathers the errors of all its unit's weights; the field on a spin does not.
    fields = [each.thresholds - each.weights.sum(axis=1) / 2 for each in (learnt, known)]
    assert_allclose(*fields, atol=0.15)


@pytest.mark.parametrize("n", [6, 20])
@pytest.mark.parametrize("n_rows", [1, 10, 500])
def test_constant_and_copied_columns_are_learnt_with_finite_weights(n, n_rows):
    X = np.random.default_rng(0).integers(2, size=(n_rows, n))
    X[:, 0], X[:, 1], X[:, 3], X[:, 5] = 0, 1, X[:, 2], 1 - X[:, 4]
    machine = BoltzmannMachine.from_samples(X, random_state=0)
    assert np.abs(machine.weights).max() < 25
    assert np.abs(machine.weights[:2]).max() < 0.05
    drawn = machine.sample(2000)
    kept = [1 - drawn[:, 0], drawn[:, 1], drawn[:, 2] == drawn[:, 3], drawn[:, 4] != drawn[:, 5]]
    assert np.mean(kept, axis=1).min() > (0.99 if n_rows > 10 else 0.55)


def test_noise_gives_next_to_no_weights():
    X = np.random.default_rng(0).random((200, 60)) < 0.4
    assert BoltzmannMachine.from_samples(X).weights.std() < 0.03


@pytest.mark.parametrize("held", [sparse.csc_array, pd.DataFrame, lambda X: 2.0 * X - 1])
def test_samples_may_be_held_in_any_way(held):
    X = known_machine(16).sample(200)
    assert_array_equal(*(BoltzmannMachine.from_samples(each).weights for each in (X, held(X))))


@pytest.mark.parametrize(
    ("row", "words"), [([0, 2], "only"), ([0, -1], "only"), ([0, np.nan], "NaN")]
)
def test_other_values_are_refused(row, words):
    with pytest.raises(ValueError, match=words):
        BoltzmannMachine.from_samples([row, [1, 1]])


def random_rbm(n_visible, n_hidden):
    rng = np.random.default_rng(0)
    rbm = RBM(n_hidden, n_iter=0, random_state=0).fit(np.zeros((1, n_visible)))
    for name in "components_", "intercept_hidden_", "intercept_visible_":
        setattr(rbm, name, rng.normal(size=getattr(rbm, name).shape))
    return rbm


@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
@pytest.mark.parametrize("sizes", [(4, 7), (7, 4)])
def test_an_rbms_likelihood_matches_enumeration(held, sizes):
    rbm, (visible, hidden) = random_rbm(*sizes), (every_state(n, 0) for n in sizes)
    joint = visible @ rbm.components_.T @ hidden.T + hidden @ rbm.intercept_hidden_
    logs = special.logsumexp(joint, axis=1) + visible @ rbm.intercept_visible_
    assert_allclose(rbm.free_energy(held(visible)), -logs)
    assert_allclose(rbm.log_likelihood(held(visible)), special.log_softmax(logs))


def test_importance_sampling_matches_enumeration_and_repeats(monkeypatch):
    rbm, X = random_rbm(40, 12), np.eye(40)
    exact = rbm.log_likelihood(X)
    monkeypatch.setattr(partition, "SMALL_LAYER", 0)
    monkeypatch.setattr(partition, "MOST_POTENTIALS", 0)
    estimate = rbm.log_likelihood(X)
    assert 0 < np.abs(estimate - exact).max() < 0.1
    assert_array_equal(rbm.log_likelihood(X[:20]), estimate[:20])


def test_a_small_rbm_learns_many_templates_about_as_well_as_scikit_learns():
    """With every visible bias started at its log-odds, some templates are never learnt."""
    rng = np.random.default_rng(1)
    templates = rng.random((20, 500)) < 0.25
    X = 1.0 * (templates[rng.integers(20, size=2000)] ^ (rng.random((2000, 500)) < 0.03))
    ours, theirs = (kind(32, n_iter=4, random_state=0).fit(X) for kind in (RBM, BernoulliRBM))
    assert ours.score_samples(X).mean() > 1.2 * theirs.score_samples(X).mean()


def test_gibbs_leaves_the_learnt_state_alone_and_is_counted_in_copies():
    rbm, X = random_rbm(30, 5), np.eye(30)
    state, fields = rbm._model, vars(rbm._model).copy()
    first, twin = rbm.gibbs(X), copy.copy(rbm)
    assert rbm._model is state
    assert all(vars(state)[name] is value for name, value in fields.items())
    assert_array_equal(second := rbm.gibbs(X), twin.gibbs(X))
    assert (first != second).any()
