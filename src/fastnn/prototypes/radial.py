"""A layer of Gaussian units: where they go, how wide they are, and their least-squares weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from .._core.blocks import Blocks
from .._core.params import (
    BOOLEAN,
)
from .._core.portable import reduce_to_fields
from .._core.records import (
    DOUBLES,
    MATRIX,
    VECTOR,
    record,
    saved,
)
from .._core.targets import outputs_suit_classes
from .._core.types import Array
from .._kernels import search, tables
from .._kernels.radial import RadialLayer
from .._kernels.rows import Rows
from .._kernels.team import Team
from . import batch
from .layer import Prototypes

PENALTIES = np.logspace(-12, 1, 53)  # what "auto" tries, as shares of the largest eigenvalue


@saved(
    "radial_network",
    {
        "prototypes": record(Prototypes),
        "widths": DOUBLES,
        "normalized": BOOLEAN,
        "coef": MATRIX,
        "intercept": VECTOR,
    },
)
@dataclass(frozen=True)
class RadialNetwork:
    """Its outputs are activities @ coef + intercept."""

    prototypes: Prototypes
    widths: Array
    normalized: bool
    coef: Array | None = None
    intercept: Array | None = None

    __reduce__ = reduce_to_fields

    @cached_property
    def layer(self) -> RadialLayer:
        return RadialLayer(self.prototypes.codebook, self.widths, self.normalized, self.coef)

    def hidden(self) -> "RadialNetwork":
        return replace(self, coef=None, intercept=None)

    def work(self, n_rows: float) -> float:
        return 3 * self.prototypes.work(n_rows)

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def suits_classes(self, n_classes: int) -> bool:
        return self.intercept is not None and outputs_suit_classes(len(self.intercept), n_classes)

    def is_consistent(self) -> bool:
        assert self.coef is not None
        assert self.intercept is not None
        return bool(
            self.coef.shape == (len(self.prototypes), len(self.intercept))
            and len(self.widths) == len(self.prototypes)
            and self.widths.min() > 0
        )


def compete(data: Blocks, prototypes: Prototypes, team: Team) -> Prototypes:
    """One epoch of batch competitive learning: each centre goes to the mean of the rows it wins."""
    sums = data.total(batch.winner_sums, prototypes, False, team=team)
    return prototypes.moved(batch.centroids(prototypes, sums))


def nearest_other(prototypes: Prototypes, sample: Array, team: Team) -> Array:
    """Each centre's distance to the nearest other; for a lone centre, the rows' mean distance."""
    codebook = prototypes.codebook
    if len(prototypes) > 1:
        first, second, _ = search.nearest(codebook, Rows(prototypes.weights), team, runners_up=True)
        units = np.arange(len(prototypes))
        gaps = tables.unit_distances(codebook, units, np.where(first == units, second, first))
        if gaps.any():
            return np.where(gaps > 0, gaps, np.median(gaps[gaps > 0]))
    return np.full(
        len(prototypes), search.nearest(codebook, Rows(sample), team, distances=True)[2].mean() or 1
    )


def gram(rows: Rows, team: Team, network: RadialNetwork) -> Array:
    return network.layer.gram(rows, team)


def least_squares(
    sums: Array, n_units: int, n_rows: int, alpha: float | None, precision: float
) -> tuple[Array, Array, float]:
    """Ridge regression with a free intercept, from the `gram` sums: coef, intercept and penalty.

    Without an `alpha`, generalised cross-validation picks it. `precision` is that of the sums.
    """
    sums = np.tril(sums) + np.tril(sums, -1).T
    weight = sums[n_units, n_units]
    means = sums[n_units] / weight
    floor = 4 * precision * sums.diagonal()[:n_units].sum()  # smaller eigenvalues are rounding
    sums -= np.outer(sums[n_units], means)
    matrix, right = sums[:n_units, :n_units], sums[:n_units, n_units + 1 :]
    variance = max(matrix.trace(), floor) / (n_units * weight)
    alpha = None if alpha is None else alpha * variance
    if alpha is not None and alpha > floor:
        coef = linalg.cho_solve(linalg.cho_factor(matrix + alpha * np.eye(n_units)), right)
    else:
        driver = "evd" if len(matrix) > 1 else "ev"  # older SciPy gives evd too little room at 1x1
        values, vectors = linalg.eigh(matrix, driver=driver, check_finite=False)
        real = values > floor / 4
        values, vectors = values[real], vectors[:, real]
        parts = vectors.T @ right
        if alpha is None:
            tried = np.maximum(PENALTIES * values.max(initial=0), floor)[:, None]
            kept = values / (values + tried)
            total = sums.diagonal()[n_units + 1 :].sum()
            left = total - (kept * (2 - kept)) @ ((parts * parts).sum(axis=1) / values)
            # Counting each degree of freedom 1.2 times curbs the criterion's lean to overfitting.
            freedom = n_rows - 1 - 1.2 * kept.sum(axis=1)
            scores = np.maximum(left, precision * total) / np.maximum(freedom, 1e-9) ** 2
            alpha = float(tried[scores.argmin(), 0])
        coef = vectors @ (parts / (values + alpha)[:, None])
    return coef, means[n_units + 1 :] - means[:n_units] @ coef, float(alpha / variance)


def interpolate(
    network: RadialNetwork, rows: Rows, targets: Array, team: Team
) -> tuple[Array, Array]:
    """Solve on the activities themselves, since their Gram matrix would lose half of the digits."""
    roots = np.ones((len(rows), 1)) if rows.weights is None else np.sqrt(rows.weights)[:, None]
    mean = np.average(targets, axis=0, weights=rows.weights)
    design = network.layer(rows, team)
    design *= roots
    solved = linalg.lstsq(design, (targets - mean) * roots, 1e-15, True, lapack_driver="gelsy")
    return solved[0], mean
