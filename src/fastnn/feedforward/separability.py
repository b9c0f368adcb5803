"""Whether one layer of threshold neurons can classify every row."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from .._core import targets
from .._core.conversion import as_matrix
from .._core.finite import refuse_non_finite
from .._core.inputs import column_range
from .._core.types import Data, Matrix


def _conditioned(X: Matrix) -> Matrix:
    """The same problem in units that suit the solver's tolerances, with a column of ones."""
    X = sparse.csc_array(X, dtype=np.float64, copy=True)
    low, high = column_range(X)
    # Only a column with no zero can be far from zero, and shifting it fills nothing in.
    shift = np.where(low > 0, low, np.where(high < 0, high, 0))
    counts = np.diff(X.indptr)
    X.data -= np.repeat(shift, counts)
    X.data /= np.repeat(np.where(high > low, high - low, 1), counts)
    return sparse.hstack([X, np.ones((X.shape[0], 1))], format="csr")


def is_linearly_separable(X: Data, y: Data) -> bool:
    """Return whether a hyperplane parts the classes, as decided by a linear program.

    With more than two classes, each must be separable from the rest, as `Perceptron` needs.
    A gap below about 1e-9 of a feature's range may count as none.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)

    Returns
    -------
    bool

    Examples
    --------
    >>> from fastnn import is_linearly_separable
    >>> is_linearly_separable([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    False
    """
    X = as_matrix(X, accept_sparse=True)
    if isinstance(X, np.ndarray) and not np.isfinite(X).all():
        refuse_non_finite(X)
    labels = targets.check_labels(y, X.shape[0])
    classes = targets.find_classes(labels)
    codes, rows = targets.encode(labels, classes), _conditioned(X)
    for positive in range(len(classes)) if len(classes) > 2 else range(1, len(classes)):
        # Is there a w with sign * (w . x) >= 1 on every row?
        signed = rows.multiply(np.where(codes == positive, -1.0, 1.0)[:, None])
        result = linprog(np.zeros(rows.shape[1]), signed, -np.ones(len(codes)), bounds=(None, None))
        if result.status == 2:
            return False
        if result.status != 0:
            raise RuntimeError(f"The linear program was not decided: {result.message}")
    return True
