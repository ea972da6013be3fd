"""Prior predictive simulation."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dcvar.errors import DataError, validate_integer
from dcvar.inference.hmm import HiddenMarkovChain, draw_states
from dcvar.inference.simulate import count_restart_steps, find_complete_rows, select_consecutive_rows, simulate_forward
from dcvar.model.conditional import build_emission
from dcvar.model.footprint import require_simulation_memory
from dcvar.model.measurement import convert_to_data_units
from dcvar.model.posterior import ModelDraws, Posterior
from dcvar.model.prior_draws import draw_prior
from dcvar.model.priors import Priors, restrict_priors, validate_priors
from dcvar.model.reporting import build_parameters
from dcvar.model.support import require_bundled_likelihood
from dcvar.model.var import compute_spectral_radius
from dcvar.model.walk_state import build_long_run_volatility
from dcvar.prediction.forecast import Forecast
from dcvar.results.fitted_model import FittedModel, make_rng, validate_fit
from dcvar.results.pairs import convert_vine_z
from dcvar.results.quantiles import SUMMARY_PROBS
from dcvar.results.tables import summarize_parameter

_MAX_ELEMENT_COUNT = 10**8  # draws times rows


@dataclass(frozen=True, eq=False, repr=False)
class PriorPredictive(Forecast):
    """Series simulated from the prior, from the first complete row on. It has the methods of `Forecast`.

    Attributes
    ----------
    parameters : pandas.DataFrame
        The columns `variable`, `mean`, `sd` and the quantiles of the prior draws, on the fit's scale.
    explosive : float
        The proportion of draws whose initial Phi has an eigenvalue of modulus 1 or more.
    prior : Posterior
        The prior draws of the parameters.
    """

    parameters: pd.DataFrame
    explosive: float
    prior: Posterior

    def __repr__(self) -> str:
        table = self.parameters.set_index("variable").rename_axis(None).round(3)
        return f"{self.values.shape[-1]:,} series from the prior, {self.explosive:.0%} explosive\n{table}"

    def _repr_html_(self) -> str:
        return self.parameters._repr_html_()


def validate_sample_count(n_sample: int, fit: FittedModel) -> int:
    return validate_integer(n_sample, "`n_sample`", 1, _MAX_ELEMENT_COUNT // len(fit.series.values))


def prior_predictive(
    fit: FittedModel, n_sample: int = 1000, *, priors: Priors | None = None, seed: int | None = None
) -> PriorPredictive:
    """Simulate series from the prior, with the fit's times, covariates and scale.

    Parameters
    ----------
    fit : Fit
        A fit to a single series of observed variables.
    n_sample : int, default 1000
        The number of series.
    priors : Priors, optional
        The priors to simulate from. By default the fit's.
    seed : int, optional
        The seed of the simulation. By default it is derived from the fit's.

    Returns
    -------
    PriorPredictive
        The series, with a forecast's `draws`, `summary`, `dependence` and `plot`, and the prior's `parameters`.
    """
    validate_fit(fit)
    spec, series, rng = fit.spec, fit.series, make_rng(fit, seed)
    draw_count = validate_sample_count(n_sample, fit)
    if spec.random_effects or fit.is_panel_member:
        raise DataError("prior_predictive has no multilevel prior; simulate_dcvar_multilevel draws panels.")
    if spec.indicators:
        raise DataError("prior_predictive has no prior for items; simulate_dcvar_sem draws them.")
    require_bundled_likelihood(spec)
    if priors is None and not spec.has_bundled_priors:
        raise DataError(
            "prior_predictive cannot draw from the edited priors of a `stan_file`; pass priors=Priors(...)."
        )
    require_simulation_memory(fit, draw_count, is_from_prior=True)
    if priors is not None:
        spec = replace(spec, priors=restrict_priors(validate_priors(priors), spec.prior_names))
    lag_center = fit.posterior.select_draws(slice(1)).lag_center  # a function of the data, so the same in every draw
    model = ModelDraws(spec, series, replace(draw_prior(spec, series, draw_count, rng), lag_center=lag_center))
    start = find_complete_rows(series)[0]

    transitions = range(start, len(series.in_likelihood))
    states = np.broadcast_to(np.int8(0), (len(transitions), draw_count))
    if spec.dependence.is_switching:
        chain = HiddenMarkovChain(model)
        states = chain.simulate_states(draw_states(chain.initial_probabilities, rng), transitions, rng)
    unobserved = select_consecutive_rows(series, np.arange(start, len(series.values)))
    unobserved.values[1:] = np.nan
    unobserved = replace(unobserved, is_consecutive=series.is_consecutive[start:])
    posterior = model.posterior.select_walk_times(slice(start, None))
    volatility = build_long_run_volatility(draw_count) if posterior.volatility else None
    future, first_lag = ModelDraws(spec, unobserved, posterior), series.y[start, :, None]
    values, z = simulate_forward(future, first_lag, states, volatility, count_restart_steps(model), rng)

    tables = [
        summarize_parameter(name, parameter, SUMMARY_PROBS) for name, parameter in build_parameters(model).items()
    ]
    radius = compute_spectral_radius(build_emission(model, slice(start, start + 1)).phi)
    return PriorPredictive(
        series=series,
        values=convert_to_data_units(spec.measurement, series, values),
        chains=1,
        measurement=spec.measurement,
        copula_parameter=convert_vine_z(spec, z),
        parameters=pd.concat(tables, ignore_index=True),
        explosive=float((radius >= 1).any(axis=0).mean()),
        prior=model.posterior,
    )
