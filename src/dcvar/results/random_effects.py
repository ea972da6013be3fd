"""Tables of each person's parameters, and of the predictors' effects on them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dcvar.data import Panel
from dcvar.errors import DataError
from dcvar.model.conditional import apply_log_scale_offset
from dcvar.model.effects import COEFFICIENTS, MEANS, RANDOM_EFFECTS, SCALES, TRENDS, compute_unit_factors
from dcvar.model.parameters import Axis, Parameter
from dcvar.model.reporting import build_parameters
from dcvar.model.spec import RandomEffectsSpec
from dcvar.results.arguments import Units, convert_parameter
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.latent_labels import add_latent_column, is_latent_effect
from dcvar.results.quantiles import SUMMARY_PROBS, summarize_draws


def get_panel(fit: FittedModel) -> tuple[Panel, RandomEffectsSpec]:
    if not (isinstance(fit.series, Panel) and fit.spec.random_effects):
        raise DataError("this is a fit to one series; fit many people with dcvar_multilevel")
    return fit.series, fit.spec.random_effects


def build_random_effects(fit: FittedModel) -> Parameter:
    """Return (group, random effect, draw), as means, coefficients, the innovations' SDs and correlations."""
    panel, spec = get_panel(fit)
    posterior = fit.posterior
    if not spec.names:
        raise DataError("with random=False all people have the same parameters; see fit.summary()")
    assert posterior.random_effects is not None
    values = np.empty((len(panel.unit_of_group), len(spec.names), fit.n_draws))
    factors, offsets = compute_unit_factors(panel, spec.names), np.zeros(len(spec.names))
    for index, name in enumerate(spec.names):
        deviation = posterior.random_effects.deviations[name]
        if name in MEANS:
            variable = MEANS.index(name)
            values[:, index] = posterior.mu[variable] + deviation
            offsets[index] = panel.center[variable]
        elif name in TRENDS:
            slope = posterior.mean_effects[TRENDS.index(name), -1] + deviation
            values[:, index] = slope / panel.mean_covariates.scale[-1]
        elif name in COEFFICIENTS:
            values[:, index] = posterior.phi[COEFFICIENTS[name]] + deviation
        elif name in SCALES:
            variable = SCALES.index(name)
            margin = fit.spec.margins.by_variable[variable]
            scale = apply_log_scale_offset(margin, posterior.scale[variable], deviation)
            values[:, index] = margin.sd(scale, posterior.shape[variable])
            factors[index] = panel.scale[variable]
        else:
            values[:, index] = np.tanh(posterior.z + deviation)
    groups = build_group_labels(panel).itertuples(index=False, name=None)
    units = Axis.from_positions("unit", [group if panel.conditions else group[0] for group in groups])
    axes = units, Axis.from_labels("effect", [RANDOM_EFFECTS[name].label for name in spec.names])
    return Parameter(values, "", axes, factors, offsets)


def build_group_labels(panel: Panel) -> pd.DataFrame:
    """Return the columns that identify each group: `unit`, and the predictors that change within a person."""
    labels = pd.DataFrame({"unit": pd.Index(panel.unit_ids, tupleize_cols=False)[panel.unit_of_group]})
    for index, name in enumerate(panel.condition_names):
        labels.insert(index + 1, name, [values[index] for values in panel.conditions], allow_duplicates=True)
    return labels


def random_effects(
    fit: FittedModel, probs: Sequence[float] = (0.025, 0.975), *, units: Units = "standardized"
) -> pd.DataFrame:
    """Summarise each person's parameters, as values and not as deviations from the population level.

    Parameters
    ----------
    fit : PanelFit
        A fit of `dcvar_multilevel`.
    probs : sequence of float, default (0.025, 0.975)
        The posterior quantiles.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    pandas.DataFrame
        The columns `unit`, `parameter`, `mean`, `sd` and the quantiles. The parameters are mu1 and mu2, phi11
        to phi22, the innovation SDs sigma1 and sigma2, rho, and any slopes per step, trend1 and trend2. If a
        predictor changes within people, a person has rows for each of its values. If a variable is ordinal or
        censored, `is_latent` marks the parameters of its latent value.
    """
    validate_fit(fit)
    effects = convert_parameter(build_random_effects(fit), units)
    panel, spec = get_panel(fit)
    labels = build_group_labels(panel)
    tables = (
        pd.DataFrame({"parameter": name, **summarize_draws(effects.values[:, index], probs)})
        for index, name in enumerate(effects.axes[1].labels)
    )
    table = pd.concat([pd.concat([labels, table], axis=1) for table in tables], ignore_index=True)
    return add_latent_column(table, fit, [is_latent_effect(fit, name) for name in spec.names for _ in labels.index])


def predictor_effects(
    fit: FittedModel, probs: Sequence[float] = SUMMARY_PROBS, *, units: Units = "standardized"
) -> pd.DataFrame:
    """Summarise the effect of each predictor on each random effect.

    An effect is the change per unit of a numeric predictor, or from the first level of a categorical one.
    Effects on sigma are on the log scale, and those on rho are on the scale of atanh(rho).

    Parameters
    ----------
    fit : PanelFit
        A fit of `dcvar_multilevel` with `predictors`.
    probs : sequence of float, default (0.025, 0.5, 0.975)
        The posterior quantiles.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    pandas.DataFrame
        The columns `predictor`, `parameter`, `mean`, `sd`, the quantiles and `p_positive`.
    """
    validate_fit(fit)
    if not get_panel(fit)[0].predictors.names:
        raise DataError("this fit has no predictors; name them with dcvar_multilevel(..., predictors=)")
    parameter = build_parameters(fit)["predictor_effects"]
    draws = convert_parameter(parameter, units).flat
    keys = pd.MultiIndex.from_product([axis.labels for axis in parameter.axes], names=["predictor", "parameter"])
    return keys.to_frame(index=False).assign(**summarize_draws(draws, probs), p_positive=(draws > 0).mean(axis=-1))
