"""Classical problems as energies for `anneal`, each with a decoder for its states."""

from .answer import Answer
from .assignment import QuadraticAssignment
from .max_cut import MaxCut
from .tour import TravellingSalesman

__all__ = ["Answer", "MaxCut", "QuadraticAssignment", "TravellingSalesman"]
