"""A model as plain data with a format version: what both pickles and files carry.

Plain data is dicts, lists, tuples, arrays and scalars. Each of fastnn's inner objects becomes a
dict with its record's name under "$".
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

import fastnn

from .._core import params
from .._core.estimator import Estimator
from .._core.portable import Portable
from .schema import LEARNT, RECORDS, WHOLE, length, same

FORMAT = 1
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}  # from each older format

NAMES = {record.kind: name for name, record in RECORDS.items()}

# Models that are given rather than learnt: each constructor argument, and its attribute.
# The constructor checks them on the way back.
GIVEN = {
    "Neuron": {name: name for name in ("weights", "bias", "activation", "steepness")},
    "Ising": {"h": "h", "J": "J", "offset": "offset"},
    "QUBO": {"Q": "Q", "offset": "offset"},
    "TravellingSalesman": {"distances": "distances", "penalty": "penalty"},
    "BoltzmannMachine": {name: name for name in ("weights", "thresholds", "n_threads")},
    "ContinuousHopfield": {
        name: name for name in ("weights", "thresholds", "gain", "tau", "activation")
    },
}
COUNTERS = {"BoltzmannMachine": {"_seed": WHOLE, "_calls": WHOLE}}
# What those models work out from their arguments. It is neither stored nor taken from a state.
DERIVED = {"_linear", "_quadratic", "_offset", "_landscape"}
DERIVED |= {"_weights", "_thresholds", "_whole"}


class LoadError(ValueError):
    """A file or a pickle does not hold a model that this release can open."""


@cache
def public_classes() -> dict[str, type]:
    spaces = [(fastnn, name) for name in fastnn._MODULE_OF]
    spaces += [(fastnn.problems, name) for name in fastnn.problems.__all__]
    found = {name: getattr(space, name) for space, name in spaces}
    return {
        name: kind
        for name, kind in found.items()
        if inspect.isclass(kind) and issubclass(kind, Portable)
    }


@cache
def _lineage(kind: type) -> list[str]:
    return [each.__name__ for each in kind.__mro__ if each.__module__.startswith("fastnn.")]


def _ancestor(model: Any, names: Any) -> str | None:
    """The nearest of these public classes that the model derives from."""
    return next(filter(names.__contains__, _lineage(model.__class__)), None)


def _plain(value: Any) -> Any:
    if name := NAMES.get(type(value)):
        parts = RECORDS[name].parts(value)
        return {"$": name, **{field: _plain(parts[field]) for field in RECORDS[name].fields}}
    return value


def _built(value: Any) -> Any:
    if not (isinstance(value, dict) and "$" in value):
        return value
    record = RECORDS[value["$"]]
    fields = {name: _built(each) for name, each in value.items() if name != "$"}
    if fields.keys() != record.fields.keys():
        raise ValueError(f"its {value['$']} has the wrong fields")
    for name, rule in record.fields.items():
        if not rule.accepts(fields[name]):
            raise ValueError(f"{name!r} of its {value['$']} is not {rule.wording}")
        if isinstance(fields[name], np.ndarray):  # it may be a view of a file, or of another model
            fields[name] = np.array(fields[name], order="C")
    if not record.agrees(**fields):
        raise ValueError(f"the parts of its {value['$']} disagree with each other")
    return (record.build or record.kind)(**fields)


def state_of(model: Any) -> dict[str, Any]:
    attributes = vars(model).copy()
    if isinstance(model, Estimator):
        if "_model" in attributes:
            attributes["_model"] = _plain(attributes["_model"])
        return {"format": FORMAT, "attributes": attributes}
    name = _ancestor(model, GIVEN) or ""
    arguments = {argument: getattr(model, source) for argument, source in GIVEN[name].items()}
    others = {key: value for key, value in attributes.items() if key not in {*DERIVED, *arguments}}
    return {"format": FORMAT, "arguments": arguments, "attributes": others}


def check_format(version: Any) -> None:
    if not params.COUNT.accepts(version):
        raise LoadError("This is not a saved fastnn model: it has no format version.")
    if version > FORMAT:
        raise LoadError(
            f"This model was saved in format {version}, by a newer fastnn. Version "
            f"{fastnn.__version__} reads up to format {FORMAT}; upgrade to open it."
        )


def restore(model: Any, state: dict[str, Any]) -> None:
    """Fill a blank model, or raise `LoadError` before any kernel has met its arrays."""
    check_format(state.get("format"))
    try:
        for version in range(state["format"], FORMAT):
            state = MIGRATIONS[version](state)
        attributes = dict(state["attributes"])
        if isinstance(model, Estimator):
            if "_model" in attributes:
                attributes["_model"] = _built(attributes["_model"])
                _check_learnt(model, attributes)
        else:
            name = _ancestor(model, GIVEN) or ""
            if state["arguments"].keys() != GIVEN[name].keys():
                raise ValueError("it has the wrong arguments")
            if attributes.keys() & {*DERIVED, *GIVEN[name]}:
                raise ValueError("its attributes override its arguments")
            params.check(name, attributes, COUNTERS.get(name, {}))
            public_classes()[name].__init__(model, **state["arguments"])  # type: ignore[misc]
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise LoadError(f"The saved {type(model).__name__} is damaged: {error}") from error
    vars(model).update(attributes)


def _check_learnt(model: Estimator, attributes: dict[str, Any]) -> None:
    learnt = attributes["_model"]
    expected = LEARNT[type(learnt)]
    if not _ancestor(model, expected.estimators.split()):
        raise ValueError("it holds what another kind of model has learnt")
    widths = attributes["n_features_in_"], length(attributes.get("feature_names_in_"))
    if not same(expected.n_features(learnt), *widths):
        raise ValueError("its weights disagree with its number of features")
    if isinstance(model, ClassifierMixin):
        (n_classes,) = np.shape(attributes["classes_"])
        if (
            not expected.suits(learnt, n_classes)
            or attributes.get("_n_classes", n_classes) != n_classes
        ):
            raise ValueError("its outputs disagree with its classes")
