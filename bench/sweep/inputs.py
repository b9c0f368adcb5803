"""The sweep's tables, by name. Each is made when first needed."""

from functools import cache

import numpy as np
from scipy import sparse

from bench.datasets import blobs, noisy_bits

USUAL = 5_000, 37, 5
SHAPES = {  # rows, features, classes; any other name has the usual shape
    "tiny": (100, 4, 3),
    "long": (200_000, 9, 2),
    "thin": (50_000, 1, 2),
    "wide": (400, 10_000, 2),
    "odd": (3_001, 131, 7),
    "classes": (5_000, 37, 1_000),
    "csr": (5_000, 2_000, 5),
}
PIECES = {"row": 1, "batch": 64}  # the first rows of the usual table
EVERY = "row tiny usual long thin wide odd float32 frame fortran csr"


def in_form(name, X):
    """In float64 and C order, unless the name says otherwise."""
    if name == "frame":
        import pandas

        return pandas.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
    if name == "csr":
        return sparse.csr_array(X * (np.random.default_rng(1).random(X.shape) < 0.01))
    if name == "fortran":
        return np.asfortranarray(X)
    return X.astype(np.float32) if name == "float32" else X[: PIECES.get(name)]


@cache
def table(name):
    """Real rows and their classes."""
    X, y = blobs(*SHAPES.get(name, USUAL), np.float64)
    return in_form(name, X), y[: PIECES.get(name)]


@cache
def bits(name):
    """Rows of 0 and 1."""
    X = noisy_bits(*SHAPES.get(name, USUAL)[:2], density=0.97 if name == "csr" else 0.4)
    return in_form(name, X.astype(float))


def whole(name):
    return "usual" if name in PIECES else name


def training(name):
    """What a model is fitted to before it is asked about the table of that name."""
    X, y = table(whole(name))
    return X[:5_000], y[:5_000]


def target(kind, X, y):
    """Classes as they are; for a regressor, as numbers of the rows' dtype."""
    return y.astype(getattr(X, "dtype", float)) if kind.endswith("Regressor") else y


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def epochs_for(X):
    """Few enough that a peer's fit takes about a tenth of a second."""
    return int(np.clip(600_000 // np.prod(X.shape), 1, 10))
