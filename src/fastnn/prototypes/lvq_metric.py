"""The metric that GRLVQ and GMLVQ learn, on the scaled features.

It is a vector lambda of relevances, or a matrix Omega with them on the diagonal of Omega' Omega.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core._kernels.rows import Rows, all_finite
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.memory import require_memory
from .._core.threads import ALONE, single_threaded_blas, team_for
from .._core.types import Array, Matrix
from . import starts
from ._kernels import search, tables
from ._kernels.relevance_lvq import project
from .codebook import Prototypes

MOST_COMPONENTS = 100  # rows of an automatic Omega, whose cost per row would else grow as a square
START_ROWS = 256  # from which a low rank's first directions are found; training refines them
PROJECTED_VALUES = 2**20  # held at once by a look-up


def feature_scales(prototypes: Prototypes) -> Array:
    factors = prototypes.feature_weights
    return np.ones(prototypes.n_features) if factors is None else np.sqrt(factors)


def centre(prototypes: Prototypes) -> Array:
    """The middle of their range. Measuring from it keeps the digits of features far from zero."""
    weights = prototypes.weights
    return np.asarray(weights.min(axis=0) / 2 + weights.max(axis=0) / 2)


def first_matrix(
    data: Blocks, prototypes: Prototypes, relevances: Array, rank: int | None, seed: int
) -> Array:
    """A diagonal Omega with these relevances. If it has fewer rows than that needs, it keeps the
    main directions of the prototypes and the data together."""
    n_features = prototypes.n_features
    rank = min(rank or MOST_COMPONENTS, n_features)
    require_memory(80.0 * rank * n_features, "The relevance matrix", "Lower n_components.")
    if rank == n_features:
        return np.diag(np.sqrt(relevances))
    scales = feature_scales(prototypes) * np.sqrt(relevances)
    sample = starts.draw_sample(data, seed, usual=max(START_ROWS, 2 * rank))[0]
    groups = [
        np.subtract(points, points.mean(axis=0), dtype=np.float64) * scales
        for points in (prototypes.weights, sample)
    ]
    # Each group has the same total spread, so the few directions between the classes come first.
    points = np.vstack([group / (np.hypot.reduce(group, axis=None) or 1) for group in groups])
    axes = starts.principal_axes(points, np.ones(len(points)), rank, None)[1]
    lengths = np.linalg.norm(axes, axis=1, keepdims=True)
    omega = axes / np.where(lengths > 0, lengths, 1) if lengths.any() else np.eye(rank, n_features)
    omega *= np.sqrt(relevances)
    return np.asarray(omega / np.sqrt(np.square(omega).sum()))


def without_idle_features(metric: Array, prototypes: Prototypes) -> Array:
    """A constant feature has no gradient, so it keeps a share of the metric that means nothing."""
    weights = prototypes.weights
    kept = metric * ((feature_scales(prototypes) > 0) & (weights != weights[0]).any(axis=0))
    total = kept.sum() if metric.ndim == 1 else np.sqrt(np.square(kept).sum())
    return np.asarray(kept / total if total else metric)


def principal_rows(omega: Array) -> Array:
    """The same metric, with orthogonal rows from the longest down: Omega' Omega's eigenvectors."""
    with single_threaded_blas():
        _, lengths, axes = np.linalg.svd(omega, full_matrices=False)
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return np.asarray(axes * (signs * lengths)[:, None])


@dataclass(frozen=True)
class Matcher:
    """Looks rows up among prototypes, in a learnt `metric` if there is one."""

    prototypes: Prototypes
    metric: Array | None = None

    @property
    def omega(self) -> Array | None:
        return None if self.metric is None or self.metric.ndim == 1 else self.metric

    @cached_property
    def frame(self) -> tuple[Array, Array]:
        """The shift and the scale of the features that the metric is for."""
        return centre(self.prototypes), self.prototypes.like(feature_scales(self.prototypes))

    @cached_property
    def units(self) -> Prototypes:
        """The prototypes as they are matched. Under a matrix, they and the rows are projected."""
        prototypes, factors = self.prototypes, self.prototypes.feature_weights
        if self.metric is None:
            return prototypes
        if self.omega is not None:
            return Prototypes(self._projected(Rows(prototypes.weights), ALONE))
        return replace(
            prototypes, feature_weights=self.metric * (1 if factors is None else factors)
        )

    @cached_property
    def _axes(self) -> Array:
        assert self.omega is not None
        return self.prototypes.like(self.omega.T)

    @cached_property
    def _principal_axes(self) -> Array:
        assert self.omega is not None
        return self.prototypes.like(principal_rows(self.omega).T)

    def _projected(self, rows: Rows, team: Team) -> Array:
        return project(rows, *self.frame, self._axes, team)

    def _team(self, n_rows: int, n_threads: int | None) -> Any:
        projecting = 0 if self.omega is None else n_rows * self.omega.size
        return team_for(n_threads, self.units.work(n_rows) + projecting)

    def winners(self, X: Matrix, n_threads: int | None) -> Array:
        return self._look_up(lambda *given: search.nearest(*given)[0], X, n_threads)

    def class_distances(self, X: Matrix, n_threads: int | None, bounds: Array) -> Array:
        """From each row to the nearest prototype in each run between `bounds`."""
        return self._look_up(tables.distances, X, n_threads, bounds=bounds)

    def _look_up(self, kernel: Any, X: Matrix, n_threads: int | None, **options: Any) -> Array:
        """What `kernel(codebook, rows, team)` gives for each of these checked rows."""
        codebook, n_rows = self.units.codebook, X.shape[0]
        with self._team(n_rows, n_threads) as team:
            if self.omega is None:
                return np.asarray(kernel(codebook, self.units.rows(X), team, **options))
            size, parts = 1 + PROJECTED_VALUES // len(self.omega), []
            for start in range(0, n_rows, size):
                images = self._projected(self.prototypes.rows(X[start : start + size]), team)
                parts.append(kernel(codebook, Rows(images), team, **options))
        return np.concatenate(parts)

    def coordinates(self, X: Matrix, n_threads: int | None) -> Array:
        """Those in which the metric is Euclidean, from the most relevant down."""
        assert self.metric is not None
        if self.omega is None:
            with np.errstate(over="ignore", invalid="ignore"):
                found = self._weighted_features(X, self.metric)
        else:
            with self._team(X.shape[0], n_threads) as team:
                found = project(self.prototypes.rows(X), *self.frame, self._principal_axes, team)
        if not all_finite(found):
            raise FloatingPointError("A row has NaN or infinity.")
        return found

    def _weighted_features(self, X: Matrix, relevances: Array) -> Array:
        order = np.argsort(-without_idle_features(relevances, self.prototypes), kind="stable")
        shift, scale = self.frame
        values = X if isinstance(X, np.ndarray) else X.data
        if not np.isfinite(values).all():  # the fence would hide it
            raise FloatingPointError("A row has NaN or infinity.")
        columns = Blocks(X, fence=self.prototypes.fence).take(np.arange(X.shape[0]), order)
        columns = self.prototypes.like(columns)
        columns -= shift[order]
        columns *= self.prototypes.like(scale * np.sqrt(relevances))[order]
        return columns
