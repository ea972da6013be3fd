"""Read and store data without a fit."""

import numpy as np

from dcvar.data.panel_reader import drop_unusable_units, read_panel_rows
from dcvar.io.netcdf import build_series_dataset, read_series_dataset


def read_panel(table, vars, id_var, predictors=(), **keywords):
    """Return the panel and its notes, for variables whose values are all exact."""
    panel_rows = read_panel_rows(table, vars, id_var, predictors, **keywords)
    return drop_unusable_units(panel_rows, np.isfinite(panel_rows.series.values))


def reload_series(series):
    """Return the series as a saved fit restores it."""
    return read_series_dataset(build_series_dataset(series))
