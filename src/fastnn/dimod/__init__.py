"""Samplers for dimod's models, one to a file. They need the `dimod` extra."""

try:
    import dimod  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "fastnn.dimod needs dimod. Install it, or fastnn's `dimod` extra.", name=error.name
    ) from error

from .constrained import ConstrainedSampler
from .polynomial import PolynomialSampler
from .quadratic import SimulatedAnnealingSampler

__all__ = ["ConstrainedSampler", "PolynomialSampler", "SimulatedAnnealingSampler"]
