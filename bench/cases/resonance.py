"""One pass of ART1, Fuzzy ART and ARTMAP."""

from functools import partial

import numpy as np

import fastnn
from bench.case import Case, Trial, checked
from bench.datasets import blobs, noisy_bits
from bench.peers.resonance import artlib_artmap, artlib_fuzzy_art, numpy_art1


def one_pass(kind, vigilance, *data):
    model = getattr(fastnn, kind)(vigilance, max_iter=1)
    return Trial(lambda: model.fit(*data), lambda fitted: fitted.n_categories_)


def art1(rows, vigilance):
    return Case(
        "ART1, 750 bits, about 1,300 categories",
        lambda: (noisy_bits(rows, 750, n_templates=1_300, noise=0.002).astype(bool),),
        partial(one_pass, "ART1", vigilance),
        {"bit-packed NumPy": partial(numpy_art1, vigilance)},
        target=15,
        work=rows,
        quality="categories",
    )


def fuzzy(kind, peer, rows, vigilance):
    return Case(
        f"{kind}, 16 features, {rows:,} rows",
        partial(blobs, rows, 16, 10, np.float64),  # artlib has no float32
        partial(one_pass, kind, vigilance),
        {"artlib C++": partial(peer, vigilance)},
        target=5,
        family="Fuzzy ART, ARTMAP",
        work=rows,
        quality="categories",
    )


CASES = [
    checked(art1(20_000, 0.7)),
    checked(fuzzy("FuzzyART", artlib_fuzzy_art, 8_000, 0.75)),
    fuzzy("ARTMAP", artlib_artmap, 5_000, 0.75),
]
