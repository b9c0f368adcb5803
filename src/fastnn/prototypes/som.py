"""Kohonen's self-organising map, and the ways to read one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._core import params, targets
from .._core._kernels.rows import Rows
from .._core.blocks import Blocks
from .._core.docs import fill_in
from .._core.inputs import check_rows, check_weights
from .._core.types import Array, Callback, Data, Seed
from ._kernels import search, tables
from ._kernels.outstar import outstar
from .kohonen import KohonenLayer
from .map_docs import parameters
from .map_state import MapState
from .quantizer import Quantizer, mean_of_matched

MAX_FREE_UNITS = 4000  # Ward's method on more would need a large table, so it follows the grid


def unit_averages(model: MapState, totals: Array) -> Array:
    """From `outstar`'s totals. A unit that never won takes those of the nearest that did."""
    totals = totals[model.prototypes.nearest_trained(totals[:, -1] > 0)]
    return np.asarray(totals[:, :-1] / totals[:, -1:])


@fill_in(parameters=parameters(standardize=False))
class SOM(Quantizer[MapState], KohonenLayer[MapState]):
    """A self-organising map. NaN counts as a missing value, in training and in look-up.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    weights_ : ndarray of shape (*shape, n_features)
    shape_ : tuple of int
    positions_ : ndarray of shape (*shape, len(shape))
        Where each unit lies on the grid, with neighbours 1 apart.
    labels_ : ndarray of shape (n_samples,)
        `predict` of the training rows: each one's unit, numbered in C order.
    n_iter_ : int
    stop_reason_ : str
        "n_steps", or one that all models share.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from fastnn import SOM
    >>> X, y = load_iris(return_X_y=True)
    >>> som = SOM((6, 9)).fit(X)
    >>> som.u_matrix().shape, som.quantization_error(X) < 0.5
    ((6, 9), True)
    """

    _model_type = MapState

    def __init__(
        self,
        shape: str | int | Sequence[int] = "auto",
        topology: str = "hexagonal",
        toroidal: bool = False,
        neighborhood: str = "gaussian",
        algorithm: str = "batch",
        init: Data = "pca",
        *,
        metric: str = "euclidean",
        standardize: bool = False,
        feature_weights: Data = None,
        radius: str | float | Sequence[float] = "auto",
        radius_decay: str = "exponential",
        learning_rate: str | float | Sequence[float] = "auto",
        rate_decay: str = "linear",
        max_iter: str | int = "auto",
        n_steps: int | None = None,
        shuffle: bool = True,
        random_state: Seed = None,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _dask_obstacle(self) -> str | None:
        return "algorithm='online'" if self.algorithm == "online" else None

    def _train_on(self, data: Blocks, resumed: bool, partial: bool) -> None:
        self._train(data, resumed, partial, lambda model: setattr(self, "_model", model))

    @property
    def shape_(self) -> tuple[int, ...]:
        return tuple(self._fitted().grid.shape)

    @property
    def positions_(self) -> Array:
        return self._on_grid(self._fitted().grid.positions)

    def _on_grid(self, values: Array) -> Array:
        return values.reshape(self.shape_ + values.shape[1:])

    def coordinates(self, X: Data) -> Array:
        """Return the grid index of each row's winner, so that `weights_[tuple(index)]` is its unit.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of int, of shape (n_samples, len(shape))
            All -1 for a row with nothing to match.
        """
        winners = self._winners(X)
        indices = np.column_stack(np.unravel_index(np.maximum(winners, 0), self.shape_))
        indices[winners < 0] = -1
        return indices

    def topographic_error(self, X: Data, sample_weight: Data = None) -> float:
        """Return the share of rows whose two nearest units do not touch on the grid.

        On a rectangular grid, units touch at corners too. Parameters are as in
        `quantization_error`.
        """
        grid = self._fitted().grid
        first, second, _ = self._look_up(search.nearest, X, runners_up=True)
        apart = np.empty(len(first), bool)
        for start in range(0, len(first), 2**16):
            block = slice(start, start + 2**16)
            apart[block] = ~grid.touch(first[block], second[block])
        return mean_of_matched(apart, first, sample_weight)

    def u_matrix(self) -> Array:
        """Return each unit's mean distance, in the map's metric, to the units 1 away on the grid.

        Returns
        -------
        ndarray of shape `shape_`
        """
        model = self._fitted()
        units, others = model.grid.edges
        lengths = tables.unit_distances(model.prototypes.codebook, units, others)
        sums, counts = (np.bincount(units, each, model.grid.n_units) for each in (lengths, None))
        return self._on_grid(sums / np.maximum(counts, 1))

    def hits(self, X: Data, sample_weight: Data = None) -> Array:
        """Return how many rows each unit wins, or their weight, as an array of shape `shape_`.

        Parameters are as in `quantization_error`.
        """
        winners = self._winners(X)
        weights = check_weights(sample_weight, len(winners))
        return self._on_grid(np.bincount(winners + 1, weights, self._n_features_out + 1)[1:])

    def _averages(self, winners: Array, weights: Data, n_columns: int, **wanted: Any) -> Array:
        n_rows, totals = len(winners), np.zeros((self._n_features_out, n_columns + 1))
        rows = Rows(np.empty((n_rows, 1)), weights=check_weights(weights, n_rows), **wanted)
        outstar(rows, winners, 0, n_rows, 0, totals)
        return self._on_grid(unit_averages(self._model, totals))

    def unit_labels(self, X: Data, y: Data, sample_weight: Data = None) -> Array:
        """Return the commonest label among each unit's rows.

        A unit that wins no row takes the label of the nearest unit that does.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        ndarray of shape `shape_`
        """
        winners = self._winners(X)
        labels = targets.check_labels(y, len(winners))
        classes = targets.find_classes(labels)
        codes = targets.encode(labels, classes)
        shares = self._averages(winners, sample_weight, len(classes), labels=codes)
        return np.asarray(classes[shares.argmax(axis=-1)])

    def unit_means(self, X: Data, y: Data, sample_weight: Data = None) -> Array:
        """Return the mean target of each unit's rows. The rest is as in `unit_labels`.

        Returns
        -------
        ndarray of shape `shape_`, with a last axis of outputs if y has several.
        """
        winners = self._winners(X)
        values = targets.check_targets(y, len(winners)).astype(np.float64)
        means = self._averages(winners, sample_weight, values.shape[1], targets=values)
        return means[..., 0] if values.shape[1] == 1 else means

    def impute(self, X: Data) -> Array:
        """Return a copy of X with each NaN replaced by its winner's weight.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            A row with nothing to match takes the mean of the units.
        """
        weights, winners = self._fitted().prototypes.weights, self._winners(X)
        complete = np.array(check_rows(self, X, finite=False))
        rows, columns = np.divmod(np.flatnonzero(np.isnan(complete)), complete.shape[1])
        complete[rows, columns] = np.vstack([weights, weights.mean(axis=0)])[winners[rows], columns]
        return complete

    def unit_clusters(self, n_clusters: int) -> Array:
        """Group the units by Ward's method.

        Parameters
        ----------
        n_clusters : int

        Returns
        -------
        ndarray of int, of shape `shape_`
        """
        from sklearn.cluster import AgglomerativeClustering

        model = self._fitted()
        prototypes, n_units = model.prototypes, model.grid.n_units
        params.check("unit_clusters", locals(), {"n_clusters": params.integer(1, n_units)})
        if n_clusters == 1:
            return np.zeros(self.shape_, np.intp)
        points = prototypes.weights.astype(np.float64)
        if prototypes.feature_weights is not None:
            points *= prototypes.feature_weights ** (1 if prototypes.metric == "manhattan" else 0.5)
        if prototypes.metric == "cosine":
            points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
        ward = AgglomerativeClustering(n_clusters)
        if n_units > MAX_FREE_UNITS:
            edges = model.grid.edges
            ward.connectivity = sparse.coo_matrix((np.ones(len(edges[0])), edges))
        return self._on_grid(ward.fit_predict(points))

    def cluster(self, X: Data, n_clusters: int) -> Array:
        """Return each row's cluster: that of its winner among the `unit_clusters`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        n_clusters : int

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.asarray(np.append(self.unit_clusters(n_clusters), -1)[self._winners(X)])
