"""Which rows are neighbours."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from dcvar.data import read_series
from dcvar.errors import DataError, DataWarning

AB = ["a", "b"]
ZONE = "Europe/Amsterdam"
EVEN_TIMES = {
    "integers": ("consecutive integers", np.arange(5, 45)),
    "decimal years": ("steps of 0.25", 2000 + np.arange(40) / 4),
    "hours over a clock change": ("hours", pd.date_range("2023-10-28", periods=40, freq="h", tz=ZONE)),
    "hours in India": ("hours", pd.date_range("2023-01-01", periods=40, freq="h", tz="Asia/Kolkata")),
    "quarter hours": ("steps of 15min", pd.date_range("2023-10-28 17:30", periods=40, freq="15min", tz=ZONE)),
    "90 minutes": ("steps of 90min", pd.date_range("2023-01-01", periods=40, freq="90min")),
    "days over a clock change": ("days", pd.date_range("2023-02-18 21:00", periods=40, tz=ZONE)),
    "business days": ("business days", pd.bdate_range("1969-12-01", periods=40)),
    "weeks": ("weeks", pd.date_range("2023-01-01", periods=40, freq="W-FRI")),
    "fortnights": ("steps of 14D", pd.date_range("2023-01-01", periods=40, freq="14D", tz=ZONE)),
    "month ends": ("months", pd.date_range("2021-01-01", periods=40, freq="ME")),
    "month starts": ("months", pd.date_range("1950-01-01", periods=40, freq="MS")),
    "quarters": ("quarters", pd.date_range("2000-01-01", periods=40, freq="QE")),
    "years": ("years", pd.date_range("1950-01-01", periods=40, freq="YS")),
    "monthly periods": ("months", pd.period_range("2020-01", periods=40, freq="M")),
    "fiscal quarters": ("quarters", pd.period_range("2000Q1", periods=40, freq="Q-NOV")),
    "weekly periods": ("weeks", pd.period_range("2020-01-01", periods=40, freq="W-WED")),
    "durations": ("steps of 30s", pd.timedelta_range(0, periods=40, freq="30s")),
}
even_times = pytest.mark.parametrize(("description", "times"), EVEN_TIMES.values(), ids=EVEN_TIMES)


@even_times
def test_absent_rows_are_gaps_on_every_grid_in_any_row_order(make_table, description, times):
    table = make_table(time=times).drop([7, 8, 9, 20, 21, 22, 23])
    series = read_series(table.sample(frac=1, random_state=0), gaps="break")
    assert_array_equal(series.grid_index, table.index)
    assert_array_equal(series.in_likelihood, np.diff(table.index) == 1)
    assert_array_equal(series.values, table[AB])
    pd.testing.assert_series_equal(series.labels["time"], table["time"].reset_index(drop=True))
    assert f"Time: {description}. 30 of 32" in series.account()


@even_times
def test_future_times_and_later_rows_carry_the_grid_on(make_table, description, times):
    table = make_table(time=times)
    past = read_series(table[:30])
    for longer in (past.append_future_rows(10), past.append_table(table[30:])):
        assert longer.labels["time"].tolist() == list(times)
        assert_array_equal(longer.grid_index, np.arange(40))
        assert longer.is_consecutive.all()


@pytest.mark.parametrize(
    "arrange",
    [
        lambda t: t,
        lambda t: t.set_index("when"),
        lambda t: t.set_index("when").rename_axis(None),
        lambda t: t.assign(when=t.when.dt.strftime("%Y-%m-%d")),
        lambda t: t.assign(when=t.when.dt.strftime("%Y/%m/%d ")).set_index("when"),
        lambda t: t.assign(when=t.when.dt.date),
        lambda t: t.assign(when=t.when.astype("date32[pyarrow]")),
        lambda t: t.assign(when=t.when.astype("category")),
        lambda t: t.assign(when=t.when.dt.tz_localize(ZONE).astype(str)),
        lambda t: t.assign(born=pd.Timestamp("1980-01-01")),
        lambda t: t.rename(columns={"when": " Time"}),
        lambda t: t.reset_index().set_index("when").rename_axis(None),
        lambda t: t[::-1],
        lambda t: pd.concat([t[20:], t[:20]]),
    ],
)
def test_dates_are_detected_in_any_dtype(make_table, arrange):
    table = make_table(when=pd.bdate_range("2023-03-06", periods=40)).drop([10, 11, 12])
    series = read_series(arrange(table), AB)
    assert_array_equal(series.grid_index, table.index)
    assert series.labels["time"].tolist() == table["when"].tolist()


def test_hourly_text_with_two_offsets_runs_through_the_clock_change(make_table):
    times = pd.date_range("2023-10-28 12:00", periods=30, freq="h", tz=ZONE)
    assert read_series(make_table(time=times.astype(str))).in_likelihood.all()


def test_daily_text_with_one_offset_is_read_in_local_time(make_table):
    times = pd.date_range("2024-01-01T03:00+05:30", periods=30)
    assert read_series(make_table(time=times.astype(str))).labels["time"].tolist() == list(times.tz_localize(None))


@pytest.mark.parametrize("index", [np.arange(20) / 2, pd.timedelta_range(0, periods=20, freq="5s")])
def test_an_index_of_fractions_or_durations_is_the_time(make_table, index):
    assert read_series(make_table(20).set_axis(index).drop(index[5])).n_transitions == 17


def test_a_daily_diary_may_be_filled_in_at_any_hour(make_table):
    hours = pd.to_timedelta(np.random.default_rng(0).uniform(6, 23, 30), unit="h")
    assert read_series(make_table(time=pd.date_range("2024-01-01", periods=30) + hours)).in_likelihood.all()


def test_ordered_labels_keep_their_declared_order(make_table):
    labels = [f"T{k}" for k in range(1, 13)]
    table = make_table(time=pd.Categorical(labels, labels, ordered=True)).drop(4)
    assert_array_equal(read_series(table[::-1]).grid_index, table.index)


def test_irregular_stamps_need_a_step_and_are_floored_to_it(make_table):
    grid_index = np.delete(np.arange(30), [4, 11])
    minutes = 90 * grid_index + np.random.default_rng(0).uniform(0, 90, 28)
    table = make_table(time=pd.Timestamp("2024-01-01 07:00", tz=ZONE) + pd.to_timedelta(minutes, unit="min"))
    with pytest.raises(DataError, match=r'step=.*origin=.*day_var=.*gaps="join"'):
        read_series(table)
    for origin in ("07:00", "2024-01-01 07:00", pd.Timestamp("2024-01-01 06:00", tz="UTC")):
        assert_array_equal(read_series(table, step="90min", origin=origin).grid_index, grid_index)
    with pytest.raises(DataError, match=r"share an interval.* in row \d+"):
        read_series(table, step="3h")


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (np.arange(20) * 5 + 3, 5),
        (np.arange(20) * 0.1, 0.1),
        (pd.date_range("2000-01-01", periods=20, freq="6MS"), "6M"),
        (pd.date_range("2023-03-20", periods=20, tz=ZONE), "D"),
        (pd.date_range("2023-03-20", periods=20, freq="2h"), pd.Timedelta(hours=2)),
    ],
)
def test_a_step_may_be_a_number_a_duration_or_months(make_table, times, step):
    assert_array_equal(read_series(make_table(time=times), step=step).grid_index, np.arange(20))


def test_a_step_of_one_day_keeps_weekends_as_gaps(make_table):
    assert read_series(make_table(time=pd.bdate_range("2024-01-01", periods=20)), step="1D").n_transitions == 16


def test_holidays_are_gaps_with_a_warning_unless_joined(make_table):
    table = make_table(time=pd.bdate_range("2024-01-01", periods=60)).drop([10, 35])
    with pytest.warns(DataWarning, match='market holidays.*gaps="join"'):
        assert read_series(table, gaps="break").n_transitions == 55
    joined = read_series(table[::-1], gaps="join")
    assert joined.n_transitions == 57
    assert_array_equal(joined.values, table[AB])
    ahead = joined.append_future_rows(2)
    assert ahead.labels["time"].tolist()[-4:] == [-1, 0, 1, 2]
    assert ahead.time_name == "steps after 2024-03-22"


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([1, 2, 3, 3, 4, 5, 6, 7], "repeat.*3 at position 2, 3 at position 3|repeat.*row 2"),
        ([1, 2, None, 4, 5, 6, 7, 8], "empty.*row 2"),
        ([1, 2, np.inf, 4, 5, 6, 7, 8], "infinite"),
        ([f"T{k}" for k in range(12)], "ordered Categorical"),
        (pd.Categorical([f"T{k}" for k in range(12)]), "ordered Categorical"),
        ([f"{k:02}/02/2024" for k in range(1, 12)], "day or the month"),
        ([f"{k:02}-02-03" for k in range(1, 12)], "day or the month"),
        ([*"1234567", "Total"], "'Total' in row 7"),
        ([*range(355, 366), *range(1, 10)], "one jump: 365 in row 10, 1 in row 11"),
        ([*range(200, 366), *range(1, 200)], "one jump"),
        ([*range(20240125, 20240132), *range(20240201, 20240205)], "%Y%m%d"),
        ([*range(202305, 202313), 202401], '"%Y%m"'),
        (np.arange(10) * 5, "step=5"),
    ],
)
def test_times_that_could_mislead_are_refused(make_table, times, message):
    with pytest.raises(DataError, match=message):
        read_series(make_table(time=times))


def test_a_mistyped_year_is_questioned_and_allocates_nothing(make_table):
    days = pd.date_range("2024-01-01", periods=30).strftime("%Y-%m-%d").tolist()
    with pytest.raises(DataError, match="one jump: 2204-01-11"):
        read_series(make_table(time=[*days[:10], "2204-01-11", *days[11:]]))
    with pytest.warns(DataWarning, match="2204-01-31.*mistyped"):
        read_series(make_table(time=[*days, "2204-01-31"]))
    seconds = [*pd.date_range("2024-01-01", periods=30, freq="s"), pd.Timestamp("2204-01-01")]
    with pytest.raises(DataError, match=r"limit of 10,000,000.*2204-01-01 00:00:00 in row 30"):
        read_series(make_table(time=seconds))
    table = make_table(time=[*range(20), *range(9_000_000, 9_000_020)])
    tracemalloc.start()
    read_series(table).append_future_rows(3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("dayno", "day_var"), ("beep_number", "beep_var"), ("SubjectID", "one person"), ("week", "time_var")],
)
def test_rows_are_not_consecutive_beside_a_column_that_says_otherwise(make_table, name, remedy):
    table = make_table(**{name: np.arange(20) // 5})
    with pytest.raises(DataError, match=f"{name}.*{remedy}"):
        read_series(table, AB)
    assert read_series(table.assign(**{name: 1}), AB).in_likelihood.all()


def test_names_that_only_resemble_times_are_ignored(make_table):
    other = np.arange(20) % 7
    assert read_series(
        make_table(daily_stress=other, reaction_time=other, paranoid=other, sunday=other), AB
    ).in_likelihood.all()


def test_holes_in_the_index_are_a_question(make_table):
    table = make_table(20).drop([5, 6])
    for holed in (table, table.reset_index(), table.reset_index(names="Unnamed: 0")):
        with pytest.raises(DataError, match=r"dropna.*time_var="):
            read_series(holed)
    assert read_series(table, time_var="index").n_transitions == 16
    assert read_series(table, gaps="join").n_transitions == 17


def test_two_columns_of_dates_are_a_question(make_table):
    days = pd.date_range("2024-01-01", periods=20)
    with pytest.raises(DataError, match=r"'sent' and 'answered'.*time_var="):
        read_series(make_table(sent=days, answered=days), AB)


@pytest.mark.parametrize("name", ["id", "beep"])
def test_ids_or_beeps_beside_distinct_times_get_a_warning(make_table, name):
    with pytest.warns(DataWarning, match=f"'{name}' varies"):
        read_series(make_table(time=np.arange(20), **{name: np.arange(20) // 10}), AB)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gaps": "joined"}, "Did you mean 'join'"),
        ({"timevar": "time"}, "Did you mean 'time_var'"),
        ({"time_var": "tiem"}, "Did you mean 'time'"),
        ({"beep_var": "time"}, "both day_var"),
        ({"time_var": "time", "day_var": "time"}, "not both"),
        ({"origin": "07:00"}, "needs step"),
        ({"step": "1D", "gaps": "join"}, "just one"),
        ({"step": 2}, "length of time"),
        ({"step": "-1D"}, "length of time"),
        ({"step": "often"}, "length of time"),
        ({"step": "1D", "origin": "01/02/2024"}, "`origin` must"),
        ({"standardize": "no"}, "True or False"),
    ],
)
def test_bad_keywords_are_named(make_table, options, message):
    with pytest.raises(DataError, match=message):
        read_series(make_table(time=pd.date_range("2024-01-01", periods=20)), AB, **options)


def test_stock_and_bond_returns(read_real_table):
    returns = np.log(read_real_table("spy_tlt_2002_2025").set_index("date")).diff().dropna()
    with pytest.warns(DataWarning, match="market holidays"):
        assert read_series(returns, gaps="break").n_transitions == 5508
    assert read_series(returns, gaps="join").n_transitions == 5716
