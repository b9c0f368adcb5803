"""A model as plain data with a format version: what both pickles and files carry.

Plain data is dicts, lists, tuples, arrays and scalars. `records` turns inner objects into it.
"""

import inspect
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from importlib import import_module
from typing import Any, ClassVar

from .. import __version__
from . import params

FORMAT = 2

State = dict[str, Any]


class LoadError(ValueError):
    """A file or a pickle does not hold a model that this release can open."""


def check_format(version: Any) -> None:
    if not params.COUNT.accepts(version):
        raise LoadError("This is not a saved fastnn model: it has no format version.")
    if version > FORMAT:
        raise LoadError(
            f"This model was saved in format {version}, by a newer fastnn. Version "
            f"{__version__} reads up to format {FORMAT}; upgrade to open it."
        )


@cache
def public_class(name: str) -> "type[Portable] | None":
    """The model that files and pickles know by this name. Only its own family is imported."""
    package = import_module("fastnn")
    space = package if name in package.__all__ else package.problems
    kind = getattr(space, name) if name in space.__all__ else None
    return kind if inspect.isclass(kind) and issubclass(kind, Portable) else None


def blank(kind: str | type) -> Any:
    """Pickles name this function, so it must stay here. A string is a public name in fastnn."""
    found = public_class(kind) if isinstance(kind, str) else kind
    if found is None:
        raise LoadError(f"This version of fastnn has no model named {kind!r}.")
    return object.__new__(found)


def reduce_to_fields(self: Any) -> tuple[Any, ...]:
    """The `__reduce__` of a dataclass that caches kernel objects, which do not pickle."""
    return type(self), tuple(getattr(self, field.name) for field in fields(self))


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("fastnn.")


class Portable:
    """Its pickles name no inner class or module, so they outlive changes to either."""

    # A saved model that lacks a parameter takes its default, unless that would change how the model
    # behaves. Then the value that keeps its behaviour is here.
    _defaults_of_older_files: ClassVar[Mapping[str, Any]] = {}

    # The private attributes that are stored, with their rules. A class adds to those of its bases.
    # These names are part of the file format.
    _saved_attributes: ClassVar[Mapping[str, params.Rule]] = {}

    @classmethod
    @cache
    def _all_saved_attributes(cls) -> Mapping[str, params.Rule]:
        declared = (vars(base).get("_saved_attributes", {}) for base in reversed(cls.__mro__))
        return {name: rule for rules in declared for name, rule in rules.items()}

    @classmethod
    def _check_saved_attributes(cls, attributes: Mapping[str, Any]) -> None:
        for name, rule in cls._all_saved_attributes().items():
            if not rule.accepts(attributes[name]):
                raise ValueError(f"its {name!r} is not {rule.wording}")

    def _plain_state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Fill a blank model, or raise before any kernel has met its arrays."""
        raise NotImplementedError

    @classmethod
    @cache
    def _missing_parameters(cls) -> Mapping[str, Any]:
        """The value for each parameter that a saved model may lack."""
        signature = inspect.signature(next(filter(_is_ours, cls.__mro__)))
        defaults = {
            name: each.default
            for name, each in signature.parameters.items()
            if each.default is not each.empty
        }
        return {**defaults, **cls._defaults_of_older_files}

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        return blank, (kind.__name__ if _is_ours(kind) else kind,), self.__getstate__()

    def __getstate__(self) -> State:
        return {"format": FORMAT, **self._plain_state()}

    def __setstate__(self, state: State) -> None:
        check_format(state.get("format"))
        try:
            self._restore(state)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise LoadError(f"The saved {type(self).__name__} is damaged: {error}") from error


class GivenModel(Portable):
    """A model that is given rather than learnt.

    It is saved as its constructor's arguments, and the constructor checks them on the way back.
    """

    _saved_arguments: ClassVar[tuple[str, ...]]  # each is also an attribute
    _derived: ClassVar[tuple[str, ...]] = ()  # worked out from the arguments, so never stored

    def _plain_state(self) -> State:
        left_out = {*self._derived, *self._saved_arguments}
        return {
            "arguments": {name: getattr(self, name) for name in self._saved_arguments},
            "attributes": {name: v for name, v in vars(self).items() if name not in left_out},
        }

    def _restore(self, state: State) -> None:
        owner: Any = next(kind for kind in type(self).__mro__ if "_saved_arguments" in vars(kind))
        attributes, names = dict(state["attributes"]), self._saved_arguments
        if state["arguments"].keys() - names:
            raise ValueError("it has the wrong arguments")
        if attributes.keys() & {*self._derived, *names}:
            raise ValueError("its attributes override its arguments")
        self._check_saved_attributes(attributes)
        owner.__init__(self, **{**owner._defaults_of_older_files, **state["arguments"]})
        vars(self).update(attributes)
