"""Rows that are held out of training, to choose when to stop."""

import math

import numpy as np

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.types import Array
from ._kernels.inference import summed_loss
from ._kernels.network import Network
from .objective import total_weight


def split_rows(
    n_rows: int, fraction: float, labels: Array | None, seed: int
) -> tuple[Array, Array]:
    """Return the training and validation rows. Classes keep their shares, and a row to train on."""
    candidates = np.random.default_rng(seed).permutation(n_rows)
    if labels is None:
        candidates = candidates[1:]
    else:
        candidates = candidates[np.argsort(labels[candidates], kind="stable")]
        candidates = candidates[1:][np.diff(labels[candidates]) == 0]
    n_held = min(math.ceil(fraction * n_rows), len(candidates))
    if n_held < 2:
        raise ValueError(
            "The validation set is too small. Increase 'validation_fraction' or the size of your "
            "dataset."
        )
    held = np.zeros(n_rows, bool)
    held[candidates[(2 * np.arange(n_held) + 1) * len(candidates) // (2 * n_held)]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


class Validation:
    """Gives a network's mean loss and its score: accuracy if there is a `threshold`, else R².

    An accuracy up to `chance` is no sign of learning: it is within a standard error of always
    naming the commonest class.
    """

    def __init__(self, rows: Rows, threshold: float | None) -> None:
        self.rows, self.threshold, self.weight = rows, threshold, total_weight(rows)
        if not self.weight:
            raise ValueError("Every validation row has zero weight.")
        used = slice(None) if rows.order is None else rows.order
        self.weights = np.ones(len(rows)) if rows.weights is None else rows.weights[used]
        self.truth = (rows.targets if rows.labels is None else rows.labels)[used]
        self.chance = -math.inf
        if rows.labels is not None:
            share = np.bincount(self.truth + 1, self.weights).max() / self.weight
            self.chance = share + math.sqrt(max(share * (1 - share), 0) / len(rows))
        if threshold is None:
            self.variance = self._mean((self.truth - self._mean(self.truth)) ** 2)

    def _mean(self, values: Array) -> Array:
        return np.asarray(np.einsum("i,i...", self.weights, values) / self.weight)

    def __call__(self, network: Network, team: Team) -> tuple[float, float]:
        network.refresh()
        loss, outputs = summed_loss(network, self.rows, team, with_outputs=True)
        if self.threshold is None:
            with np.errstate(all="ignore"):
                # A constant target has no R², but its error still ranks the epochs.
                error = self._mean((outputs - self.truth) ** 2)
                score = np.asarray(
                    1 - np.mean(error / np.where(self.variance > 0, self.variance, 1))
                )
        elif self.rows.labels is None:
            score = self._mean(((outputs > self.threshold) == (self.truth > 0)).all(axis=1))
        elif outputs.shape[1] == 1:
            score = self._mean((outputs[:, 0] > self.threshold) == (self.truth == 0))
        else:
            score = self._mean(outputs.argmax(axis=1) == self.truth)
        return loss / self.weight, float(score)
