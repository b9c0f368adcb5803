"""One pass of adaptive resonance, in NumPy and in artlib's C++ back ends."""

import numpy as np

from bench.case import Trial


def art1_labels(X, vigilance):
    """Packed bits, with a run of templates per word, so that NumPy's inner loops are long."""
    n = X.shape[1]
    rows = np.packbits(np.pad(X, [(0, 0), (0, -n % 64)]), axis=1).view(np.uint64)
    templates, sizes = np.empty(rows.shape[::-1], np.uint64), np.empty(len(X))
    labels, count = np.full(len(X), -1), 0
    for i, length in enumerate(np.bitwise_count(rows).sum(axis=1).tolist()):
        if not length:
            continue
        x, winner = rows[i], count
        overlaps = np.bitwise_count(templates[:, :count] & x[:, None]).sum(axis=0, dtype=np.uint16)
        passed = (overlaps / length >= vigilance).nonzero()[0]
        if len(passed):
            choices = overlaps[passed] / sizes[passed]
            if choices[best := choices.argmax()] >= length / (1 + n):
                winner = passed[best]
        if winner == count:
            templates[:, count], sizes[count], count = x, 0.5 + length, count + 1
        elif 0.5 + overlaps[winner] < sizes[winner]:
            templates[:, winner] &= x
            sizes[winner] = 0.5 + overlaps[winner]
        labels[i] = winner
    return labels


def numpy_art1(vigilance, X):
    return Trial(lambda: art1_labels(X, vigilance), lambda labels: labels.max() + 1)


def complement_coded(X):
    """Timed, as fastnn's own scaling and coding are."""
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    return np.hstack([scaled, 1 - scaled])


def artlib_fuzzy_art(vigilance, X, y):
    from artlib.optimized.backends.cpp.FuzzyART import FuzzyART

    return Trial(
        lambda: FuzzyART(vigilance, 0.001, 1.0).fit(complement_coded(X)), lambda model: len(model.W)
    )


def artlib_artmap(vigilance, X, y):
    from artlib.optimized.backends.cpp.FuzzyARTMAP import FuzzyARTMAP

    return Trial(
        lambda: FuzzyARTMAP(vigilance, 0.001, 1.0).fit(complement_coded(X), y),
        lambda model: len(model.map),
    )
