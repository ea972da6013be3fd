"""The parameters that a fit reports, under the R package's names, with their labels and units."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dcvar.data import Panel, TimeSeriesData
from dcvar.data.indicators import IndicatorData
from dcvar.model.effects import (
    COEFFICIENTS,
    DEPENDENCE,
    RANDOM_EFFECTS,
    compute_scale_ratios,
    compute_step_factors,
    compute_unit_factors,
    format_scale_name,
)
from dcvar.model.pair_reporting import build_pair_parameters
from dcvar.model.parameters import Axis, Parameter
from dcvar.model.posterior import IndicatorDraws, ModelDraws
from dcvar.model.spec import IndicatorSpec
from dcvar.model.volatility import list_leveraged_variables

type Parameters = dict[str, Parameter]


def build_parameters(model: ModelDraws) -> Parameters:
    """Return every reported parameter, in the order in which tables list them."""
    parameters = _build_model_parameters(model)
    # In a Dataset, a variable cannot share its name with another variable or with a dimension.
    reserved_names = {"chain", "draw", "sample", "series", "time", *parameters}
    reserved_names |= {axis.dim for parameter in parameters.values() for axis in parameter.axes}
    for stan_name, values in model.posterior.custom_variables.items():
        name = stan_name
        while name in reserved_names or name in parameters:
            name += "_stan"
        sizes = enumerate(values.shape[:-1])
        axes = tuple(Axis.from_labels(f"{name}_dim_{index}", range(1, size + 1), "[{}]") for index, size in sizes)
        parameters[name] = Parameter(values, f"`stan_file` variable {stan_name}", axes)
    return parameters


def _build_model_parameters(model: ModelDraws) -> Parameters:
    steps = _build_coefficient_steps(model), _build_scale_steps(model)
    dependence = build_dependence_parameters(model) | _build_thresholds(model)
    if model.spec.random_effects:
        # `tau_phi` is the SD between people here, so the step SDs of the coefficients take another name.
        coefficient_steps = {f"{name}_tv": parameter for name, parameter in steps[0].items()}
        return _build_mean(model) | _build_margins(model) | dependence | coefficient_steps | steps[1]
    return _build_mean(model) | steps[0] | _build_margins(model) | steps[1] | dependence | _build_indicators(model)


def _build_mean(model: ModelDraws) -> Parameters:
    spec, series, posterior = model.spec, model.series, model.posterior
    variables = Axis.from_positions("variable", series.names, "of {}")
    responses = Axis.from_positions("variable", series.names, "on {}")
    predictors = Axis.from_positions("lagged", series.names, "of lagged {}")
    parameters = {}

    if "mu_sd" in spec.prior_names and not (spec.indicators and spec.indicators.has_intercepts):
        meaning = "starting mean" if spec.mean.varying_means and not spec.random_effects else "mean"
        mu = Parameter(posterior.mu, meaning, (variables,), series.scale, series.center)
        parameters["mu"] = mu.move_state_axis()
    if names := spec.mean.varying_means:
        step_sds = np.array([posterior.random_walks[name].step_sd for name in names])
        axes = (_build_variable_axis(series, [spec.mean_names.index(name) for name in names]),)
        parameters["mu_step_sd"] = Parameter(step_sds, "step SD of the mean", axes, compute_unit_factors(series, names))

    if spec.lag_count == 1:
        phi = Parameter(posterior.phi[0], "effect", (responses, predictors))
    else:
        lags = Axis.from_labels("lag", range(1, spec.lag_count + 1), "at lag {}")
        phi = Parameter(posterior.phi, "effect", (lags, responses, replace(predictors, template="of {}")))
    phi = replace(phi, factor=compute_scale_ratios(series)).move_state_axis()
    if spec.random_effects:
        axis = Axis.from_positions("coefficient", tuple(COEFFICIENTS))
        axis = replace(axis, descriptions=tuple(phi.describe_elements()))
        parameters["phi_bar"] = Parameter(phi.flat, "average", (axis,), np.ravel(phi.factor))
    elif spec.lag_count:
        parameters["Phi"] = phi

    if (covariates := series.mean_covariates).names:
        effect_axes = responses, Axis.from_labels("mean_covariate", covariates.names, "of {}")
        effects = posterior.mean_effects / covariates.scale[:, None]
        parameters["mean_effects"] = Parameter(effects, "effect", effect_axes, series.scale[:, None])
    return parameters


def _build_coefficient_steps(model: ModelDraws) -> Parameters:
    if not (names := model.spec.mean.varying_coefficients):
        return {}
    step_sds = np.array([model.posterior.random_walks[name].step_sd for name in names])
    axis = Axis.from_labels("drifting", names)
    return {"tau_phi": Parameter(step_sds, "step SD of", (axis,), compute_unit_factors(model.series, names))}


def _build_scale_steps(model: ModelDraws) -> Parameters:
    if not model.spec.margins.is_time_varying:
        return {}
    axis = Axis.from_positions("variable", model.series.names, "of {}")
    if (volatility := model.posterior.volatility) is None:
        walks = model.posterior.random_walks
        step_sds = np.array([walks[format_scale_name(d)].step_sd for d in range(model.spec.variable_count)])
        return {"tau_sigma": Parameter(step_sds, "step SD of the log scale", (axis,))}
    parameters = {
        "sigma_persistence": Parameter(volatility.persistence, "persistence of the variance", (axis,)),
        "sigma_reaction": Parameter(volatility.reaction, "weight of the last shock in the variance", (axis,)),
        "sigma_spillover": Parameter(volatility.spillover, "other variable's share in the shock", (axis,)),
    }
    if leveraged := list_leveraged_variables(model.spec):
        axis = _build_variable_axis(model.series, leveraged)
        parameters["sigma_leverage"] = Parameter(volatility.leverage[leveraged], "leverage in the shock", (axis,))
    return parameters


def _build_margins(model: ModelDraws) -> Parameters:
    """Each family names its scale and shape, so one reported parameter covers the margins that share a name."""
    spec, series, posterior = model.spec, model.series, model.posterior
    margins = spec.margins.by_state[0] if spec.margins.has_shared_families else spec.margins.flattened
    scale_meaning = "scale"
    if spec.margins.is_mean_reverting:
        scale_meaning = "long-run scale"
    elif spec.margins.is_time_varying and spec.margins.has_shared_families and not spec.random_effects:
        scale_meaning = "starting scale"
    groups = (
        (scale_meaning, posterior.scale, [m.scale_name for m in margins]),
        ("shape", posterior.shape, [m.shape_name for m in margins]),
    )
    parameters = {}
    for meaning, values, names in groups:
        for name in filter(None, dict.fromkeys(names)):
            positions = [position for position, other in enumerate(names) if other == name]
            states, variables = np.divmod(positions, spec.variable_count)
            factor = series.scale[variables] if values is posterior.scale else 1
            if spec.margins.has_shared_families:
                axis = _build_variable_axis(series, positions)
                parameters[name] = Parameter(values[variables], meaning, (axis,), factor).move_state_axis()
            else:
                pairs = list(zip(states + 1, variables, strict=True))
                labels = tuple(f"{series.names[d]} in state {state}" for state, d in pairs)
                axis = Axis(f"{name}_of", labels, tuple(f"{state},{d + 1}" for state, d in pairs), "of {}")
                parameters[name] = Parameter(values[variables, states], meaning, (axis,), factor)
    return parameters


def _build_variable_axis(series: TimeSeriesData, variables: list[int]) -> Axis:
    keys = tuple(d + 1 for d in variables)
    dimension = "variable" if len(variables) == len(series.names) else f"variable{'_'.join(map(str, keys))}"
    return Axis(dimension, tuple(series.names[d] for d in variables), keys, "of {}")


def build_dependence_parameters(model: ModelDraws) -> Parameters:
    """Return the parameters of the copula and of how it varies, including the SDs between people."""
    posterior = model.posterior
    parameters = build_pair_parameters(model) if model.spec.variable_count > 2 else _build_bivariate_dependence(model)
    if posterior.transition_matrix is not None:
        count = model.spec.dependence.state_count
        axes = (Axis.from_states(count, "from_state", "from state {}"), Axis.from_states(count, "to_state", "to {}"))
        parameters["A"] = Parameter(posterior.transition_matrix, "transition probability", axes)
    constants = model.spec.dependence.copula.build_parameters(posterior.copula_parameters)
    return parameters | constants | _build_random_effects(model)


def _build_bivariate_dependence(model: ModelDraws) -> Parameters:
    dependence, posterior = model.spec.dependence, model.posterior
    copula, z = dependence.copula, posterior.z
    name, link_name = copula.parameter_name, copula.link.name
    parameters = {}
    if dependence.is_switching:
        states = (Axis.from_states(dependence.state_count),)
        parameters[f"z_{name}"] = Parameter(z, link_name, states)
        parameters[f"{name}_state"] = Parameter(copula.to_parameter(z), copula.parameter_meaning, states)
    elif posterior.beta is not None:
        covariates = model.series.covariates
        beta = posterior.beta / covariates.scale[:, None]
        axis = Axis.from_labels("covariate", covariates.names)
        parameters["beta_0"] = Parameter(z[0] - covariates.center @ beta, f"{link_name} with covariates at 0")
        parameters["beta"] = Parameter(beta, f"effect on {link_name} of", (axis,))
    elif dependence.has_random_walk:
        parameters[f"z_{name}_init"] = Parameter(z[0], f"starting {link_name}")
    else:
        is_random = model.spec.random_effects and model.spec.random_effects.names
        meaning = "population-level correlation" if is_random else copula.parameter_meaning
        parameters[name] = Parameter(copula.to_parameter(z[0]), meaning)
    if dependence.has_random_walk:
        step_sd = posterior.random_walks[DEPENDENCE].step_sd
        parameters["sigma_omega"] = Parameter(step_sd, f"step SD of {link_name}")
    return parameters


def _build_random_effects(model: ModelDraws) -> Parameters:
    spec, series, draws = model.spec.random_effects, model.series, model.posterior.random_effects
    if spec is None or draws is None or draws.sd is None:
        return {}
    assert isinstance(series, Panel)
    step_factors = compute_step_factors(series, spec.names)[:, None]
    between, *within = draws.sd * step_factors
    parameters = {}
    for group in dict.fromkeys(RANDOM_EFFECTS[name].group for name in spec.names):
        names = [name for name in spec.names if RANDOM_EFFECTS[name].group == group]
        values = between[[spec.names.index(name) for name in names]]
        axis = _build_effect_axis(f"random_{group}", names, series, "of the {}")
        factors = compute_unit_factors(series, names)
        parameters[f"tau_{group}"] = Parameter(values, "SD between people", (axis,), factors)

    factors = compute_unit_factors(series, spec.names)
    if within:
        axis = _build_effect_axis("effect", spec.names, series, "of the {}")
        parameters["tau_within"] = Parameter(within[0], "SD between a person's periods", (axis,), factors)
    if (predictors := series.predictors).names and draws.predictor_effects is not None:
        axes = (
            Axis.from_labels("predictor", predictors.names),
            _build_effect_axis("effect", spec.names, series, "in the {}"),
        )
        values = draws.predictor_effects * step_factors / predictors.scale[:, None, None]
        parameters["predictor_effects"] = Parameter(values, "change with", axes, factors)
    return parameters


def _build_effect_axis(dimension: str, names: Iterable[str], series: TimeSeriesData, template: str) -> Axis:
    effects = [RANDOM_EFFECTS[name] for name in names]
    labels = tuple(effect.label for effect in effects)
    descriptions = tuple(effect.description.format(*series.names) for effect in effects)
    return Axis(dimension, labels, labels, template, descriptions)


def _build_thresholds(model: ModelDraws) -> Parameters:
    series, parameters = model.series, {}
    for d, values in model.posterior.thresholds.items():
        labels = _format_levels(model.spec.measurement.scales[d].levels, series.categories[d])
        axis = Axis.from_positions(f"level{d + 1}", labels[:-1], "above {}")
        meaning = f"threshold of {series.names[d]}"
        parameters[f"thresholds{d + 1}"] = Parameter(values, meaning, (axis,), series.scale[d], series.center[d])
    return parameters


def _build_indicators(model: ModelDraws) -> Parameters:
    spec, series, draws = model.spec.indicators, model.series, model.posterior.indicators
    if spec is None or draws is None:
        return {}
    assert isinstance(series, IndicatorData)
    is_estimated = {
        "loadings": [value is None for value in spec.loadings],
        "sigma_e": [value is None for value in spec.error_sds],
        "intercepts": [spec.has_intercepts] * len(series.items),
    }
    parameters = {}
    for name, parameter in build_item_parameters(draws, series).items():
        if len(items := np.flatnonzero(is_estimated[name])):
            dimension = "item" if len(items) == len(series.items) else f"{name}_item"
            axis = Axis.from_labels(dimension, [series.items[j].name for j in items], "of {}")
            factor, offset = np.asarray(parameter.factor)[items], np.asarray(parameter.offset)[items]
            parameters[name] = Parameter(parameter.values[items], parameter.meaning, (axis,), factor, offset)
    if draws.thresholds:
        parameters["thresholds"] = _build_item_thresholds(spec, draws, series)
    if spec.has_free_initial_state:
        axis = Axis.from_positions("variable", series.names, "of {}")
        parameters["start_sd"] = Parameter(draws.initial_sd, "SD at a run's start", (axis,), series.scale)
        parameters["start_rho"] = Parameter(np.tanh(draws.initial_z), "correlation at a run's start")
    return parameters


def _build_item_thresholds(spec: IndicatorSpec, draws: IndicatorDraws, series: IndicatorData) -> Parameter:
    """Return the free thresholds along one axis, with labels such as "sad>2"."""
    labels, items = [], []
    for index in sorted(draws.thresholds):
        item = series.items[index]
        levels = _format_levels(spec.scales[index].levels, item.categories)[:-1]
        labels += [f"{item.name}>{level}" for level in levels]
        items += [index] * len(levels)
    values = np.vstack([draws.thresholds[index] for index in sorted(draws.thresholds)])
    axis = Axis.from_labels("item_level", labels, "for {}")
    factor, offset = series.get_item_values("scale")[items], series.get_item_values("center")[items]
    return Parameter(values, "threshold", (axis,), factor, offset)


def _format_levels(levels: tuple[float, ...], categories: tuple) -> list:
    return list(categories) if len(categories) == len(levels) else [f"{level:g}" for level in levels]


def build_item_parameters(draws: IndicatorDraws, series: IndicatorData) -> Parameters:
    """Return the loading, error SD and intercept of every item, fixed or estimated."""
    item_scale = series.get_item_values("scale")
    loading_factor = item_scale / series.scale[series.get_item_values("variable")]
    no_offset = np.zeros(len(item_scale))
    # Without intercepts an item's centre is its loading times the latent centre, so no offset is left.
    intercept_offset = series.get_item_values("center") if draws.intercepts.any() else no_offset
    return {
        "loadings": Parameter(draws.loadings, "loading", (), loading_factor, no_offset),
        "sigma_e": Parameter(draws.error_sd, "error SD", (), item_scale, no_offset),
        "intercepts": Parameter(draws.intercepts, "intercept", (), item_scale, intercept_offset),
    }
