"""Validate a table's items and any fixed loadings, and read them as `IndicatorData` or as item means."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dcvar.data import read_series
from dcvar.data.categories import list_ordered_categories
from dcvar.data.columns import mask_missing_values, read_values, resolve_na_values, validate_missing_codes
from dcvar.data.covariates import is_constant
from dcvar.data.indicators import MAX_ITEMS, IndicatorData, Item, compute_item_scores, replace_items_with_scores
from dcvar.data.repeated_rows import validate_distinct_rows
from dcvar.data.screening import warn_about_outliers
from dcvar.data.table import as_names, as_table, get_column, get_row_labels, to_plain_column
from dcvar.errors import DataError, emit_warning, make_choice_error
from dcvar.margins.families import SCALE_FLOOR
from dcvar.measurement.scale import ResponseScale, order_by_precision
from dcvar.model.spec import IndicatorSpec

_MIN_RESPONSE_COUNT = 5
_MIN_PAIR_COUNT = 8  # for the correlation of two items
_MIN_RUN_COUNT = 10  # to estimate the distribution of a run's initial state
_INTERCEPT_THRESHOLD = 4  # in standard errors
_WEAK_CORRELATION = 0.2
_EXAMPLE = '{"positive": ["cheerful", "content"], "negative": ["sad", "anxious"]}'
_TIME_KEYWORDS = ("time_var", "day_var", "beep_var", "period_var")


class ItemTable:
    """The validated item columns of a table. `options` holds keywords of `read_series`.

    Attributes
    ----------
    latents, names : the names of the two latent variables, and of the items.
    variable : (item,) the index of each item's latent variable.
    table : the user's table, with `na_values` masked.
    values : (row, item), NaN where missing.
    score_na_values : the `na_values` for a table that has scores in place of the items.
    """

    def __init__(self, data: Any, indicators: Any, options: Mapping[str, Any]) -> None:
        items_by_latent = _parse_indicators(indicators)
        self.latents = tuple(items_by_latent)
        self.names = [name for names in items_by_latent.values() for name in names]
        self.variable = np.repeat([0, 1], [len(names) for names in items_by_latent.values()])
        time_names = [options[keyword] for keyword in _TIME_KEYWORDS if options.get(keyword) is not None]
        covariates = as_names(options.get("mean_covariates"))
        self._validate_names(time_names, covariates)

        table, masked_names = as_table(data), (*self.names, *covariates)
        self.na_values = declared = resolve_na_values(options.get("na_values"), table, masked_names)
        self.table = table = mask_missing_values(table, masked_names, declared)
        # The scores are computed from validated items, so each of their values is valid.
        self.score_na_values = {name: declared[name] for name in covariates if name in declared}
        self.score_na_values |= dict.fromkeys(self.latents, ())

        self.categories = list_ordered_categories(table, tuple(self.names))
        self.values = read_values(table, tuple(self.names), self.categories)
        has_beep = np.ones(len(table), bool)
        if (beep_name := options.get("beep_var")) is not None:
            has_beep = to_plain_column(get_column(table, beep_name)).notna().to_numpy()
        self.values[~has_beep] = np.nan  # such rows are dropped, so they must not affect the scaling
        validate_missing_codes(table[has_beep], self.names, declared, covariates)
        self._validate_values(get_row_labels(table, time_names))
        self.sd = np.nanstd(self.values, axis=0, ddof=1)
        self.correlation = pd.DataFrame(self.values).corr(min_periods=_MIN_PAIR_COUNT).to_numpy()

    def _validate_names(self, time_names: list[Hashable], covariates: tuple[Hashable, ...]) -> None:
        for name in self.names:
            if (self.names + time_names).count(name) > 1:
                raise DataError(f"column {name!r} is named twice; an item measures one variable and no time")
        for name in self.latents:
            if name in [*time_names, *covariates, "time"]:
                raise DataError(f"{name!r} names a time or a covariate; give the latent variable another name")

    def _validate_values(self, row_labels: pd.Index) -> None:
        is_declared_valid = {name: self.na_values.get(name) == () for name in self.names}
        if not all(is_declared_valid.values()):
            validate_distinct_rows(self.names, self.values, row_labels)
        columns = list(zip(self.names, self.values.T, strict=True))
        for name, column in columns:
            observed = column[np.isfinite(column)]
            is_too_short = len(observed) < _MIN_RESPONSE_COUNT
            if is_too_short or is_constant(observed):
                problem = f"has only {len(observed)} answers" if is_too_short else "is constant"
                raise DataError(f"item {name!r} {problem}, so it measures nothing; leave it out")
        for name, column in columns:
            if not is_declared_valid[name]:
                warn_about_outliers(name, column, row_labels)

    def find_items(self, variable: int) -> np.ndarray:
        """Return the indices of a latent variable's items."""
        return np.flatnonzero(self.variable == variable)

    def resolve_fixed_values(self, keyword: str, argument: Any) -> np.ndarray:
        """Return each item's fixed value, or NaN where it is estimated.

        `argument` is None, a number, a list for both latent variables, or a mapping of these by latent name.
        """
        if not isinstance(argument, Mapping):
            argument = dict.fromkeys(self.latents, argument)
        for name in argument:
            if name not in self.latents:
                raise make_choice_error(f"latent variable in `{keyword}`", name, self.latents)
        constraint = "positive" if keyword == "sigma_e" else "nonzero"
        fixed_values = np.full(len(self.names), np.nan)
        for variable, latent in enumerate(self.latents):
            given, item_index = argument.get(latent), self.find_items(variable)
            error = DataError(
                f"`{keyword}` must give the {len(item_index)} items of {latent!r} one {constraint} number, or one "
                f"each, not {given!r}. A dict by latent name sets the two apart."
            )
            try:
                fixed_values[item_index] = np.array(given, float)
            except TypeError, ValueError:
                raise error from None
            values = fixed_values[item_index]
            is_out_of_range = values <= 0 if constraint == "positive" else values == 0
            if (np.isinf(values) | is_out_of_range).any():
                raise error
        return fixed_values

    def compute_mean_table(self) -> pd.DataFrame:
        """Return the table with the mean of each latent variable's items in place of them.

        A missing item is assumed to deviate from its mean as much as the observed ones do on average.
        """
        means = []
        for variable in range(len(self.latents)):
            responses = pd.DataFrame(self.values[:, self.find_items(variable)])
            item_means = responses.mean()
            means.append((responses - item_means).mean(axis=1) + item_means.mean())
        return replace_items_with_scores(self.table, self.names, self.latents, np.column_stack(means))


def _parse_indicators(indicators: Any) -> dict[Hashable, tuple[Hashable, ...]]:
    """Return the item names of each latent variable."""
    if isinstance(indicators, list | tuple) and all(np.ndim(names) == 1 for names in indicators):
        indicators = {f"latent{number}": names for number, names in enumerate(indicators, 1)}
    if not isinstance(indicators, Mapping) or len(indicators) != 2:
        raise DataError(f"`indicators` must map each of two latent names to its columns, as in {_EXAMPLE}")
    items_by_latent = {latent: as_names(names) for latent, names in indicators.items()}
    item_counts = [len(names) for names in items_by_latent.values()]
    if not all(item_counts) or sum(item_counts) > MAX_ITEMS:
        raise DataError(f"each latent variable needs an item, and both together at most {MAX_ITEMS}")
    return items_by_latent


def build_item_mean_table(item_table: ItemTable) -> pd.DataFrame:
    """Return the table of item means, and warn of an item that correlates negatively with the others."""
    for variable, latent in enumerate(item_table.latents):
        item_index = item_table.find_items(variable)
        correlation = item_table.correlation[np.ix_(item_index, item_index)]
        off_diagonal_sums = np.nansum(correlation * (1 - np.eye(len(item_index))), axis=0)
        if off_diagonal_sums.min() < 0:
            name = item_table.names[item_index[off_diagonal_sums.argmin()]]
            emit_warning(
                f"item {name!r} runs against the others of {latent!r}, so their mean cancels. Reverse it, or use "
                'method="indicator", which finds its sign.'
            )
    return item_table.compute_mean_table()


def read_items(
    item_table: ItemTable,
    scales: tuple[ResponseScale, ...],
    loadings: Any,
    sigma_e: Any,
    intercepts: bool | str,
    options: Mapping[str, Any],
) -> tuple[IndicatorData, IndicatorSpec]:
    """Standardise the items and the latent variables separately, and convert the fixed values to that scale."""
    fixed_loadings = item_table.resolve_fixed_values("loadings", loadings)
    fixed_error_sds = item_table.resolve_fixed_values("sigma_e", sigma_e)
    responses, variable = item_table.values, item_table.variable
    standardize = options.get("standardize", True)
    item_scale = item_table.sd if standardize else np.ones_like(item_table.sd)
    estimates_loadings = np.isnan(fixed_loadings).any()
    _validate_identification(item_table, fixed_error_sds, item_scale)
    if estimates_loadings and not intercepts:
        raise DataError("estimated loadings need intercepts; fix all `loadings`, or drop intercepts=False")
    markers = _select_marker_items(item_table, fixed_loadings)
    fixed_loadings[markers] = 1
    fixed_error_sds = _fix_binary_error_sds(item_table, scales, fixed_loadings, fixed_error_sds)
    is_continuous = all(scale.kind == "continuous" for scale in scales)
    initial_loadings = _estimate_initial_loadings(item_table, fixed_loadings)

    def build_items(item_center: np.ndarray, latent_scale: np.ndarray) -> tuple[Item, ...]:
        weights = initial_loadings * latent_scale[variable] / item_scale
        columns = (values.tolist() for values in (variable, item_center, item_scale, weights))
        return tuple(map(Item, item_table.names, *columns, item_table.categories, strict=True))

    latent_center, latent_scale = np.zeros(2), np.ones(2)
    raw_scores = compute_item_scores(build_items(np.zeros_like(item_scale), latent_scale), responses)
    if intercepts == "auto":
        residuals = responses - initial_loadings * raw_scores[:, variable]
        # The mean of an ordinal or censored item is not that of its latent value, so it tests nothing.
        intercepts = bool(estimates_loadings or not is_continuous or _has_nonzero_mean(residuals, item_table.sd))
    if standardize and not intercepts:
        latent_center = np.nanmean(raw_scores, axis=0)
    item_center = np.nanmean(responses, axis=0) if intercepts else initial_loadings * latent_center[variable]
    if standardize:
        unscaled_scores = compute_item_scores(build_items(item_center, latent_scale), responses)
        latent_scale = np.nanstd(unscaled_scores, axis=0, ddof=1)
        latent_scale[variable[markers]] = item_scale[markers]

    items = build_items(item_center, latent_scale)
    series = _read_indicator_data(item_table, items, latent_center, latent_scale, options)
    return series, IndicatorSpec(
        loadings=_replace_nan_with_none(fixed_loadings * latent_scale[variable] / item_scale),
        error_sds=_replace_nan_with_none(fixed_error_sds / item_scale),
        has_intercepts=bool(intercepts),
        has_free_initial_state=series.nodes.run_count >= _MIN_RUN_COUNT,
        scales=() if is_continuous else scales,
        update_order=() if is_continuous else order_by_precision(scales, responses),
    )


def _read_indicator_data(
    item_table: ItemTable, items: tuple[Item, ...], center: np.ndarray, scale: np.ndarray, options: Mapping[str, Any]
) -> IndicatorData:
    scores = center + scale * compute_item_scores(items, item_table.values)
    score_table = replace_items_with_scores(item_table.table, item_table.names, item_table.latents, scores)
    series = read_series(score_table, item_table.latents, **{**options, "na_values": item_table.score_na_values})
    na_values = tuple({**item_table.na_values, **item_table.score_na_values}.items())
    series = replace(series, center=center, scale=scale, na_values=na_values, table=item_table.table)
    return IndicatorData(**series.get_fields(), items=items, table_responses=item_table.values).rescale_values()


def _replace_nan_with_none(values: np.ndarray) -> tuple[float | None, ...]:
    return tuple(None if np.isnan(value) else value for value in values.tolist())


def _select_marker_items(item_table: ItemTable, fixed_loadings: np.ndarray) -> list[int]:
    """Return the first item of each latent variable that has no fixed loading. It defines that variable's units."""
    markers = []
    for variable, latent in enumerate(item_table.latents):
        item_index = item_table.find_items(variable)
        if not np.isnan(fixed_loadings[item_index]).all():
            continue
        marker, *others = item_index
        markers.append(int(marker))
        if others and (np.abs(item_table.correlation[marker, others]) < _WEAK_CORRELATION).all():
            emit_warning(
                f"the first item of {latent!r}, {item_table.names[marker]!r}, sets its scale but hardly "
                "correlates with the others. List a better item first."
            )
    return markers


def _fix_binary_error_sds(
    item_table: ItemTable, scales: tuple[ResponseScale, ...], fixed_loadings: np.ndarray, fixed_error_sds: np.ndarray
) -> np.ndarray:
    """Return the error SDs, with half the distance between an item's two responses where nothing else scales it.

    Two responses identify only the ratios of an item's loading and intercept to its error SD. A fixed loading
    suffices, if another item with a fixed loading determines the scale of the latent variable.
    """
    columns = [column[np.isfinite(column)] for column in item_table.values.T]
    is_binary = [
        len(np.unique(column)) == 2 and not scale.is_exact(column).any()
        for scale, column in zip(scales, columns, strict=True)
    ]
    error_sds, has_fixed_loading = fixed_error_sds.copy(), np.isfinite(fixed_loadings)
    is_unscaled = np.isnan(error_sds) & is_binary
    for index in np.flatnonzero(is_unscaled):
        is_same_variable = item_table.variable == item_table.variable[index]
        if not (has_fixed_loading[index] and (is_same_variable & has_fixed_loading & ~is_unscaled).any()):
            error_sds[index], is_unscaled[index] = np.ptp(columns[index]) / 2, False
    return error_sds


def _estimate_initial_loadings(item_table: ItemTable, fixed_loadings: np.ndarray) -> np.ndarray:
    """Fill in the free loadings from the first principal axis.

    Its entries are bounded away from zero, as the score of a row with one response divides by that loading.
    """
    loadings = fixed_loadings.copy()
    for variable in range(len(item_table.latents)):
        item_index = item_table.find_items(variable)
        correlation = np.nan_to_num(item_table.correlation[np.ix_(item_index, item_index)])
        eigenvector = np.linalg.eigh(correlation).eigenvectors[:, -1]
        magnitudes = np.maximum(np.abs(eigenvector), _WEAK_CORRELATION * np.abs(eigenvector).max())
        axis = np.copysign(magnitudes, eigenvector) * item_table.sd[item_index]
        fixed = fixed_loadings[item_index]
        reference = np.isfinite(fixed).argmax()
        loadings[item_index] = np.where(np.isnan(fixed), axis / axis[reference] * fixed[reference], fixed)
    return loadings


def _has_nonzero_mean(residuals: np.ndarray, item_sd: np.ndarray) -> bool:
    """Whether some item's mean clearly differs from its loading times the latent mean."""
    standard_error = np.nanstd(residuals, axis=0) / np.sqrt(np.isfinite(residuals).sum(axis=0))
    threshold = _INTERCEPT_THRESHOLD * standard_error + 1e-9 * item_sd
    return bool((np.abs(np.nanmean(residuals, axis=0)) > threshold).any())


def _validate_identification(item_table: ItemTable, fixed_error_sds: np.ndarray, item_scale: np.ndarray) -> None:
    names = item_table.names
    for name, variable, error_sd, scale in zip(names, item_table.variable, fixed_error_sds, item_scale, strict=True):
        if np.isnan(error_sd) and len(item_table.find_items(variable)) == 1:
            raise DataError(
                f"{name!r} is the only item of its variable, so its error cannot be separated from the "
                "innovations. Add an item, or fix it, as in "
                f"sigma_e={{{item_table.latents[variable]!r}: {0.5 * scale:.2g}}}."
            )
        if error_sd <= SCALE_FLOOR * scale:
            raise DataError(
                f"the `sigma_e` of {name!r}, {error_sd:g}, is below its floor, {SCALE_FLOOR * scale:.3g}. "
                'It is in the item\'s own units; for items with no error use method="naive".'
            )
    collinear_pairs = np.argwhere(np.triu(np.abs(item_table.correlation), 1) > 1 - 1e-12)
    if collinear_pairs.size:
        first, second = collinear_pairs[0]
        raise DataError(
            f"items {names[first]!r} and {names[second]!r} are identical, or one is a linear function of the other, "
            "so they would seem free of error; leave one out."
        )
