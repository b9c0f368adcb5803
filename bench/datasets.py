"""Data for the benchmarks: made from a seed, or read from where it is installed."""

import gzip
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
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
