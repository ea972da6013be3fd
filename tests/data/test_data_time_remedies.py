"""Errors about times name their cause, and the remedy that they suggest works."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from support.reading import read_panel

from dcvar.data import read_series
from dcvar.errors import DataError

NAMES = ["a", "b"]


def get_suggested_keywords(table, names):
    """Return the first value that the error for `table` suggests for each keyword in `names`."""
    with pytest.raises(DataError) as error:
        read_series(table, NAMES)
    pairs = re.findall(rf"({'|'.join(names)})=('[^']+'|-?[\d.]+\d|\d)", str(error.value))
    return {name: ast.literal_eval(value) for name, value in reversed(pairs)}


@pytest.mark.parametrize("gaps", ["break", "join"])
def test_series_from_two_zones_are_refused_because_no_row_has_both(make_table, gaps):
    days, noise = pd.bdate_range("2023-01-03", periods=150), make_table(150)
    zones = {"a": "America/New_York", "b": "Europe/London"}
    columns = {name: noise[name].set_axis(days.tz_localize(zone)) for name, zone in zones.items()}
    table = pd.concat(columns, axis=1, sort=True)
    with pytest.raises(DataError, match=r"no row has both 'a' and 'b'.*tz_localize\(None\)"):
        read_series(table, gaps=gaps)
    with pytest.raises(DataError, match="no row has both"):
        read_panel(pd.concat([table.assign(id=1), table.assign(id=2)]), NAMES, "id", gaps=gaps)
    aligned = {name: series.tz_localize(None).resample("D").last().dropna() for name, series in columns.items()}
    assert read_series(pd.concat(aligned, axis=1), gaps=gaps).n_transitions == 149


@pytest.mark.parametrize(
    ("day_name", "beep_name"),
    [("day_n", "obs_n_day"), ("dayno", "beepno"), ("StudyDay", "beep_of_day"), ("day", "occasion")],
)
@pytest.mark.parametrize("is_beep_first", [False, True])
def test_the_suggested_diary_columns_work(make_table, day_name, beep_name, is_beep_first):
    table = make_table(**{day_name: np.repeat(np.arange(1, 16), 10), beep_name: np.tile(np.arange(1, 11), 15)})
    table = table.iloc[:, ::-1] if is_beep_first else table
    keywords = get_suggested_keywords(table, ["day_var", "beep_var", "time_var"])
    assert keywords == {"day_var": day_name, "beep_var": beep_name}
    assert read_series(table, NAMES, **keywords).n_transitions == 135


def test_the_suggested_diary_columns_include_the_period_if_days_repeat(diary):
    table = pd.concat([diary.assign(wave=1), diary.assign(wave=2)], ignore_index=True)
    keywords = get_suggested_keywords(table, ["day_var", "beep_var", "period_var", "time_var"])
    assert read_series(table, NAMES, **keywords).n_transitions == 30


@pytest.mark.parametrize("name", ["date", "sent"])
def test_spreadsheet_dates_are_refused_with_a_working_remedy(make_table, name):
    table = make_table(**{name: 45_292 + np.delete(np.arange(30), [10, 11]) / 24})
    with pytest.raises(DataError, match='unit="D", origin="1899-12-30"'):
        read_series(table, NAMES)
    table[name] = pd.to_datetime(table[name], unit="D", origin="1899-12-30").dt.round("s")
    assert read_series(table, NAMES).n_transitions == 26


def test_times_of_day_that_start_again_are_not_consecutive_rows(make_table):
    with pytest.raises(DataError, match="'clock' looks like times of day"):
        read_series(make_table(clock=["8:58", "11:02", "14:30", "19:45"] * 8), NAMES)


def test_durations_as_text_are_not_times_of_day(make_table):
    minutes = np.random.default_rng(0).integers(10, 60, 60)
    assert read_series(make_table(duration=[f"0:{count}" for count in minutes]), NAMES).in_likelihood.all()


@pytest.mark.parametrize(("name", "first"), [("date", 20_240_101), ("day", 1), ("x", 1_700_000_000)])
def test_rows_that_are_newest_first_are_not_joined_until_sorted(make_table, name, first):
    table = make_table(**{name: first + np.arange(30)[::-1]})
    with pytest.raises(DataError, match=f"newest first. Sort the table by '{name}'"):
        read_series(table, NAMES, gaps="join")
    series = read_series(table[10:].sort_values(name), NAMES, gaps="join")
    with pytest.raises(DataError, match="newest first"):
        series.append_table(table[:10])


def test_a_column_whose_values_repeat_is_not_suggested_as_the_time(make_table):
    assert get_suggested_keywords(make_table(day=np.arange(20) // 4), ["day_var", "time_var"]) == {"day_var": "day"}


@pytest.mark.parametrize("kind", ["dates", "durations", "numbers"])
@pytest.mark.parametrize("seed", range(8))
def test_the_suggested_step_and_origin_work(make_table, seed, kind):
    rng = np.random.default_rng(seed)
    step = rng.choice([10, 20, 30, 180, 360])
    minutes = rng.uniform(0, 1440) + step * (np.arange(60) + rng.uniform(-0.1, 0.1, 60))
    durations = pd.to_timedelta(minutes, "min").round("s")
    times = {"dates": pd.Timestamp("2024-01-01") + durations, "durations": durations, "numbers": minutes}
    table = make_table(time=times[kind])
    keywords = get_suggested_keywords(table, ["step", "origin"])
    assert read_series(table, NAMES, **keywords).n_transitions == 59


def test_the_remedy_for_later_times_with_no_zone_works(make_table):
    days = pd.date_range("2024-01-01", periods=30)
    series = read_series(make_table(time=days[:20].tz_localize("Asia/Tokyo")))
    with pytest.raises(DataError, match=r"tz_localize\('Asia/Tokyo'\)"):
        series.append_table(make_table(time=days[20:]))
    assert series.append_table(make_table(time=days[20:].tz_localize("Asia/Tokyo"))).in_likelihood.all()


def test_the_remedy_for_one_jump_in_sorted_times_works(make_table):
    table = make_table(time=[*range(100, 120), *range(20)])
    with pytest.raises(DataError, match="sort by them"):
        read_series(table)
    assert read_series(table.sort_values("time")).n_transitions == 38


def test_the_remedy_for_a_repeated_local_hour_works(make_table):
    hours = pd.date_range("2023-10-28 12:00", periods=30, freq="h", tz="Europe/Berlin").tz_localize(None)
    with pytest.raises(DataError, match="need their zone"):
        read_series(make_table(time=hours))
    assert read_series(make_table(time=hours.tz_localize("Europe/Berlin", ambiguous="infer"))).in_likelihood.all()
