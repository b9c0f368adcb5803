"""LVQ with a learnt metric: the time to reach an accuracy on rows that are held out."""

from functools import partial

import numpy as np
from sklearn.datasets import make_classification

import fastnn
from bench.case import Case, Trial
from bench.peers import supervised_prototypes as peers

TRAINING_ROWS, PER_CLASS = 20_000, 3
ACCURACY = 0.78  # about a point below where every contestant levels off
BUDGETS = (1000 * 2 ** np.arange(0, 11, 0.5)).astype(int).tolist()  # rows learnt


def clusters():
    """Four classes of three clusters each, in 6 of 30 features."""
    shape = {"n_informative": 6, "n_classes": 4, "n_clusters_per_class": 3, "class_sep": 1.5}
    X, y = make_classification(TRAINING_ROWS + 5000, 30, random_state=0, **shape)
    return X[:TRAINING_ROWS], y[:TRAINING_ROWS], X[TRAINING_ROWS:], y[TRAINING_ROWS:]


def shortest_run(train, budgets, X, y, X_new, y_new):
    """`train` gives a predictor. Only its run with the least budget that is enough is timed."""

    def accuracy(predict):
        return np.mean(predict(X_new) == y_new)

    enough = (n for n in budgets if accuracy(train(X, y, n_steps=n)) >= ACCURACY)
    return Trial(partial(train, X, y, n_steps=next(enough, budgets[-1])), accuracy)


def cases(rule, **tuned):
    """`tuned` are the best of the batch sizes and rates that were tried for NumPy on this data."""

    def ours(X, y, n_steps):
        return fastnn.LVQ(rule, PER_CLASS, n_steps=n_steps, random_state=0).fit(X, y).predict

    model = {"per_class": PER_CLASS, "matrix": rule == "gmlvq"}
    contestants = {
        "L-BFGS": (partial(peers.by_lbfgs, **model), [n for n in BUDGETS if n > 8 * TRAINING_ROWS]),
        "tuned mini-batches": (partial(peers.by_minibatches, **model, **tuned), BUDGETS),
    }
    return [
        Case(
            f"{rule.upper()}, to {ACCURACY:.0%} accuracy, beside {name}",
            clusters,
            partial(shortest_run, ours, BUDGETS),
            {"NumPy": partial(shortest_run, *peer)},
            target=5,
            rounds=3,
        )
        for name, peer in contestants.items()
    ]


CASES = [
    *cases("grlvq", batch=128, rate=30, relevance_rate=0.1),
    *cases("gmlvq", batch=128, rate=10, relevance_rate=1),
]
