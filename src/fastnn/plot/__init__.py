"""Pictures of the models. Each function draws on `ax`, returns it, and never calls `show`."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("fastnn.plot needs Matplotlib: pip install matplotlib") from error

from .energy import energy_against_temperature, recall
from .feedforward import error_surface, learning_curve, separating_line
from .maps import cluster_borders, hits, labels, map_over_data, u_matrix, unit_values
from .planes import component_planes
from .resonance import templates
from .shares import class_shares, spanning_tree

__all__ = [
    "class_shares",
    "cluster_borders",
    "component_planes",
    "energy_against_temperature",
    "error_surface",
    "hits",
    "labels",
    "learning_curve",
    "map_over_data",
    "recall",
    "separating_line",
    "spanning_tree",
    "templates",
    "u_matrix",
    "unit_values",
]
