"""The one timer. Noise only adds time, so contestants take turns and each is judged by its best."""

import math
import sys
import time
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from bench.case import Case, Trial, UnavailableError

OURS = "fastnn"
SETTLE = 0.15  # thread pools spin for a while after a call, which would slow the next contestant
SECONDS_PER_TURN = 0.05  # a quicker call is repeated, so that the clock's own cost does not count
SECONDS_PER_CONTESTANT = 4  # a slow one gets fewer turns,
FEWEST_TURNS = 2  # but no fewer than this


@dataclass
class Outcome:
    seconds: float
    quality: float | None
    agrees: bool | None  # with fastnn's result; None if they are not compared


def is_missing(error: Exception) -> bool:
    """Whether a peer or a data set is absent. That is skipped, and any other error is a failure."""
    if isinstance(error, ModuleNotFoundError):
        return not (error.name or "").startswith(("fastnn", "bench"))
    return isinstance(error, UnavailableError)


def timed(trial: Trial, calls: int = 1):
    """The last result of some calls, and the seconds that one takes."""
    run, start = trial.run, time.perf_counter()
    for _ in range(calls):
        result = run()
    seconds = (time.perf_counter() - start) / calls
    return result, trial.seconds(result) if trial.seconds else seconds


def best_of_turn(trial: Trial) -> float:
    """The best time per call, over batches of 1, 2, 4... calls until the turn is over."""
    end, best, calls = time.perf_counter() + SECONDS_PER_TURN, math.inf, 1
    while calls == 1 or time.perf_counter() < end:
        best, calls = min(best, timed(trial, calls)[1]), 2 * calls
    return best


def set_up(case: Case, with_peers: bool) -> dict[str, Trial]:
    data = case.data()
    trials = {OURS: case.ours(*data)}
    for name, peer in case.peers.items() if with_peers else ():
        try:
            trials[name] = peer(*data)
        except Exception as error:
            if not is_missing(error):
                raise
            print(f"{case.name}: skipping {name} ({error})", file=sys.stderr)
    return trials


def measure(case: Case, rounds: int | None = None, with_peers: bool = True) -> dict[str, Outcome]:
    """Each contestant's outcome, fastnn's first, from at most `rounds` turns.

    The first run gives the quality, and lets a peer compile. Its time counts if no turns follow.
    """
    rounds = case.rounds if rounds is None else min(rounds, case.rounds)
    trials, results, outcomes = set_up(case, with_peers), {}, {}
    with threadpool_limits(case.threads):  # only now are the peers' libraries loaded
        for name, trial in trials.items():
            time.sleep(0 if case.rounds else SETTLE)
            results[name], seconds = timed(trial)
            outcomes[name] = Outcome(
                math.inf if rounds else seconds,
                float(trial.quality(results[name])) if trial.quality else None,
                bool(trial.agree(results[OURS], results[name])) if trial.agree else None,
            )
        spent = dict.fromkeys(trials, 0.0)
        for turn in range(rounds):
            for name, trial in trials.items():
                if turn < FEWEST_TURNS or spent[name] < SECONDS_PER_CONTESTANT:
                    time.sleep(SETTLE)
                    seconds = best_of_turn(trial)
                    spent[name] += seconds
                    outcomes[name].seconds = min(outcomes[name].seconds, seconds)
    return outcomes
