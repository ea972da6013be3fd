"""Tables as users have them give the clean result, or a message that names the cause."""

import io
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dcvar.data import read_series
from dcvar.errors import DataError, DataWarning

AB = ["a", "b"]
EMPTY_ROWS = pd.DataFrame(np.nan, [90, 91], ["time", "a", "b"])
SAME = {
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda t: t.astype("category"),
    "object": lambda t: t.astype(object),
    "text": lambda t: t.map(lambda replace_cell: "" if np.isnan(replace_cell) else f" {replace_cell} "),
    "decimal": lambda t: t.map(lambda replace_cell: None if np.isnan(replace_cell) else Decimal(str(replace_cell))),
    "polars": pl.from_pandas,
    "arrow table": pa.Table.from_pandas,
    "mapping": lambda t: t.to_dict("list"),
    "records": lambda t: t.to_records(index=False),
    "array": lambda t: t[AB].to_numpy(),
    "masked array": lambda t: np.ma.masked_equal(t[AB].fillna(-99).to_numpy(), -99),
    "shuffled": lambda t: t.sample(frac=1, random_state=0),
    "repeated index": lambda t: t.set_axis(t.index % 7),
    "repeated index, no time": lambda t: t[AB].set_axis(t.index % 7),
    "empty rows": lambda t: pd.concat([t[:9], EMPTY_ROWS, t[9:]]),
    "saved with its index": lambda t: pd.read_csv(io.StringIO(t.to_csv())),
    "two header rows": lambda t: t.set_index("time").set_axis(pd.MultiIndex.from_product([["x"], AB]), axis=1),
}


@pytest.fixture
def table(make_table):
    table = make_table(time=np.arange(30)).round(3)
    table.loc[4, "a"] = np.nan
    return table


@pytest.mark.parametrize("form", SAME.values(), ids=SAME)
def test_every_form_of_a_table_gives_the_same_series(table, form):
    series = read_series(form(table), gaps="break")
    assert_array_equal(series.values, table[AB])
    assert_array_equal(series.grid_index, np.arange(30))
    assert_array_equal(np.flatnonzero(~series.in_likelihood), [4])


def replace_cell(value, column="b"):
    return lambda t: t.assign(**{column: t[column].astype(object).mask(t.index == 7, value)})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (replace_cell("1,5"), "'b'.*'1,5' in row 7.*decimal=\",\""),
        (replace_cell("#DIV/0!"), "'b'.*'#DIV/0!' in row 7.*na_values"),
        (replace_cell(-np.inf), "'b' is infinite: -inf in row 7"),
        (replace_cell(1e200), "'b' has a range"),
        (lambda t: t.assign(b=pd.Timestamp("2024-01-01")), "where numbers are needed"),
        (lambda t: t.assign(b=t.b * 1j), "where numbers are needed"),
        (lambda t: t.assign(b=0.1), "'b' is constant"),
        (lambda t: t.assign(b=(t.index == 0) * 1.0), "'b' is constant"),
        (lambda t: t.assign(b=np.nan), "'b' is empty"),
        (lambda t: t.assign(b=t.a), "identical"),
        (lambda t: t.assign(b=8 - 2 * t.a), "linear function"),
        (lambda t: t.rename(columns={"b": "B "}), "Did you mean 'B '"),
        (lambda t: pd.concat([t, t.b], axis=1), "2 columns are named 'b'"),
        (lambda t: t[:0], "empty"),
        (lambda t: t[:1], "too few transitions"),
        (lambda t: t[:6], "too few transitions.*4 of 5"),
        (lambda t: "table.csv", "not a file name"),
        (lambda t: None, "empty"),
        (lambda t: 3, "must be a DataFrame"),
        (lambda t: np.zeros((1_000_001, 2)), "limit of 1,000,000"),
        (lambda t: pd.read_csv(io.StringIO(t.to_csv(sep=";"))), "sep=';'"),
        (lambda t: pd.read_csv(io.StringIO("Report,,\n" + t.to_csv(index=False))), "skiprows"),
        (lambda t: pd.concat([t[AB], t[AB].sum().to_frame().T], ignore_index=True), "totals"),
    ],
)
def test_tables_that_cannot_be_fitted_are_refused_with_the_cause(table, spoil, message):
    with pytest.raises(DataError, match=message):
        read_series(spoil(table), AB, gaps="break")


def test_columns_that_read_csv_slipped_under_the_wrong_names_are_refused(make_table):
    table = make_table(date=pd.date_range("2024-01-01", periods=20)).assign(c=np.arange(20) % 3)
    header, *rows = table.to_csv(index=False).splitlines()
    text = "\n".join([header, *(f"{row}," for row in rows)])
    with pytest.raises(DataError, match="index_col=False"):
        read_series(pd.read_csv(io.StringIO(text)), AB)


def test_a_first_row_taken_for_the_header_is_refused(table):
    with pytest.raises(DataError, match="header=None"):
        read_series(pd.read_csv(io.StringIO(table[AB].to_csv(index=False, header=False))))


@pytest.mark.parametrize("names", ["ab", ["a"], ["a", "a"], ["a", "b", "a"], list("abcdefghijklm")])
def test_vars_are_two_to_twelve_different_columns(table, names):
    with pytest.raises(DataError, match="2 to 12 different columns"):
        read_series(table, names)


def test_vars_are_needed_among_three_candidates(table):
    with pytest.raises(DataError, match=r"vars=.*\['a', 'b', 'c'\]"):
        read_series(table.assign(c=table.a**2))


def test_a_single_extreme_value_is_data_and_gets_a_warning(make_table):
    slider = np.random.default_rng(0).integers(0, 101, 200)
    slider[20] = 5000
    with pytest.warns(DataWarning, match="'a' has values far outside the rest: 5000.0 .*20"):
        assert read_series(make_table(200).assign(a=slider)).values[20, 0] == 5000


def test_price_levels_get_a_warning_and_returns_do_not(make_table):
    returns = np.random.default_rng(0).standard_t(4, 500) / 100
    read_series(make_table(500).assign(a=returns))
    with pytest.warns(DataWarning, match="'a'.*unit root"):
        read_series(make_table(500).assign(a=100 * np.exp(returns.cumsum())))


@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e8)])
def test_units_do_not_change_the_standardised_values(table, factor, shift):
    expected = (table[AB] - table[AB].mean()) / table[AB].std()
    assert_allclose(read_series(table.assign(a=table.a * factor + shift)).y, expected, atol=1e-7)


def test_the_series_shares_no_memory_with_the_users_data(make_table):
    numbers = np.array(make_table(time=np.arange(20.0) / 2))
    table = pd.DataFrame(numbers, columns=["time", "a", "b"], copy=False)
    series, before = read_series(table), numbers.copy()
    numbers[:] = 0
    assert_array_equal(np.column_stack([series.labels["time"], series.values]), before)
    assert_array_equal(series.read_column("a"), before[:, 1])


def test_a_polars_table_without_pyarrow_says_what_to_install():
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import polars; from dcvar.data import read_series\n"
        "read_series(polars.DataFrame({'a': [1.0, 2.0], 'b': [3.0, 5.0]}))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "DataError: reading a polars table needs the package pyarrow" in result.stderr
