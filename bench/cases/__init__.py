"""Every benchmark case. To add one, append a `Case` to its family's list."""

from bench.cases import energy, mlp, prototypes, resonance, solvers

CASES = [*mlp.CASES, *solvers.CASES, *prototypes.CASES, *energy.CASES, *resonance.CASES]
