"""Prediction and scoring on Dask arrays, as wrappers around a model's ordinary methods."""

import copy
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from operator import attrgetter
from typing import Any, TypeVar, cast

import numpy as np

from .atomic import mark_atomic
from .chunks import map_chunks, whole_rows
from .dask_inputs import gathered, is_dask
from .inputs import check_rows
from .types import Array, Data

Method = TypeVar("Method", bound=Callable[..., Any])
_new = object.__new__


def lazy(method: Method) -> Method:
    """Let a method that answers row by row give a Dask array for a Dask array.

    It makes its own view, since the calls of `atomic.reads` would show in the time for one row.
    """

    @wraps(method)
    def wrapper(self: Any, X: Data) -> Any:
        view = _new(type(self))
        view.__dict__ = self.__dict__
        if type(X) is np.ndarray or not is_dask(X):
            return method(view, X)
        # By name, since only that pickles; from its own class, since `self` may override it.
        owner = import_module(method.__module__)
        return _lazy_answer(view, attrgetter(method.__qualname__)(owner), X)

    return cast(Method, mark_atomic(wrapper))


def gathering(score: Method, metric: str) -> Method:
    """scikit-learn's `score`, which applies that metric, for Dask arrays of any chunk sizes too."""

    @wraps(score)
    def wrapper(self: Any, X: Data, y: Data, sample_weight: Data = None) -> Any:
        if not any(map(is_dask, (X, y, sample_weight))):
            return score(self, X, y, sample_weight)
        predicted, weights = (
            gathered(self.predict(X), "X"),
            gathered(sample_weight, "sample_weight"),
        )
        return getattr(import_module("sklearn.metrics"), metric)(
            gathered(y), predicted, sample_weight=weights
        )

    return cast(Method, mark_atomic(wrapper))  # it reads the model once


def _lazy_answer(estimator: Any, method: Callable[..., Any], X: Any) -> Any:
    estimator._fitted()
    X, twin = whole_rows(X), copy.copy(estimator)
    for unused in "labels_", "matches_", "_sklearn_output_config":
        vars(twin).pop(unused, None)
    for setting, value in ("callback", None), ("n_threads", 1):  # Dask supplies the threads
        if hasattr(twin, setting):
            setattr(twin, setting, value)
    width = twin.n_features_in_ if np.isnan(X.shape[1]) else X.shape[1]
    row = check_rows(twin, np.ones((1, width), X.dtype))
    gives_classes = method.__name__ == "predict" and hasattr(twin, "classes_")
    if gives_classes and not getattr(twin, "_multilabel", False):
        example = np.asarray(twin.classes_)  # a made-up row might match no class
    else:
        example = _answer(row, twin, method)
    return map_chunks(X, example, _answer, twin, method)


def _answer(chunk: Any, estimator: Any, method: Callable[..., Any]) -> Array:
    return np.asarray(method(estimator, chunk))
