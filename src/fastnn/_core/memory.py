"""Refusing a job that cannot fit, before it starts."""

import os
from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_FITS = 2**26


def memory_limit() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(physical, int(limit)) if limit.isdecimal() else physical


class TooLargeError(MemoryError, ValueError):
    """The parameters ask for more memory than the machine has."""


def require_memory(n_bytes: float, job: str, alternative: str) -> None:
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        raise TooLargeError(
            f"{job} needs {n_bytes / 1e9:,.1f} GB of memory, but this machine has "
            f"{limit / 1e9:,.1f} GB. {alternative}"
        )
