"""How `standardize` enters a layer: as feature weights and a fence. X stays as it is."""

from dataclasses import replace

import numpy as np

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.params import NONE
from .._core.records import record
from .._core.scaling import Scaler
from .._core.stream import ColumnStream
from .._core.types import Array
from .starts import spaced_rows

Scaling = Scaler | ColumnStream | None  # a stream's goes on changing; None for the user's distances
SCALING = NONE | record(Scaler) | record(ColumnStream)

HUGE = (
    1e5  # times the usual size of a row. Even a distant neighbour's pull would then swamp a unit.
)
GAUGED_ROWS = 16


def new_scaling(data: Blocks, standardize: bool, partial: bool) -> Scaling:
    if not standardize:
        return None
    return ColumnStream.start(data) if partial else Scaler.fit(data)


def resumed_scaling(scaling: Scaling, data: Blocks, standardize: bool) -> Scaling:
    if standardize != (scaling is not None):
        raise ValueError("standardize has changed since the model was made. Call fit.")
    return scaling.followed_by(data) if isinstance(scaling, ColumnStream) else scaling


def scaled_metric(
    scaling: Scaling, given: Array | None = None, metric: str = "euclidean"
) -> tuple[Array | None, Array | None]:
    """The feature weights, which include the user's `given` ones, and the fence."""
    if scaling is None:
        return given, None
    scaler = scaling.scaler if isinstance(scaling, ColumnStream) else scaling
    factors = scaler.scale if metric == "manhattan" else scaler.scale**2
    factors = factors if given is None else factors * given
    return factors if factors.any() else given, scaler.fence


def clip_to_fence(weights: Array, fence: Array | None) -> Array:
    """Bring back any units that wild rows drew away before a stream could tell that they were."""
    return weights if fence is None else weights.clip(*fence.astype(weights.dtype))


def suits_features(scaling: Scaling, n_features: int) -> bool:
    """Whether a loaded scaling is for that many features."""
    factors, fence = scaled_metric(scaling)
    return all(each is None or each.shape[-1] == n_features for each in (factors, fence))


def _exceeds(rows: Rows, team: Team, limit: float) -> int:
    values = rows.X if isinstance(rows.X, np.ndarray) else rows.X.data
    most, least = np.fmax.reduce(values, None, initial=0), np.fmin.reduce(values, None, initial=0)
    return int(float(max(most, -least)) > limit)


def without_fill_values(data: Blocks) -> Blocks:
    """Fenced, if X has wild values as huge as NetCDF's 9.97e36, which would drag a whole map."""
    if len(data) < GAUGED_ROWS:
        return data
    rows = spaced_rows(data, GAUGED_ROWS)
    sizes = sorted([size for size in np.fmax.reduce(np.abs(rows), axis=1).tolist() if size > 0])
    if sizes and data.total(_exceeds, HUGE * sizes[len(sizes) // 4]):
        return replace(data, fence=Scaler.fit(data).fence)
    return data
