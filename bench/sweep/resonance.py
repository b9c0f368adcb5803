"""ART1, Fuzzy ART and ARTMAP. Each side starts from raw rows, so scaling and coding are timed."""

from functools import partial
from importlib import import_module

import numpy as np

from bench.peers.resonance import art1_labels
from bench.sweep.inputs import bits, dense, table, whole
from bench.sweep.row import Sides, add_cases, alike, close, make

CASES = []
rows = partial(add_cases, CASES)

VIGILANCE = 0.5


@rows("ART1.fit", "NumPy", "tiny usual wide odd")
def art1_fit(kind, method, name):
    X = bits(name).astype(bool)
    ours = partial(make(kind, VIGILANCE, max_iter=1).fit, X)
    return Sides(ours, partial(art1_labels, X, VIGILANCE), lambda a, b: close(a.labels_, b))


@rows("ART1.predict", "NumPy", "row usual wide csr")
@rows("ART1.partial_fit", "NumPy", "row")
def art1_search(kind, method, name):
    """The model has settled on these rows, so learning them again is a search and an AND."""
    seen, X = bits(whole(name))[:500], bits(name).astype(np.float32)
    ours = make(kind, VIGILANCE).fit(seen)
    templates = np.ascontiguousarray(ours.templates_.T, np.float32)
    sizes = 0.5 + templates.sum(axis=0)

    def peer():
        overlaps = X @ templates
        choices = overlaps / sizes * (overlaps >= VIGILANCE * X.sum(axis=1)[:, None])
        winners = np.where(choices.any(axis=1), choices.argmax(axis=1), -1)
        if method == "partial_fit":
            templates[:, winners[0]] *= X[0]
            sizes[winners[0]] = 0.5 + templates[:, winners[0]].sum()
        return winners

    agree = close if method == "predict" else lambda a, b: close(a.labels_, b)
    return Sides(partial(getattr(ours, method), X), peer, agree)


@rows("FuzzyART.fit", "artlib", "tiny usual thin wide frame")
@rows("FuzzyART.partial_fit", "artlib", "row batch")
@rows("FuzzyART.predict", "artlib", "row tiny usual long wide fortran")
@rows("ARTMAP.fit", "artlib", "tiny usual")
@rows("ARTMAP.partial_fit", "artlib", "row batch")
@rows("ARTMAP.predict", "artlib", "row usual")
def fuzzy(kind, method, name):
    supervised, (X, y), (seen, labels) = kind == "ARTMAP", table(name), table(whole(name))
    twin = "FuzzyARTMAP" if supervised else kind
    new = partial(
        getattr(import_module(f"artlib.optimized.backends.cpp.{twin}"), twin), VIGILANCE, 0.001, 1.0
    )
    low, high = dense(seen).min(axis=0), dense(seen).max(axis=0)
    ours = make(kind, VIGILANCE, feature_range=(low, high), max_iter=1)

    def coded(X):
        scaled = (np.asarray(X) - low) / (high - low)
        return np.hstack([scaled, 1 - scaled])

    targets = (y,) if supervised and method != "predict" else ()
    call = partial(getattr(ours, method), X, *targets)
    as_many = alike(lambda a: a.n_categories_, lambda b: len(b.map if supervised else b.W))
    if method == "fit":
        return Sides(call, lambda: new().fit(coded(X), *targets), as_many)
    ours.fit(seen[:1_000], labels[:1_000])
    peer = getattr(new().fit(coded(seen[:1_000]), labels[:1_000]), method)
    if method == "partial_fit":
        return Sides(call, lambda: peer(coded(X), *targets), as_many)
    # The peer predicts without vigilance, which FuzzyART does not.
    return Sides(call, lambda: peer(coded(X)), close if supervised else None)
