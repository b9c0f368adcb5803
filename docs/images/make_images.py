"""Make the pictures beside this file: python docs/images/make_images.py"""

from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_digits, load_wine, make_moons
from sklearn.preprocessing import scale

from fastnn import SOM, Hopfield, plot


def wine_map(figure):
    wine = load_wine()
    X = scale(wine.data)
    som = SOM((9, 9), random_state=0).fit(X)
    left, right = figure.subplots(1, 2)
    plot.u_matrix(som, ax=left).set_title("U-matrix of 178 wines")
    cultivars = [f"cultivar {number + 1}" for number in wine.target]
    plot.labels(som, X, cultivars, ax=right).set_title("Their cultivars, unseen in training")


def map_over_data(figure):
    rng = np.random.default_rng(0)
    left, right = figure.subplots(1, 2)
    X = rng.dirichlet([1, 1, 1], 1500) @ [[0, 0], [1, 0], [0.5, 1]]
    sheet = SOM((9, 9), random_state=0).fit(X)
    plot.map_over_data(sheet, X, ax=left).set_title("A sheet fills a triangle")
    X = make_moons(600, noise=0.06, random_state=0)[0]
    chain = SOM(40, random_state=0).fit(X)
    plot.map_over_data(chain, X, ax=right).set_title("A chain follows two arcs")


def hopfield_recall(figure):
    digits = np.kron(load_digits().images[:5] > 7, np.ones((2, 2), bool)).reshape(5, -1)
    memory = Hopfield("projection", random_state=0).fit(digits)
    cues = digits ^ (np.random.default_rng(0).random(digits.shape) < 0.2)
    ax = plot.recall(memory, cues, ax=figure.subplots())
    ax.set_title("A Hopfield network recalls digits with a fifth of their pixels flipped")


def main(folder):
    for draw in (wine_map, map_over_data, hopfield_recall):
        canvas = FigureCanvasAgg(Figure((8.4, 3.4), dpi=110, layout="constrained"))
        draw(canvas.figure)
        canvas.draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        image.quantize(256).save(folder / f"{draw.__name__}.png", optimize=True)


if __name__ == "__main__":
    main(Path(__file__).parent)
