"""The base class of every model that learns from data."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from . import params
from .portable import Portable
from .types import Array


def read_only(array: Array) -> Array:
    """A view for a fitted attribute, so that an edit fails instead of being missed."""
    view = array.view()
    view.flags.writeable = False
    return view


class Estimator(Portable, BaseEstimator):
    """Checks parameters, and makes fitting all or nothing.

    What a model has learnt lives in `_model`, which a fit replaces and never edits.
    """

    _rules: ClassVar[Mapping[str, params.Rule]] = {}  # for the parameters not in params.SHARED

    _model: Any

    @classmethod
    @cache
    def _all_rules(cls) -> dict[str, params.Rule]:
        known = {**params.SHARED, **cls._rules}
        return {name: known[name] for name in inspect.signature(cls).parameters if name in known}

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()` as the parameters."""
        self.__dict__.update(arguments)
        del self.self

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _fitted(self) -> Any:
        try:
            return self._model
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            ) from None

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """A fit that fails leaves the estimator as it was. Ctrl-C keeps a published model."""
        params.check(type(self).__name__, vars(self), self._all_rules())
        before = vars(self).copy()
        try:
            self.__dict__.pop("stop_reason_", None)
            yield
        except BaseException:
            if vars(self).get("stop_reason_") != "interrupted":
                self.__dict__ = before
            raise
