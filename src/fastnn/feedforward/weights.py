"""`coefs_` and `intercepts_`: views of the network on raw data that can be assigned to."""

from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from .._core.conversion import as_numbers
from .._core.types import Array, Data
from .layers import layer_matrices
from .state import NetworkState


def _output_affine(state: NetworkState) -> tuple[Any, Any]:
    """The factor and the offset that take the output potentials to raw units."""
    if state.target_scale is None:
        return 1, 0
    if state.network.activations[-1] == "exp":
        return 1, np.log(state.target_scale)
    return state.target_scale, state.target_shift


def raw_layers(state: NetworkState) -> list[Array]:
    """The `layer_matrices` of the same function on raw inputs and targets, in float64."""
    network, (factor, offset) = state.network, _output_affine(state)
    layers = layer_matrices(network, network.compact(network.params).astype(np.float64))
    layers[0][:-1] *= network.scale[:, None]
    layers[0][-1] -= np.einsum("i,ij", network.shift, layers[0][:-1])
    layers[-1] *= factor
    layers[-1][-1] += offset
    return layers


def set_raw_layers(state: NetworkState, layers: list[Array]) -> None:
    """The inverse of `raw_layers`. It uses `layers` as working space."""
    network, (factor, offset) = state.network, _output_affine(state)
    layers[-1][-1] -= offset
    layers[-1] /= factor
    layers[0][-1] += np.einsum("i,ij", network.shift, layers[0][:-1])
    scale = np.where((network.scale == 0) & layers[0][:-1].any(axis=1), 1, network.scale)
    layers[0][:-1] /= np.where(scale == 0, 1, scale)[:, None]
    network.assign(np.concatenate([each.ravel() for each in layers]))
    if network.mask is not None:  # a pruned weight that is given a value is free again
        network.keep_only(network.compact(network.mask + abs(network.params)) > 0)
    network.set_scaling(network.shift, scale)
    state.input_stream = state.target_stream = None  # assigned weights fix the scaling
    state.vectors.pop("latest", None)  # a perceptron would go on from these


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
            (layer[self.rows].astype(model.network.dtype) for layer in raw_layers(model)),
            lambda changes: self._write(estimator, changes),
        )

    def __set__(self, estimator: Any, arrays: Iterable[Data]) -> None:
        changes = dict(enumerate(arrays))
        if len(changes) != (depth := len(estimator._fitted().network.activations)):
            raise ValueError(f"{self.name} must hold {depth} arrays, not {len(changes)}.")
        self._write(estimator, changes)

    def _write(self, estimator: Any, changes: dict[int, Data]) -> None:
        model = estimator._fitted().successor()
        layers = raw_layers(model)
        for depth, values in changes.items():
            name, shape = f"{self.name}[{depth}]", layers[depth][self.rows].shape
            array = as_numbers(values, name)
            if array.shape != shape or not np.isfinite(array).all():
                raise ValueError(
                    f"{name} must be finite and of shape {shape}; got shape {array.shape}."
                )
            layers[depth][self.rows] = array
        with np.errstate(over="ignore", invalid="ignore"):
            set_raw_layers(model, layers)
        if not np.isfinite(model.network.params).all():
            raise ValueError(f"{self.name} is too large for {np.dtype(model.network.dtype)}.")
        estimator._replace_state(_model=model)


class RawLayer(RawWeights):
    """The same for a single layer, as scikit-learn's linear models have it: a row per unit."""

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        return self if estimator is None else super().__get__(estimator)[0].T

    def __set__(self, estimator: Any, values: Data) -> None:
        super().__set__(estimator, [as_numbers(values, self.name).T])
