"""`ConstrainedSampler`, against dimod's enumeration and its own checks."""

import numpy as np
import pytest

dimod = pytest.importorskip("dimod")

from fastnn._core.threads import ALONE  # noqa: E402
from fastnn.dimod import ConstrainedSampler  # noqa: E402
from fastnn.dimod.constrained import _model_of  # noqa: E402
from fastnn.energy._kernels.constrained import ConstrainedChains  # noqa: E402
from fastnn.energy.constraints.space import ConstrainedSpace  # noqa: E402


def mixed_model(seed):
    """Every kind of variable and of constraint."""
    rng = np.random.default_rng(seed)
    a, b, c, d = dimod.Binaries("abcd")
    s, t = dimod.Spins([("s", 0), 7])
    i, j = dimod.Integer("i", lower_bound=-3, upper_bound=4), dimod.Integer("j", upper_bound=5)
    every = a, b, c, d, s, t, i, j
    cqm = dimod.CQM()
    cqm.set_objective(sum(rng.normal() * u * (v + 1) for u in every for v in every[seed % 2 :: 2]))
    cqm.add_discrete("abc", label="choice")
    cqm.add_constraint(i + 2 * j - s + 1 <= 7, label="linear")
    cqm.add_constraint(i * i + j * d - s * t >= 2, label="quadratic")
    cqm.add_constraint(i + j + t == 3, label="soft", weight=1.5)
    cqm.add_constraint(a + d + s <= 0, label="squared", weight=0.7, penalty="quadratic")
    return cqm


@pytest.mark.parametrize("seed", range(6))
def test_agrees_with_enumeration(seed):
    cqm = mixed_model(seed)
    exact = dimod.ExactCQMSolver().sample_cqm(cqm).record
    samples = ConstrainedSampler().sample_cqm(cqm, num_reads=8, num_sweeps=200, seed=0, label="x")
    assert samples.first.is_feasible
    assert samples.first.energy == pytest.approx(exact.energy[exact.is_feasible].min())
    checked = dimod.SampleSet.from_samples_cqm((samples.record.sample, samples.variables), cqm)
    for field in "energy", "is_satisfied", "is_feasible":
        np.testing.assert_allclose(samples.record[field], checked.record[field])
    assert samples.info["constraint_labels"] == checked.info["constraint_labels"]
    assert samples.info["problem_label"] == "x"


@pytest.mark.parametrize("seed", range(3))
def test_each_move_is_priced_as_dimod_would(seed):
    cqm = mixed_model(seed)
    space = ConstrainedSpace(_model_of(cqm))
    chains = ConstrainedChains(space.layout, space.random_rows(1, seed, 0), ALONE, 0, 0, 1.0)
    moves = np.vstack([chains.try_moves(100, links, True) for links in (1, 4)])
    states = np.vstack([chains.states(), moves[:, 3:]])
    checked = dimod.SampleSet.from_samples_cqm((states, cqm.variables), cqm).record
    np.testing.assert_allclose(moves[:, 0], checked.energy[1:] - checked.energy[0], atol=1e-9)
    np.testing.assert_array_equal(moves[:, 2], (~checked.is_satisfied[1:, :3]).sum(axis=1))


def test_wide_integers_are_solved_to_the_last_unit():
    x, y, z = dimod.Integers("xyz")  # bounded only by the constraint
    cqm = dimod.CQM()
    cqm.set_objective((x - 400_003) ** 2 + (y - 300_000) ** 2 + (z - 300_000) ** 2)
    cqm.add_constraint(x + y + z == 1_000_000)
    best = ConstrainedSampler().sample_cqm(cqm, seed=0).first
    assert best.sample == {"x": 400_002, "y": 299_999, "z": 299_999}


def test_what_it_cannot_take_is_refused_by_name():
    for variable, fault in (dimod.Real("flow"), "real"), (dimod.Integer("flow"), "upper_bound"):
        cqm = dimod.CQM()
        cqm.set_objective(variable + dimod.Binary("x"))
        with pytest.raises(ValueError, match=f"'flow': .*{fault}"):
            ConstrainedSampler().sample_cqm(cqm)


def test_an_infeasible_model_names_its_constraint():
    cqm = dimod.CQM()
    cqm.add_constraint(sum(dimod.Binaries("ab")) >= 3, label="demand")
    with pytest.warns(UserWarning, match="'demand' is 2, but must be at least 3"):
        samples = ConstrainedSampler().sample_cqm(cqm, time_limit=0.02)
    assert not samples.record.is_feasible.any()


def test_a_start_is_checked_and_kept():
    cqm, sampler = mixed_model(0), ConstrainedSampler()
    best = sampler.sample_cqm(cqm, num_sweeps=100, seed=0).first
    again = sampler.sample_cqm(cqm, num_sweeps=1, initial_states=best.sample)
    np.testing.assert_allclose(again.record.energy, best.energy)
    with pytest.raises(ValueError, match="'j'"):
        sampler.sample_cqm(cqm, initial_states=best.sample | {"j": 6})


def test_an_empty_model_has_its_offset():
    cqm = dimod.CQM()
    cqm.objective.offset = 2
    assert ConstrainedSampler().sample_cqm(cqm).first.energy == 2
