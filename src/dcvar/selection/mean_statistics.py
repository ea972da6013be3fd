"""Likelihood-ratio statistics for a mean that changes, which decide `tv_mu="auto"` and `seasonal="auto"`.

Each variable is regressed on its own earlier values and on the other variables', so that serial dependence is
not taken for a change in the mean. The null model is wider than a VAR(1): it has the further lags that rounding
induces, an autoregressive coefficient that changes slowly, and a variance that changes.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from dcvar.data import Panel, TimeSeriesData

_MIN_ROW_COUNT = 25
_CLIP_LIMIT = 3.0  # in SDs; it bounds the influence of outliers
_RIDGE = 1e-6  # so that a term which the covariates already span explains nothing
_LAG_COUNT = 3
_INERTIA_TERM_COUNT = 3  # cosines, by which the autoregressive coefficient changes
_WALK_TERM_COUNT = 32
_WALK_SCALES = 2.0 ** np.arange(1, 8.5, 0.5)  # the SD of a walk's total change, in standard errors of the mean
_SHIFT_TIMES = np.linspace(0.1, 0.9, 33)
_VARIANCE_WINDOW_LENGTH = 41
_MIN_RELATIVE_VARIANCE = 0.2
_MAX_TIE_SHARE = 0.1
_NIGHT_CLASS = 4  # the classes 1, 2 and 3 hold the rows that many steps, or more, after the previous one


class ChangeStatistics(NamedTuple):
    """Twice the log likelihood ratio of each alternative to a constant mean."""

    trend: float
    shift: float
    walk: float


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanRegression:
    """The weighted regression of one variable under the null model. Its arrays cover the observed rows."""

    rows: np.ndarray  # positions in the series
    groups: np.ndarray  # each has its own intercept
    times: np.ndarray  # the rank of each row's time, scaled to (0, 1)
    outcomes: np.ndarray
    lags: np.ndarray  # (row, column)
    covariates: np.ndarray  # (row, column)
    weights: np.ndarray

    def compute_residuals(self, columns: np.ndarray) -> np.ndarray:
        """Return the weighted residuals of `columns` (row, column) on the intercepts, lags and covariates."""
        return _regress_out(columns, np.column_stack([self.lags, self.covariates]), self.groups, self.weights)

    @property
    def degrees_of_freedom(self) -> int:
        coefficient_count = self.groups.max() + 1 + self.lags.any(axis=0).sum() + self.covariates.shape[1]
        return len(self.rows) - int(coefficient_count)

    def compute_change_statistics(self, trend: np.ndarray) -> ChangeStatistics:
        return ChangeStatistics(
            self.compute_fixed_statistic(trend), self.compute_shift_statistic(), self.compute_walk_statistic()
        )

    def compute_fixed_statistic(self, columns: np.ndarray) -> float:
        """Return twice the log likelihood ratio for adding `columns` (row of the series, column) to the mean."""
        residuals = self.compute_residuals(np.column_stack([self.outcomes, columns[self.rows]]))
        outcomes, terms = residuals[:, 0], residuals[:, 1:]
        coefficients = np.linalg.solve(terms.T @ terms + _RIDGE * np.eye(terms.shape[1]), terms.T @ outcomes)
        remainder = outcomes - terms @ coefficients
        count = self.degrees_of_freedom - terms.shape[1] / 2 - 1  # Bartlett's correction
        return float(count * np.log(outcomes @ outcomes / (remainder @ remainder)))

    def compute_shift_statistic(self) -> float:
        """Return twice the log likelihood ratio for one level shift, at its best time."""
        residuals = self.compute_residuals(np.column_stack([self.outcomes, self.times[:, None] > _SHIFT_TIMES]))
        outcomes, shifts = residuals[:, 0], residuals[:, 1:]
        explained = (outcomes @ shifts) ** 2 / ((shifts**2).sum(axis=0) + _RIDGE) / (outcomes @ outcomes)
        return float(-self.degrees_of_freedom * np.log1p(-explained.max()))

    def compute_walk_statistic(self) -> float:
        """Return twice the log likelihood ratio for a random walk in the intercept, at its best step SD.

        The walk is integrated out, as are the covariates' effects; the lags' are maximised over.
        """
        basis = build_walk_basis(self.times, self.weights.sum())
        adjusted = _regress_out(basis, self.covariates, self.groups, self.weights)
        residuals = self.compute_residuals(np.column_stack([self.outcomes, basis]))
        return float(max(-compute_walk_deviances(residuals, adjusted, self.degrees_of_freedom).min(), 0))

    def compute_slope_ratio(self) -> tuple[float, int]:
        """Return an F statistic for slopes that differ between the groups, and the number of groups in it.

        It compares each group's residuals along the first cosine, which is almost linear, with those along the
        next two. Serial dependence that the pooled lags leave raises all three alike.
        """
        residuals = self.compute_residuals(self.outcomes[:, None])[:, 0]
        counts = np.bincount(self.groups)
        positions = np.arange(len(self.groups)) - np.searchsorted(self.groups, self.groups) + 0.5
        angles = np.pi * positions / counts[self.groups]
        projections = np.array([np.bincount(self.groups, residuals * np.cos(k * angles)) for k in (1, 2, 3)])
        squares = np.bincount(self.groups, residuals**2)
        is_used = (counts >= 8) & (squares > 0.01 * counts * residuals.var())
        if is_used.sum() < 2:
            return 0.0, 0
        energies = (projections[:, is_used] ** 2 / squares[is_used]).sum(axis=1)
        return float(energies[0] / energies[1:].mean()), int(is_used.sum())

    def estimate_persistence(self) -> float:
        """Return the correlation between consecutive outcomes."""
        return float(self.outcomes[1:] @ self.outcomes[:-1] / (self.outcomes @ self.outcomes))

    def reweight_rows(self, gap_classes: np.ndarray, min_variance: float) -> Self:
        """Return a copy weighted by the inverse variance of each row's class of gap, and of its neighbours."""
        squares = self.compute_residuals(self.outcomes[:, None])[:, 0] ** 2
        squares /= squares.mean()
        class_variances = (np.bincount(gap_classes, squares) + 5) / (np.bincount(gap_classes) + 5)
        variances = class_variances[gap_classes]
        local_variances = uniform_filter1d(squares / variances, _VARIANCE_WINDOW_LENGTH)
        return replace(self, weights=1 / (variances * np.maximum(local_variances, min_variance)))


def build_walk_basis(times: np.ndarray, total_weight: float) -> np.ndarray:
    """A walk less its average is a sum of cosines whose independent coefficients have SDs of 1 / frequency."""
    frequencies = np.pi * np.arange(1, _WALK_TERM_COUNT + 1)
    return np.sqrt(2 / total_weight) * np.cos(np.outer(times, frequencies)) / frequencies


def compute_walk_deviances(residuals: np.ndarray, adjusted_basis: np.ndarray, degrees_of_freedom: int) -> np.ndarray:
    """Return the change in deviance from adding a random walk, for each of `_WALK_SCALES`.

    `residuals` are of the outcome and then of the walk's basis, on every regressor. `adjusted_basis` is the
    residual of the basis on the regressors that are integrated out.
    """
    information = np.linalg.eigvalsh(adjusted_basis.T @ adjusted_basis)
    outcomes, terms = residuals[:, 0], residuals[:, 1:]
    eigenvalues, eigenvectors = np.linalg.eigh(terms.T @ terms)
    projections = eigenvectors.T @ (terms.T @ outcomes)
    variances = _WALK_SCALES[:, None] ** 2
    explained = (projections**2 / (eigenvalues + 1 / variances)).sum(axis=1) / (outcomes @ outcomes)
    return degrees_of_freedom * np.log1p(-explained) + np.log1p(variances * information).sum(axis=1)


def can_test_means(series: TimeSeriesData, column_count: int) -> bool:
    """Whether each variable varies within the groups, in enough rows to test `column_count` further terms."""
    table = pd.DataFrame(series.values[series.is_usable]).groupby(_get_groups(series)[series.is_usable])
    free_counts = (table.count() - 1).clip(lower=0).sum() - len(series.mean_covariates.names) - column_count
    return bool((free_counts >= _MIN_ROW_COUNT).all() and (table.nunique() > 1).any().all())


def build_mean_regressions(series: TimeSeriesData, covariates: np.ndarray) -> list[MeanRegression]:
    """Return the regression of each variable, whose mean has `covariates` (row, column)."""
    groups = _get_groups(series)
    times = series.shared_grid_index if isinstance(series, Panel) else series.grid_index
    days = np.append(0, series.crosses_night.cumsum())
    is_observed = np.isfinite(series.values) & series.is_usable[:, None]
    deviations = np.zeros(series.values.shape)
    for d, is_row in enumerate(is_observed.T):
        deviations[is_row, d] = _compute_deviations(series.values[is_row, d], covariates[is_row], groups[is_row])

    regressions = []
    for d, is_row in enumerate(is_observed.T):
        rows = np.flatnonzero(is_row)
        rows = rows[np.argsort(groups[rows], kind="stable")]
        row_groups = np.unique(groups[rows], return_inverse=True)[1]
        distinct_times, time_ranks = np.unique(times[rows], return_inverse=True)
        scaled_times = (time_ranks + 0.5) / len(distinct_times)
        gap_classes = np.append(0, np.where(np.diff(days[rows]), _NIGHT_CLASS, np.diff(times[rows]).clip(1, 3)))
        gap_classes[np.diff(row_groups, prepend=-1) != 0] = 0
        regression = MeanRegression(
            rows=rows,
            groups=row_groups,
            times=scaled_times,
            outcomes=deviations[rows, d],
            lags=_build_lags(deviations[rows], d, row_groups, gap_classes, scaled_times),
            covariates=covariates[rows],
            weights=np.ones(len(rows)),
        )
        # A run of tied values has a small variance by chance, and must not gain weight from it.
        has_ties = np.unique(series.values[rows, d], return_counts=True)[1].max() > _MAX_TIE_SHARE * len(rows)
        regressions.append(regression.reweight_rows(gap_classes, 1.0 if has_ties else _MIN_RELATIVE_VARIANCE))
    return regressions


def _get_groups(series: TimeSeriesData) -> np.ndarray:
    return series.group_index if isinstance(series, Panel) else np.zeros(len(series.values), int)


def _compute_deviations(values: np.ndarray, covariates: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the standardised and clipped residuals of `values` on the groups' intercepts and the covariates."""
    groups = np.unique(groups, return_inverse=True)[1]
    deviations = _regress_out(values[:, None], covariates, groups, np.ones(len(values)))[:, 0]
    for _ in range(3):  # an outlier inflates the SD by which it is clipped
        deviations = np.clip((deviations - deviations.mean()) / deviations.std(), -_CLIP_LIMIT, _CLIP_LIMIT)
    return deviations


def _build_lags(
    deviations: np.ndarray, variable: int, groups: np.ndarray, gap_classes: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """A lag is an earlier observed row of the same group. The first has a coefficient for each class of gap."""
    lags = np.zeros((_LAG_COUNT, *deviations.shape))
    for lag in range(1, _LAG_COUNT + 1):
        lags[lag - 1, lag:] = np.where((groups[lag:] == groups[:-lag])[:, None], deviations[:-lag], 0)
    own_lags, is_same_day = lags[:, :, variable], gap_classes != _NIGHT_CLASS
    by_class = [np.where(gap_classes == gap_class, own_lags[0], 0) for gap_class in range(1, _NIGHT_CLASS + 1)]
    within_day = np.where(is_same_day[:, None], lags[0], 0)
    by_time = [within_day[:, variable] * np.cos(np.pi * k * times) for k in range(1, _INERTIA_TERM_COUNT + 1)]
    return np.column_stack([*by_class, *by_time, *own_lags[1:], np.delete(within_day, variable, axis=1)])


def _regress_out(columns: np.ndarray, regressors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the residuals of `columns` on `regressors` and each group's intercept, times the root of `weights`."""
    table = np.column_stack([columns, regressors])
    sums = np.column_stack([np.bincount(groups, weights * column) for column in table.T])
    means = sums / np.bincount(groups, weights)[:, None]
    columns, regressors = np.hsplit(np.sqrt(weights)[:, None] * (table - means[groups]), [columns.shape[1]])
    return columns - regressors @ np.linalg.lstsq(regressors.T @ regressors, regressors.T @ columns)[0]
