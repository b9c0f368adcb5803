"""fastnn's side of every case, for pytest-benchmark: `pytest bench`."""

import math

import pytest

from bench.case import UnavailableError
from bench.cases import CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(benchmark, case):
    try:
        trial = case.ours(*case.data())
    except UnavailableError as error:
        pytest.skip(str(error))
    quality = benchmark.extra_info[case.quality] = trial.quality(benchmark(trial.run))
    assert math.isfinite(quality)
