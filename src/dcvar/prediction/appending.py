"""Condition a fit on later rows, without sampling."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.errors import ConvergenceWarning, emit_warning
from dcvar.inference.kalman import draw_from_moments
from dcvar.inference.particle_filter import iter_filter_steps
from dcvar.memory import FLOAT_BYTES, require_memory
from dcvar.model.posterior import RandomWalkDraws
from dcvar.prediction.filtering import make_filter_rng
from dcvar.results.filter_record import FilterRecord, extend_record
from dcvar.results.fitted_model import FittedModel
from dcvar.results.latent import get_latent_states
from dcvar.results.panel_members import require_single_series


def append_rows[FitType: FittedModel](fit: FitType, new_rows: Any) -> FitType:
    """Each latent path continues with its filtered draws, so no value depends on a later row."""
    require_single_series(fit, "append_rows")
    series, start = fit.series.append_table(new_rows), len(fit.series.in_likelihood)
    transition_count, walks = len(series.in_likelihood), fit.posterior.random_walks
    require_memory(
        len(walks) * transition_count * fit.n_draws * FLOAT_BYTES,
        f"the latent paths over {len(series.values):,} rows",
        lambda _: "Fit again to the most recent rows, or with a smaller `iter_sampling`.",
    )
    paths = {name: np.empty((transition_count, fit.n_draws)) for name in walks}
    for name, walk in walks.items():
        paths[name][:start] = walk.path
    effective_sizes, latent_states, rng = [], [], make_filter_rng(fit)
    for step in iter_filter_steps(replace(fit, series=series), start, rng):
        if latent_state := step.filtered.latent_state:
            normal = rng.standard_normal((fit.spec.variable_count, 1, fit.n_draws))
            latent_states.append(draw_from_moments(latent_state, normal).swapaxes(0, 1))
        effective_sizes.append(step.effective_size)
        for name, values in step.filtered.walks.items():
            paths[name][step.transition] = values[0]

    record = extend_record(get_filter_record(fit), effective_sizes)
    warn_if_refit_is_due(record, "Call the fitter on all the rows")
    walks = {name: RandomWalkDraws(path=paths[name], step_sd=walk.step_sd) for name, walk in walks.items()}
    posterior = replace(fit.posterior, random_walks=walks)
    if fit.spec.dependence.is_switching:
        posterior = replace(posterior, last_state_probabilities=step.filtered.probabilities)
    if indicators := posterior.indicators:
        states = np.concatenate([get_latent_states(fit), *latent_states])
        posterior = replace(posterior, indicators=replace(indicators, latent_states=states))
    return replace(fit, series=series, posterior=posterior, filter_record=record)


def get_filter_record(fit: FittedModel) -> FilterRecord:
    return fit.filter_record or FilterRecord(len(fit.series.values), np.empty(0))


def warn_if_refit_is_due(record: FilterRecord, remedy: str) -> None:
    if reason := record.refit_reason:
        emit_warning(f"a refit is due: {reason}. {remedy}.", ConvergenceWarning)
