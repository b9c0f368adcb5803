"""The learning rules of multilayer networks. To add one, subclass `WholeBatch` and list it here."""

from .base import Solver
from .lbfgs import LBFGS
from .local import DeltaBarDelta, Quickprop, Rprop, SilvaAlmeida, SuperSAB
from .perturbation import Perturbation
from .second_order import BayesianLM, LevenbergMarquardt, Newton, PseudoNewton
from .stochastic import SGD, Adam

SOLVERS: dict[str, type[Solver]] = {
    "sgd": SGD,
    "adam": Adam,
    "lbfgs": LBFGS,
    "rprop": Rprop,
    "silva_almeida": SilvaAlmeida,
    "delta_bar_delta": DeltaBarDelta,
    "supersab": SuperSAB,
    "quickprop": Quickprop,
    "newton": Newton,
    "pseudo_newton": PseudoNewton,
    "lm": LevenbergMarquardt,
    "perturbation": Perturbation,
}


def solver_for(name: str, alpha: float | str) -> type[Solver]:
    if alpha == "auto" and name != "lm":
        raise ValueError(f"alpha='auto' needs solver='lm', not {name!r}.")
    return BayesianLM if alpha == "auto" else SOLVERS[name]
