"""Every sampler, against exact answers."""

import dimod
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from fastnn.dimod import SimulatedAnnealingSampler
from tests.defaults import spin_systems as systems


def by_machine(h, J, temperature, n, sweeps):
    return 2 * systems.as_machine(h, J).sample(n, temperature) - 1


def by_one_chain(h, J, temperature, n, sweeps):
    machine = systems.as_machine(h, J)
    return 2 * machine.sample(n, temperature, burn_in=sweeps, thin=sweeps // 4, n_chains=1) - 1


def by_dimod(**options):
    def sample(h, J, temperature, n, sweeps):
        edges = sparse.coo_array(J)
        model = dimod.BQM.from_numpy_vectors(h, (edges.row, edges.col, edges.data), 0, "SPIN")
        betas = {"beta_range": [1 / temperature] * 2, "num_sweeps": sweeps}
        found = SimulatedAnnealingSampler().sample(model, num_reads=n, seed=0, **betas, **options)
        return found.record.sample[:, np.argsort(found.variables)].astype(int)

    return sample


SAMPLERS = {
    "machine": by_machine,
    "one chain": by_one_chain,
    "metropolis": by_dimod(),
    "gibbs": by_dimod(proposal_acceptance_criteria="Gibbs"),
    "random order": by_dimod(randomize_order=True),
}
every_sampler = pytest.mark.parametrize("sample", SAMPLERS.values(), ids=SAMPLERS)


def glass(n, scale=1.0):
    rng = np.random.default_rng(n)
    return scale * rng.normal(size=n) / 2, scale * np.triu(rng.normal(size=(n, n)), 1) / 2


def pinned_glass():
    h, J = glass(6)
    return np.r_[1e7, h[1:]], J


SMALL = {
    "dense": (*glass(8), 1.5),
    "tiny units": (*glass(6, 1e-30), 1e-30),
    "wide scales": (*pinned_glass(), 1.0),
    "ties": (np.zeros(8), systems.ring(8), 1.0),
    "near ties": (np.full(4, 1e-6), -systems.ring(4), 2.0),
    "free": (np.zeros(3), np.zeros((3, 3)), 1.0),
}


@every_sampler
@pytest.mark.parametrize("kind", SMALL)
def test_small_systems_match_enumeration(sample, kind):
    found = systems.moments(sample(*SMALL[kind], 8000, 120))
    assert_allclose(found, systems.exact_moments(*SMALL[kind]), atol=0.045)


@every_sampler
@pytest.mark.parametrize("field", [0, 0.1])
def test_a_ring_matches_its_transfer_matrix(sample, field):
    spins = sample(np.full(500, -field), -systems.ring(500), 1.5, 128, 120)
    assert spins.mean() == pytest.approx(systems.ring_magnetisation(field, 1.5), abs=0.025)
    if not field:
        assert (spins * np.roll(spins, 1, 1)).mean() == pytest.approx(np.tanh(1 / 1.5), abs=0.012)


@every_sampler
def test_a_large_lattice_has_onsagers_energy(sample):
    J = -systems.torus(64)
    spins = sample(np.zeros(64**2), J, 2.8, 32, 120)
    assert (spins @ J * spins).mean() == pytest.approx(systems.onsager_energy(2.8), abs=0.014)


@pytest.mark.parametrize("name", ["machine", "metropolis", "gibbs"])
@pytest.mark.parametrize("rise", [11.7, 12])
def test_rare_excitations_come_as_often_as_they_should(name, rise):
    n, reads = 4000, 2500
    spins = SAMPLERS[name](np.full(n, rise / 2), sparse.csr_array((n, n)), 1.0, reads, 8)
    expected = n * reads * special.expit(-rise)
    assert (spins > 0).sum() == pytest.approx(expected, abs=3.5 * np.sqrt(expected))


@pytest.mark.parametrize("name", ["machine", "gibbs"])
@pytest.mark.parametrize("field", [2e-5, 1e-4])
def test_a_tiny_field_is_felt(name, field):
    """After one sweep with one seed, runs in opposite fields differ only by the field's effect, so
    it shows in few samples. Beside the first spin's field, it is under half a 16-bit step."""
    J, reads = sparse.csr_array((2000, 2000)), round(0.1 / field)

    def total(h):
        h = np.r_[5, np.full(1999, h)]
        if name == "gibbs":
            return SAMPLERS[name](h, J, 1.0, reads, 1).mean()
        return 2 * systems.as_machine(h, J).sample(reads, burn_in=0, thin=1, n_chains=reads).mean()

    assert (total(-field) - total(field)) / 2 == pytest.approx(np.tanh(field), rel=0.2)


def test_a_lattice_near_its_critical_point_does_not_magnify_a_tiny_field():
    """Linear response: the magnetisation is the field times N <m²> / T, which is 0.030 here.

    The standard error is 0.011. Rounding this field to 16 bits would give 0.095.
    """

    def magnetisations(field):
        machine = systems.as_machine(np.full(1024, -field), -systems.torus(32))
        return 2 * machine.sample(6400, 2.35, burn_in=1000, thin=100).mean(axis=1) - 1

    response = (magnetisations(3e-4) - magnetisations(-3e-4)).mean() / 2
    assert response == pytest.approx(0.030, abs=0.025)


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", ["two valleys", "cold glass"])
def test_the_machine_weighs_valleys_that_no_chain_can_leave(held, kind):
    h, J = (
        glass(12) if kind == "cold glass" else (np.full(10, 0.02), -np.triu(np.ones((10, 10)), 1))
    )
    found = systems.moments(by_machine(h, held(J), 0.25, 10_000, None))
    assert_allclose(found, systems.exact_moments(h, J, 0.25), atol=0.05)


def test_an_ordered_lattice_has_onsagers_magnetisation_on_the_side_of_its_field():
    temperature, field, n = 1.8, 0.004, 256
    order = (1 - np.sinh(2 / temperature) ** -4) ** 0.125
    means = by_machine(np.full(n, -field), -systems.torus(16), temperature, 2000, None).mean(axis=1)
    assert np.abs(means).mean() == pytest.approx(order, abs=0.005)
    assert means.mean() == pytest.approx(order * np.tanh(n * order * field / temperature), abs=0.1)
