"""Giving a network the scaling of its inputs and targets, and keeping up with a stream's."""

import numpy as np

from .._core.blocks import Blocks
from .._core.scaling import Scaler, inverse
from .._core.stream import SAMPLE_SIZE, ColumnStream
from .._core.types import Array
from .layers import edited_layers
from .losses import target_scaler
from .state import NetworkState

# Weights are converted to keep the function through a change of scaling, unless a spread changes by
# this factor. What they learnt was then about other data.
MAX_CONVERTED_CHANGE = 10
CONSTANT_TARGET_SHARE = 1e-6  # of its size: the most that the network's output may add to it


def _comparable(old: Array, new: Array) -> Array:
    return np.asarray((old < MAX_CONVERTED_CHANGE * new) & (new < MAX_CONVERTED_CHANGE * old))


def output_units(scaler: Scaler, exponential: bool) -> tuple[Array, Array]:
    """The shift and the scale that take a network's outputs to targets with this scaling."""
    centre = scaler.shift
    if exponential:  # a shift would break the log link
        return np.zeros_like(centre), np.where(centre > 0, centre, 1)
    if_constant = CONSTANT_TARGET_SHARE * np.where(centre != 0, np.abs(centre), 1)
    return centre, np.where(scaler.scale > 0, scaler.spread, if_constant)


def scale_inputs(state: NetworkState, data: Blocks, streaming: bool) -> None:
    """Take the scaling from these rows, which are a batch of a stream if `streaming`."""
    network, earlier = state.network, state.input_stream
    if streaming:
        state.input_stream = earlier.followed_by(data) if earlier else ColumnStream.start(data)
    scaler = state.input_stream.scaler if state.input_stream else Scaler.fit(data)
    if earlier and scaler.scale is earlier.scaler.scale:
        return
    shift, scale = scaler.shift.astype(network.dtype), scaler.scale.astype(network.dtype)
    if earlier and earlier.n_rows >= SAMPLE_SIZE:  # before that, there is little to keep
        old = network.scale.astype(np.float64)
        kept = _comparable(old, scale) | (old == 0)
        if (kept & ((shift != network.shift) | (scale != old))).any():
            with edited_layers(state.network) as (first, *_):
                first[-1] += np.einsum("i,ij", kept * (shift - network.shift) * old, first[:-1])
                first[:-1] *= np.where(kept & (scale > 0), old * inverse(scale), 1)[:, None]
    network.set_scaling(shift, scale)
    state.fence = scaler.fence


def scale_targets(state: NetworkState, data: Blocks, streaming: bool) -> None:
    """The same for a regressor's targets, unless its output units have a range of their own."""
    if state.network.activations[-1] not in ("identity", "exp"):
        return
    earlier, data = state.target_stream, Blocks(data.targets, weights=data.weights)
    if earlier:
        state.target_stream = earlier.followed_by(data)
        if (scaler := state.target_stream.scaler).scale is earlier.scaler.scale:
            return
    else:
        scaler = target_scaler(state.network.loss, data.X, data.weights)
        state.target_stream = ColumnStream.start(data, scaler) if streaming else None
    exponential = state.network.activations[-1] == "exp"
    shift, scale = output_units(scaler, exponential)
    old_shift, old = state.target_shift, state.target_scale
    if earlier and earlier.n_rows >= SAMPLE_SIZE and old is not None:
        kept = _comparable(old, scale)
        if (kept & ((shift != old_shift) | (scale != old))).any():
            with edited_layers(state.network) as (*_, last):
                if exponential:
                    last[-1] += kept * np.log(old / scale)
                else:
                    last *= np.where(kept, old / scale, 1)
                    last[-1] += kept * (old_shift - shift) / scale
    state.target_shift, state.target_scale = shift, scale
