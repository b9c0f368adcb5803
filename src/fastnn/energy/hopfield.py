"""Hopfield's associative memory."""

import warnings
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._core.callers import caller_level
from .._core.estimator import Estimator
from .._core.memory import require_memory
from .._core.params import (
    ARRAY,
    NONE,
    number,
    one_of,
)
from .._core.seeding import draw_seed
from .._core.threads import team_for
from .._core.types import Array, Data, Seed
from ._kernels import recall as kernel
from .coding import CodedPatterns, read_patterns
from .couplings import per_unit, square_matrix
from .hopfield_state import HopfieldState, stored_weights


class CycleWarning(ConvergenceWarning):
    """A recall did not end in a stable state."""


class CapacityWarning(UserWarning):
    """Some stored patterns are not stable."""


class Recall(NamedTuple):
    """How each cue ended.

    Attributes
    ----------
    states : ndarray
    n_sweeps : ndarray of int
        The sweeps, or synchronous steps, that changed something.
    periods : ndarray of int
        1 for a stable state, the length of a synchronous cycle, or 0 if it was still moving.
    """

    states: Array
    n_sweeps: Array
    periods: Array


class Hopfield(Estimator[HopfieldState]):
    """A memory that recalls a stored pattern from a noisy or partial cue.

    Patterns are -1 and 1, 0 and 1, or booleans, and answers come in the coding of the question.

    Parameters
    ----------
    rule : {"hebb", "storkey", "projection"}, default="hebb"
        The sum of the patterns' outer products; Storkey's correction of it; or the projection onto
        their span, which holds correlated patterns too.
    binarize : float, optional
        Values above it count as 1, and the rest as 0. Without it, other values are refused.
    thresholds : float or array-like of shape (n_features,), optional
        A unit takes the sign of its weighted input less its threshold.
    update : {"asynchronous", "synchronous"}, default="asynchronous"
        One unit at a time in random order, or all at once.
    max_iter : int, default=100
        The most sweeps in one recall.
    random_state : int, RandomState or Generator, optional
        Seeds the orders. A fitted network always answers the same cues in the same way.
    n_threads : int, optional

    Attributes
    ----------
    weights_ : ndarray of shape (n_features, n_features)
    thresholds_ : ndarray of shape (n_features,)
    patterns_ : ndarray of shape (n_patterns, n_features)
    stable_ : ndarray of bool, of shape (n_patterns,)
        Whether each is a stable state. `fit` warns if some are not.

    Examples
    --------
    >>> from fastnn import Hopfield
    >>> memory = Hopfield().fit([[1, 1, 1, 1, 0, 0, 0, 0], [1, 0, 1, 0, 1, 0, 1, 0]])
    >>> memory.recall([1, 1, 1, 1, 0, 0, 0, 1])
    array([1, 1, 1, 1, 0, 0, 0, 0])
    """

    _model_type = HopfieldState
    _rules: ClassVar = {
        "rule": one_of("hebb", "storkey", "projection"),
        "thresholds": NONE | number() | ARRAY,
        "update": one_of("asynchronous", "synchronous"),
    }

    def __init__(
        self,
        rule: str = "hebb",
        binarize: float | None = None,
        *,
        thresholds: Data = None,
        update: str = "asynchronous",
        max_iter: int = 100,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    @classmethod
    def from_weights(cls, weights: Data, thresholds: Data = None, **parameters: Any) -> Self:
        """Make a network that has these weights, and no stored patterns.

        Parameters
        ----------
        weights : array-like of shape (n_features, n_features)
            Row i holds unit i's inputs. They may be asymmetric, or have a diagonal; recall can then
            cycle.
        thresholds : float or array-like of shape (n_features,), optional
        **parameters
            The constructor's others.

        Returns
        -------
        Hopfield
        """
        network = cls(thresholds=thresholds, **parameters)
        with network._fitting():
            matrix = square_matrix(weights, "weights", accept_sparse=False)
            n, seed = len(matrix), draw_seed(network.random_state)
            read_patterns(network, np.ones((1, n)), reset=True)
            limits = per_unit(thresholds, n, "thresholds")
            network._model = HopfieldState(
                matrix, limits, np.empty((0, n), np.int8), "given", -1, seed
            )
        return network

    def fit(self, X: Data, y: Data = None) -> Self:
        """Store these patterns, and forget any others.

        Parameters
        ----------
        X : array-like of shape (n_patterns, n_features)
        y : ignored

        Returns
        -------
        self
        """
        return self._store(X, None)

    def partial_fit(self, X: Data, y: Data = None) -> Self:
        """Store these patterns too. Parameters are as in `fit`."""
        return self._store(X, vars(self).get("_model"))

    def _store(self, X: Data, earlier: HopfieldState | None) -> Self:
        with self._fitting():
            if earlier and earlier.rule != self.rule:
                raise ValueError(f"rule is {self.rule!r}, but the weights are {earlier.rule!r}.")
            coded = read_patterns(self, X, reset=earlier is None)
            n = coded.spins.shape[1]
            require_memory(
                48.0 * n * n, f"A Hopfield network of {n:,} units", "Use fewer features."
            )
            every = np.concatenate([earlier.patterns, coded.spins]) if earlier else coded.spins
            self._model = HopfieldState(
                stored_weights(self.rule, earlier, coded.spins, every),
                per_unit(self.thresholds, n, "thresholds"),
                every,
                self.rule,
                coded.low if coded.low is not None else earlier.low if earlier else -1,
                earlier.seed if earlier else draw_seed(self.random_state),
            )
            unstable = np.count_nonzero(~self.stable_)
        if unstable:
            remedy = "Store fewer" + (
                "" if self.rule == "projection" else ", or use rule='projection'"
            )
            message = f"{unstable} of {len(every)} stored patterns are not stable. {remedy}."
            warnings.warn(message, CapacityWarning, stacklevel=caller_level())
        return self

    @property
    def weights_(self) -> Array:
        return np.asarray(self._fitted().weights)

    @property
    def thresholds_(self) -> Array:
        return np.asarray(self._fitted().thresholds)

    @property
    def patterns_(self) -> Array:
        return np.where(self._fitted().patterns > 0, 1, self._model.low)

    @property
    def stable_(self) -> Array:
        memory = self._fitted()
        if memory.rule != "hebb":  # only recall knows which fields are ties but for rounding
            return np.asarray(self._run(memory.patterns.copy(), None, 0)[1] == 1)
        return np.asarray(memory.per_state(memory.margins, memory.patterns) >= 0)

    def _read(self, X: Data) -> CodedPatterns:
        self._fitted()
        self._check_parameters()
        return read_patterns(self, X)

    def _run(
        self, spins: Array, fixed: Data, sweeps: int, trace: Array | None = None
    ) -> tuple[Array, Array, int]:
        if fixed is not None:
            fixed = np.ascontiguousarray(fixed)
            if fixed.dtype != bool or fixed.shape not in (spins.shape, spins.shape[1:]):
                raise ValueError("fixed must be a mask of booleans, for one cue or for each.")
        couplings, factors = self._model.kernel_weights
        together, seed = self.update == "synchronous", self._model.seed
        with team_for(self.n_threads, couplings.work * len(spins)) as team:
            return kernel.recall(
                couplings, factors, spins, fixed, together, sweeps, seed, team, trace
            )

    def settle(self, cues: Data, fixed: Data = None) -> Recall:
        """Recall, and say how each cue ended. Parameters are as in `recall`.

        Returns
        -------
        Recall
            The named tuple (states, n_sweeps, periods). A period is 1 for a stable state, the
            length of a synchronous cycle, or 0 if the state was still moving after `max_iter`.
        """
        coded = self._read(cues)
        sweeps, periods, _ = self._run(coded.spins, fixed, self.max_iter)
        result = coded.restore(coded.spins, self._model.low), sweeps, periods
        return Recall(*(each[0] if coded.single else each for each in result))

    def recall(self, cues: Data, fixed: Data = None) -> Array:
        """Update the units until nothing changes. A unit keeps its state on a tie.

        Parameters
        ----------
        cues : array-like of shape (n_features,) or (n_cues, n_features)
        fixed : array-like of bool, of shape (n_features,) or that of `cues`, optional
            The units that are known, and so are never changed.

        Returns
        -------
        ndarray of the shape of `cues`
            With a `CycleWarning` if any ended in a cycle.
        """
        states, _, periods = self.settle(cues, fixed)
        if restless := np.count_nonzero(periods != 1):
            warnings.warn(
                f"{restless} of {periods.size} cues ended in a cycle, or were still moving after "
                f"max_iter={self.max_iter} sweeps. `settle` tells which.",
                CycleWarning,
                stacklevel=caller_level(),
            )
        return states

    def path(self, cue: Data, fixed: Data = None) -> Array:
        """Return the cue, and then the state after each flip or each synchronous step.

        Parameters
        ----------
        cue : array-like of shape (n_features,)
        fixed : array-like of bool, of shape (n_features,), optional

        Returns
        -------
        ndarray of shape (n_changes + 1, n_features)
        """
        coded = self._read(cue)
        if len(coded.spins) != 1:
            raise ValueError("path follows one cue.")
        length = self._run(coded.spins.copy(), fixed, self.max_iter, np.empty(0, np.int32))[2]
        require_memory(10.0 * length * coded.spins.size, "This path", "Lower max_iter.")
        trace = np.empty(length, np.int32)
        self._run(coded.spins.copy(), fixed, self.max_iter, trace)
        flipped = trace >= 0
        steps = 1 + (np.cumsum(~flipped)[flipped] if not flipped.all() else np.arange(length))
        signs = np.ones((steps.max(initial=0) + 1, coded.spins.size), np.int8)
        signs[steps, trace[flipped]] = -1
        return coded.restore(signs.cumprod(axis=0, dtype=np.int8) * coded.spins, self._model.low)

    def energy(self, states: Data) -> Any:
        """Return -½ sᵀWs + θ·s, with s in -1 and 1, for one state or for each row."""
        coded, memory = self._read(states), self._model
        energies = memory.per_state(memory.energies, coded.spins)
        return float(energies[0]) if coded.single else energies

    def identify(self, states: Data) -> Any:
        """Return which stored pattern a state or each row is; -1 for none, or for an inverse."""
        coded, numbers = self._read(states), self._model.pattern_index
        found = [numbers.get(row.tobytes(), -1) for row in np.packbits(coded.spins > 0, axis=1)]
        return found[0] if coded.single else np.array(found)
