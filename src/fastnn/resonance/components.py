"""A few coordinates for rows of many rarely set columns, such as word counts.

Any two such rows agree in nearly every column, since both are zero there. A box around the columns
themselves would take whatever rows came next until it was full.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from .._core.blocks import Blocks
from .._core.memory import require_memory
from .._core.scaling import Scaler, inverse, scattered
from .._core.spreads import SPARSE_SHARE
from .._core.threads import single_threaded_blas
from .._core.types import Array, Matrix

# Images and one-hot tables of a few categories stay below these, and keep their columns.
FEWEST_RARE_COLUMNS, RARE_SHARE = 64, 0.75
FEWEST_STREAM_ROWS = 200  # a stream's first batch fixes the components, so it must show enough

SAMPLE_ROWS, SAMPLE_VALUES = 20_000, 2**23  # at most; the values are those other than zero
MOST_COMPONENTS = 32
ABOVE_NOISE = 2  # a component counts if it has this many times the variance of the first left out
CLEAR_DROP = 1.4  # and those after the last such fall in variance do not, since noise has none
POWER_STEPS, SPARE_DIRECTIONS = 6, 8  # in the search for the principal components
GRADIENT_STEPS = 3  # towards least squares. One gives the class means, and many fit the noise.


def has_rare_columns(X: Matrix, scaler: Scaler) -> bool:
    varies = scaler.scale > 0
    if np.count_nonzero(varies) < FEWEST_RARE_COLUMNS:
        return False
    rare = np.count_nonzero(varies & (Blocks(X).moments().nonzero <= SPARSE_SHARE))
    return bool(rare >= max(FEWEST_RARE_COLUMNS, RARE_SHARE * np.count_nonzero(varies)))


def find_components(X: Matrix, scaler: Scaler, codes: Array | None) -> tuple[Array, Array]:
    """A column of weights for each component, and the coordinates of a sample of the rows.

    They are the principal components or, given classes, a direction that tells each from the rest.
    """
    picks = _sample(X, codes)
    blocks = np.array_split(
        picks, 1 if sparse.issparse(X) else 1 + len(picks) * X.shape[1] // 2**20
    )
    rows = sparse.vstack([sparse.csr_array(X[block], dtype=np.float64) for block in blocks], "csr")
    if scaler.fence is not None:
        rows.eliminate_zeros()
        rows.data = rows.data.clip(*scaler.fence[:, rows.indices])
    used = np.flatnonzero(scaler.scale)
    table = _centred(rows[:, used] @ sparse.diags_array(scaler.scale[used]))
    count = MOST_COMPONENTS if codes is None else codes.max() + 1
    require_memory(
        48.0 * count * (X.shape[1] + len(picks)),
        f"Finding {count:,} components of {X.shape[1]:,} features",
        "Use fewer features.",
    )
    with single_threaded_blas():
        directions = _principal(table) if codes is None else _discriminating(table, codes[picks])
    weights = np.zeros((X.shape[1], directions.shape[1]))
    weights[used] = directions * scaler.scale[used, None]
    return weights, rows @ weights


def _sample(X: Matrix, codes: Array | None) -> Array:
    """Rows from all over X, and from every class."""
    n_rows = X.shape[0]
    trial = X[scattered(min(n_rows, 64), n_rows)]
    per_row = (trial != 0).sum() / trial.shape[0]
    size = min(n_rows, SAMPLE_ROWS, max(FEWEST_STREAM_ROWS, int(SAMPLE_VALUES / (1 + per_row))))
    if codes is None or size == n_rows:
        return scattered(size, n_rows)
    counts = np.bincount(codes)
    chances = np.maximum(size / n_rows, size / len(counts) / np.maximum(counts, 1))
    return np.flatnonzero(np.random.default_rng(0).random(n_rows) < chances[codes])


def _centred(rows: Matrix) -> LinearOperator:
    """The rows less their mean, which stay sparse."""
    mean = np.asarray(rows.mean(axis=0)).ravel()
    return LinearOperator(
        rows.shape,
        matvec=None,
        matmat=lambda directions: rows @ directions - mean @ directions,
        rmatmat=lambda scores: rows.T @ scores - np.outer(mean, scores.sum(axis=0)),
        dtype=np.float64,
    )


def _principal(table: LinearOperator) -> Array:
    """By subspace iteration. Those that are no larger than noise would only blur the boxes."""
    width = min(MOST_COMPONENTS + SPARE_DIRECTIONS, table.shape[0] - 1)
    scores = np.random.default_rng(0).standard_normal((table.shape[0], width))
    for _ in range(POWER_STEPS):
        scores = np.linalg.qr(table.matmat(table.rmatmat(scores))).Q
    directions, spreads, _ = np.linalg.svd(table.rmatmat(scores), full_matrices=False)
    # A small sample has few components, and its last ones are smaller than its noise.
    most = min(MOST_COMPONENTS, len(spreads) // 2 if width == table.shape[0] - 1 else len(spreads))
    variances = np.maximum(spreads[: most + 1] ** 2, 1e-12 * spreads[0] ** 2)
    count = np.count_nonzero(variances > ABOVE_NOISE * variances[-1])
    drops = np.flatnonzero(variances[:count] > CLEAR_DROP * variances[1 : count + 1])
    if not count:  # none stands out, so all that are more than rounding are kept
        count = np.count_nonzero(spreads[:MOST_COMPONENTS] >= 1e-6 * spreads[0])
    directions = directions[:, : drops[-1] + 1 if len(drops) else count]
    largest = np.abs(directions).argmax(axis=0)
    return np.asarray(directions * np.sign(directions[largest, np.arange(len(largest))]))


def _discriminating(table: LinearOperator, codes: Array) -> Array:
    """Conjugate gradients towards the weights that predict each class's indicator."""
    n_classes = codes.max() + 1
    residuals = (codes[:, None] == np.arange(int(n_classes == 2), n_classes)).astype(np.float64)
    residuals -= residuals.mean(axis=0)
    direction = gradient = table.rmatmat(residuals)
    weights, size = np.zeros_like(direction), (gradient**2).sum(axis=0)
    for _ in range(GRADIENT_STEPS):
        change = table.matmat(direction)
        step = size * inverse((change**2).sum(axis=0))
        weights += step * direction
        residuals -= step * change
        gradient, before = table.rmatmat(residuals), size
        size = (gradient**2).sum(axis=0)
        direction = gradient + size * inverse(before) * direction
    return np.asarray(weights)
