"""The classical neural networks, on compiled kernels and with scikit-learn's interface."""

# Names are loaded on first use, so that importing fastnn costs nothing and imports nothing.
from importlib import import_module

TYPE_CHECKING = False  # importing typing would be most of the cost of importing fastnn
if TYPE_CHECKING:
    from . import problems as problems
    from ._core.config import get_include as get_include
    from ._core.config import show_config as show_config
    from ._core.portable import LoadError as LoadError
    from .energy.annealing import AnnealResult as AnnealResult
    from .energy.annealing import anneal as anneal
    from .energy.boltzmann import BoltzmannMachine as BoltzmannMachine
    from .energy.continuous import ContinuousHopfield as ContinuousHopfield
    from .energy.hopfield import CapacityWarning as CapacityWarning
    from .energy.hopfield import CycleWarning as CycleWarning
    from .energy.hopfield import Hopfield as Hopfield
    from .energy.polynomial import Polynomial as Polynomial
    from .energy.quadratic import QUBO as QUBO
    from .energy.quadratic import Ising as Ising
    from .energy.rbm import RBM as RBM
    from .export.files import load as load
    from .export.files import save as save
    from .export.onnx import to_onnx as to_onnx
    from .feedforward.mlp import MLPClassifier as MLPClassifier
    from .feedforward.mlp import MLPRegressor as MLPRegressor
    from .feedforward.modular import ModularClassifier as ModularClassifier
    from .feedforward.modular import ModularRegressor as ModularRegressor
    from .feedforward.neuron import Neuron as Neuron
    from .feedforward.perceptron import Adaline as Adaline
    from .feedforward.perceptron import Perceptron as Perceptron
    from .feedforward.separability import is_linearly_separable as is_linearly_separable
    from .feedforward.tabular.estimators import TabularClassifier as TabularClassifier
    from .feedforward.tabular.estimators import TabularRegressor as TabularRegressor
    from .feedforward.topology import grow as grow
    from .feedforward.topology import prune as prune
    from .prototypes.competitive import CompetitiveLearning as CompetitiveLearning
    from .prototypes.counter_propagation import (
        CounterPropagationClassifier as CounterPropagationClassifier,
    )
    from .prototypes.counter_propagation import (
        CounterPropagationRegressor as CounterPropagationRegressor,
    )
    from .prototypes.hierarchical import HierarchicalSOM as HierarchicalSOM
    from .prototypes.lvq import LVQ as LVQ
    from .prototypes.rbf import RBFClassifier as RBFClassifier
    from .prototypes.rbf import RBFRegressor as RBFRegressor
    from .prototypes.som import SOM as SOM
    from .resonance.art1 import ART1 as ART1
    from .resonance.base import find_vigilance as find_vigilance
    from .resonance.fuzzy import ARTMAP as ARTMAP
    from .resonance.fuzzy import FuzzyART as FuzzyART

__version__ = "0.1.0"

_NAMES_BY_MODULE = {
    "._core.config": ["get_include", "show_config"],
    ".feedforward.mlp": ["MLPClassifier", "MLPRegressor"],
    ".feedforward.tabular.estimators": ["TabularClassifier", "TabularRegressor"],
    ".feedforward.neuron": ["Neuron"],
    ".feedforward.perceptron": ["Adaline", "Perceptron"],
    ".feedforward.separability": ["is_linearly_separable"],
    ".feedforward.topology": ["grow", "prune"],
    ".feedforward.modular": ["ModularClassifier", "ModularRegressor"],
    ".prototypes.competitive": ["CompetitiveLearning"],
    ".prototypes.counter_propagation": [
        "CounterPropagationClassifier",
        "CounterPropagationRegressor",
    ],
    ".prototypes.hierarchical": ["HierarchicalSOM"],
    ".prototypes.lvq": ["LVQ"],
    ".prototypes.rbf": ["RBFClassifier", "RBFRegressor"],
    ".prototypes.som": ["SOM"],
    ".energy.annealing": ["AnnealResult", "anneal"],
    ".energy.boltzmann": ["BoltzmannMachine"],
    ".energy.hopfield": ["CapacityWarning", "CycleWarning", "Hopfield"],
    ".energy.polynomial": ["Polynomial"],
    ".energy.quadratic": ["QUBO", "Ising"],
    ".energy.rbm": ["RBM"],
    ".energy.continuous": ["ContinuousHopfield"],
    ".resonance.art1": ["ART1"],
    ".resonance.base": ["find_vigilance"],
    ".resonance.fuzzy": ["ARTMAP", "FuzzyART"],
    ".export.files": ["load", "save"],
    ".export.onnx": ["to_onnx"],
    "._core.portable": ["LoadError"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}
_SUBMODULES = ["problems"]

__all__ = sorted([*_MODULE_OF, *_SUBMODULES])


def __getattr__(name: str) -> object:
    if name == "_C_API":  # for include/fastnn.h
        return import_module(".export._kernels.api", __name__).capsule
    if name in (*_SUBMODULES, "plot"):  # plot needs an extra, so `import *` leaves it out
        return import_module(f".{name}", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'fastnn' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_MODULE_OF[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
