"""A `TimeSeriesData` after reading: masks, subsets, comparisons and saving."""

import dataclasses
import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support.reading import reload_series

from dcvar.data import read_series
from dcvar.errors import DataError
from dcvar.io.netcdf import build_series_dataset, read_series_dataset

AB = ["a", "b"]


@pytest.fixture
def table(make_table):
    return make_table(time=np.arange(30), dose=np.arange(30) % 4 * 10.0, secret=["private"] * 15 + ["words"] * 15)


def test_a_transition_needs_a_complete_earlier_row_and_one_later_value(table):
    table.loc[[0, 1, 10, 28, 29], AB] = np.nan
    table.loc[20, "b"] = np.nan
    series = read_series(table, AB, gaps="break")
    assert np.flatnonzero(~series.in_likelihood).tolist() == [0, 1, 9, 10, 20, 27, 28]
    assert np.flatnonzero(~series.is_predictable).tolist() == [0, 1, 10, 20, 28]
    assert series.account() == (
        "Time: consecutive integers. 22 of 29 transitions used (1 with one variable).\nLeft out: 7 missing a value."
    )


def test_unstandardised_values_stay_as_they_are(table):
    series = read_series(table, AB, standardize=False)
    assert_array_equal(series.y, table[AB])
    assert_array_equal(series.head(20).y, table[AB][:20])


def test_holding_out_transitions_changes_only_the_mask(table):
    series = read_series(table, AB)
    fewer = series.hold_out_transitions([3]).hold_out_transitions([]).hold_out_transitions(range(7, 9))
    assert np.flatnonzero(~fewer.in_likelihood).tolist() == [3, 7, 8]
    assert "3 held out" in fewer.account()
    assert series.in_likelihood.all()
    assert fewer.is_predictable.all()
    assert_array_equal(fewer.y, series.y)


def test_a_head_knows_nothing_of_later_rows(table):
    options = {"vars": AB, "covariates": ["dose"], "trend": True}
    whole, first = read_series(table, **options), read_series(table[:13], **options)
    head = whole.head(13)
    assert_allclose(head.y, first.y)
    assert_allclose(head.covariates.values, first.covariates.values)
    assert_allclose(head.mean_covariates.values, first.mean_covariates.values)
    assert_array_equal(whole.select_rows(np.arange(13)).y, whole.y[:13])


def test_later_rows_keep_the_scaling_and_respect_gaps(table):
    past = read_series(table[:20], AB, gaps="break")
    longer = past.append_table(table[22:][::-1])
    assert_allclose(longer.y[20:], (table[AB][22:] - table[AB][:20].mean()) / table[AB][:20].std())
    assert np.flatnonzero(~longer.in_likelihood).tolist() == [19]
    assert longer.read_column("time").tolist() == [*range(20), *range(22, 30)]
    assert past.append_table(table[20:21]).in_likelihood.all()


def test_rows_with_no_time_are_extended_by_counting(table):
    past = read_series(table[AB][:20])
    assert past.append_table(table[AB].to_numpy()[20:]).labels["time"].tolist() == list(range(30))
    with pytest.raises(DataError, match="already seen"):
        past.append_table(table[AB])
    with pytest.raises(DataError, match="holes"):
        past.append_table(table[AB][20:].drop(25))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (pd.to_datetime(["2024-01-26"]), "must come after"),
        (pd.to_datetime(["2024-01-27"]), "weekend"),
        (pd.to_datetime(["2024-01-29"], utc=True), "convert them"),
        ([21], "convert them"),
    ],
)
def test_later_rows_off_the_grid_are_refused(make_table, times, message):
    with pytest.raises(DataError, match=message):
        read_series(make_table(time=pd.bdate_range("2024-01-01", periods=20))).append_table(make_table(time=times))


@pytest.mark.parametrize("h", [0, -1, 1.5, True, 10_001])
def test_the_horizon_is_a_count_within_its_limit(table, h):
    with pytest.raises(DataError, match="from 1 to 10,000"):
        read_series(table, AB).append_future_rows(h)


def test_future_rows_are_empty_and_add_no_transition(table):
    ahead = read_series(table, AB).append_future_rows(3)
    assert np.isnan(ahead.values[30:]).all()
    assert ahead.n_transitions == 29
    assert ahead.read_column("dose").isna().tolist() == [False] * 30 + [True] * 3


def test_other_columns_follow_the_rows_into_time_order(table):
    shuffled = table.sample(frac=1, random_state=0)
    series = read_series(shuffled, AB)
    for by in ("dose", shuffled.dose, shuffled.dose.to_numpy(), shuffled.dose.tolist(), table.dose):
        assert_array_equal(series.read_column(by), table.dose)
    loaded = reload_series(series)
    assert_array_equal(loaded.read_column(shuffled.dose), table.dose)
    with pytest.raises(DataError, match=r"table\['dose'\]"):
        loaded.read_column("dose")
    with pytest.raises(DataError, match="30 rows"):
        series.read_column([1, 2])


def test_scaling_column_order_and_idle_rows_are_no_difference(table):
    padded = pd.concat([table, pd.DataFrame({"time": [30, 50], "a": [np.nan, 1.0], "b": [np.nan, -1.0]})])
    other = read_series(padded, ["b", "a"], standardize=False, trend=True, gaps="break")
    assert read_series(table, AB, gaps="break").describe_differences(other) == []


def test_differences_are_described(table):
    series = read_series(table, AB, gaps="break")
    assert series.describe_differences(read_series(table[:20], AB, gaps="break")) == [
        "one uses 29 transitions and the other 19",
        "times from 0 to 29 against times from 0 to 19",
    ]
    changed = read_series(table.assign(a=table.a.mask(table.index == 7, 0.0)), AB, gaps="break")
    assert series.describe_differences(changed) == ["the values differ in 2 of the transitions, first at time 7"]
    assert "['a', 'dose']" in series.describe_differences(read_series(table, ["a", "dose"], gaps="break"))[0]
    assert series.describe_differences(read_series(table.assign(a=table.a * 100), AB, gaps="break"))
    assert series.hold_out_transitions([1]).describe_differences(series.hold_out_transitions([2]))


def assert_same(one, other):
    assert type(one) is type(other)
    if dataclasses.is_dataclass(one):
        for field in dataclasses.fields(one):
            if field.name != "table":
                assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, pd.DataFrame):
        pd.testing.assert_frame_equal(one, other)
    elif isinstance(one, np.ndarray):
        assert_array_equal(one, other, strict=True)
    else:
        assert one == other


def assert_round_trip(series, path):
    build_series_dataset(series).to_netcdf(path / "series.nc", engine="h5netcdf")
    assert_same(series, read_series_dataset(xr.load_dataset(path / "series.nc", engine="h5netcdf")))
    assert_same(series, pickle.loads(pickle.dumps(series)))
    assert b"private" not in (path / "series.nc").read_bytes()


@pytest.mark.parametrize(
    "times",
    [
        np.arange(30) / 4,
        pd.date_range("2023-10-28 12:00", periods=30, freq="h", tz="Europe/Amsterdam", unit="ns"),
        pd.date_range("2023-10-20", periods=30, tz="dateutil/Europe/London"),
        pd.date_range("2023-10-20T00:00+05:30", periods=30, unit="s"),
        pd.date_range("2023-10-20", periods=30, tz="UTC"),
        pd.period_range("2000Q1", periods=30, freq="Q-NOV"),
        pd.timedelta_range(0, periods=30, freq="5min"),
        pd.Categorical.from_codes(range(30), [f"T{k}" for k in range(30)], ordered=True),
    ],
)
def test_times_survive_a_file(table, times, tmp_path):
    assert_round_trip(read_series(table.assign(time=times), AB).hold_out_transitions([2]), tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ("$x$ / <b>", "é _%"),
        (0, 1.5),
        (("close", 1), ("close", 2)),
        (pd.Timestamp("2024-01-01"), datetime.date(2024, 1, 2)),
    ],
)
def test_labels_survive_a_file(table, names, tmp_path):
    series = read_series(table[AB].set_axis(pd.Index(names, dtype=object, tupleize_cols=False), axis=1), names)
    assert series.names == names
    assert_round_trip(series, tmp_path)


@pytest.mark.parametrize("periods", [["pre", "post"], [0, 1], pd.Categorical(["x", "y"], ordered=True)])
def test_a_diary_with_covariates_survives_a_file(diary, periods, tmp_path):
    diary = diary.assign(phase=pd.Series(periods).repeat(10).array, where=list("ab/éx") * 4)
    options = {"day_var": "day", "beep_var": "beep", "period_var": "phase", "trend": True}
    assert_round_trip(read_series(diary, AB, covariates=["where"], **options), tmp_path)
