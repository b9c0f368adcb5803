"""One neuron with given weights."""

from typing import Self

import numpy as np

from .._core import params
from .._core._kernels.rows import all_finite, is_row_major
from .._core._kernels.simd import activate
from .._core.conversion import as_numbers
from .._core.finite import refuse_non_finite
from .._core.inputs import require_same_length
from .._core.memory import require_memory
from .._core.portable import GivenModel
from .._core.types import Array, Data
from .base import ACTIVATIONS


def _finite(values: Data, name: str) -> Array:
    array = as_numbers(values, name)
    table = array[None] if array.ndim == 1 else array
    if not (all_finite(table) if is_row_major(table) else np.isfinite(array).all()):
        refuse_non_finite(np.atleast_1d(array), name)
    return array


class Neuron(GivenModel):
    """A unit whose output is f(steepness * (weights . x + bias)). Call it on a row or on rows.

    Parameters
    ----------
    weights : array-like of shape (n_inputs,)
    bias : float, default=0.0
        Minus the threshold.
    activation : str, default="step"
        "step" (1 when the potential is 0 or more, else 0), "sign" (1 or -1 likewise), "identity",
        "saturating" (clipped to [0, 1]), "logistic", "tanh", "softsign", "relu", "gaussian" or
        "wavelet".
    steepness : float, default=1.0
        "identity" ignores it.

    Examples
    --------
    >>> from fastnn import Neuron
    >>> Neuron.AND()([[0, 1], [1, 1]]).tolist()
    [0.0, 1.0]
    """

    _saved_arguments = "weights", "bias", "activation", "steepness"

    def __init__(
        self, weights: Data, bias: float = 0.0, activation: str = "step", steepness: float = 1.0
    ) -> None:
        rules = {
            "bias": params.number(),
            "activation": params.one_of("step", "sign", *ACTIVATIONS),
            "steepness": params.POSITIVE,
        }
        params.check("Neuron", locals(), rules)
        self.weights: Array = _finite(weights, "weights").astype(np.float64)
        if self.weights.ndim != 1 or not self.weights.size:
            raise ValueError(f"weights must be a vector, but its shape is {self.weights.shape}.")
        self.bias, self.activation, self.steepness = float(bias), activation, float(steepness)

    def __repr__(self) -> str:
        steepness = f", steepness={self.steepness}" if self.steepness != 1 else ""
        weights = np.asarray(self.weights).tolist()
        return f"Neuron({weights}, bias={self.bias}, activation={self.activation!r}{steepness})"

    @classmethod
    def AND(cls, n_inputs: int = 2) -> Self:
        """Return the gate that fires when all of its 0/1 inputs are 1."""
        return cls(np.ones(n_inputs), 0.5 - n_inputs)

    @classmethod
    def OR(cls, n_inputs: int = 2) -> Self:
        """Return the gate that fires when any of its 0/1 inputs is 1."""
        return cls(np.ones(n_inputs), -0.5)

    @classmethod
    def NOT(cls) -> Self:
        """Return the gate that fires when its 0/1 input is 0."""
        return cls([-1], 0.5)

    @classmethod
    def mcculloch_pitts(cls, n_excitatory: int, n_inhibitory: int = 0) -> Self:
        """Return the unit that fires when excitation outnumbers inhibition.

        Its 0/1 inputs are the `n_excitatory` excitatory ones, then the `n_inhibitory` others.
        """
        count = params.integer(0)
        params.check("mcculloch_pitts", locals(), {"n_excitatory": count, "n_inhibitory": count})
        return cls(np.repeat([1, -1], [n_excitatory, n_inhibitory]), -0.5)

    def _rows(self, X: Data) -> Array:
        rows = _finite(X, "X")
        if rows.ndim not in (1, 2) or rows.shape[-1] != len(self.weights):
            raise ValueError(
                f"X has shape {rows.shape}, but the neuron has {len(self.weights)} inputs."
            )
        return rows

    def _output(self, potentials: Array) -> Array:
        steepness = 1 if self.activation == "identity" else self.steepness
        return activate(np.asarray(potentials), self.activation, steepness)

    def potential(self, X: Data) -> Array:
        """Return weights . x + bias for each row of X, or a number for one row."""
        rows = self._rows(X)
        potentials: Array = rows @ np.asarray(self.weights, rows.dtype) + self.bias
        return potentials

    def __call__(self, X: Data) -> Array:
        """Return the output for each row of X, or a number for one row."""
        return self._output(self.potential(X))[()]

    def distance(self, X: Data) -> Array:
        """Return each row's distance to the separating hyperplane, negative on the silent side."""
        if not np.any(self.weights):
            raise ValueError("A neuron whose weights are all zero has no separating hyperplane.")
        return self.potential(X) / float(np.hypot.reduce(np.abs(self.weights)))

    def error_surface(
        self, X: Data, y: Data, first: Data, second: Data, inputs: tuple[int, int] = (0, 1)
    ) -> Array:
        """Return the error as two weights vary and the rest stay as they are.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_inputs)
        y : array-like of shape (n_samples,)
            The wanted outputs.
        first, second : array-like
            The values to try for the two weights.
        inputs : tuple of int, default=(0, 1)
            Which two weights.

        Returns
        -------
        ndarray of shape (len(first), len(second))
            The number of wrong rows for "step" and "sign", and half the summed squared error
            otherwise.
        """
        rows, wanted = np.atleast_2d(self._rows(X)).astype(np.float64), _finite(y, "y").ravel()
        require_same_length(len(rows), wanted, "y")
        if len(inputs) != 2 or len(set(inputs) & set(range(rows.shape[1]))) != 2:
            raise ValueError(f"inputs must name two of the {rows.shape[1]} weights, not {inputs}.")
        counted = self.activation in ("step", "sign")
        if counted and not np.isin(wanted, (1, 0 if self.activation == "step" else -1)).all():
            raise ValueError(f"y holds values that a {self.activation!r} neuron never gives.")
        along, across = _finite(first, "first").ravel(), _finite(second, "second").ravel()
        require_memory(32 * len(along) * len(across), "This surface", "Use a coarser grid.")

        rest = np.delete(rows, inputs, axis=1) @ np.delete(self.weights, inputs) + self.bias
        surface = np.zeros((len(along), len(across)))
        step = max(1, 2**18 // max(surface.size, 1))
        for block in (slice(i, i + step) for i in range(0, len(rows), step)):
            a, b = rows[block, inputs[0]], rows[block, inputs[1]]
            misses = self._output(along[:, None, None] * a + across[:, None] * b + rest[block])
            misses -= wanted[block]
            surface += (misses != 0 if counted else 0.5 * misses**2).sum(axis=2)
        return surface
