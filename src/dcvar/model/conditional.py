"""From a model's draws to its emission: the parameters that apply at each transition.

An effect's value is its population or initial value, plus the group's random effect, plus its random walk.
Transition t leads from row t to row t + 1.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dcvar.data import Panel, TimeSeriesData
from dcvar.margins import Margin
from dcvar.margins.by_state import MarginByState
from dcvar.model.effects import TRENDS, format_coefficient_name, format_mean_name, format_scale_name, list_trends
from dcvar.model.emission import Emission
from dcvar.model.measurement import build_responses
from dcvar.model.posterior import ModelDraws
from dcvar.model.var import compute_intercepts

type TransitionIndex = slice | np.ndarray

_ALL = slice(None)


def build_emission(
    model: ModelDraws, transitions: TransitionIndex = _ALL, walk_values: Mapping[str, np.ndarray] | None = None
) -> Emission:
    """Return the parameters at each selected transition, and the distribution of its later row given an exact lag.

    `inference.lag_filter.predict_rows` turns that into the distribution given whatever was observed.

    `walk_values` (selected transition, draw) replace the posterior's paths of those effects.
    """
    spec, posterior = model.spec, model.posterior
    offsets = _EffectOffsets(model, transitions, walk_values or {})
    variables, margins = range(spec.variable_count), spec.margins.by_variable
    matrices = posterior.phi if len(posterior.phi) else np.zeros((1, spec.variable_count, spec.variable_count, 1, 1))
    phi = [
        [
            [offsets.add_to(matrix[i, j, :, None], format_coefficient_name(lag, i, j)) for j in variables]
            for i in variables
        ]
        for lag, matrix in enumerate(matrices)
    ]
    scales = [
        apply_log_scale_offset(margins[d], posterior.scale[d, :, None], offsets.get_offset(format_scale_name(d)))
        for d in variables
    ]
    means = [offsets.add_to(mu[:, None], format_mean_name(d)) for d, mu in enumerate(posterior.mu)]
    levels, lagged_levels = _compute_levels(model, transitions, means, offsets)
    lags, outcomes = _select_rows(model, transitions)
    return Emission(
        intercepts=compute_intercepts(levels, phi, lagged_levels),
        means=means,
        phi=phi,
        margins=margins,
        scales=scales,
        shapes=list(posterior.shape[:, :, None]),
        copula_spec=spec.dependence.copula,
        z=_compute_z(model, transitions, offsets),
        vine_order=spec.vine_order,
        copula_parameters=posterior.copula_parameters,
        levels=levels,
        lags=lags,
        outcomes=outcomes,
        responses=build_responses(spec.measurement, model.series, posterior.thresholds),
        has_observed_lags=spec.measurement.has_observed_lags,
    )


def compute_z(model: ModelDraws, transitions: TransitionIndex) -> np.ndarray:
    """Return the copula's parameter on the real line, with the shape of `Emission.z`."""
    return _compute_z(model, transitions, _EffectOffsets(model, transitions, {}))


def compute_covariate_shifts(model: ModelDraws, rows: np.ndarray) -> np.ndarray:
    """Return the effect (variable, row, draw) of the mean covariates on each row's level."""
    covariates = model.series.mean_covariates.values[rows]
    if not covariates.shape[1]:
        return np.zeros((model.spec.variable_count, len(rows), 1))
    shifts = covariates @ model.posterior.mean_effects
    deviations = model.posterior.random_effects.deviations if model.posterior.random_effects else {}
    if TRENDS[0] not in deviations:
        return shifts
    assert isinstance(model.series, Panel)
    groups = model.series.group_index[rows]
    return shifts + covariates[:, -1:] * np.array(
        [deviations[name][groups] for name in list_trends(model.spec.variable_count)]
    )


def apply_log_scale_offset(margin: Margin | MarginByState, scale: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
    """The offset acts on the log of the scale's excess over its floor."""
    if offset is None:
        return scale
    return margin.scale_floor + (scale - margin.scale_floor) * np.exp(offset)


class _EffectOffsets:
    """The random effects and random walks at some transitions. A single series is a panel of one group."""

    def __init__(self, model: ModelDraws, transitions: TransitionIndex, walk_values: Mapping[str, np.ndarray]) -> None:
        series, posterior = model.series, model.posterior
        self._walks, self._walk_values = posterior.random_walks, walk_values
        self._deviations = posterior.random_effects.deviations if posterior.random_effects else {}
        self._times = transitions
        self.groups = np.zeros(1, int)
        if isinstance(series, Panel):
            self._times = series.shared_time_index[1:][transitions]
            groups = series.group_index[1:][transitions]
            self.groups = groups[:1] if (groups == groups[:1]).all() else groups

    def get_offset(self, effect: str) -> np.ndarray | None:
        """Return (transition, draw), or None if the effect has neither a random effect nor a walk."""
        parts = []
        if effect in self._deviations:
            parts.append(self._deviations[effect][self.groups])
        if effect in self._walk_values:
            parts.append(self._walk_values[effect])
        elif effect in self._walks:
            parts.append(self._walks[effect].path[self._times])
        return sum(parts[1:], parts[0]) if parts else None

    def add_to(self, values: np.ndarray, effect: str) -> np.ndarray:
        offset = self.get_offset(effect)
        return values if offset is None else values + offset


def _compute_z(model: ModelDraws, transitions: TransitionIndex, offsets: _EffectOffsets) -> np.ndarray:
    z = model.posterior.pair_z[:, :, None]
    if (beta := model.posterior.pair_beta) is not None:
        z = z + (model.series.covariates.values[1:][transitions] @ beta)[:, None]
    by_pair = list(map(offsets.add_to, z, model.spec.pair_names, strict=True))
    return by_pair[0] if len(by_pair) == 1 else np.array(np.broadcast_arrays(*by_pair))


def _compute_levels(
    model: ModelDraws, transitions: TransitionIndex, levels: list[np.ndarray], offsets: _EffectOffsets
) -> tuple[list[np.ndarray], list[list[np.ndarray]]]:
    """Return each variable's level at the later rows, and by lag the values at which its lags are centred."""
    center, lagged_levels = model.posterior.lag_center, levels
    if center:
        rows = zip(center.offset, center.mean_weight, levels, strict=True)
        lagged_levels = [offset[offsets.groups] + weight[offsets.groups] * mu for offset, weight, mu in rows]

    covariates = model.series.mean_covariates.values
    if not covariates.shape[1]:
        return levels, [lagged_levels] * model.series.state_lag_count
    lag_rows, by_lag = _find_lag_rows(model.series, transitions), []
    for index in lag_rows:
        if center and center.covariate_effects is not None:
            lagged_shifts = covariates[index] @ center.covariate_effects
        else:
            lagged_shifts = compute_covariate_shifts(model, index)
        by_lag.append(list(map(np.add, lagged_levels, lagged_shifts, strict=True)))
    return list(map(np.add, levels, compute_covariate_shifts(model, lag_rows[0] + 1), strict=True)), by_lag


def _find_lag_rows(series: TimeSeriesData, transitions: TransitionIndex) -> np.ndarray:
    """Return the rows (lag, transition) before each later row. The first row stands in for those before it."""
    earlier_rows = np.arange(len(series.values) - 1)[transitions]
    return np.maximum(earlier_rows - np.arange(series.state_lag_count)[:, None], 0)


def _select_rows(model: ModelDraws, transitions: TransitionIndex) -> tuple[list[list[Any]], list[Any]]:
    """Return the lags (by lag, then variable) and the outcomes. Those of latent variables are their sampled states."""
    series, indicators = model.series, model.posterior.indicators
    states = indicators.latent_states if indicators else None
    if states is not None and len(states) == len(series.values):
        rows, has_lag = states, series.is_consecutive & series.is_predictable
    else:
        rows, has_lag = series.y[:, :, None], series.is_predictable
    is_kept = has_lag[transitions] if indicators else has_lag[transitions] & series.has_observed_lag[transitions]
    lags = [np.where(is_kept[:, None, None], rows[index], np.nan) for index in _find_lag_rows(series, transitions)]
    return [list(values.swapaxes(0, 1)) for values in lags], list(rows[1:][transitions].swapaxes(0, 1))
