"""Leave-future-out scores: each late row predicted from the earlier rows alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from dcvar.checks.importance import compute_k_threshold, compute_loo_log_weights
from dcvar.checks.loo import Score
from dcvar.data import TimeSeriesData
from dcvar.errors import ConvergenceWarning, DataError, emit_warning, validate_integer
from dcvar.inference.particle_filter import iter_filter_steps
from dcvar.prediction.appending import get_filter_record
from dcvar.prediction.filtering import (
    iter_filtered_blocks,
    make_filter_rng,
    needs_particle_filter,
    prepare_filter,
)
from dcvar.results.columns import get_transition_labels
from dcvar.results.filter_record import extend_record
from dcvar.results.fitted_model import FittedModel
from dcvar.results.likelihood import compute_block_log_likelihood, compute_log_jacobians
from dcvar.results.panel_members import require_single_series
from dcvar.results.times import find_row
from dcvar.sampling import refit_model

START = 0.75
MAX_REFITS = 10
_GRID_DRAW_COUNT = 1000
# The effective sample size over the draw count. Pareto k does not detect draws that a support boundary excludes.
_MIN_RELATIVE_ESS = 0.02


@dataclass(frozen=True, eq=False)
class Lfo(Score):
    """The leave-future-out log density of each late row given the earlier rows, in the data's units.

    Attributes
    ----------
    pointwise : pandas.DataFrame
        The scored rows, with the columns `time`, `elpd`, `pareto_k`, `refitted` and `stale`.
        `refitted` marks the first row after each fit. `stale` marks a row that was predicted
        from the last reliable weights, or with outdated parameters, because no refit was available.
        `pareto_k` is NaN under the particle filter, which does not reweight the draws.
    converged : bool
        Whether every fit to the earlier rows converged.
    """

    converged: bool

    @property
    def n_refits(self) -> int:
        """The number of refits after the first fit."""
        return int(self.pointwise["refitted"].sum()) - 1

    @property
    def n_stale(self) -> int:
        """The number of stale predictions."""
        return int(self.pointwise["stale"].sum())

    def __repr__(self) -> str:
        convergence_note = "" if self.converged else "; SOME FITS HAVE NOT CONVERGED"
        return (
            f"LFO over the last {len(self.pointwise)} rows: elpd {self.elpd:.1f} (SE {self.se:.1f})\n"
            f"{self.n_refits} refits after the first fit; {self.n_stale} stale predictions{convergence_note}"
        )


def count_scored_transitions(series: TimeSeriesData, start: Any) -> int:
    """Return the number of transitions in the likelihood from `start` on."""
    start = START if start is None else start
    if isinstance(start, float) and 0 < start < 1:
        count = series.n_observations - int(start * series.n_observations)
    else:
        row_count = start if isinstance(start, Integral) else find_row(series, start, "start")
        count = int(series.in_likelihood[max(int(row_count) - 1, 0) :].sum())
    if not 0 < count < series.n_observations:
        raise DataError(
            f"`start` must leave rows both to fit and to score, which {start!r} does not. Give the "
            f"number of rows for the first fit (there are {len(series.values):,}), their proportion, or the first "
            "date to score."
        )
    return count


def compute_lfo(fit: FittedModel, scored_count: int, max_refits: int = MAX_REFITS, *, name: str = "this fit") -> Lfo:
    """Score the last `scored_count` transitions in the likelihood. `name` identifies the fit in a warning."""
    require_single_series(fit, "the leave-future-out score")
    transitions = np.flatnonzero(fit.series.in_likelihood)[-scored_count:]
    remaining_refits = validate_integer(max_refits, "`max_refits`", 0)
    rows: list[tuple[float, float, bool, bool]] = []
    problems: dict[str, str] = {}
    while len(rows) < scored_count:
        first_transition = int(transitions[len(rows)])
        training_fit = refit_model(fit, fit.series.head(first_transition + 1))
        problems |= training_fit.diagnostics.list_problems()
        for step, (elpd, pareto_k, is_stale) in enumerate(_iter_scores(training_fit, fit.series, first_transition)):
            if is_stale and remaining_refits:
                break
            rows.append((elpd, pareto_k, step == 0, is_stale))
        remaining_refits -= 1

    table = pd.DataFrame(rows, transitions, ["elpd", "pareto_k", "refitted", "stale"])
    result = Lfo(get_transition_labels(fit.series).iloc[transitions].join(table), converged=not problems)
    if result.n_stale:
        emit_warning(
            f"{result.n_stale} of the {scored_count} LFO predictions of {name} ignore some rows just before them, "
            f"so its elpd may be too low. Raise `max_refits` from {max_refits}.",
            ConvergenceWarning,
        )
    if problems:
        problem, remedy = next(iter(problems.items()))
        emit_warning(f"a fit of {name} to the earlier rows had {problem}; fit again and {remedy}.", ConvergenceWarning)
    return result


def _iter_scores(
    training_fit: FittedModel, series: TimeSeriesData, first_transition: int
) -> Iterator[tuple[float, float, bool]]:
    """Yield (elpd, Pareto k, is_stale) for each transition in the likelihood from `first_transition` on."""
    series = series.copy_scaling(training_fit.series)
    if needs_particle_filter(training_fit):
        return _iter_particle_scores(training_fit, series, first_transition)
    return _iter_reweighted_scores(training_fit, series, first_transition)


def _iter_particle_scores(
    training_fit: FittedModel, series: TimeSeriesData, first_transition: int
) -> Iterator[tuple[float, float, bool]]:
    """The filter leaves the parameters as they were fitted, so a score is stale once a refit is due."""
    log_jacobians = compute_log_jacobians(training_fit.spec, series)
    record = get_filter_record(training_fit)
    for step in iter_filter_steps(
        replace(training_fit, series=series), first_transition, make_filter_rng(training_fit)
    ):
        if series.in_likelihood[step.transition]:
            yield step.log_density - log_jacobians[step.transition], np.nan, record.refit_reason is not None
        record = extend_record(record, [step.effective_size])


def _iter_reweighted_scores(
    training_fit: FittedModel, series: TimeSeriesData, first_transition: int
) -> Iterator[tuple[float, float, bool]]:
    """The later rows reweight the draws."""
    fit = prepare_filter(training_fit, series, _GRID_DRAW_COUNT)
    blocks = iter_filtered_blocks(fit, "predicted")

    is_scored = series.in_likelihood & (np.arange(len(series.in_likelihood)) >= first_transition)
    log_ratios = np.zeros(fit.n_draws)  # the log likelihood of the transitions scored so far
    log_weights = np.full(fit.n_draws, -np.log(fit.n_draws))
    for block in blocks:
        mask = is_scored[block.transitions]
        if not mask.any():
            continue
        for log_likelihood in compute_block_log_likelihood(block, fit)[mask]:
            (proposed_log_weights,), (pareto_k,) = compute_loo_log_weights(fit, -log_ratios[None])
            effective_size = 1 / np.exp(2 * proposed_log_weights).sum()
            has_enough_draws = log_ratios.max() > -1e200 and effective_size > _MIN_RELATIVE_ESS * fit.n_draws
            is_reliable = has_enough_draws and pareto_k <= compute_k_threshold(fit.n_draws)
            if is_reliable:
                log_weights = proposed_log_weights
            yield float(logsumexp(log_weights + log_likelihood)), float(pareto_k), not is_reliable
            log_ratios += np.maximum(log_likelihood, -1e250)
