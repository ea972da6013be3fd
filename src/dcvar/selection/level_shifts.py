"""The number and the times of the level shifts in one series.

Each variable is its mean plus an AR(1) process, so a shift takes effect within one row, as a mean covariate does.
Shifts are added greedily. Their number minimises a penalised deviance, in which a trend or a random walk competes
with them, so that a gradual change is not approximated by steps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar

from dcvar.data import TimeSeriesData
from dcvar.selection.mean_statistics import MeanRegression, build_walk_basis, compute_walk_deviances

_MAX_SHIFT_COUNT = 4
_MIN_SEGMENT_LENGTH = 5  # in usable rows; a shorter excursion is left to the margins, as outliers
_TREND_PENALTY = 2.0  # Akaike's, for each variable
_LARGE_SHIFT_FACTOR = 2.0
_MAX_AUTOREGRESSION = 0.99
_RIDGE = 1e-6  # so that a step which the design already spans explains nothing


class _Optimum(NamedTuple):
    phi: float
    deviance: float


@dataclass(frozen=True, eq=False)
class _LevelRegression:
    """The regression of one variable on its mean's terms, with AR(1) errors. Its arrays cover the observed rows."""

    regression: MeanRegression
    gaps: np.ndarray  # grid steps from the previous observed row; 0 for the first row of the series or of a day

    @classmethod
    def from_regression(cls, series: TimeSeriesData, regression: MeanRegression) -> Self:
        days = np.append(0, series.crosses_night.cumsum())[regression.rows]
        gaps = np.where(np.diff(days), 0, np.diff(series.grid_index[regression.rows]))
        return cls(regression, np.append(0, gaps))

    def fit_shifts(self, shift_rows: Sequence[int]) -> _Optimum:
        return self._minimize_deviance(self._build_design(shift_rows))

    def compute_deviances(self, shift_rows: Sequence[int]) -> np.ndarray:
        """Return the deviance with those shifts alone, with a penalised trend too, and with a random walk too."""
        design, times = self._build_design(shift_rows), self.regression.times
        return np.array(
            [
                self._minimize_deviance(design).deviance,
                self._minimize_deviance(np.column_stack([design, times])).deviance + _TREND_PENALTY,
                self._minimize_deviance(design, build_walk_basis(times, len(times))).deviance,
            ]
        )

    def compute_shift_statistics(self, shift_rows: Sequence[int], phi: float, candidates: np.ndarray) -> np.ndarray:
        """Return twice the log likelihood ratio for a further shift at each of the rows `candidates`."""
        correlations, sds = self._compute_filter(phi)
        basis = np.linalg.qr(self._whiten_columns(self._build_design(shift_rows), phi)).Q
        outcomes = self._whiten_columns(self.regression.outcomes[:, None], phi)[:, 0]
        residuals = outcomes - basis @ (basis.T @ outcomes)

        # A whitened step is `first` in its first row and `later` after it, so its products are cumulative sums.
        first, later = 1 / sds, (1 - correlations) / sds
        columns = np.column_stack([residuals, basis])
        products = first[:, None] * columns + _sum_later_rows(later[:, None] * columns)
        squared_norms = first**2 + _sum_later_rows(later**2) - (products[:, 1:] ** 2).sum(axis=1)
        explained = products[:, 0] ** 2 / (squared_norms + _RIDGE) / (residuals @ residuals)
        statistics = -len(residuals) * np.log1p(-np.minimum(explained, 1 - _RIDGE))
        return np.append(statistics, 0)[np.searchsorted(self.regression.rows, candidates)]

    def _build_design(self, shift_rows: Sequence[int]) -> np.ndarray:
        rows = self.regression.rows
        return np.column_stack(
            [np.ones(len(rows)), self.regression.covariates, np.greater_equal.outer(rows, shift_rows)]
        )

    def _compute_filter(self, phi: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's correlation with the previous one, and its conditional SD for a marginal SD of 1."""
        correlations = np.where(self.gaps > 0, phi**self.gaps, 0)
        return correlations, np.sqrt(1 - correlations**2)

    def _whiten_columns(self, columns: np.ndarray, phi: float) -> np.ndarray:
        correlations, sds = self._compute_filter(phi)
        return (columns - correlations[:, None] * np.roll(columns, 1, axis=0)) / sds[:, None]

    def _minimize_deviance(self, design: np.ndarray, walk_basis: np.ndarray | None = None) -> _Optimum:
        """Return the best autoregressive coefficient and its deviance. A walk's coefficients are integrated out."""
        outcomes = self.regression.outcomes[:, None]
        responses = outcomes if walk_basis is None else np.column_stack([outcomes, walk_basis])

        def compute_deviance(phi: float) -> float:
            regressors, columns = self._whiten_columns(design, phi), self._whiten_columns(responses, phi)
            residuals = columns - regressors @ np.linalg.lstsq(regressors.T @ regressors, regressors.T @ columns)[0]
            log_determinant = 2 * np.log(self._compute_filter(phi)[1]).sum()
            deviance = len(outcomes) * np.log(residuals[:, 0] @ residuals[:, 0] + _RIDGE) + log_determinant
            if walk_basis is not None:
                deviance += compute_walk_deviances(residuals, residuals[:, 1:], len(outcomes)).min(initial=0)
            return float(deviance)

        bounds = (-_MAX_AUTOREGRESSION, _MAX_AUTOREGRESSION)
        result = minimize_scalar(compute_deviance, bounds=bounds, options={"xatol": 1e-3})
        return _Optimum(float(result.x), float(result.fun))


def find_shift_rows(series: TimeSeriesData, regressions: Sequence[MeanRegression]) -> list[int]:
    """Return the first row after each level shift, in time order. `regressions` are of the variables that change."""
    variables = [_LevelRegression.from_regression(series, regression) for regression in regressions]
    penalty = _compute_shift_penalty(series, len(variables))

    def compute_criterion(shift_rows: list[int]) -> float:
        deviances = np.sum([variable.compute_deviances(shift_rows) for variable in variables], axis=0)
        return float(deviances.min()) + penalty * len(shift_rows)

    return min(_list_models(series, variables, _MAX_SHIFT_COUNT), key=compute_criterion)


def has_large_shifts(series: TimeSeriesData, regressions: Sequence[MeanRegression]) -> bool:
    """Whether one or two shifts lower the deviance of a constant mean by `_LARGE_SHIFT_FACTOR` times their penalty."""
    variables = [_LevelRegression.from_regression(series, regression) for regression in regressions]
    penalty = _LARGE_SHIFT_FACTOR * _compute_shift_penalty(series, len(variables))

    def compute_criterion(shift_rows: list[int]) -> float:
        return sum(variable.fit_shifts(shift_rows).deviance for variable in variables) + penalty * len(shift_rows)

    return bool(min(_list_models(series, variables, 2), key=compute_criterion))


def _compute_shift_penalty(series: TimeSeriesData, variable_count: int) -> float:
    """Schwarz's penalty for each variable's effect, and twice that for the time."""
    return (variable_count + 2) * math.log(series.is_usable.sum())


def _list_models(series: TimeSeriesData, variables: list[_LevelRegression], max_count: int) -> list[list[int]]:
    """Return the best rows for each number of shifts, from zero."""
    usable_rows = np.flatnonzero(series.is_usable)
    models: list[list[int]] = [[]]
    # Each shift excludes under two segments of candidates, so this count always leaves one.
    for _ in range(min(max_count, len(usable_rows) // (2 * _MIN_SEGMENT_LENGTH))):
        rows = [*models[-1], _locate_shift(variables, usable_rows, models[-1], models[-1])]
        for index in range(len(rows)):  # the new shift changes the autoregression, and the best time of the others
            rows[index] = _locate_shift(variables, usable_rows, rows[:index] + rows[index + 1 :], rows)
        models.append(sorted(rows))
    return models


def _locate_shift(
    variables: list[_LevelRegression], usable_rows: np.ndarray, fixed_rows: list[int], current_rows: list[int]
) -> int:
    """Return the best row for a shift beside `fixed_rows`, at the autoregression that `current_rows` give."""
    boundaries = np.r_[0, np.searchsorted(usable_rows, fixed_rows), len(usable_rows)]
    distances = np.abs(np.subtract.outer(np.arange(len(usable_rows)), boundaries)).min(axis=1)
    candidates = usable_rows[distances >= _MIN_SEGMENT_LENGTH]
    statistics = np.zeros(len(candidates))
    for variable in variables:
        phi = variable.fit_shifts(current_rows).phi
        statistics += variable.compute_shift_statistics(fixed_rows, phi, candidates)
    return int(candidates[statistics.argmax()])


def _sum_later_rows(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=0) - values.cumsum(axis=0)
