"""The base class of every model that learns from data."""

import inspect
from collections.abc import Mapping
from functools import cache
from operator import is_
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.exceptions import NotFittedError

from . import params
from .atomic import guard_methods
from .lazy import gathering
from .portable import Portable, State
from .records import TEXT, FittedState, from_plain, length, same, to_plain
from .types import Array

Fitted = TypeVar("Fitted", bound=FittedState)  # the record of what an estimator has learnt

_IMMUTABLE = {type(None), bool, int, float, str}
_METRICS: dict[Any, str] = {
    ClassifierMixin.score: "accuracy_score",
    RegressorMixin.score: "r2_score",
}
_UNCHECKED = object()  # stands for a value that must be tested again, such as a list


def _is_immutable(value: Any) -> bool:
    return all(map(_is_immutable, value)) if type(value) is tuple else type(value) in _IMMUTABLE


def _is_derived(kind: type, name: str) -> bool:
    return name.endswith("_") and isinstance(getattr(kind, name, None), property)


def read_only(array: Array) -> Array:
    """A view for a fitted attribute, so that an edit fails instead of being missed."""
    view = array.view()
    view.flags.writeable = False
    return view


class Estimator(Portable, BaseEstimator, Generic[Fitted]):
    """Checks parameters, and makes fitting all or nothing.

    What a model has learnt lives in `_model`, which a fit replaces and never edits. Public
    methods are wrapped as the class is made, so that other threads see whole models: see `atomic`.
    """

    # No part of the state, so never saved or copied. Only a draft has an `_original`.
    __slots__ = "_accepted", "_original"

    _accepted: list[Any]  # the parameters' values when they last passed their rules
    _saved_attributes: ClassVar[Mapping[str, params.Rule]] = {
        "_other_column_names": params.sequence_of(TEXT)
    }

    _rules: ClassVar[Mapping[str, params.Rule]] = {}  # for the parameters not in params.SHARED

    _model_type: ClassVar[type[FittedState]]
    _model: Fitted

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        score: Any = getattr(cls, "score", None)
        if score in _METRICS:
            cls.score = gathering(score, _METRICS[score])
        guard_methods(cls)

    @classmethod
    @cache
    def _parameter_names(cls) -> tuple[str, ...]:
        return tuple(inspect.signature(cls).parameters)

    @classmethod
    @cache
    def _all_rules(cls) -> dict[str, params.Rule]:
        known = {**params.SHARED, **cls._rules}
        return {name: known[name] for name in cls._parameter_names() if name in known}

    @classmethod
    @cache
    def _accepted_defaults(cls) -> list[Any]:
        """What `_accepted` starts as, so that a first fit tests only the values that were given."""
        signature = inspect.signature(cls).parameters
        defaults = ((signature[name].default, rule) for name, rule in cls._all_rules().items())
        return [v if _is_immutable(v) and rule.accepts(v) else _UNCHECKED for v, rule in defaults]

    def _plain_state(self) -> State:
        attributes = vars(self).copy()
        if "_model" in attributes:
            attributes["_model"] = to_plain(attributes["_model"])
        return {"attributes": attributes}

    def _restore(self, state: State) -> None:
        attributes = {**self._missing_parameters(), **state["attributes"]}
        if "_model" in attributes:
            attributes["_model"] = from_plain(attributes["_model"], state["format"])
            self._check_restored(attributes)
        for name in [name for name in attributes if _is_derived(type(self), name)]:
            del attributes[name]  # an older release stored it
        self._replace_state(**attributes)

    def _replace_state(self, /, **attributes: Any) -> None:
        """Set these in one step, out of sight of the calls that are under way."""
        self.__dict__ = {**self.__dict__, **attributes}

    def _check_restored(self, attributes: dict[str, Any]) -> None:
        """Check a fitted model's attributes against its record, which has checked itself."""
        self._check_saved_attributes(attributes)
        model = attributes["_model"]
        if type(model) is not self._model_type:
            raise ValueError("it holds what another kind of model has learnt")
        widths = attributes["n_features_in_"], length(attributes.get("feature_names_in_"))
        if not (params.COUNT.accepts(widths[0]) and same(model.n_features, *widths)):
            raise ValueError("its weights disagree with its number of features")
        if isinstance(self, ClassifierMixin):
            (n_classes,) = np.shape(attributes["classes_"])
            suits = attributes["_model"].suits_classes(n_classes)
            if not suits or attributes.get("_n_classes", n_classes) != n_classes:
                raise ValueError("its outputs disagree with its classes")

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as the parameters."""
        self.__dict__.update(arguments)
        del self.self

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _fitted(self) -> Fitted:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    def _check_parameters(self) -> None:
        """Streams come here for every row, so values that passed last time are not tested again."""
        original, rules = getattr(self, "_original", None), self._all_rules()
        owner = original.estimator if original else self  # a draft lasts for only one call
        accepted = getattr(owner, "_accepted", None) or self._accepted_defaults()
        values = [*map(vars(self).__getitem__, rules)]
        if all(map(is_, values, accepted)):
            return
        accepted = accepted.copy()
        for place, (name, value) in enumerate(zip(rules, values, strict=True)):
            if value is not accepted[place]:
                params.check(type(self).__name__, {name: value}, {name: rules[name]})
                accepted[place] = value if _is_immutable(value) else _UNCHECKED
        owner._accepted = accepted

    def _fitting(self) -> "_Fitting":
        """A fit that fails leaves the estimator as it was. Ctrl-C keeps a published model."""
        self._check_parameters()
        return _Fitting(self)


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """scikit-learn's mixins for an `Estimator` with a `transform`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        guard_methods(cls)  # around `set_output`'s wrapper, which reads the model for its names


class _Fitting:
    def __init__(self, estimator: Estimator[Fitted]) -> None:
        self.estimator, self.before = estimator, vars(estimator).copy()

    def __enter__(self) -> None:
        self.estimator.__dict__.pop("stop_reason_", None)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and vars(self.estimator).get("stop_reason_") != "interrupted":
            self.estimator.__dict__ = self.before
