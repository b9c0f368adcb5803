"""What a problem's `decode` returns."""

from typing import Any, NamedTuple

import numpy as np

from .._core.types import Array, Data
from ..energy.labels import in_label_order
from ..energy.problem import Problem


class Answer(NamedTuple):
    """A decoded state.

    Attributes
    ----------
    valid : bool
    solution : ndarray, set or None
    value : float
        NaN if the state is not valid.
    reason : str
        Why it is not.
    """

    valid: bool
    solution: Any
    value: float
    reason: str = ""


def one_state(problem: Problem, state: Data) -> Array | Answer:
    try:
        state = in_label_order(state, getattr(problem, "labels", None), "The state")
        values = problem._checked(state, "The state")
    except ValueError as error:
        return Answer(False, None, np.nan, str(error))
    if values.ndim != 1:
        raise ValueError("decode takes one state, such as a result's best_state.")
    return values
