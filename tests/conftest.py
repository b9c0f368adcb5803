import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from fastnn._core._kernels import simd

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")


@pytest.fixture(params=simd.available_isas())
def isa(request):
    """Runs the test on each instruction set that this machine has."""
    before = simd.current_isa()
    simd.select_isa(request.param)
    yield request.param
    simd.select_isa(before)


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def close(dtype):
    """Asserts agreement to rounding in `dtype`, relative to the largest expected value."""

    def check(actual, expected, slack=1):
        tolerance = slack * (2e-5 if dtype == np.float32 else 1e-12)
        size = np.abs(expected).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * size + 1e-300)

    return check
