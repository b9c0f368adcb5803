"""Checks of quality. Each is a function that yields the rows of a table."""

from bench.checks import (
    constraints,
    energy,
    feedforward,
    problems,
    prototypes,
    supervised_prototypes,
    tables,
)

CHECKS = [
    *feedforward.CHECKS,
    *tables.CHECKS,
    *prototypes.CHECKS,
    *supervised_prototypes.CHECKS,
    *energy.CHECKS,
    *constraints.CHECKS,
    *problems.CHECKS,
]
