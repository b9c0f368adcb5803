import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastnn import ContinuousHopfield

UNITS = pytest.mark.parametrize(("activation", "low"), [("tanh", -1), ("logistic", 0)])
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


@UNITS
@FORMS
def test_energy_falls_from_a_corner_to_a_fixed_point(activation, low, form):
    rng = np.random.default_rng(0)
    W, theta, cues = rng.normal(size=(8, 8)), rng.normal(size=8), rng.choice([low, 1], (3, 8))
    net = ContinuousHopfield(form(W + W.T), theta, gain=2, tau=0.5, activation=activation)
    energies = net.energy(net.trajectory(cues[0], np.linspace(0, 10, 200)))
    assert np.diff(energies).max() < 1e-8
    assert energies[-1] < energies[0]
    ends = net.recall(cues)
    x = ends @ (W + W.T) - theta
    assert_allclose(ends, np.tanh(x) if low else 1 / (1 + np.exp(-x)), atol=1e-5)
    assert_allclose(net.recall(cues[1]), ends[1])
    nudges = 1e-7 * np.eye(8)[np.abs(x[0]) < 3]
    assert_allclose(net.energy(ends[0] + nudges), net.energy(ends[0]), rtol=0, atol=1e-10)


@FORMS
def test_a_lone_unit_relaxes_exponentially(form):
    net, times = ContinuousHopfield(form([[0.0]]), 0.2, gain=3, tau=2), np.array([0, 1, 1, 4])
    exact = np.tanh(-1.2 + (np.arctanh(0.5) + 1.2) * np.exp(-times / 2))
    assert_allclose(net.trajectory([0.5], times)[:, 0], exact, atol=1e-7)
    assert_allclose([net.recall([0.5], t)[0] for t in times], exact, atol=1e-7)
    assert net.trajectory([1], [0]).tolist() == [[1]]


@FORMS
def test_a_stiff_network_settles(form):
    assert_allclose(ContinuousHopfield(form([[-1]]), 0.5, gain=1e6).recall([1]), -0.5, atol=1e-5)


def test_a_cycle_warns(monkeypatch):
    monkeypatch.setattr("fastnn.energy.continuous.PATIENCE", 30)
    with pytest.warns(ConvergenceWarning, match="1 of 1 cues"):
        ContinuousHopfield([[1, -2], [2, 1]], gain=2).recall([1, 0])


def test_bad_input():
    net = ContinuousHopfield(np.eye(2))
    for cue in [2, 0], [np.nan, 0], [0]:
        with pytest.raises(ValueError, match="cues must"):
            net.recall(cue)
    with pytest.raises(ValueError, match="rising"):
        net.trajectory([0, 0], [1, 0])
    with pytest.raises(ValueError, match="gain"):
        ContinuousHopfield(np.eye(2), gain=0)
    with pytest.raises(ValueError, match="read-only"):
        net.weights[0, 0] = 2
