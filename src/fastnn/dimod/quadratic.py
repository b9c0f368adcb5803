"""A dimod sampler, in place of dwave-samplers' simulated annealing."""

import math
from collections.abc import Callable
from time import monotonic, perf_counter_ns
from typing import Any

import dimod
import numpy as np

from .._core import params
from .._core.conversion import as_numbers
from .._core.memory import require_memory
from .._core.params import BOOLEAN, COUNT, NONE, one_of
from .._core.seeding import draw_seed
from .._core.types import Array, Data
from ..energy import annealing
from ..energy._kernels.chains import random_states
from ..energy.annealer import Annealer
from ..energy.labels import from_model
from ..energy.moves import SingleFlips
from ..energy.quadratic import Ising
from ..energy.schedules import Schedule, automatic_schedule
from ..energy.search import Search
from ..energy.spaces import QuadraticSpace

SCHEDULES = ("linear", "geometric", "custom")
BETA = params.NON_NEGATIVE | params.Rule(lambda v: np.isscalar(v) and v == math.inf, "infinity")
RULES = {
    "beta_range": NONE | params.sequence_of(BETA),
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
    **{name: annealing.RULES[name] for name in ("max_time", "target_energy", "n_threads")},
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
        max_time: float | None = None,
        target_energy: float | None = None,
        n_threads: int | None = None,
        **kwargs: Any,
    ) -> Any:
        """Anneal a model, and return each read's last state.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
        beta_range : (first, last), optional
            Inverse temperatures. Without these or `beta_schedule`, they are found from the model,
            and each read ends with a descent to a local minimum. At an infinite beta, only falls
            are taken; a range that ends there cools as far as the model needs first.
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
            Offer each flip to a variable drawn at random, which is slower than taking them in turn.
        proposal_acceptance_criteria : {"Metropolis", "Gibbs"}, default="Metropolis"
        max_time : float, optional
            Seconds. The schedule speeds up to end in time. Without `num_sweeps` or any betas,
            restarts and reheats fill this time, as in `anneal`, and the best reads are kept.
        target_energy : float, optional
            Stop once a read is this low.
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
        deadline = monotonic() + (max_time or math.inf)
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
        sampling = beta_range is not None or beta_schedule is not None
        fill_time = bool(max_time and not (sampling or interrupt_function) and num_sweeps is None)
        betas, ends = _betas(
            problem, beta_schedule_type, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta
        )

        prepared, step = perf_counter_ns(), len(spins) if interrupt_function is None else 1
        if problem is None or not len(betas):
            spins = _until_interrupted(spins, interrupt_function)
        else:
            hamiltonian, schedule = problem._hamiltonian, Schedule(_reciprocal(betas))
            if fill_time and beta_schedule_type == "geometric":
                schedule = QuadraticSpace(problem).timed_schedule()
                ends = [1 / end for end in schedule.ends]
            if target_energy is not None:  # the model's own sum may round otherwise than its spins'
                target_energy += 1e-14 * (hamiltonian.field_bounds.sum() + abs(problem.offset))
            options = problem, rule, schedule.coldest, step, randomize_order
            if sampling:
                moves = SingleFlips.for_samples(*options, sampled_at=schedule.ends[1])
            else:
                moves = SingleFlips.for_minima(*options)
            annealer = Annealer(
                QuadraticSpace(problem),
                moves,
                schedule,
                stream,
                step,
                target_energy,
                n_threads,
                not sampling,
            )
            if fill_time:
                starts = None if initial_states is None else spins
                search = Search(annealer, len(spins), deadline)
                spins = search.run(starts, None, repeat=True, reheat=True).states
            else:
                spins = annealer.in_order(spins, len(betas), deadline, interrupt_function)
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


def _until_interrupted(spins: Array, interrupt: Callable[[], object] | None) -> Array:
    """The reads of a run that has nothing to sweep."""
    for count in range(1, len(spins) + 1):
        if interrupt is not None and interrupt():
            return spins[:count]
    return spins


def _as_ising(bqm: Any, labels: list[Any]) -> Ising:
    if bqm.vartype is not dimod.SPIN or bqm.dtype != np.float64:
        bqm = dimod.BQM(bqm, dtype=np.float64).change_vartype(dimod.SPIN, inplace=True)
    return from_model(bqm, labels).to_ising()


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
        if betas.ndim != 1 or not (betas >= 0).all():
            raise ValueError("beta_schedule must list values that are not negative.")
        if n_sweeps not in (None, len(betas) * each):
            raise ValueError("num_sweeps must be len(beta_schedule) * num_sweeps_per_beta.")
        actual = [*betas[:1].tolist(), *betas[-1:].tolist()]
        if ends is not None and list(ends) != actual:
            raise ValueError("beta_range must be left out, or be the ends of beta_schedule.")
        return np.repeat(betas, each), actual
    n_sweeps = annealing.SWEEPS if n_sweeps is None else n_sweeps
    if n_sweeps % each:
        raise ValueError("num_sweeps must be a multiple of num_sweeps_per_beta.")
    require_memory(32.0 * n_sweeps, "This schedule", "Lower num_sweeps.")
    count = n_sweeps // each
    if ends is None:
        schedule = _automatic(problem, n_sweeps)
        ends = [1 / end for end in schedule.ends]
        if kind == "geometric" and count > 1:
            return np.repeat(1 / schedule.at(np.linspace(0, 1, count)), each), ends
    ends = [float(end) for end in ends]
    if kind == "geometric" and 0 in ends:
        raise ValueError("A geometric beta_range must be positive. A linear one may hold 0.")
    spaced: Any = np.geomspace if kind == "geometric" else np.linspace
    if count < 2 or ends[0] == ends[1]:
        betas = np.full(count, ends[1])
    elif math.inf in ends:  # no even steps lead there, so go to where the model is frozen, and jump
        frozen = max(min(ends), 1 / _automatic(problem, n_sweeps).ends[1])
        betas = spaced(*np.minimum(ends, frozen), count)
        betas[[0, -1]] = ends
    else:
        betas = spaced(*ends, count)
    return np.repeat(betas, each), ends


def _automatic(problem: Ising | None, n_sweeps: int) -> Schedule:
    if problem is None:
        return Schedule(np.ones(1))
    return automatic_schedule(problem._hamiltonian, max(n_sweeps, 1))


def _reciprocal(betas: Array) -> Array:
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(1 / np.abs(betas))  # -0.0 is as hot as 0.0
