"""The limits and files of the system that fastnn runs on."""

import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import pytest

import fastnn
from fastnn._core import memory, threads

GB = 10**9
V1 = "40 36 0:36 {} /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory"
V2 = "46 36 0:42 {} /sys/fs/cgroup rw - cgroup2 cgroup2 rw"


@pytest.mark.parametrize(
    ("group", "mount", "limits"),
    [
        ("0::/", V2.format("/"), {"memory.max": GB}),
        ("0::/job/step", V2.format("/"), {"job/memory.max": GB, "job/step/memory.max": "max"}),
        ("0::/job/step", V2.format("/"), {"job/memory.max": 2 * GB, "job/step/memory.max": GB}),
        ("1:cpu:/\n4:memory:/job", V1.format("/"), {"memory/job/memory.limit_in_bytes": GB}),
        ("4:memory:/docker/a1", V1.format("/docker/a1"), {"memory/memory.limit_in_bytes": GB}),
    ],
    ids=["v2", "v2 parent", "v2 nested", "v1", "v1 container"],
)
def test_a_control_groups_memory_limit_is_honoured(group, mount, limits, tmp_path, monkeypatch):
    files = {"proc/self/cgroup": group, "proc/self/mountinfo": mount}
    for name, text in (files | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    with pytest.raises(MemoryError, match=r"may use 1\.0 GB"):
        fastnn.MLPRegressor(hidden_layer_sizes=(5000, 5000)).fit([[0], [1]], [0, 1])


def test_without_control_groups_the_limit_is_the_machines(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    assert memory.memory_limit() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class Library:
    """Stands in for threadpoolctl's controller of MKL."""

    internal_api = "mkl"

    def __init__(self, state):
        self.state = state

    def get_num_threads(self):
        return getattr(self.state, "limit", 8)

    def set_num_threads(self, limit):
        self.state.limit = limit

    num_threads = property(get_num_threads)


@pytest.mark.parametrize("scope", [threading.local, SimpleNamespace], ids=["thread", "process"])
def test_overlapping_jobs_each_hold_and_restore_the_blas_limit(scope, monkeypatch):
    library = Library(scope())
    controller = SimpleNamespace(lib_controllers=[library], select=lambda user_api: controller)
    monkeypatch.setattr(threads, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(threads, "_blas", cache(threads._blas.__wrapped__))
    limit = threads.single_threaded_blas()
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:

        def limits_after(thread, step):
            thread.submit(step).result()
            return [each.submit(library.get_num_threads).result() for each in (first, second)]

        assert limits_after(first, limit.__enter__)[0] == 1
        assert limits_after(second, limit.__enter__) == [1, 1]
        assert limits_after(first, limit.__exit__) == [8 if scope is threading.local else 1, 1]
        assert limits_after(second, limit.__exit__) == [8, 8]


def test_save_leaves_a_read_only_file_alone(tmp_path):
    (path := tmp_path / "kept").write_text("precious")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*kept"):
        fastnn.save(fastnn.Neuron.AND(), path)
    assert (path.read_text(), [*tmp_path.iterdir()]) == ("precious", [path])


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_save_replaces_only_regular_files(make, tmp_path):
    make(path := tmp_path / "other")
    (link := tmp_path / "link").symlink_to(path)
    for given in path, link:
        with pytest.raises(OSError, match="Not a regular file") as caught:
            fastnn.save(fastnn.Neuron.AND(), given)
        assert caught.value.filename == str(given)
    assert not path.is_file()


def test_an_error_in_save_names_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model'$"):
        fastnn.save(fastnn.Neuron.AND(), tmp_path / "absent" / "model")


def test_save_syncs_the_draft_and_then_the_folder(tmp_path, monkeypatch):
    path, synced = tmp_path / "model", []
    monkeypatch.setattr(
        os,
        "fsync",
        lambda file: synced.append((stat.S_ISDIR(os.fstat(file).st_mode), path.exists())),
    )
    fastnn.save(fastnn.Neuron.AND(), path)
    assert synced == [(False, False), (True, True)]
