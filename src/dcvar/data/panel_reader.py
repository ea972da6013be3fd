"""Read a table of many units (people): divide them into groups, and drop those that cannot be fitted."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, compress
from math import comb
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dcvar.data.order import find_rows_with_times
from dcvar.data.panel import Panel
from dcvar.data.predictors import Term, build_design, fill_within_groups, read_terms
from dcvar.data.series_reader import DataOptions, ParsedTable, validate_rows, warn_about_values
from dcvar.data.shared_grid import build_panel_layout, format_unit_ids
from dcvar.data.table import as_names, as_table, get_column, to_plain_column
from dcvar.data.time_series import MIN_TRANSITIONS, TimeSeriesData
from dcvar.errors import DataError, emit_warning

MAX_GROUPS_PER_UNIT = 10
_STEPS_BETWEEN_UNITS = 100  # so that no lagged statistic pairs the rows of two units
_MIN_PAIR_COUNT = 5  # fewer may be collinear by chance
_MAX_CHANGE_SHARE = 0.25  # of the transitions, at which a predictor may change
_PREDICTOR_REMEDY = "A predictor describes a person or a period; pass one that changes often as `mean_covariates`."
_NO_TRANSITION, _NO_ROW = "no transition is usable", "no row is usable"

type Exclusions = dict[str, np.ndarray]  # for each reason, a mask of the rows to exclude


class ParsedPanel(NamedTuple):
    """A table whose variables, time columns, predictors and units have been identified."""

    parsed: ParsedTable
    terms: list[Term]
    ids: pd.Index  # of the units with an observed value, named as the id column
    empty_ids: pd.Index  # of the other units
    rows_by_unit: dict[Hashable, np.ndarray]  # positions in the table, for each of `ids`


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelRows:
    """The rows of all units, unit after unit, before any is dropped."""

    series: TimeSeriesData
    source: ParsedPanel
    unit_index: np.ndarray  # (T,) into `source.ids`
    group_index: np.ndarray  # (T,) -1 where a predictor is missing
    shared_grid_index: np.ndarray  # (T,)
    predictor_values: pd.DataFrame  # (T, predictor)


def parse_panel(
    data: Any, vars: Sequence[Hashable] | None, id_var: Hashable, predictors: Any, options: DataOptions
) -> ParsedPanel:
    table = as_table(data)
    terms = read_terms(table, as_names(predictors))
    predictor_names = tuple(dict.fromkeys(name for term in terms for name in term))
    id_column = to_plain_column(get_column(table, id_var))
    parsed = options.parse_table(table, vars, (id_var,), predictor_names)
    if id_var in (*parsed.grid.columns, *predictor_names):
        raise DataError(f"column {id_var!r} is the id, so it cannot also be a time or a predictor.")

    is_observed = parsed.is_observed
    rows_with_id = find_rows_with_times(id_column, is_observed)
    codes, all_ids = pd.factorize(id_column.iloc[rows_with_id], sort=True)
    _warn_about_similar_ids(all_ids, id_var)
    unit_rows = [rows_with_id[positions] for positions in pd.Series(codes).groupby(codes).indices.values()]
    has_values = np.array([is_observed[rows].any() for rows in unit_rows])
    if not has_values.any():
        raise DataError(f"the columns {list(parsed.names)} are empty; check how the table was read.")
    ids = all_ids[has_values].rename(id_var)
    rows_by_unit = dict(zip(ids, compress(unit_rows, has_values), strict=True))
    return ParsedPanel(parsed, terms, ids, all_ids[~has_values], rows_by_unit)


def read_panel_rows(
    data: Any, vars: Sequence[Hashable] | None, id_var: Hashable, predictors: Any = (), **keywords: Any
) -> PanelRows:
    """Read the rows and the predictors of every unit. The keywords are those of `read_series`."""
    options = DataOptions(**keywords)
    source = parse_panel(data, vars, id_var, predictors, options)
    parsed = source.parsed
    grid, rows, layout, unit_index = build_panel_layout(options, parsed, source.rows_by_unit)
    # A trend counts each unit's steps from its first row.
    unit_start = layout.grid_index[np.searchsorted(unit_index, unit_index)]
    unit_layout = layout._replace(grid_index=layout.grid_index - unit_start)
    series = options.build_series(parsed._replace(grid=grid), rows, unit_layout)

    period_index = pd.factorize(layout.labels.get("period", unit_index))[0]
    groupings = [[unit_index], [unit_index, period_index]]
    predictor_values = pd.DataFrame(index=range(len(rows)))
    for name in parsed.predictors:
        predictor_values[name] = fill_within_groups(parsed.table.iloc[rows], name, groupings)
    group_index = _assign_groups(unit_index, predictor_values)
    linked_rows = 1 + np.flatnonzero(series.is_linked)
    linked_rows = linked_rows[unit_index[linked_rows] == unit_index[series.previous_row[linked_rows]]]
    _validate_transition_count(len(linked_rows), source.ids)
    _validate_predictor_changes(
        group_index[series.previous_row[linked_rows]], group_index[linked_rows], parsed.predictors
    )
    series = replace(series.rescale_values(), dropped=sum(map(len, source.rows_by_unit.values())) - len(rows))
    options.warn_about_structure(parsed, (id_var,))
    return PanelRows(
        series=series,
        source=source,
        unit_index=unit_index,
        group_index=group_index,
        shared_grid_index=layout.grid_index,
        predictor_values=predictor_values,
    )


def drop_unusable_units(panel_rows: PanelRows, is_exact: np.ndarray) -> tuple[Panel, list[str]]:
    """Return the panel of the units that can be fitted, and a note for each reason that excluded rows.

    `is_exact` has shape (row, variable), and is false where a value stands for an interval.
    """
    source, group_index = panel_rows.source, panel_rows.group_index
    is_within_group = (group_index[1:] >= 0) & (np.diff(group_index) == 0)
    series = replace(panel_rows.series, is_consecutive=panel_rows.series.is_consecutive & is_within_group)

    if series.grid.bridges_gaps:
        exclusions = _find_exclusions_when_bridging(series, group_index, is_exact)
    else:
        is_outcome = np.append(False, series.in_likelihood)
        exclusions = _find_empty_groups(group_index, is_outcome, _NO_TRANSITION)
        exclusions |= _find_degenerate_groups(series, group_index, is_outcome, is_exact)
    is_kept = ~np.any(list(exclusions.values()), axis=0)
    notes = _describe_exclusions(exclusions, is_kept, source.ids[panel_rows.unit_index], source.empty_ids)
    if len(np.unique(panel_rows.unit_index[is_kept])) < 2:
        raise _make_unit_count_error(source.ids.name, notes)
    panel = _build_panel(replace(panel_rows, series=series), np.flatnonzero(is_kept))

    validate_rows(panel, source.parsed.row_labels[panel.rows])
    for note in notes:
        emit_warning(note)
    warn_about_values(panel, source.parsed.row_labels[panel.rows])
    return panel, notes


def validate_panel_length(panel: Panel, random_effect_count: int) -> None:
    """Reject a panel with too few transitions to separate the differences between units from their innovations.

    A transition may span a gap if the panel bridges gaps. A unit's first one has no information on the variation
    within that unit. The later ones must be at least as many as the population's means and random-effect SDs.
    """
    transition_units = panel.unit_index[1:][panel.is_linked]
    later_count = len(transition_units) - len(np.unique(transition_units))
    variable_count = len(panel.names)
    mean_count = 2 * variable_count + panel.lag_count * variable_count**2 + comb(variable_count, 2)  # mu, sigma, Phi, z
    parameter_count = mean_count + random_effect_count
    if random_effect_count and later_count < parameter_count:
        raise DataError(
            f"the panel is too short to fit: beyond each person's first transition there are {later_count} "
            f"in all, fewer than the model's {parameter_count} population parameters. Use more rows per "
            "person, or pass random=False to fit one model to everyone."
        )


def _validate_transition_count(transition_count: int, ids: pd.Index) -> None:
    if len(ids) < 2 or not transition_count:
        raise _make_unit_count_error(ids.name, [])
    if transition_count < MIN_TRANSITIONS:
        raise DataError(
            f"the panel is too short to fit: its {len(ids):,} people have {transition_count} usable "
            f"transitions in all, and a fit needs {MIN_TRANSITIONS}. Use more rows, or check the times."
        )


def _validate_predictor_changes(
    earlier_groups: np.ndarray, later_groups: np.ndarray, names: Sequence[Hashable]
) -> None:
    """The two arrays hold the groups of each transition's rows."""
    has_predictors = (earlier_groups >= 0) & (later_groups >= 0)
    change_count = (has_predictors & (earlier_groups != later_groups)).sum()
    if change_count > _MAX_CHANGE_SHARE * len(later_groups):
        raise DataError(
            f"the predictors {list(names)} change in {change_count:,} of the {len(later_groups):,} transitions. "
            + _PREDICTOR_REMEDY
        )


def _make_unit_count_error(id_var: Hashable, notes: list[str]) -> DataError:
    remedy = " ".join([*notes, "Check `id_var` and the times, or fit one person with dcvar_constant."])
    return DataError(f"a multilevel fit needs two people with usable transitions, and {id_var!r} gives fewer. {remedy}")


def _assign_groups(unit_index: np.ndarray, predictor_values: pd.DataFrame) -> np.ndarray:
    """Return each row's group, numbered by first appearance, or -1 where a predictor is missing."""
    codes = np.column_stack([unit_index, *(pd.factorize(column)[0] for _, column in predictor_values.items())])
    is_complete = (codes >= 0).all(axis=1)
    group_index = np.full(len(unit_index), -1)
    group_index[is_complete] = pd.DataFrame(codes[is_complete]).groupby([*range(codes.shape[1])], sort=False).ngroup()
    max_group_count = pd.Series(group_index[is_complete]).groupby(unit_index[is_complete]).nunique().max()
    if max_group_count > MAX_GROUPS_PER_UNIT:
        raise DataError(
            f"the predictors {list(predictor_values)} take {max_group_count:,} different values within one person, "
            f"past the limit of {MAX_GROUPS_PER_UNIT}. {_PREDICTOR_REMEDY}"
        )
    return group_index


def _find_exclusions_when_bridging(series: TimeSeriesData, group_index: np.ndarray, is_exact: np.ndarray) -> Exclusions:
    """Every usable row is an outcome but the first one that is kept, which depends on the exclusions in turn."""
    is_outcome = series.is_usable & series.covariates.is_complete
    empty_groups = _find_empty_groups(group_index, is_outcome, _NO_ROW)
    while True:
        exclusions = empty_groups | _find_degenerate_groups(series, group_index, is_outcome, is_exact)
        kept_rows = np.flatnonzero(series.is_usable & ~np.any(list(exclusions.values()), axis=0))
        if not is_outcome[kept_rows[:1]].any():
            return exclusions
        is_outcome[kept_rows[0]] = False


def _find_empty_groups(group_index: np.ndarray, is_outcome: np.ndarray, reason: str) -> Exclusions:
    is_empty = (group_index >= 0) & ~np.isin(group_index, group_index[is_outcome])
    return {"a predictor is missing": group_index < 0, reason: is_empty}


def _find_degenerate_groups(
    series: TimeSeriesData, group_index: np.ndarray, is_outcome: np.ndarray, is_exact: np.ndarray
) -> Exclusions:
    """Find the groups whose likelihood is unbounded.

    Constant exact values would drive a scale to zero, and two collinear ones a correlation to 1. An interval's
    probability is bounded, so an ordinal or censored response can do neither.
    """
    outcome_rows = np.flatnonzero(is_outcome)
    outcomes, outcome_groups = pd.DataFrame(series.values[outcome_rows]), group_index[outcome_rows]
    is_interval = pd.DataFrame(~is_exact[outcome_rows]) & outcomes.notna()
    has_intervals = is_interval.groupby(outcome_groups).any()
    grouped = outcomes.groupby(outcome_groups)
    is_constant = (grouped.count() > 1) & (grouped.nunique() == 1) & ~has_intervals

    exclusions = {}
    for variable, name in enumerate(series.names):
        exclusions[f"{name!r} never varies"] = np.isin(group_index, is_constant.index[is_constant[variable]])

    exact_values = outcomes.where(is_exact[outcome_rows])
    correlations = exact_values.groupby(outcome_groups).corr(min_periods=_MIN_PAIR_COUNT)
    for i, j in combinations(range(len(series.names)), 2) if len(outcomes) else ():
        correlation = correlations.xs(i, level=1)[j]
        collinear_groups = correlation.index[correlation.abs() > 1 - 1e-9]
        exclusions[f"{series.names[i]!r} and {series.names[j]!r} are collinear"] = np.isin(
            group_index, collinear_groups
        )
    return exclusions


def _describe_exclusions(
    exclusions: Exclusions, is_kept: np.ndarray, row_ids: pd.Index, empty_ids: pd.Index
) -> list[str]:
    kept_ids = row_ids[is_kept].unique()
    notes = []
    for reason, is_excluded in exclusions.items():
        affected_ids = row_ids[is_excluded].unique()
        dropped_ids = affected_ids[~affected_ids.isin(kept_ids)].tolist()
        if reason in (_NO_TRANSITION, _NO_ROW):
            dropped_ids += empty_ids.tolist()
        parts = [format_unit_ids(dropped_ids)] if dropped_ids else []
        if shortened_ids := affected_ids[affected_ids.isin(kept_ids)].tolist():
            parts.append(f"some rows of {format_unit_ids(shortened_ids)}")
        if parts:
            notes.append(f"Left out, as {reason}: {', and '.join(parts)}.")
    return notes


def _build_panel(panel_rows: PanelRows, rows: np.ndarray) -> Panel:
    """Return the panel of those rows, with its units and groups numbered afresh."""
    kept_units, unit_index = np.unique(panel_rows.unit_index[rows], return_inverse=True)
    ids = panel_rows.source.ids[kept_units]
    _, first_rows, group_index = np.unique(panel_rows.group_index[rows], return_index=True, return_inverse=True)
    group_values, unit_of_group = panel_rows.predictor_values.iloc[rows[first_rows]], unit_index[first_rows]
    condition_names = tuple(
        name for name, column in group_values.items() if column.groupby(unit_of_group).nunique().max() > 1
    )

    shared_grid_index = panel_rows.shared_grid_index[rows]
    steps = np.where(np.diff(unit_index) != 0, _STEPS_BETWEEN_UNITS, np.diff(shared_grid_index))
    series = panel_rows.series.select_rows(rows)
    labels = series.labels.assign(unit=ids[unit_index])[["unit", *series.labels]]
    series = replace(series, grid_index=np.append(0, steps.cumsum()), labels=labels)
    panel = Panel(
        **series.get_fields(),
        id_name=ids.name,
        unit_ids=tuple(ids.tolist()),
        group_index=group_index,
        unit_of_group=unit_of_group,
        shared_grid_index=shared_grid_index,
        predictors=build_design(group_values.set_axis(ids[unit_of_group]), panel_rows.source.terms),
        condition_names=condition_names,
        conditions=tuple(zip(*(group_values[name].tolist() for name in condition_names), strict=True)),
    )
    return panel.rescale_values()


def _warn_about_similar_ids(ids: pd.Index, id_var: Hashable) -> None:
    is_similar = ids.astype(str).str.casefold().duplicated(keep=False)
    if is_similar.any():
        emit_warning(
            f"the ids {ids[is_similar].tolist()[:4]} in {id_var!r} look alike, but are read as different "
            "people; if they are one person, spell them one way."
        )
