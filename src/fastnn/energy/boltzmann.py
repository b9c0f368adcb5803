"""The Boltzmann machine with given weights."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from .._core import params
from .._core.memory import require_memory
from .._core.params import COUNT, NON_NEGATIVE, NONE
from .._core.portable import GivenModel
from .._core.records import WHOLE
from .._core.seeding import draw_seed
from .._core.threads import team_for
from .._core.types import Array, Data, Matrix, Seed
from ._kernels.chains import random_states
from .annealing import AnnealResult, anneal
from .couplings import is_symmetric, per_unit, square_matrix
from .equilibrium import BURN_IN, anneal_population, burn_in_mixes, population_size
from .moves import SingleFlips
from .quadratic import QUBO
from .sweeping import Sweeper

CHAINS = 64
LEAST_CHAINS = 16  # to tell whether they mix

RULES = {
    "n": COUNT,
    "temperature": NON_NEGATIVE,
    "burn_in": NONE | params.integer(0),
    "thin": COUNT,
    "n_chains": NONE | COUNT,
    "clamped": NONE | params.DICT,
}


class BoltzmannMachine(GivenModel):
    """Units of 0 and 1 whose states occur in proportion to exp(-E / T), for E = -½ xᵀWx + θ·x.

    Parameters
    ----------
    weights : {array-like, sparse matrix} of shape (n_units, n_units)
        Symmetric, with a zero diagonal.
    thresholds : array-like of shape (n_units,) or float, default=0
    random_state : int, RandomState or Generator, optional
        Seeds the whole sequence of calls: each call's draws differ, and the sequence repeats.
    n_threads : int, optional

    Examples
    --------
    >>> from fastnn import BoltzmannMachine
    >>> machine = BoltzmannMachine([[0, 8], [8, 0]], [4, 4], random_state=0)
    >>> print(machine.sample(1000, clamped={0: 1})[:, 1].mean().round(1))
    1.0
    """

    _saved_arguments = "weights", "thresholds", "n_threads"
    _saved_attributes: ClassVar = {"_seed": WHOLE, "_calls": WHOLE}
    _derived = "_weights", "_thresholds", "_whole"

    def __init__(
        self,
        weights: Data,
        thresholds: Data = 0,
        *,
        random_state: Seed = None,
        n_threads: int | None = None,
    ) -> None:
        rules = {name: params.SHARED[name] for name in ("random_state", "n_threads")}
        params.check("BoltzmannMachine", locals(), rules)
        self._weights = square_matrix(weights, "weights")
        self._thresholds = per_unit(thresholds, self._weights.shape[0], "thresholds")
        if self._weights.diagonal().any() or not is_symmetric(self._weights):
            raise ValueError(
                "A Boltzmann machine's weights must be symmetric, with a zero diagonal."
            )
        self.n_threads, self._seed, self._calls = n_threads, draw_seed(random_state), 0
        self._whole = self._qubo(np.arange(len(self._thresholds)), np.zeros_like(self._thresholds))

    @property
    def weights(self) -> Matrix:
        return self._weights

    @property
    def thresholds(self) -> Array:
        return self._thresholds

    def energy(self, states: Data) -> Any:
        """Return the energy of one state of 0s and 1s, or of each row."""
        return self._whole.energy(states)

    def _next_seed(self) -> int:
        self._calls += 1
        return self._seed + self._calls

    def _problem(self, clamped: Mapping[int, int]) -> tuple[QUBO | None, Array, Array]:
        """The energy of the free units (None if there are none), their numbers, and a state that
        holds the clamped values."""
        n = len(self._thresholds)
        state = np.zeros(n, np.int8)
        for unit, value in clamped.items():
            if not params.integer(0, n - 1).accepts(unit) or value not in (0, 1):
                raise ValueError(
                    f"clamped must map units below {n} to 0 or 1, not {unit!r} to {value!r}."
                )
            state[unit] = value
        free = np.delete(np.arange(n), list(clamped))
        return self._qubo(free, state) if len(free) else None, free, state

    def _qubo(self, free: Array, state: Array) -> QUBO:
        """The energy of the `free` units, with the others as in `state`."""
        pull = self._weights @ state
        among, diagonal = self._weights[free][:, free], (self._thresholds - pull)[free]
        Q = (sparse.diags(diagonal) if sparse.issparse(among) else np.diag(diagonal)) - among / 2
        return QUBO(Q, (self._thresholds - pull / 2) @ state)

    def sample(
        self,
        n: int,
        temperature: float = 1.0,
        *,
        clamped: Mapping[int, int] | None = None,
        burn_in: int | None = None,
        thin: int = 5,
        n_chains: int | None = None,
    ) -> Array:
        """Draw states by updating one unit at a time.

        If the chains prove stuck in different valleys, they are replaced by a population that is
        cooled into equilibrium. Give `burn_in` or `n_chains` to have plain chains in any case.

        Parameters
        ----------
        n : int
        temperature : float, default=1.0
        clamped : dict from unit to 0 or 1, optional
        burn_in : int, optional
            Sweeps before the first sample, from a random start; by default 200.
        thin : int, default=5
            Sweeps between one chain's samples.
        n_chains : int, optional
            Independent chains, which give samples in turn; by default 64.

        Returns
        -------
        ndarray of int, of shape (n, n_units)
        """
        params.check("sample", locals(), RULES)
        automatic = burn_in is None and n_chains is None and temperature > 0
        burn_in = BURN_IN if burn_in is None else burn_in
        n_chains = max(min(n, n_chains or CHAINS), LEAST_CHAINS if automatic else 1)
        require_memory(
            (10.0 * n + 20.0 * (CHAINS if automatic else n_chains)) * len(self._thresholds),
            f"{n:,} samples",
            "Draw fewer at a time.",
        )
        problem, free, state = self._problem(clamped) if clamped else (self._whole, slice(None), 0)
        samples, seed = np.full((n, len(self._thresholds)), state, int), self._next_seed()
        if problem is None:
            return samples
        moves = SingleFlips.for_samples(problem, "gibbs", temperature, n_chains)
        n_free, done = problem.n_variables, 0
        work = moves.work * n_chains * (burn_in + math.ceil(n / n_chains) * thin)
        with team_for(self.n_threads, work) as team:
            sweeper = Sweeper(moves, random_states(n_chains, n_free, seed), team, seed)
            if not automatic:
                sweeper.hold(temperature, burn_in)
            elif not burn_in_mixes(sweeper, temperature):
                n_chains = population_size(problem, n)
                sweeper = anneal_population(problem, moves, temperature, n_chains, team, seed)
            while done < n:
                spins = sweeper.draw(temperature, math.ceil((n - done) / n_chains), thin)
                drawn = spins.reshape(-1, n_free)[: n - done] > 0
                samples[done : done + len(drawn), free] = drawn
                done += len(drawn)
        return samples

    def cool(self, *, clamped: Mapping[int, int] | None = None, **options: Any) -> AnnealResult:
        """Lower the temperature until the free units rest in minima of the energy.

        Parameters
        ----------
        clamped : dict from unit to 0 or 1, optional
        **options
            For `anneal`. The rule is "gibbs" unless given.

        Returns
        -------
        AnnealResult
        """
        params.check("cool", locals(), {"clamped": RULES["clamped"]})
        problem, free, state = self._problem(clamped or {})
        if problem is None:
            raise ValueError("Every unit is clamped, so there is nothing to cool.")
        if options.get("initial_states") is not None:
            options["initial_states"] = self._whole._checked(options["initial_states"])[..., free]
        seed = np.random.default_rng(self._next_seed())
        defaults: dict[str, Any] = {
            "rule": "gibbs",
            "random_state": seed,
            "n_threads": self.n_threads,
        }
        result = anneal(problem, **defaults | options)
        states = np.tile(state, (len(result.states), 1))
        states[:, free] = result.states
        return replace(result, states=states)
