"""From `tv_mu` and `seasonal` to the terms of the means: a season, level shifts, a trend, and random walks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import chdtri, fdtri

from dcvar.data import Panel, TimeSeriesData
from dcvar.data.covariates import MAX_COVARIATES, TREND, LevelShift, build_shift_columns
from dcvar.data.describe import format_time, join_phrases
from dcvar.data.indicators import IndicatorData
from dcvar.data.seasons import MIN_CYCLE_COUNT, find_season
from dcvar.data.series_reader import warn_about_unit_roots
from dcvar.errors import DataError, emit_warning
from dcvar.model.effects import list_means, list_trends
from dcvar.selection.level_shifts import find_shift_rows, has_large_shifts
from dcvar.selection.mean_statistics import ChangeStatistics, MeanRegression, build_mean_regressions, can_test_means
from dcvar.selection.observations import Observations
from dcvar.selection.options import FitOptions, is_automatic

# Critical values for one variable. `validation/means.py` measures how often they are exceeded under the null model.
_SIGNIFICANCE_LEVEL = 0.002
_CRITICAL_VALUES = ChangeStatistics(trend=11.0, shift=16.0, walk=9.0)
# Once some mean is known to change, weaker evidence decides which means do, and whether they are linear.
_FOLLOW_UP_CRITICAL_VALUES = ChangeStatistics(trend=6.0, shift=10.0, walk=3.5)
_SHIFT_PENALTY = 4.0  # for its estimated time, when a shift is compared with a trend
# In short, persistent series the lags are underestimated, and what they leave favours the lowest frequency.
_SLOPE_RATIO_BIAS = 0.35
_MIN_MASKING_PERSISTENCE = 0.5  # the lag-1 autocorrelation above which the lags can absorb a level shift
_MAX_EXPLAINED_SHARE = 0.9  # of the variance of one of the user's covariates, by a term that "auto" adds


@dataclass(frozen=True, kw_only=True)
class MeanChange:
    has_trend: bool = False
    has_person_trends: bool = False
    walk_names: tuple[str, ...] = ()  # of the means that follow random walks


def choose_means(observations: Observations, options: FitOptions, switching: tuple[str, ...]) -> Observations:
    """Return the observations with the terms of their means, and a note for each automatic choice."""
    series = observations.series
    if isinstance(series, IndicatorData):
        _warn_about_latent_means(series.to_base_series(), options)
        return observations

    series, notes = _choose_season(series, options)
    is_panel = isinstance(series, Panel)
    random_effects, mean_names = observations.random_effects, list_means(len(series.names))
    allows_slopes = bool(
        random_effects and (random_effects.uses_sample_means or set(mean_names) & set(random_effects.names))
    )
    if not is_automatic(options.tv_mu):
        change = _get_requested_change(options.tv_mu, mean_names, is_panel, allows_slopes)
    elif options.include_mean and "mu" not in switching:  # any term would compete with the states' means
        # A walk needs its own program, and would absorb the effect of a predictor that changes within people.
        has_conditions = isinstance(series, Panel) and bool(series.condition_names)
        allows_walk = "stan_file" not in options.sampler and not has_conditions
        change = detect_mean_change(series, allows_walk=allows_walk, allows_slopes=allows_slopes)
        if not is_panel and (shifts := detect_level_shifts(series, has_change=change != MeanChange())):
            series = series.add_mean_terms(shifts=shifts)
            change = detect_mean_change(series, allows_walk=allows_walk)
        notes += _describe_change(change, series)
    else:
        change = MeanChange()
    if change.has_trend:
        series = series.add_mean_terms(trend=True)
    if not is_panel:
        warn_about_unit_roots(series)
    if random_effects and change.has_person_trends:
        random_effects = replace(random_effects, names=(*random_effects.names, *list_trends(len(series.names))))
    return replace(
        observations,
        series=series,
        random_effects=random_effects,
        varying_means=change.walk_names,
        notes=[*observations.notes, *notes],
    )


def has_season(series: TimeSeriesData, columns: np.ndarray) -> bool:
    """Whether any mean depends on `columns` (row, column), beyond the series' mean covariates."""
    column_count = columns.shape[1]
    if not can_test_means(series, column_count):
        return False
    regressions = build_mean_regressions(series, series.mean_covariates.values)
    significance_level = _SIGNIFICANCE_LEVEL * 2 / len(series.names)
    critical_value = max(chdtri(column_count, significance_level), column_count + _get_materiality_bound(series))
    return any(regression.compute_fixed_statistic(columns) > critical_value for regression in regressions)


def detect_mean_change(series: TimeSeriesData, *, allows_walk: bool = True, allows_slopes: bool = True) -> MeanChange:
    """Return the simplest terms that describe how the means change beyond the series' mean covariates."""
    if not can_test_means(series, 1):
        return MeanChange()
    covariates, trend = series.mean_covariates.values, _build_trend(series)
    allows_trend = _can_add_terms(series, [TREND], trend)
    bound = _get_materiality_bound(series)

    regressions = build_mean_regressions(series, covariates)
    statistics = [regression.compute_change_statistics(trend) for regression in regressions]
    multiplicity = 2 * math.log(len(series.names) / 2)  # keeps the rate of false positives that two variables have
    thresholds = [np.maximum(_compute_critical_values(regression) + multiplicity, bound) for regression in regressions]
    has_change = np.greater(statistics, thresholds).any()
    if allows_trend and (has_change or isinstance(series, Panel)):
        regressions = build_mean_regressions(series, np.column_stack([covariates, trend]))

    can_have_slopes = allows_slopes and isinstance(series, Panel) and (allows_trend or series.mean_covariates.trend)
    has_person_trends = can_have_slopes and any(map(_has_person_trends, regressions))
    walk_names: tuple[str, ...] = ()
    if has_change and allows_walk:
        walk_statistic = max(each.compute_walk_statistic() for each in regressions)
        is_curved = walk_statistic > _FOLLOW_UP_CRITICAL_VALUES.walk + multiplicity
        min_shift = _CRITICAL_VALUES.shift + multiplicity
        is_abrupt = any(each.shift > max(each.trend + _SHIFT_PENALTY, min_shift) for each in statistics)
        if is_curved or is_abrupt:
            walk_names = tuple(compress(list_means(len(series.names)), map(_is_changing, statistics)))
    has_trend = allows_trend and (has_person_trends or (has_change and not walk_names))
    return MeanChange(has_trend=bool(has_trend), has_person_trends=has_person_trends, walk_names=walk_names)


def detect_level_shifts(series: TimeSeriesData, *, has_change: bool) -> list[LevelShift]:
    """Return the level shifts of a single series. `has_change` is whether `detect_mean_change` found any term."""
    if not can_test_means(series, 1):
        return []
    regressions = build_mean_regressions(series, series.mean_covariates.values)
    if has_change:
        trend = _build_trend(series)
        regressions = [each for each in regressions if _is_changing(each.compute_change_statistics(trend))]
    else:  # the lags in those tests can absorb a large shift, which then appears as persistence
        regressions = [each for each in regressions if each.estimate_persistence() > _MIN_MASKING_PERSISTENCE]
        if not (regressions and has_large_shifts(series, regressions)):
            return []
    rows = find_shift_rows(series, regressions)
    shifts = [LevelShift(int(series.grid_index[row]), _format_row_time(series, row)) for row in rows]
    columns = build_shift_columns(shifts, series.grid_index)
    segments = pd.DataFrame(series.values).groupby(columns.sum(axis=1))
    has_residual_variance = (segments.nunique() > 1).any().all()
    if shifts and has_residual_variance and _can_add_terms(series, [shift.name for shift in shifts], columns):
        return shifts
    return []


def _format_row_time(series: TimeSeriesData, row: int) -> str:
    """A diary's row is identified by its period, day and beep."""
    if "day" not in series.labels:
        return format_time(series, row)
    labels = series.labels.filter(["period", "day", "beep"])
    return " ".join(f"{name} {column.iloc[row]}".removesuffix(" 00:00:00") for name, column in labels.items())


def _build_trend(series: TimeSeriesData) -> np.ndarray:
    steps = series.elapsed_steps[:, None]
    return (steps - steps.mean()) / steps.std()


def _is_changing(statistics: ChangeStatistics) -> bool:
    return bool(np.greater(statistics, _FOLLOW_UP_CRITICAL_VALUES).any())


def _get_materiality_bound(series: TimeSeriesData) -> float:
    """Return the statistic below which an omitted term biases a coefficient by under a quarter of its SE.

    The bias is about the term's share of the variance, statistic / n, and the standard error about 1 / sqrt(n).
    """
    return 0.25 * math.sqrt(series.is_usable.sum())


def _compute_critical_values(regression: MeanRegression) -> np.ndarray:
    """The fewer independent rows a persistent series amounts to, the more its mean seems to change by chance.

    The correction is bounded, because the statistics have a limiting distribution under a unit root too.
    """
    effective_count = len(regression.rows) * (1 - regression.estimate_persistence())
    return np.add(_CRITICAL_VALUES, 90 / max(effective_count, 7))


def _has_person_trends(regression: MeanRegression) -> bool:
    ratio, group_count = regression.compute_slope_ratio()
    if not group_count:
        return False
    return bool(ratio > fdtri(group_count, 2 * group_count, 1 - _SIGNIFICANCE_LEVEL) + _SLOPE_RATIO_BIAS)


def _choose_season(series: TimeSeriesData, options: FitOptions) -> tuple[TimeSeriesData, list[str]]:
    if not options.seasonal:
        return series, []
    season = find_season(series.grid, series.labels[1:][series.in_likelihood])
    if not is_automatic(options.seasonal):
        if season is None:
            raise DataError(
                "seasonal=True needs a diary (day_var= and beep_var=) or dated rows at most a day apart, without "
                f'gaps="join", over at least {MIN_CYCLE_COUNT} days (weeks, for daily rows); these rows are '
                f"{series.grid.description}. For another cycle, pass a categorical column as `mean_covariates`."
            )
        return series.add_mean_terms(season=season), []

    if season is None or not options.include_mean:
        return series, []
    columns = season.build_columns(series.grid, series.labels)
    if not (_can_add_terms(series, season.names, columns) and has_season(series, columns)):
        return series, []
    note = f"The means differ by {season.description}, so the model allows for that; seasonal=False overrides this."
    return series.add_mean_terms(season=season), [note]


def _can_add_terms(series: TimeSeriesData, names: Sequence[str], columns: np.ndarray) -> bool:
    """Whether `columns` are identified, and leave the effects of the series' mean covariates identified."""
    covariates = series.mean_covariates
    if set(names) & set(covariates.names) or len(covariates.names) + len(names) > MAX_COVARIATES:
        return False
    design = np.column_stack([covariates.values, columns])[1:][series.in_likelihood]
    design = design - design.mean(axis=0)
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return False
    # The diagonal of the inverse Gram matrix is proportional to the variance of each estimated effect.
    count, gram = len(covariates.names), design.T @ design
    inflation = np.diag(np.linalg.inv(gram))[:count] / np.diag(np.linalg.inv(gram[:count, :count]))
    return bool((inflation < 1 / (1 - _MAX_EXPLAINED_SHARE)).all())


def _get_requested_change(
    tv_mu: bool | str, mean_names: tuple[str, ...], is_panel: bool, allows_slopes: bool
) -> MeanChange:
    if not tv_mu:
        return MeanChange()
    walk_names = () if tv_mu == "trend" else mean_names
    return MeanChange(has_trend=is_panel or not walk_names, has_person_trends=allows_slopes, walk_names=walk_names)


def _describe_change(change: MeanChange, series: TimeSeriesData) -> list[str]:
    terms = []
    if shifts := series.mean_covariates.shifts:
        subject = "a level shift" if len(shifts) == 1 else "level shifts"
        prefix = "" if "day" in series.labels else "time "
        terms.append(f"{subject} at {join_phrases(prefix + shift.time for shift in shifts)}")
    if change.has_person_trends:
        terms.append("a linear trend for each person")
    elif change.has_trend:
        terms.append("a linear trend")
    if change.walk_names:
        mean_names = list_means(len(series.names))
        variables = join_phrases(str(series.names[mean_names.index(name)]) for name in change.walk_names)
        terms.append(f"a {'shared ' if isinstance(series, Panel) else ''}random walk in the mean of {variables}")
    if not terms:
        return []
    return [f"The means change over time, so the model has {', and '.join(terms)}; tv_mu=False overrides this."]


def _warn_about_latent_means(scores: TimeSeriesData, options: FitOptions) -> None:
    """The indicator method has constant means, so it can only report what "auto" would have modelled."""
    if is_automatic(options.tv_mu) and detect_mean_change(scores) != MeanChange():
        cause = "change over time"
    elif is_automatic(options.seasonal) and _choose_season(scores, options)[1]:
        cause = "follow a daily or weekly cycle"
    else:
        return
    emit_warning(
        f"the items' means {cause}, but the indicator method has constant means, so Phi and rho may be inflated. "
        'Subtract that pattern from the items, or pass method="naive", which models it.'
    )
