"""LVQ's learnt metrics and supervised maps, on public tables."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler

import fastnn
from bench import tables
from bench.peers.supervised_prototypes import r_xyf
from bench.selection import picked, seeds

KEEL_TABLES = (
    "australian banana bupa heart ionosphere phoneme pima satimage segment sonar vehicle vowel wdbc"
)
MOST_ROWS = 2000  # to train on, and to test on; R takes seconds for each thousand


def lvq_with_noise_columns():
    """wine and 60 columns of noise, at the defaults, 5 folds. Target: 90% with a learnt metric."""
    X, y = load_wine(return_X_y=True)
    yield "Rule", "Accuracy, %"
    for rule in "lvq3", "glvq", "grlvq", "gmlvq":
        scores = []
        for seed in seeds(3):
            noisy = np.c_[X, np.random.default_rng(seed).normal(size=(len(X), 60))]
            folds = StratifiedKFold(shuffle=True, random_state=seed)
            scores.append(cross_val_score(fastnn.LVQ(rule, random_state=seed), noisy, y, cv=folds))
        yield f"`{rule}`", f"{100 * np.mean(scores):.1f}"


def map_accuracies(X, y, seed):
    """On scaled features and one grid, with a third of the rows held out."""
    sizes = {
        "train_size": min(2 * len(X) // 3, MOST_ROWS),
        "test_size": min(len(X) // 3, MOST_ROWS),
    }
    X, X_new, y, y_new = train_test_split(X, y, stratify=y, random_state=seed, **sizes)
    X, X_new = map(StandardScaler().fit(X).transform, (X, X_new))
    plain, supervised = (
        fastnn.CounterPropagationClassifier(target_weight=share, random_state=seed).fit(X, y)
        for share in (0, 0.5)
    )
    theirs = r_xyf(supervised.weights_.shape[:2], seed, X, y, X_new)
    return [
        np.mean(y_new == each)
        for each in (plain.predict(X_new), supervised.predict(X_new), *theirs)
    ]


def supervised_map_against_xyf():
    """accuracy in percent on KEEL's tables. Target: as good as `xyf` with its equal shares."""
    yield "Table", "`target_weight=0`", "`target_weight=0.5`", "`xyf`", "`xyf`, by its codes"
    scores = []
    for name in filter(picked, KEEL_TABLES.split()):
        frame, labels = tables.from_keel(name)
        X, y = frame.to_numpy(float), np.unique(labels, return_inverse=True)[1]
        scores.append(100 * np.mean([map_accuracies(X, y, seed) for seed in seeds(3)], axis=0))
        yield name, *(f"{score:.1f}" for score in scores[-1])
    yield "Mean", *(f"{score:.1f}" for score in np.mean(scores, axis=0))


CHECKS = [lvq_with_noise_columns, supervised_map_against_xyf]
