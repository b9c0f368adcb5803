"""Kohonen's self-organising map. The ways to read one are in readings.py."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from .._core.atomic import mark_atomic, view_of
from .._core.blocks import Blocks
from .._core.dask_inputs import is_dask
from .._core.distributed import blocks_of, training_rows
from .._core.docs import fill_in
from .._core.inputs import check_weights
from .._core.types import Array, Callback, Data, Seed
from . import measurements
from ._kernels import search
from .map_docs import parameters
from .map_state import MapState
from .quantizer import Quantizer
from .readings import ReadableMap
from .unit_spreads import is_due


@fill_in(parameters=parameters(standardize=False))
class SOM(Quantizer[MapState], ReadableMap[MapState]):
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

    def _publish(self, model: MapState) -> None:
        self._model = model

    def _train_on(self, data: Blocks, resumed: bool, partial: bool) -> None:
        self._train(data, resumed, partial, self._publish)

    def _label(self, data: Blocks) -> Array:
        due = is_due(self._model, len(data))
        winners = self._measure_spreads(data, label=True) if due else None
        return super()._label(data) if winners is None else winners

    def fit(self, X: Data, y: Data = None, sample_weight: Data = None, errors: Data = None) -> Self:
        """Train new units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
        errors : array-like that broadcasts to the shape of X, optional
            The standard error of each value. A row's winner is then the unit of least chi-squared,
            and each value pulls on the units by one over its variance. A NaN or infinite error
            marks its value as missing. It needs the batch algorithm and the Euclidean metric.

        Returns
        -------
        self
        """
        if errors is None:
            return self._fit(X, sample_weight, partial=False)
        with self._fitting():
            measurements.require_euclidean(self.metric)
            if self.algorithm != "batch":
                raise ValueError("Fitting with errors needs algorithm='batch'.")
            if is_dask(X):
                rows = training_rows(self, X, None, True, finite=False)
            else:
                rows = measurements.check_values(self, X, reset=True)
            errors = measurements.check_errors(errors, rows if is_dask(X) else X)
            data = blocks_of(rows, None, None, check_weights(sample_weight, rows.shape[0]))
            measured = measurements.Measurements(data, errors)
            self.__dict__.pop("labels_", None)
            self._train(measured.reliable, False, False, self._publish, measurements=measured)
            self._measure_spreads(measured.reliable)
            self.labels_ = measurements.match(
                measurements.nearest, self._model, rows, errors, self.n_threads
            )
        return self

    @mark_atomic
    def predict(self, X: Data, errors: Data = None) -> Array:
        """Return the number of each row's nearest unit, the lowest on a tie.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        errors : array-like, optional
            As in `fit`: the nearest unit is then the one of least chi-squared.

        Returns
        -------
        ndarray of shape (n_samples,)
            -1 for a row with nothing to match: all missing, or all zero under the cosine.
        """
        if errors is not None:
            return measurements.look_up(view_of(self), measurements.nearest, X, errors)
        if type(X) is np.ndarray:  # one more call would show in the time for one row
            return view_of(self)._look_up(search.nearest, X)[0]  # type: ignore[no-any-return]
        return super().predict(X)
