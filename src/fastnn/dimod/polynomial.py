"""A dimod sampler for binary polynomials."""

from typing import Any

import dimod
import numpy as np

from .._core import params
from ..energy import annealing
from ..energy.polynomial import Polynomial

RULES = {
    "polynomial": params.instance_of(dimod.BinaryPolynomial, "a dimod.BinaryPolynomial"),
    "num_reads": annealing.RULES["n_reads"],
    "num_sweeps": annealing.RULES["n_sweeps"],
    "seed": annealing.RULES["random_state"],
    "beta_range": params.NONE | params.sequence_of(params.POSITIVE),
}
PASSED_ON = "max_time", "target_energy", "n_threads", "executor", "verbose"


class PolynomialSampler(dimod.PolySampler):
    """Simulated annealing of higher-order models, with no reduction to quadratic ones.

    It has `sample_poly`, `sample_hubo` and `sample_hising`.

    Examples
    --------
    >>> from fastnn.dimod import PolynomialSampler
    >>> samples = PolynomialSampler().sample_hubo({("a", "b", "c"): -3, ("a",): 1}, seed=0)
    >>> float(samples.first.energy)
    -2.0
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        names = *RULES, "initial_states", *PASSED_ON
        return {name: [] for name in names if name != "polynomial"}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample_poly(
        self,
        polynomial: Any,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        seed: int | None = None,
        *,
        beta_range: Any = None,
        initial_states: Any = None,
        **kwargs: Any,
    ) -> Any:
        """Anneal a polynomial, as `fastnn.anneal` does.

        Parameters
        ----------
        polynomial : dimod.BinaryPolynomial
        num_reads : int, optional
            By default 32, or one per initial state.
        num_sweeps : int, optional
            By default 1,000, or as many as fill `max_time`.
        seed : int, optional
        beta_range : (first, last), optional
            Inverse temperatures. By default they are found from the polynomial.
        initial_states : samples-like, optional
            One for all the reads, or one for each.
        **kwargs
            `max_time`, `target_energy`, `n_threads`, `executor` and `verbose`, as in `anneal`.
            Others are ignored, with dimod's warning.

        Returns
        -------
        dimod.SampleSet
            Local minima, best first. `info` has "beta_range" and "stop_reason".
        """
        params.check("sample_poly", locals(), RULES)
        if beta_range is not None and len(beta_range) != 2:
            raise ValueError("beta_range must be (first, last).")
        options = dimod.Sampler.remove_unknown_kwargs(self, **kwargs)
        labels = _in_order(polynomial.variables)
        numbers = {label: number for number, label in enumerate(labels)}
        terms = {tuple(numbers[v] for v in term): bias for term, bias in polynomial.items()}
        # A constant has no variable, and a problem needs one.
        problem = Polynomial(terms, polynomial.vartype.name.lower(), max(len(labels), 1))
        starts = None
        if initial_states is not None and labels:
            starts = _in_columns(initial_states, labels)
            starts = starts[0] if len(starts) == 1 and num_reads else starts
        result = annealing.anneal(
            problem,
            num_reads,
            num_sweeps,
            seed,
            temperatures=None if beta_range is None else 1 / np.array(beta_range),
            initial_states=starts,
            **options,
        )
        ends = [1 / temperature for temperature in result.temperatures]
        return dimod.SampleSet.from_samples(
            (result.states[:, : len(labels)], labels),
            polynomial.vartype,
            result.energies,
            info={"beta_range": ends, "stop_reason": result.stop_reason},
        )


def _in_order(labels: set[Any]) -> list[Any]:
    """A set's own order differs between processes, and so would a seed's samples."""
    return sorted(labels, key=repr)


def _in_columns(samples_like: Any, labels: list[Any]) -> Any:
    states, given = dimod.as_samples(samples_like)
    columns = {label: column for column, label in enumerate(given)}
    if missing := [label for label in labels if label not in columns]:
        raise ValueError(f"initial_states has no value for the variable {missing[0]!r}.")
    return states[:, [columns[label] for label in labels]]
