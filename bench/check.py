"""Fail if one build of fastnn is really slower than another.

python -m bench.check BASE_FOLDER TREE_FOLDER [text that a case's name must contain ...]

Each folder holds an installed fastnn. Noise only adds time, so each side is judged by its best,
and a case that looks slower gets more turns in which to clear itself.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 1.15
TURNS = 8
# Two or more for each group of kernels.
CASES = [
    "MLP 21-16-3, per row",
    "MLP 64-100-10",
    "LM step",
    "Online SOM, 20x20, 16",
    "Best-match search, 20x20, 16",
    "LVQ1, 200",
    "Annealing, sparse real, 2,000 spins, 64",
    "Hopfield",
    "RBM 784x256, batch 10",
    "ART1",
    "FuzzyART",
]


def best_times(folder, names):
    """One run of the pytest-benchmark cases, on one thread, since threads add most of the noise."""
    environment = {**os.environ, "PYTHONPATH": folder, "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        options = [f"--benchmark-json={report}", "--benchmark-max-time=0.3", "--benchmark-quiet"]
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "bench", *options],
            env={**environment, "FASTNN_CASES": json.dumps(names)},
            capture_output=True,
            text=True,
        )
        if run.returncode:
            sys.exit(f"The cases failed on {folder}:\n{run.stdout}{run.stderr}")
        cases = json.loads(report.read_text())["benchmarks"]
    return {case["extra_info"]["name"]: case["stats"]["min"] for case in cases}


def main(base, tree, *wanted):
    best, suspects = {base: {}, tree: {}}, list(wanted) or CASES
    for turn in range(TURNS):
        for folder in (base, tree) if turn % 2 else (tree, base):
            for name, seconds in best_times(folder, suspects).items():
                best[folder][name] = min(seconds, best[folder].get(name, seconds))
        ratios = {name: best[tree][name] / seconds for name, seconds in best[base].items()}
        slower = [name for name, ratio in ratios.items() if ratio > TOLERANCE]
        if turn:  # one turn is too few to clear a case: the base may have been the unlucky one
            suspects = slower
        if not suspects:
            break
    for name, ratio in ratios.items():
        print(f"{ratio:5.2f}  {name}{'  SLOWER' if name in slower else ''}")
    return f"{len(slower)} cases take over {TOLERANCE} times as long as before." if slower else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
