"""Check that the model, the data and the draws of a loaded fit describe the same fit."""

from dataclasses import fields

import numpy as np

from dcvar.data import Panel
from dcvar.data.indicators import IndicatorData
from dcvar.io.posterior_schema import encode_posterior
from dcvar.io.series_schema import validate_shape
from dcvar.measurement.thresholds import count_spacings
from dcvar.model.posterior import VolatilityDraws
from dcvar.results.fitted_model import FittedModel


def validate_consistency(fit: FittedModel) -> None:
    """Raise a LookupError or ValueError for a file whose parts are valid singly but not together."""
    spec, series = fit.spec, fit.series
    if bool(spec.random_effects) != isinstance(series, Panel):
        raise ValueError("random effects and panel data must occur together")
    if bool(spec.indicators) != isinstance(series, IndicatorData):
        raise ValueError("a model of items and the items' responses must occur together")

    if (spec.variable_count, spec.lag_count) != (len(series.names), series.lag_count):
        raise ValueError("the model and the data must have the same numbers of variables and lags")
    if sorted(spec.vine_order) != list(range(spec.variable_count)):
        raise ValueError("'vine_order' must be a permutation of the variables")

    record = fit.filter_record
    if record and record.fitted_row_count + len(record.effective_size) != len(series.values):
        raise ValueError("the fitted and the appended rows must add up to the rows of the data")

    stats_shape = (fit.chains, fit.n_draws // fit.chains)
    for name, values in fit.sample_stats.items():
        validate_shape(name, values.shape, stats_shape)

    arrays = encode_posterior(fit.posterior)
    if fit.posterior.mean_effects.shape[1] != len(series.mean_covariates.names):
        raise ValueError("'mean_effects' must have one entry for each mean covariate")
    for name, leading_shape in _list_leading_shapes(fit).items():
        if all(leading_shape):  # an empty array is not stored
            _validate_draws(name, arrays[name], leading_shape, fit.n_draws)
    for name in ("mu", "Phi", "scale", "shape", "z"):
        state_count = arrays[name].shape[-2] if name in arrays else 1
        if state_count not in (1, spec.dependence.state_count):
            raise ValueError(f"{name!r} has {state_count} states, and the model {spec.dependence.state_count}")


def _list_leading_shapes(fit: FittedModel) -> dict[str, tuple[int, ...]]:
    """Return the sizes of the first axes of each array that the model and the data require."""
    spec, series = fit.spec, fit.series
    variable_count, state_count = len(series.names), spec.dependence.state_count
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(("mu", "scale", "shape"), (variable_count,))
    shapes["Phi"] = (spec.lag_count, variable_count, variable_count)
    shapes["mean_effects"] = (variable_count, len(series.mean_covariates.names))
    if spec.margins.is_mean_reverting:
        shapes |= {f"volatility.{field.name}": (variable_count,) for field in fields(VolatilityDraws)}
    pair_shape = (len(spec.pairs),) if variable_count > 2 else ()
    shapes["z"] = (*pair_shape, state_count)
    if spec.dependence.has_covariates:
        shapes["beta"] = (*pair_shape, len(series.covariates.names))
    if spec.dependence.is_switching:
        shapes["transition_matrix"] = (state_count, state_count)
    if fit.posterior.last_state_probabilities is not None:
        shapes["last_state_probabilities"] = (state_count,)
    for number, scale in enumerate(spec.measurement.scales, 1):
        if len(scale.levels) > 2:  # a binary variable's threshold is fixed
            shapes[f"thresholds.{number}"] = (len(scale.levels) - 1,)
    if spec.measurement.has_observed_lags:
        shapes["lag_center.offset"] = (variable_count,)

    path_length = len(series.shared_times) if isinstance(series, Panel) else len(series.values) - 1
    shapes |= {f"walk_path.{name}": (path_length,) for name in spec.random_walk_names}
    if isinstance(series, Panel) and spec.random_effects:
        shapes |= {f"random_effect.{name}": (len(series.unit_of_group),) for name in spec.random_effects.names}
        shapes["predictor_effects"] = (len(series.predictors.names), len(spec.random_effects.names))
    if isinstance(series, IndicatorData):
        shapes |= dict.fromkeys(("items.loadings", "items.sigma_e", "items.intercepts"), (len(series.items),))
        shapes["latent_states"] = (len(series.values), variable_count)
    for number, scale in enumerate(spec.indicators.scales if spec.indicators else (), 1):
        if count_spacings(len(scale.levels)):
            shapes[f"item_thresholds.{number}"] = (len(scale.levels) - 1,)
    return shapes


def _validate_draws(name: str, values: np.ndarray, leading_shape: tuple[int, ...], draw_count: int) -> None:
    """The axis of draws has length 1 for a constant."""
    middle_shape = values.shape[len(leading_shape) : -1]
    last_size = 1 if values.shape[-1] == 1 else draw_count
    validate_shape(name, values.shape, (*leading_shape, *middle_shape, last_size))
