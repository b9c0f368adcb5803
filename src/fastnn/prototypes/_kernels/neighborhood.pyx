"""The neighbourhood function of a map, for both the online and the batch rule.

The formulas are those of the `neighborhood` primitive, in csrc/primitives/match.h. This module
describes a grid to it. The online rule reads it at the units, and the batch rule at offsets.

    places    (n_axes, width)    whole numbers on the grid's lattice, padded to whole vectors
"""

cimport numpy as cnp
from libc.math cimport INFINITY

import numpy as np

from ..._core._kernels.simd cimport (
    FNN_BUBBLE,
    FNN_GAUSSIAN_BELL,
    FNN_MAX_AXES,
    FNN_MEXICAN_HAT,
    aligned,
    ops_for,
    round_up,
)

cnp.import_array()

cdef dict KINDS = {"gaussian": FNN_GAUSSIAN_BELL, "bubble": FNN_BUBBLE, "mexican_hat": FNN_MEXICAN_HAT}
MAX_AXES = FNN_MAX_AXES


cdef class Neighborhood:
    """Neighborhood(grid, kind, places, dtype), between the rows of `places`."""

    def __cinit__(self, grid, str kind, cnp.ndarray places not None, dtype):
        cdef int axis, n_axes = len(grid.shape)
        if n_axes > FNN_MAX_AXES or places.ndim != 2 or places.shape[1] != n_axes:
            raise ValueError("The places do not go with the grid.")
        self.ops = ops_for(np.dtype(dtype))
        self.grid.kind, self.grid.lobe = KINDS[kind], grid.lobe
        self.grid.n_axes, self.grid.width = n_axes, round_up(len(places), self.ops.lanes)
        self.places = aligned(n_axes * self.grid.width, dtype)
        self.places.reshape(n_axes, -1)[:, :len(places)] = places.T
        self.grid.places = cnp.PyArray_DATA(self.places)
        for axis in range(n_axes):
            self.grid.period[axis] = grid.lattice[axis] if grid.toroidal else INFINITY
            self.grid.squared_pitch[axis] = grid.squared_pitch[axis]

    def around(self, size centre, double radius):
        """Its value at each place, for a winner at place number `centre`. Padding follows them."""
        if not 0 <= centre < self.grid.width:
            raise ValueError("The centre is not one of the places.")
        cdef cnp.ndarray values = np.empty(self.grid.width, self.places.dtype)
        self.ops.neighborhood(
            &self.grid, centre, radius, 1, 0, self.grid.width, cnp.PyArray_DATA(values)
        )
        return values
