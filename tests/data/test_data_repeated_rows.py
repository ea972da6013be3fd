"""Identical rows of continuous series are refused, and ties on rating scales are not."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.cases import read_real_data
from support.reading import read_panel

from dcvar.data import read_series
from dcvar.data.repeated_rows import validate_distinct_rows
from dcvar.errors import DataError, DataWarning
from dcvar.selection.items import ItemTable


@pytest.fixture
def trading_days():
    index = pd.bdate_range("2023-01-02", periods=140)
    return pd.DataFrame(np.random.default_rng(7).normal(size=(140, 2)), index, ["stock", "bond"])


@pytest.fixture
def filled_returns(trading_days):
    return trading_days.cumsum().asfreq("D").ffill().diff().dropna()


def apply_suggested_filter(table):
    with pytest.raises(DataError) as error:
        read_series(table)
    expression = re.search(r'Drop them with (.*)\. Pass gaps="join"', str(error.value))[1]
    return read_series(eval(expression, {"table": table}), gaps="join")


def test_zero_returns_of_forward_filled_prices_are_refused(filled_returns):
    with pytest.raises(DataError, match=r"54 of the 193 .* exactly \(0.0, 0.0\) \(rows 2023-01-07"):
        read_series(filled_returns)


def test_the_remedy_for_zero_returns_restores_the_trading_days(filled_returns, trading_days):
    assert_allclose(apply_suggested_filter(filled_returns).values, trading_days[1:])


def test_the_remedy_for_forward_filled_rows_restores_the_trading_days(trading_days):
    assert_allclose(apply_suggested_filter(trading_days.asfreq("D").ffill()).values, trading_days)


def test_filled_holidays_among_rounded_returns_are_refused():
    returns = np.random.default_rng(0).standard_t(4, (2600, 2)).round(2)
    returns[::28] = 0
    with pytest.raises(DataError, match="forward-filled"):
        read_series(returns)


def test_identical_rows_that_are_declared_valid_get_a_warning(filled_returns):
    with pytest.warns(DataWarning, match="forward-filled"):
        assert read_series(filled_returns, na_values=[]).n_transitions == 192


def test_identical_rows_in_a_panel_are_refused(filled_returns):
    table = filled_returns.reset_index(drop=True).assign(id=np.arange(193) // 50)
    with pytest.raises(DataError, match="forward-filled"):
        read_panel(table, ["stock", "bond"], "id")


def test_identical_rows_of_items_are_refused():
    items = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)), columns=list("abcd"))
    items.iloc[1::5] = np.nan
    with pytest.raises(DataError, match="repeat the previous row"):
        ItemTable(items.ffill(), {"first": ["a", "b"], "second": ["c", "d"]}, {})


VALID_TIES = {
    "joint floor": lambda latent: latent.clip(0),
    "joint ceiling": lambda latent: latent.clip(None, 0.5),
    "ratings": lambda latent: (latent + 3).round().clip(1, 5),
    "item means": lambda latent: (3 * latent + 9).round() / 3,
    "slider left at its midpoint": lambda latent: np.where(latent[:, :1] > 1, 50, (50 + 9 * latent).round()),
    "coarse rounding": lambda latent: latent.round(1),
}


@pytest.mark.parametrize("measure", VALID_TIES.values(), ids=VALID_TIES)
@pytest.mark.parametrize("row_count", [15, 60, 1000])
def test_ties_that_the_measurement_explains_are_valid(measure, row_count):
    rng = np.random.default_rng(0)
    for _ in range(10):
        values = measure(rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], row_count))
        validate_distinct_rows(["a", "b"], values, pd.RangeIndex(row_count))


@pytest.mark.parametrize("name", ["esm_kossakowski", "esm_rowland2020", "spy_tlt_2002_2025"])
def test_no_adjacent_columns_of_a_real_table_are_refused(name):
    table = read_real_data(f"{name}.csv").select_dtypes("number")
    for names in itertools.pairwise(table):
        validate_distinct_rows(names, table[list(names)].to_numpy(float), table.index)
