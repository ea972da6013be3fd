"""From a user's table to a `TimeSeriesData`: the time grid, the usable rows and the scaling."""

from dcvar.data.covariates import Covariates
from dcvar.data.panel import Panel
from dcvar.data.series_reader import SeriesOptions, read_series
from dcvar.data.time_series import TimeSeriesData

__all__ = ["Covariates", "Panel", "SeriesOptions", "TimeSeriesData", "read_series"]
