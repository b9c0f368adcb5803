"""Recognising Dask collections, and gathering or refusing them. It does not import Dask."""

from typing import NoReturn

import numpy as np

from .types import Array, Data


def is_dask(values: Data) -> bool:
    """Whether this is a Dask collection. It does not import Dask."""
    return (
        type(values) is not np.ndarray
        and hasattr(type(values), "__dask_graph__")
        and values.__dask_graph__() is not None  # xarray has the method whatever it holds
    )


def refuse_dask(values: Data, subject: str) -> NoReturn:
    raise TypeError(
        f"{subject} cannot take a Dask {type(values).__name__}, and will not load it. Dask arrays "
        "work in fit for SOM(algorithm='batch'), RBF networks with solver='lstsq' and a number of "
        "centres, and MLPs with a whole-batch solver such as 'lbfgs', 'rprop' or 'lm'; and in "
        "every predict and transform. Otherwise call .compute() first, or use a memory map."
    )


def gathered(values: Data, name: str = "y") -> Data:
    """Targets and weights are narrow, so those on Dask are brought here.

    They are computed apart from X, so their rows must come in the same order every time.
    """
    if not is_dask(values):
        return values
    computed = values.compute()
    if not same_values(np.asarray(computed), np.asarray(values.compute())):
        refuse_changing_rows(name)
    return computed


def same_values(first: Array, second: Array) -> bool:
    """Up to the rounding of sums that were added in another order."""
    if first.shape != second.shape or first.dtype.kind != "f" or not first.size:
        kind = str if first.dtype.kind == "O" else first.dtype  # missing objects equal nothing
        return np.array_equal(first.astype(kind, copy=False), second.astype(kind, copy=False))
    with np.errstate(all="ignore"):
        first, second = np.nan_to_num(first), np.nan_to_num(second)
        size = np.abs(first) + np.median(np.abs(first), axis=0)
        return bool((np.abs(first - second) <= 1e3 * np.finfo(first.dtype).eps * size).all())


def refuse_changing_rows(name: str) -> NoReturn:
    raise ValueError(
        f"The rows of {name} change each time that Dask computes it, as they do after a merge or a "
        "shuffle, so rows and their targets cannot be paired. Call persist() on the data frame "
        "first, and take X, y and any weights from the persisted frame."
    )
