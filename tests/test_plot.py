"""The pictures hold the models' numbers, in the right places."""

import io
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import fastnn as nn
from fastnn import plot

mpl.use("Agg")
X, Y = load_iris(return_X_y=True)
ODD = np.array(["$\\nope{$", "_hidden", "from $1 to $2"])
FRAME = pd.DataFrame(X[:, :2], columns=ODD[:2])


@pytest.fixture(autouse=True)
def _never_shown(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("show was called"))
    yield
    plt.close("all")


def texts(holder):
    return [text.get_text() for text in holder.texts]


@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
@pytest.mark.parametrize("shape", [(11, 7), (7, 11), (1, 5), (5, 1), (6,)])
def test_cells_are_regular_and_neighbours_share_a_side(shape, topology):
    som = nn.SOM(shape, topology=topology).fit(X)
    ax = plot.u_matrix(som)
    (cells,) = ax.collections
    np.testing.assert_array_equal(cells.get_array(), som.u_matrix().ravel())
    corners = np.array([path.vertices[:-1] for path in cells.get_paths()])
    n, sides, _ = corners.shape
    assert sides == (6 if topology == "hexagonal" else 4)
    assert ax.get_aspect() == 1
    lengths = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    np.testing.assert_allclose(lengths, np.tan(np.pi / sides))
    np.testing.assert_allclose(
        corners.mean(axis=1)[:, 0], som.positions_[..., -1].ravel(), atol=1e-9
    )
    meet = cdist(*[corners.reshape(-1, 2)] * 2) < 1e-9
    shared = meet.reshape(n, sides, n, sides).sum(axis=(1, 3))
    np.testing.assert_array_equal(np.nonzero(shared == 2), som._model.grid.edges)
    assert all(ax.viewLim.fully_contains(*corner) for corner in corners.reshape(-1, 2))


@pytest.mark.parametrize(
    ("shape", "toroidal"), [((11, 7), False), ((1, 5), False), (6, True), ((4, 5), True)]
)
def test_maps_hold_the_models_numbers(shape, toroidal):
    som = nn.SOM(shape, toroidal=toroidal).fit(X)
    weights, counts = som.weights_.reshape(-1, 4), som.hits(X).ravel()
    planes = plot.component_planes(som).collections
    np.testing.assert_array_equal([plane.get_array() for plane in planes], weights.T)
    ax = plot.hits(som, X)
    np.testing.assert_array_equal(ax.collections[0].get_array(), counts)
    assert texts(ax) == [str(count) for count in counts if count]
    ax = plot.labels(som, X, Y)
    key = np.array([patch.get_facecolor() for patch in ax.get_legend().legend_handles])
    right = (ax.collections[0].get_facecolor() == key[som.unit_labels(X, Y).ravel()]).all(axis=1)
    np.testing.assert_array_equal(right, counts > 0)
    ax = plot.map_over_data(som, X, features=(3, 1))
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), weights[:, [3, 1]])
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), X[:, [3, 1]])
    assert 2 * len(ax.collections[1].get_segments()) == len(som._model.grid.edges[0])


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot.labels(nn.SOM((3, 3)).fit(X), X, ODD[Y], ax=ax),
        lambda ax: plot.class_shares(nn.SOM((3, 3)).fit(X), X, ODD[Y], ax=ax),
        lambda ax: plot.unit_values(nn.SOM(2).fit(X), [1, np.nan], label=ODD[0], ax=ax),
        lambda ax: plot.component_planes(nn.SOM((3, 3)).fit(FRAME), ax=ax),
        lambda ax: plot.component_planes(nn.SOM((3, 3)).fit(FRAME), ODD[0], ax=ax),
        lambda ax: plot.map_over_data(nn.SOM((3, 3)).fit(FRAME), FRAME, ODD[Y], ax=ax),
        lambda ax: plot.learning_curve(dict.fromkeys(ODD, nn.Adaline().fit(X, Y)), ax=ax),
        lambda ax: plot.separating_line(nn.Adaline().fit(FRAME, ODD[Y]), FRAME, ODD[Y], ax=ax),
        lambda ax: plot.error_surface(nn.Neuron.OR(), FRAME, Y > 0, feature_names=ODD[:2], ax=ax),
        lambda ax: plot.templates(nn.ARTMAP().fit(FRAME, ODD[Y]), FRAME, ax=ax),
    ],
)
def test_users_text_is_plain(draw):
    ax = mpl.figure.Figure().subplots()
    assert draw(ax) is ax
    assert not plt.get_fignums()
    ax.figure.savefig(io.BytesIO())
    found = [text for text in ax.figure.findobj(Text) if ODD[0] in text.get_text()]
    assert found
    assert not any(text.get_parse_math() for text in found)
    if ax.get_legend() and len(names := texts(ax.get_legend())) > 1:
        assert set(ODD) <= set(names)


@pytest.mark.parametrize("kind", [nn.SOM, nn.CounterPropagationClassifier])
def test_unit_values_and_the_colour_range(kind):
    som = kind((4, 5)).fit(X, Y)
    values = som.unit_means(X, X[:, 0])
    (cells,) = plot.unit_values(som, values, vmin=5, vmax=9, label="length").collections
    np.testing.assert_array_equal(cells.get_array(), values.ravel())
    assert (cells.get_clim(), cells.colorbar.extend) == ((5, 9), "min")
    assert plot.u_matrix(som, vmax=7).collections[0].get_clim() == (som.u_matrix().min(), 7)
    assert plot.hits(som, X, vmax=9).collections[0].get_clim() == (0, 9)
    planes = plot.component_planes(som, [0, 2], vmin=0, vmax=[8, 9]).collections
    assert [plane.get_clim() for plane in planes] == [(0, 8), (0, 9)]
    planes = plot.component_planes(som, [0, 3], norm=mpl.colors.LogNorm()).collections
    assert [plane.norm.vmax for plane in planes] == [*som.weights_.max(axis=(0, 1))[[0, 3]]]
    assert plot.labels(som, X, Y).collections
    assert plot.map_over_data(som, X).collections


def test_planes_have_even_type_and_a_legible_bar_each():
    rng = np.random.default_rng(0)
    columns = {"income " * 9: rng.lognormal(9, 2.5, 900), "age": rng.random(900), "one": 1.0}
    som = nn.SOM((9, 9), standardize=True).fit(pd.DataFrame(columns))
    ax = plot.component_planes(som)
    ax.figure.draw_without_rendering()
    assert len({text.get_fontsize() for text in ax.texts}) == 1
    words = [*ax.texts, *(tick for bar in ax.child_axes for tick in bar.get_xticklabels())]
    boxes = [text.get_window_extent() for text in words]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    for plane in ax.collections[:2]:
        values, ticks = plane.get_array(), plane.colorbar.get_ticks()
        assert len(ticks) > 1
        assert values.min() <= min(ticks) < max(ticks) <= values.max()
        assert np.ptp(np.quantile(np.asarray(plane.norm(values)), [0.25, 0.75])) > 0.3


def test_pies_hold_the_class_shares():
    som = nn.CounterPropagationClassifier((3, 3)).fit(X, Y)
    counts = pd.crosstab(np.ravel_multi_index(som.coordinates(X).T, (3, 3)), Y).to_numpy()
    areas = []
    for path in plot.class_shares(som, X, Y).collections[-1].get_paths():
        x, y = path.to_polygons(mpl.transforms.Affine2D().scale(1e4))[0].T
        areas.append(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)))
    np.testing.assert_allclose(areas / np.sum(areas), counts[counts > 0] / len(X), rtol=0.01)


@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
@pytest.mark.parametrize("toroidal", [False, True])
def test_borders_part_the_clusters(topology, toroidal):
    som = nn.SOM((4, 5), topology, toroidal).fit(X)
    places, clusters = som.positions_.reshape(-1, 2)[:, ::-1], som.unit_clusters(3).ravel()
    parted = np.isclose(cdist(places, places), 1) & (clusters[:, None] < clusters)
    sides = np.array(plot.cluster_borders(som, 3).collections[-1].get_segments())
    assert len(sides) == parted.sum()
    assert cdist(places[np.argwhere(parted)].mean(1), sides.mean(1)).min(axis=1).max() < 1e-9
    ax = plot.cluster_borders(som, clusters, ax=plot.component_planes(som))
    assert len(ax.collections[-1].get_segments()) == 4 * len(sides)


@pytest.mark.parametrize("shape", [(1, 1), (2,), (5, 6), (2, 3, 2)])
def test_the_tree_is_the_minimum_spanning_one(shape):
    som = nn.SOM(shape).fit(X)
    units = som.weights_.reshape(-1, 4)
    lines, discs = plot.spanning_tree(som, X, Y).collections[:2]
    centres = [path.get_extents().get_points().mean(axis=0) for path in discs.get_paths()]
    ends = cdist(np.reshape(lines.get_segments(), (-1, 2)), centres).argmin(axis=1)
    expected = np.column_stack(minimum_spanning_tree(cdist(units, units)).nonzero())
    assert {*map(frozenset, ends.reshape(-1, 2))} == {*map(frozenset, expected)}
    shown = plot.spanning_tree(som, values=som.weights_[..., 1]).collections[1]
    np.testing.assert_array_equal(shown.get_array(), units[:, 1])


def test_learning_curve():
    model = nn.MLPClassifier(solver="adam", early_stopping=True, max_iter=9, random_state=0)
    ax = plot.learning_curve(model.fit(X, Y))
    assert [list(line.get_ydata()) for line in ax.lines] == [
        model.loss_curve_,
        model.validation_loss_curve_,
    ]
    assert texts(ax.get_legend()) == ["training", "validation"]
    assert (
        plot.learning_curve(nn.Perceptron().fit(X, Y > 0)).get_yscale() == "linear"
    )  # it ends at 0


@pytest.mark.parametrize("weights", [(1, 1), (0, 2), (-3, 0)])
def test_separating_line(weights):
    neuron = nn.Neuron(weights, -np.dot(weights, [5.85, 3.05]) + 0.01)
    ax = plot.separating_line(neuron, X[:, :2])
    np.testing.assert_allclose(neuron.potential(ax.lines[0].get_xydata()), 0, atol=1e-9)
    shaded = ax.patches[0].get_path().contains_points(X[:, :2])
    np.testing.assert_array_equal(shaded, neuron(X[:, :2]))


def test_error_surface():
    neuron, grid = nn.Neuron([1, 2, 3, 4], 0, "tanh"), ([-1, 0, 1], [0, 1], (3, 0))
    ax = plot.error_surface(neuron, X, Y, *grid)
    np.testing.assert_allclose(ax.collections[0].get_array().T, neuron.error_surface(X, Y, *grid))
    assert ax.lines[0].get_xydata().tolist() == [[4, 1]]


def test_recall():
    patterns = np.random.default_rng(0).choice([-1, 1], (2, 48))
    memory, cues = nn.Hopfield(random_state=0).fit(patterns), patterns * [[-1], [1]]
    cues[:, :4] *= -1
    ax = plot.recall(memory, cues, (6, 8))
    drawn = [image.get_array().ravel() for image in ax.images]
    np.testing.assert_array_equal(drawn, np.vstack([cues, -patterns[0], patterns[1]]) > 0)
    assert texts(ax) == ["cue", "cue", "recall: inverse of 0", "recall: pattern 1"]
    assert [image.get_array().shape for image in plot.recall(memory, cues[0]).images] == [
        (1, 48)
    ] * 2


@pytest.mark.parametrize("n_reads", [1, 8])
def test_energy_follows_the_sweeps_of_anneal(n_reads, monkeypatch):
    problem = nn.QUBO(np.random.default_rng(0).integers(-5, 6, (40, 40)) * 1000)
    arguments = {"n_reads": n_reads, "n_sweeps": 333, "random_state": 0, "temperatures": (9e4, 7e3)}
    ax = plot.energy_against_temperature(problem, **arguments)
    monkeypatch.setattr("fastnn.energy.moves.descend", lambda problem, spins, team: spins)
    levels, energies = ax.lines[0].get_data()
    np.testing.assert_allclose(levels[[0, -1]], (9e4, 7e3))
    assert energies[-1] == pytest.approx(nn.anneal(problem, **arguments).energies.mean())
    assert ax.xaxis_inverted()


def test_templates():
    art = nn.ART1(0.9).fit(X.mean(axis=0) < X)
    ax = plot.templates(art, max_images=3)
    drawn = [image.get_array() for image in ax.images]
    np.testing.assert_array_equal(drawn, art.templates_[:3].reshape(3, 2, 2))
    assert f"first 3 of {art.n_categories_}" in ax.get_title()
    fuzzy = nn.FuzzyART(0.8).fit(X)
    boxes = [box.get_bbox().get_points() for box in plot.templates(fuzzy, features=(2, 0)).patches]
    np.testing.assert_allclose(boxes, fuzzy.boxes_[:, :, [2, 0]])


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: plot.u_matrix(nn.SOM((2, 2, 2)).fit(X)), ValueError, "1 or 2 axes"),
        (lambda: plot.u_matrix(nn.SOM()), NotFittedError, "not fitted"),
        (lambda: plot.unit_values(nn.SOM((2, 3)).fit(X), np.eye(3, 2)), ValueError, "per unit"),
        (lambda: plot.u_matrix(nn.SOM(3).fit(X), vmin=2, vmax=1), ValueError, "less than"),
        (lambda: plot.spanning_tree(nn.SOM(3).fit(X), y=Y), ValueError, "needs the rows"),
        (lambda: plot.hits(nn.LVQ(), X), TypeError, "SOM"),
        (lambda: plot.component_planes(nn.SOM(3).fit(X), "petal"), ValueError, "'petal' is not"),
        (lambda: plot.map_over_data(nn.SOM(3).fit(FRAME), FRAME[ODD[1::-1]]), ValueError, "order"),
        (lambda: plot.learning_curve(nn.Adaline()), ValueError, "not fitted"),
        (lambda: plot.separating_line(nn.Neuron.AND(4), X), ValueError, "2 inputs"),
        (lambda: plot.separating_line(nn.Neuron([0, 0]), FRAME), ValueError, "all zero"),
        (lambda: plot.templates(nn.ART1().fit(X > 2), shape=(3, 2)), ValueError, "4 pixels"),
        (lambda: plot.energy_against_temperature(X), (TypeError, ValueError), "Ising"),
    ],
)
def test_mistakes_are_named_and_open_no_figure(draw, error, message):
    with pytest.raises(error, match=message):
        draw()
    assert not plt.get_fignums()


def test_without_matplotlib_its_package_is_named():
    code = "import sys; sys.modules['matplotlib'] = None; import fastnn.plot"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install matplotlib" in run.stderr


def test_the_manuals_images_can_be_made(tmp_path):
    runpy.run_path(str(Path(__file__).parents[1] / "docs/images/make_images.py"))["main"](tmp_path)
    assert [image.stat().st_size < 80_000 for image in tmp_path.iterdir()] == [True] * 3
