"""How good the models are on public problems with published answers.

python -m bench.quality [words, as in CASES]
"""

import sys
import warnings

from sklearn.exceptions import ConvergenceWarning

from bench.checks import CHECKS
from bench.report import table
from bench.selection import wanted
from bench.timer import is_missing


def main(words):
    warnings.simplefilter("ignore", ConvergenceWarning)
    checks = [check for check in CHECKS if wanted(check.__name__, words)]
    for check in checks:
        print(f"\n{check.__name__}: {check.__doc__}\n", flush=True)
        try:
            header, *rows = check()
            print(table(header, rows))
        except Exception as error:
            if not is_missing(error):
                raise
            print(f"skipped ({error})")
    return 0 if checks else "No check has such a name."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
