"""fastnn's side of each case. `bench.timer` measures, and pytest-benchmark keeps the records."""

import math

import pytest

from bench.timer import OURS, is_missing, measure

measured = []


def measured_seconds():
    """pytest-benchmark's clock, which a case moves on by its best time and nothing else."""
    return sum(outcome.seconds for outcome in measured)


@pytest.mark.benchmark(timer=measured_seconds)
@pytest.mark.filterwarnings("ignore::fastnn.CapacityWarning", "ignore::fastnn.CycleWarning")
def test_case(benchmark, case):
    rounds = 0 if benchmark.disabled else None
    try:
        benchmark.pedantic(lambda: measured.append(measure(case, rounds, with_peers=False)[OURS]))
    except Exception as error:
        if not is_missing(error):
            raise
        pytest.skip(str(error))
    outcome = measured[-1]
    assert 0 < outcome.seconds < math.inf
    if outcome.quality is not None:
        benchmark.extra_info[case.quality] = outcome.quality
        assert math.isfinite(outcome.quality)
