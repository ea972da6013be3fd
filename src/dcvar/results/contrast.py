"""Differences between phases, from joint draws of whole trajectories.

Pointwise credible intervals cannot show whether two phases differ: they ignore the posterior correlation
between the phases, and that a phase's average is more precise than the value at any one time.
"""

import itertools
import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from dcvar.errors import DataError, make_choice_error, validate_boolean
from dcvar.inference.blocks import iter_blocks
from dcvar.model.conditional import build_emission
from dcvar.model.effects import compute_unit_factors, list_coefficient_selectors
from dcvar.model.emission import Emission, select_states
from dcvar.results.arguments import Units
from dcvar.results.columns import Quantities, choose_conditioning
from dcvar.results.fitted_model import FittedModel, make_rng, require_sampled_rows, select_fit_draws, validate_fit
from dcvar.results.pairs import compute_pair_measures
from dcvar.results.panel_members import require_single_series
from dcvar.results.phases import read_phases
from dcvar.results.quantiles import get_interval_probs, summarize_draws
from dcvar.results.states import sample_states
from dcvar.results.trajectories import convert_units, get_coefficients

_MAX_ELEMENT_COUNT = 2**24  # states times transitions times draws: sampling the states keeps a float32 for each
_ROUNDING_TOLERANCE = 1e-10


def contrast(
    fit: FittedModel,
    by: Any,
    of: str | Sequence[str] | None = None,
    *,
    reference: Hashable = None,
    pairs: Literal["reference", "consecutive", "all"] = "reference",
    ci_level: float = 0.95,
    measure: str | None = None,
    partial: bool = False,
    units: Units = "standardized",
) -> pd.DataFrame:
    """Estimate how the average dependence, VAR coefficients, scales or means differ between phases.

    Parameters
    ----------
    fit : Fit
        A fit to a single series.
    by : column name, sequence or mapping
        The phases: a column's name, one value for each row, or time windows that include both ends, such as
        ``{"before": (None, "2008-08"), "after": ("2008-09", None)}``.
    of : str or sequence of str, optional
        "dependence", "sigma", "mu", "phi", or a selection of coefficients such as "ar" or "phi11". By default
        every quantity that can change in this model, but a mean only if it follows a random walk. With more than
        two variables, a name such as "rho[sad,tired]" selects one pair.
    reference : hashable, optional
        The phase with which the others are compared. By default the first.
    pairs : {"reference", "consecutive", "all"}, default "reference"
        The pairs of phases to compare.
    ci_level : float, default 0.95
        The probability of the credible intervals.
    measure : str, optional
        A measure of dependence, as in `dependence_summary`. By default rho, or the default measure of a
        copula that has no rho.
    partial : bool, default False
        Whether to compare each pair's dependence given all the other variables.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    pandas.DataFrame
        One row per `quantity`, `phase` and `reference`, with `phase_mean` and `reference_mean`; the difference's
        `mean`, `sd` and quantiles; `p_positive` and `p_negative`; and `changed`, which is true if the
        difference excludes zero in credible intervals that are simultaneous over all rows.
    """
    validate_fit(fit)
    require_single_series(fit, "contrast")
    require_sampled_rows(fit, "contrast")
    probs = get_interval_probs(ci_level)
    phases = read_phases(fit.series, by)
    phase_indices, reference_indices = np.transpose(_list_pairs(list(phases), reference, pairs))
    pair_count = len(phase_indices)
    names, quantities = _select_quantities(fit, of, measure, validate_boolean(partial, "partial"), units)
    averages = compute_phase_means(fit, quantities, np.array(list(phases.values())))
    differences = (averages[:, phase_indices] - averages[:, reference_indices]).reshape(-1, fit.n_draws)

    # In an HMM two phases that share a state are equal, although their sums round differently.
    magnitude = np.repeat(np.abs(averages).mean(axis=(1, 2)), pair_count)
    differences[np.abs(differences) < _ROUNDING_TOLERANCE * magnitude[:, None]] = 0

    labels, means = pd.Index(list(phases), tupleize_cols=False), averages.mean(axis=-1)
    return pd.DataFrame(
        {
            "quantity": np.repeat(names, pair_count),
            "phase": labels[np.tile(phase_indices, len(names))],
            "reference": labels[np.tile(reference_indices, len(names))],
            "phase_mean": means[:, phase_indices].ravel(),
            "reference_mean": means[:, reference_indices].ravel(),
            **summarize_draws(differences, probs),
            "p_positive": (differences > 0).mean(axis=-1),
            "p_negative": (differences < 0).mean(axis=-1),
            "changed": mark_jointly_nonzero(differences, ci_level),
        }
    )


def compute_phase_means(fit: FittedModel, quantities: Quantities, masks: np.ndarray) -> np.ndarray:
    """Return the averages (quantity, phase, draw) over `masks` (phase, transition). Hidden states are sampled."""
    is_switching, rng = choose_conditioning(fit, quantities) is not None, make_rng(fit)
    phase_count, transition_count = masks.shape
    quantity_count = len(quantities(build_emission(fit, slice(0, 1))))
    weights = masks / masks.sum(axis=1, keepdims=True)

    def compute_batch(draws: np.ndarray) -> np.ndarray:
        batch = select_fit_draws(fit, slice(draws[0], draws[-1] + 1))
        states = sample_states(batch, rng) if is_switching else np.broadcast_to(0, (transition_count, len(draws)))
        averages = np.zeros((quantity_count, phase_count, len(draws)))
        for block in iter_blocks(batch, None):
            block_masks, block_states = masks[:, block.transitions], states[block.transitions]
            in_any_phase = block_masks.any(axis=0)  # at other transitions a covariate may be missing
            if not in_any_phase.any():
                continue
            is_phase_present = block_masks.any(axis=1)
            paths = [select_states(values, block_states)[in_any_phase] for values in quantities(block.emission)]
            block_weights = weights[is_phase_present, block.transitions][:, in_any_phase]
            averages[:, is_phase_present] += block_weights @ np.array(paths)
        return averages

    batch_count = 1
    if is_switching:
        element_count = fit.spec.dependence.state_count * transition_count * fit.n_draws
        batch_count = min(math.ceil(element_count / _MAX_ELEMENT_COUNT), fit.n_draws)
    batches = np.array_split(np.arange(fit.n_draws), batch_count)
    return np.concatenate([compute_batch(draws) for draws in batches], axis=-1)


def mark_jointly_nonzero(draws: np.ndarray, level: float) -> np.ndarray:
    """Return which rows of (row, draw) exclude zero, in equal-tailed intervals of joint probability `level`.

    A draw's depth is its smallest rank from either end of any row. The intervals end at the depth that a
    proportion 1 - `level` of the draws fall below.
    """
    draw_count, sorted_draws = draws.shape[-1], np.sort(draws, axis=-1)
    depth = np.full(draw_count, draw_count)
    for row, sorted_row in zip(draws, sorted_draws, strict=True):
        ascending_rank = np.searchsorted(sorted_row, row, "right")
        descending_rank = draw_count - np.searchsorted(sorted_row, row, "left")
        depth = np.minimum(depth, np.minimum(ascending_rank, descending_rank))
    end_index = np.sort(depth)[int((1 - level) * draw_count)] - 1
    return (sorted_draws[:, end_index] > 0) | (sorted_draws[:, -1 - end_index] < 0)


def _list_pairs(phases: list[Hashable], reference: Hashable, pairs: str) -> list[tuple[int, int]]:
    """Return the indices (phase, reference) of each comparison."""
    if reference is not None and pairs != "reference":
        raise DataError(f"pairs={pairs!r} has no single reference; leave out `reference` or `pairs`")
    if reference is not None and reference not in phases:
        raise make_choice_error("phase", reference, phases)
    reference_index = 0 if reference is None else phases.index(reference)
    indices = range(len(phases))
    choices = {
        "reference": [(index, reference_index) for index in indices if index != reference_index],
        "consecutive": [(later, earlier) for earlier, later in itertools.pairwise(indices)],
        "all": [(later, earlier) for earlier, later in itertools.combinations(indices, 2)],
    }
    if pairs not in choices:
        raise make_choice_error("`pairs`", pairs, choices)
    return choices[pairs]


def _select_quantities(
    fit: FittedModel, of: Any, measure: str | None, partial: bool, units: str
) -> tuple[list[str], Quantities]:
    """Return the names of the requested quantities that can change, and the function that computes them."""
    copula, series, walk_names = fit.spec.dependence.copula, fit.series, fit.spec.random_walk_names
    if not measure:
        measure = "parameter" if copula.parameter_name == "rho" and copula.family.monotone else copula.default_measure
    dependence_name = copula.parameter_name if measure == "parameter" else measure
    scale_names = [f"sigma[{name}]" for name in series.names]
    mean_names = [f"mu[{name}]" for name in series.names]
    pair_names, coefficient_names = [dependence_name], list(fit.spec.coefficients)
    if fit.spec.variable_count > 2:
        pair_names = [
            f"{dependence_name}[{first},{second}]" for first, second in itertools.combinations(series.names, 2)
        ]
    names = [*pair_names, *coefficient_names, *scale_names, *mean_names]
    coefficient_factors = compute_unit_factors(series, coefficient_names)
    factors = np.r_[np.ones(len(pair_names)), coefficient_factors, series.scale, series.scale]
    offsets = np.r_[np.zeros(len(names) - len(mean_names)), series.center]

    def compute_all(emission: Emission) -> list[np.ndarray]:
        dependence = compute_pair_measures(emission, measure, partial)
        coefficients = get_coefficients(emission) if coefficient_names else []
        return [*dependence, *coefficients, *emission.compute_innovation_sds(), *emission.levels]

    # The state and transition axes of a constant quantity have length 1.
    initial_values = compute_all(build_emission(fit, slice(0, 2)))
    varying_names = {name for name, values in zip(names, initial_values, strict=True) if values.shape[:2] != (1, 1)}
    groups = {"dependence": pair_names, dependence_name: pair_names, "sigma": scale_names}
    selectors = list_coefficient_selectors(fit.spec.variable_count, fit.spec.lag_count)
    groups |= {name: list(members) for name, members in selectors.items()}
    groups |= {"mu": mean_names} | {name: [name] for name in (*pair_names, *scale_names, *mean_names)}

    # Covariates and states move a mean between phases by construction, so such a mean is compared on request.
    has_walk = [effect in walk_names for effect in fit.spec.mean_names]
    selected_names = (varying_names - set(mean_names)) | set(itertools.compress(mean_names, has_walk))
    if of is not None:
        selected_names = set()
        for group in np.atleast_1d(of).tolist():
            if group not in groups:
                raise make_choice_error("quantity", group, groups)
            if varying_names.isdisjoint(groups[group]):
                raise _make_constant_error(repr(group))
            selected_names |= varying_names.intersection(groups[group])
    if not selected_names and varying_names:
        raise DataError('only the means can differ between phases in this model; pass of="mu" to compare them')
    if not selected_names:
        raise _make_constant_error("every parameter")
    indices = [index for index, name in enumerate(names) if name in selected_names]

    def compute_selected(emission: Emission) -> list[np.ndarray]:
        values = compute_all(emission)
        return [values[index] for index in indices]

    return [names[index] for index in indices], convert_units(
        compute_selected, factors[indices], units, offsets[indices]
    )


def _make_constant_error(subject: str) -> DataError:
    return DataError(
        f"{subject} is constant in this model, so no phase can differ; the dependence changes in dcvar, dcvar_hmm "
        "and dcvar_covariate, the coefficients with tv_phi=, the scales with tv_sigma=True, and the means with "
        "tv_mu=True"
    )
