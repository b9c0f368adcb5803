"""Time fastnn beside its peers. Only the tables go to standard output."""

import argparse
import sys
import warnings
from contextlib import redirect_stdout

from tqdm import tqdm

import fastnn
from bench import report
from bench.selection import CASES_HELP, select
from bench.timer import is_missing, measure


def run_all(cases, rounds):
    """The results of the cases that could run, and the number that raised or disagreed."""
    results, failures = [], 0
    for case in tqdm(cases, leave=False, disable=None):
        try:
            outcomes = measure(case, rounds)
        except Exception as error:
            skipped = is_missing(error)
            tqdm.write(f"{case.name}: {'skipped' if skipped else 'FAILED'} ({error!r})")
            failures += not skipped
        else:
            results.append((case, outcomes))
            if any(outcome.agrees is False for outcome in outcomes.values()):
                tqdm.write(f"{case.name}: the results DIFFER")
                failures += 1
    return results, failures


def main():
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("words", nargs="*", help=f"{CASES_HELP} (default: CASES)")
    parser.add_argument("--tag", default="bench", help="the set: bench, sweep or check")
    parser.add_argument("--rounds", type=int, help="the most timed turns for a contestant")
    parser.add_argument("--worst-first", action="store_true", help="sort the cases by ratio")
    parser.add_argument("--once", action="store_true", help="run once, and show only the quality")
    parser.add_argument("--list", action="store_true", help="print the cases' names")
    options = parser.parse_args()
    cases = select(options.tag, options.words)
    if not cases:
        parser.error(f"no case tagged {options.tag!r} has such a name")
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return False
    warnings.simplefilter("ignore")  # short fits do not converge
    with redirect_stdout(sys.stderr):
        fastnn.show_config()
        results, failures = run_all(cases, 0 if options.once else options.rounds)
    if options.once:
        rows = (
            (case.name, ", ".join(outcomes), report.quality(case, list(outcomes.values())))
            for case, outcomes in results
        )
        print(report.table(("Case", "Ran", "Quality"), rows))
    else:
        if options.worst_first:
            results.sort(key=lambda result: report.ratio(result[1]) or 0)
        makers = report.case_table, report.family_table, report.error_table
        print(*filter(None, (make(results) for make in makers)), sep="\n\n")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
