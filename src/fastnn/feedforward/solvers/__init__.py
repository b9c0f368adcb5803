"""The learning rules of multilayer networks. To add one, subclass `WholeBatch` and list it here."""

from .base import Solver
from .lbfgs import LBFGS
from .local import Rprop
from .stochastic import SGD, Adam

SOLVERS: dict[str, type[Solver]] = {
    "sgd": SGD,
    "adam": Adam,
    "lbfgs": LBFGS,
    "rprop": Rprop,
}
