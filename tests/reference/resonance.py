"""Adaptive resonance as the textbooks state it: take the best category, freeze it, try again."""

from fractions import Fraction

import numpy as np


def search(choices, resonates):
    """The first category to resonate, or -1. The sort is stable, so the lowest index wins a tie."""
    for winner in sorted(range(len(choices)), key=choices.__getitem__, reverse=True):
        if resonates(winner):
            return winner
    return -1


def as_integers(X):
    return [sum(1 << int(k) for k in np.flatnonzero(row)) for row in X]


def art1_category(x, templates, vigilance, n=None):
    """Rows and templates are integers. Given their length `n`, one unused category competes."""
    if not x:
        return -1
    overlaps = [(t & x).bit_count() for t in templates]
    choices = [Fraction(2 * (t & x).bit_count(), 1 + 2 * t.bit_count()) for t in templates]
    if n:
        overlaps.append(x.bit_count())
        choices.append(Fraction(x.bit_count(), 1 + n))
    return search(choices, lambda j: Fraction(overlaps[j], x.bit_count()) >= vigilance)


def art1(X, vigilance, max_categories=None, max_iter=100):
    """The labels, the templates as integers, and the number of epochs. `vigilance` is exact."""
    rows, templates, n, epochs, before = as_integers(X), [], X.shape[1], 0, None
    while templates != before and epochs < max_iter:
        before, labels, epochs = templates.copy(), [], epochs + 1
        for x in rows:
            j = art1_category(x, templates, vigilance, len(templates) != max_categories and n)
            if j == len(templates):
                templates.append(2**n - 1)
            if j >= 0:
                templates[j] &= x
            labels.append(j)
    return labels, templates, epochs


def fuzzy_category(x, templates, vigilance, choice, classes=None, wanted=None):
    """A winner that has a class, but not the wanted one, raises the vigilance past its match."""
    overlaps = np.minimum(templates, x).sum(axis=1)
    beaten = -np.inf

    def resonates(j):
        nonlocal beaten
        match = overlaps[j] / x.sum()
        if match < vigilance or match <= beaten:
            return False
        if wanted is None or j == len(classes) or classes[j] == wanted:
            return True
        beaten = match
        return False

    return search((overlaps / (choice + templates.sum(axis=1))).tolist(), resonates)


def is_outvoted(label, labels_of_equal_rows):
    votes = np.bincount(labels_of_equal_rows)
    return votes[label] < votes.max()


def fuzzy_art(X, y, vigilance, choice, rate=1, max_categories=None, epochs=1):
    """Fuzzy ART on rows in [0, 1], or ARTMAP if y is given: labels, templates and their classes."""
    rows, classes = np.hstack([X, 1 - X]), []
    templates = np.ones((len(X) * epochs + 1, rows.shape[1]))
    for _ in range(epochs):
        labels = []
        for x, wanted in zip(rows, [None] * len(X) if y is None else y, strict=True):
            if wanted is not None and is_outvoted(wanted, y[(rows == x).all(axis=1)]):
                labels.append(-1)
                continue
            competing = templates[: len(classes) + (len(classes) != max_categories)]
            j = fuzzy_category(x, competing, vigilance, choice, classes, wanted)
            if j == len(classes):
                templates[j] = x
                classes.append(wanted)
            elif j >= 0:
                templates[j] = rate * np.minimum(x, templates[j]) + (1 - rate) * templates[j]
            labels.append(j)
    return labels, templates[: len(classes)], classes
