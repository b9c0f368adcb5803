"""What a multilayer network has learnt, and what it needs to go on learning."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from .._core.blocks import Blocks
from .._core.params import (
    DICT,
    NONE,
    POSITIVE,
    Rule,
    sequence_of,
)
from .._core.records import (
    DOUBLES,
    REAL,
    SHAPE,
    TEXT,
    VECTOR,
    WHOLE,
    Fields,
    array,
    length,
    record,
    same,
    saved,
)
from .._core.scaling import FENCE, Scaler, inverse, recent_mean_weight
from .._core.stream import SAMPLE_SIZE, ColumnStream
from .._core.targets import outputs_suit_classes
from .._core.training import Plateau
from .._core.types import Array
from .._kernels.network import Network
from .._kernels.rows import all_finite
from .history import History

# Weights are converted to keep the function through a change of scaling, unless a spread changes by
# this factor. What they learnt was then about other data.
UNLIKE = 10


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


def _comparable(old: Array, new: Array) -> Array:
    return np.asarray((old < UNLIKE * new) & (new < UNLIKE * old))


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


saved(
    "moments",  # format 1 kept these of a stream
    {"mean": DOUBLES, "variance": DOUBLES, "weight": POSITIVE},
)(type("Moments", (SimpleNamespace,), {}))


def _upgraded(fields: Fields, version: int) -> Fields:
    """A stream of format 1 goes on from the scaling that it had reached."""
    if version > 1:
        return fields
    network, n_rows = fields["network"], max(1, fields["rows_weighed"])
    for side, scale in ("input", network.scale), ("target", None):
        moments, stream = fields.pop(f"{side}_moments"), None
        if moments is not None:
            shift = moments.mean if scale is None else network.shift.astype(np.float64)
            scale = inverse(np.sqrt(np.abs(moments.variance))) if scale is None else scale
            scaler = Scaler(shift, scale.astype(np.float64), shift, shift)
            stream = ColumnStream.like(scaler, n_rows, np.float64)
        fields[f"{side}_stream"] = stream
    return {**fields, "fence": None}


def _model(**fields: Any) -> "Model":
    if any(np.shape(v) != (fields["network"].n_weights,) for v in fields["vectors"].values()):
        raise ValueError("its solver's state does not go with its network")
    model = object.__new__(Model)
    model.__setstate__(fields)
    return model


@saved(
    "feedforward",
    {
        "network": record(Network),
        **dict.fromkeys(["input_stream", "target_stream"], NONE | record(ColumnStream)),
        "fence": NONE | FENCE,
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
    upgrade=_upgraded,
)
@dataclass
class Model:
    """The network works on standardised data: it scales its inputs itself, and its outputs stand
    for `output * target_scale + target_shift`."""

    network: Network
    seed: int
    fence: Array | None = None  # raw inputs are clipped to it
    input_stream: ColumnStream | None = None  # only while the scaling follows a stream
    target_stream: ColumnStream | None = None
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
            history=self.history.successor(),
        )

    def count_weight(self, n_rows: int, total: float) -> float:
        """Return what to divide this call's steps by: the mean weight of the recent rows."""
        self.mean_weight = recent_mean_weight(self.mean_weight, self.rows_weighed, n_rows, total)
        self.rows_weighed += n_rows
        return self.mean_weight

    def end_stream(self) -> None:
        """The scaling stays as it is from now on."""
        self.input_stream = self.target_stream = None
        self.rows_weighed = 0

    def scale_inputs(self, data: Blocks, streaming: bool) -> None:
        """Take the scaling from these rows, which are a batch of a stream if `streaming`."""
        network, earlier = self.network, self.input_stream
        if streaming:
            self.input_stream = earlier.followed_by(data) if earlier else ColumnStream.start(data)
        scaler = self.input_stream.scaler if self.input_stream else Scaler.fit(data)
        if earlier and scaler.scale is earlier.scaler.scale:
            return
        shift, scale = scaler.shift.astype(network.dtype), scaler.scale.astype(network.dtype)
        if earlier and earlier.n_rows >= SAMPLE_SIZE:  # before that, there is little to keep
            old = network.scale.astype(np.float64)
            kept = _comparable(old, scale) | (old == 0)
            if (kept & ((shift != network.shift) | (scale != old))).any():
                with self._layers() as (first, *_):
                    first[-1] += np.einsum("i,ij", kept * (shift - network.shift) * old, first[:-1])
                    first[:-1] *= np.where(kept & (scale > 0), old * inverse(scale), 1)[:, None]
        network.set_scaling(shift, scale)
        self.fence = scaler.fence

    def scale_targets(self, targets: Array, weights: Array | None, streaming: bool) -> None:
        earlier, data = self.target_stream, Blocks(targets, weights=weights)
        if earlier:
            self.target_stream = earlier.followed_by(data)
            if (scaler := self.target_stream.scaler).scale is earlier.scaler.scale:
                return
        else:
            scaler = Scaler.fit_targets(targets, weights)
            self.target_stream = ColumnStream.start(data, scaler) if streaming else None
        exponential, mean = self.network.activations[-1] == "exp", scaler.shift
        if exponential:  # a shift would break the log link
            shift, scale = np.zeros_like(mean), np.where(mean > 0, mean, 1)
        else:
            shift, scale = mean, np.where(scaler.scale > 0, scaler.spread, _slight(mean))
        old_shift, old = self.target_shift, self.target_scale
        if earlier and earlier.n_rows >= SAMPLE_SIZE and old is not None:
            kept = _comparable(old, scale)
            if (kept & ((shift != old_shift) | (scale != old))).any():
                with self._layers() as (*_, last):
                    if exponential:
                        last[-1] += kept * np.log(old / scale)
                    else:
                        last *= np.where(kept, old / scale, 1)
                        last[-1] += kept * (old_shift - shift) / scale
        self.target_shift, self.target_scale = shift, scale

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
        self.fence = other.fence
        self.target_shift, self.target_scale = other.target_shift, other.target_scale

    @property
    def loss_unit(self) -> float:
        """What a loss of 1 on standardised targets is in the user's units."""
        if self.target_scale is None:
            return 1.0
        return float(np.mean(self.target_scale ** (1 if self.network.loss == "poisson" else 2)))

    def standard_targets(self, targets: Array) -> Array:
        if self.target_stream and (fence := self.target_stream.scaler.fence) is not None:
            targets = targets.clip(*fence)  # one step towards a wild target could undo a stream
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
        self.input_stream = self.target_stream = None  # assigned weights fix the scaling
        self.vectors.pop("latest", None)  # a perceptron would go on from these

    @property
    def n_features(self) -> int:
        return int(self.network.sizes[0])

    def suits_classes(self, n_classes: int) -> bool:
        return outputs_suit_classes(self.network.sizes[-1], n_classes)

    def is_consistent(self) -> bool:
        streams = self.input_stream, self.target_stream
        inputs, targets = (each and each.scaler.shift for each in streams)
        scaling = targets, self.target_shift, self.target_scale
        return (
            same(
                self.n_features, length(inputs), None if self.fence is None else self.fence.shape[1]
            )
            and same(self.network.sizes[-1], *map(length, scaling))
            and (self.target_shift is None) == (self.target_scale is None)
            and all(SCALARS.get(name, REAL).accepts(value) for name, value in self.scalars.items())
        )
