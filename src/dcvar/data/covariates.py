"""Covariate columns as a scaled design matrix, with the levels and scaling that encode later rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcvar.data.seasons import Season
from dcvar.data.table import format_rows, get_column, is_text, to_numbers, to_plain_column
from dcvar.errors import DataError, emit_warning

MAX_COVARIATES = 50
TREND = "trend"


class LevelShift(NamedTuple):
    """A generated covariate that is 0 before `grid_index` and 1 from it on."""

    grid_index: int
    time: str  # of the first row at the new level, as printed

    @property
    def name(self) -> str:
        return f"shift[{self.time}]"


def build_shift_columns(shifts: Sequence[LevelShift], grid_index: np.ndarray) -> np.ndarray:
    """Return (row, shift) for the rows at `grid_index`."""
    return np.greater_equal.outer(grid_index, [shift.grid_index for shift in shifts]).astype(float)


@dataclass(frozen=True, eq=False)
class Covariates:
    """p covariates over T rows. An effect on `values`, divided by `scale`, is per unit of the covariate."""

    columns: tuple[Hashable, ...]  # of the user's table
    levels: tuple[tuple[str, ...], ...]  # of each column, the reference first; none for numbers
    trend: bool
    standardize: bool
    raw: np.ndarray  # (T, p) in the data's units, NaN where missing
    center: np.ndarray
    scale: np.ndarray
    season: Season | None = None
    shifts: tuple[LevelShift, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A column's name, or "column[level]" for each level after the first; then the season, shifts and trend."""
        names = []
        for column, levels in zip(self.columns, self.levels, strict=True):
            names += [f"{column}[{level}]" for level in levels[1:]] if levels else [str(column)]
        if self.season:
            names += self.season.names
        names += [shift.name for shift in self.shifts]
        return (*names, TREND) if self.trend else tuple(names)

    @cached_property
    def values(self) -> np.ndarray:
        return (self.raw - self.center) / self.scale

    @property
    def is_complete(self) -> np.ndarray:
        return ~np.isnan(self.raw).any(axis=1)

    def get_numeric_columns(self) -> dict[Hashable, np.ndarray]:
        """Return the raw values of each column that is not categorical."""
        return {
            column: self.raw[:, self.names.index(str(column))]
            for column, levels in zip(self.columns, self.levels, strict=True)
            if not levels
        }

    @property
    def shift_slice(self) -> slice:
        """The positions of the level shifts' columns, or the position at which they would be inserted."""
        stop = len(self.names) - 1 if self.trend else len(self.names)
        return slice(stop - len(self.shifts), stop)

    @property
    def season_slice(self) -> slice:
        """The positions of the season's columns, or the position at which they would be inserted."""
        stop = self.shift_slice.start
        return slice(stop - len(self.season.names) if self.season else stop, stop)

    def add_season(self, season: Season, columns: np.ndarray) -> Covariates:
        """Return an unscaled copy with the season's `columns` (row, column)."""
        raw = np.insert(self.raw, [self.season_slice.start], columns, axis=1)
        return replace(self, season=season, raw=raw).reset_scaling()

    def add_shifts(self, shifts: Sequence[LevelShift], grid_index: np.ndarray) -> Covariates:
        """Return an unscaled copy with those level shifts, for the rows at `grid_index`."""
        raw = np.insert(self.raw, [self.shift_slice.stop], build_shift_columns(shifts, grid_index), axis=1)
        return replace(self, shifts=(*self.shifts, *shifts), raw=raw).reset_scaling()

    def add_trend(self, steps: np.ndarray) -> Covariates:
        """Return an unscaled copy with the trend, whose value in each row is in `steps`."""
        return replace(self, trend=True, raw=np.column_stack([self.raw, steps])).reset_scaling()

    def average_season(self) -> Covariates:
        """Return a copy in which every row has the average of the season's columns."""
        raw = self.raw.copy()
        raw[:, self.season_slice] = self.center[self.season_slice]
        return replace(self, raw=raw)

    def reset_scaling(self) -> Covariates:
        """Validate that the names are distinct, and return a copy whose `values` are `raw`."""
        column_count = len(self.names)
        if len(set(self.names)) < column_count:
            raise DataError(f"a name comes twice among the covariates {list(self.names)}; drop or rename one.")
        return replace(self, center=np.zeros(column_count), scale=np.ones(column_count))

    def append_rows(
        self, table: pd.DataFrame, grid_index: np.ndarray, season_columns: np.ndarray | None = None
    ) -> Covariates:
        """Append the table's rows, which are at `grid_index`, under the same levels and scaling."""
        blocks = [
            _encode_dummies(get_column(table, name), levels) if levels else to_numbers(get_column(table, name))
            for name, levels in zip(self.columns, self.levels, strict=True)
        ]
        if season_columns is not None:
            blocks.append(season_columns)
        blocks.append(build_shift_columns(self.shifts, grid_index))
        if self.trend:
            blocks.append(grid_index)
        rows = np.column_stack(blocks)
        return replace(self, raw=np.vstack([self.raw, rows]))

    def rescale_values(self, is_used: np.ndarray) -> Covariates:
        """Validate that the rows `is_used` identify every effect, and return a copy that is scaled by all rows.

        Level shifts are exempt: a refit on the rows before one keeps its column, whose effect then follows the prior.
        """
        if not self.names:
            return self
        is_shift = np.zeros(len(self.names), bool)
        is_shift[self.shift_slice] = True
        names, rows = list(compress(self.names, ~is_shift)), self.raw[is_used][:, ~is_shift]
        for name, column in zip(names, rows.T, strict=True):
            if is_constant(column):
                raise DataError(
                    f"covariate {name!r} is constant over the rows that enter the fit, so its effect cannot "
                    "be estimated; leave it out, or use rows over which it varies."
                )
        normalized = (rows - rows.mean(axis=0)) / (rows.std(axis=0) * np.sqrt(len(rows)))
        # The diagonal of R is the share of each column's length that the columns before it leave unexplained.
        unexplained = np.abs(np.diag(np.linalg.qr(normalized, mode="r")))
        if (redundant := np.flatnonzero(unexplained < 1e-7)).size:
            first = redundant[0]
            raise DataError(
                f"covariate {names[first]!r} is collinear with {names[:first]} over the rows "
                "that enter the fit, so their effects are not identified; leave one out."
            )
        if not self.standardize:
            return self
        sds = np.nanstd(self.raw, axis=0, ddof=1)
        return replace(self, center=np.nanmean(self.raw, axis=0), scale=np.where(sds > 0, sds, 1.0))


def read_covariates(
    table: pd.DataFrame,
    columns: tuple[Hashable, ...],
    grid_index: np.ndarray,
    *,
    trend: bool,
    standardize: bool,
) -> Covariates:
    """Return the covariates of a table that is in time order, not yet scaled."""
    levels = tuple(_read_levels(get_column(table, name)) for name in columns)
    column_count = sum(len(names) - 1 if names else 1 for names in levels)
    if trend:
        column_count += 1
    if column_count > MAX_COVARIATES:
        raise DataError(
            f"the covariates {list(columns)} make {column_count:,} columns, past the limit of {MAX_COVARIATES}; "
            "use fewer, or merge the levels of those that are text."
        )
    empty = Covariates(columns, levels, trend, standardize, np.empty((0, column_count)), np.empty(0), np.empty(0))
    return empty.reset_scaling().append_rows(table, grid_index)


def is_constant(numbers: np.ndarray) -> bool:
    """Whether numbers differ by no more than rounding, whatever their units."""
    return not len(numbers) or bool(np.ptp(numbers) <= 1e-14 * np.abs(numbers).max())


def _read_levels(column: pd.Series) -> tuple[str, ...]:
    """Return the levels that occur, in a Categorical's order or else sorted; none for a column of numbers."""
    cells = to_plain_column(column.dropna()).dropna()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = _normalize_levels(column.cat.remove_unused_categories().cat.categories.to_series()).dropna().unique()
    elif cells.dtype.kind == "b" or (is_text(cells) and not _is_mostly_numeric(cells)):
        levels = sorted(_normalize_levels(cells).unique())
    else:
        return ()
    if len(levels) < 2:
        raise DataError(f"covariate {column.name!r} is constant, so its effect cannot be estimated; leave it out.")
    folded = pd.Series(levels).str.casefold()
    if (is_similar := folded.duplicated(keep=False)).any():
        raise DataError(
            f"covariate {column.name!r} has levels that differ only in case, "
            f"{np.asarray(levels)[is_similar].tolist()[:4]}; spell each level one way."
        )
    if (
        len(levels) <= MAX_COVARIATES
        and (is_singleton := ~_normalize_levels(cells).duplicated(keep=False).to_numpy()).any()
    ):
        emit_warning(
            f"covariate {column.name!r} has levels that occur only once: {format_rows(cells, is_singleton)}. "
            "Are they typos?"
        )
    return tuple(levels)


def _is_mostly_numeric(cells: pd.Series) -> bool:
    """Numbers with a decimal comma, a unit sign or an occasional word must not turn into levels."""
    number = r"[-+\u2212($€£]*\s?[\d.,'\s]*\d(?:[eE][-+]?\d+)?\.?\s?[%)$€£]?"
    return bool(cells.astype(str).str.fullmatch(number).mean() >= 0.5)


def _normalize_levels(column: pd.Series) -> pd.Series:
    """Return levels as text. Equivalent Unicode spellings are one level, as are 1 and the 1.0 that a NaN makes it."""
    cells = to_plain_column(column)
    text = cells.astype(str).str.normalize("NFKC").str.replace(r"\s+", " ", regex=True)
    return text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).where(cells.notna())


def _encode_dummies(column: pd.Series, levels: tuple[str, ...]) -> np.ndarray:
    cells = _normalize_levels(column)
    codes, is_missing = pd.Index(levels).get_indexer(cells), cells.isna().to_numpy()
    if (is_unknown := (codes < 0) & ~is_missing).any():
        raise DataError(
            f"covariate {column.name!r} has a level that the fit has not seen: {format_rows(column, is_unknown)}. "
            f"Use one of {list(levels)}."
        )
    return np.where(is_missing[:, None], np.nan, codes[:, None] == np.arange(1, len(levels)))
