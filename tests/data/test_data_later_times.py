"""The times of later rows and of a forecast's covariates, and `gaps="join"`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.reading import read_panel

from dcvar.data import read_series
from dcvar.errors import DataError, DataWarning

NAMES = ["a", "b"]
DIARY = {"day_var": "day", "beep_var": "beep"}
TIMES = {
    "integers": np.arange(100, 140),
    "days": pd.date_range("2023-03-01", periods=40, tz="Europe/Berlin"),
    "business days": pd.bdate_range("2023-01-02", periods=40),
    "months": pd.period_range("2020-01", periods=40, freq="M"),
    "offset text": pd.date_range("2023-02-22", periods=40, tz="Europe/Berlin").astype(str),
    "unix": 1_700_000_000 + 3600 * np.arange(40),
    "ordered labels": pd.Categorical.from_codes(range(40), [f"T{k}" for k in range(40)], ordered=True),
}


def add_covariate(table):
    return table.assign(x=np.random.default_rng(2).normal(size=len(table)))


def get_future_covariate(series, horizon, covariates):
    return series.append_future_rows(horizon, covariates).mean_covariates.raw[-horizon:, 0]


@pytest.mark.parametrize("gaps", ["break", "join"])
@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_future_covariates_are_matched_by_time(make_table, times, gaps):
    table = add_covariate(make_table(time=times))
    series = read_series(table[:30], NAMES, mean_covariates="x", gaps=gaps)
    for covariates in (table[30:35][::-1], table.sample(frac=1, random_state=0), table.set_index("time")):
        assert_array_equal(get_future_covariate(series, 5, covariates), table["x"][30:35])


def test_future_covariates_with_no_times_are_matched_by_position(make_table):
    series = read_series(add_covariate(make_table(30)).set_axis(TIMES["days"][:30]), NAMES, mean_covariates="x")
    assert_array_equal(get_future_covariate(series, 3, {"x": [3, 1, 2]}), [3, 1, 2])


def test_future_covariates_may_name_their_dates_differently(make_table):
    table = add_covariate(make_table(date=TIMES["days"]))
    series = read_series(table[:30], NAMES, mean_covariates="x")
    covariates = table.rename(columns={"date": "valid_on"})[::-1]
    assert_array_equal(get_future_covariate(series, 5, covariates), table["x"][30:35])


def test_future_covariates_on_closed_days_are_skipped(make_table):
    series = read_series(add_covariate(make_table(time=TIMES["business days"])), NAMES, mean_covariates="x")
    days = pd.date_range("2023-02-25", periods=10)
    covariates = pd.DataFrame({"x": days.day}, days)
    assert_array_equal(get_future_covariate(series, 6, covariates), [27, 28, 1, 2, 3, 6])


@pytest.mark.parametrize(
    ("gaps", "rows", "message"),
    [
        ("break", slice(31, 36), r"0 rows for step 1 \(time 130\).*from time 130 to time 134"),
        ("join", slice(0, 5), "no time after the last fitted one, 129"),
        ("join", slice(35, 40), "long gap after the last fitted time, 129"),
    ],
)
def test_future_covariates_of_other_times_are_refused(make_table, gaps, rows, message):
    table = add_covariate(make_table(time=TIMES["integers"]))
    series = read_series(table[:30], NAMES, mean_covariates="x", gaps=gaps)
    with pytest.raises(DataError, match=message):
        series.append_future_rows(5, table[rows])


@pytest.mark.parametrize("day", [np.arange(1, 6), pd.date_range("2024-01-01", periods=5)])
def test_future_covariates_of_a_diary_are_matched_by_day_and_beep(diary, day):
    table = add_covariate(diary.assign(day=day.repeat(4)))
    series = read_series(table[:14], NAMES, mean_covariates="x", **DIARY)
    for covariates in (table[::-1], table[14:19].drop(columns="day"), table[14:19].drop(columns="beep")):
        assert_array_equal(get_future_covariate(series, 5, covariates), table["x"][14:19])
    for name in ("day", "beep"):
        with pytest.raises(DataError, match="contradicts the forecast"):
            series.append_future_rows(5, table[15:20].drop(columns=name))


def test_later_rows_after_a_long_gap_are_not_joined(make_table):
    table = make_table(time=pd.bdate_range("2023-01-02", periods=200))
    series = read_series(table[:100], gaps="join")
    with pytest.warns(DataWarning, match="long after the last fitted time"):
        longer = series.append_table(table[160:190])
    longer = longer.append_table(table[190:])
    assert np.flatnonzero(~longer.in_likelihood).tolist() == [99]
    assert longer.grid_index[100] - longer.grid_index[99] == pytest.approx(61, abs=3)  # to within a weekend
    assert longer.append_future_rows(1).grid_index[-1] == longer.grid_index[-1] + 1


def test_later_rows_after_a_holiday_weekend_are_joined(make_table):
    table = make_table(time=pd.bdate_range("2023-01-02", periods=120))
    assert read_series(table[:99], gaps="join").append_table(table[101:]).in_likelihood.all()


def test_later_row_numbers_that_skip_rows_are_refused_with_a_working_remedy(make_table):
    table = make_table(60)
    series = read_series(table[:30])
    with pytest.raises(DataError, match=r"end at row number 29.*start at 40.*reset_index"):
        series.append_table(table[40:])
    assert series.append_table(table[40:].reset_index(drop=True)).in_likelihood.all()


def test_a_joined_diary_crosses_missed_beeps_but_not_nights(diary):
    table = diary.drop([1, 6, 17])
    whole = read_series(table, gaps="join", **DIARY)
    extended = read_series(table[:13], gaps="join", **DIARY).append_table(table[13:])
    for series in (whole, extended):
        assert_array_equal(series.in_likelihood, np.diff(table["day"]) == 0)
        assert (np.diff(series.grid_index)[series.in_likelihood] == 1).all()
    assert "Left out: 4 across a night." in whole.account()


def test_the_forecast_of_a_joined_diary_has_nights(diary):
    assert read_series(diary, gaps="join", **DIARY).append_future_rows(5).crosses_night[-5:].tolist() == [
        1,
        0,
        0,
        0,
        1,
    ]


def test_a_joined_panel_of_diaries_does_not_cross_nights(diary):
    table = pd.concat([diary.drop([1, 6]).assign(id=1), diary.drop(10).assign(id=2)], ignore_index=True)
    panel, _ = read_panel(table, NAMES, "id", gaps="join", **DIARY)
    assert_array_equal(panel.in_likelihood, np.diff(table["day"]) == 0)
    assert (np.diff(panel.grid_index)[panel.in_likelihood] == 1).all()
