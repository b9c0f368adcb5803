"""A network's weights as a matrix per layer: to start them, to edit them and to save them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.params import (
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    sequence_of,
)
from .._core.records import (
    SHAPE,
    TEXT,
    VECTOR,
    array,
    length,
    same,
    saved,
)
from .._core.types import Array
from ._kernels.network import Network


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


@contextmanager
def edited_layers(network: Network) -> Iterator[list[Array]]:
    """The network's `layer_matrices`, which are written back at the end of the block."""
    weights = network.compact(network.params)
    yield layer_matrices(network, weights)
    network.assign(weights)
    network.refresh()


def draw_weights(network: Network, hidden: Sequence[str], rng: np.random.RandomState) -> None:
    """Glorot's rule, drawn as scikit-learn draws it, so that one seed gives both the same start.

    `hidden` names the hidden layers' activations. The output layer follows the last of them.
    """
    with edited_layers(network) as matrices:
        for depth, matrix in enumerate(matrices):
            gain = 2 if hidden[min(depth, len(hidden) - 1)] == "logistic" else 6
            bound = np.sqrt(gain / (network.sizes[depth] + network.sizes[depth + 1]))
            matrix[:] = rng.uniform(-bound, bound, matrix.shape)


def _network_fields(network: Network) -> dict[str, Any]:
    names = "sizes", "activations", "steepness", "loss", "loss_parameter", "shift", "scale"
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
    loss_parameter: float,
    weights: Array,
    shift: Array,
    scale: Array,
    kept: Array | None,
) -> Network:
    n_weights = sum((n_in + 1) * n_out for n_in, n_out in pairwise(sizes))
    if not (same(n_weights, len(weights), length(kept)) and same(sizes[0], len(shift), len(scale))):
        raise ValueError("the parts of its network disagree with each other")
    network = Network(sizes, activations, steepness, loss, weights.dtype)
    network.__setstate__([weights, shift, scale, kept, loss_parameter])
    return network


saved(
    "network",
    {
        "sizes": SHAPE,
        "activations": sequence_of(TEXT),
        "steepness": POSITIVE,
        "loss": TEXT,
        "loss_parameter": NON_NEGATIVE,
        **dict.fromkeys(["weights", "shift", "scale"], VECTOR),
        "kept": NONE | array("?", 1),
    },
    added={"loss_parameter": 0.0},
    to_fields=_network_fields,
    from_fields=_network,
)(Network)
