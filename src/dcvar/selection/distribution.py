"""Resolve `margins="auto"` and `copula="auto"`: replace a valid model's normal margins and Gaussian copula."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from dcvar.data.describe import join_phrases
from dcvar.margins import Margin
from dcvar.model.copula import CopulaSpec
from dcvar.model.priors import Priors
from dcvar.model.spec import ModelSpec
from dcvar.model.support import is_supported
from dcvar.parameterization.initial_estimates import InitialEstimates, VarEstimate
from dcvar.selection.options import FitOptions
from dcvar.selection.residuals import compute_standardized_residuals
from dcvar.selection.tails import GAMMA_BARRIER, has_tail_dependence, select_margin_family

# Ties drive a t margin's scale towards zero, and a skew-normal margin's short tail towards a hard bound.
_MAX_TIE_PROPORTION = {"student_t": 0.5, "skew_normal": 0.1, "gamma": 0.1}
_MAX_SKEW_NORMAL_SD = 2.0  # on the scale of the fit; the prior on that family's scale is a fixed half N(0, 1)
_FINDINGS = {"student_t": "a heavy tail or outliers", "skew_normal": "skew", "gamma": "strong skew"}
_COPULA_NOTE = 'Extreme innovations occur together, so the copula is t; copula="gaussian" overrides this.'


def choose_distribution(
    spec: ModelSpec, options: FitOptions, estimates: InitialEstimates
) -> tuple[ModelSpec, list[str]]:
    """Return a supported specification, and a note for each departure from `spec`."""
    may_change_copula = options.has_automatic_copula and "student_t" in spec.margins.names
    if not (options.has_automatic_margins or may_change_copula):
        return spec, []
    # Other margins would cost the indicator method its LOO, and an edited program is written for one distribution.
    if spec.indicators or "stan_file" in options.sampler:
        return spec, []

    residuals = compute_standardized_residuals(estimates)
    candidates = [_list_candidates(spec, estimates, variable) for variable in range(spec.variable_count)]
    families = [
        select_margin_family(column[np.isfinite(column)], names, spec.variable_count)
        for column, names in zip(residuals.T, candidates, strict=True)
    ]
    notes = []
    # A GARCH variance cannot anticipate a rise, so it leaves heavy tails that the two-sided local scale removes.
    prefers_t_margins = "student_t" in families or (spec.margins.is_mean_reverting and _has_heavy_tails(estimates))
    margins = _build_margins(families, candidates, prefers_t_margins, estimates.least_squares)
    if options.has_automatic_margins and any(margin.name != "normal" for margin in margins):
        by_state = (margins,) * len(spec.margins.by_state)
        if is_supported(chosen := replace(spec, margins=replace(spec.margins, by_state=by_state))):
            spec = chosen
            notes.append(_describe_margins(estimates.series.names, families, margins))

    has_fitted_heavy_tails = ("student_t", "student_t") in zip(families, spec.margins.names, strict=False)
    if options.has_automatic_copula and has_fitted_heavy_tails:
        chosen = replace(spec, dependence=replace(spec.dependence, copula=CopulaSpec.from_argument("t")))
        if is_supported(chosen) and has_tail_dependence(residuals):
            spec = chosen
            notes.append(_COPULA_NOTE)
    return spec, notes


def _list_candidates(spec: ModelSpec, estimates: InitialEstimates, variable: int) -> set[str]:
    """Return the families beside the normal that this variable can have."""
    if spec.measurement.scales[variable].kind != "continuous":
        return set()
    transitions = estimates.transitions
    rows = transitions.observed[variable]
    previous_rows = estimates.series.previous_row[transitions.index[rows] + 1]
    outcomes, previous_values = transitions.outcomes[rows, variable], estimates.series.y[previous_rows, variable]
    mode_count = np.unique_counts(outcomes).counts.max(initial=0)
    tie_count = max(mode_count, np.sum(outcomes == previous_values))
    candidates = {name for name, proportion in _MAX_TIE_PROPORTION.items() if tie_count < proportion * len(rows)}
    has_custom_scale_prior = estimates.priors.sigma_mean != Priors().sigma_mean
    if has_custom_scale_prior or estimates.least_squares.sd[variable] > _MAX_SKEW_NORMAL_SD:
        candidates -= {"skew_normal", "gamma"}
    return candidates


def _has_heavy_tails(estimates: InitialEstimates) -> bool:
    """Whether some variable's residuals have heavy tails before their changing scale is removed."""
    columns = (column[np.isfinite(column)] for column in estimates.least_squares.residuals.T)
    return any(select_margin_family(column, {"student_t"}) != "normal" for column in columns)


def _build_margins(
    families: Sequence[str], candidates: Sequence[set[str]], prefers_t_margins: bool, estimate: VarEstimate
) -> tuple[Margin, ...]:
    """Heavy tails in one variable make them likely in another, and a t margin includes the normal as a limit."""
    gamma_sds = [sd for family, sd in zip(families, estimate.sd, strict=True) if family == "gamma"]
    margins = []
    for family, names, residuals in zip(families, candidates, estimate.residuals.T, strict=True):
        if family == "gamma":
            direction = 1 if np.nanmean(residuals**3) > 0 else -1
            margins.append(Margin(family, direction, float(GAMMA_BARRIER / min(gamma_sds))))
        elif family == "normal" and prefers_t_margins and "student_t" in names:
            margins.append(Margin("student_t"))
        else:
            margins.append(Margin(family))
    return tuple(margins)


def _describe_margins(names: Sequence[Hashable], families: Sequence[str], margins: Sequence[Margin]) -> str:
    findings = []
    for family, finding in _FINDINGS.items():
        if variables := [str(name) for name, selected in zip(names, families, strict=True) if selected == family]:
            findings.append(f"{finding} in {join_phrases(variables)}")
    margin_names = join_phrases(dict.fromkeys(margin.name for margin in margins))
    reason = f"The innovations show {', and '.join(findings)}" if findings else "A GARCH variance lags a sudden rise"
    return f'{reason}, so the margins are {margin_names}; margins="normal" overrides this.'
