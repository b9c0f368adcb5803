"""`coefs_` and `intercepts_`: views of the network on raw data that can be assigned to."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from .._core.inputs import as_numbers
from .._core.types import Array, Data


class LayerList(list[Array]):
    """An array per layer. Replacing one changes the network; the arrays are read-only copies."""

    def __init__(self, arrays: Iterable[Array], write: Callable[[dict[int, Data]], None]) -> None:
        super().__init__(arrays)
        self._write = write
        for array in self:
            array.flags.writeable = False

    def __setitem__(self, index: Any, value: Any) -> None:
        depths = range(len(self))[index]
        changes = (
            dict(zip(depths, value, strict=True)) if isinstance(depths, range) else {depths: value}
        )
        self._write(changes)
        for depth, array in changes.items():
            super().__setitem__(depth, np.array(array, self[depth].dtype))
            self[depth].flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return list, ([array.copy() for array in self],)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("The number and order of a fitted network's layers cannot be changed.")

    append = extend = insert = pop = remove = clear = reverse = sort = _refuse
    __delitem__ = __iadd__ = __imul__ = _refuse


class RawWeights:
    """The attribute for the `rows` of each layer's matrix: its weights, or its biases."""

    def __init__(self, rows: slice | int) -> None:
        self.rows = rows

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> LayerList:
        if estimator is None:
            return self  # type: ignore[return-value]
        model = estimator._fitted()
        return LayerList(
            (layer[self.rows].astype(model.network.dtype) for layer in model.raw_layers()),
            lambda changes: self._write(estimator, changes),
        )

    def __set__(self, estimator: Any, arrays: Iterable[Data]) -> None:
        changes = dict(enumerate(arrays))
        if len(changes) != (depth := len(estimator._fitted().network.activations)):
            raise ValueError(f"{self.name} must hold {depth} arrays, not {len(changes)}.")
        self._write(estimator, changes)

    def _write(self, estimator: Any, changes: dict[int, Data]) -> None:
        model = estimator._fitted().successor()
        layers = model.raw_layers()
        for depth, values in changes.items():
            name, shape = f"{self.name}[{depth}]", layers[depth][self.rows].shape
            array = as_numbers(values, name)
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(
                    f"{name} must be finite and of shape {shape}; got shape {array.shape}."
                )
            layers[depth][self.rows] = array
        with np.errstate(over="ignore", invalid="ignore"):
            model.set_raw_layers(layers)
        if not np.isfinite(model.network.params).all():
            raise ValueError(f"{self.name} is too large for {np.dtype(model.network.dtype)}.")
        estimator._replace_state(_model=model)


class RawLayer(RawWeights):
    """The same for a single layer, as scikit-learn's linear models have it: a row per unit."""

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        return self if estimator is None else super().__get__(estimator)[0].T

    def __set__(self, estimator: Any, values: Data) -> None:
        super().__set__(estimator, [as_numbers(values, self.name).T])
