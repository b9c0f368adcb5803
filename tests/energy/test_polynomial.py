import numpy as np
import pytest

from fastnn import Polynomial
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
