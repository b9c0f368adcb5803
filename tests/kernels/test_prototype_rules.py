import numpy as np
import pytest
from scipy import sparse

from fastnn._core._kernels.rows import Rows
from fastnn._core.threads import ALONE, team_for
from fastnn.prototypes._kernels import batch_map, online_map, outstar
from fastnn.prototypes._kernels.codebook import Codebook
from fastnn.prototypes._kernels.competitive import WinnerTakeAll
from fastnn.prototypes._kernels.lvq import LVQLearner
from fastnn.prototypes._kernels.online import scheduled
from fastnn.prototypes._kernels.radial import RadialLayer
from fastnn.prototypes.grid import Grid
from tests.reference import prototypes as reference

pytestmark = pytest.mark.usefixtures("isa")
N = 40
PROGRESS = np.arange(N) / N


def draw(dtype, n_units, n_features=5, n_rows=N):
    """Rows, units and row weights. The last feature is far from zero."""
    rng = np.random.default_rng(n_units)
    A = 3 * rng.normal(size=(n_rows + n_units, n_features))
    A[:, -1] += 80
    weights = rng.uniform(0.2, 3, n_rows) * (np.arange(n_rows) != 4)
    return A[:n_rows].astype(dtype), A[n_rows:].astype(dtype), weights


@pytest.mark.parametrize("decay", ["linear", "exponential", "inverse"])
@pytest.mark.parametrize("end", [0, 0.02, 0.9])
def test_schedules(decay, end):
    for progress in (0, 0.3, 0.999, 1, 2):
        expected = reference.schedule(0.5, end, decay, progress)
        assert scheduled((0.5, end, decay), progress) == pytest.approx(expected)


@pytest.mark.parametrize("n_units", [1, 7, 70])
@pytest.mark.parametrize("length", [1e-9, 20])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_winner_take_all(dtype, close, n_units, length, layout):
    X, W, weights = draw(dtype, n_units)
    rate, conscience = (0.9, 0.1, "inverse"), (length, 0, "linear")
    book, shares = Codebook(W, others=X), np.full(n_units, 1 / n_units, dtype)
    rows = Rows(layout(X), weights=weights)
    shares[3::3] /= 20
    first_shares = shares.copy()
    learner = WinnerTakeAll(book, rows, rate, N, 2, conscience, shares, 10)
    learner.run(0, 5, 0)
    learner.run(5, N, 5)
    rates = reference.schedule(*rate, PROGRESS) * weights / 2
    lengths = reference.schedule(*conscience, 2 * PROGRESS)
    fadings = weights / 2 / 10
    expected = reference.winner_take_all(X, W, first_shares, rates, lengths, fadings)
    close(book.learnt_weights(), expected[0])
    close(shares, expected[1])


@pytest.mark.parametrize("rule", ["conscience", "own_class", "olvq1", "lvq3", "glvq"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_units", [3, 70])
def test_very_sparse_rows_teach_what_dense_ones_do(dtype, close, rule, weighted, n_units):
    rng = np.random.default_rng(0)
    X, W = (rng.normal(size=(n, 300)) * (rng.random((n, 300)) < 0.03) for n in (200, n_units))
    X, W, factors = X.astype(dtype), W.astype(dtype), rng.random(300) if weighted else None
    labels, rate = np.arange(200, dtype=np.int32) % 3, (1.0, 0.3, "linear")
    learnt, work = [], []
    for rows in Rows(X, labels), Rows(sparse.csr_array(X), labels):
        book = Codebook(W, "euclidean", factors, X)
        if rule == "conscience":
            rest = (3, 0, "linear"), np.full(n_units, 1 / n_units, dtype), 10
        else:
            rest = rule, np.arange(4) * n_units // 3, np.full(n_units, 0.1), 0.2, 0.4, 3
        kind = WinnerTakeAll if rule == "conscience" else LVQLearner
        learner = kind(
            book, rows, rate, 200, 1 if rule in ("conscience", "own_class") else 9, *rest
        )
        learner.run(0, 5, 0)
        learner.run(5, 200, 5)
        learnt.append(book.learnt_weights())
        work.append(learner.work)
    assert work[0] != work[1]
    close(*learnt)


def check_map(dtype, close, grid, kind, radius, *matching, missing=False, team=ALONE):
    X, W, weights = draw(dtype, len(grid.positions))
    if missing:
        X[np.random.default_rng(0).random(X.shape) < 0.1] = X[[0, 7, 12, -1]] = np.nan
    rate, book = (0.3, 0.05, radius[2]), Codebook(W, *matching, others=X)
    rows = Rows(X, weights=weights)
    learner = online_map.OnlineMap(book, rows, rate, N, 2, radius, grid, kind, missing, team, True)
    learner.run(0, 13, 0)
    learner.run(13, N, 13)
    rates = reference.schedule(*rate, PROGRESS) * weights / 2
    radii = reference.schedule(*radius, PROGRESS)
    expected, winners = reference.online_map(X, W, rates, radii, grid, kind, *matching)
    np.testing.assert_array_equal(learner.winners, winners)
    close(book.learnt_weights(), expected)
    return book.learnt_weights()


neighborhoods = pytest.mark.parametrize("kind", ["gaussian", "bubble", "mexican_hat"])


@neighborhoods
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize(
    ("shape", "hexagonal", "decay"),
    [
        ((1,), False, "linear"),
        ((150,), False, "exponential"),
        ((1, 5), False, "inverse"),
        ((31, 7), False, "linear"),
        ((30, 7), True, "exponential"),
        ((4, 6), True, "linear"),
        ((4, 101), True, "exponential"),
        ((9, 3, 4), False, "inverse"),
    ],
)
def test_online_map(dtype, close, kind, toroidal, shape, hexagonal, decay):
    check_map(dtype, close, Grid(shape, hexagonal, toroidal), kind, (3, 0.3, decay))


@neighborhoods
@pytest.mark.parametrize("radius", [1e-30, 1, 2])
def test_online_map_at_a_fixed_radius(dtype, close, kind, radius):
    check_map(dtype, close, Grid((12, 9), True, False), kind, (radius, radius, "linear"))


@neighborhoods
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("feature_weights", [None, np.array([2, 0, 0.3, 5, 0.01])])
@pytest.mark.parametrize("missing", [False, True])
def test_online_map_metrics(dtype, close, kind, metric, feature_weights, missing):
    grid, radius = Grid((11, 7), True, False), (2, 0, "linear")
    check_map(dtype, close, grid, kind, radius, metric, feature_weights, missing=missing)


@neighborhoods
def test_online_map_is_the_same_on_two_threads(dtype, close, kind):
    settings = dtype, close, Grid((29, 7), True, False), kind, (3, 0.3, "linear")
    with team_for(2, 1e12) as team:
        shared = check_map(*settings, team=team)
    np.testing.assert_array_equal(shared, check_map(*settings))


@pytest.mark.parametrize("shape", [(1, 8), (131, 40), (5, 53, 8), (3, 4, 5, 24)])
@pytest.mark.parametrize("n_taps", [0, 1, 4, 200])
def test_convolve(shape, n_taps):
    rng = np.random.default_rng(0)
    values = rng.normal(size=shape)
    for axis, length in enumerate(shape[:-1]):
        taps = rng.normal(size=length) * (np.arange(length) < n_taps)
        found = batch_map.convolve(values, axis, taps, ALONE)
        np.testing.assert_allclose(found, reference.smooth(values, axis, taps), atol=1e-12)


@neighborhoods
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("shape", [(1,), (17,), (6, 7), (3, 4, 5)])
def test_batch_smoothing(kind, toroidal, shape):
    for hexagonal, radius in [(False, 1), (True, 1.7), (True, 30)]:
        grid = Grid(shape, hexagonal, toroidal)
        sums = np.random.default_rng(0).random((grid.n_units, 4))
        squared = reference.grid_squared_distances(shape, hexagonal, toroidal)
        expected = reference.neighborhood(kind, squared, radius, grid.lobe) @ sums
        if kind == "mexican_hat":
            bell = reference.neighborhood("gaussian", squared, radius, grid.lobe) @ sums
            expected += bell * np.maximum(0, 0.25 - expected[:, 3:] / bell[:, 3:])
        found = batch_map.BatchSmoother(grid, kind).smooth(sums, 3, radius, ALONE)
        np.testing.assert_allclose(found, expected, rtol=1e-11)


def supervised(X, weights, labelled, dtype):
    """Rows with three targets, and those targets."""
    rng = np.random.default_rng(1)
    if labelled:
        labels = rng.integers(3, size=len(X), dtype=np.int32)
        return Rows(X, labels, np.zeros((1, 3), dtype), weights), np.eye(3)[labels]
    targets = rng.normal(size=(len(X), 3)).astype(dtype)
    return Rows(X, None, targets, weights), targets


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("rate", [0, 0.2])
def test_outstar(labelled, rate):
    X, _, weights = draw(float, 6)
    rows, targets = supervised(X, weights, labelled, float)
    rows.shuffle(0, 0)
    winners, totals = np.random.default_rng(0).integers(-1, 6, N), np.zeros((6, 4))
    outstar.outstar(rows, winners, 0, N, rate, totals)
    expected = reference.outstar(targets[rows.order], winners, weights[rows.order], rate, 6)
    np.testing.assert_allclose(totals, expected, atol=1e-12)


@pytest.mark.parametrize("rule", ["own_class", "lvq1", "olvq1", "lvq2.1", "lvq3", "glvq"])
@pytest.mark.parametrize("counts", [(1, 0, 0), (0, 4, 0), (1, 1, 1), (3, 0, 6), (61, 9, 67)])
def test_lvq_step_by_step(dtype, close, rule, counts):
    X, W, weights = draw(dtype, sum(counts))
    labels, classes = np.arange(N, dtype=np.int32) % 3, np.repeat(range(3), counts)
    rate, settings, bounds = (0.3, 0.05, "linear"), (0.2, 0.4, 3), np.r_[0, np.cumsum(counts)]
    book, own = Codebook(W, others=X), np.full(len(W), 0.3)
    rows = Rows(X, labels, weights=weights)
    learner = LVQLearner(book, rows, rate, N, 2, rule, bounds, own, *settings)
    rates = weights / 2 * (1 if rule == "olvq1" else reference.schedule(*rate, PROGRESS))
    expected, expected_own = W.astype(float), own.copy()
    for i in range(N):
        learner.run(i, i + 1, i)
        right = classes == labels[i]
        reference.lvq_step(rule, X[i], right, expected, rates[i], expected_own, 0.3, *settings)
        close(book.learnt_weights(), expected)
    close(own, expected_own)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("n_units", [1, 15, 16, 70])
def test_radial_layer(dtype, close, normalized, labelled, n_units):
    rng = np.random.default_rng(0)
    X, W, weights = draw(dtype, n_units, n_rows=101)
    rows, targets = supervised(X, weights, labelled, dtype)
    book, widths = Codebook(W), rng.uniform(3, 6, n_units)
    layer, phi = RadialLayer(book, widths, normalized), reference.radial(X, W, widths, normalized)
    close(layer(rows, ALONE), phi)
    close(layer(Rows(sparse.csr_array(X)), ALONE), phi)
    for n_outputs in (1, 67):
        coef = rng.normal(size=(n_units, n_outputs))
        close(RadialLayer(book, widths, normalized, coef)(rows, ALONE), phi @ coef)

    A = np.c_[phi, np.ones(101), targets]
    close(np.tril(layer.gram(rows, ALONE)), np.tril(A.T * weights @ A))

    V = np.zeros((3, (n_units // 16 + 1) * 16), dtype)
    inputs = np.c_[phi, np.full(101, not normalized)]
    expected, loss = reference.delta_rule(inputs, targets, weights, 0.4, V[:, : n_units + 1])
    close(layer.delta_rule(rows, 0, 101, 0.4, V), loss)
    close(V[:, : n_units + 1], expected)
    assert not V[:, n_units + 1 :].any()


def test_radial_gram_over_several_runs_of_rows(dtype, close):
    X, W, weights = draw(dtype, 3, n_rows=17000)
    rows, targets = supervised(X, weights, False, dtype)
    widths = np.full(3, 4.0)
    A = np.c_[reference.radial(X, W, widths, True), np.ones(len(X)), targets]
    with team_for(2, 1e12) as team:
        gram = RadialLayer(Codebook(W), widths, True).gram(rows, team)
    close(np.tril(gram), np.tril(A.T * weights @ A))


def test_normalised_activities_far_from_every_centre(dtype, close):
    X, W, _ = draw(dtype, 7)
    widths = np.full(7, 0.01)
    found = RadialLayer(Codebook(W), widths, True)(Rows(X * 10), ALONE)
    close(found, reference.radial(X * 10, W, widths, True))
