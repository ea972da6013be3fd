"""The generated covariates of time-of-day and weekday means."""

import numpy as np
import pandas as pd
import pytest
from support.synthetic import make_noise_table

from dcvar.data import read_series
from dcvar.data.seasons import MAX_KNOTS, find_season
from dcvar.io.series_schema import decode_series, encode_series

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.DataWarning")
ROWS = np.arange(120)
JITTER = pd.to_timedelta(np.random.default_rng(0).integers(0, 170, len(ROWS)), "min")
# Four intervals of three hours from 09:00 in local time.
STARTS = pd.Timestamp("2024-04-20 09:00") + pd.to_timedelta(ROWS // 4 * 24 + ROWS % 4 * 3, "h")
# The columns of times, their keywords, each row's position in the cycle, and the covariates' names.
LAYOUTS = {
    "diary": (
        {"day": ROWS // 3, "beep": ROWS % 3 + 1},
        {"day_var": "day", "beep_var": "beep"},
        ROWS % 3,
        ["beep[2]", "beep[3]"],
    ),
    "timestamps": (
        {"time": (STARTS + JITTER).tz_localize("Europe/Berlin")},
        {"step": "3h", "origin": "09:00"},
        ROWS % 4,
        ["time_of_day[12:00]", "time_of_day[15:00]", "time_of_day[18:00]"],
    ),
    "days": (
        {"time": pd.date_range("2024-01-03", periods=len(ROWS))},
        {},
        (ROWS + 2) % 7,
        [f"weekday[{day}]" for day in ("Tue", "Wed", "Thu", "Fri", "Sat", "Sun")],
    ),
    "business days": (
        {"time": pd.bdate_range("2024-01-03", periods=len(ROWS))},
        {},
        (ROWS + 2) % 5,
        [f"weekday[{day}]" for day in ("Tue", "Wed", "Thu", "Fri")],
    ),
}
each_layout = pytest.mark.parametrize(("times", "keywords", "positions", "names"), LAYOUTS.values(), ids=LAYOUTS)


def read_seasonal_series(table, **keywords):
    series = read_series(table, ["a", "b"], **keywords)
    return series.add_mean_terms(season=find_season(series.grid, series.labels))


@each_layout
def test_the_columns_are_dummy_variables_of_the_positions(times, keywords, positions, names):
    covariates = read_seasonal_series(make_noise_table(len(ROWS), **times), **keywords).mean_covariates
    assert list(covariates.names) == names
    np.testing.assert_array_equal(covariates.raw, np.eye(len(names) + 1)[positions, 1:])


@each_layout
def test_later_rows_continue_the_cycle_and_the_trend_after_saving(times, keywords, positions, names):
    table = make_noise_table(len(ROWS), **times)
    saved = decode_series(*encode_series(read_seasonal_series(table[:97], trend=True, **keywords)))
    expected = np.column_stack([np.eye(len(names) + 1)[positions, 1:], saved.append_table(table[97:]).grid_index])
    np.testing.assert_array_equal(saved.append_table(table[97:]).mean_covariates.raw, expected)
    np.testing.assert_array_equal(saved.append_future_rows(3).mean_covariates.raw, expected[:100])


def test_a_time_of_day_that_was_never_observed_is_interpolated():
    times, keywords, _, _ = LAYOUTS["timestamps"]
    series = read_seasonal_series(make_noise_table(len(ROWS), **times), **keywords)
    # Five steps lead from 18:00 to the reference at 09:00.
    np.testing.assert_allclose(series.append_future_rows(5).mean_covariates.raw[-5:, -1], [0.8, 0.6, 0.4, 0.2, 0])


def test_a_fine_grid_has_a_bounded_number_of_columns():
    table = make_noise_table(400, time=pd.date_range("2024-01-01", periods=400, freq="15min"))
    assert len(read_seasonal_series(table).mean_covariates.names) == MAX_KNOTS - 1


@pytest.mark.parametrize(
    "times",
    [ROWS, pd.date_range("2024-01-01", periods=120, freq="W"), pd.date_range("2024-01-01", periods=120, freq="min")],
    ids=["integers", "weeks", "two hours"],
)
def test_times_that_do_not_repeat_a_day_or_a_week_have_no_season(times):
    series = read_series(make_noise_table(len(ROWS), time=times))
    assert find_season(series.grid, series.labels) is None
