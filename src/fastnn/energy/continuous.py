"""Hopfield's network of graded units in continuous time."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import integrate, sparse, special
from sklearn.exceptions import ConvergenceWarning

from .._core import params
from .._core.conversion import as_numbers
from .._core.memory import require_memory
from .._core.params import NON_NEGATIVE, NONE, POSITIVE, one_of
from .._core.portable import GivenModel
from .._core.threads import single_threaded_blas
from .._core.types import Array, Data, Matrix
from .couplings import per_unit, square_matrix

PATIENCE = 1000  # time constants that a recall may take to settle
MARGIN = 1e-12  # a saturated output has an infinite potential, so it starts this far inside
TOLERANCES = {"rtol": 1e-9, "atol": 1e-12}
# Equations are stiff when stability, not accuracy, keeps an explicit method's steps short.
STEPS_PER_CHECK = 25
SHORT_STEP = 0.05  # in time constants. Longer ones get there sooner than an implicit method would.
STABLE_STEP = 3  # times the fastest rate of decay; DOP853 is stable up to about twice this


class ContinuousHopfield(GivenModel):
    """Units whose potentials follow du/dt = -u / tau + Wv - θ, with outputs v = f(gain · u).

    Parameters
    ----------
    weights : {array-like, sparse matrix} of shape (n_units, n_units)
        Row i holds unit i's inputs. If they are symmetric, the energy never rises.
    thresholds : array-like of shape (n_units,) or float, default=0
    gain : float, default=10.0
        The higher it is, the nearer to the corners the outputs settle.
    tau : float, default=1.0
        The time constant.
    activation : {"tanh", "logistic"}, default="tanh"
        Outputs lie between -1 and 1, or between 0 and 1.

    Examples
    --------
    >>> from fastnn import ContinuousHopfield
    >>> ContinuousHopfield([[0, 1], [1, 0]]).recall([1, -0.2]).round(3).tolist()
    [1.0, 1.0]
    """

    _saved_arguments = "weights", "thresholds", "gain", "tau", "activation"
    _derived = "_weights", "_thresholds"

    def __init__(
        self,
        weights: Data,
        thresholds: Data = 0,
        *,
        gain: float = 10.0,
        tau: float = 1.0,
        activation: str = "tanh",
    ) -> None:
        self.gain, self.tau, self.activation = gain, tau, activation
        self._check_parameters()
        self._weights = square_matrix(weights, "weights")
        self._thresholds = per_unit(thresholds, self._weights.shape[0], "thresholds")

    @property
    def weights(self) -> Matrix:
        return self._weights

    @property
    def thresholds(self) -> Array:
        return self._thresholds

    @property
    def _low(self) -> int:
        return -1 if self.activation == "tanh" else 0

    def _check_parameters(self) -> None:
        rules = {"gain": POSITIVE, "tau": POSITIVE, "activation": one_of("tanh", "logistic")}
        params.check("ContinuousHopfield", vars(self), rules)

    def _checked(self, outputs: Data, name: str) -> Array:
        self._check_parameters()
        values, n = as_numbers(outputs, name).astype(np.float64), len(self._thresholds)
        if values.ndim not in (1, 2) or values.shape[-1] != n:
            raise ValueError(f"{name} must have {n} values per state, not shape {values.shape}.")
        if not ((values >= self._low) & (values <= 1)).all():
            raise ValueError(f"{name} must lie from {self._low} to 1 for {self.activation} units.")
        return values

    def _outputs(self, x: Array) -> Array:
        return np.asarray(np.tanh(x) if self._low else special.expit(x))

    def _rate(self, _: float, x: Array) -> Array:
        """Of x = gain · u per time constant, so that the tolerances hold in any units."""
        fields = self._weights @ self._outputs(x) - self._thresholds
        return np.asarray(self.gain * self.tau * fields - x)

    def _slopes(self, x: Array) -> Array:
        v = self._outputs(x)
        return np.asarray(self.gain * self.tau * (1 - v) * (v - self._low))

    def _jacobian(self, _: float, x: Array) -> Matrix:
        identity = sparse.identity(len(x)) if sparse.issparse(self._weights) else np.eye(len(x))
        return self._weights * self._slopes(x) - identity

    def _is_stiff(self, x: Array, step: float) -> bool:
        if step > SHORT_STEP:
            return False
        slopes, probe = self._slopes(x), np.cos(np.arange(len(x)))
        for _ in range(8):  # power iteration, for the size of the Jacobian's largest eigenvalue
            probe /= np.linalg.norm(probe) or 1
            probe = self._weights @ (slopes * probe) - probe
        return bool(step * np.linalg.norm(probe) > STABLE_STEP)

    def _steps(self, cue: Array, end: float) -> Iterator[Any]:
        """The solver at the start, and after each step: explicit, until the equations prove stiff.

        SciPy's LSODA does the same, but it is not safe in threads, and it leaks its Jacobians.
        """
        inside = np.clip(cue, self._low + MARGIN, 1 - MARGIN)
        start = np.arctanh(inside) if self._low else special.logit(inside)
        solver = integrate.DOP853(self._rate, 0, start, end, **TOLERANCES)
        try:
            yield solver
            count = 0
            while solver.status == "running":
                _step(solver)
                yield solver
                count += 1
                due = count % STEPS_PER_CHECK == 0 and isinstance(solver, integrate.DOP853)
                if due and solver.t < end and self._is_stiff(solver.y, solver.step_size):
                    problem = self._rate, solver.t, solver.y, end
                    solver = integrate.BDF(*problem, jac=self._jacobian, **TOLERANCES)
        finally:
            vars(solver).clear()  # it refers to itself, so its matrices would await the collector

    def _at_rest(self, x: Array, tol: float) -> bool:
        return bool((np.abs(self._rate(0, x)) <= tol * (1 + np.abs(x))).all())

    def recall(self, cues: Data, duration: float | None = None, *, tol: float = 1e-6) -> Array:
        """Let the outputs move from each cue until they settle, or for a given time.

        Parameters
        ----------
        cues : array-like of shape (n_units,) or (n_cues, n_units)
            The starting outputs. They may be saturated.
        duration : float, optional
            Without it, a cue that still moves after 1,000 `tau` gives a `ConvergenceWarning`.
        tol : float, default=1e-6
            Settled means that each gain · u moves by at most tol · (1 + |gain · u|) per `tau`.

        Returns
        -------
        ndarray of the shape of `cues`
        """
        params.check("recall", locals(), {"duration": NONE | NON_NEGATIVE, "tol": POSITIVE})
        states, restless = self._checked(cues, "cues"), 0
        if duration == 0:
            return states
        rows = np.atleast_2d(states)
        with single_threaded_blas():
            for row in rows:
                for solver in self._steps(
                    row, PATIENCE if duration is None else duration / self.tau
                ):
                    x = solver.y
                    if duration is None and self._at_rest(x, tol):
                        break
                else:
                    restless += duration is None
                row[:] = self._outputs(x)
        if restless:
            warnings.warn(
                f"{restless} of {len(rows)} cues were still moving after {PATIENCE:,} time "
                "constants. Asymmetric weights can cycle. Give a duration, or a larger tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return states

    def trajectory(self, cue: Data, times: Data) -> Array:
        """Return the outputs at these times, starting from one cue at time 0.

        Parameters
        ----------
        cue : array-like of shape (n_units,)
        times : array-like of shape (n_times,)
            In rising order, and not negative.

        Returns
        -------
        ndarray of shape (n_times, n_units)
        """
        start = self._checked(cue, "cue")
        if start.ndim != 1:
            raise ValueError("trajectory follows one cue.")
        at = as_numbers(times, "times").astype(np.float64) / self.tau
        if at.ndim != 1 or not np.isfinite(at).all() or (np.diff(at, prepend=0) < 0).any():
            raise ValueError("times must list finite times in rising order, from 0 or later.")
        require_memory(8.0 * len(at) * len(start), "This trajectory", "Ask for fewer times.")
        path, done = np.tile(start, (len(at), 1)), np.searchsorted(at, 0, "right")
        with single_threaded_blas():
            for solver in self._steps(start, at[-1]) if done < len(at) else ():
                if (reached := np.searchsorted(at, solver.t, "right")) > done:
                    path[done:reached] = self._outputs(solver.dense_output()(at[done:reached]).T)
                    done = reached
        return path

    def energy(self, states: Data) -> Any:
        """Return -½ vᵀWv + θ·v + Σ ∫ f⁻¹ / (gain · tau), integrating from f(0) to each output.

        Parameters
        ----------
        states : array-like of shape (n_units,) or (n_states, n_units)

        Returns
        -------
        float or ndarray of shape (n_states,)
        """
        v = self._checked(states, "states")
        share = (v - self._low) / (1 - self._low)
        leak = (np.log(2) - special.entr(share) - special.entr(1 - share)) / (self.gain * self.tau)
        with single_threaded_blas():
            energies = (v * (self._thresholds - (self._weights @ v.T).T / 2) + leak).sum(axis=-1)
        return energies if v.ndim == 2 else float(energies)


def _step(solver: Any) -> None:
    message = solver.step()
    if solver.status == "failed" or not solver.step_size or not np.isfinite(solver.y).all():
        raise FloatingPointError(
            f"The integration failed ({message or 'overflow'}). Lower gain, or rescale the weights."
        )
