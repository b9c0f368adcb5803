"""A local sampler of constrained quadratic models, with the interface of Leap's hybrid one."""

import math
from dataclasses import replace
from time import perf_counter
from typing import Any

import dimod
import numpy as np
from scipy import sparse

from .._core import params
from .._core.params import NONE
from .._core.types import Array
from ..energy import annealing
from ..energy.constraints.model import ConstrainedModel, Terms
from ..energy.constraints.presolve import narrowed_bounds
from ..energy.constraints.space import ConstrainedSpace

MOST_VALUES = 2**40  # of an integer. dimod gives one that has no upper bound 2**53.
NAMED_VARIABLES = 5  # in an error
RULES = {
    "time_limit": annealing.RULES["max_time"],
    "num_reads": annealing.RULES["n_reads"],
    "num_sweeps": annealing.RULES["n_sweeps"],
    "seed": NONE | params.integer(0, 2**32 - 1),
    **{name: annealing.RULES[name] for name in ("target_energy", "n_threads", "verbose")},
}


class ConstrainedSampler:
    """Anneals constrained quadratic models, in place of `LeapHybridCQMSampler`.

    Variables may be binary, spin or bounded integers. Constraints may be linear or quadratic, hard
    or soft, and discrete.

    Examples
    --------
    >>> import dimod
    >>> from fastnn.dimod import ConstrainedSampler
    >>> width, height = (dimod.Integer(name, upper_bound=10) for name in ("width", "height"))
    >>> cqm = dimod.ConstrainedQuadraticModel()
    >>> cqm.set_objective(-width * height)
    >>> _ = cqm.add_constraint(2 * width + 2 * height <= 8, label="perimeter")
    >>> best = ConstrainedSampler().sample_cqm(cqm, seed=0).first
    >>> bool(best.is_feasible), float(best.energy)
    (True, -4.0)
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {name: [] for name in (*RULES, "initial_states", "label")}

    @property
    def properties(self) -> dict[str, Any]:
        return {"category": "software", "supported_problem_types": ["cqm"]}

    def __enter__(self) -> "ConstrainedSampler":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Do nothing: unlike Leap's sampler, this holds no connection."""

    def min_time_limit(self, cqm: Any) -> float:
        """Return 0: any positive `time_limit` will do."""
        return 0.0

    def sample_cqm(
        self,
        cqm: Any,
        time_limit: float | None = None,
        *,
        label: str | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        seed: int | None = None,
        initial_states: Any = None,
        target_energy: float | None = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> Any:
        """Minimise a model's objective under its constraints.

        Parameters
        ----------
        cqm : dimod.ConstrainedQuadraticModel
        time_limit : float, optional
            Seconds to search for. Without it, the search makes `num_sweeps`.
        label : str, optional
            Kept in `info["problem_label"]`.
        num_reads, num_sweeps, seed, target_energy, n_threads, verbose : optional
            As `anneal`'s `n_reads`, `n_sweeps`, `random_state` and the rest.
        initial_states : samples-like, optional
            One state for all the reads, or one for each.

        Returns
        -------
        dimod.SampleSet
            With the fields `is_feasible` and `is_satisfied`, whose columns are named in
            `info["constraint_labels"]`. Energies include the penalties of soft constraints. If any
            read is feasible, only those that are come back, so `first` is the best answer.
            Otherwise there is a warning. `info["run_time"]` is in microseconds.
        """
        started = perf_counter()
        rules = RULES | {"cqm": params.instance_of(dimod.CQM, "a constrained quadratic model")}
        params.check("sample_cqm", locals(), rules)
        labels, model = list(cqm.variables), _model_of(cqm)
        states = np.empty((1, 0), np.int8)
        if labels:
            space = ConstrainedSpace(model)
            if time_limit is not None:  # a first sweep is made, however little is left
                time_limit = max(time_limit - (perf_counter() - started), 1e-6)
            result = annealing.anneal(
                space,
                num_reads,
                num_sweeps,
                seed,
                initial_states=_checked_starts(initial_states, labels, model),
                max_time=time_limit,
                target_energy=target_energy,
                n_threads=n_threads,
                verbose=verbose,
            )
            # A sample set's `first` is its lowest energy, feasible or not.
            states = result.states[result.feasible] if result.feasible[0] else result.states
        satisfied = model.excesses(states) == 0
        info = {"constraint_labels": list(cqm.constraints)}
        timing = {"run_time": round(1e6 * (perf_counter() - started))}
        return dimod.SampleSet.from_samples(
            (states.astype(np.float64), labels),  # as Leap's are, so that products cannot wrap
            "INTEGER",
            model.energies(states),
            info=info | timing | ({} if label is None else {"problem_label": label}),
            sort_labels=False,
            is_satisfied=satisfied,
            is_feasible=satisfied[:, model.is_hard].all(axis=1),
        )


def _refuse(labels: list[Any], faulty: Any, fault: str) -> None:
    places = np.flatnonzero(faulty)
    if len(places):
        names = ", ".join(repr(labels[place]) for place in places[:NAMED_VARIABLES])
        more = f" and {len(places) - NAMED_VARIABLES:,} more" * (len(places) > NAMED_VARIABLES)
        raise ValueError(f"ConstrainedSampler cannot take {names}{more}: {fault}")


def _entries(expressions: list[Any], places: dict[Any, int]) -> tuple[Array, Array]:
    """Tables of (expression, variable, bias), and of (expression, variable, variable, bias)."""
    linear = [
        (number, places[v], bias)
        for number, each in enumerate(expressions)
        for v, bias in each.iter_linear()
    ]
    quadratic = [
        (number, places[u], places[v], bias)
        for number, each in enumerate(expressions)
        if not each.is_linear()
        for u, v, bias in each.iter_quadratic()
    ]
    return np.array(linear, float).reshape(-1, 3).T, np.array(quadratic, float).reshape(-1, 4).T


def _model_of(cqm: Any) -> ConstrainedModel:
    labels, n = list(cqm.variables), len(cqm.variables)
    kinds = [cqm.vartype(v) for v in labels]
    real = [kind is dimod.REAL for kind in kinds]
    _refuse(labels, real, "real variables need a MILP solver, or integers in smaller units.")
    constraints = list(cqm.constraints.values())
    sides = [each.lhs for each in constraints]
    linear, pairs = _entries([cqm.objective, *sides], {v: i for i, v in enumerate(labels)})
    limits = np.array([each.rhs - each.lhs.offset for each in constraints], float)
    finite = (np.isfinite(each).all() for each in (linear, pairs, cqm.objective.offset))
    if not all(finite) or np.isnan(limits).any():
        raise ValueError("cqm holds a bias that is NaN or infinite.")

    # The objective is row 0 of these tables.
    A = sparse.csr_array((linear[2], linear[:2].astype(int)), shape=(len(sides) + 1, n))
    A.eliminate_zeros()
    own, products = pairs[:, pairs[0] == 0], pairs[:, pairs[0] > 0]
    count = products.shape[1]
    factors = np.tile(np.arange(count), 2), products[1:3].astype(int).ravel()
    powers = sparse.csr_array((np.ones(2 * count, int), factors), shape=(count, n))
    senses = np.array([each.sense.value for each in constraints], str)
    model = ConstrainedModel(
        low=np.ceil([cqm.lower_bound(v) for v in labels]),
        high=np.floor([cqm.upper_bound(v) for v in labels]),
        stride=np.array([2.0 if kind is dimod.SPIN else 1.0 for kind in kinds]),
        linear=A[[0]].toarray()[0],
        quadratic=sparse.csr_array((own[3], own[1:3].astype(int)), shape=(n, n)),
        offset=float(cqm.objective.offset),
        terms=Terms(powers, products[3], products[0].astype(int) - 1),
        A=A[1:],
        lower=np.where(senses == "<=", -np.inf, limits),
        upper=np.where(senses == ">=", np.inf, limits),
        soft_weight=np.array([side.weight() if side.is_soft() else math.inf for side in sides]),
        soft_power=np.array([1 + (side.penalty() == "quadratic") for side in sides], int),
        names=[f"constraint {label!r}" for label in cqm.constraints],
    )
    return _bounded(model, labels)


def _bounded(model: ConstrainedModel, labels: list[Any]) -> ConstrainedModel:
    """An integer that has no bounds of its own may get them from the constraints."""
    wide = model.high - model.low > MOST_VALUES
    if not wide.any():
        return model
    # Sums near 2**53 are rounded, so narrow from a range that is only just too wide.
    low, high = np.maximum(model.low, -2 * MOST_VALUES), np.minimum(model.high, 2 * MOST_VALUES)
    low, high = narrowed_bounds(replace(model, low=low, high=high))
    _refuse(
        labels, abs(high - low) > MOST_VALUES, "give integers a lower_bound and an upper_bound."
    )
    return replace(model, low=np.where(wide, low, model.low), high=np.where(wide, high, model.high))


def _checked_starts(samples: Any, labels: list[Any], model: ConstrainedModel) -> Array | None:
    if samples is None:
        return None
    values, given = dimod.as_samples(samples)
    places = {v: i for i, v in enumerate(given)}
    _refuse(labels, [v not in places for v in labels], "initial_states has no such value.")
    states = values[:, [places[v] for v in labels]].astype(np.float64)
    wrong = (
        (states < model.low) | (states > model.high) | ((states - model.low) % model.stride != 0)
    )
    _refuse(labels, wrong.any(axis=0), "the value in initial_states is not one that it can have.")
    return np.asarray(states[0] if len(states) == 1 else states)
