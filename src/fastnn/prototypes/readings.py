"""The ways to read a fitted map, which `SOM` and counter-propagation share."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._core import params, targets
from .._core._kernels.rows import Rows
from .._core.atomic import mark_atomic, view_of
from .._core.blocks import Blocks
from .._core.conversion import as_matrix, as_numbers
from .._core.dask_inputs import gathered
from .._core.frames import column_names, is_frame
from .._core.inputs import check_rows, check_weights, require_same_length
from .._core.lazy import lazy
from .._core.types import Array, Data
from . import measurements
from ._kernels import search, tables
from ._kernels.outstar import outstar
from .kohonen import FittedMap, KohonenLayer
from .map_positions import in_metric, positions_between
from .map_state import MapState
from .quantizer import UnitLayer, distance_table, mean_of_matched
from .unit_spreads import measure, spreads, usual_step

MAX_FREE_UNITS = 4000  # Ward's method on more would need a large table, so it follows the grid


def unit_averages(model: MapState, totals: Array) -> Array:
    """From `outstar`'s totals. A unit that never won takes those of the nearest that did."""
    totals = totals[model.prototypes.nearest_trained(totals[:, -1] > 0)]
    return np.asarray(totals[:, :-1] / totals[:, -1:])


def medians_by_unit(values: Array, winners: Array, weights: Array | None, n_units: int) -> Array:
    """NaN for a unit with no value. A whole weight counts as that many copies of its row."""
    weights = np.ones(len(values)) if weights is None else weights
    rows = np.flatnonzero((winners >= 0) & (weights > 0) & ~np.isnan(values))
    rows = rows[np.lexsort([values[rows], winners[rows]])]
    units, medians = winners[rows], np.full(n_units, np.nan)
    totals = np.bincount(units, weights[rows], n_units)
    # Each unit's shares sum to 1, so the running total is k + 1/2 in the middle of the kth.
    running, present = np.cumsum(weights[rows] / totals[units]), np.flatnonzero(totals)
    middles, rounding = np.arange(len(present)) + 0.5, 1e-8
    low, high = (values[rows[running.searchsorted(middles + e)]] for e in (-rounding, rounding))
    medians[present] = low / 2 + high / 2
    return medians


def with_columns(frame: Data, values: Array, columns: Array) -> Data:
    """A copy of a pandas, polars or Arrow table, with those columns taken from `values`."""
    if hasattr(frame, "iloc"):
        frame = frame.copy()
        for column in columns.tolist():
            frame.isetitem(column, values[:, column])
        return frame
    names = column_names(frame)
    parts = {name: frame[name] for name in names} | {names[i]: values[:, i] for i in columns}
    return getattr(type(frame), "from_pydict", type(frame))(parts)


class ReadableMap(UnitLayer[FittedMap], KohonenLayer[FittedMap]):
    def _measure_spreads(self, data: Blocks, label: bool = False) -> Array | None:
        """The last step of a fit. `label` and the result are as in `measure`."""
        tally, winners = measure(self._model, data, self.n_threads, label)
        self._model = replace(self._model, tally=tally)
        return winners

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
        return self._on_grid(np.bincount(winners + 1, weights, self._model.grid.n_units + 1)[1:])

    def _averages(self, winners: Array, weights: Data, n_columns: int, **wanted: Any) -> Array:
        n_rows, totals = len(winners), np.zeros((self._model.grid.n_units, n_columns + 1))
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

    def unit_medians(self, X: Data, y: Data = None, sample_weight: Data = None) -> Array:
        """Return the median of each column of y, or by default of X, over each unit's rows.

        NaN is left out. A unit with no value takes the median of the nearest unit that has one.
        Parameters are as in `unit_labels`, and y may have several columns.

        Returns
        -------
        ndarray of shape `shape_`, with a last axis of columns unless y has just one.
        """
        winners, prototypes = self._winners(X), self._model.prototypes
        values = X if y is None else gathered(y, "y")
        if y is None and sparse.issparse(X):
            values = as_matrix(X, accept_sparse=True).tocsc()
        else:
            values = as_numbers(values, "y")
            require_same_length(len(winners), values, "y")
            values = values.reshape(len(winners), -1)
        weights = check_weights(sample_weight, len(winners))
        medians = np.full((len(prototypes), values.shape[1]), np.nan)
        for column in range(values.shape[1]):
            own: Data = values[:, [column]]
            own = (own.toarray() if sparse.issparse(own) else own).ravel()
            found = medians_by_unit(own, winners, weights, len(prototypes))
            if not (lacking := np.isnan(found)).all():
                medians[:, column] = found[prototypes.nearest_trained(~lacking)]
        return self._on_grid(medians[:, 0] if y is not None and values.shape[1] == 1 else medians)

    def impute(self, X: Data) -> Data:
        """Return a copy of X with each NaN replaced by its winner's weight.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_features), or a data frame like X
            A row with nothing to match takes the mean of the units.
        """
        weights, winners = self._fitted().prototypes.weights, self._winners(X)
        complete = np.array(check_rows(self, X, finite=False))
        rows, columns = np.divmod(np.flatnonzero(np.isnan(complete)), complete.shape[1])
        complete[rows, columns] = np.vstack([weights, weights.mean(axis=0)])[winners[rows], columns]
        return with_columns(X, complete, np.unique(columns)) if is_frame(X) else complete

    @lazy
    def score_samples(self, X: Data) -> Array:
        """Return how usual each row is: minus its distance to its winner, over that unit's spread.

        A unit's spread is the geometric mean distance of the training rows that it and its
        neighbours won, so a usual row scores about -1 in a tight cluster and a loose one alike.
        Wild values are not clipped. A map saved by release 0.1.0 has one spread for all units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Lower is more anomalous. NaN for a row with nothing to match.
        """
        winners, _, distances = self._look_up(search.nearest, X, clip=False, distances=True)
        return np.where(winners < 0, np.nan, -distances / spreads(self._model)[winners])

    @mark_atomic
    def memberships(self, X: Data, errors: Data = None) -> Array:
        """Return each row's share in each unit: a soft winner, greatest at the hard one.

        Shares are in proportion to exp(-chi-squared / 2). Without `errors`, that is a Gaussian of
        the distance, whose sigma is half the median distance between neighbouring units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        errors : array-like, optional
            As in `SOM.fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_units)
            Each row sums to 1. A row with nothing to match has equal shares.
        """
        if errors is None:
            return self._memberships_by_distance(X)
        return measurements.look_up(view_of(self), measurements.memberships, X, errors)

    @lazy
    def _memberships_by_distance(self, X: Data) -> Array:
        table: Array = self._look_up(distance_table, X)
        with np.errstate(over="ignore", invalid="ignore"):
            table /= usual_step(self._model)
            if self._model.prototypes.metric != "cosine":  # whose distance is a square already
                np.square(table, out=table)
            least = table.min(axis=1, keepdims=True)
            table -= least
            table *= -2
        table[~np.isfinite(least[:, 0])] = 0  # nothing to match, or too far to tell units apart
        np.exp(table, out=table)
        table /= table.sum(axis=1, keepdims=True)
        return table

    @lazy
    def embed(self, X: Data) -> Array:
        """Return each row's position on the grid, between the units, on the axes of `positions_`.

        A row starts at its winner, and moves towards each neighbouring unit by as much as it lies
        along the way there. Positions wrap round a torus, and otherwise stay within the grid.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, len(shape))
            NaN for a row with nothing to match.
        """
        winners = self._winners(X)
        rows = check_rows(self, X, accept_sparse=True, finite=False)
        return positions_between(self._model, rows, winners)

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
        points = in_metric(prototypes, prototypes.weights)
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
