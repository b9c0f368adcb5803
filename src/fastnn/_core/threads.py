"""How many threads a job gets. They live for one call, so a fork never finds them half-way."""

import _thread
import math
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache
from typing import Any, Self

import joblib
from threadpoolctl import ThreadpoolController

from ._kernels.team import Team

# Work is counted in multiply-adds. A thread must get this much in all to repay starting it,
WORK_PER_THREAD = 15e6
# and this much between two meetings of the team.
WORK_PER_MEETING = 0.7e6
UNSPLIT_WORK = 2048  # BLAS keeps a product this small on one thread

ALONE = Team(1)
_at_work: set["_Threads"] = set()


def usable_cores() -> int:
    """The cores that this process may use, given its affinity, quota and OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    cores: int = joblib.cpu_count()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


@lru_cache(1)
def _recent_cores(second: int, limit: str | None) -> int:
    """Reading the quota takes as long as a small job."""
    return usable_cores()


class _Threads(Team):
    """Its helpers are bare threads: a Ctrl-C that lands while a `threading.Thread` is being
    finalised is lost, and starting one waits for it to run."""

    def __enter__(self) -> Self:
        self.serving: list[_thread.LockType] = []
        try:
            _at_work.add(self)
            for member in range(1, self.members):
                (lock := _thread.allocate_lock()).acquire()
                _thread.start_new_thread(self._help, (member, lock))
                self.serving.append(lock)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _help(self, member: int, serving: _thread.LockType) -> None:
        try:
            self.serve(member)
        finally:
            serving.release()

    def __exit__(self, *error: object) -> None:
        super().__exit__()
        _at_work.discard(self)
        for lock in self.serving:
            lock.acquire()


def team_for(n_threads: int | None, work: float, work_per_step: float = math.inf) -> Team:
    """A team, for a `with` block, that is no larger than the job can keep busy."""
    if work < 2 * WORK_PER_THREAD or work_per_step < 2 * WORK_PER_MEETING:
        return ALONE
    if n_threads is None or n_threads < 1:
        cores = _recent_cores(int(time.monotonic()), os.environ.get("OMP_NUM_THREADS"))
        n_threads = cores - sum(team.members for team in _at_work.copy())
    members = int(min(n_threads, work / WORK_PER_THREAD, work_per_step / WORK_PER_MEETING))
    return _Threads(members) if members > 1 else ALONE


@cache
def _blas() -> tuple[list[Any], list[Any]]:
    """The BLAS libraries with one thread limit for the process, and those with one per thread."""
    import scipy.linalg  # noqa: F401  (the controller only sees libraries that are loaded)

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    own = [library for library in libraries if _limits_each_thread(library)]
    return [library for library in libraries if library not in own], own


def _limits_each_thread(library: Any) -> bool:
    """MKL and OpenMP builds may, depending on threadpoolctl's version. So try it and see."""
    if library.internal_api == "openblas" and library.threading_layer != "openmp":
        return False
    original = library.num_threads
    trial = 2 if original == 1 else 1
    with ThreadPoolExecutor(1) as other:
        before = other.submit(library.get_num_threads).result()
        try:
            _set_limits([(library, trial)])
            after = other.submit(library.get_num_threads).result()
            return bool(library.num_threads == trial and after == before)
        finally:
            _set_limits([(library, original)])


def _set_limits(limits: list[tuple[Any, int]]) -> None:
    for library, n_threads in limits:
        library.set_num_threads(n_threads)
        # Recent threadpoolctl ignores other threads until the one that set a limit lets go.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _Holders:
    """The first holder limits the libraries to one thread, and the last one lifts the limit."""

    count = 0

    def join(self, libraries: list[Any]) -> None:
        if self.count == 0:
            self.original = [(library, library.num_threads) for library in libraries]
            _set_limits([(library, 1) for library in libraries])
        self.count += 1

    def leave(self) -> None:
        self.count -= 1
        if self.count == 0:
            _set_limits(self.original)


class _ThreadHolders(_Holders, threading.local):
    """The same, counted for each thread apart."""


class _BlasLimit:
    def __init__(self) -> None:
        self.lock, self.process, self.thread = threading.Lock(), _Holders(), _ThreadHolders()

    def __enter__(self) -> None:
        with self.lock:
            shared, own = _blas()
            self.process.join(shared)
            self.thread.join(own)

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.thread.leave()
            self.process.leave()


_blas_limit, _no_limit = _BlasLimit(), nullcontext()


def single_threaded_blas(work: float = math.inf) -> AbstractContextManager[None]:
    """BLAS gives different bits on different thread counts. It does not split a tiny product."""
    return _blas_limit if work > UNSPLIT_WORK else _no_limit


def _forget_other_threads() -> None:
    """A forked child has only the thread that forked."""
    _at_work.clear()
    _recent_cores.cache_clear()
    _blas_limit.lock = threading.Lock()


os.register_at_fork(after_in_child=_forget_other_threads)
