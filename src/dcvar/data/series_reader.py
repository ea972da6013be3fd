"""Validate a user's table and keywords, and read them as a `TimeSeriesData`."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from dcvar._keywords import define_keywords
from dcvar.data import describe, roles, screening
from dcvar.data.categories import list_ordered_categories
from dcvar.data.columns import (
    CodesByColumn,
    NaValues,
    mask_missing_values,
    read_values,
    resolve_na_values,
    validate_missing_codes,
)
from dcvar.data.covariates import read_covariates
from dcvar.data.keywords import DATA_SECTIONS
from dcvar.data.order import validate_alignment
from dcvar.data.repeated_rows import validate_distinct_rows
from dcvar.data.table import as_names, as_table, describe_header_problem, get_row_labels
from dcvar.data.time_grid import Layout, TimeGrid
from dcvar.data.time_series import MAX_LAGS, MAX_VARIABLES, TimeSeriesData
from dcvar.errors import (
    DataError,
    emit_warning,
    make_choice_error,
    record_data_warnings,
    validate_boolean,
    validate_integer,
)


class SeriesOptions(TypedDict, total=False):
    """The keywords of `read_series` that every fitter passes on."""

    time_var: Hashable
    day_var: Hashable
    beep_var: Hashable
    period_var: Hashable
    step: Any
    origin: Any
    gaps: Literal["bridge", "break", "join"]
    standardize: bool
    mean_covariates: Sequence[Hashable]
    trend: bool
    na_values: NaValues


class ParsedTable(NamedTuple):
    """A table whose variables and time columns have been identified."""

    table: pd.DataFrame
    names: tuple[Hashable, ...]
    values: np.ndarray  # (row of the table, variable)
    grid: TimeGrid
    predictors: tuple[Hashable, ...]
    na_values: CodesByColumn
    used_names: tuple[Hashable, ...]  # of every column and index level that the model reads

    @property
    def is_observed(self) -> np.ndarray:
        """The rows of the table in which some variable has a value."""
        return ~np.isnan(self.values).all(axis=1)

    @property
    def row_labels(self) -> pd.Index:
        """The labels by which a warning names rows. A fit stores its warnings, so they omit a private index."""
        return get_row_labels(self.table, self.used_names)


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """The keywords of `read_series`, which documents them."""

    time_var: Hashable = None
    day_var: Hashable = None
    beep_var: Hashable = None
    period_var: Hashable = None
    step: Any = None
    origin: Any = None
    gaps: Literal["bridge", "break", "join"] = "bridge"
    na_values: NaValues = None
    standardize: bool = True
    mean_covariates: Hashable | Sequence[Hashable] = ()
    trend: bool = False
    covariates: Hashable | Sequence[Hashable] = ()
    standardize_covariates: bool = True
    lags: int = 1

    def __post_init__(self) -> None:
        validate_integer(self.lags, "lags", 0, MAX_LAGS)
        for field in fields(self):
            if field.type is bool:
                validate_boolean(getattr(self, field.name), field.name)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> DataOptions:
        """Select the data keywords among a function's arguments."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def parse_table(
        self,
        data: Any,
        vars: Sequence[Hashable] | None,
        id_names: tuple[Hashable, ...] = (),
        predictors: tuple[Hashable, ...] = (),
    ) -> ParsedTable:
        """Identify the variables and the time columns, which are never among `id_names` and `predictors`."""
        panel_names = (*id_names, *predictors)
        time_names = _resolve_time_columns(self.time_var, self.day_var, self.beep_var, self.period_var)
        _validate_spacing(time_names, self.step, self.origin, self.gaps)
        table, names = as_table(data), as_names(vars)
        covariates = (*as_names(self.mean_covariates), *as_names(self.covariates), *panel_names)
        if vars is not None:
            _validate_variable_names(names, time_names + covariates)
            table, values, declared = self._read_values(table, names, predictors)
        time_names = time_names or roles.find_time_column(table, names + panel_names)
        if not time_names and self.gaps != "join":
            roles.validate_consecutive_rows(table, names + panel_names)
        elif not time_names:
            roles.validate_row_order(table, names + covariates)
        if not time_names and self.step is not None:
            raise DataError("`step` needs times; name their column with time_var=.")
        if vars is None:
            names = _infer_variable_names(table, time_names + covariates)
            table, values, declared = self._read_values(table, names, predictors)
        if not time_names:
            screening.validate_no_totals_row(values)
        validate_alignment(names, values)
        grid = TimeGrid.from_keywords(time_names, self.gaps, self.step)
        return ParsedTable(table, names, values, grid, predictors, declared, names + time_names + covariates)

    def _read_values(
        self, table: pd.DataFrame, names: tuple[Hashable, ...], predictors: tuple[Hashable, ...]
    ) -> tuple[pd.DataFrame, np.ndarray, CodesByColumn]:
        """Return the table with `na_values` masked, the values of its variables, and each column's codes."""
        masked_names = (*names, *as_names(self.covariates), *as_names(self.mean_covariates), *predictors)
        declared = resolve_na_values(self.na_values, table, masked_names)
        table = mask_missing_values(table, masked_names, declared)
        return table, read_values(table, names, list_ordered_categories(table, names)), declared

    def build_series(self, parsed: ParsedTable, rows: np.ndarray, layout: Layout) -> TimeSeriesData:
        """Return those rows of the table in that layout, not yet scaled."""
        table, names = parsed.table, parsed.names
        covariate_names, mean_names = as_names(self.covariates), as_names(self.mean_covariates)
        ordered = table.iloc[rows]
        validate_missing_codes(ordered, names, parsed.na_values, (*covariate_names, *mean_names, *parsed.predictors))
        ordered = ordered.set_axis(parsed.row_labels[rows])
        covariates = read_covariates(
            ordered, covariate_names, layout.grid_index, trend=False, standardize=bool(self.standardize_covariates)
        )
        mean_covariates = read_covariates(
            ordered, mean_names, layout.grid_index, trend=bool(self.trend), standardize=True
        )
        return TimeSeriesData(
            names=names,
            values=parsed.values[rows],
            center=np.zeros(len(names)),
            scale=np.ones(len(names)),
            standardize=bool(self.standardize),
            **layout._asdict(),
            is_held_out=np.zeros(len(rows) - 1, bool),
            time_name=parsed.grid.time_name,
            grid=parsed.grid,
            covariates=covariates,
            mean_covariates=mean_covariates,
            rows=rows,
            table_length=len(table),
            dropped=len(table) - len(rows),
            table=table,
            categories=list_ordered_categories(table, names),
            na_values=tuple(parsed.na_values.items()),
            lag_count=int(self.lags),
        )

    def warn_about_structure(self, parsed: ParsedTable, id_names: tuple[Hashable, ...] = ()) -> None:
        """Warn of a column that looks like an id or a beep, unless the keywords already account for it."""
        suspected_roles = [] if id_names else ["id"]
        if len(parsed.grid.columns) < 2 and self.gaps != "join" and self.step is None:
            suspected_roles.append("beep")
        known_names = (*parsed.names, *parsed.grid.columns, *id_names, *parsed.predictors)
        roles.warn_about_structure(parsed.table, known_names, suspected_roles)


@define_keywords(DATA_SECTIONS)
def read_series(
    data: Any,
    vars: Sequence[Hashable] | None = None,
    *,
    time_var: Hashable = None,
    day_var: Hashable = None,
    beep_var: Hashable = None,
    period_var: Hashable = None,
    step: Any = None,
    origin: Any = None,
    gaps: Literal["bridge", "break", "join"] = "bridge",
    na_values: NaValues = None,
    standardize: bool = True,
    mean_covariates: Hashable | Sequence[Hashable] = (),
    trend: bool = False,
    covariates: Hashable | Sequence[Hashable] = (),
    standardize_covariates: bool = True,
    lags: int = 1,
) -> TimeSeriesData:
    """Read a table as the fitters do: sort it by time, and find the rows that a model can use.

    Parameters
    ----------
    %(data)s
    %(vars)s
    %(data_keywords)s
    covariates : list of column names, default ()
        Covariates that explain the dependence.
    standardize_covariates : bool, default True
        Whether to scale `covariates`. Mean covariates are always scaled.
    %(lags)s

    Returns
    -------
    TimeSeriesData
        The rows in time order. Its method `account` says which rows are used.

    Raises
    ------
    DataError
        If the table or an argument cannot be used. The message names the cause and the remedy.
    """
    options = DataOptions.from_arguments(locals())
    with record_data_warnings() as messages:
        series = read_series_rows(data, vars, options)
        warn_about_unit_roots(series)
    return series.add_data_warnings(messages)


def read_series_rows(data: Any, vars: Sequence[Hashable] | None, options: DataOptions) -> TimeSeriesData:
    """Read a series. The check for a unit root is left to the caller, who may first add terms to the means."""
    parsed = options.parse_table(data, vars)
    rows, labels = parsed.grid.read_labels(parsed.table, parsed.is_observed)
    grid = parsed.grid.infer_spacing(labels, options.step, options.origin)
    if "time" in labels:
        grid = grid.detect_holidays(labels["time"][parsed.is_observed[rows]])
    rows, labels = grid.drop_holidays(rows, labels, parsed.is_observed)
    layout = grid.build_layout(labels)
    series = options.build_series(parsed._replace(grid=grid), rows, layout).rescale_values()

    validate_rows(series, parsed.row_labels[rows])
    grid.warn_about_gaps(layout)
    options.warn_about_structure(parsed)
    warn_about_values(series, parsed.row_labels[rows])
    return series


def warn_about_unit_roots(series: TimeSeriesData) -> None:
    linked_rows = 1 + np.flatnonzero(series.is_linked)
    lag_rows = series.previous_row[linked_rows]
    screening.warn_about_unit_roots(series.names, series.y, linked_rows, lag_rows, series.mean_covariates.values)


def _resolve_time_columns(time: Hashable, day: Hashable, beep: Hashable, period: Hashable) -> tuple[Hashable, ...]:
    if time is not None and any(name is not None for name in (day, beep, period)):
        raise DataError("pass either time_var=, or day_var= and beep_var= for a diary, but not both.")
    if (beep is not None and day is None) or (period is not None and beep is None):
        raise DataError("a diary needs both day_var= and beep_var=; with one row a day, pass time_var= alone.")
    names = as_names([name for name in (time, day, beep, period) if name is not None])
    if len(set(names)) < len(names):
        raise DataError(f"day_var, beep_var and period_var must name different columns, not {names}.")
    return names


def _validate_spacing(time_names: tuple[Hashable, ...], step: Any, origin: Any, gaps: str) -> None:
    if gaps not in ("bridge", "break", "join"):
        raise make_choice_error("value for gaps", gaps, ("bridge", "break", "join"))
    if origin is not None and step is None:
        raise DataError("`origin` says where a grid starts, so it needs step= too.")
    if step is not None and (gaps == "join" or len(time_names) > 1):
        raise DataError('step=, beep_var= and gaps="join" each define which rows are consecutive; pass just one.')


def count_variables(vars: Sequence[Hashable] | None) -> int:
    """Validate `vars` as far as is possible without the table. If it is omitted, the table must have two variables."""
    if vars is None:
        return 2
    names = as_names(vars)
    if not 2 <= len(names) <= MAX_VARIABLES or len(set(names)) < len(names):
        raise DataError(f"`vars` must name 2 to {MAX_VARIABLES} different columns, not {list(names)[:20]}.")
    return len(names)


def _validate_variable_names(names: tuple[Hashable, ...], reserved: tuple[Hashable, ...]) -> None:
    count_variables(names)
    for name in names:
        if name in reserved:
            raise DataError(f"column {name!r} is in `vars`, so it cannot also be a time or a covariate.")


def _infer_variable_names(table: pd.DataFrame, reserved: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    names = [name for name in table.columns if name not in reserved and not str(name).startswith("Unnamed: ")]
    if len(names) != 2:
        raise DataError(
            f"name the series with vars=[..., ...]: the table has {len(names):,} candidate columns, "
            f"{names[:20]}.{describe_header_problem(table)}"
        )
    if all(isinstance(name, str) for name in names) and pd.to_numeric(names[0], errors="coerce") % 1 > 0:
        raise DataError(
            f"the columns are named {names}, which looks like a row of data; read the file with header=None, "
            "or pass these names as vars=."
        )
    return tuple(names)


def validate_rows(series: TimeSeriesData, row_labels: pd.Index) -> None:
    is_declared_valid = all((name, ()) in series.na_values for name in series.names)
    validate_distinct_rows(series.names, series.values, row_labels, is_declared_valid=is_declared_valid)


def warn_about_values(series: TimeSeriesData, row_labels: pd.Index) -> None:
    """Warn of outliers, and of covariates whose missing values exclude over a tenth of the likelihood."""
    columns = series.list_columns()
    for name, values in columns:
        if (name, ()) not in series.na_values:
            screening.warn_about_outliers(name, values, row_labels)
    incomplete_names = [name for name, values in columns[len(series.names) :] if np.isnan(values).any()]
    if not incomplete_names:
        return
    if series.grid.bridges_gaps:
        noun, exclusions = "rows", describe.count_excluded_rows(series)
    else:
        noun, exclusions = "transitions", describe.count_excluded_transitions(series)
    excluded_count = exclusions.get(describe.MISSING_COVARIATE, 0)
    total_count = excluded_count + series.n_observations
    if excluded_count > 0.1 * total_count:
        emit_warning(
            f"missing values of the covariates {incomplete_names} cost {excluded_count:,} of {total_count:,} "
            f"{noun}; fill them in where they are known, or leave those covariates out."
        )
