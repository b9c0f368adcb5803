"""Problems whose variables have labels: dimod's models, D-Wave's dicts and networkx's graphs.

Each is known by what it offers, so neither library is imported.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._core.conversion import as_numbers
from .._core.types import Array, Data, Matrix
from .polynomial import Polynomial
from .quadratic import FEW_VARIABLES, QUBO, Ising

Labels = tuple[Hashable, ...]


def is_labelled(problem: object) -> bool:
    is_pair = isinstance(problem, tuple) and len(problem) == 2 and isinstance(problem[1], Mapping)
    is_dict = isinstance(problem, Mapping) and not sparse.issparse(problem)
    return (
        is_pair or is_dict or (hasattr(problem, "to_numpy_vectors") and hasattr(problem, "vartype"))
    )


def numbered(problem: Any) -> tuple[Any, Labels | None]:
    """The problem with its variables numbered from 0, and their labels if it has any."""
    if not is_labelled(problem):
        return problem, getattr(problem, "labels", None)
    if isinstance(problem, tuple):
        return _from_ising_dicts(*problem)
    if not isinstance(problem, Mapping):
        labels = _in_order(problem.variables, sort=False)
        return from_model(problem, labels), labels
    if hasattr(problem, "vartype"):
        return _from_polynomial(problem)
    labels = _in_order(_ends(problem, "Q"))
    return QUBO(_from_pairs(problem, labels, "Q")), labels


def from_model(model: Any, labels: Sequence[Hashable]) -> Ising | QUBO:
    """A dimod binary quadratic model, with its variables in this order."""
    linear, (rows, columns, values), offset = model.to_numpy_vectors(list(labels))
    linear, values = linear.astype(np.float64), values.astype(np.float64)
    if model.vartype.name == "SPIN":
        return Ising(linear, _matrix(len(labels), rows, columns, values), float(offset))
    each = np.arange(len(labels))
    entries = np.r_[rows, each], np.r_[columns, each], np.r_[values, linear]
    return QUBO(_matrix(len(labels), *entries), float(offset))


def graph_adjacency(graph: Any) -> tuple[Matrix, Labels]:
    """The weights of a networkx graph's edges, which are 1 by default. Parallel edges add up."""
    labels = _in_order(graph.nodes, sort=False)
    number = _numbers(labels)
    edges = list(graph.edges(data="weight", default=1))
    rows, columns = (np.array([number[edge[end]] for edge in edges], int) for end in (0, 1))
    weights = as_numbers([edge[2] for edge in edges], "The edges' weights").astype(np.float64)
    matrix = _matrix(len(labels), rows, columns, weights)
    return matrix if graph.is_directed() else matrix + matrix.T, labels


def in_label_order(states: Any, labels: Labels | None, name: str = "initial_states") -> Data:
    """States by label (dicts, pandas or a dimod sample set) as rows. Others are left alone."""
    if hasattr(states, "iloc"):  # before "samples", which could be a column's name
        names = states.axes[-1]
        if labels is None or set(names) != set(labels):
            return states
        number = _numbers(tuple(names))
        return states.to_numpy()[..., [number[label] for label in labels]]
    if hasattr(states, "samples"):
        states = list(states.samples())
    several = isinstance(states, list | tuple) and len(states) and isinstance(states[0], Mapping)
    if not several and not isinstance(states, Mapping):
        return states
    samples = states if several else [states]
    order = range(len(samples[0])) if labels is None else labels
    try:
        rows = [[sample[label] for label in order] for sample in samples]
    except KeyError as error:
        raise ValueError(f"{name} has no value for the variable {error}.") from None
    return rows if several else rows[0]


def _from_ising_dicts(h: Any, J: Mapping[Any, float]) -> tuple[Ising, Labels]:
    if hasattr(h, "items"):  # a pandas Series is no Mapping, but has labels too
        h = dict(h.items())
    else:
        h = dict(enumerate(() if h is None else np.ravel(h)))
    labels = _in_order([*h, *_ends(J, "J")])
    return Ising([h.get(label, 0) for label in labels], _from_pairs(J, labels, "J")), labels


def _from_polynomial(model: Any) -> tuple[Polynomial, Labels]:
    # Its terms are sets, whose order would change from one process to the next.
    labels = _in_order(sorted(model.variables, key=repr))
    number = _numbers(labels)
    terms = {tuple(number[label] for label in term): value for term, value in model.items()}
    return Polynomial(terms, model.vartype.name.lower(), len(labels)), labels


def _ends(pairs: Mapping[Any, float], name: str) -> list[Hashable]:
    for key in pairs:
        if not isinstance(key, tuple) or len(key) != 2:
            raise ValueError(
                f"Each key of {name} must be a pair of variables, but one is {key!r}. Give an "
                "Ising problem as (h, J), and terms of other orders as a Polynomial."
            )
    return [label for key in pairs for label in key]


def _in_order(labels: Iterable[Hashable], sort: bool = True) -> Labels:
    """Each once, as they first come. Integers are sorted, so that 0 to n - 1 index a state."""
    distinct: list[Any] = list(dict.fromkeys(labels))
    if not distinct:
        raise ValueError("The problem must have at least one variable.")
    if sort and all(isinstance(label, Integral) for label in distinct):
        distinct.sort()
    return tuple(distinct)


def _numbers(labels: Labels) -> dict[Hashable, int]:
    return {label: number for number, label in enumerate(labels)}


def _from_pairs(pairs: Mapping[Any, float], labels: Labels, name: str) -> Matrix:
    number = _numbers(labels)
    rows, columns = (np.array([number[key[end]] for key in pairs], int) for end in (0, 1))
    values = as_numbers(list(pairs.values()), name).astype(np.float64)
    return _matrix(len(labels), rows, columns, values)


def _matrix(n: int, rows: Array, columns: Array, values: Array) -> Matrix:
    """Sparse if that is smaller. Entries in one place add up."""
    if n > FEW_VARIABLES and 8 * len(values) < n**2:
        return sparse.csr_array((values, (rows, columns)), shape=(n, n))
    return np.bincount(rows.astype(np.int64) * n + columns, values, n * n).reshape(n, n)
