"""What a multilayer network has learnt, and what it needs to go on learning."""

import copy
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from .._core._kernels.rows import all_finite
from .._core.blocks import Blocks
from .._core.params import (
    DICT,
    NONE,
    POSITIVE,
    Rule,
)
from .._core.records import (
    DOUBLES,
    REAL,
    TEXT,
    WHOLE,
    Fields,
    length,
    record,
    same,
    saved,
)
from .._core.scaling import FENCE, Scaler, inverse, recent_mean_weight
from .._core.stream import ColumnStream
from .._core.targets import outputs_suit_classes
from .._core.training import Plateau
from .._core.types import Array
from . import layers  # noqa: F401  (it declares the network's record)
from ._kernels.network import Network
from .history import History
from .losses import loss_power

# What solvers keep besides their vectors. A damping that is not positive would never grow.
SCALARS = {
    **dict.fromkeys(["mu", "alpha", "slowdown"], POSITIVE),
    "beta_powers": Rule(lambda v: DOUBLES.accepts(v) and len(v) == 2, "two numbers"),
}


@saved("moments", {"mean": DOUBLES, "variance": DOUBLES, "weight": POSITIVE})
class _StreamMoments(SimpleNamespace):
    """What format 1 kept of a stream."""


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


def _from_fields(**fields: Any) -> "NetworkState":
    if any(np.shape(v) != (fields["network"].n_weights,) for v in fields["vectors"].values()):
        raise ValueError("its solver's state does not go with its network")
    model = object.__new__(NetworkState)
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
    from_fields=_from_fields,
    upgrade=_upgraded,
)
@dataclass
class NetworkState:
    """The network works on standardised data.

    It scales its inputs itself, and its outputs stand for `output * target_scale + target_shift`.
    """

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

    def take_scaling(self, other: "NetworkState") -> None:
        self.network.set_scaling(other.network.shift, other.network.scale)
        self.fence = other.fence
        self.target_shift, self.target_scale = other.target_shift, other.target_scale

    @property
    def loss_unit(self) -> float:
        """What a loss of 1 on standardised targets is in the user's units."""
        if self.target_scale is None:
            return 1.0
        return float(np.mean(self.target_scale ** loss_power(self.network.loss)))

    def prepared(self, data: Blocks) -> Blocks:
        """Checked data as the network learns from it: in its dtype, with standardised targets."""
        assert data.targets is not None
        X, targets = data.in_dtype(self.network.dtype), self._standardized(data.targets)
        return type(data)(X, data.labels, targets, data.weights, self.fence)

    def _standardized(self, targets: Array) -> Array:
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
