import os
import subprocess
import sys

import numpy as np
import pytest

from fastnn._core._kernels import simd


def ulps(actual, exact):
    return np.max(np.abs(actual - exact) / np.spacing(np.abs(exact).astype(actual.dtype)))


def arguments(dtype, reach):
    sizes = np.geomspace(1e-30, reach, 20_001)
    return np.concatenate([sizes, -sizes, np.linspace(-reach, reach, 200_001)]).astype(dtype)


def test_exp_is_within_4_ulps(isa, dtype):
    x = arguments(dtype, 86 if dtype == np.float32 else 707)
    assert ulps(simd.activate(x, "exp"), np.exp(x.astype(np.longdouble))) <= 4


def test_tanh_is_within_4_ulps(isa, dtype):
    x = arguments(dtype, 25)
    assert ulps(simd.activate(x, "tanh"), np.tanh(x.astype(np.longdouble))) <= 4


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("exp", 0, np.inf),
        ("tanh", -1, 1),
        ("logistic", 0, 1),
        ("gaussian", 0, 0),
        ("wavelet", 0, 0),
    ],
)
def test_limits_and_nan(isa, dtype, name, low, high):
    x = np.array([-np.inf, -1e30, -800, np.nan, 800, 1e30, np.inf], dtype)
    np.testing.assert_array_equal(simd.activate(x, name), [low] * 3 + [np.nan] + [high] * 3)


def python(code, isa):
    environment = {**os.environ, "FASTNN_ISA": isa}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )


def test_the_environment_chooses_the_instruction_set():
    shown = python("import fastnn; fastnn.show_config()", "baseline").stdout
    assert "instruction set: baseline" in shown


def test_the_default_is_the_widest():
    shown = python("from fastnn._core._kernels import simd; print(simd.current_isa())", "").stdout
    assert shown.strip() == simd.available_isas()[-1]


def test_an_instruction_set_that_the_cpu_lacks_is_refused():
    lacking = "avx512" if "avx512" not in simd.available_isas() else "sve"
    result = python("import fastnn; fastnn.show_config()", lacking)
    assert result.returncode == 1
    assert f"FASTNN_ISA={lacking!r} is not available" in result.stderr
