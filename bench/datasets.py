"""Data for the benchmarks: made from a seed, or read from where it is installed."""

import gzip
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from bench.case import UnavailableError

FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def blobs(n_rows, n_features, n_classes, dtype=np.float32):
    """Overlapping Gaussian classes, so that gradients do not die out during a run."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    centres = rng.normal(size=(n_classes, n_features)) * 2 / np.sqrt(n_features)
    return (centres[y] + rng.normal(size=(n_rows, n_features))).astype(dtype), y


def ripples(n_rows, n_features, noise=0.05):
    """A smooth function of all features, in float64."""
    rng = np.random.default_rng(0)
    X, mix = rng.normal(size=(n_rows, n_features)), rng.normal(size=(n_features, 3))
    return X, np.sin(X @ mix / np.sqrt(n_features)).sum(axis=1) + noise * rng.normal(size=n_rows)


def two_spirals():
    """Lang and Witbrock's benchmark: 97 points on each of two spirals of three turns."""
    i = np.arange(97)
    arm = 6.5 * (104 - i)[:, None] / 104 * np.c_[np.sin(i * np.pi / 16), np.cos(i * np.pi / 16)]
    return np.vstack([arm, -arm]), np.repeat([0, 1], 97)


def sparse_spin_glass(n_spins, degree, integer):
    """h = 0 and an upper triangular J: a random graph of a mean degree, with ±1 or normal edges."""
    rng = np.random.default_rng(0)
    rows, columns = np.triu_indices(n_spins, 1)
    edges = rng.choice(len(rows), n_spins * degree // 2, replace=False)
    values = rng.choice([-1.0, 1.0], len(edges)) if integer else rng.normal(size=len(edges))
    J = sparse.csr_array((values, (rows[edges], columns[edges])), shape=(n_spins, n_spins))
    return np.zeros(n_spins), J


def dense_spin_glass(n_spins):
    """h = 0 and an upper triangular J, with a normal coupling between every two spins."""
    return np.zeros(n_spins), np.triu(np.random.default_rng(0).normal(size=(n_spins, n_spins)), 1)


def noisy_cues(n_units, n_patterns, n_cues, noise=0.1):
    """Random ±1 patterns, cues with a share of their units flipped, and each cue's pattern."""
    rng = np.random.default_rng(0)
    patterns = rng.choice(np.float32([-1, 1]), (n_patterns, n_units))
    sources = patterns[rng.integers(n_patterns, size=n_cues)]
    return patterns, np.where(rng.random(sources.shape) < noise, -sources, sources), sources


def noisy_bits(n_rows, n_features, n_templates=20, density=0.2, noise=0.03):
    """Rows of 0 and 1 in float32, each one of a few templates with some bits flipped."""
    rng = np.random.default_rng(0)
    templates = rng.random((n_templates, n_features)) < density
    rows = templates[rng.integers(n_templates, size=n_rows)]
    return (rows ^ (rng.random(rows.shape) < noise)).astype(np.float32)


def fashion_mnist(part):
    """Zalando's Fashion-MNIST ("train" or "t10k"), from Debian's dataset-fashion-mnist."""
    if not FASHION_MNIST.is_dir():
        raise UnavailableError(f"no Fashion-MNIST in {FASHION_MNIST}")

    def read(name, header):
        raw = gzip.decompress((FASHION_MNIST / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784).astype(np.float32), read("labels-idx1", 8)


def public_file(name):
    """A file in the folder that FASTNN_DATA names; docs/speed.md says where each is published."""
    path = Path(os.environ.get("FASTNN_DATA", ""), name)
    if not path.is_file():
        raise UnavailableError(f"no {name} under FASTNN_DATA")
    return path


def proben1(name):
    """One of Prechelt's classification sets: X, y, and where validation and test rows begin."""
    lines = public_file(f"proben1/{name}.dt").read_text().splitlines()
    header = {key: int(value) for key, value in (line.split("=") for line in lines[:7])}
    X, outputs = np.split(np.loadtxt(lines[7:]), [header["bool_in"] + header["real_in"]], axis=1)
    cuts = np.cumsum([header["training_examples"], header["validation_examples"]])
    return X, outputs.argmax(axis=1), cuts


def pak_file(name):
    """A data file of SOM_PAK or LVQ_PAK: X, and each row's label ("" where it has none)."""
    lines = public_file(name).read_text().splitlines()
    # "#" is also a class label, so it marks a comment only at the start of a line.
    header, *rows = (line.split() for line in lines if line.strip() and not line.startswith("#"))
    n_features = int(header[0])
    X = np.array([row[:n_features] for row in rows], dtype=float)
    return X, np.array([" ".join(row[n_features:]) for row in rows])


def gset(name):
    """One of Helmberg and Rendl's max-cut graphs, as a symmetric sparse adjacency matrix."""
    header, *lines = public_file(f"gset/{name}.txt").read_text().splitlines()
    n_nodes = int(header.split()[0])  # some nodes have no edge
    i, j, weights = np.loadtxt(lines, dtype=int, ndmin=2).T
    edges = sparse.csr_array((weights.astype(float), (i - 1, j - 1)), shape=(n_nodes, n_nodes))
    return edges + edges.T


def tsplib(name):
    """The distances of one of Reinelt's EUC_2D or GEO problems, rounded as TSPLIB rounds them."""
    head, body = public_file(f"tsplib/{name}.tsp").read_text().split("NODE_COORD_SECTION")
    fields = (line.partition(":") for line in head.splitlines())
    kind = {key.strip(): value.strip() for key, _, value in fields}["EDGE_WEIGHT_TYPE"]
    places = np.array(body.partition("EOF")[0].split(), dtype=float).reshape(-1, 3)[:, 1:]
    if kind == "EUC_2D":
        return np.floor(np.linalg.norm(places[:, None] - places, axis=2) + 0.5)
    if kind != "GEO":
        raise ValueError(f"{name} has {kind} distances; only EUC_2D and GEO are read")
    # Places are degrees.minutes. The short pi and the earth's radius are part of the format.
    minutes, degrees = np.modf(places)
    lat, lon = (3.141592 * (degrees + minutes * 5 / 3) / 180).T
    q1, q2, q3 = np.cos([lon[:, None] - lon, lat[:, None] - lat, lat[:, None] + lat])
    angles = np.arccos(np.clip(((1 + q1) * q2 - (1 - q1) * q3) / 2, -1, 1))
    distances = np.floor(6378.388 * angles + 1)
    np.fill_diagonal(distances, 0)
    return distances


def qaplib(name):
    """The flows and distances of one of Burkard, Karisch and Rendl's assignment problems."""
    n, *entries = public_file(f"qaplib/{name}.dat").read_text().split()
    return np.array(entries, dtype=float).reshape(2, int(n), int(n))


def planted_sat(n_variables, n_clauses, seed):
    """The terms of a binary polynomial that counts the clauses broken in a random 3-SAT formula.

    Clauses that a hidden assignment breaks are drawn again, so the least energy is 0.
    """
    rng = np.random.default_rng(seed)
    hidden, terms = rng.integers(2, size=n_variables), {}
    while n_clauses:
        chosen = np.sort(rng.choice(n_variables, 3, replace=False))
        breaking = rng.integers(2, size=3)
        if (hidden[chosen] == breaking).all():
            continue
        n_clauses -= 1
        product = {(): 1}  # of x or 1 - x for each variable
        for variable, value in zip(chosen.tolist(), breaking, strict=True):
            with_it = {(*key, variable): c if value else -c for key, c in product.items()}
            product = with_it if value else product | with_it
        for key, coefficient in product.items():
            terms[key] = terms.get(key, 0) + coefficient
    return terms


def tables():
    """Small real classification tables by name: scikit-learn's, and Proben1's if installed."""
    found = {
        "Iris": load_iris(return_X_y=True),
        "Wine": load_wine(return_X_y=True),
        "Breast cancer": load_breast_cancer(return_X_y=True),
        "Digits": load_digits(return_X_y=True),
    }
    for name in ("card1", "diabetes1", "glass1", "soybean1"):
        with suppress(UnavailableError):
            found[name] = proben1(name)[:2]
    return found
