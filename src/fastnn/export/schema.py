"""What each part of a saved model holds, and how the parts must agree.

The record and field names here are the file format. To change one, raise `FORMAT` in `state` and
migrate the old states there.
"""

import math
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._core import params
from .._core.params import BOOLEAN, FRACTION, NONE, POSITIVE, Rule, instance_of, integer, one_of
from .._core.scaling import Moments
from .._core.training import Plateau
from .._kernels.network import Network
from ..energy.hopfield import Memory
from ..energy.rbm import Machine
from ..feedforward.model import History, Model
from ..feedforward.modular import Committee
from ..prototypes.competitive import Competition
from ..prototypes.counter_propagation import TaughtMap
from ..prototypes.course import Course
from ..prototypes.grid import Grid
from ..prototypes.hierarchical import Tree
from ..prototypes.layer import Prototypes
from ..prototypes.lvq import LabelledCodebook
from ..prototypes.maps import Map
from ..prototypes.radial import RadialNetwork
from ..resonance.art1 import BitTemplates
from ..resonance.fuzzy import Boxes


def array(dtypes: str, ndim: int) -> Rule:
    """Of finite values, in one of these NumPy type codes."""
    names = [np.dtype(code) for code in dtypes]
    return Rule(
        lambda v: (
            isinstance(v, np.ndarray)
            and v.dtype in names
            and v.ndim == ndim
            and (v.dtype.kind != "f" or np.isfinite(v).all())
        ),
        f"a finite {ndim}-dimensional array of {' or '.join(map(str, names))}",
    )


VECTOR, MATRIX, DOUBLES = array("fd", 1), array("fd", 2), array("d", 1)
WHOLE = integer(0, 2**64 - 1)
REAL = instance_of((float, int, np.floating), "a number")
TEXT = instance_of(str, "text")
SHAPE = params.sequence_of(params.COUNT)
LIST = instance_of(list, "a list")

# What solvers keep besides their vectors. A damping that is not positive would never grow.
SCALARS = {
    **dict.fromkeys(["mu", "alpha", "slowdown"], POSITIVE),
    "beta_powers": Rule(lambda v: DOUBLES.accepts(v) and len(v) == 2, "two numbers"),
}


def record(kind: type) -> Rule:
    return instance_of(kind, f"a {kind.__name__}")


def same(*values: Any) -> bool:
    """None stands for a part that is absent."""
    return len({value for value in values if value is not None}) <= 1


def length(values: Any) -> int | None:
    return None if values is None else len(values)


class Record(NamedTuple):
    kind: type
    fields: Mapping[str, Rule]
    agrees: Callable[..., object] = lambda **fields: True
    parts: Callable[[Any], Mapping[str, Any]] = vars
    build: Callable[..., Any] | None = None


def _network_parts(network: Network) -> dict[str, Any]:
    parts = {
        name: getattr(network, name) for name in RECORDS["network"].fields if hasattr(network, name)
    }
    kept = None if network.mask is None else network.compact(network.mask) > 0
    return {**parts, "weights": network.compact(network.params), "kept": kept}


def _network(sizes: Any, activations: Any, steepness: float, loss: str, **arrays: Any) -> Network:
    network = Network(sizes, activations, steepness, loss, arrays["weights"].dtype)
    network.__setstate__([arrays[name] for name in ("weights", "shift", "scale", "kept")])
    return network


def _feedforward(**fields: Any) -> Model:
    model = object.__new__(Model)
    model.__setstate__(fields)
    return model


def _feedforward_agrees(network: Network, vectors: Any, **f: Any) -> bool:
    inputs, targets = (f[name] and f[name].mean for name in ("input_moments", "target_moments"))
    return (
        same(network.sizes[0], length(inputs))
        and same(network.sizes[-1], *map(length, (targets, f["target_shift"], f["target_scale"])))
        and (f["target_shift"] is None) == (f["target_scale"] is None)
        and all(np.shape(vector) == (network.n_weights,) for vector in vectors.values())
        and all(SCALARS.get(name, REAL).accepts(value) for name, value in f["scalars"].items())
    )


def _tree_agrees(paths: Any, maps: Any) -> bool:
    models = [som._model for som in maps]
    units = {path: len(model.prototypes) for path, model in zip(paths, models, strict=True)}
    return (
        len(units) == len(paths)
        and paths[0] == ()
        and all(0 <= path[-1] < units[path[:-1]] for path in paths[1:])
        and same(*(model.prototypes.weights.shape[1] for model in models))
    )


PROTOTYPES = {"prototypes": record(Prototypes)}
COURSE = {"course": record(Course)}
MAP = {**PROTOTYPES, "grid": record(Grid), **COURSE}

RECORDS = {
    "moments": Record(
        Moments,
        {"mean": DOUBLES, "variance": DOUBLES, "weight": POSITIVE},
        lambda mean, variance, **_: len(mean) == len(variance),
    ),
    "plateau": Record(Plateau, {"best": REAL, "epochs": WHOLE}),
    "history": Record(
        History, dict.fromkeys(["loss", "validation_loss", "validation_score"], LIST)
    ),
    "network": Record(
        Network,
        {
            "sizes": SHAPE,
            "activations": params.sequence_of(TEXT),
            "steepness": POSITIVE,
            "loss": TEXT,
            **dict.fromkeys(["weights", "shift", "scale"], VECTOR),
            "kept": NONE | array("?", 1),
        },
        lambda sizes, weights, shift, scale, kept, **_: (
            same(sum((a + 1) * b for a, b in pairwise(sizes)), len(weights), length(kept))
            and same(sizes[0], len(shift), len(scale))
        ),
        _network_parts,
        _network,
    ),
    "feedforward": Record(
        Model,
        {
            "network": record(Network),
            **dict.fromkeys(["input_moments", "target_moments"], NONE | record(Moments)),
            **dict.fromkeys(["target_shift", "target_scale"], NONE | DOUBLES),
            **dict.fromkeys(["seed", "epochs", "rows_trained", "rows_weighed"], WHOLE),
            "mean_weight": POSITIVE,
            "solver": TEXT,
            **dict.fromkeys(["vectors", "scalars"], params.DICT),
            **dict.fromkeys(["loss_plateau", "validation_plateau"], record(Plateau)),
            "history": record(History),
        },
        _feedforward_agrees,
        Model.__getstate__,
        _feedforward,
    ),
    "prototypes": Record(
        Prototypes,
        {
            "weights": MATRIX,
            "metric": one_of("euclidean", "manhattan", "cosine"),
            "feature_weights": NONE | DOUBLES,
        },
        lambda weights, feature_weights, **_: (
            weights.size
            and same(weights.shape[1], length(feature_weights))
            and (feature_weights is None or feature_weights.min() >= 0)
        ),
    ),
    "grid": Record(Grid, {"shape": SHAPE, "hexagonal": BOOLEAN, "toroidal": BOOLEAN}),
    "course": Record(
        Course,
        {
            **dict.fromkeys(["seed", "steps", "epochs", "rows_weighed"], WHOLE),
            "n_steps": integer(1, 2**200),
            "mean_weight": POSITIVE,
        },
    ),
    "map": Record(Map, MAP),
    "taught_map": Record(TaughtMap, {**MAP, "outputs": MATRIX}),
    "tree": Record(
        Tree, {"paths": params.sequence_of(params.sequence_of(WHOLE)), "maps": LIST}, _tree_agrees
    ),
    "competition": Record(
        Competition,
        {**PROTOTYPES, "shares": VECTOR, **COURSE},
        lambda prototypes, shares, **_: len(prototypes) == len(shares),
    ),
    "labelled_codebook": Record(
        LabelledCodebook,
        {**PROTOTYPES, "bounds": array("p", 1), "rates": DOUBLES, **COURSE},
        lambda prototypes, bounds, rates, **_: (
            bounds[0] == 0
            and same(bounds[-1], len(rates), len(prototypes))
            and np.diff(bounds).min() >= 0
        ),
    ),
    "radial_network": Record(
        RadialNetwork,
        {
            **PROTOTYPES,
            "widths": DOUBLES,
            "normalized": BOOLEAN,
            "coef": MATRIX,
            "intercept": VECTOR,
        },
        lambda prototypes, widths, coef, intercept, **_: (
            coef.shape == (len(prototypes), len(intercept))
            and len(widths) == len(prototypes)
            and widths.min() > 0
        ),
    ),
    "committee": Record(
        Committee,
        {**PROTOTYPES, "experts": LIST},
        lambda prototypes, experts: same(
            prototypes.weights.shape[1], *(expert._model.network.sizes[0] for expert in experts)
        ),
    ),
    "memory": Record(
        Memory,
        {
            "weights": array("d", 2),
            "thresholds": DOUBLES,
            "patterns": array("b", 2),
            "rule": one_of("hebb", "storkey", "projection", "given"),
            "low": integer(-1, 0),
            "seed": WHOLE,
        },
        lambda patterns, **_: (np.abs(patterns) == 1).all(),
    ),
    "machine": Record(
        Machine,
        {
            "weights": MATRIX,
            "visible_biases": VECTOR,
            "chains": MATRIX,
            **dict.fromkeys(["seed", "draws", "calls"], WHOLE),
            "limits": NONE | array("d", 2),
        },
        lambda weights, visible_biases, chains, limits, **_: (
            same(weights.dtype, visible_biases.dtype, chains.dtype)
            and weights.size
            and (limits is None or limits.shape == (2, len(visible_biases)))
        ),
    ),
    "bit_templates": Record(
        BitTemplates,
        {"templates": array("Q", 2), "n_features": params.COUNT, "vigilance": FRACTION},
        lambda templates, n_features, **_: (
            templates.shape[1] == math.ceil(n_features / 64)
            and not (n_features % 64 and (templates[:, -1] >> np.uint64(n_features % 64)).any())
        ),
    ),
    "boxes": Record(
        Boxes,
        {
            "templates": MATRIX,
            **dict.fromkeys(["low", "high"], VECTOR),
            **dict.fromkeys(["vigilance", "rate"], FRACTION),
            "choice": POSITIVE,
            "classes": NONE | array("i", 1),
        },
        lambda templates, low, high, classes, **_: (
            same(templates.shape[1], 2 * len(low), 2 * len(high))
            and same(len(templates), length(classes))
            and same(templates.dtype, low.dtype, high.dtype)
        ),
    ),
}


def _width(model: Any) -> int:
    return int(model.prototypes.weights.shape[1])


def _units_fit(n_units: int, n_classes: int) -> bool:
    return n_units == n_classes or (n_units, n_classes) == (1, 2)


class Learnt(NamedTuple):
    """Who has this kind of `_model`, its number of features, and whether it suits n classes."""

    estimators: str
    n_features: Callable[[Any], int] = _width
    suits: Callable[[Any, int], object] = lambda model, n_classes: False


LEARNT: dict[type, Learnt] = {
    Model: Learnt(
        "MLPClassifier MLPRegressor Perceptron Adaline",
        lambda model: model.network.sizes[0],
        lambda model, n: _units_fit(model.network.sizes[-1], n),
    ),
    Map: Learnt("SOM"),
    TaughtMap: Learnt(
        "CounterPropagationClassifier CounterPropagationRegressor",
        suits=lambda model, n: model.outputs.shape[1] == n,
    ),
    Tree: Learnt("HierarchicalSOM", lambda model: _width(model.maps[0]._model)),
    Competition: Learnt("CompetitiveLearning"),
    LabelledCodebook: Learnt("LVQ", suits=lambda model, n: len(model.bounds) == n + 1),
    RadialNetwork: Learnt(
        "RBFClassifier RBFRegressor", suits=lambda model, n: _units_fit(len(model.intercept), n)
    ),
    Committee: Learnt(
        "ModularClassifier ModularRegressor",
        suits=lambda model, n: all(
            0 <= e.classes_.min() <= e.classes_.max() < n for e in model.experts
        ),
    ),
    Memory: Learnt("Hopfield", lambda model: len(model.thresholds)),
    Machine: Learnt("RBM", lambda model: len(model.visible_biases)),
    BitTemplates: Learnt("ART1", lambda model: model.n_features),
    Boxes: Learnt(
        "FuzzyART ARTMAP",
        lambda model: len(model.low),
        lambda model, n: 0 <= model.classes.min() <= model.classes.max() < n,
    ),
}
