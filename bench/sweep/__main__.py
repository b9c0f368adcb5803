"""Time every public call beside its peer, and rank the ratios from the worst to the best.

python -m bench.sweep [--check | --list] [words that a row's name must all contain]

THREADS=1 holds both sides to one thread.
"""

import argparse
import statistics
import sys
import time
import warnings
from timeit import timeit

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from bench.compare import SETTLE
from bench.sweep import calls
from bench.sweep.row import THREADS

SECONDS_PER_SIDE = 0.1
ROUNDS = 5  # a slow call gets fewer


def best_time(call):
    time.sleep(SETTLE)
    first = timeit(call, number=1)
    if first > SECONDS_PER_SIDE:
        return min(first, timeit(call, number=1))
    warm = timeit(call, number=1)
    number = max(1, int(SECONDS_PER_SIDE / ROUNDS / warm))
    rounds = min(ROUNDS, int(SECONDS_PER_SIDE / warm))
    return min([warm, *(timeit(call, number=number) / number for _ in range(rounds))])


def measure(sides):
    return best_time(sides.ours), best_time(sides.peer)


def check(sides):
    answers = sides.ours(), sides.peer()
    if sides.agree is None:
        return "ran"
    return "agree" if sides.agree(*answers) else "DIFFER"


def visit(rows, action):
    """The action's result on each row that has its peer, and the number of rows that raised."""
    results, failures = {}, 0
    for name, build in tqdm(rows.items(), leave=False, disable=None):
        try:
            sides = build()
            with threadpool_limits(THREADS):  # only now are the peer's libraries loaded
                results[name] = action(sides)
        except ModuleNotFoundError as error:
            tqdm.write(f"{name}: skipped ({error})", sys.stderr)
        except Exception as error:
            tqdm.write(f"{name}: FAILED ({error!r})", sys.stderr)
            failures += 1
    return results, failures


def duration(seconds):
    size, unit = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{seconds / size:7.2f} {unit:2}"


def print_ranking(times):
    ratios = {name: peer / ours for name, (ours, peer) in times.items()}
    print(f"{'Ratio':>8} {'fastnn':>10} {'Peer':>10}  Call")
    for name in sorted(ratios, key=ratios.get):
        print(f"{ratios[name]:8.2f}", *map(duration, times[name]), "", name)
    median, slower = statistics.median(ratios.values()), sum(r < 1 for r in ratios.values())
    print(f"{len(ratios)} rows, median ratio {median:.2f}, {slower} under 1")


def main():
    parser = argparse.ArgumentParser("python -m bench.sweep", description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="a row's name must contain them all")
    parser.add_argument("--check", action="store_true", help="run once, and compare the answers")
    parser.add_argument("--list", action="store_true", help="print the rows' names")
    options = parser.parse_args()
    rows = {name: row for name, row in calls().items() if all(w in name for w in options.words)}
    if not rows:
        parser.error("no row's name has all those words")
    if options.list:
        print(*rows, sep="\n")
        return False
    warnings.simplefilter("ignore")  # short fits do not converge
    results, failures = visit(rows, check if options.check else measure)
    if options.check:
        for name, verdict in results.items():
            print(f"{verdict:7}{name}")
    elif results:
        print_ranking(results)
    return failures > 0 or "DIFFER" in results.values()


if __name__ == "__main__":
    sys.exit(main())
