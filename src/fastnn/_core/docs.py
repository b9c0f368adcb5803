"""Docstrings that several models share."""

from collections.abc import Callable
from string import Template
from typing import TypeVar

Documented = TypeVar("Documented")


def fill_in(**parts: str) -> Callable[[Documented], Documented]:
    """Replace each $name in a docstring."""

    def decorate(documented: Documented) -> Documented:
        documented.__doc__ = Template(documented.__doc__ or "").substitute(parts)
        return documented

    return decorate
