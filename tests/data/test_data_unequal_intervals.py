"""`step` puts irregular times on a grid, and moves the rows that collide."""

import itertools
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.reading import read_panel, reload_series

from dcvar.data import read_series
from dcvar.data.collisions import compute_grid_shift
from dcvar.data.frequency import INTEGERS
from dcvar.errors import DataError

NAMES = ["a", "b"]
GRID = {"step": 1, "origin": 0}
EARLY_TIMES = [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]


@pytest.fixture
def kossakowski(read_real_table):
    table = read_real_table("esm_kossakowski")
    times = pd.to_datetime(table["date"] + " " + table["beeptime"], format="%d/%m/%y %H:%M")
    return table[["satisfied", "strong"]].assign(time=times)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([10.1, 10.3], [9, 10]),
        ([10.7, 10.9], [10, 11]),
        ([9.5, 10.1, 10.3], [9, 10, 11]),
        ([10.7, 10.9, 11.5], [9, 10, 11]),
        ([10.1, 10.5, 10.9], [9, 10, 11]),
    ],
)
def test_a_colliding_row_moves_to_the_nearest_free_grid_point(make_table, times, expected):
    series = read_series(make_table(time=EARLY_TIMES + times), **GRID)
    assert series.grid_index.tolist() == [*range(6), *expected]


@pytest.mark.parametrize("seed", range(20))
def test_no_ordered_assignment_moves_the_rows_less(seed):
    times = np.sort(np.random.default_rng(seed).uniform(0, 6, 5))
    shift, intervals = compute_grid_shift(INTEGERS, pd.Series(times)), np.floor(times)
    assignments = np.array(list(itertools.combinations(range(-3, 9), 5)))
    assert (np.diff(intervals + shift) > 0).all()
    assert (shift**2).sum() == ((assignments - intervals) ** 2).sum(axis=1).min()


@pytest.mark.parametrize("gaps", ["bridge", "break"])
def test_moves_are_printed_and_saved(make_table, gaps):
    series = read_series(make_table(time=[*EARLY_TIMES, 10.1, 10.5, 10.9]), gaps=gaps, **GRID)
    assert reload_series(series).account().endswith("Moved 2 rows to a free grid point, by at most 1 step.")


def test_equal_times_are_refused(make_table):
    with pytest.raises(DataError, match="times repeat"):
        read_series(make_table(time=[*EARLY_TIMES, 10.5, 10.5]), **GRID)


def test_a_step_that_is_too_long_is_refused_with_a_working_remedy(make_table):
    minutes = np.random.default_rng(1).uniform(20, 70, 200).cumsum()
    table = make_table(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"))
    with pytest.raises(DataError, match="too many rows share an interval") as error:
        read_series(table, step="1D")
    assert read_series(table, step=re.findall(r"step='(\w+)'", str(error.value))[0]).n_observations == 199


def test_appended_rows_never_move_the_fitted_ones(make_table):
    series = reload_series(read_series(make_table(time=[*EARLY_TIMES, 10.7, 10.9]), **GRID))
    extended = series.append_table(make_table(time=[10.95, 11.2, 20.5]))
    assert extended.grid_index[6:].tolist() == [10, 11, 12, 13, 20]


def test_appended_rows_may_not_collide_on_an_inferred_calendar(make_table):
    series = read_series(make_table(time=pd.date_range("2024-01-01", periods=10)))
    with pytest.raises(DataError, match=r"share an interval.*step="):
        series.append_table(make_table(time=pd.to_datetime(["2024-01-11 08:00", "2024-01-11 20:00"])))


@pytest.mark.parametrize(("times", "row_count", "last_index"), [([10.7, 10.9], 8, 11), ([10.1, 10.3], 7, 9)])
def test_a_forecast_continues_from_a_moved_row(make_table, times, row_count, last_index):
    series = read_series(make_table(time=EARLY_TIMES + times), **GRID).head(row_count)
    extended = series.append_future_rows(2)
    assert extended.grid_index[-3:].tolist() == [last_index, last_index + 1, last_index + 2]
    assert extended.labels["time"].is_monotonic_increasing


def test_future_covariates_are_matched_after_a_moved_row(make_table):
    table = make_table(time=[*EARLY_TIMES, 10.7, 10.9], x=np.arange(8) % 3)
    series = read_series(table, NAMES, mean_covariates="x", **GRID)
    extended = series.append_future_rows(1, pd.DataFrame({"time": [11.5, 12.5], "x": [0, 2]}))
    assert extended.mean_covariates.raw[-1].tolist() == [2]


def test_each_persons_rows_move_on_the_shared_grid(make_table):
    table = make_table(id=[1] * 8 + [2] * 3, time=[*EARLY_TIMES, 10.7, 10.9, 3.1, 3.3, 10.5])
    panel, _ = read_panel(table, NAMES, "id", **GRID)
    assert panel.shared_grid_index[6:].tolist() == [10, 11, 2, 3, 10]
    assert "Moved 2 rows" in panel.account()
    person = panel.select_as_series(np.arange(8, 11)).append_table(make_table(time=[10.8]))
    assert_array_equal(person.grid_index, [0, 1, 8, 9])


def test_memory_does_not_grow_with_the_empty_grid_points(make_table):
    table = make_table(time=np.random.default_rng(1).uniform(1, 2, 500).cumsum())
    peaks = []
    for step in (1, 1, 1e-4):  # the first run fills caches
        tracemalloc.start()
        read_series(table, step=step).append_future_rows(5).account()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize("kind", ["dates", "numbers"])
def test_the_step_that_is_suggested_for_random_times_moves_few_rows(make_table, kind):
    hours = np.random.default_rng(1).exponential(2, 300).cumsum()
    table = make_table(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h") if kind == "dates" else hours)
    with pytest.raises(DataError) as error:
        read_series(table)
    step = re.findall(r"Pass step='?([\w.]+)", str(error.value))[0]
    series = read_series(table, step=step if kind == "dates" else float(step))
    assert np.count_nonzero(series.grid_shift) <= 15


def test_an_hour_is_suggested_for_kossakowskis_timestamps(kossakowski):
    with pytest.raises(DataError, match="Pass step='1h'"):
        read_series(kossakowski)


def test_kossakowskis_timestamps_give_every_observed_row_but_the_first(kossakowski):
    series = read_series(kossakowski, step="1h")
    assert series.n_observations == len(kossakowski.dropna(subset=["satisfied", "strong"], how="all")) - 1
    assert np.abs(series.grid_shift).max() == 1


@pytest.mark.parametrize(
    ("frequency", "keywords", "expected"),
    [
        ("2h", {"step": "1h"}, (1, "hours")),
        ("90min", {}, (90, "minutes")),
        ("D", {}, (1, "days")),
        ("B", {}, (1, "business days")),
        ("2W", {}, (2, "weeks")),
        ("QS", {}, (1, "quarters")),
        ("6MS", {"step": "6M"}, (6, "months")),
        ("D", {"gaps": "join"}, None),
    ],
)
def test_a_step_has_a_duration_in_the_longest_suitable_unit(make_table, frequency, keywords, expected):
    table = make_table(time=pd.date_range("2024-01-01", periods=30, freq=frequency))
    assert read_series(table, **keywords).grid.step_duration == expected
