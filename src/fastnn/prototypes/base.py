"""The base of the estimators that look rows up in a codebook."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Protocol, cast

from .._core._kernels.rows import Rows
from .._core.estimator import Estimator, Fitted
from .._core.finite import refuse_out_of_range
from .._core.inputs import check_rows
from .._core.threads import team_for
from .._core.types import Array, Data
from ._kernels import search
from .codebook import Prototypes, given_weights


class HasPrototypes(Protocol):
    @property
    def prototypes(self) -> Prototypes: ...


class WeightsAttribute:
    """The attribute that shows `_model.prototypes`. It can be assigned to, but not edited."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        model = estimator._fitted()
        shape = model.grid.shape if hasattr(model, "grid") else (len(model.prototypes),)
        return model.prototypes.weights.reshape(*shape, -1)

    def __set__(self, estimator: Any, values: Data) -> None:
        old, model = self.__get__(estimator), estimator._model
        weights = given_weights(values, self.name, old.shape, old.dtype)
        estimator._replace_state(_model=replace(model, prototypes=model.prototypes.moved(weights)))


class PrototypeEstimator(Estimator[Fitted]):
    """To use `_look_up`, its `_model` must have `prototypes`."""

    _allow_nan = False
    _defaults_of_older_files: ClassVar = {"standardize": False}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._allow_nan
        return tags

    def _prototypes(self) -> Prototypes:
        return cast(HasPrototypes, self._fitted()).prototypes

    def _look_up(
        self, kernel: Callable[..., Any], X: Data, clip: bool = True, **options: Any
    ) -> Any:
        """Run one of `_kernels.search` or `_kernels.tables` on the user's rows.

        Without `clip`, wild values are not brought within the fence.
        """
        model: Any = self._fitted()  # each further call would show in the time for one row
        prototypes: Prototypes = model.prototypes
        X = check_rows(self, X, accept_sparse=True, finite=False)
        try:
            with team_for(self.n_threads, prototypes.work(X.shape[0])) as team:
                rows = prototypes.rows(X) if clip and prototypes.fence is not None else Rows(X)
                return kernel(prototypes.codebook, rows, team, self._allow_nan, **options)
        except FloatingPointError:
            refuse_out_of_range(X, prototypes.weights.dtype, self._allow_nan)

    def _winners(self, X: Data) -> Array:
        winners: Array = self._look_up(search.nearest, X)[0]
        return winners
