"""Multilayer networks trained by back-propagation."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._core import targets
from .._core.atomic import fits
from .._core.blocks import Blocks
from .._core.docs import fill_in
from .._core.inputs import NoWeightError
from .._core.lazy import lazy
from .._core.params import BOOLEAN, COUNT, one_of
from .._core.types import Array, Callback, Data, Seed
from ._kernels import inference
from ._kernels.network import Network
from .base import ACTIVATIONS, BaseMLP
from .data import infer, with_labels
from .docs import ATTRIBUTES, PARAMETERS
from .losses import LOSS_PARAMETERS, LOSS_RULES, check_support

# Output units that range over (-1, 1), so that "no" is -1 and not 0.
BIPOLAR = ("tanh", "softsign")


@fill_in(parameters=PARAMETERS, attributes=ATTRIBUTES)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """Multilayer perceptron classifier; a drop-in for scikit-learn's.

    Parameters
    ----------
    $parameters
    loss : {"log_loss", "squared_error"}, default="log_loss"
        "squared_error" with logistic units is the textbook network.
    class_weight : dict or "balanced", optional
        Multiplies each row's weight by that of its class.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    $attributes

    Examples
    --------
    >>> from fastnn import MLPClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> MLPClassifier(solver="lbfgs", random_state=0).fit(X, y).predict([[1, 0]]).tolist()
    ['differ']
    """

    _saved_attributes: ClassVar = {"_multilabel": BOOLEAN}
    _rules: ClassVar = {
        **BaseMLP._rules,
        "loss": one_of("log_loss", "squared_error"),
        "output_activation": one_of("auto", "softmax", *ACTIVATIONS),
    }

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        standardize: bool = True,
        steepness: float = 1.0,
        output_activation: str = "auto",
        solver_options: Mapping[str, float] | None = None,
        monitor: str = "score",
        target_loss: float | None = None,
        n_init: int = 1,
        max_time: float | None = None,
        callback: Callback = None,
        n_threads: int | None = None,
        loss: str = "log_loss",
        class_weight: Mapping[Any, float] | str | None = None,
        dropout: float = 0.0,
    ) -> None:
        self._keep(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(BaseMLP._has_partial_fit)
    @fits
    def partial_fit(
        self, X: Data, y: Data, sample_weight: Data = None, classes: Data = None
    ) -> Self:
        """Train for one epoch on these rows, going on from the current state.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
        sample_weight : array-like of shape (n_samples,), optional
        classes : array-like of shape (n_classes,), optional
            Every class that will ever appear. The first call needs it.

        Returns
        -------
        self
        """
        with targets.streaming(self, classes), self._fitting():
            self.classes_ = targets.stream_classes(self, classes)
            self._fit(X, y, sample_weight, partial=True)
        return self

    def _with_targets(self, data: Blocks, y: Data, name: str, reset: bool) -> Blocks:
        labels = targets.check_labels(y, len(data), name, multilabel=True)
        if reset:
            self._multilabel = labels.ndim == 2
            if self._multilabel:
                self.classes_ = np.arange(labels.shape[1])
            elif "classes_" not in vars(self):
                self.classes_ = targets.find_classes(labels)
        if labels.shape[1:] != ((len(self.classes_),) if self._multilabel else ()):
            raise ValueError(f"{name} has shape {labels.shape}, unlike the y of the first fit.")
        no = -1.0 if self.output_activation in BIPOLAR else 0.0
        softmax = self.output_activation == "softmax"
        return with_labels(self, data, labels, name, no=no, softmax=softmax)

    def _output_activation(self) -> str:
        name: str = self.output_activation
        if name == "auto":
            exclusive = len(self.classes_) > 2 and not self._multilabel
            return "softmax" if exclusive and self.loss == "log_loss" else "logistic"
        if self.loss == "log_loss" and name not in ("logistic", "softmax"):
            raise ValueError(f"output_activation={name!r} needs loss='squared_error'.")
        if name == "softmax" and self._multilabel:
            raise ValueError("Softmax outputs exclude each other, so y cannot be multilabel.")
        return name

    def _threshold(self, network: Network) -> float:
        return 0.0 if network.activations[-1] in BIPOLAR else 0.5

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the class of each row, or a row of zeros and ones for multilabel data.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        network = self._fitted().network
        classes = targets.checked_classes(self, network.sizes[-1])
        if network.sizes[-1] > 1 and not self._multilabel:
            return classes.take(infer(self, inference.winners, X))
        says_yes = infer(self, inference.layer_values, X) > self._threshold(network)
        if self._multilabel:
            return says_yes.astype(int)
        return classes.take(says_yes.ravel(), mode="clip")

    @lazy
    def predict_proba(self, X: Data) -> Array:
        """Return the probability of each class.

        Outputs that are not softmax are brought into [0, 1] and, unless the data is multilabel,
        divided by their sum.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        outputs = infer(self, inference.layer_values, X)
        activation = self._model.network.activations[-1]
        if activation == "softmax":
            return outputs
        if activation in BIPOLAR:
            outputs = (outputs + 1) / 2
        if self._multilabel or outputs.shape[1] == 1:
            if activation != "logistic":
                np.clip(outputs, 0, 1, out=outputs)
            if self._multilabel:
                return outputs
            return (
                np.hstack([1 - outputs, outputs])
                if len(self.classes_) > 1
                else np.ones_like(outputs)
            )
        top = outputs.max(axis=1, keepdims=True)
        shares = np.where(top > 0, np.maximum(outputs, 0), outputs == top)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    @lazy
    def predict_log_proba(self, X: Data) -> Array:
        """Return the logarithm of `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        chances = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(chances, out=chances))


@fill_in(parameters=PARAMETERS, loss_parameters=LOSS_PARAMETERS, attributes=ATTRIBUTES)
class MLPRegressor(MultiOutputMixin, RegressorMixin, BaseMLP):
    """Multilayer perceptron regressor; a drop-in for scikit-learn's.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error" predicts the mean, "absolute_error" the median, and "quantile" any quantile.
        "huber" is squared for small errors and absolute for large ones. "poisson" is for counts,
        and has exponential output units.
    $parameters
    $loss_parameters

    Attributes
    ----------
    $attributes

    Examples
    --------
    >>> from fastnn import MLPRegressor
    >>> X, y = [[x] for x in range(50)], [1000 * x * x for x in range(50)]
    >>> MLPRegressor(solver="lbfgs", random_state=0).fit(X, y).score(X, y) > 0.99
    True
    """

    _saved_attributes: ClassVar = {"_n_targets": COUNT}
    _rules: ClassVar = {
        **BaseMLP._rules,
        **LOSS_RULES,
        "output_activation": one_of("auto", "exp", *ACTIVATIONS),
    }

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: int | Sequence[int] = (100,),
        activation: str | Sequence[str] = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
        standardize: bool = True,
        steepness: float = 1.0,
        output_activation: str = "auto",
        solver_options: Mapping[str, float] | None = None,
        monitor: str = "score",
        target_loss: float | None = None,
        n_init: int = 1,
        max_time: float | None = None,
        callback: Callback = None,
        n_threads: int | None = None,
        dropout: float = 0.0,
        quantile: float = 0.5,
        delta: float = 1.0,
    ) -> None:
        self._keep(locals())

    @available_if(BaseMLP._has_partial_fit)
    @fits
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train for one epoch on these rows, going on from the current state.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        with suppress(NoWeightError), self._fitting():
            self._fit(X, y, sample_weight, partial=True)
        return self

    def _with_targets(self, data: Blocks, y: Data, name: str, reset: bool) -> Blocks:
        values = targets.check_targets(y, len(data), name)
        check_support(self.loss, values, name)
        if not reset and values.shape[1] != self._n_targets:
            raise ValueError(
                f"{name} has {values.shape[1]} columns, but the model has {self._n_targets}."
            )
        self._n_targets: int = values.shape[1]
        return replace(data, targets=values)

    def _output_activation(self) -> str:
        name: str = self.output_activation
        if self.loss == "poisson" and name not in ("auto", "exp"):
            raise ValueError(f"loss='poisson' needs exp outputs, not output_activation={name!r}.")
        return "exp" if self.loss == "poisson" else "identity" if name == "auto" else name

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the network's outputs, in the units of the targets.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        outputs: Array = self._fitted().raw_outputs(infer(self, inference.layer_values, X))
        return outputs.ravel() if outputs.shape[1] == 1 else outputs
