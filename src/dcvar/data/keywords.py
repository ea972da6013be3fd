"""The documentation of the parameters that `read_series` and the fitters share."""

_DATA = """\
data : DataFrame, mapping or array
    A pandas, polars or Arrow table, a mapping of columns, or an array with one column for each variable."""
_VARS = """\
vars : list of column names, optional
    The 2 to 12 variables. They may be omitted if the table has just two columns beside its times and covariates."""
_LAGS = """\
lags : int, default 1
    The order of the VAR, from 0 to 5. A series' likelihood conditions on that many rows, and on at least one."""
_KEYWORDS = """\
time_var : column name, optional
    The column or index level of times. By default a `time` column, a dated index or the only column of
    dates. With none of these, the rows are consecutive.
day_var, beep_var, period_var : column name, optional
    The day, beep and period columns of a diary. No row is predicted from an earlier day or period.
step, origin : str, number or Timedelta, optional
    A grid for irregular timestamps, such as ``step="1h"`` or ``step="90min", origin="07:30"``. Rows that
    share an interval move to the nearest free ones.
gaps : {"bridge", "break", "join"}, default "bridge"
    "bridge" uses every observed row, and predicts it across the steps since the last one. "break" uses only
    pairs of adjacent rows. "join" treats all rows as consecutive, as for trading days.
na_values : scalar, list or dict of lists, optional
    Values to read as missing, such as ``[-99, "Don't know"]``, for all columns or by column. By default a
    value that looks like a missing-value code raises a `DataError`; ``[]`` declares every value valid.
standardize : bool, default True
    Whether to centre each variable and divide it by its SD. The priors apply on that scale.
mean_covariates : list of column names, default ()
    Covariates that shift the means.
trend : bool, default False
    Whether the means have a linear trend."""

DATA_SECTIONS = {"data": _DATA, "vars": _VARS, "lags": _LAGS, "data_keywords": _KEYWORDS}
