"""`TabularClassifier` and `TabularRegressor`."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from ..._core import targets
from ..._core.blocks import Blocks
from ..._core.docs import fill_in
from ..._core.estimator import Estimator
from ..._core.inputs import check_weights
from ..._core.lazy import lazy
from ..._core.memory import require_memory
from ..._core.params import BOOLEAN, COUNT, NONE, integer, one_of, sequence_of
from ..._core.records import TEXT
from ..._core.seeding import draw_seed
from ..._core.threads import ALONE
from ..._core.training import warn_unless_converged
from ..._core.types import Array, Callback, Data, Seed
from ..data import class_data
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
from ..validation import Validation
from .columns import UserTable, categorical_mask
from .encoding import fit_encoding
from .ensemble import TableEnsemble, lookup_network
from .folds import make_folds
from .importance import column_importances, sample_for_importances
from .inputs import NetworkInputs
from .training import QUICK, THOROUGH, MemberRun, draw_start, train

N_NETWORKS, HIDDEN = 10, (64, 64)
WEIGHT_COPIES = 9  # in a network's training: its moments, tables, gradient, average and best
MAX_MEANS = 8  # for a column with many levels: of the commonest classes, or the first targets
ROBUST_LIMIT = 10  # in deviations: under a robust loss, no target counts for more in those means

PARAMETERS = f"""n_networks : int, default={N_NETWORKS}
        How many networks are averaged. They train at once, across the threads. A lone network
        is for speed, so it also stops sooner.
    categorical_features : "from_dtype", list of str, list of int, boolean mask or None
        The columns whose numbers stand for categories, by name, position or mask. The default,
        "from_dtype", takes those of a categorical dtype. A column of text is always categorical.
    hidden_layer_sizes : int or sequence of int, default={HIDDEN}
        The ReLU units in each hidden layer of each network.
    max_iter : int, default=500
        The most rounds. In a round each network learns from some thousands of rows.
    max_time : float, optional
        Seconds for the whole fit. The rounds shrink and the learning rate falls to suit it.
    random_state : int, RandomState or Generator, optional
        Seeds the weights, the order of the rows and the validation splits.
    callback : callable, optional
        Called after each round with the estimator, which can predict. Return True to stop.
    verbose : bool, default=False
        Show a progress bar.
    n_threads : int, optional
        By default, the cores that the process may use. It never changes the result."""

ATTRIBUTES = """feature_importances_ : ndarray of shape (n_features,)
        How much the predictions change when each column is shuffled, as shares of the total.
    validation_scores_ : ndarray of shape (n_networks,)
        Each network's accuracy or R² on the rows that it held out, or on `X_val`. The ensemble
        usually does a little better than their mean.
    validation_losses_ : ndarray of shape (n_networks,)
        The same for the loss, which for a regressor is on standardised targets.
    is_categorical_ : ndarray of bool, of shape (n_features,)
    n_iter_ : int
        The rounds that the longest-running network took.
    stop_reason_ : str
        "early_stopping", "max_iter", "max_time", "callback" or "interrupted".
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names."""


class BaseTabular(Estimator[TableEnsemble]):
    _model_type = TableEnsemble
    _rules: ClassVar = {
        "n_networks": COUNT,
        "categorical_features": one_of("from_dtype")
        | NONE
        | sequence_of(TEXT)
        | sequence_of(integer(0))
        | sequence_of(BOOLEAN),
        "hidden_layer_sizes": COUNT | sequence_of(COUNT),
    }
    _threshold: ClassVar[float | None]  # the output above which a unit says yes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked_targets(self, y: Data, weights: Data, n_rows: int, suffix: str) -> Blocks:
        """Targets in the user's units, and weights. X is left for `fit` to fill in."""
        raise NotImplementedError

    def _output_layer(self, data: Blocks) -> tuple[str, str, Array, Array]:
        """Its activation and loss, and the shift and scale of the targets."""
        raise NotImplementedError

    def _first_biases(self, data: Blocks) -> Array:
        """Those of the output layer that give the best constant answer."""
        raise NotImplementedError

    def _level_targets(self, data: Blocks) -> list[Array]:
        """The values whose means describe a level of a categorical column."""
        raise NotImplementedError

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        *,
        X_val: Data = None,
        y_val: Data = None,
        sample_weight_val: Data = None,
    ) -> Self:
        """Encode the table and train the networks.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Numbers, booleans, text and categories, with missing values anywhere.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            A classifier's matrix holds zeros and ones, with a column for each label.
        sample_weight : array-like of shape (n_samples,), optional
            Only their ratios count.
        X_val, y_val, sample_weight_val : array-like, optional
            Validation data for every network, which then trains on all of X. Without it, each
            network holds out a tenth of its own.

        Returns
        -------
        self
        """
        with self._fitting():
            began, seed = time.monotonic(), draw_seed(self.random_state)
            if (X_val is None) != (y_val is None) or (
                X_val is None and sample_weight_val is not None
            ):
                raise ValueError("X_val and y_val must be given together.")
            table = UserTable(self, X, reset=True)
            data = self._checked_targets(y, sample_weight, table.n_rows, "")
            output, loss, shift, scale = self._output_layer(data)
            data = _standardized(data, shift, scale)

            categorical = categorical_mask(table, self.categorical_features)
            encoding, data.X = fit_encoding(
                table, categorical, lambda: self._level_targets(data), data.weights, seed
            )
            given = None
            if X_val is not None:
                table = UserTable(self, X_val, reset=False)
                given = self._checked_targets(y_val, sample_weight_val, table.n_rows, "_val")
                if _target_columns(given) != _target_columns(data):
                    raise ValueError("y_val must have as many columns as y.")
                given = replace(_standardized(given, shift, scale), X=encoding.positions(table))

            inputs = NetworkInputs(encoding)
            sizes = (*map(int, np.atleast_1d(self.hidden_layer_sizes)), len(shift))
            self._require_memory(len(inputs.shift), sizes)
            rule = QUICK if self.n_networks == 1 else THOROUGH
            biases, runs = self._first_biases(data), []
            for number, fold in enumerate(make_folds(data, given, self.n_networks, seed)):
                network = lookup_network(inputs, sizes, output, loss)
                network.loss_parameter = loss_parameter(self) if loss != "log_loss" else 0
                draw_start(network, inputs, biases, [seed, number])
                runs.append(MemberRun(network, inputs, data, fold, seed + number, rule))

            sample = sample_for_importances(data.X, data.counted_rows())

            def publish() -> None:
                weights = np.array([run.best_weights() for run in runs])
                self._publish(
                    TableEnsemble(encoding, sizes, output, weights, shift, scale), runs, sample
                )

            train(self, runs, publish, began)
        warn_unless_converged(self)
        return self

    def _require_memory(self, n_inputs: int, sizes: tuple[int, ...]) -> None:
        n_weights = sum((a + 1) * b for a, b in pairwise((n_inputs, *sizes)))
        require_memory(
            4.0 * WEIGHT_COPIES * self.n_networks * n_weights,
            f"Training {self.n_networks:,} networks of {n_weights:,} weights",
            "Use fewer networks, fewer columns or smaller hidden_layer_sizes.",
        )

    def _publish(self, ensemble: TableEnsemble, runs: list[MemberRun], sample: Array) -> None:
        results = [
            Validation(run.fold.validation, self._threshold)(run.best_network(), ALONE)
            for run in runs
        ]
        self.feature_importances_ = column_importances(ensemble, sample, self.n_threads)
        self.validation_losses_, self.validation_scores_ = np.array(results).T.copy()
        self._model = ensemble

    @property
    def is_categorical_(self) -> Array:
        encoding = self._fitted().encoding
        return np.isin(np.arange(encoding.n_columns), encoding.columns[encoding.n_ramped :])

    def _outputs(self, X: Data) -> Array:
        ensemble = self._fitted()
        positions = ensemble.encoding.positions(UserTable(self, X, reset=False))
        return ensemble.outputs(positions, self.n_threads)


def _target_columns(data: Blocks) -> int:
    assert data.targets is not None
    return int(data.targets.shape[1]) if data.labels is None else 1


def _standardized(data: Blocks, shift: Array, scale: Array) -> Blocks:
    """With float32 targets on that scale, and weights whose mean is 1."""
    assert data.targets is not None
    with np.errstate(over="ignore"):  # training then reports divergence
        values = ((data.targets - shift) / scale).astype(np.float32)
    weights = data.weights
    if weights is not None:
        weights = weights / weights.max()
        weights /= weights[weights > 0].mean()
    return replace(data, targets=values, weights=weights)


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
        if labels.ndim == 2:
            codes = labels.astype(np.int8, order="C")
            weights = targets.with_class_weights(weights, self.class_weight, codes, np.arange(2))
            return Blocks(None, targets=codes.astype(np.float32), weights=weights)
        codes = targets.encode(labels, self.classes_, name)
        weights = targets.with_class_weights(weights, self.class_weight, codes, self.classes_)
        n_units = len(self.classes_) if len(self.classes_) > 2 else 1
        return class_data(Blocks(None), codes, n_units, 0.0, weights)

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
