"""Split a random graph's nodes in two, so that as many edges as possible join the sides."""

import numpy as np
from scipy import sparse

from fastnn import anneal
from fastnn.problems import MaxCut

edges = sparse.csr_array(np.triu(np.random.default_rng(0).random((500, 500)) < 0.02, 1))
problem = MaxCut(edges)
print(f"500 nodes and {edges.nnz} edges, of which a random split cuts about {edges.nnz // 2}")

for n_sweeps in 10, 100, 1000:
    result = anneal(problem, n_sweeps=n_sweeps, random_state=0)
    answer = problem.decode(result.best_state)
    print(
        f"{n_sweeps:>4} sweeps: best cut {answer.value:.0f}, mean {-result.energies.mean():.1f}, "
        f"{answer.solution.sum()} nodes on one side"
    )
