"""Kohonen maps, LVQ and RBF networks on public problems."""

from itertools import count

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import SVC

import fastnn
from bench import datasets
from bench.peers.prototypes import quantization_error, topographic_error, tuned_minisom


def som_pak():
    """SOM_PAK's recipe on its ex.dat. Target: within 3% of the manual's 3.57, or lower."""
    X, _ = datasets.pak_file("som_pak/ex.dat")
    yield "Seed", "Quantisation error", "Within target"
    for seed in range(5):
        som = fastnn.SOM((8, 12), topology="hexagonal", neighborhood="bubble", algorithm="online")
        som.set_params(radius_decay="linear", rate_decay="linear", random_state=seed)
        som.set_params(init="random", n_steps=1_000, learning_rate=(0.05, 0), radius=(10, 1))
        ordered = som.fit(X).weights_.copy()
        som.set_params(init=ordered, n_steps=10_000, learning_rate=(0.02, 0), radius=(3, 1))
        error = quantization_error(X, som.fit(X).weights_.reshape(-1, X.shape[1]))
        yield str(seed), f"{error:.3f}", "yes" if error <= 1.03 * 3.57 else "no"


def even_shares(y, total):
    """At least `total` prototypes, shared evenly, but no more for a class than it has rows."""
    classes, sizes = np.unique(y, return_counts=True)
    share = next(n for n in count(1) if np.minimum(sizes, n).sum() >= min(total, len(y)))
    return dict(zip(classes.tolist(), np.minimum(sizes, share).tolist(), strict=True))


def lvq_pak():
    """trained on ex1.dat, tested on ex2.dat, 10 seeds. LVQ_PAK scores 90.11%. Target: 89.5%."""
    train, test = datasets.pak_file("lvq_pak/ex1.dat"), datasets.pak_file("lvq_pak/ex2.dat")
    shares = even_shares(train[1], 200)
    yield "Rule", "Prototypes", "Test accuracy, %"
    for rule in ("lvq1", "olvq1", "lvq2.1", "lvq3", "glvq"):
        model = fastnn.LVQ(rule=rule, prototypes_per_class=shares, standardize=False)  # as LVQ_PAK
        scores = [
            100 * model.set_params(random_state=seed).fit(*train).score(*test) for seed in range(10)
        ]
        yield (
            f"`{rule}`",
            str(len(model.prototypes_)),
            f"{np.mean(scores):.2f} ± {np.std(scores):.2f}",
        )
    nearest = KNeighborsClassifier(1).fit(*train).score(*test)
    yield "1-nearest-neighbour", str(len(train[1])), f"{100 * nearest:.2f}"


def map_quality():
    """defaults / a tuned MiniSom. Target: quantisation as good, topographic error within 0.02."""
    yield "Table", "Map", "Quantisation error", "Topographic error", "Within target"
    for name, (raw, _) in datasets.tables().items():
        X = scale(raw)
        som = fastnn.SOM(topology="hexagonal", random_state=0).fit(X)
        shape, weights = som.weights_.shape[:2], som.weights_.reshape(-1, X.shape[1])
        error = quantization_error(X, weights)
        folds = topographic_error(X, weights, som.positions_.reshape(-1, 2))
        peer_error, peer_folds = tuned_minisom(X, shape)
        yield (
            name,
            f"{shape[0]}x{shape[1]}",
            f"{error:.3f} / {peer_error:.3f}",
            f"{folds:.3f} / {peer_folds:.3f}",
            "yes" if error <= peer_error and folds <= peer_folds + 0.02 else "no",
        )


def cross_validated(ours, peer):
    """Rows of two classifiers' accuracies in percent: each table, scaled per fold, and the mean."""

    def accuracy(model, X, y):
        pipeline = make_pipeline(StandardScaler(), model)
        folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
        return 100 * cross_val_score(pipeline, X, y, cv=folds, error_score="raise").mean()

    def row(name, mine, theirs):
        return name, f"{mine:.2f}", f"{theirs:.2f}", f"{mine - theirs:+.2f}"

    scores = []
    for name, table in datasets.tables().items():
        scores.append((accuracy(ours, *table), accuracy(peer, *table)))
        yield row(name, *scores[-1])
    yield row("Mean", *np.mean(scores, axis=0))


def lvq_against_nearest_neighbour():
    """defaults, 5 folds, 3 times over. Target: as accurate on average."""
    yield "Table", "LVQ, %", "1-nearest-neighbour, %", "Difference"
    yield from cross_validated(fastnn.LVQ(random_state=0), KNeighborsClassifier(1))


def rbf_against_svc():
    """defaults, 5 folds, 3 times over. Target: within 1.5 points."""
    yield "Table", "RBF, %", "SVC, %", "Difference"
    yield from cross_validated(fastnn.RBFClassifier(random_state=0), SVC())


CHECKS = [som_pak, lvq_pak, map_quality, lvq_against_nearest_neighbour, rbf_against_svc]
