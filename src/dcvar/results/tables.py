"""Tables of a fit's parameters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dcvar.errors import DataError
from dcvar.model.parameters import Parameter
from dcvar.model.reporting import build_parameters
from dcvar.results.arguments import Units, convert_parameter
from dcvar.results.convergence import Diagnostics, compute_rhat_and_ess
from dcvar.results.fitted_model import FittedModel, validate_fit
from dcvar.results.latent_labels import add_latent_column, mark_latent_parameters
from dcvar.results.pairs import stack_pair_tables
from dcvar.results.quantiles import SUMMARY_PROBS, summarize_draws

_INTERVAL_PROBS = (0.025, 0.975)
# These describe the dependence, which has separate tables.
_DEPENDENCE_PARAMETERS = {"rho", "rho_init", "z_rho", "z_rho_init", "z_theta", "z_theta_init", "beta_0", "beta", "A"}


def _build_parameters_in_units(fit: FittedModel, units: Units) -> dict[str, Parameter]:
    return {name: convert_parameter(parameter, units) for name, parameter in build_parameters(fit).items()}


def summarize_parameter(name: str, parameter: Parameter, probs: Sequence[float]) -> pd.DataFrame:
    return pd.DataFrame({"variable": parameter.format_element_names(name), **summarize_draws(parameter.flat, probs)})


def build_parameter_table(fit: FittedModel, probs: Sequence[float], units: Units) -> pd.DataFrame:
    parameters = _build_parameters_in_units(fit, units)
    table = pd.concat(
        [summarize_parameter(name, parameter, probs) for name, parameter in parameters.items()], ignore_index=True
    )
    draws = np.vstack([parameter.flat for parameter in parameters.values()])
    is_latent = [is_latent for elements in mark_latent_parameters(fit).values() for is_latent in elements]
    return add_latent_column(table.assign(**compute_rhat_and_ess(draws, fit.chains)), fit, is_latent)


def compute_posterior_means(fit: FittedModel, units: Units) -> dict[str, pd.Series]:
    return {
        name: pd.Series(parameter.flat.mean(-1), parameter.format_element_names(name), name=name)
        for name, parameter in _build_parameters_in_units(fit, units).items()
    }


def var_params(fit: FittedModel, *, units: Units = "standardized") -> dict[str, pd.DataFrame]:
    """Summarise the parameters of the VAR, such as its means, coefficients and innovation scales.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    dict of pandas.DataFrame
        For each group of parameters, such as "mu" and "Phi", the columns `variable`, `mean`, `sd`, `q2.5` and
        `q97.5`. If a variable is ordinal or censored, `is_latent` marks the parameters of its latent value.
    """
    validate_fit(fit)
    groups, is_latent = _build_parameters_in_units(fit, units).items(), mark_latent_parameters(fit)
    return {
        name: add_latent_column(summarize_parameter(name, parameter, _INTERVAL_PROBS), fit, is_latent[name])
        for name, parameter in groups
        if name not in _DEPENDENCE_PARAMETERS
    }


def covariate_effects(fit: FittedModel, probs: Sequence[float] = SUMMARY_PROBS) -> pd.DataFrame:
    """Summarise the effects of the covariates on atanh(rho), per unit of each covariate in the data.

    Parameters
    ----------
    fit : Fit
        A fit of `dcvar_covariate`.
    probs : sequence of float, default (0.025, 0.5, 0.975)
        The posterior quantiles.

    Returns
    -------
    pandas.DataFrame
        The columns `term`, `variable`, `mean`, `sd` and the quantiles. The first row is the intercept, which
        applies when all covariates are zero. With more than two variables there is no intercept: each pair of
        `variable_1` and `variable_2` has the slopes of its atanh(rho) at the covariates' means.
    """
    validate_fit(fit)
    parameters = build_parameters(fit)
    if "beta" not in parameters:
        raise DataError("this fit has no covariates of the dependence; fit dcvar_covariate")
    if fit.spec.variable_count > 2:
        terms, slopes = fit.series.covariates.names, summarize_parameter("beta", parameters["beta"], probs)
        slopes.insert(0, "term", [*terms] * len(fit.spec.pairs))
        by_pair = [rows.reset_index(drop=True) for _, rows in slopes.groupby(slopes.index // len(terms))]
        return stack_pair_tables(by_pair, fit.series.names)
    tables = [summarize_parameter(name, parameters[name], probs) for name in ("beta_0", "beta")]
    table = pd.concat(tables, ignore_index=True)
    table.insert(0, "term", ["(Intercept)", *fit.series.covariates.names])
    return table


def dcvar_diagnostics(fit: FittedModel) -> Diagnostics:
    """Return the convergence diagnostics of a fit.

    Parameters
    ----------
    fit : Fit
        A fitted model.

    Returns
    -------
    Diagnostics
        The counts of divergences and tree-depth hits, the largest R-hat, the smallest effective sample
        sizes and the smallest E-BFMI.
    """
    validate_fit(fit)
    return fit.diagnostics
