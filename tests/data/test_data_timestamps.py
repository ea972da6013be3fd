"""Times as files hold them: any zone, any hour of the last beep, any trading week, Unix timestamps."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.reading import read_panel, reload_series

from dcvar.data import read_series
from dcvar.errors import DataError

NAMES = ["a", "b"]
DIARY = {"day_var": "timestamp", "beep_var": "beep"}
ZONES = [
    "Pacific/Honolulu",
    "America/Los_Angeles",
    "America/New_York",
    "America/Santiago",
    "Atlantic/Azores",
    "Europe/London",
    "Europe/Berlin",
    "Asia/Kolkata",
    "Asia/Tokyo",
    "Australia/Sydney",
    "Pacific/Auckland",
]
ENCODINGS = {
    "naive": lambda times: times.tz_localize(None),
    "zoned": lambda times: times,
    "utc": lambda times: times.tz_convert("UTC"),
    "offset_text": lambda times: times.astype(str),
    "unix": lambda times: times.as_unit("ms").asi8,
}
WEEKDAYS = np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])


def localize(times, zone):
    return times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")


def make_beeps(rng, encoding, day_count=40):
    """A diary of five beeps in a random zone and season, whose last beep is between 18:00 and 04:30."""
    day = np.repeat(np.arange(day_count), 5)
    beep = np.tile(np.arange(1, 6), day_count)
    hours = 24 * day + rng.uniform(18, 28) - 3 * (5 - beep) + rng.uniform(0, 0.5, len(day))
    start = pd.Timestamp("2023-01-01") + pd.Timedelta(days=int(rng.integers(365)))
    times = localize(start + pd.to_timedelta(hours, "h").round("s"), rng.choice(ZONES))
    return {"timestamp": ENCODINGS[encoding](times), "beep": beep}


def make_week(rng, row_count=60):
    """The dates of a random week of two to six days."""
    weekmask = " ".join(rng.choice(WEEKDAYS, rng.integers(2, 7), replace=False))
    start = pd.Timestamp("2023-01-01") + pd.Timedelta(days=int(rng.integers(365)))
    return pd.bdate_range(start, periods=row_count, freq="C", weekmask=weekmask)


def test_a_beep_after_midnight_belongs_to_the_day_before(make_table):
    beep = np.tile(np.arange(1, 6), 30)
    hours = 24 * np.repeat(np.arange(30), 5) + 3 * (beep - 1)
    table = make_table(timestamp=pd.Timestamp("2023-05-01 12:10") + pd.to_timedelta(hours, "h"), beep=beep)
    series = read_series(table, NAMES, **DIARY)
    assert series.n_transitions == 120
    assert_array_equal(series.rows, np.arange(150))
    assert series.labels["day"].tolist() == list(pd.date_range("2023-05-01", periods=30).repeat(5))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("seed", range(8))
def test_diary_transitions_run_forward_in_any_zone_and_at_any_hour(make_table, seed, encoding):
    rng = np.random.default_rng(seed)
    table = make_table(**make_beeps(rng, encoding)).sample(frac=0.8, random_state=seed)
    series = read_series(table, NAMES, gaps="break", **DIARY)
    expected = table.sort_index()
    assert_array_equal(series.values, expected[NAMES])
    assert_array_equal(series.grid_index, expected.index - expected.index[0])
    assert_array_equal(series.in_likelihood, (np.diff(expected.index) == 1) & (expected["beep"][1:] > 1))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("seed", range(4))
def test_later_beeps_get_their_day_one_row_at_a_time(make_table, seed, encoding):
    table = make_table(**make_beeps(np.random.default_rng(seed), encoding, day_count=6))
    series = reload_series(read_series(table[:24], NAMES, gaps="break", **DIARY))
    for row in range(24, 30):
        series = series.append_table(table[row : row + 1])
    assert_array_equal(series.grid_index, np.arange(30))
    assert_array_equal(series.in_likelihood, table["beep"][1:] > 1)


@pytest.mark.parametrize("encoding", ["utc", "offset_text", "unix"])
def test_the_start_of_day_is_inferred_for_each_unit(make_table, encoding):
    rng = np.random.default_rng(0)
    people = [pd.DataFrame(make_beeps(rng, encoding, day_count=8)).assign(id=unit) for unit in range(8)]
    table = make_table(**pd.concat(people, ignore_index=True))
    is_fitted = table.groupby("id").cumcount() < 39
    panel, _ = read_panel(table[is_fitted], NAMES, "id", **DIARY)
    panel = reload_series(panel)
    assert panel.n_transitions == 8 * 31
    assert_array_equal(panel.rows, np.arange(8 * 39))
    for unit in range(8):
        person = panel.select_as_series(np.flatnonzero(panel.unit_index == unit))
        assert person.append_table(table[~is_fitted & (table["id"] == unit)]).n_transitions == 32


def test_a_missed_beep_between_timestamps_is_not_a_night(make_table):
    table = make_table(**make_beeps(np.random.default_rng(0), "naive", day_count=4)).drop(2)
    assert read_series(table, NAMES, **DIARY).crosses_night.sum() == 3


def test_timestamps_that_contradict_the_beeps_are_refused_until_the_rows_are_dropped(make_table):
    table = make_table(**make_beeps(np.random.default_rng(0), "naive", day_count=6))
    table.loc[[6, 7], "beep"] = [3, 2]
    with pytest.raises(DataError, match=r"contradict the beeps.*row 7.*row 6"):
        read_series(table, NAMES, **DIARY)
    assert read_series(table.drop([6, 7]), NAMES, **DIARY).n_transitions == 21


def test_calendar_dates_that_contradict_the_timestamps_are_refused_with_a_working_remedy(make_table):
    beep = np.tile(np.arange(1, 6), 10)
    hours = 24 * np.repeat(np.arange(10), 5) + 3 * (beep - 1)
    timestamps = pd.Timestamp("2023-05-01 12:10") + pd.to_timedelta(hours, "h")
    table = make_table(date=timestamps.normalize(), timestamp=timestamps.astype(str), beep=beep)
    with pytest.raises(DataError, match=r"run backwards.*day_var='timestamp'"):
        read_series(table, NAMES, day_var="date", beep_var="beep")
    panel_table = pd.concat([table.assign(id=1), table.assign(id=2)], ignore_index=True)
    with pytest.raises(DataError, match=r"for person 1.*run backwards"):
        read_panel(panel_table, NAMES, "id", day_var="date", beep_var="beep")
    assert read_series(table, NAMES, **DIARY).n_transitions == 40


def test_a_counter_that_runs_against_the_dates_is_refused_with_a_working_remedy(make_table):
    table = make_table(time=np.arange(30), date=pd.date_range("2024-01-01", periods=30)[::-1])
    with pytest.raises(DataError, match=r"run backwards.*time_var='date'"):
        read_series(table, NAMES)
    assert_array_equal(read_series(table, NAMES, time_var="date").values, table[NAMES][::-1])


def test_dates_unrelated_to_the_row_order_are_not_times(make_table):
    expiry = pd.date_range("2024-01-01", periods=30)[np.random.default_rng(0).permutation(30)]
    assert read_series(make_table(time=np.arange(30), expiry=expiry), NAMES).in_likelihood.all()


def test_unix_timestamps_of_a_diary_are_not_consecutive_rows(make_table):
    seconds = 1_700_035_200 + np.repeat(np.arange(15), 10) * 86_400 + np.tile(np.arange(10), 15) * 4680
    table = make_table(timeStampSent=seconds + np.random.default_rng(1).integers(0, 3600, 150))
    with pytest.raises(DataError, match="day_var='timeStampSent'"):
        read_series(table, NAMES)
    table["beep"] = np.tile(np.arange(1, 11), 15)
    assert read_series(table, NAMES, day_var="timeStampSent", beep_var="beep").n_transitions == 135


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("dtype", ["int64", "float64", "Int64", "int64[pyarrow]"])
def test_unix_timestamps_are_read_as_dates_in_any_unit(make_table, unit, dtype):
    days = pd.bdate_range("1995-01-02 14:30", periods=30, tz="UTC", normalize=False)
    table = make_table(created_at=pd.Series(days.as_unit(unit).asi8).astype(dtype))
    series = read_series(table[:20][::-1]).append_table(table[20:])
    assert series.labels["time"].dt.round("s").tolist() == list(days)
    assert series.in_likelihood.all()


def test_unix_timestamps_under_any_name_are_refused_until_they_are_named(make_table):
    table = make_table(x=1_700_000_000 + 3600 * np.delete(np.arange(30), 10))
    with pytest.raises(DataError, match="'x' looks like Unix timestamps: pass time_var='x'"):
        read_series(table, NAMES)
    assert read_series(table, NAMES, time_var="x").n_transitions == 27


@pytest.mark.parametrize(
    "values",
    [
        (1_700_000_000 + 6000 * np.arange(30)).astype(str),
        np.where(np.arange(30) == 5, 0, 1_700_000_000 + 6000 * np.arange(30)),
        pd.bdate_range("2024-01-01", periods=30).strftime("%Y%m%d").astype(int),
    ],
    ids=["text", "zero for a missing time", "digits of dates"],
)
def test_times_written_as_numbers_are_not_consecutive_rows(make_table, values):
    with pytest.raises(DataError, match="time_var='x'"):
        read_series(make_table(x=values), NAMES)


def test_a_trading_volume_is_not_a_unix_timestamp(make_table):
    assert read_series(make_table(volume=np.random.default_rng(0).integers(1e9, 4e9, 30)), NAMES).in_likelihood.all()


def test_a_numeric_step_keeps_unix_timestamps_as_numbers(make_table):
    table = make_table(time=1_700_000_000 + 60 * np.arange(30))
    series = read_series(table[:20], step=60).append_table(table[20:])
    assert series.labels["time"].tolist() == table["time"].tolist()
    assert series.in_likelihood.all()


def test_dates_with_hours_written_as_numbers_are_not_unix_timestamps(make_table):
    hours = pd.date_range("2024-01-31", periods=40, freq="h")
    table = make_table(time=hours.strftime("%Y%m%d%H").astype(int))
    with pytest.raises(DataError, match='format="%Y%m%d%H"'):
        read_series(table)
    assert read_series(
        table.assign(time=pd.to_datetime(table["time"].astype(str), format="%Y%m%d%H"))
    ).in_likelihood.all()


@pytest.mark.parametrize("split", [20, 60, 120, 149])
def test_every_slice_of_a_file_with_utc_offsets_has_the_same_dates(make_table, split):
    days = pd.bdate_range("2023-01-03", periods=150)
    text = make_table(Date=days.tz_localize("America/New_York")).to_csv(index=False)
    table = pd.read_csv(io.StringIO(text))
    series = read_series(table[:split]).append_table(table[split:])
    assert series.labels["time"].tolist() == list(days)
    assert series.in_likelihood.all()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("zone", ZONES)
def test_local_midnights_are_consecutive_days_across_clock_changes(make_table, zone, encoding):
    days = localize(pd.date_range("2023-01-10", periods=360), zone)
    table = make_table(time=ENCODINGS[encoding](days))
    split = np.random.default_rng(ZONES.index(zone)).integers(10, 350)
    for series in (read_series(table), read_series(table[:split]).append_table(table[split:])):
        assert_array_equal(series.grid_index, np.arange(360))


@pytest.mark.parametrize("split", [10, 20, 60])
def test_every_slice_of_hourly_text_with_utc_offsets_has_the_same_instants(make_table, split):
    hours = pd.date_range("2023-10-28 12:00", periods=70, freq="h", tz="Europe/Berlin")
    table = make_table(time=hours.astype(str))
    series = read_series(table[:split]).append_table(table[split:-1]).append_table(table[-1:])
    assert series.labels["time"].tolist() == list(hours)
    assert series.in_likelihood.all()


def test_a_panel_keeps_the_local_dates_of_text_with_utc_offsets(make_table):
    days = pd.bdate_range("2023-03-01", periods=40)
    text = [days.tz_localize(zone).astype(str) for zone in ("Europe/London", "Asia/Tokyo")]
    panel, _ = read_panel(make_table(id=np.repeat([1, 2], 40), time=np.concatenate(text)), NAMES, "id")
    assert panel.labels["time"].tolist() == [*days, *days]
    assert panel.n_transitions == 78


def test_times_with_and_without_utc_offsets_are_refused(make_table):
    text = pd.date_range("2023-01-01", periods=20, freq="h", tz="Europe/Berlin").astype(str).tolist()
    text[5] = text[5].removesuffix("+01:00")
    with pytest.raises(DataError, match=r"others have none.*row 5"):
        read_series(make_table(time=text))


def test_times_less_than_a_microsecond_apart_can_be_joined(make_table):
    table = make_table(time=pd.date_range("2024-01-01", periods=20, freq="100ns"))
    with pytest.raises(DataError, match='gaps="join"'):
        read_series(table)
    assert_array_equal(read_series(table[::-1], gaps="join").values, table[NAMES])


def test_dates_converted_with_the_wrong_unit_are_refused(make_table):
    microseconds = 1_700_000_000_000_000 + 86_400_000_000 * np.arange(20)
    with pytest.raises(DataError, match="limit of the year 100,000"):
        read_series(make_table(time=microseconds.astype("M8[s]")))


def test_a_daily_diary_may_be_answered_before_or_after_midnight(make_table):
    hours = 24 * np.arange(40) + np.random.default_rng(0).uniform(21, 26, 40)
    table = make_table(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"))
    assert_array_equal(read_series(table).append_future_rows(3).grid_index, np.arange(43))


def test_a_week_from_sunday_to_thursday_is_a_calendar(make_table):
    days = pd.bdate_range("2023-01-01", periods=160, freq="C", weekmask="Sun Mon Tue Wed Thu")
    series = read_series(make_table(time=days[:150]))
    assert series.n_transitions == 149
    assert series.append_future_rows(10).labels["time"].tolist() == list(days)


@pytest.mark.parametrize("seed", range(25))
def test_any_regular_week_is_a_calendar_for_fits_later_rows_and_forecasts(make_table, seed):
    rng = np.random.default_rng(seed)
    days = localize(make_week(rng), rng.choice(ZONES))
    table = make_table(time=days)
    series = reload_series(read_series(table[:50]))
    for longer in (series.append_future_rows(10), series.append_table(table[50:])):
        assert longer.labels["time"].tolist() == list(days)
        assert_array_equal(longer.grid_index, np.arange(60))


@pytest.mark.parametrize("seed", range(5))
def test_any_regular_week_is_a_calendar_for_a_panel(make_table, seed):
    days = make_week(np.random.default_rng(seed))
    panel, _ = read_panel(make_table(id=np.repeat([1, 2], [60, 30]), time=[*days, *days[30:]]), NAMES, "id")
    assert_array_equal(panel.shared_grid_index, [*range(60), *range(30, 60)])


def test_a_weekday_missed_by_chance_is_a_gap(make_table):
    table = make_table(time=pd.date_range("2024-01-01", periods=21)).drop([2, 9, 16, 4, 12, 14])
    assert_array_equal(read_series(table).grid_index, table.index)


def test_later_rows_on_a_closed_day_are_refused_with_a_working_remedy(make_table):
    days = pd.bdate_range("2023-01-01", periods=30, freq="C", weekmask="Sun Mon Tue Wed Thu")
    friday = make_table(time=[days[-1] + pd.Timedelta(days=1)])
    with pytest.raises(DataError, match=r'closed day.*step="1D"'):
        read_series(make_table(time=days)).append_table(friday)
    assert read_series(make_table(time=days), step="1D").append_table(friday).in_likelihood[-1]
