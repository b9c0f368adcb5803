"""Which cases run: a tag picks the set, and CASES narrows it. ROWS and SEEDS shorten a check."""

import os
import sys
from importlib import import_module

from bench import cases, sweep
from bench.case import Case

CASES_HELP = 'words that a name must all contain, or several such groups joined by "or"'


def wanted(name: str, words: list[str] | None = None) -> bool:
    """Whether `words`, or else CASES, picks this name: "SOM 784 or LVQ" picks two groups."""
    text = " ".join(words or os.environ.get("CASES", "").split())
    groups = text.lower().split(" or ")
    return any(all(word in name.lower() for word in group.split()) for group in groups)


def picked(name: str, variable: str = "ROWS") -> bool:
    """Whether a check runs this problem or solver. The variable is read as CASES is."""
    return wanted(name, os.environ.get(variable, "").split(" "))


def seeds(default: int = 10) -> range:
    return range(int(os.environ.get("SEEDS") or default))


def select(tag: str, words: list[str] | None = None, older_fastnn: bool = False) -> list[Case]:
    """The wanted cases of that tag. An older fastnn may lack what a module needs, and skips it."""
    found = []
    for package in cases, sweep:
        for name in package.MODULES:
            try:
                found += import_module(f"{package.__name__}.{name}").CASES
            except (ImportError, AttributeError, TypeError) as error:
                if not older_fastnn:
                    raise
                print(f"{package.__name__}.{name}: skipped ({error})", file=sys.stderr)
    return [case for case in found if tag in case.tags and wanted(case.name, words)]
