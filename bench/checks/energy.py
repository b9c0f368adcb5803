"""The annealer on public problems."""

import time

import fastnn
from bench import datasets

# Records, not proved optima.
BEST_CUTS = {
    "G1": 11624,
    "G11": 564,
    "G22": 13359,
    "G43": 6660,
    "G14": 3064,
    "G55": 10299,
    "G70": 9595,
}


def solve(problem, **limits):
    """The value of the best answer (None if it is not a valid one), and the seconds taken."""
    start = time.perf_counter()
    result = fastnn.anneal(problem, random_state=0, **limits)
    seconds = time.perf_counter() - start
    answer = problem.decode(result.best_state)
    return answer.value if answer.valid else None, f"{seconds:.1f}"


def gset():
    """max-cut, max_time=10. Target: the best known on G1, G11, G22 and G43, 99.8% on the rest."""
    yield "Graph", "Nodes", "Cut found", "Best known", "Share", "Seconds"
    for name, best in BEST_CUTS.items():
        graph = datasets.gset(name)
        cut, seconds = solve(fastnn.problems.MaxCut(graph), max_time=10)
        yield name, f"{graph.shape[0]:,}", f"{cut:,.0f}", f"{best:,}", f"{cut / best:.2%}", seconds


CHECKS = [gset]
