"""Pickling through the versioned state that `fastnn.save` writes."""

from dataclasses import fields
from importlib import import_module
from typing import Any


def blank(kind: str | type) -> Any:
    """Pickles name this function, so it must stay here. A string is a public name in fastnn."""
    if isinstance(kind, str):
        kind = import_module("fastnn.export.state").public_classes()[kind]
    return object.__new__(kind)


def reduce_to_fields(self: Any) -> tuple[Any, ...]:
    """The `__reduce__` of a dataclass that caches kernel objects, which do not pickle."""
    return type(self), tuple(getattr(self, field.name) for field in fields(self))


class Portable:
    """Its pickles name no inner class or module, so they outlive changes to either."""

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        ours = kind.__module__.startswith("fastnn.")
        return blank, (kind.__name__ if ours else kind,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        from ..export.state import state_of

        return state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ..export.state import restore

        restore(self, state)
