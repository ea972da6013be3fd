"""Trajectories of the time-varying parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar.data import TimeSeriesData
from dcvar.errors import DataError, validate_boolean
from dcvar.inference.block import Block
from dcvar.inference.blocks import collect_columns, iter_blocks
from dcvar.model.effects import compute_unit_factors
from dcvar.model.emission import Emission
from dcvar.model.var import compute_spectral_radius, flatten_coefficients
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.columns import (
    Columns,
    Quantities,
    choose_conditioning,
    collect_fit_columns,
    get_transition_labels,
    stack_tables,
)
from dcvar.results.fitted_model import FittedModel, require_lags, validate_fit
from dcvar.results.pairs import compute_pair_measures, stack_pair_tables
from dcvar.results.panel_members import select_population
from dcvar.results.quantiles import PATH_PROBS, summarize_draws, summarize_mixture


def build_trajectory_tables(fit: FittedModel, quantities: Quantities, probs: Sequence[float]) -> list[pd.DataFrame]:
    """Return a table for each quantity. In an HMM it describes the value in the realised state."""
    fit = select_population(fit)
    return summarize_blocks(iter_blocks(fit, choose_conditioning(fit, quantities)), fit.series, quantities, probs)


def summarize_blocks(
    blocks: Iterable[Block], series: TimeSeriesData, quantities: Quantities, probs: Sequence[float]
) -> list[pd.DataFrame]:
    """Return a table over the series' transitions for each quantity, with the states mixed by their weights."""

    def summarize_block(block: Block) -> Columns:
        summaries = [
            summarize_draws(values[0], probs) if len(values) == 1 else summarize_mixture(values, block.weights, probs)
            for values in quantities(block.emission)
        ]
        columns = {name: [summary[name] for summary in summaries] for name in summaries[0]}
        return {name: np.column_stack(np.broadcast_arrays(*arrays)) for name, arrays in columns.items()}

    columns = collect_columns(blocks, len(series.in_likelihood), summarize_block)
    labels, quantity_count = get_transition_labels(series), columns["mean"].shape[1]
    return [
        labels.assign(**{name: values[:, index] for name, values in columns.items()}) for index in range(quantity_count)
    ]


def compute_trajectory_draws(fit: FittedModel, quantities: Quantities) -> np.ndarray:
    """Return (transition, quantity, draw) of a single series, or of a multilevel fit's population level.

    In an HMM each draw averages over the states' smoothed probabilities.
    """
    fit = select_population(fit)

    def compute_block(block: Block) -> Columns:
        expectations = [block.compute_expectation(values) for values in quantities(block.emission)]
        return {"draws": np.stack(expectations, axis=1)}

    return collect_fit_columns(fit, compute_block, choose_conditioning(fit, quantities))["draws"]


def build_pair_trajectories(
    fit: FittedModel, measure: str | None, probs: Sequence[float], partial: bool = False
) -> pd.DataFrame:
    """Return the trajectory of each pair's `measure` of dependence; with `partial`, given the other variables."""
    tables = build_trajectory_tables(fit, lambda emission: compute_pair_measures(emission, measure, partial), probs)
    return stack_pair_tables(tables, fit.series.names)


def get_coefficients(emission: Emission) -> list[np.ndarray]:
    return flatten_coefficients(emission.phi)


def get_levels(emission: Emission) -> list[np.ndarray]:
    return list(emission.levels)


def get_spectral_radius(emission: Emission) -> list[np.ndarray]:
    return [compute_spectral_radius(emission.phi)]


def convert_units(quantities: Quantities, factors: ArrayLike, units: str, offsets: ArrayLike = 0) -> Quantities:
    """Return `quantities` in `units`. In the data's units, each is its factor times its value, plus its offset."""
    if not is_in_data_units(units):
        return quantities
    factors, offsets = np.broadcast_arrays(factors, offsets)

    def compute_converted(emission: Emission) -> list[np.ndarray]:
        terms = zip(factors, quantities(emission), offsets, strict=True)
        return [factor * values + offset for factor, values, offset in terms]

    return compute_converted


def rho_trajectory(fit: FittedModel, probs: Sequence[float] = PATH_PROBS, *, partial: bool = False) -> pd.DataFrame:
    """Summarise the contemporaneous correlation of the innovations at each row after the first.

    For a hidden Markov model, the quantiles include the uncertainty about the state.

    Parameters
    ----------
    fit : Fit
        A fitted model whose copula has the parameter rho.
    probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
        The posterior quantiles.
    partial : bool, default False
        Whether to give each pair's partial correlation, given all the other variables.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `mean`, `sd` and the quantiles. With more than two variables, `variable_1` and
        `variable_2` identify each pair.
    """
    validate_fit(fit)
    copula = fit.spec.dependence.copula
    if copula.parameter_name != "rho":
        raise DataError(f"the {copula.family} copula has no rho; call dependence_summary(fit) instead")
    return build_pair_trajectories(fit, "parameter", probs, validate_boolean(partial, "partial"))


def dependence_summary(
    fit: FittedModel, probs: Sequence[float] = PATH_PROBS, *, measure: str | None = None
) -> pd.DataFrame:
    """Summarise the trajectory of a measure of dependence, which is computed for each draw and state.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
        The posterior quantiles.
    measure : {"kendall", "spearman", "schweizer_wolff", "lower_tail", "upper_tail", "parameter"}, optional
        By default Kendall's tau. For a copula that is not monotone the default is Schweizer and Wolff's
        sigma, which is zero only under independence. The tail dependence coefficients are zero under the
        Gaussian copula.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `mean`, `sd` and the quantiles. With more than two variables, `variable_1` and
        `variable_2` identify each pair.
    """
    validate_fit(fit)
    return build_pair_trajectories(fit, measure, probs)


def compute_mean_trajectory(
    fit: FittedModel, probs: Sequence[float] = PATH_PROBS, *, include_seasonal: bool = True, units: Units = "data"
) -> pd.DataFrame:
    """Summarise each variable's mean over time: `mu`, its random walk, and the effects of a trend and covariates.

    For an ordinal or censored variable it is the mean of the latent value. For a multilevel fit it is that of the
    population, at the average covariates of the people who have a row at each time.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
        The posterior quantiles.
    include_seasonal : bool, default True
        Whether to include the time-of-day or weekday means. Otherwise they are replaced by their average.
    units : {"data", "standardized"}, default "data"
        The scale of the means.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `variable`, `mean`, `sd` and the quantiles.
    """
    validate_fit(fit)
    series = fit.series
    if not validate_boolean(include_seasonal, "include_seasonal"):
        fit = replace(fit, series=replace(series, mean_covariates=series.mean_covariates.average_season()))
    quantities = convert_units(get_levels, series.scale, units, series.center)
    return stack_tables(build_trajectory_tables(fit, quantities, probs), "variable", series.names)


def sigma_trajectory(
    fit: FittedModel, probs: Sequence[float] = PATH_PROBS, *, units: Units = "standardized"
) -> pd.DataFrame:
    """Summarise the SD of each variable's innovations over time, for any margin. A constant SD is repeated.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
        The posterior quantiles.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `variable`, `mean`, `sd` and the quantiles.
    """
    validate_fit(fit)
    quantities = convert_units(Emission.compute_innovation_sds, fit.series.scale, units)
    tables = build_trajectory_tables(fit, quantities, probs)
    return stack_tables(tables, "variable", fit.series.names)


def phi_trajectory(
    fit: FittedModel, probs: Sequence[float] = PATH_PROBS, *, units: Units = "standardized"
) -> pd.DataFrame:
    """Summarise the autoregressive and cross-lagged coefficients over time.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    probs : sequence of float, default (0.025, 0.1, 0.5, 0.9, 0.975)
        The posterior quantiles.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `coefficient`, `mean`, `sd` and the quantiles. phi12 is the cross-lagged effect of
        the second variable on the first, and phi12_lag2 that effect at lag 2.
    """
    validate_fit(fit)
    require_lags(fit, "phi_trajectory")
    quantities = convert_units(get_coefficients, compute_unit_factors(fit.series, fit.spec.coefficients), units)
    tables = build_trajectory_tables(fit, quantities, probs)
    return stack_tables(tables, "coefficient", list(fit.spec.coefficients))


def nonstationarity(fit: FittedModel) -> pd.DataFrame:
    """Compute the posterior probability that the VAR coefficients are nonstationary at each time.

    Parameters
    ----------
    fit : Fit
        A fitted model.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `probability` and `radius`: the probability that the spectral radius of Phi is 1 or
        more, and its posterior mean. With several lags it is the radius of the companion matrix.
    """
    validate_fit(fit)

    def summarize_block(block: Block) -> Columns:
        (radius,) = get_spectral_radius(block.emission)
        return {
            "probability": block.compute_expectation(radius >= 1).mean(-1),
            "radius": block.compute_expectation(radius).mean(-1),
        }

    columns = collect_fit_columns(fit, summarize_block, choose_conditioning(fit, get_spectral_radius))
    return get_transition_labels(fit.series).assign(**columns)
