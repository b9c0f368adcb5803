import warnings

import pytest

from fastnn import CapacityWarning


@pytest.fixture(autouse=True)
def more_rows_than_a_memory_holds():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CapacityWarning)
        yield
