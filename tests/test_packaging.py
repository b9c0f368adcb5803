"""What a user installs works outside the checkout, and leaves its process as it found it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

CONSUMER = """
import sys

import numpy as np
from downstream import learners, spins

import fastnn

assert fastnn.__file__.startswith(sys.prefix), fastnn.__file__
X = np.random.default_rng(0).random((40, 3))
som = fastnn.SOM((3, 3), random_state=0).fit(X)
assert (learners.Model(som).best_match(X)[0] == som.predict(X)).all()

state = np.int8([1, 1])
assert spins.sweep(fastnn.Ising([1, -1], np.zeros((2, 2))), state, np.zeros(1), 0, 0) == (0, 1)
assert state.tolist() == [-1, 1]
"""

PROCESS_STATE = """
import os, signal, sys, warnings

def process_state():
    tiny = sys.float_info.min
    return {
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "path": list(sys.path),
        "warnings": list(warnings.filters),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "threads": len(sys._current_frames()),
        "denormals": (tiny / 4 * 4).hex(),
    }

def assert_same(before, after):
    changed = {name: (before[name], after[name]) for name in before if before[name] != after[name]}
    assert not changed, changed
"""

IMPORT = """
before, modules = process_state(), set(sys.modules)
import fastnn
assert_same(before, process_state())
added = {name.partition(".")[0] for name in set(sys.modules) - modules}
assert added - sys.stdlib_module_names == {"fastnn"}, added
assert not {"numpy", "scipy", "sklearn"} & set(sys.modules)
"""

USE = """
# These libraries add warnings filters and environment variables of their own when imported.
import numpy as np
import scipy.linalg, scipy.optimize, scipy.sparse, scipy.special, sklearn.base, threadpoolctl

def numerical_state():
    pools = threadpoolctl.threadpool_info()
    return {
        **process_state(),
        "errors": np.geterr(),
        "seed": repr([np.asarray(part).tolist() for part in np.random.get_state()]),
        "pools": {pool["filepath"]: pool["num_threads"] for pool in pools},
        "scikit-learn": sklearn.get_config(),
    }

before = numerical_state()
import fastnn

X = np.random.default_rng(0).random((2000, 20), np.float32)
y = X[:, 0] > X[:, 1]
for model in [
    fastnn.MLPClassifier(max_iter=2),
    fastnn.MLPRegressor(hidden_layer_sizes=4, solver="lm", max_iter=2),
    fastnn.RBFClassifier(),
    fastnn.SOM((8, 8), algorithm="online", max_iter=1),
    fastnn.FuzzyART(max_iter=1),
]:
    seed = {"random_state": 0} if "random_state" in model.get_params() else {}
    model.set_params(n_threads=2, **seed).fit(X, y).predict(X)
fastnn.anneal(fastnn.QUBO(X[:20] - 0.5), 4, 10, random_state=0, n_threads=2)
assert_same(before, numerical_state())
"""


def run(*command, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize("script", [IMPORT, USE], ids=["import", "use"])
def test_the_process_is_left_alone(script, tmp_path):
    run(sys.executable, "-c", PROCESS_STATE + script, cwd=tmp_path)


@pytest.mark.slow
def test_from_sdist_to_consumers(tmp_path):
    # `build` makes the sdist, then the wheel from it. Optimising would take most of the time.
    quick = "-Ccmake.define.CMAKE_C_FLAGS_RELEASE=-O0"
    run(sys.executable, "-m", "build", "--no-isolation", quick, "-o", "dist", ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
    kernels = [p for p in ROOT.glob("src/fastnn/*/_kernels/*.pyx") if not p.stem.endswith("_isa")]
    stubs = [f"{source.parts[-3]}/_kernels/{source.stem}.pyi" for source in kernels]
    wanted = {f"fastnn/{name}" for name in ["include/fastnn.h", "capi.pxd", "py.typed", *stubs]}
    assert not wanted - shipped

    run(sys.executable, "-m", "venv", "clean", cwd=tmp_path)
    python = tmp_path / "clean/bin/python"
    install = python, "-m", "pip", "install", "--no-compile"
    run(*install, wheel, "cython", "setuptools>=70.1", cwd=tmp_path)
    example = shutil.copytree(ROOT / "examples/downstream", tmp_path / "example")
    run(*install, "--no-build-isolation", example, cwd=tmp_path, CFLAGS="-O0")
    run(python, "-c", CONSUMER, cwd=tmp_path)
