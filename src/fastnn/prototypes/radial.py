"""A layer of radial units with its output weights, and how wide the units are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.params import (
    BOOLEAN,
    one_of,
)
from .._core.portable import reduce_to_fields
from .._core.records import (
    DOUBLES,
    MATRIX,
    VECTOR,
    record,
    saved,
)
from .._core.targets import outputs_suit_classes
from .._core.types import Array
from ._kernels import search, tables
from ._kernels.radial import RadialLayer
from .codebook import Prototypes

KERNELS = "gaussian", "thin_plate", "cubic"
FLAT = 1e-10  # centres this thin in some direction, relative to the widest, lie in a plane


@saved(
    "radial_network",
    {
        "prototypes": record(Prototypes),
        "widths": DOUBLES,
        "normalized": BOOLEAN,
        "coef": MATRIX,
        "intercept": VECTOR,
        "kernel": one_of(*KERNELS),
    },
    added={"kernel": "gaussian"},
)
@dataclass(frozen=True)
class RadialNetwork:
    """Its outputs are inputs @ coef + intercept.

    The inputs are the units' activities and then, for a spline, the features scaled by `linear`.
    """

    prototypes: Prototypes
    widths: Array
    normalized: bool
    coef: Array | None = None
    intercept: Array | None = None
    kernel: str = "gaussian"

    __reduce__ = reduce_to_fields

    @classmethod
    def gaussian(
        cls,
        prototypes: Prototypes,
        factor: float,
        normalized: bool,
        team: Team,
        sample: Array | None = None,
    ) -> Self:
        """With widths in proportion to the gaps between the centres.

        Among normalised units the widest takes every distant row, even from nearer units. So there
        no gap counts as more than the mean.
        """
        gaps = nearest_other(prototypes, prototypes.weights if sample is None else sample, team)
        widths = factor * (np.minimum(gaps, gaps.mean()) if normalized else gaps)
        return cls(prototypes, widths, normalized)

    @classmethod
    def spline(cls, prototypes: Prototypes, kernel: str) -> Self:
        """A spline has no width to choose. The centres' spread keeps its activities near 1."""
        radii = np.linalg.norm(_standardized(prototypes), axis=1)
        width = np.median(radii) or radii.max() or 1.0
        return cls(prototypes, np.full(len(prototypes), width), False, kernel=kernel)

    @cached_property
    def linear(self) -> Array | None:
        """The shift and scale of each feature in a spline's linear term."""
        if self.kernel == "gaussian":
            return None
        middle, scale = _frame(self.prototypes)
        return np.array([middle, scale / self.widths[0]])

    @cached_property
    def trends(self) -> Array:
        """An orthonormal basis of the linear functions of the centres, if this is a spline.

        Its units' weights hold none of them, so that far away only the linear term grows fast.
        """
        if self.kernel == "gaussian":
            return np.zeros((len(self.prototypes), 0))
        places = _standardized(self.prototypes) / self.widths[0]
        return np.asarray(linalg.orth(np.c_[places, np.ones(len(places))], FLAT))

    @cached_property
    def layer(self) -> RadialLayer:
        codebook = self.prototypes.codebook
        return RadialLayer(
            codebook, self.widths, self.normalized, self.coef, self.kernel, self.linear
        )

    @property
    def n_inputs(self) -> int:
        return len(self.prototypes) + (0 if self.kernel == "gaussian" else self.n_features)

    @property
    def output_layer(self) -> tuple[Array, Array]:
        """`coef` and `intercept`, which only a bare hidden layer lacks."""
        assert self.coef is not None
        assert self.intercept is not None
        return self.coef, self.intercept

    def hidden(self) -> "RadialNetwork":
        return replace(self, coef=None, intercept=None)

    def work(self, n_rows: float) -> float:
        return 3 * self.prototypes.work(n_rows)

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def suits_classes(self, n_classes: int) -> bool:
        return self.intercept is not None and outputs_suit_classes(len(self.intercept), n_classes)

    def is_consistent(self) -> bool:
        coef, intercept = self.output_layer
        return bool(
            coef.shape == (self.n_inputs, len(intercept))
            and len(self.widths) == len(self.prototypes)
            and self.widths.min() > 0
        )


def _frame(prototypes: Prototypes) -> tuple[Array, Array]:
    """The middle of the centres, and the factor that distances give each feature."""
    factors = prototypes.feature_weights
    scale = np.ones(prototypes.n_features) if factors is None else np.sqrt(factors)
    return np.median(prototypes.weights, axis=0), scale


def _standardized(prototypes: Prototypes) -> Array:
    middle, scale = _frame(prototypes)
    return np.asarray((prototypes.weights - middle) * scale)


def nearest_other(prototypes: Prototypes, sample: Array, team: Team) -> Array:
    """Each centre's distance to the nearest other; for a lone centre, the rows' mean distance."""
    codebook = prototypes.codebook
    if len(prototypes) > 1:
        first, second, _ = search.nearest(codebook, Rows(prototypes.weights), team, runners_up=True)
        units = np.arange(len(prototypes))
        gaps = tables.unit_distances(codebook, units, np.where(first == units, second, first))
        if gaps.any():
            return np.where(gaps > 0, gaps, np.median(gaps[gaps > 0]))
    return np.full(
        len(prototypes), search.nearest(codebook, Rows(sample), team, distances=True)[2].mean() or 1
    )
