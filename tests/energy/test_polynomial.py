import numpy as np
import pytest

from fastnn import Polynomial, anneal
from fastnn._core.threads import ALONE
from fastnn.energy._kernels.polynomial import PolynomialChains
from tests.reference.energy import every_state

VARTYPES = ["binary", "spin"]


def random_terms(n, seed, count=30):
    """Of orders 0 to 5, unsorted, and with some variables repeated."""
    rng = np.random.default_rng(seed)
    keys = [tuple(rng.integers(n, size=rng.integers(6)).tolist()) for _ in range(count)]
    return {key: rng.normal() for key in [*keys, (n - 1,)]}


def states_of(vartype, n):
    spins = every_state(n)
    return spins if vartype == "spin" else (spins + 1) // 2


def plain_energies(terms, states):
    return sum(value * states[:, list(key)].prod(axis=1) for key, value in terms.items())


@pytest.mark.parametrize("vartype", VARTYPES)
def test_energies_are_the_sum_of_the_terms(vartype):
    terms, states = random_terms(7, 0), states_of(vartype, 7)
    problem, expected = Polynomial(terms, vartype), plain_energies(terms, states)
    assert problem.energy(states) == pytest.approx(expected)
    assert plain_energies(problem.terms, states) == pytest.approx(expected)
    assert problem.to_binary().energy(states > 0) == pytest.approx(expected)


def test_like_terms_merge():
    terms = {(1, 0): 1, (0, 1): 2, (2, 2): 5, (3,): 1, (3, 3, 3): -1}
    assert Polynomial(terms).terms == {(2,): 5, (0, 1): 3}
    assert Polynomial(terms, "spin").terms == {(): 5, (0, 1): 3}
    assert Polynomial(terms).n_variables == 4


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (({("a", "b"): 1},), "PolynomialSampler"),
        (({3: 1},), "tuple"),
        (({(0, -1): 1},), "from 0"),
        (({(0.5,): 1},), "from 0"),
        (({(0,): np.nan},), "NaN"),
        (({(): 1},), "at least one"),
        (({(4,): 1}, "binary", 3), "n_variables is 3"),
        (({(0,): 1}, "integer"), "vartype"),
        (([1, 2],), "dict"),
    ],
)
def test_bad_terms_are_explained(arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        Polynomial(*arguments)


@pytest.mark.parametrize("vartype", VARTYPES)
def test_each_flip_changes_the_energy_as_a_recomputation_says(isa, vartype):
    terms = random_terms(9, 1, 60)
    space = Polynomial(terms, vartype)._search_space()
    spins = space.random_rows(19, 0, 0)
    before = plain_energies(terms, space.to_states(spins))
    flipped = [spins * np.where(np.arange(9) == i, -1, 1).astype(np.int8) for i in range(9)]
    expected = [plain_energies(terms, space.to_states(each)) - before for each in flipped]
    assert PolynomialChains(space.fields, spins, ALONE).rises() == pytest.approx(np.array(expected))


@pytest.mark.parametrize("rule", ["metropolis", "gibbs"])
@pytest.mark.parametrize("vartype", VARTYPES)
def test_chains_settle_on_the_boltzmann_distribution(isa, vartype, rule):
    terms = random_terms(4, 2, 8)
    space = Polynomial(terms, vartype)._search_space()
    chains = PolynomialChains(space.fields, space.random_rows(4000, 0, 0), ALONE)
    chains.advance(np.full(30, 2.0), rule)
    shares = (chains.states()[:, None] == every_state(4)).all(axis=2).mean(axis=0)
    odds = np.exp(-plain_energies(terms, states_of(vartype, 4)) / 2)
    assert shares == pytest.approx(odds / odds.sum(), abs=0.025)


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
@pytest.mark.parametrize("vartype", VARTYPES)
def test_annealing_agrees_with_enumeration(vartype, scale):
    for seed in range(4):
        terms = {key: scale * value for key, value in random_terms(11, seed, 50).items()}
        result = anneal(Polynomial(terms, vartype), random_state=seed)
        lowest = plain_energies(terms, states_of(vartype, 11)).min()
        assert result.best_energy / scale == pytest.approx(lowest / scale)
        assert result.energies / scale == pytest.approx(
            plain_energies(terms, result.states) / scale
        )


def test_a_weak_part_is_annealed_beside_a_strong_one():
    weak = random_terms(12, 3, 60)
    strong = {(12 + i, 13 + i, 14 + i): -1e6 for i in range(10)}
    lowest = plain_energies(weak, every_state(12)).min()

    def share_solved(terms):
        states = anneal(Polynomial(terms, "spin"), 256, random_state=0).states
        return np.mean(plain_energies(weak, states) < lowest + 1e-9)

    assert share_solved(weak | strong) > 0.8 * share_solved(weak) > 0.3


def test_a_constant_can_be_annealed():
    assert anneal(Polynomial({(): 2.5}, n_variables=3)).best_energy == 2.5


def test_the_dimod_sampler_keeps_labels():
    dimod = pytest.importorskip("dimod")
    from fastnn.dimod import PolynomialSampler

    labels, sampler = ["a", 1, ("b", 2), "c", 0, "d"], PolynomialSampler()
    terms = {tuple({labels[i] for i in key}): v for key, v in random_terms(6, 0).items()}
    for vartype in "BINARY", "SPIN":
        model = dimod.BinaryPolynomial(terms, vartype)
        samples = sampler.sample_poly(model, num_reads=5, seed=0)
        assert (len(samples), samples.vartype) == (5, model.vartype)
        assert samples.record.energy == pytest.approx(model.energies(samples))
        lowest = dimod.ExactPolySolver().sample_poly(model).first
        assert samples.first.energy == pytest.approx(lowest.energy)
        kept = sampler.sample_poly(model, initial_states=lowest.sample, beta_range=(1e9, 1e9))
        assert kept.first.sample == lowest.sample
    assert sampler.sample_hising({"a": 1}, {("a", "b", "c"): 2}).first.energy == -3
    assert sampler.sample_hubo({(): 4}).first.energy == 4
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        sampler.sample_hubo({("a",): 1}, chain_strength=2)
    with pytest.raises(ValueError, match="variable 'b'"):
        sampler.sample_hubo({("a", "b"): 1}, initial_states={"a": 1})
