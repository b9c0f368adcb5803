"""The registry of saved records: the inner objects that hold what a model has learnt.

Each family declares its records beside their classes, with `saved`. A record is stored as a dict
of its fields, with its name under "$". Those names are the file format.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from . import params
from .params import Rule, instance_of, integer

Kind = TypeVar("Kind", bound=type)
Fields = dict[str, Any]


def array(dtypes: str, ndim: int) -> Rule:
    """Of finite values, in one of these NumPy type codes."""
    names = [np.dtype(code) for code in dtypes]
    return Rule(
        lambda v: (
            isinstance(v, np.ndarray)
            and v.dtype in names
            and v.ndim == ndim
            and (v.dtype.kind != "f" or np.isfinite(v).all())
        ),
        f"a finite {ndim}-dimensional array of {' or '.join(map(str, names))}",
    )


def record(kind: type) -> Rule:
    return instance_of(kind, f"a {kind.__name__}")


VECTOR, MATRIX, DOUBLES = array("fd", 1), array("fd", 2), array("d", 1)
WHOLE = integer(0, 2**64 - 1)
REAL = instance_of((float, int, np.floating), "a number")
TEXT = instance_of(str, "text")
SHAPE = params.sequence_of(params.COUNT)
LIST = instance_of(list, "a list")


def same(*values: Any) -> bool:
    """None stands for a part that is absent."""
    return len({value for value in values if value is not None}) <= 1


def length(values: Any) -> int | None:
    return None if values is None else len(values)


class FittedState(Protocol):
    """The record in an estimator's `_model`. A classifier's also has `suits_classes(n_classes)`."""

    @property
    def n_features(self) -> int: ...


@dataclass(frozen=True)
class Record:
    name: str
    fields: Mapping[str, Rule]
    added: Mapping[str, Any]
    stored_as: Mapping[str, str]
    upgrade: Callable[[Fields, int], Fields] | None
    to_fields: Callable[[Any], Mapping[str, Any]]
    from_fields: Callable[..., Any]


_by_name: dict[str, Record] = {}
_by_kind: dict[type, Record] = {}


def saved(
    name: str,
    fields: Mapping[str, Rule],
    *,
    added: Mapping[str, Any] | None = None,
    stored_as: Mapping[str, str] | None = None,
    upgrade: Callable[[Fields, int], Fields] | None = None,
    to_fields: Callable[[Any], Mapping[str, Any]] = vars,
    from_fields: Callable[..., Any] | None = None,
) -> Callable[[Kind], Kind]:
    """Declare a class as the record `name`, with a rule for each of its stored fields.

    `added` has a value for each field that older files lack. Any other change needs an `upgrade`,
    from the fields and format of an older file to today's fields. If the class has a method
    `is_consistent`, loading calls it to check that the fields agree with each other.
    `stored_as` has the name in files of each field that the code knows by another.
    """

    def declare(kind: Kind) -> Kind:
        entry = Record(
            name, fields, added or {}, stored_as or {}, upgrade, to_fields, from_fields or kind
        )
        _by_name[name] = _by_kind[kind] = entry
        return kind

    return declare


def to_plain(value: Any) -> Any:
    """A record as a dict, and anything else as it is."""
    if (entry := _by_kind.get(type(value))) is None:
        return value
    fields = entry.to_fields(value)
    stored = {entry.stored_as.get(name, name): to_plain(fields[name]) for name in entry.fields}
    return {"$": entry.name, **stored}


def duplicate(value: Any, duplicate_estimator: Callable[[Any], Any]) -> Any:
    """A copy of a record that shares no array, list or inner estimator with it."""
    if entry := _by_kind.get(type(value)):
        fields = entry.to_fields(value)
        return entry.from_fields(
            **{name: duplicate(fields[name], duplicate_estimator) for name in entry.fields}
        )
    if isinstance(value, dict):
        return {name: duplicate(each, duplicate_estimator) for name, each in value.items()}
    if isinstance(value, list) and value and hasattr(value[0], "_model"):
        return [*map(duplicate_estimator, value)]
    return value.copy() if isinstance(value, (list, np.ndarray)) else value


def from_plain(value: Any, version: int) -> Any:
    """The inverse of `to_plain`, for data in that format. It trusts nothing."""
    if not (isinstance(value, dict) and "$" in value):
        return value
    entry = _by_name[value["$"]]
    fields = {name: from_plain(each, version) for name, each in value.items() if name != "$"}
    fields = {**entry.added, **(entry.upgrade(fields, version) if entry.upgrade else fields)}
    field_of = {stored: name for name, stored in entry.stored_as.items()}
    fields = {field_of.get(name, name): each for name, each in fields.items()}
    if fields.keys() != entry.fields.keys():
        raise ValueError(f"its {entry.name} has the wrong fields")
    for name, rule in entry.fields.items():
        if not rule.accepts(fields[name]):
            raise ValueError(f"{name!r} of its {entry.name} is not {rule.wording}")
        if isinstance(fields[name], np.ndarray):  # it may be a view of a file, or of another model
            fields[name] = np.array(fields[name], order="C")
    built = entry.from_fields(**fields)
    if hasattr(built, "is_consistent") and not built.is_consistent():
        raise ValueError(f"the parts of its {entry.name} disagree with each other")
    return built
