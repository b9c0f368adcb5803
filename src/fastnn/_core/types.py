"""Type aliases."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Data: TypeAlias = Any  # as users hold it: an array, a list, a DataFrame or a sparse matrix
Matrix: TypeAlias = Any  # checked: a float array with contiguous rows, or CSR
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Callback: TypeAlias = Callable[[Any], object] | None
