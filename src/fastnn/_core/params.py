"""Rules for parameter values. Combine them with `|`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


@dataclass(frozen=True)
class Rule:
    accepts: Callable[[Any], object]
    wording: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.wording} or {other.wording}",
        )


def check(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rule.wording}. "
                f"Got {values[name]!r} instead."
            )


def integer(low: int, high: int = 2**62) -> Rule:
    wording = f"an int of at least {low}" if high == 2**62 else f"an int from {low} to {high}"
    return Rule(
        lambda v: isinstance(v, (int, np.integer)) and type(v) is not bool and low <= v <= high,
        wording,
    )


def number(low: float = -math.inf, high: float = math.inf, ends: str = "[)") -> Rule:
    """A finite number in an interval, whose `ends` are written as in mathematics."""

    def accepts(v: Any) -> object:
        return (
            isinstance(v, (float, int, np.floating, np.integer))
            and type(v) is not bool
            and -math.inf < v < math.inf
            and (low < v or (v == low and ends[0] == "["))
            and (v < high or (v == high and ends[1] == "]"))
        )

    return Rule(accepts, f"a number in {ends[0]}{low}, {high}{ends[1]}")


def one_of(*options: str) -> Rule:
    wording = ", ".join(map(repr, options))
    return Rule(
        lambda v: isinstance(v, str) and v in options,
        f"one of {wording}" if len(options) > 1 else wording,
    )


def sequence_of(rule: Rule) -> Rule:
    def accepts(values: Any) -> bool:
        listed = isinstance(values, Sequence) or np.ndim(values) == 1
        return listed and not isinstance(values, str) and all(map(rule.accepts, values))

    return Rule(accepts, f"a sequence, each {rule.wording}")


def instance_of(kind: type | tuple[type, ...], wording: str) -> Rule:
    return Rule(lambda v: isinstance(v, kind), wording)


def _is_array(value: Any) -> bool:
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        return False
    return array.ndim > 0 and array.size > 0 and array.dtype.kind in "biuf"


ARRAY = Rule(_is_array, "an array of numbers")
NONE = Rule(lambda v: v is None, "None")
AUTO = one_of("auto")
INFINITY = Rule(lambda v: isinstance(v, float) and v == math.inf, "inf")
BOOLEAN = instance_of((bool, np.bool_), "a bool")
DICT = instance_of(Mapping, "a dict")
COUNT = integer(1)
POSITIVE = number(0, ends="()")
NON_NEGATIVE = number(0)
FRACTION = number(0, 1, "[]")
SEED = (
    NONE
    | integer(0, 2**32 - 1)
    | instance_of((np.random.RandomState, np.random.Generator), "a NumPy generator")
)

# Parameters that mean the same in every model.
SHARED = {
    "random_state": SEED,
    "n_threads": NONE | COUNT | Rule(lambda v: isinstance(v, int) and v == -1, "-1"),
    "max_iter": COUNT,
    "max_time": NONE | POSITIVE | INFINITY,
    "callback": NONE | Rule(callable, "a callable"),
    "verbose": BOOLEAN | integer(0),
    "shuffle": BOOLEAN,
    "warm_start": BOOLEAN,
    "standardize": BOOLEAN,
    "class_weight": NONE | one_of("balanced") | DICT,
    "binarize": NONE | number(),
    "tol": NON_NEGATIVE | INFINITY,
}
