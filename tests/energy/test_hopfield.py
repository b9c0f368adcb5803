import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastnn import CapacityWarning, CycleWarning, Hopfield
from tests.reference import energy

RULES = ["hebb", "storkey", "projection"]
overloaded = pytest.mark.filterwarnings("ignore::fastnn.CapacityWarning")


def spins(*shape, seed=0, ones=0.5):
    return np.where(np.random.default_rng(seed).random(shape) < ones, 1, -1)


def test_the_worked_example():
    patterns = [[-1, -1, 1, 1], [1, -1, 1, -1]]
    memory = Hopfield(random_state=0).fit(patterns)
    assert_array_equal(memory.weights_, -2 * np.eye(4)[::-1])
    assert set(memory.identify(memory.recall([[-1, -1, 1, -1]] * 30))) == {0, 1}


def test_the_worked_cycles():
    together = Hopfield.from_weights(-np.eye(3), update="synchronous")
    assert together.path([1, 1, 1])[:3].tolist() == [[1, 1, 1], [-1, -1, -1], [1, 1, 1]]
    assert together.settle([1, 1, 1]).periods == 2
    in_turn = Hopfield.from_weights(-np.eye(3), random_state=0)
    assert len(np.unique(in_turn.path([1, 1, 1]), axis=0)) == 8
    assert in_turn.settle([1, 1, 1])[1:] == (100, 0)
    skew = Hopfield.from_weights([[0, 1], [-1, 0]], update="synchronous")
    assert skew.settle([1, 1]).periods == 4
    assert skew.path([1, 1])[1].tolist() == [1, -1]


def test_a_synchronous_cycle_is_reported():
    with pytest.warns(CycleWarning, match="1 of 1 cues"):
        Hopfield(update="synchronous").fit([[1, -1]]).recall([1, 1])


@overloaded
@given(st.sampled_from(RULES), st.integers(1, 40), st.integers(1, 12), st.integers(0, 99))
def test_every_flip_lowers_the_energy(rule, n, count, seed):
    thresholds = np.random.default_rng(seed).normal(size=n) * (seed % 2)
    memory = Hopfield(rule, thresholds=thresholds).fit(spins(count, n, seed=seed))
    cue = spins(n, seed=seed + 1)
    path = memory.path(cue)
    energies = path @ thresholds - (path @ memory.weights_ * path).sum(axis=1) / 2
    assert_allclose(memory.energy(path), energies, atol=1e-10)
    assert (np.diff(energies) < 0).all()
    assert ((path[1:] != path[:-1]).sum(axis=1) == 1).all()
    assert_array_equal(path[[0, -1]], [cue, memory.recall(cue)])


@overloaded
@pytest.mark.parametrize(("count", "low", "high"), [(100, 0.99, 1), (130, 0.9, 1), (200, 0, 0.6)])
def test_recall_collapses_near_014_patterns_per_unit(count, low, high):
    patterns = spins(count, 1000)
    assert (
        low <= (Hopfield(random_state=0).fit(patterns).recall(patterns) * patterns).mean() <= high
    )


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("update", ["asynchronous", "synchronous"])
def test_storage_at_once_or_in_parts_and_recall(rule, update):
    patterns = spins(5, 101)
    parts = Hopfield(rule, update=update).partial_fit(patterns[:2]).partial_fit(patterns[2:])
    for memory in parts, Hopfield(rule, update=update).fit(patterns):
        assert_allclose(memory.weights_, getattr(energy, rule)(patterns), atol=1e-12)
        assert_array_equal(memory.recall(patterns * spins(5, 101, seed=1, ones=0.9)), patterns)
        assert memory.identify([*patterns, -patterns[0]]).tolist() == [0, 1, 2, 3, 4, -1]


def test_correlated_patterns_need_the_projection_rule():
    patterns = spins(12, 80, ones=0.85)
    with pytest.warns(CapacityWarning, match="of 12 stored.*projection"):
        assert not Hopfield().fit(patterns).stable_.all()
    assert Hopfield("projection").fit(np.vstack([patterns, patterns])).stable_.all()


def test_answers_come_in_the_coding_of_the_cue():
    signed = spins(3, 60)
    ones = signed > 0
    codings = signed, signed.astype("f4"), signed.astype("i1"), ones, ones * 1, ones.astype("u1")
    for stored in codings:
        memory = Hopfield().fit(stored)
        for cues in codings:
            assert_array_equal(memory.recall(cues), cues, strict=True)
        assert_array_equal(memory.recall(pd.DataFrame(ones)), ones, strict=True)
    assert set(Hopfield().fit([[1, 1, 1, 0]]).recall([1, 1, 1, 1])) == {0, 1}
    assert_array_equal(Hopfield(binarize=128).fit(ones * 200).recall(ones * 130), ones)
    for wrong, word in ([[0, 0.5]], "binarize"), ([[-1, 0, 1]], "mixes"):
        with pytest.raises(ValueError, match=word):
            Hopfield().fit(wrong)


def test_known_units_are_held():
    patterns, known = spins(3, 200), np.arange(200) < 80
    memory, cues = Hopfield(random_state=0).fit(patterns), np.where(known, patterns, 1)
    assert_array_equal(memory.recall(cues, known), patterns)
    assert_array_equal(memory.recall(cues, np.ones(cues.shape, bool)), cues)
    with pytest.raises(ValueError, match="mask"):
        memory.recall(cues, [0, 1])


@pytest.mark.parametrize("scale", [1e-200, 0.1, 1, 1e200])
def test_thresholds_and_ties_at_any_scale(scale):
    memory = Hopfield.from_weights(scale * (1 - np.eye(3)), scale * np.array([2, -3, -3]))
    assert memory.recall([[1, 1, 1], [-1, -1, -1]]).tolist() == [[1, 1, 1], [-1, 1, 1]]
