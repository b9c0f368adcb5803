"""Fail if one build of fastnn is really slower than another.

Both builds run the cases of this folder, so the base's own benchmarks play no part. Noise only adds
time, so each is judged by its best, and a case that looks slower gets more turns to clear itself.
"""

import argparse
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.selection import CASES_HELP, select
from bench.timer import is_missing, measure

TOLERANCE = 1.15
TURNS = 8
ROUNDS_PER_TURN = 2


def time_build(folder, is_base, tag, words, names):
    """The seconds of each case (of `names`, unless it is None) on the fastnn in that folder."""
    sys.path.insert(0, str(folder))
    import fastnn

    if not Path(fastnn.__file__).is_relative_to(folder):
        raise RuntimeError(f"fastnn came from {fastnn.__file__}, not from {folder}")
    warnings.simplefilter("ignore")  # short fits do not converge
    seconds = {}
    for case in select(tag, words, older_fastnn=is_base):
        if names is None or case.name in names:
            try:
                (ours,) = measure(case, ROUNDS_PER_TURN, with_peers=False).values()
                seconds[case.name] = ours.seconds
            except Exception as error:  # the base may lack a model or a parameter
                if not is_base and not is_missing(error):
                    raise
                print(f"{case.name}: skipped on {folder} ({error!r})", file=sys.stderr)
    return seconds


def in_new_process(function, *arguments):
    """A process can import only one fastnn."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def compare(base, tree, tag, words):
    """The tree's best time over the base's, for each case that both can run."""
    before, after, suspects = {}, {}, None
    sides = [(base, True, before), (tree, False, after)]
    for turn in range(TURNS):
        sides.reverse()
        for folder, is_base, best in sides:
            times = in_new_process(time_build, folder, is_base, tag, words, suspects)
            for name, seconds in times.items():
                best[name] = min(seconds, best.get(name, seconds))
        ratios = {name: after[name] / before[name] for name in after if name in before}
        # One turn is too few to clear a case: the base may have been the unlucky one.
        suspects = [name for name, ratio in ratios.items() if ratio > TOLERANCE or not turn]
        if not suspects:
            break
    return ratios


def main():
    parser = argparse.ArgumentParser("python -m bench.check", description=__doc__)
    parser.add_argument("base", type=Path, help="a folder that holds an installed fastnn")
    parser.add_argument("tree", type=Path, help="one that holds the fastnn to judge")
    parser.add_argument("words", nargs="*", help=f"{CASES_HELP} (default: CASES)")
    parser.add_argument("--tag", default="check", help="the set: check, bench or sweep")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # threads add most of the noise
    ratios = compare(options.base.resolve(), options.tree.resolve(), options.tag, options.words)
    if not ratios:
        return f"No case tagged {options.tag!r} has such a name and runs on both builds."
    for name, ratio in ratios.items():
        print(f"{ratio:5.2f}  {name}{'  SLOWER' if ratio > TOLERANCE else ''}")
    slower = sum(ratio > TOLERANCE for ratio in ratios.values())
    return f"{slower} cases take over {TOLERANCE} times as long as before." if slower else 0


if __name__ == "__main__":
    sys.exit(main())
