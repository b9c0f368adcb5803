"""Reading a fitted LVQ: classes, probabilities, and what a learnt metric shows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from .._core import targets
from .._core.estimator import Transformer
from .._core.finite import refuse_out_of_range
from .._core.inputs import check_rows
from .._core.lazy import lazy
from .._core.threads import single_threaded_blas
from .._core.types import Array, Data
from . import lvq_probabilities
from .base import PrototypeEstimator, WeightsAttribute
from .lvq_learners import RULES
from .lvq_metric import Matcher, without_idle_features
from .lvq_state import LabelledCodebook


def has_metric(lvq: Any) -> bool:
    """Whether it has learnt a metric or, before a fit, whether it will."""
    if lvq.__sklearn_is_fitted__():
        return lvq._model.metric is not None
    return isinstance(lvq.rule, str) and lvq.rule in RULES and RULES[lvq.rule].metric_ndim > 0


class LVQReadings(ClassifierMixin, Transformer, PrototypeEstimator[LabelledCodebook]):
    _model_type = LabelledCodebook
    prototypes_ = WeightsAttribute()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if has_metric(self):
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        else:
            tags.transformer_tags = None
        return tags

    def _read(self, reading: Callable[..., Array], X: Data, *options: Any) -> Array:
        """Run one of `Matcher`'s methods on the user's rows."""
        model = self._fitted()
        X = check_rows(self, X, accept_sparse=True, finite=False)
        try:
            return reading(model.matcher, X, self.n_threads, *options)
        except FloatingPointError:
            refuse_out_of_range(X, model.prototypes.weights.dtype, False)

    def _metric(self) -> Array:
        model = self._fitted()
        if model.metric is None:
            raise AttributeError("Only rule='grlvq' and rule='gmlvq' learn relevances.")
        return without_idle_features(model.metric, model.prototypes)

    @property
    def relevances_(self) -> Array:
        metric = self._metric()
        return metric if metric.ndim == 1 else np.asarray(np.square(metric).sum(axis=0))

    @property
    def relevance_matrix_(self) -> Array:
        metric = self._metric()
        with single_threaded_blas():
            return np.diag(metric) if metric.ndim == 1 else np.asarray(metric.T @ metric)

    @property
    def _n_features_out(self) -> int:
        return len(self._metric())

    @lazy
    def transform(self, X: Data) -> Array:
        """Return coordinates in which the learnt distance is Euclidean. Plot the first two.

        Under "gmlvq" they lie along the eigenvectors of `relevance_matrix_`, and under "grlvq" they
        are the weighted features. The most relevant come first. No other rule has this method.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components), or (n_samples, n_features) for "grlvq"
        """
        return self._read(Matcher.coordinates, X)

    @property
    def prototype_labels_(self) -> Array:
        model = self._fitted()
        return np.asarray(targets.checked_classes(self, len(model.bounds) - 1)[model.codes])

    @lazy
    def predict(self, X: Data) -> Array:
        """Return the class of each row's nearest prototype.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        winners, bounds = self._read(Matcher.winners, X), self._model.bounds
        classes = targets.checked_classes(self, len(bounds) - 1)
        return np.asarray(classes[bounds[1:].searchsorted(winners, "right")])

    def _closeness(self, X: Data) -> Array:
        """Per class, (the least distance / the distance to its nearest prototype) squared."""
        distances = self._read(Matcher.class_distances, X, self._fitted().bounds)
        return lvq_probabilities.closeness(distances)

    @lazy
    def decision_function(self, X: Data) -> Array:
        """Return (d- - d+) / (d- + d+) per class, from -1 to 1.

        d+ and d- are the squared distances to the nearest prototype of that class and of any other.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            For two classes, the second's value alone.
        """
        own = self._closeness(X)
        best = np.arange(len(own)), own.argmax(axis=1)
        own[best] = 0
        runner_up = own.max(axis=1)
        margins = own + 1
        own -= 1
        np.divide(own, margins, out=margins)
        margins[best] = (1 - runner_up) / (1 + runner_up)
        return margins[:, 1] if margins.shape[1] == 2 else margins

    @lazy
    def predict_proba(self, X: Data) -> Array:
        """Return class probabilities, which follow a power of 1 / d+ (see `decision_function`).

        `fit` chooses the power, and a small share for all classes alike, by the log-loss on a
        sample of its rows. With "grlvq" and "gmlvq", `partial_fit` goes on choosing them, by each
        batch before it is learnt. With other rules it leaves them: at first, 1 and none.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        closeness, model = self._closeness(X), self._model
        return lvq_probabilities.probabilities(closeness, model.sharpness, model.smoothing)


# Not as decorators: scikit-learn wraps `transform` as the class is made, which would undo them.
for name in "transform", "fit_transform", "get_feature_names_out":
    setattr(LVQReadings, name, available_if(has_metric)(getattr(LVQReadings, name)))
