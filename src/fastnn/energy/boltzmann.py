"""The Boltzmann machine, whose units are all visible."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from .._core import params
from .._core.memory import require_memory
from .._core.params import COUNT, NON_NEGATIVE, NONE
from .._core.portable import GivenModel, State
from .._core.records import WHOLE, from_plain, record, to_plain
from .._core.seeding import draw_seed
from .._core.threads import team_for
from .._core.types import Array, Data, Matrix, Seed
from ._kernels.chains import random_states
from .annealing import AnnealResult, anneal
from .constraints.linear import on_free_variables
from .couplings import is_symmetric, per_unit, square_matrix, without_diagonal
from .equilibrium import BURN_IN, FIRST_THIN, LEAST_CHAINS, KeptChains, equilibrate
from .inverse_ising import learn_weights
from .quadratic import QUBO, Ising
from .sampling import N_DRAWS

CHAINS = 64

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
    _saved_attributes: ClassVar = {
        "_seed": WHOLE,
        "_calls": WHOLE,
        "_chains": NONE | record(KeptChains),
    }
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
        self._whole = self._qubo(np.full(len(self._thresholds), -1))
        self._chains: KeptChains | None = None

    @classmethod
    def from_problem(
        cls, problem: Ising | QUBO, *, random_state: Seed = None, n_threads: int | None = None
    ) -> Self:
        """Return the machine whose energies are the problem's, less a constant.

        Parameters
        ----------
        problem : Ising or QUBO
            A spin of -1 becomes a unit of 0.
        random_state, n_threads
            As in the constructor.
        """
        if not isinstance(problem, Ising | QUBO):
            raise TypeError(f"problem must be an Ising or a QUBO, not {type(problem).__name__}.")
        Q = (problem.to_qubo() if isinstance(problem, Ising) else problem).Q
        weights = -without_diagonal(Q + Q.T)
        return cls(weights, Q.diagonal(), random_state=random_state, n_threads=n_threads)

    @classmethod
    def from_samples(
        cls, X: Data, *, random_state: Seed = None, n_threads: int | None = None
    ) -> Self:
        """Return the machine that best explains these states, at a temperature of 1.

        It maximises the likelihood for up to 14 units, and the pseudo-likelihood for more. Weights
        are shrunk towards zero by as much as best predicts rows that are held out.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_units)
            Of 0 and 1, or of -1 and 1.
        random_state, n_threads
            As in the constructor. The weights depend on X alone.
        """
        return cls(*learn_weights(X), random_state=random_state, n_threads=n_threads)

    def _plain_state(self) -> State:
        state = super()._plain_state()
        state["attributes"]["_chains"] = to_plain(state["attributes"]["_chains"])
        return state

    def _restore(self, state: State) -> None:
        chains = from_plain(state["attributes"].get("_chains"), state["format"])
        super()._restore({**state, "attributes": {**state["attributes"], "_chains": chains}})
        if chains and len(chains.clamps) != len(self._thresholds):
            raise ValueError("its chains disagree with its weights")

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
        self._calls = (self._calls + 1) % 2**64
        return (self._seed + self._calls) % 2**64

    def _clamps(self, clamped: Mapping[int, int] | None) -> Array:
        """Each unit's clamped value, or -1 if it is free."""
        n = len(self._thresholds)
        clamps = np.full(n, -1, np.int8)
        for unit, value in (clamped or {}).items():
            if not params.integer(0, n - 1).accepts(unit) or value not in (0, 1):
                raise ValueError(
                    f"clamped must map units below {n} to 0 or 1, not {unit!r} to {value!r}."
                )
            clamps[unit] = value
        return clamps

    def _problem(self, clamps: Array) -> QUBO:
        return self._whole if (clamps < 0).all() else self._qubo(clamps)

    def _qubo(self, clamps: Array) -> QUBO:
        """The energy of the free units."""
        free, state = np.flatnonzero(clamps < 0), clamps.clip(0)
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
        initial_states: Data = None,
    ) -> Array:
        """Draw states from Markov chains, which go on from a last call with the same settings.

        The default burn-in lasts until the chains agree. If single flips cannot bring that about,
        whole clusters are flipped too, or else a population is cooled into equilibrium. Give
        `burn_in` or `n_chains` to have plain chains in any case, and see `r_hat`.

        Parameters
        ----------
        n : int
        temperature : float, default=1.0
        clamped : dict from unit to 0 or 1, optional
        burn_in : int, optional
            Sweeps before the first sample. With `n_chains`, new chains make 200 by default.
        thin : int, default=5
            Sweeps between one chain's samples.
        n_chains : int, optional
            Independent chains, which give samples in turn; by default up to 64.
        initial_states : array-like of shape (n_units,) or (n_chains, n_units), optional
            Of 0 and 1: a start for all chains, or for each. They then make only single flips.

        Returns
        -------
        ndarray of int, of shape (n, n_units)
        """
        params.check("sample", locals(), RULES)
        automatic = burn_in is None and n_chains is None and temperature > 0
        size = n_chains or max(min(n, CHAINS), LEAST_CHAINS if automatic else 1)
        require_memory(
            (10.0 * n + (60.0 * CHAINS if automatic else 20.0 * size)) * len(self._thresholds),
            f"{n:,} samples",
            "Draw fewer at a time.",
        )
        clamps = self._clamps(clamped)
        given = None if initial_states is None else self._given(initial_states, n_chains, size)
        samples, seed = np.full((n, len(clamps)), clamps, int), self._next_seed()
        if (clamps >= 0).all():
            return samples
        problem, free = self._problem(clamps), np.flatnonzero(clamps < 0)

        kept = self._chains if given is None else None
        least = kept.least_useful(problem, n) if kept and automatic else 1
        if kept and kept.suits(temperature, clamps, n_chains) and len(kept.spins) >= least:
            sweeps = burn_in or 0
            if not automatic and kept.stage == "clusters":
                kept = replace(kept, stage="started")
        else:
            spins = random_states(size, len(free), seed) if given is None else given.take(free, 1)
            stage = "started" if given is None else "given"
            kept = KeptChains(spins, float(temperature), clamps, stage, FIRST_THIN)
            sweeps = BURN_IN if burn_in is None else burn_in

        work = problem._hamiltonian.work * len(kept.spins) * (sweeps + math.ceil(n / size) * thin)
        with team_for(self.n_threads, work) as team:
            if automatic and kept.stage in ("started", "given"):
                kept, sweeps = equilibrate(kept, problem, n, team, seed), 0
                seed = self._next_seed()
            chains, done = kept.resume(problem, team, seed), 0
            chains.advance(sweeps)
            n_draws = math.ceil(n / len(kept.spins))
            for block in chains.draws(n_draws, thin):
                drawn = block.reshape(-1, len(free))[: n - done] > 0
                samples[done : done + len(drawn), free if clamped else slice(None)] = drawn
                done += len(drawn)
            # The chains that gave no sample in the last turn come first in the next call.
            spins = np.roll(chains.states(), -n, axis=0)
        fair_thin = max(kept.thin, (sweeps + n_draws * thin) // (4 * N_DRAWS))
        self._chains = replace(kept, spins=spins, thin=int(fair_thin))
        return samples

    def _given(self, initial_states: Data, n_chains: int | None, size: int) -> Array:
        """As spins, with a row for each chain. One state starts `size` chains."""
        states = self._whole._checked(initial_states, "initial_states")
        if states.ndim == 1:
            states = np.tile(states, (size, 1))
        elif not len(states) or n_chains not in (None, len(states)):
            raise ValueError(
                f"initial_states must be one state, or one for each chain, not {len(states)}."
            )
        return np.asarray(2 * states - 1)

    def r_hat(self) -> float:
        """Return how far the chains of the last `sample` disagree: below 1.2, they agree.

        This is the largest split R-hat of any unit, of some pairs of units, of the energy and of
        the overlap between chains. It runs copies of the chains on, so later samples are the same.
        """
        if (kept := self._chains) is None:
            raise ValueError("There are no chains yet. Call sample first.")
        problem, thin = self._problem(kept.clamps), 2 * kept.thin
        work = problem._hamiltonian.work * len(kept.spins) * 2 * N_DRAWS * thin
        with team_for(self.n_threads, work) as team:
            return kept.resume(problem, team, (self._seed + self._calls + 1) % 2**64).r_hat(thin)

    def cool(self, *, clamped: Mapping[int, int] | None = None, **options: Any) -> AnnealResult:
        """Lower the temperature until the free units rest in minima of the energy.

        Parameters
        ----------
        clamped : dict from unit to 0 or 1, optional
        **options
            For `anneal`. The rule is "gibbs" unless given. `initial_states` and `constraints`
            cover all the units, clamped or not.

        Returns
        -------
        AnnealResult
        """
        params.check("cool", locals(), {"clamped": RULES["clamped"]})
        clamps = self._clamps(clamped)
        if not (free := clamps < 0).any():
            raise ValueError("Every unit is clamped, so there is nothing to cool.")
        if options.get("initial_states") is not None:
            options["initial_states"] = self._whole._checked(options["initial_states"])[..., free]
        if options.get("constraints") is not None and not free.all():
            options["constraints"] = on_free_variables(options["constraints"], clamps)
        seed = np.random.default_rng(self._next_seed())
        defaults: dict[str, Any] = {
            "rule": "gibbs",
            "random_state": seed,
            "n_threads": self.n_threads,
        }
        result = anneal(self._problem(clamps), **defaults | options)
        states = np.tile(clamps, (len(result.states), 1))
        states[:, free] = result.states
        return replace(result, states=states)
