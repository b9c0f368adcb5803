"""fastnn's side of every case, for pytest-benchmark: `pytest bench`."""

import json
import math
import os

import pytest

from bench.case import UnavailableError
from bench.cases import CASES

# bench.check lists the texts, one of which a case's name must contain.
WANTED = json.loads(os.environ.get("FASTNN_CASES", '[""]'))
CHOSEN = [case for case in CASES if any(text in case.name for text in WANTED)]


@pytest.mark.parametrize("case", CHOSEN, ids=lambda case: case.name)
def test_case(benchmark, case):
    try:
        trial = case.ours(*case.data())
    except UnavailableError as error:
        pytest.skip(str(error))
    benchmark.extra_info["name"] = case.name
    quality = benchmark.extra_info[case.quality] = trial.quality(benchmark(trial.run))
    assert math.isfinite(quality)
