"""Checks of quality. Each is a function that yields the rows of a table."""

from bench.checks import energy, feedforward, prototypes

CHECKS = [*feedforward.CHECKS, *prototypes.CHECKS, *energy.CHECKS]
