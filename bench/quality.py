"""How good the models are on public problems with published answers.

python -m bench.quality [text that a check's name must contain ...]
"""

import sys
import warnings

from sklearn.exceptions import ConvergenceWarning

from bench.case import UnavailableError
from bench.checks import CHECKS


def main(wanted):
    warnings.simplefilter("ignore", ConvergenceWarning)
    for check in CHECKS:
        if not wanted or any(text in check.__name__ for text in wanted):
            print(f"\n{check.__name__}: {check.__doc__}\n")
            try:
                for cells in check():
                    print("|", " | ".join(cells), "|", flush=True)
            except (ImportError, UnavailableError) as error:
                print(f"skipped ({error})")


if __name__ == "__main__":
    main(sys.argv[1:])
