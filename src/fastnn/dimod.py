"""A dimod sampler, in place of dwave-samplers' simulated annealing. It needs the `dimod` extra."""

from collections.abc import Callable
from time import perf_counter_ns
from typing import Any

import numpy as np
from scipy import sparse

from ._core import params
from ._core.inputs import as_numbers
from ._core.memory import require_memory
from ._core.params import BOOLEAN, COUNT, NONE, one_of
from ._core.seeding import draw_seed
from ._core.threads import team_for
from ._core.types import Array, Data
from ._kernels.spins import random_states
from ._kernels.team import WORK_PER_SLICE
from .energy.annealing import SWEEPS
from .energy.cooling import descend, temperature_range
from .energy.couplings import FOR_MINIMA, FOR_SAMPLES
from .energy.quadratic import FEW_VARIABLES, Ising

try:
    import dimod
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "fastnn.dimod needs dimod. Install it, or fastnn's `dimod` extra.", name=error.name
    ) from error

__all__ = ["SimulatedAnnealingSampler"]

SCHEDULES = ("linear", "geometric", "custom")
RULES = {
    "beta_range": NONE | params.sequence_of(params.NON_NEGATIVE),
    "num_reads": NONE | COUNT,
    "num_sweeps": NONE | params.integer(0),
    "num_sweeps_per_beta": COUNT,
    "beta_schedule_type": one_of(*SCHEDULES),
    "seed": NONE | params.integer(0, 2**32 - 1),
    "interrupt_function": params.SHARED["callback"],
    "initial_states_generator": one_of("none", "tile", "random"),
    "randomize_order": BOOLEAN,
    "proposal_acceptance_criteria": params.Rule(
        lambda v: isinstance(v, str) and v.lower() in ("metropolis", "gibbs"),
        "'Metropolis' or 'Gibbs'",
    ),
    "n_threads": params.SHARED["n_threads"],
}


class SimulatedAnnealingSampler(dimod.Sampler, dimod.Initialized):
    """Simulated annealing of binary quadratic models, with dwave-samplers' parameters.

    Examples
    --------
    >>> from fastnn.dimod import SimulatedAnnealingSampler
    >>> samples = SimulatedAnnealingSampler().sample_ising({"a": 1}, {("a", "b"): -2}, seed=0)
    >>> float(samples.first.energy)
    -3.0
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        names = *RULES, "beta_schedule", "initial_states"
        return {name: [] for name in names} | {"beta_schedule_type": ["beta_schedule_options"]}

    @property
    def properties(self) -> dict[str, Any]:
        return {"beta_schedule_options": SCHEDULES}

    def sample(
        self,
        bqm: Any,
        beta_range: Data = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str = "geometric",
        seed: int | None = None,
        interrupt_function: Callable[[], object] | None = None,
        beta_schedule: Data = None,
        initial_states: Any = None,
        initial_states_generator: str = "random",
        randomize_order: bool = False,
        proposal_acceptance_criteria: str = "Metropolis",
        *,
        n_threads: int | None = None,
        **kwargs: Any,
    ) -> Any:
        """Anneal a model, and return each read's last state.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
        beta_range : (first, last), optional
            Inverse temperatures. Without these or `beta_schedule`, they are found from the model,
            and each read ends with a descent to a local minimum.
        num_reads : int, optional
            By default 1, or one per initial state.
        num_sweeps : int, optional
            A multiple of `num_sweeps_per_beta`; by default 1,000, or as `beta_schedule` needs.
        num_sweeps_per_beta : int, default=1
        beta_schedule_type : {"geometric", "linear", "custom"}, default="geometric"
        seed : int, optional
        interrupt_function : callable, optional
            Called after each read; a true answer ends the run. Reads then run one at a time.
        beta_schedule : array-like, optional
            The inverse temperatures of a "custom" schedule.
        initial_states : samples-like, optional
        initial_states_generator : {"random", "tile", "none"}, default="random"
            What makes up for too few initial states: random ones, repeats, or an error.
        randomize_order : bool, default=False
            True is refused.
        proposal_acceptance_criteria : {"Metropolis", "Gibbs"}, default="Metropolis"
        n_threads : int, optional
        **kwargs
            Ignored, with dimod's warning.

        Returns
        -------
        dimod.SampleSet
            In the order of the reads. `info` has "beta_range", "beta_schedule_type" and "timing".
        """
        started = perf_counter_ns()
        rules = RULES | {"bqm": params.instance_of(dimod.BQM, "a binary quadratic model")}
        params.check("sample", locals(), rules)
        self.remove_unknown_kwargs(**kwargs)
        if randomize_order:
            raise ValueError("randomize_order=True is not supported: sweeps take a fixed order.")
        require_memory(
            (num_reads or 1) * (20.0 * bqm.num_variables + 200), "Annealing", "Lower num_reads."
        )
        rule, stream = proposal_acceptance_criteria.lower(), draw_seed(seed)
        if initial_states is None and initial_states_generator == "random":
            labels = list(bqm.variables)
            spins = random_states(num_reads or 1, len(labels), stream)
        else:
            starts = self.parse_initial_states(
                bqm, initial_states, initial_states_generator, num_reads, seed
            ).initial_states
            labels, states = list(starts.variables), starts.record.sample
            if not np.isin(states, list(bqm.vartype.value)).all():
                raise ValueError("initial_states must hold only -1 and 1, or only 0 and 1.")
            spins = np.ascontiguousarray(np.where(states > 0, np.int8(1), np.int8(-1)))
        problem = _as_ising(bqm, labels) if labels else None
        betas, ends = _betas(
            problem, beta_schedule_type, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta
        )
        finish = beta_range is None and beta_schedule is None

        prepared, step = perf_counter_ns(), len(spins) if interrupt_function is None else 1
        for first in range(0, len(spins), step):
            if problem is not None and len(betas):
                reads = spins[first : first + step]
                reads[:] = _sweep(problem, reads, betas, rule, stream, first, finish, n_threads)
            if interrupt_function is not None and interrupt_function():
                spins = spins[: first + 1]
                break
        sampled = perf_counter_ns()

        states = spins if bqm.vartype is dimod.SPIN else (spins > 0).view(np.int8)
        samples = dimod.SampleSet.from_samples_bqm((states, labels), bqm)
        timing = {
            "preprocessing_ns": prepared - started,
            "sampling_ns": sampled - prepared,
            "postprocessing_ns": perf_counter_ns() - sampled,
        }
        samples.info.update(beta_range=ends, beta_schedule_type=beta_schedule_type, timing=timing)
        return samples


def _as_ising(bqm: Any, labels: list[Any]) -> Ising:
    if bqm.vartype is not dimod.SPIN or bqm.dtype != np.float64:
        bqm = dimod.BQM(bqm, dtype=np.float64).change_vartype(dimod.SPIN, inplace=True)
    h, (rows, columns, values), _ = bqm.to_numpy_vectors(labels)
    if len(h) > FEW_VARIABLES and 8 * len(values) < len(h) ** 2:
        return Ising(h, sparse.csr_array((values, (rows, columns)), shape=(len(h), len(h))))
    J = np.zeros((len(h), len(h)))
    J[rows, columns] = values
    return Ising(h, J)


def _betas(
    problem: Ising | None, kind: str, ends: Data, given: Data, n_sweeps: int | None, each: int
) -> tuple[Array, list[float]]:
    """The inverse temperature of each sweep, and the range to report."""
    if (kind == "custom") != (given is not None):
        raise ValueError("beta_schedule and beta_schedule_type='custom' must be given together.")
    if ends is not None and len(ends) != 2:
        raise ValueError("beta_range must be (first, last).")
    if given is not None:
        betas = as_numbers(given, "beta_schedule").astype(np.float64)
        if betas.ndim != 1 or not ((betas >= 0) & (betas < np.inf)).all():
            raise ValueError("beta_schedule must list values that are finite and not negative.")
        if n_sweeps not in (None, len(betas) * each):
            raise ValueError("num_sweeps must be len(beta_schedule) * num_sweeps_per_beta.")
        actual = [*betas[:1].tolist(), *betas[-1:].tolist()]
        if ends is not None and list(ends) != actual:
            raise ValueError("beta_range must be left out, or be the ends of beta_schedule.")
        return np.repeat(betas, each), actual
    n_sweeps = SWEEPS if n_sweeps is None else n_sweeps
    if n_sweeps % each:
        raise ValueError("num_sweeps must be a multiple of num_sweeps_per_beta.")
    require_memory(32.0 * n_sweeps, "This schedule", "Lower num_sweeps.")
    if ends is None:
        hot, cold = (1, 1) if problem is None else temperature_range(problem, max(n_sweeps, 1))
        ends = 1 / hot, 1 / cold
    ends = [float(end) for end in ends]
    if kind == "geometric" and 0 in ends:
        raise ValueError("A geometric beta_range must be positive. A linear one may hold 0.")
    spaced: Any = np.geomspace if kind == "geometric" else np.linspace
    return np.repeat(ends[1] if n_sweeps == each else spaced(*ends, n_sweeps // each), each), ends


def _sweep(
    problem: Ising,
    spins: Array,
    betas: Array,
    rule: str,
    seed: int,
    first_read: int,
    finish: bool,
    n_threads: int | None,
) -> Array:
    """Unlike `anneal`, keep the reads' order, and descend only to `finish`."""
    landscape = problem._landscape
    reach = landscape.largest / landscape.unit or 1
    levels = 1 / np.maximum(betas * landscape.unit, 1e-9 / reach)  # finite, even at beta = 0
    coldest = levels.min() * landscape.unit
    make = landscape.chains(len(spins), coldest, FOR_MINIMA if finish else FOR_SAMPLES)
    with team_for(n_threads, landscape.work * len(spins) * len(levels)) as team:
        chains = make(spins, team, seed, first_read)
        step = 1 + int(4 * WORK_PER_SLICE / (chains.work + 2000))
        for start in range(0, len(levels), step):
            chains.advance(levels[start : start + step], rule)
        return descend(landscape, chains.states(), team) if finish else np.asarray(chains.states())
