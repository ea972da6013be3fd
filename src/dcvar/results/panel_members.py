"""One person of a multilevel fit, or its population, as the fit of a single series."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from dcvar.data import Panel, TimeSeriesData
from dcvar.errors import DataError, make_choice_error
from dcvar.model.conditional import apply_log_scale_offset
from dcvar.model.effects import COEFFICIENTS, DEPENDENCE, MEANS, SCALES, TRENDS
from dcvar.model.posterior import RandomWalkDraws
from dcvar.results.fitted_model import FittedModel


def require_single_series(fit: FittedModel, description: str) -> None:
    if isinstance(fit.series, Panel):
        raise DataError(
            f"{description} describes one series, and this is a fit to {len(fit.series.unit_ids):,} people. See "
            "random_effects(fit) and predictor_effects(fit), or take one of them with fit.person(id)."
        )


def select_population(fit: FittedModel) -> FittedModel:
    """Return the series that trajectories describe: the fit itself, or a panel's population at all its times."""
    panel = fit.series
    if not isinstance(panel, Panel):
        return fit
    rows = np.unique(panel.shared_time_index, return_index=True)[1]
    average_covariates = pd.DataFrame(panel.mean_covariates.raw).groupby(panel.shared_time_index).mean().to_numpy()
    series = replace(
        panel.select_as_series(rows),
        mean_covariates=replace(panel.mean_covariates, raw=average_covariates),
        values=np.tile(panel.center, (len(rows), 1)),  # the population has no observations
        is_consecutive=np.ones(len(rows) - 1, bool),
        is_held_out=np.zeros(len(rows) - 1, bool),
    )
    return _build_member(fit, series, rows, None, "This is the population level of a multilevel fit.")


def select_person(fit: FittedModel, unit: Hashable, where: Mapping[Hashable, Any] | None = None) -> FittedModel:
    """Return a person's rows under the conditions `where`, by default their last, with that person's parameters."""
    panel = fit.series
    assert isinstance(panel, Panel)
    if not isinstance(unit, Hashable) or unit not in panel.unit_ids:
        raise make_choice_error("person", unit, panel.unit_ids)
    rows = np.flatnonzero(panel.unit_index == panel.unit_ids.index(unit))
    for name, value in (where or {}).items():
        if name not in panel.condition_names:
            raise make_choice_error("predictor that changes within a person", name, panel.condition_names)
        values = [panel.conditions[group][panel.condition_names.index(name)] for group in panel.group_index[rows]]
        if value not in values:
            raise make_choice_error(f"value of {name!r} for person {unit!r}:", value, dict.fromkeys(values))
        rows = rows[[row_value == value for row_value in values]]
    group = panel.group_index[rows[-1]]
    rows = rows[panel.group_index[rows] == group]
    return _build_member(
        fit, panel.select_as_series(rows), rows, group, f"This is person {unit!r} of a multilevel fit."
    )


def _build_member(
    fit: FittedModel, series: TimeSeriesData, rows: np.ndarray, group: int | None, note: str
) -> FittedModel:
    """Add the group's random effects and the walks' values at its first row to the population's parameters."""
    panel, posterior = fit.series, fit.posterior
    assert isinstance(panel, Panel)
    assert posterior.random_effects is not None
    offsets: dict[str, Any] = {}
    lag_center = None
    if group is not None:
        offsets = {name: values[group] for name, values in posterior.random_effects.deviations.items()}
        if center := posterior.lag_center:
            lag_center = replace(center, offset=center.offset[:, [group]], mean_weight=center.mean_weight[:, [group]])

    last_grid_index = int(panel.shared_grid_index[rows[-1]])
    shared_steps = tuple((panel.shared_times - last_grid_index).tolist())
    walks = {}
    times: np.ndarray = panel.shared_time_index[rows]
    first_time, later_times = int(times[0]), times[1:]
    for name, walk in posterior.random_walks.items():
        initial = walk.path[first_time]
        offsets[name] = offsets.get(name, 0) + initial
        shared_path = walk.path - initial  # the walk of a single series starts at zero
        path = shared_path[later_times]
        walks[name] = RandomWalkDraws(
            path=path, step_sd=walk.step_sd, shared_path=shared_path, shared_steps=shared_steps
        )

    phi = posterior.phi.copy()
    for name, index in COEFFICIENTS.items():
        phi[index] += offsets.get(name, 0)
    mean_effects = posterior.mean_effects.copy()
    for variable, name in enumerate(TRENDS):
        if name in offsets:
            mean_effects[variable, -1] += offsets[name]
    means: list[np.ndarray] = []
    scales: list[np.ndarray] = []
    for variable, margin in enumerate(fit.spec.margins.by_variable):
        means.append(posterior.mu[variable] + offsets.get(MEANS[variable], 0))
        scales.append(apply_log_scale_offset(margin, posterior.scale[variable], offsets.get(SCALES[variable])))
    member_posterior = replace(
        posterior,
        mu=np.array(means),
        phi=phi,
        mean_effects=mean_effects,
        scale=np.array(scales),
        z=posterior.z + offsets.get(DEPENDENCE, 0),
        random_walks=walks,
        lag_center=lag_center,
        random_effects=None,
    )
    return replace(
        FittedModel(**{field.name: getattr(fit, field.name) for field in fields(FittedModel)}),
        spec=replace(fit.spec, random_effects=None),
        series=series,
        posterior=member_posterior,
        notes=(note,),
        is_panel_member=True,
    )
