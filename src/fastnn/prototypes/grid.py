"""Where a map's units lie. Training, metrics and pictures all use this one geometry."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from .._core.params import (
    BOOLEAN,
)
from .._core.records import (
    SHAPE,
    saved,
)
from .._core.types import Array
from ._kernels.neighborhood import MAX_AXES


@saved("grid", {"shape": SHAPE, "hexagonal": BOOLEAN, "toroidal": BOOLEAN})
@dataclass(frozen=True)
class Grid:
    """Units are numbered in C order, and neighbours are 1 apart.

    A hexagonal grid shifts its odd rows right by half a step. The rows and columns are the last
    two axes; any axes before them stack such sheets. Units lie on a lattice of whole numbers, whose
    columns are half-steps if the grid is hexagonal.
    """

    shape: tuple[int, ...]
    hexagonal: bool
    toroidal: bool

    def __post_init__(self) -> None:
        if not 1 <= len(self.shape) <= MAX_AXES or min(self.shape) < 1:
            raise ValueError(f"shape must have 1 to {MAX_AXES} positive lengths, not {self.shape}.")
        if self.staggered and self.toroidal and self.shape[-2] % 2:
            raise ValueError(
                f"A hexagonal torus needs an even number of rows, but shape is {self.shape}."
            )

    @cached_property
    def n_units(self) -> int:
        return math.prod(self.shape)

    @property
    def staggered(self) -> bool:
        return self.hexagonal and len(self.shape) > 1 and self.shape[-2] > 1

    @cached_property
    def lattice(self) -> tuple[int, ...]:
        return (*self.shape[:-1], self.shape[-1] * (1 + self.staggered))

    @cached_property
    def squared_pitch(self) -> Array:
        pitch = np.ones(len(self.shape))
        if self.staggered:
            pitch[-2:] = 0.75, 0.25
        return pitch

    @cached_property
    def lobe(self) -> float:
        """The Mexican hat's depth: its negative lobe then weighs half as much as the whole bell."""
        return 1 / max(1, sum(length > 1 for length in self.shape))

    @cached_property
    def places(self) -> Array:
        """Each unit's place on the lattice."""
        places = np.indices(self.shape).reshape(len(self.shape), -1).T.copy()
        if self.staggered:
            places[:, -1] = 2 * places[:, -1] + places[:, -2] % 2
        return places

    @property
    def positions(self) -> Array:
        return np.asarray(self.places * np.sqrt(self.squared_pitch))

    def gaps(self, offsets: Array, axis: int | slice = slice(None)) -> Array:
        """The steps that these offsets on the lattice take, the short way round a torus."""
        steps: Array = np.abs(offsets)
        return np.minimum(steps, np.array(self.lattice)[axis] - steps) if self.toroidal else steps

    def touch(self, units: Array, others: Array) -> Array:
        """Whether the cells share a side or, on a rectangular grid, a corner."""
        gaps = self.gaps(self.places[units] - self.places[others])
        if not self.staggered:
            return np.asarray(gaps.max(axis=-1) <= 1)
        in_sheet = 3 * gaps[..., -2] ** 2 + gaps[..., -1] ** 2 <= 4
        return np.asarray(in_sheet & (gaps[..., :-2].max(axis=-1, initial=0) <= 1))

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """Each pair of units that are 1 apart, once each way round."""
        number = np.full(self.lattice, -1)
        number[tuple(self.places.T)] = np.arange(self.n_units)
        steps = [range(-1, 2)] * (len(self.shape) - 1) + [range(-2, 3)]
        offsets = np.array(list(product(*steps)))
        pairs = []
        for offset in offsets[(offsets**2 * self.squared_pitch).sum(axis=1) == 1]:
            places = self.places + offset
            inside = self.toroidal | ((places >= 0) & (places < self.lattice)).all(axis=1)
            units, others = np.flatnonzero(inside), number[tuple((places[inside] % self.lattice).T)]
            pairs.append((units * self.n_units + others)[units != others])
        return np.divmod(np.unique(np.concatenate(pairs)), self.n_units)
