"""Class labels and regression targets."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from .callers import caller_level
from .conversion import as_numbers
from .dask_inputs import gathered
from .finite import refuse_non_finite
from .frames import column_names
from .inputs import NoWeightError, check_weights, require_same_length
from .types import Array, Data


def _given(y: Data) -> Data:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return y.toarray() if sparse.issparse(y) else gathered(y)


def _shaped(y: Array, n_rows: int, name: str, *, many: bool) -> Array:
    require_same_length(n_rows, y, name)
    if y.ndim == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Please change the shape "
            "of y to (n_samples, ), for example using ravel().",
            DataConversionWarning,
            stacklevel=caller_level(),
        )
        return y[:, 0]
    if y.ndim > 1 + many or not y.size:
        raise ValueError(f"{name} should be a 1d array, but it has shape {y.shape}.")
    return y


def check_targets(y: Data, n_rows: int, name: str = "y") -> Array:
    """Return regression targets as a float matrix with a column per output."""
    y = _given(y)
    targets = _shaped(as_numbers(y, name), n_rows, name, many=True)
    if not np.isfinite(targets).all():
        refuse_non_finite(targets, name, columns=column_names(y))
    return np.require(targets.reshape(n_rows, -1), None, ["C", "A"])


def as_labels(y: Data, name: str = "y") -> Array:
    """Return labels as an array of whole numbers, booleans or text, with none missing."""
    labels = np.asarray(y)
    if np.ma.is_masked(y):
        raise ValueError(f"{name} has masked labels.")
    # NumPy would turn the numbers or NaN in a list of strings into text.
    if labels.dtype.kind == "O" or (labels.dtype.kind == "U" and isinstance(y, (list, tuple))):
        held = set(map(type, np.asarray(y, object).flat))
        if not all(issubclass(each, str) for each in held):
            if not all(issubclass(each, (int, float, np.number, np.bool_)) for each in held):
                kinds = ", ".join(sorted(each.__name__ for each in held))
                raise ValueError(
                    f"Unknown label type in {name}: labels must be all text or all numbers, with "
                    f"none missing (None or NaN), but it holds {kinds}."
                )
            labels = np.array(labels.tolist())
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            refuse_non_finite(labels, name)
        if np.any(labels != np.round(labels)):
            raise ValueError(
                f"Unknown label type: continuous. A classifier needs classes in {name}; "
                "use a regressor for real-valued targets."
            )
    return labels


def check_labels(y: Data, n_rows: int, name: str = "y", *, multilabel: bool = False) -> Array:
    """Return a label per row or, where `multilabel` allows, a matrix of zeros and ones."""
    labels = _shaped(as_labels(_given(y), name), n_rows, name, many=multilabel)
    if labels.ndim == 2 and (labels.dtype.kind not in "biuf" or np.any(labels != (labels > 0))):
        raise ValueError(f"Multioutput {name} is supported only as a matrix of zeros and ones.")
    return labels


def find_classes(labels: Array) -> Array:
    if labels.dtype.kind == "O":  # hashing beats sorting Python strings
        return np.array(sorted(set(labels.tolist())), object)
    return np.unique(labels)


def encode(labels: Array, classes: Array, name: str = "y") -> Array:
    """Each label's index in `classes`."""
    if labels.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        codes = np.minimum(
            np.searchsorted(classes, labels), len(classes) - 1, dtype=np.int32, casting="unsafe"
        )
        known = classes[codes] == labels
    else:
        index = {label: code for code, label in enumerate(classes.tolist())}
        codes = np.fromiter(
            (index.get(label, -1) for label in labels.tolist()), np.int32, len(labels)
        )
        known = codes >= 0
    if not known.all():
        raise ValueError(
            f"{name} has classes not in `classes_`: {find_classes(labels[~known])} are not among "
            f"{classes}."
        )
    return np.asarray(codes)


def outputs_suit_classes(n_units: int, n_classes: int) -> bool:
    """One unit can stand for two classes."""
    return n_units == n_classes or (n_units, n_classes) == (1, 2)


def checked_classes(estimator: Any, n_units: int) -> Array:
    """`classes_`, which the user may have replaced."""
    classes = np.asarray(estimator.classes_)
    if classes.ndim != 1 or not outputs_suit_classes(n_units, len(classes)):
        raise ValueError(f"classes_ has shape {classes.shape}, for {n_units} output units.")
    return classes


def stream_classes(estimator: Any, classes: Data) -> Array:
    """The classes for `partial_fit`, whose first call must list them all."""
    if isinstance(getattr(estimator, "class_weight", None), str):
        raise ValueError("partial_fit cannot balance classes; give class_weight as a dict.")
    given = None if classes is None else find_classes(as_labels(classes, "classes").ravel())
    if not estimator.__sklearn_is_fitted__():
        given = vars(estimator).get("classes_") if given is None else given  # see `streaming`
        if given is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return given
    if given is not None and not np.array_equal(given, estimator.classes_):
        raise ValueError(
            f"`classes={classes!r}` is not the same as on last call to partial_fit, was: "
            f"{estimator.classes_!r}"
        )
    return np.asarray(estimator.classes_)


@contextmanager
def streaming(estimator: Any, classes: Data) -> Iterator[None]:
    """Around a classifier's `_fitting`: a batch of no weight teaches nothing but the classes."""
    try:
        yield
    except NoWeightError:
        estimator.classes_ = stream_classes(estimator, classes)


def classify(
    estimator: Any, y: Data, sample_weight: Data, n_rows: int, stream: Array | None, resumed: bool
) -> tuple[Array, Array | None]:
    """Set `classes_`, and return each row's class index and weight.

    `stream` holds the `stream_classes` of a `partial_fit` call, and is None for `fit`.
    """
    labels, class_weight = check_labels(y, n_rows), getattr(estimator, "class_weight", None)
    if stream is not None:
        estimator.classes_ = stream
    elif not resumed:
        estimator.classes_ = find_classes(labels)
    codes, weights = encode(labels, estimator.classes_), check_weights(sample_weight, n_rows)
    return codes, with_class_weights(weights, class_weight, codes, estimator.classes_)


def with_class_weights(
    weights: Array | None, class_weight: Any, codes: Array, classes: Array
) -> Array | None:
    """Multiply the rows' weights by those of their classes, for each column of `codes`."""
    if class_weight is None:
        return weights
    if codes.ndim == 2:
        factors = [_class_factors(weights, class_weight, each, classes)[each] for each in codes.T]
        combined: Array = np.prod(factors, axis=0)
    else:
        combined = _class_factors(weights, class_weight, codes, classes)[codes]
    if weights is not None:
        combined *= weights
    if not combined.any():
        raise NoWeightError("class_weight leaves every row with zero weight.")
    return combined


def _class_factors(weights: Array | None, class_weight: Any, codes: Array, classes: Array) -> Array:
    if isinstance(class_weight, str):
        totals = np.bincount(codes, weights, len(classes))
        factors = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    else:
        names = classes.tolist()
        # A fold may lack a class, but a stray key beside a class with no key is a typing mistake.
        if (stray := class_weight.keys() - names) and set(names) - class_weight.keys():
            raise ValueError(f"class_weight names {list(stray)}, but the classes are {names}.")
        factors = np.array([class_weight.get(name, 1) for name in names], float)
        if not np.all(np.isfinite(factors) & (factors >= 0)):
            raise ValueError("class_weight must hold finite weights that are not negative.")
    return np.asarray(factors)
