"""Sample a model's posterior, and repeat a run that fails its convergence checks."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.backend.config import SamplerConfig, generate_seed
from dcvar.data import Panel, TimeSeriesData
from dcvar.data.indicators import IndicatorData
from dcvar.errors import ConvergenceWarning, DataError, emit_warning
from dcvar.inference.latent import require_pointwise_likelihood
from dcvar.model.footprint import require_sampling_memory
from dcvar.model.posterior import ModelDraws
from dcvar.model.spec import ModelSpec
from dcvar.model.support import validate_support
from dcvar.parameterization.base import Parameterization, StanDraws
from dcvar.parameterization.edits import inspect_edits
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.registry import StanModel, select_stan_model
from dcvar.results.convergence import Diagnostics, compute_diagnostics, select_diagnostic_draws
from dcvar.results.fitted_model import FittedModel

# The coordinates start near standard normal, so a short warm-up is enough.
SAMPLER_DEFAULTS: dict[str, Any] = {
    "iter_warmup": 250,
    "init_buffer": 40,
    "window": 40,
    "term_buffer": 60,
    "step_size": 0.3,
}
RETRY_NOTE = "Sampled again with stricter settings"
_EFFORT_SETTINGS = {"iter_warmup", "iter_sampling", "adapt_delta", "max_treedepth"}
_MAX_RETRIES = 2
DEFAULT_BARRIER = 8.0


def sample_model(spec: ModelSpec, estimates: InitialEstimates, settings: Mapping[str, Any]) -> FittedModel:
    """Sample with the user's `settings`. Unless those set the effort, a failed run is repeated with more."""
    parameterization = select_stan_model(spec).parameterization(spec, estimates)
    fit = run_sampler(parameterization, build_sampler_config(parameterization, settings))
    notes = []
    for _ in range(0 if _EFFORT_SETTINGS & set(settings) else _MAX_RETRIES):
        # A run at the tree depth already costs a hundred times the usual, and each retry would quadruple that.
        is_at_tree_depth = fit.diagnostics.n_max_treedepth > fit.n_draws / 2
        if fit.diagnostics.converged or is_at_tree_depth:
            break
        config = build_retry_config(fit.sampler, fit.diagnostics)
        notes.append(f"{RETRY_NOTE}, after {' and '.join(fit.diagnostics.list_problems())}.")
        if config.show_progress:
            print(f"dcvar: {notes[-1]}", file=sys.stderr)
        del fit  # release its draws before the next run allocates its own
        fit = run_sampler(parameterization, config)
    warn_about_convergence(fit)
    return replace(fit, notes=tuple(notes))


def refit_model[FitType: FittedModel](fit: FitType, series: TimeSeriesData) -> FitType:
    """Refit for LOO or LFO, which is refused at once if the held-out rows could not be scored."""
    require_pointwise_likelihood(fit.spec)
    return resample_model(fit, series)


def resample_model[FitType: FittedModel](fit: FitType, series: TimeSeriesData) -> FitType:
    """Sample the same model with the same settings on other rows, with no progress bar and no warning."""
    if fit.spec.custom_program and fit.sampler.stan_file is None:
        raise DataError(
            "this fit was made with `stan_file`, which a saved fit does not keep, so it cannot be "
            "refitted; fit it again with that program."
        )
    if isinstance(series, Panel) and len(np.unique(series.group_index)) < len(series.unit_of_group):
        raise DataError(
            "a multilevel fit can be refitted only on rows that include every person under each of their "
            "conditions. To fit fewer people, call dcvar_multilevel on their rows."
        )
    if not fit.spec.mean.has_intercept:
        series = remove_centering(series)
    series = hold_out_unbridged_rows(fit.spec, series)
    config = replace(fit.sampler, inits=None, show_progress=False)
    require_sampling_memory(fit.spec, series, config.chains, fit.n_draws // fit.chains)
    result = run_sampler(
        build_parameterization(replace(fit, spec=adapt_to_gaps(fit.spec, series), series=series)), config
    )
    return type(fit)(**vars(result))


def adapt_to_gaps(spec: ModelSpec, series: TimeSeriesData, barrier: float = DEFAULT_BARRIER) -> ModelSpec:
    """Return `spec` as it is sampled on `series`. The programs that filter lags make a hard bound a soft `barrier`."""
    has_latent_lags = series.n_transitions < series.n_observations
    if isinstance(series, IndicatorData):  # its own programs bridge gaps too, one grid step at a time
        has_latent_lags = spec.margins.is_normal and series.nodes.is_sparse
    if has_latent_lags:
        spec = replace(spec, mean=replace(spec.mean, has_latent_lags=True))
    if not spec.needs_filter:
        return spec
    validate_support(spec)
    by_state = tuple(
        tuple(replace(margin, barrier=float(barrier)) if margin.bounded else margin for margin in margins)
        for margins in spec.margins.by_state
    )
    return replace(spec, margins=replace(spec.margins, by_state=by_state))


def hold_out_unbridged_rows(spec: ModelSpec, series: TimeSeriesData) -> TimeSeriesData:
    """A GARCH program cannot bridge a gap, and the row after one gives it no shock."""
    unbridged = np.flatnonzero(series.in_likelihood & ~series.has_observed_lag)
    return series.hold_out_transitions(unbridged) if spec.margins.is_mean_reverting and unbridged.size else series


def remove_centering(series: TimeSeriesData) -> TimeSeriesData:
    """Return the series only divided by its SDs, so that a mean of zero is zero in the data's units too."""
    return replace(series, center=np.zeros_like(series.center))


def get_stan_model(fit: FittedModel) -> StanModel:
    if fit.is_panel_member:
        raise DataError(
            "this is one person of a multilevel fit, whose posterior depends on everyone's rows, so it cannot "
            "be sampled again alone. Use the whole fit, or fit this person's rows with dcvar_constant."
        )
    return select_stan_model(fit.spec)


def build_parameterization(fit: FittedModel) -> Parameterization:
    if fit.spec.measurement.has_observed_lags:
        raise DataError(
            "this fit was saved by dcvar 0.1, whose model lagged an ordinal or censored variable by its response, and "
            "that model cannot be sampled again. Fit the data again, with latent lags."
        )
    return get_stan_model(fit).parameterization(fit.spec, InitialEstimates(fit.series, fit.spec.priors))


def build_sampler_config(parameterization: Parameterization, settings: Mapping[str, Any]) -> SamplerConfig:
    """Return the model's default settings, overridden by the user's."""
    return SamplerConfig(**SAMPLER_DEFAULTS | parameterization.get_sampler_defaults() | dict(settings))


def build_retry_config(config: SamplerConfig, diagnostics: Diagnostics) -> SamplerConfig:
    """Raise `adapt_delta` after divergences, and double the iterations after a high R-hat or a low ESS.

    Longer chains are thinned to the same size. At a hard bound the step size shrinks faster than
    1 - adapt_delta, so a larger increase would cost many minutes.
    """
    if diagnostics.n_divergent:
        config = replace(config, adapt_delta=1 - (1 - config.adapt_delta) / 3)
    if diagnostics.n_max_treedepth:
        config = replace(config, max_treedepth=config.max_treedepth + 1)
    if not diagnostics.mixed:
        config = replace(
            config,
            iter_warmup=2 * config.iter_warmup,
            iter_sampling=2 * config.iter_sampling,
            thin=2 * config.thin,
        )
    return config


def run_sampler(parameterization: Parameterization, config: SamplerConfig) -> FittedModel:
    from dcvar.backend.sample import sample_posterior

    spec, series = parameterization.spec, parameterization.estimates.series
    program, added_variables = select_stan_model(spec).program, []
    if config.stan_file:
        edits = inspect_edits(program, config.stan_file)
        spec, added_variables = replace(spec, custom_program=edits.custom_program), list(edits.added_variables)
    if config.seed is None:
        config = replace(config, seed=generate_seed())
    rng = np.random.default_rng(config.seed)
    inits = [parameterization.draw_inits(rng) for _ in range(config.chains)]
    run_config = replace(config, inits=inits) if config.inits is None and inits[0] else config
    output = sample_posterior(program, parameterization.build_stan_data(), run_config)

    draws = {name: np.moveaxis(values.reshape(-1, *values.shape[2:]), 0, -1) for name, values in output.draws.items()}
    posterior = parameterization.convert_draws(draws, rng).map_arrays(np.ascontiguousarray)
    custom_variables = _select_custom_variables(draws, added_variables)
    diagnostic_draws = np.vstack(
        [
            select_diagnostic_draws(ModelDraws(spec, series, posterior)),
            *map(_select_varying_elements, custom_variables.values()),
        ]
    )
    return FittedModel(
        spec=spec,
        series=series,
        posterior=replace(posterior, custom_variables=custom_variables),
        sample_stats=output.stats,
        sampler=config,
        diagnostics=compute_diagnostics(diagnostic_draws, output.stats, config.max_treedepth),
        cmdstan_version=output.cmdstan_version,
    )


def _select_custom_variables(draws: StanDraws, names: Sequence[str]) -> dict[str, np.ndarray]:
    """The parts of a complex number or a tuple are separate draws, such as `w.real` and `w:1`."""
    return {
        column: np.ascontiguousarray(values) for column, values in draws.items() if re.split("[.:]", column)[0] in names
    }


def _select_varying_elements(values: np.ndarray) -> np.ndarray:
    """Return (element, draw) without the constant or non-finite elements, whose R-hat is undefined."""
    elements = values.reshape(-1, values.shape[-1])
    elements = elements[np.isfinite(elements).all(axis=1)]
    return elements[np.ptp(elements, axis=1) > 0]


def warn_about_convergence(fit: FittedModel) -> None:
    if problems := fit.diagnostics.list_problems():
        listed = "; ".join(f"{problem} ({remedy})" for problem, remedy in problems.items())
        emit_warning(
            f"the chains may not represent the posterior: {listed}. They ran with adapt_delta="
            f"{fit.sampler.adapt_delta:g}, iter_warmup={fit.sampler.iter_warmup} and "
            f"iter_sampling={fit.sampler.iter_sampling}.",
            ConvergenceWarning,
        )
