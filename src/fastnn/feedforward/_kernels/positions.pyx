"""From a table's numbers to their positions among their features' knots.

Feature f has the rising knots from knots[starts[f]] up to knots[starts[f + 1] - 1], that place being
left for NaN. A position counts knots from 0, with a fraction between two of them.
"""

from libc.stdint cimport int32_t

from ..._core._kernels.simd cimport real, size


cdef inline float position_of(double x, const double* knots, size n) noexcept nogil:
    cdef size half, below = 0, left = n - 1
    if x != x:
        return n
    if x >= knots[n - 1] or x <= knots[0]:
        return n - 1 if x > knots[0] else 0
    while left > 1:  # bisection, with no branch on the data
        half = left // 2
        below += half * (knots[below + half] <= x)
        left -= half
    # Halves, since the distance between two finite values can overflow.
    cdef double low = knots[below] / 2, high = knots[below + 1] / 2
    return <float> (below + ((x / 2 - low) / (high - low) if high > low else 0))


def locate(
    const real[:, :] values, const size[::1] columns, size first, const double[::1] knots,
    const int32_t[::1] starts, float[:, ::1] out,
):
    """Fill the features from `first` of `out`, each from the column of `values` that is listed."""
    cdef size row, i, start, n = columns.shape[0]
    if (
        values.shape[0] != out.shape[0]
        or not 0 <= first <= first + n <= min(out.shape[1], starts.shape[0] - 1)
        or knots.shape[0] != starts[starts.shape[0] - 1]
    ):
        raise ValueError("The values, the knots and the positions do not go together.")
    for i in range(n):
        if not 0 <= columns[i] < values.shape[1]:
            raise ValueError("The values have no such column.")
    with nogil:
        for row in range(values.shape[0]):
            for i in range(n):
                start = starts[first + i]
                out[row, first + i] = position_of(
                    values[row, columns[i]], &knots[start], starts[first + i + 1] - start - 1
                )


def count_positions(
    const float[:, ::1] positions, const size[::1] rows, const int32_t[::1] starts, double[::1] out
):
    """Add those rows to the counts of their knots and levels, sharing each between two knots."""
    cdef size i, feature, place
    cdef double share
    with nogil:
        for i in range(rows.shape[0]):
            for feature in range(positions.shape[1]):
                place = <size> positions[rows[i], feature]
                share = positions[rows[i], feature] - place
                out[starts[feature] + place] += 1 - share
                out[starts[feature] + place + (share > 0)] += share
