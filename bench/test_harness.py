"""The selection, the timer and the tables, on contestants whose times are given."""

import pytest

from bench import report, timer
from bench.case import Case, Trial
from bench.selection import select, wanted


def taking(*seconds, error=0.5):
    """A contestant whose own clock shows these times, one per run."""
    return lambda: Trial(iter(seconds).__next__, lambda _: error, lambda shown: shown)


@pytest.fixture(autouse=True)
def one_call_per_turn(monkeypatch):
    monkeypatch.setattr(timer, "SETTLE", 0)
    monkeypatch.setattr(timer, "SECONDS_PER_TURN", 0)


@pytest.mark.parametrize(
    ("text", "picked"), [("", True), ("784 som", True), ("SOM LVQ", False), ("LVQ or SOM", True)]
)
def test_words_pick_a_name(monkeypatch, text, picked):
    monkeypatch.setenv("CASES", text)
    assert wanted("Online SOM, 784 features") is picked


@pytest.mark.parametrize("tag", ["bench", "sweep", "check"])
def test_each_set_has_cases_with_distinct_names(monkeypatch, tag):
    monkeypatch.delenv("CASES", raising=False)
    names = [case.name for case in select(tag)]
    assert len(set(names)) == len(names) > 0


def test_the_best_turn_counts_and_the_first_run_does_not():
    case = Case("Fit", tuple, taking(0.1, 0.4, 0.2, 0.3), rounds=3)
    assert timer.measure(case)[timer.OURS].seconds == 0.2


def test_whole_fits_run_once_and_are_summarised():
    peers = [{"slow": taking(99), "quick": taking(seconds, error=0.7)} for seconds in (1, 4, 18)]
    cases = [Case("Fit, big", tuple, taking(2), each, quality="error", rounds=0) for each in peers]
    results = [(case, timer.measure(case)) for case in cases]
    assert "| Fit, big | 2 s | quick 4 s | 2.00 |  | error 0.5 / 0.7 |" in report.case_table(
        results
    )
    assert "| Fit | 3 | 0.50 | 2.00 | 9.00 | 1 | quick |" in report.family_table(results)
