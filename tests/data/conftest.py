import warnings

import numpy as np
import pandas as pd
import pytest
from support.cases import read_real_data

from dcvar.errors import DataWarning


@pytest.fixture(autouse=True)
def _raise_unexpected_warnings(request):
    with warnings.catch_warnings():
        if not request.node.get_closest_marker("filterwarnings"):
            for category in (DataWarning, RuntimeWarning, FutureWarning, DeprecationWarning):
                warnings.simplefilter("error", category)
        yield


@pytest.fixture
def make_table():
    """make_table(n, **columns): a table of two noise columns, a and b. The columns set n if it is left out."""

    def make_table(n=None, **columns):
        n = n or len(next(iter(columns.values())))
        noise = np.random.default_rng(1).normal([3, -1], [2, 0.5], (n, 2))
        return pd.DataFrame({**columns, "a": noise[:, 0], "b": noise[:, 1]})

    return make_table


@pytest.fixture
def diary(make_table):
    """Five days of four beeps."""
    return make_table(day=np.repeat(np.arange(1, 6), 4), beep=np.tile(np.arange(1, 5), 5))


@pytest.fixture
def read_real_table():
    return lambda name: read_real_data(f"{name}.csv")
