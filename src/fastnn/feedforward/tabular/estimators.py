"""`TabularClassifier` and `TabularRegressor`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from ..._core import targets
from ..._core.blocks import Blocks
from ..._core.docs import fill_in
from ..._core.inputs import check_weights
from ..._core.lazy import lazy
from ..._core.types import Array, Callback, Data, Seed
from ..data import with_labels
from ..losses import (
    LOSS_PARAMETERS,
    LOSS_RULES,
    ROBUST_LOSSES,
    best_constant,
    check_support,
    loss_parameter,
    target_scaler,
)
from ..scaling import output_units
from .base import ATTRIBUTES, HIDDEN, N_NETWORKS, PARAMETERS, BaseTabular

MAX_MEANS = 8  # for a column with many levels: of the commonest classes, or the first targets
ROBUST_LIMIT = 10  # in deviations: under a robust loss, no target counts for more in those means


@fill_in(parameters=PARAMETERS, attributes=ATTRIBUTES)
class TabularClassifier(ClassifierMixin, BaseTabular):
    """An ensemble of small networks that classifies a table's rows, as they are.

    Parameters
    ----------
    $parameters
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by that of its class.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    $attributes

    Examples
    --------
    >>> from fastnn import TabularClassifier
    >>> X = [["red", 1.0], ["blue", None], ["red", 3.0], ["blue", 2.0]] * 10
    >>> model = TabularClassifier(random_state=0).fit(X, ["stop", "go"] * 20)
    >>> model.predict([["red", None]]).tolist()
    ['stop']
    """

    _threshold = 0.5

    def __init__(
        self,
        n_networks: int = N_NETWORKS,
        *,
        categorical_features: Any = "from_dtype",
        hidden_layer_sizes: int | Sequence[int] = HIDDEN,
        class_weight: Mapping[Any, float] | str | None = None,
        max_iter: int = 500,
        max_time: float | None = None,
        random_state: Seed = None,
        callback: Callback = None,
        verbose: bool | int = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _checked_targets(self, y: Data, weights: Data, n_rows: int, suffix: str) -> Blocks:
        """Multilabel data has a row of targets for each row, and no `labels`."""
        name = "y" + suffix
        labels = targets.check_labels(y, n_rows, name, multilabel=True)
        weights = check_weights(weights, n_rows, "sample_weight" + suffix)
        if not suffix:
            many = labels.ndim == 2
            self.classes_ = np.arange(labels.shape[1]) if many else targets.find_classes(labels)
        return with_labels(self, Blocks(None, weights=weights), labels, name)

    def _output_layer(self, data: Blocks) -> tuple[str, str, Array, Array]:
        assert data.targets is not None
        n_units = data.targets.shape[1]
        output = "softmax" if n_units > 1 and data.labels is not None else "logistic"
        return output, "log_loss", np.zeros(n_units), np.ones(n_units)

    @property
    def _multilabel(self) -> bool:
        ensemble = self._fitted()
        return ensemble.output == "logistic" and ensemble.sizes[-1] > 1

    def _class_sizes(self, data: Blocks) -> Array:
        assert data.labels is not None
        n_classes = max(2, len(self.classes_))
        return np.bincount(data.labels + (n_classes == 2), data.weights, n_classes)

    def _first_biases(self, data: Blocks) -> Array:
        if data.labels is None:
            assert data.targets is not None
            shares, margin = np.average(data.targets, 0, data.weights), 0.5 / len(data.targets)
            return np.asarray(np.log((shares + margin) / (1 - shares + margin)))
        logs = np.log(self._class_sizes(data) + 0.5)
        return np.asarray(logs - logs.mean() if len(logs) > 2 else logs[1:] - logs[0])

    def _level_targets(self, data: Blocks) -> list[Array]:
        if data.labels is None:
            assert data.targets is not None
            return list(data.targets.T[:MAX_MEANS])
        sizes = self._class_sizes(data)
        labels = np.argsort(-sizes, kind="stable")[:MAX_MEANS] if len(sizes) > 2 else [0]
        return [np.asarray(data.labels == label) for label in labels]

    @lazy
    def predict_proba(self, X: Data) -> Array:
        """Return the probability of each class, or of each label for multilabel data.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        chances = self._outputs(X).astype(np.float64)
        if self._multilabel:
            return chances
        if chances.shape[1] == 1 < len(self.classes_):
            return np.hstack([1 - chances, chances])
        chances += np.finfo(np.float64).tiny
        chances /= chances.sum(axis=1, keepdims=True)  # to 1 in float64 too
        return chances

    @lazy
    def predict(self, X: Data) -> Array:
        """Return each row's likeliest class, or its zeros and ones for multilabel data."""
        chances = self._outputs(X)
        if self._multilabel:
            return (chances > 0.5).astype(int)
        classes = targets.checked_classes(self, chances.shape[1])
        if chances.shape[1] == 1:
            return classes.take(chances[:, 0] > 0.5, mode="clip")
        return np.asarray(classes.take(chances.argmax(axis=1)))


@fill_in(parameters=PARAMETERS, loss_parameters=LOSS_PARAMETERS, attributes=ATTRIBUTES)
class TabularRegressor(MultiOutputMixin, RegressorMixin, BaseTabular):
    """An ensemble of small networks that predicts numbers from a table's rows, as they are.

    Parameters
    ----------
    $parameters
    loss : str, default="squared_error"
        "squared_error" predicts the mean, "absolute_error" the median, and "quantile" any quantile.
        "huber" is squared for small errors and absolute for large ones. "poisson" is for counts.
    $loss_parameters

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from fastnn import TabularRegressor
    >>> X = [[town, rooms] for town in ("Bath", "Hull") for rooms in range(1, 9)] * 5
    >>> y = [rooms * (90 if town == "Bath" else 30) for town, rooms in X]
    >>> TabularRegressor(random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """

    _rules: ClassVar = {**BaseTabular._rules, **LOSS_RULES}
    _threshold = None

    def __init__(
        self,
        n_networks: int = N_NETWORKS,
        *,
        loss: str = "squared_error",
        quantile: float = 0.5,
        delta: float = 1.0,
        categorical_features: Any = "from_dtype",
        hidden_layer_sizes: int | Sequence[int] = HIDDEN,
        max_iter: int = 500,
        max_time: float | None = None,
        random_state: Seed = None,
        callback: Callback = None,
        verbose: bool | int = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _checked_targets(self, y: Data, weights: Data, n_rows: int, suffix: str) -> Blocks:
        values = targets.check_targets(y, n_rows, "y" + suffix)
        check_support(self.loss, values, "y" + suffix)
        return Blocks(None, None, values, check_weights(weights, n_rows, "sample_weight" + suffix))

    def _output_layer(self, data: Blocks) -> tuple[str, str, Array, Array]:
        assert data.targets is not None
        scaler, poisson = (
            target_scaler(self.loss, data.targets, data.weights),
            self.loss == "poisson",
        )
        return "exp" if poisson else "identity", self.loss, *output_units(scaler, poisson)

    def _first_biases(self, data: Blocks) -> Array:
        assert data.targets is not None
        best = best_constant(self.loss, loss_parameter(self), data.targets, data.weights)
        return np.log(np.maximum(best, 1e-9)) if self.loss == "poisson" else best

    def _level_targets(self, data: Blocks) -> list[Array]:
        assert data.targets is not None
        limit = ROBUST_LIMIT if self.loss in ROBUST_LOSSES else np.inf
        return [*data.targets.T[:MAX_MEANS].clip(-limit, limit)]

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the prediction for each row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        outputs: Array = self._outputs(X) * self._model.target_scale
        outputs += self._model.target_shift
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs
