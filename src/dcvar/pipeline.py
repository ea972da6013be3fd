"""The one path from a table to a fit: read, specify the model, validate, sample."""

from collections.abc import Callable
from dataclasses import replace

from dcvar.backend.config import SamplerConfig
from dcvar.data.indicators import IndicatorData
from dcvar.errors import emit_warning, record_data_warnings
from dcvar.model.footprint import require_sampling_memory
from dcvar.model.priors import restrict_priors
from dcvar.model.spec import DependenceSpec, MeanSpec, ModelSpec
from dcvar.model.support import validate_support
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.results.fitted_model import FittedModel
from dcvar.results.states import describe_redundant_states
from dcvar.sampling import adapt_to_gaps, hold_out_unbridged_rows, remove_centering, sample_model
from dcvar.selection.distribution import choose_distribution
from dcvar.selection.lags import specify_filter
from dcvar.selection.margins import choose_margins
from dcvar.selection.means import choose_means
from dcvar.selection.observations import Observations
from dcvar.selection.options import FitOptions
from dcvar.selection.screening import screen_model
from dcvar.selection.vine import choose_vine_order
from dcvar.selection.volatility import choose_scale_process


def fit_model(
    read_observations: Callable[[], Observations],
    dependence: DependenceSpec,
    options: FitOptions,
    switching: tuple[str, ...] = (),
) -> FittedModel:
    """`switching` is what differs between hidden states beside the dependence."""
    with record_data_warnings() as messages:
        observations = choose_means(read_observations(), options, switching)
        series = observations.series if options.include_mean else remove_centering(observations.series)
        estimates = InitialEstimates(series, options.priors)
        spec, notes = specify_model(observations, estimates, dependence, options, switching)
        if (fitted_series := hold_out_unbridged_rows(spec, series)) is not series:
            estimates = InitialEstimates(fitted_series, options.priors)
        fit = sample_model(spec, estimates, options.sampler)
        if (program := fit.spec.custom_program) and program.likelihood_change:
            notes.append(
                "LOO, predictions and the other results that need the likelihood are unavailable, because "
                f"`stan_file` may have changed it: {program.likelihood_change}."
            )
        elif dependence.is_switching and (reason := describe_redundant_states(fit)):
            simpler_model = "dcvar_constant" if dependence.state_count == 2 else "a smaller K"
            emit_warning(f"the data do not need {dependence.state_count} states: {reason}. Fit {simpler_model}.")
    return replace(fit, series=fit.series.add_data_warnings(messages), notes=(*notes, *fit.notes))


def specify_model(
    observations: Observations,
    estimates: InitialEstimates,
    dependence: DependenceSpec,
    options: FitOptions,
    switching: tuple[str, ...],
) -> tuple[ModelSpec, list[str]]:
    """Return the validated specification, and notes on the choices that were made from the data."""
    if isinstance(observations.series, IndicatorData):  # latent variables are judged by their items' scores
        estimates = InitialEstimates(observations.series.to_base_series(), options.priors)
    margins = choose_margins(options, observations, estimates, switching, dependence.state_count)
    spec = ModelSpec(
        mean=MeanSpec(
            lag_count=options.lag_count,
            time_varying=(*observations.varying_means, *options.time_varying_coefficients),
            switching=tuple(name for name in switching if name != "sigma"),
            has_intercept=options.include_mean,
        ),
        margins=margins,
        dependence=replace(dependence, copula=options.copula),
        measurement=observations.measurement,
        indicators=observations.indicators,
        random_effects=observations.random_effects,
    )
    validate_support(spec)
    spec, scale_notes = choose_scale_process(spec, options, observations.series)
    spec = adapt_to_gaps(spec, hold_out_unbridged_rows(spec, observations.series), options.tv_sigma_k)
    spec, distribution_notes = choose_distribution(spec, options, estimates)
    spec = choose_vine_order(specify_filter(spec, estimates), estimates)
    config = SamplerConfig(**options.sampler)
    require_sampling_memory(spec, observations.series, config.chains, config.iter_sampling)
    spec = replace(spec, priors=restrict_priors(options.priors, spec.prior_names))
    screen_model(spec, estimates)
    return spec, [*observations.notes, *scale_notes, *distribution_notes]
