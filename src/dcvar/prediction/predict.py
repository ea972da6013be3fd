"""One-step-ahead predictions, of the fitted rows or of later ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dcvar.data import TimeSeriesData
from dcvar.inference.block import Block
from dcvar.inference.blocks import collect_columns, iter_blocks
from dcvar.inference.hmm import compute_relative_likelihood, normalize_weights
from dcvar.inference.particle_filter import batch_steps, build_block, iter_filter_steps
from dcvar.model.emission import Emission
from dcvar.model.measurement import convert_to_data_units
from dcvar.model.random_walk import extend_walks
from dcvar.prediction.filtering import iter_filtered_blocks, make_filter_rng, needs_particle_filter, prepare_filter
from dcvar.prediction.latent import compute_latent_fitted_values, predict_latent_rows
from dcvar.results.arguments import is_response
from dcvar.results.columns import (
    Columns,
    choose_predictive_conditioning,
    collect_fit_columns,
    get_transition_labels,
    stack_tables,
)
from dcvar.results.fitted_model import FittedModel, make_rng
from dcvar.results.likelihood import compute_block_log_likelihood, compute_log_jacobians, log_mean_exp
from dcvar.results.quantiles import get_interval_probs

_QUANTILE_DRAW_COUNT = 500  # the innovation is integrated exactly, so draws only carry the parameter uncertainty
_TOLERANCE = 1e-3  # relative to the tail's probability, before Newton's last step
_MAX_ITERATIONS = 60


def compute_fitted_values(fit: FittedModel, type: Literal["response", "link"]) -> pd.DataFrame:
    series, in_response_units = fit.series, is_response(type)

    def summarize_block(block: Block) -> Columns:
        means = block.predictive.compute_response_means()
        return {"mean": np.column_stack([block.compute_expectation(mean).mean(-1) for mean in means])}

    if fit.spec.indicators:
        labels = series.labels.reset_index(drop=True)
        names, values = compute_latent_fitted_values(fit, in_response_units)
    else:
        labels, names = get_transition_labels(series), series.names
        conditioning = choose_predictive_conditioning(fit, Emission.compute_response_means)
        values = collect_fit_columns(fit, summarize_block, conditioning)["mean"]
        if in_response_units:
            values = series.center + series.scale * values
    # A variable may itself be called "time" or "day", and keeps its name.
    labels = labels.rename(columns=lambda name: f"{name}_label" if name in names else name)
    return pd.concat([labels, pd.DataFrame(values, columns=pd.Index(names, tupleize_cols=False))], axis=1)


def predict_rows(
    fit: FittedModel,
    new_data: Any = None,
    type: Literal["response", "link"] = "response",
    ci_level: float = 0.95,
) -> pd.DataFrame:
    series, in_response_units, probs = fit.series, is_response(type), get_interval_probs(ci_level)
    if fit.spec.indicators:
        return predict_latent_rows(fit, new_data, in_response_units, probs)
    first_transition = 0
    if new_data is not None:
        first_transition = len(series.in_likelihood)
        series = series.append_table(new_data)
    if new_data is not None and needs_particle_filter(fit):
        columns, scores = _predict_with_particles(fit, series, probs)
    else:
        scores = {}
        if new_data is not None:
            scores = _score_new_rows(prepare_filter(fit, series), first_transition)
            # The dependence affects a margin only through a latent lag, and slightly, so its walk is not filtered here.
            fit = replace(fit, series=series, posterior=extend_walks(fit.posterior, series, make_rng(fit)))
        blocks = iter_blocks(fit, choose_predictive_conditioning(fit, _get_marginal_parameters, "predicted"))
        later_blocks = (block for block in blocks if block.transitions.stop > first_transition)
        columns = collect_columns(later_blocks, len(series.in_likelihood), partial(_predict_block, probs=probs))
    columns = {name: values[first_transition:] for name, values in columns.items()}
    scores = {name: values[first_transition:] for name, values in scores.items()}
    if fit.spec.variable_count > 2:
        scores.pop(fit.spec.dependence.copula.parameter_name, None)
    means, bounds, observed = columns["means"], columns["bounds"], series.y[first_transition + 1 :]
    if in_response_units:
        means = series.center + series.scale * means
        bounds = convert_to_data_units(fit.spec.measurement, series, bounds)
        observed = series.values[first_transition + 1 :]

    labels, tables = get_transition_labels(series).iloc[first_transition:].reset_index(drop=True), []
    for variable in range(fit.spec.variable_count):
        lower, upper = bounds[:, variable].T
        table = labels.assign(
            mean=means[:, variable], lower=lower, upper=upper, observed=observed[:, variable], **scores
        )
        tables.append(table)
    return stack_tables(tables, "variable", series.names)


def _predict_block(block: Block, probs: Sequence[float]) -> Columns:
    """Return the means (transition, variable), and the quantiles (transition, variable, prob)."""
    means = [block.compute_expectation(mean).mean(-1) for mean in block.predictive.compute_response_means()]
    bounds = [np.column_stack([_find_quantile(block, d, prob) for prob in probs]) for d in range(len(means))]
    return {"means": np.column_stack(means), "bounds": np.stack(bounds, axis=1)}


def _predict_with_particles(
    fit: FittedModel, series: TimeSeriesData, probs: Sequence[float]
) -> tuple[Columns, Columns]:
    """Return the predictions and the scores, which are undefined before the new rows."""
    model, transition_count = replace(fit, series=series), len(series.in_likelihood)
    log_density, parameter = np.full((2, transition_count), np.nan)

    def iter_predicted_blocks() -> Iterator[Block]:
        for steps in batch_steps(iter_filter_steps(model, len(fit.series.in_likelihood), make_filter_rng(fit))):
            filtered = build_block(model, steps, "filtered")
            parameter[filtered.transitions] = _compute_mean_parameter(filtered)
            log_density[filtered.transitions] = [step.log_density for step in steps]
            yield build_block(model, steps, "predicted")

    columns = collect_columns(iter_predicted_blocks(), transition_count, partial(_predict_block, probs=probs))
    log_density -= compute_log_jacobians(fit.spec, series)
    return columns, {"log_density": log_density, fit.spec.dependence.copula.parameter_name: parameter}


def _compute_mean_parameter(block: Block) -> np.ndarray:
    """Return the mean of a bivariate copula's parameter at each transition. More variables have no single one."""
    emission = block.emission
    if emission.variable_count > 2:
        return np.full(block.length, np.nan)
    return block.compute_expectation(emission.copula_spec.to_parameter(emission.z)).mean(-1)


def _get_marginal_parameters(emission: Emission) -> list[np.ndarray]:
    return [*emission.compute_locations(), *emission.compute_innovation_sds(), *emission.shapes]


def _score_new_rows(fit: FittedModel, first_transition: int) -> Columns:
    """Return each new row's joint log predictive density, and the filtered mean of the copula parameter."""
    in_likelihood = fit.series.in_likelihood

    def score_block(block: Block) -> Columns:
        log_density, parameter = np.full((2, block.transitions.stop - block.transitions.start), np.nan)
        if block.transitions.stop > first_transition:
            log_density = log_mean_exp(compute_block_log_likelihood(block, fit))
            likelihood = compute_relative_likelihood(block.state_log_density)
            likelihood = np.where(in_likelihood[block.transitions, None], likelihood, 1)
            filtered_block = replace(block, weights=normalize_weights(block.weights * likelihood))
            parameter = _compute_mean_parameter(filtered_block)
        return {"log_density": log_density, "parameter": parameter}

    columns = collect_columns(iter_filtered_blocks(fit, "predicted"), len(in_likelihood), score_block)
    return {
        "log_density": np.where(in_likelihood, columns["log_density"], np.nan),
        fit.spec.dependence.copula.parameter_name: columns["parameter"],
    }


def _find_quantile(block: Block, variable: int, prob: float) -> np.ndarray:
    """Return, for each transition, a quantile of the variable's mixture over states and draws.

    Newton's method falls back on bisection when it leaves the bracket, which starts at the extremes of the
    components' quantiles.
    """
    emission = block.predictive
    margin, location = emission.margins[variable], emission.compute_locations()[variable]
    stride = max(location.shape[-1] // _QUANTILE_DRAW_COUNT, 1)
    location, scale, shape, weights = (
        np.ascontiguousarray(values[..., ::stride])
        for values in (location, emission.scales[variable], emission.shapes[variable], block.weights)
    )
    is_predictable = np.isfinite(location[0, :, 0])
    location = np.nan_to_num(location)

    def compute_mixture_mean(values: np.ndarray) -> np.ndarray:
        by_draw = values[0] if len(values) == 1 else (weights * values).sum(axis=0)
        return by_draw.mean(axis=-1)

    component_quantiles = location + margin.from_score(ndtri(prob), scale, shape)
    lower, upper = component_quantiles.min(axis=(0, 2)), component_quantiles.max(axis=(0, 2))
    quantile = compute_mixture_mean(component_quantiles)
    for _ in range(_MAX_ITERATIONS):
        innovation = quantile[:, None] - location
        error = compute_mixture_mean(ndtr(margin.to_score(innovation, scale, shape))) - prob
        density = compute_mixture_mean(np.exp(margin.log_density(innovation, scale, shape)))
        lower = np.where(error < 0, quantile, lower)
        upper = np.where(error < 0, upper, quantile)
        is_converged = (np.abs(error) < _TOLERANCE * min(prob, 1 - prob)) | ~is_predictable
        proposal = quantile - error / np.maximum(density, 1e-200)
        fallback = np.where(is_converged, quantile, (lower + upper) / 2)
        quantile = np.where((lower <= proposal) & (proposal <= upper), proposal, fallback)
        if is_converged.all():
            break
    # A response is a monotone function of its latent value, and so preserves quantiles.
    responses = emission.responses[variable].to_response(quantile[:, None])
    return np.where(is_predictable, np.quantile(responses, 0.5, axis=-1, method="lower"), np.nan)
