"""Run fastnn and its peers side by side, and print a table of ratios.

python -m bench.compare [text that a case's name must contain ...]
"""

import os
import sys
import time
import warnings

from sklearn.exceptions import ConvergenceWarning

import fastnn
from bench.case import UnavailableError
from bench.cases import CASES

ROUNDS = int(os.environ.get("ROUNDS", "7"))
SECONDS_PER_CONTESTANT = 4  # a slow one gets fewer rounds, but never under two
SETTLE = 0.15  # thread pools spin for a while after a call, which would slow the next contestant


def measure(case):
    """Each contestant's best time and its quality. They take turns, so noise falls on all."""
    data = case.data()
    trials = {"fastnn": case.ours(*data)}
    for name, peer in case.peers.items():
        try:
            trials[name] = peer(*data)
        except (ImportError, UnavailableError) as error:
            print(f"{case.name}: skipping {name} ({error})", file=sys.stderr)
    quality = {name: trial.quality(trial.run()) for name, trial in trials.items()}  # and warm up
    times = {name: [] for name in trials}
    for turn in range(ROUNDS):
        for name, trial in trials.items():
            if turn < 2 or sum(times[name]) < SECONDS_PER_CONTESTANT:
                time.sleep(SETTLE)
                start = time.perf_counter()
                result = trial.run()
                times[name].append(trial.seconds(result) or time.perf_counter() - start)
    return {name: (min(times[name]), quality[name]) for name in trials}


def rate(case, seconds):
    value = case.work / seconds
    size, prefix = next(
        (pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= pair[0]), (1, "")
    )
    return f"{value / size:.3g}{prefix}"


def table_row(case):
    results = measure(case)
    seconds, quality = results.pop("fastnn")
    cells = [case.name, f"{rate(case, seconds)} {case.unit}/s"]
    if not results:
        return [*cells, "none ran", "", f"{case.target:g}", f"{case.quality} {quality:.4g}"]
    peer = min(results, key=results.get)
    peer_seconds, peer_quality = results[peer]
    ratio = peer_seconds / seconds
    return [
        *cells,
        f"{peer} {rate(case, peer_seconds)}",
        f"{ratio:.2f}" + (" (short)" if ratio < case.target else ""),
        f"{case.target:g}",
        f"{case.quality} {quality:.4g} / {peer_quality:.4g}",
    ]


def main(wanted):
    warnings.simplefilter("ignore", ConvergenceWarning)
    fastnn.show_config()
    print("\n| Case | fastnn | Fastest peer | Ratio | Target | Quality: fastnn / peer |")
    print("|---|---|---|---|---|---|")
    for case in CASES:
        if not wanted or any(text in case.name for text in wanted):
            try:
                print("|", " | ".join(table_row(case)), "|", flush=True)
            except UnavailableError as error:
                print(f"{case.name}: skipped ({error})", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
