"""What every energy of two-valued variables offers."""

from typing import Any

import numpy as np

from .._core.conversion import as_numbers
from .._core.portable import GivenModel
from .._core.types import Array, Data


class Problem(GivenModel):
    """An energy of variables that are each `_low` or 1."""

    _low: int

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n_variables:,} variables>"

    @property
    def n_variables(self) -> int:
        raise NotImplementedError

    def _checked(self, states: Data, name: str = "states") -> Array:
        values = states if isinstance(states, np.ndarray) and states.dtype == np.int8 else None
        values = as_numbers(states, name) if values is None else values
        if values.ndim not in (1, 2) or values.shape[-1] != self.n_variables:
            raise ValueError(
                f"{name} must have {self.n_variables} values per state, not shape {values.shape}."
            )
        if np.count_nonzero(values == 1) + np.count_nonzero(values == self._low) < values.size:
            raise ValueError(
                f"{name} must hold only {self._low} and 1 for a {type(self).__name__}."
            )
        return values.astype(np.int8, copy=False)

    def energy(self, states: Data) -> Any:
        """Return the energy, in float64.

        Parameters
        ----------
        states : array-like of shape (n_variables,) or (n_states, n_variables)

        Returns
        -------
        float or ndarray of shape (n_states,)
        """
        values = self._checked(states)
        found = self._energies(values.reshape(-1, self.n_variables))
        return found if values.ndim == 2 else float(found[0])

    def _energies(self, states: Array) -> Array:
        raise NotImplementedError

    def _own_constraints(self) -> dict[str, Any]:
        """By name, each (A, lb, ub) that a valid answer meets, whatever else the user asks."""
        return {}

    def _from_spins(self, spins: Array) -> Array:
        return spins if self._low else (spins > 0).view(np.int8)
