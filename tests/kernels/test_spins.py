from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

from fastnn._core.threads import ALONE, team_for
from fastnn.energy._kernels import recall
from fastnn.energy._kernels.chains import Chains, random_states
from fastnn.energy._kernels.couplings import Couplings
from fastnn.energy._kernels.energies import energies
from fastnn.energy._kernels.packed import PackedChains, PackedCouplings
from fastnn.energy._kernels.storkey import store_storkey
from tests.reference import energy

LEVELS = np.array([9.0, 3.0, 1.0, 0.0])
# Units, chains, and whether sparse.
LAYOUTS = {
    "one unit": (1, 3, False),
    "lone dense": (67, 3, False),
    "lone bytes": (261, 1, False),
    "lone sparse": (37, 2, True),
    "lone sparse blocks": (149, 1, True),
    "dense lanes": (13, 19, False),
    "sparse lanes": (21, 67, True),
}


def graph(n, dtype, csr=False, exact=True):
    rng = np.random.default_rng(n)
    values = rng.integers(-3, 4, (n + 1, n)) * 1.0 if exact else rng.normal(size=(n + 1, n))
    weights = np.triu(values[1:] * (rng.random((n, n)) < (5 / n if csr else 1)), 1)
    weights, biases = weights + weights.T, values[0]
    held = sparse.csr_array(weights) if csr else weights
    return weights, biases, Couplings(held, biases, 0 if exact else 1e-6, dtype)


@cache
def courses(n, n_chains, csr, exact, rule):
    weights, biases, _ = graph(n, float, csr, exact)
    starts = enumerate(random_states(n_chains, n, 3), 11)
    return [list(energy.course(weights, biases, s, LEVELS, rule, 7, i)) for i, s in starts]


def test_the_noise_is_logistic_and_its_logarithm_close():
    x = np.geomspace(1e-10, 1e10, 9999)
    assert_allclose(energy.rough_log(x), np.log(x), rtol=0, atol=1e-4)
    assert_allclose(energy.centred_log(x), np.log(x), rtol=0, atol=3e-5)
    draws = special.expit([energy.noise("gibbs", 1, chain, 1, 5000) for chain in range(4)])
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef([*draws[:, 1:], draws[0, :-1]]) - np.eye(5)).max() < 0.05


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("rule", "exact"), [("metropolis", True), ("gibbs", False), ("logistic", True)]
)
def test_sweeps(isa, dtype, layout, rule, exact):
    n, n_chains, csr = LAYOUTS[layout]
    couplings, start = graph(n, dtype, csr, exact)[2], random_states(n_chains, n, 3)
    chains = Chains(couplings, start, ALONE, 7, 11)
    found = np.vstack([chains.advance(part, rule, 1) for part in (LEVELS[:1], LEVELS[1:])])
    assert_array_equal(found.swapaxes(0, 1), courses(n, n_chains, csr, exact, rule))
    assert_array_equal(chains.states(), found[-1])


@pytest.mark.parametrize("layout", ["one unit", "lone bytes", "dense lanes", "lone sparse"])
@pytest.mark.parametrize(("rule", "exact"), [("metropolis", True), ("gibbs", False)])
def test_sweeps_in_random_order(isa, dtype, layout, rule, exact):
    n, n_chains, csr = LAYOUTS[layout]
    weights, biases, couplings = graph(n, dtype, csr, exact)
    start = random_states(n_chains, n, 3)
    found = Chains(couplings, start, ALONE, 7, 11, True).advance(LEVELS, rule, 1)
    for chain, spins in enumerate(start):
        course = energy.random_order_course(weights, biases, spins, LEVELS, rule, 7, 11 + chain)
        assert_array_equal(found[:, chain], list(course))


@cache
def minima(n, n_chains, csr, exact, pairs):
    weights, biases, _ = graph(n, float, csr, exact)
    return [energy.descend(weights, biases, s, pairs) for s in random_states(n_chains, n, 3)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("pairs", [False, True])
def test_descent(isa, dtype, layout, exact, pairs):
    n, n_chains, csr = LAYOUTS[layout]
    chains = Chains(graph(n, dtype, csr, exact)[2], random_states(n_chains, n, 3), ALONE)
    chains.descend(pairs)
    assert_array_equal(chains.states(), minima(n, n_chains, csr, exact, pairs))


@pytest.mark.parametrize("rule", ["metropolis", "gibbs", "logistic"])
@pytest.mark.parametrize(("n", "n_chains", "exact"), [(1, 3, True), (67, 35, True), (41, 5, False)])
def test_packed_sweeps(isa, dtype, n, n_chains, exact, rule):
    weights, biases, couplings = graph(n, dtype, True, exact)
    packed, start = PackedCouplings(couplings), random_states(n_chains, n, 3)
    resolution, levels = packed.resolution, np.r_[1e40, 300, LEVELS]
    chains = PackedChains(packed, start, ALONE, 7, 64)
    found = np.vstack([chains.advance(part, rule, 1) for part in (levels[:1], levels[1:])])
    rounded = np.rint(weights / resolution), np.rint(biases / resolution)
    assert_array_equal(
        found, energy.packed_courses(*rounded, start, levels / resolution, rule, 7, 64)
    )
    errors = np.abs(rounded[0] * resolution - weights).sum(axis=1) + np.abs(
        rounded[1] * resolution - biases
    )
    assert packed.error == pytest.approx(errors.max(), abs=1e-5)


@pytest.mark.parametrize("rule", ["metropolis", "gibbs"])
def test_packed_chains_draw_independently_and_at_the_right_odds(rule):
    couplings = PackedCouplings(Couplings(sparse.csr_array((2, 2)), np.ones(2), 0, np.float32))
    chains = PackedChains(couplings, random_states(40, 2, 0), ALONE)
    ups = chains.advance(np.full(200_000, 2.0), rule, 5).reshape(-1, 80) > 0
    assert ups.mean() == pytest.approx(special.expit(-1), abs=0.001)
    assert np.abs(np.corrcoef(ups.T) - np.eye(80)).max() < 0.03


@pytest.mark.parametrize(("csr", "packed"), [(False, False), (True, False), (True, True)])
def test_a_chain_depends_on_its_number_and_not_on_its_group_or_thread(isa, dtype, csr, packed):
    couplings, alone = graph(45, dtype, csr, exact=False)[2], 32 if packed else 41
    kind, couplings = (PackedChains, PackedCouplings(couplings)) if packed else (Chains, couplings)

    def run(first, count, team=ALONE):
        chains = kind(couplings, random_states(count, 45, 1, first), team, 1, first)
        return chains.advance(np.full(300, 2.0), "metropolis", 150)

    together = run(0, 70)
    assert_array_equal(run(alone, 1), together[:, alone : alone + 1])
    with team_for(3, 1e12) as team:
        assert_array_equal(run(0, 70, team), together)


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "n_states"), [(1, 1), (5, 0), (23, 9), (261, 71)])
def test_energies(isa, held, n, n_states):
    rng, states = np.random.default_rng(0), random_states(n_states, n, 0)
    matrix, linear = rng.normal(size=(n, n)) * (rng.random((n, n)) < 0.4), rng.normal(size=n)
    expected = states @ linear + (states @ matrix * states).sum(axis=1)
    with team_for(2, 1e12) as team:
        assert_allclose(energies(held(matrix), linear, states, team), expected, atol=1e-11)


@pytest.mark.parametrize("factored", [False, True])
@pytest.mark.parametrize("n", [5, 67, 261])
def test_recall(isa, dtype, n, factored):
    patterns, cues = random_states(n // 15 + 2, n, 0) * 1.0, random_states(27, n, 1)
    weights, thresholds = energy.hebb(patterns), np.arange(n) % 3 - 1.0
    couplings = Couplings(-weights, thresholds, 0, dtype)
    factors = recall.HebbFactors(patterns, dtype) if factored else None
    fixed, stepped, settled = random_states(27, n, 2) > 0, cues.copy(), cues.copy()
    recall.recall(couplings, factors, stepped, None, True, 1, 0, ALONE)
    assert_array_equal(stepped, energy.synchronous_step(weights, thresholds, cues))
    assert (recall.recall(couplings, factors, settled, fixed, False, 99, 0, ALONE)[1] == 1).all()
    following = energy.synchronous_step(weights, thresholds, settled)
    assert_array_equal(settled, np.where(fixed, cues, following))


@pytest.mark.parametrize("n", [1, 5, 37])
def test_storkey(isa, n):
    patterns, weights = random_states(6, n, 0) * 1.0, np.zeros((n, n))
    store_storkey(weights, patterns)
    assert_allclose(weights, energy.storkey(patterns), atol=1e-12)


def test_sums_of_the_largest_bytes_do_not_overflow(isa):
    weights, start = -63.5 * (1 - np.eye(700)), np.ones((1, 700), np.int8)
    levels = np.array([1e3, 1e9, 1e4, 0])
    narrow, wide = (
        Chains(Couplings(weights, np.zeros(700), 0, dtype), start, ALONE).advance(
            levels, "metropolis", 1
        )
        for dtype in (np.float32, np.float64)
    )
    assert_array_equal(narrow, wide)
