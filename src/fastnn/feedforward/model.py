"""What a multilayer network has learnt, and what it needs to go on learning."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._core.params import (
    DICT,
    NONE,
    POSITIVE,
    Rule,
    sequence_of,
)
from .._core.records import (
    DOUBLES,
    LIST,
    REAL,
    SHAPE,
    TEXT,
    VECTOR,
    WHOLE,
    array,
    length,
    record,
    same,
    saved,
)
from .._core.scaling import Moments, recent_mean_weight
from .._core.targets import outputs_suit_classes
from .._core.training import Plateau
from .._core.types import Array
from .._kernels.network import Network
from .._kernels.rows import all_finite
from .stream import LEARNT_ROWS, comparable, follow


def layer_matrices(network: Network, weights: Array) -> list[Array]:
    """Views of a compact vector: per layer, a row for each input and a last row of biases."""
    matrices, start = [], 0
    for n_in, n_out in pairwise(network.sizes):
        matrices.append(weights[start : start + (n_in + 1) * n_out].reshape(n_in + 1, n_out))
        start += (n_in + 1) * n_out
    return matrices


def is_weight(network: Network) -> Array:
    """A compact vector that is false at the biases."""
    flags = np.ones(network.n_weights, bool)
    for matrix in layer_matrices(network, flags):
        matrix[-1] = False
    return flags


def _inverse(values: Array) -> Array:
    """Zero stays zero."""
    return np.asarray(1 / np.where(values > 0, values, np.inf))


def _slight(mean: Array) -> Array:
    """With no spread to go by, the network's share of a constant target must be slight."""
    return np.asarray(1e-6 * np.where(mean != 0, np.abs(mean), 1))


def _network_fields(network: Network) -> dict[str, Any]:
    names = "sizes", "activations", "steepness", "loss", "shift", "scale"
    return {
        **{name: getattr(network, name) for name in names},
        "weights": network.compact(network.params),
        "kept": None if network.mask is None else network.compact(network.mask) > 0,
    }


def _network(
    sizes: Any,
    activations: Any,
    steepness: float,
    loss: str,
    weights: Array,
    shift: Array,
    scale: Array,
    kept: Array | None,
) -> Network:
    n_weights = sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))
    if not (same(n_weights, len(weights), length(kept)) and same(sizes[0], len(shift), len(scale))):
        raise ValueError("the parts of its network disagree with each other")
    network = Network(sizes, activations, steepness, loss, weights.dtype)
    network.__setstate__([weights, shift, scale, kept])
    return network


saved(
    "network",
    {
        "sizes": SHAPE,
        "activations": sequence_of(TEXT),
        "steepness": POSITIVE,
        "loss": TEXT,
        **dict.fromkeys(["weights", "shift", "scale"], VECTOR),
        "kept": NONE | array("?", 1),
    },
    to_fields=_network_fields,
    from_fields=_network,
)(Network)

# What solvers keep besides their vectors. A damping that is not positive would never grow.
SCALARS = {
    **dict.fromkeys(["mu", "alpha", "slowdown"], POSITIVE),
    "beta_powers": Rule(lambda v: DOUBLES.accepts(v) and len(v) == 2, "two numbers"),
}


def _model(**fields: Any) -> "Model":
    if any(np.shape(v) != (fields["network"].n_weights,) for v in fields["vectors"].values()):
        raise ValueError("its solver's state does not go with its network")
    model = object.__new__(Model)
    model.__setstate__(fields)
    return model


@saved("history", dict.fromkeys(["loss", "validation_loss", "validation_score"], LIST))
@dataclass
class History:
    """The curves of training. They only grow, so successive models share one."""

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_score: list[float] = field(default_factory=list)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        lengths = [(curve, len(curve)) for curve in vars(self).values()]
        try:
            yield
        except Exception:
            for curve, end in lengths:
                del curve[end:]
            raise


@saved(
    "feedforward",
    {
        "network": record(Network),
        **dict.fromkeys(["input_moments", "target_moments"], NONE | record(Moments)),
        **dict.fromkeys(["target_shift", "target_scale"], NONE | DOUBLES),
        **dict.fromkeys(["seed", "epochs", "rows_trained", "rows_weighed"], WHOLE),
        "mean_weight": POSITIVE,
        "solver": TEXT,
        **dict.fromkeys(["vectors", "scalars"], DICT),
        **dict.fromkeys(["loss_plateau", "validation_plateau"], record(Plateau)),
        "history": record(History),
    },
    to_fields=lambda model: model.__getstate__(),
    from_fields=_model,
)
@dataclass
class Model:
    """The network works on standardised data: it scales its inputs itself, and its outputs stand
    for `output * target_scale + target_shift`."""

    network: Network
    seed: int
    input_moments: Moments | None = None  # only while the scaling follows a stream
    target_moments: Moments | None = None
    target_shift: Array | None = None
    target_scale: Array | None = None

    epochs: int = 0
    rows_trained: int = 0
    rows_weighed: int = 0  # the rows of the calls since `fit`, and their recent mean weight
    mean_weight: float = 1.0
    solver: str = ""
    vectors: dict[str, Array] = field(default_factory=dict)  # the solver's, laid out as `params`
    scalars: dict[str, Any] = field(default_factory=dict)
    loss_plateau: Plateau = field(default_factory=Plateau)
    validation_plateau: Plateau = field(default_factory=Plateau)
    history: History = field(default_factory=History)

    def __getstate__(self) -> dict[str, Any]:
        compact = {name: self.network.compact(vector) for name, vector in self.vectors.items()}
        return {**vars(self), "vectors": compact}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.vectors = {name: self.network.expand(each) for name, each in self.vectors.items()}

    def successor(self) -> Self:
        """A copy to go on training, so that a failure leaves this one whole."""
        network = self.network.copy()
        return replace(
            self,
            network=network,
            vectors={name: network.copy_vector(each) for name, each in self.vectors.items()},
            scalars={name: copy.copy(value) for name, value in self.scalars.items()},
            loss_plateau=Plateau(**vars(self.loss_plateau)),
            validation_plateau=Plateau(**vars(self.validation_plateau)),
        )

    def count_weight(self, n_rows: int, total: float) -> float:
        """Return what to divide this call's steps by: the mean weight, or more for outliers."""
        self.mean_weight = recent_mean_weight(self.mean_weight, self.rows_weighed, n_rows, total)
        self.rows_weighed += n_rows
        return self.mean_weight * float(self.scalars.pop("excess", 1))

    def end_stream(self) -> None:
        """The scaling stays as it is from now on."""
        self.input_moments = self.target_moments = None
        self.rows_weighed = 0

    def scale_inputs(self, moments: Moments, n_rows: int) -> None:
        """Take in the first batch, or one more of a stream."""
        network, batch = self.network, Moments(moments.mean, moments.variance, float(n_rows))
        if self.input_moments is None:
            self.input_moments = batch
            # A column that has never varied can teach nothing, so it starts switched off.
            network.set_scaling(batch.mean, _inverse(batch.spread(network.dtype)))
            return
        shift, old = network.shift.astype(np.float64), network.scale.astype(np.float64)
        self.input_moments, wanted = self._follow(
            "inputs", self.input_moments, batch, shift, _inverse(old), network.dtype
        )
        if wanted is None:
            return
        scale = _inverse(wanted.spread(network.dtype))
        scale = np.where(scale > 0, scale, old).astype(network.dtype)
        mean = wanted.mean.astype(network.dtype)
        if self.rows_weighed >= LEARNT_ROWS:
            kept = comparable(old, scale) | ((old == 0) & (scale > 0))
            with self._layers() as layers:
                first = layers[0]
                first[-1] += np.einsum("i,ij", kept * (mean - shift) * old, first[:-1])
                first[:-1] *= np.where(kept, old * _inverse(scale), 1)[:, None]
        network.set_scaling(mean, scale)

    def scale_targets(self, moments: Moments, n_rows: int) -> None:
        batch = Moments(moments.mean, moments.variance, float(n_rows))
        exponential = self.network.activations[-1] == "exp"
        old_shift, old = self.target_shift, self.target_scale
        wanted: Moments | None = batch
        if self.target_moments is None or old_shift is None or old is None:
            self.target_moments, old = batch, None
        else:
            varied = exponential or old != _slight(old_shift)
            centre = old if exponential else old_shift
            self.target_moments, wanted = self._follow(
                "targets", self.target_moments, batch, centre, old * varied, np.float64
            )
        if wanted is None:
            return
        if exponential:  # a shift would break the log link
            shift, scale = np.zeros_like(wanted.mean), np.where(wanted.mean > 0, wanted.mean, 1)
        else:
            spread = wanted.spread(np.float64)
            shift, scale = wanted.mean, np.where(spread > 0, spread, _slight(wanted.mean))
        if old is not None and self.rows_weighed >= LEARNT_ROWS:
            kept = comparable(old, scale)
            with self._layers() as layers:
                if exponential:
                    layers[-1][-1] += kept * np.log(old / scale)
                else:
                    layers[-1] *= np.where(kept, old / scale, 1)
                    layers[-1][-1] += kept * (old_shift - shift) / scale
        self.target_shift, self.target_scale = shift, scale

    def _follow(
        self, side: str, seen: Moments, batch: Moments, shift: Array, spread: Array, dtype: Any
    ) -> tuple[Moments, Moments | None]:
        used, key = Moments(shift, spread * spread, self.rows_weighed), "outlying_" + side
        seen, outliers, excess, wanted = follow(
            seen, batch, used, self.epochs, self.scalars.get(key, 0.0), dtype
        )
        if outliers:
            self.scalars[key] = outliers
        if excess > 1:
            self.scalars["excess"] = max(excess, self.scalars.get("excess", 1))
        return seen, wanted

    @contextmanager
    def _layers(self) -> Iterator[list[Array]]:
        """The `layer_matrices`, to edit."""
        network = self.network
        weights = network.compact(network.params)
        yield layer_matrices(network, weights)
        network.assign(weights)
        network.refresh()

    def take_scaling(self, other: "Model") -> None:
        self.network.set_scaling(other.network.shift, other.network.scale)
        self.target_shift, self.target_scale = other.target_shift, other.target_scale

    @property
    def loss_unit(self) -> float:
        """What a loss of 1 on standardised targets is in the user's units."""
        if self.target_scale is None:
            return 1.0
        return float(np.mean(self.target_scale ** (1 if self.network.loss == "poisson" else 2)))

    def standard_targets(self, targets: Array) -> Array:
        if self.target_scale is not None:
            targets = (targets - self.target_shift) / self.target_scale
        with np.errstate(over="ignore"):  # training then reports divergence
            return targets.astype(self.network.dtype, copy=False)

    def raw_outputs(self, outputs: Array) -> Array:
        """Rescales `outputs` in place."""
        if self.target_scale is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                outputs *= self.target_scale
                outputs += self.target_shift
            if not all_finite(outputs):
                raise ValueError(
                    f"The predictions are too large for {outputs.dtype}. Rescale y, or look for "
                    "outliers in X."
                )
        return outputs

    def _output_affine(self) -> tuple[Any, Any]:
        """The factor and the offset that take the output potentials to raw units."""
        if self.target_scale is None:
            return 1, 0
        if self.network.activations[-1] == "exp":
            return 1, np.log(self.target_scale)
        return self.target_scale, self.target_shift

    def raw_layers(self) -> list[Array]:
        """The `layer_matrices` of the same function on raw inputs and targets, in float64."""
        network, (factor, offset) = self.network, self._output_affine()
        layers = layer_matrices(network, network.compact(network.params).astype(np.float64))
        layers[0][:-1] *= network.scale[:, None]
        layers[0][-1] -= np.einsum("i,ij", network.shift, layers[0][:-1])
        layers[-1] *= factor
        layers[-1][-1] += offset
        return layers

    def set_raw_layers(self, layers: list[Array]) -> None:
        """The inverse of `raw_layers`. It uses `layers` as working space."""
        network, (factor, offset) = self.network, self._output_affine()
        layers[-1][-1] -= offset
        layers[-1] /= factor
        layers[0][-1] += np.einsum("i,ij", network.shift, layers[0][:-1])
        scale = np.where((network.scale == 0) & layers[0][:-1].any(axis=1), 1, network.scale)
        layers[0][:-1] /= np.where(scale == 0, 1, scale)[:, None]
        network.assign(np.concatenate([each.ravel() for each in layers]))
        if network.mask is not None:  # a pruned weight that is given a value is free again
            network.keep_only(network.compact(network.mask + abs(network.params)) > 0)
        network.set_scaling(network.shift, scale)
        self.input_moments = self.target_moments = None  # assigned weights fix the scaling
        self.vectors.pop("latest", None)  # a perceptron would go on from these

    @property
    def n_features(self) -> int:
        return int(self.network.sizes[0])

    def suits_classes(self, n_classes: int) -> bool:
        return outputs_suit_classes(self.network.sizes[-1], n_classes)

    def is_consistent(self) -> bool:
        inputs, targets = (each and each.mean for each in (self.input_moments, self.target_moments))
        scaling = targets, self.target_shift, self.target_scale
        return (
            same(self.n_features, length(inputs))
            and same(self.network.sizes[-1], *map(length, scaling))
            and (self.target_shift is None) == (self.target_scale is None)
            and all(SCALARS.get(name, REAL).accepts(value) for name, value in self.scalars.items())
        )
