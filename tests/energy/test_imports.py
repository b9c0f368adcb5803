"""Annealing does without scikit-learn, which takes longer to import than most runs take."""

import os
import subprocess
import sys

PROGRAM = """
import sys
import numpy as np
from scipy import sparse
from fastnn import QUBO, Ising, anneal, problems

J = np.triu(np.ones((40, 40)), 1)
anneal(QUBO(J.tolist()), n_sweeps=5)
anneal(problems.MaxCut(J + J.T), n_sweeps=5, random_state=np.random.RandomState(0))
for form in sparse.csr_array, sparse.csc_array, sparse.coo_array, sparse.lil_array:
    for dtype in float, int, bool:
        anneal(Ising(1, form(J.astype(dtype))), n_sweeps=5, random_state=0)
assert "sklearn" not in sys.modules
"""


def test_annealing_does_not_import_scikit_learn():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, env=environment)
