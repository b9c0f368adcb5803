"""Refusing a job that cannot fit, before it starts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")
_LIMIT_FILES = {"cgroup": "memory.limit_in_bytes", "cgroup2": "memory.max"}
_ALWAYS_FITS = 2**26


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []


def _limit_files() -> Iterator[Path]:
    """Those of this process's control group and of the groups above it, in cgroup v1 and v2."""
    groups = {}
    for line in _lines(_ROOT / "proc/self/cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _lines(_ROOT / "proc/self/mountinfo"):
        mount, _, system = (part.split() for part in line.partition(" - "))
        if system and system[0] in groups:
            # A container may have only its own part of the tree mounted.
            own = Path()
            with suppress(ValueError):
                own = groups[system[0]].relative_to(mount[3])
            for level in own, *own.parents:
                yield _ROOT / mount[4].lstrip("/") / level / _LIMIT_FILES[system[0]]


def memory_limit() -> int:
    """The machine's memory, or a container's or batch job's limit if that is less."""
    limits = [int(line) for path in _limit_files() for line in _lines(path) if line.isdecimal()]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


class TooLargeError(MemoryError, ValueError):
    """The parameters ask for more memory than the process may use."""


def require_memory(n_bytes: float, job: str, alternative: str) -> None:
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        raise TooLargeError(
            f"{job} needs {n_bytes / 1e9:,.1f} GB of memory, but this process may use "
            f"{limit / 1e9:,.1f} GB. {alternative}"
        )
