"""How much each of a table's columns matters to an ensemble."""

import numpy as np

from ..._core.scaling import scattered
from ..._core.types import Array
from .ensemble import TableEnsemble

MOST_ROWS, FEWEST_ROWS = 256, 16
MOST_VALUES = 2**21  # in all the altered copies of the rows, whose number follows the columns


def sample_for_importances(positions: Array, rows: Array | None) -> Array:
    n_rows = len(positions) if rows is None else len(rows)
    size = min(n_rows, max(FEWEST_ROWS, min(MOST_ROWS, MOST_VALUES // positions.shape[1] ** 2)))
    picks = scattered(size, n_rows)
    return np.asarray(positions[picks if rows is None else rows[picks]])


def column_importances(ensemble: TableEnsemble, sample: Array, n_threads: int | None) -> Array:
    """The mean squared change in the outputs when a column is shuffled, as shares of the total."""
    encoding, outputs = ensemble.encoding, ensemble.outputs(sample, n_threads)
    donors = np.random.default_rng(0).permutation(len(sample))
    shuffled = np.empty_like(sample)
    shuffled[donors] = sample[np.roll(donors, 1)]  # no row keeps its own values
    changes, step = [], max(1, MOST_VALUES // 8 // sample.size)
    for first in range(0, encoding.n_columns, step):
        columns = np.arange(first, min(first + step, encoding.n_columns))
        copies = np.where(encoding.columns == columns[:, None, None], shuffled, sample)
        altered = ensemble.outputs(copies.reshape(-1, sample.shape[1]), n_threads)
        errors = altered.reshape(len(columns), *outputs.shape) - outputs.astype(np.float64)
        changes.append((errors**2).sum(axis=(1, 2)))
    result = np.concatenate(changes)
    return np.asarray(result / (result.sum() or 1))
