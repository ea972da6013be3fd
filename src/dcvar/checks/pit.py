"""Leave-one-out probability integral transforms: of each margin, and of each variable given the earlier ones."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from dcvar.checks.importance import compute_loo_log_weights
from dcvar.inference.block import Block
from dcvar.measurement.filter import Moments, update_moments
from dcvar.model.copula import MAX_SCORE
from dcvar.model.emission import Emission
from dcvar.model.rosenblatt import compute_conditional_scores
from dcvar.results.columns import Columns, collect_fit_columns, get_transition_labels, stack_tables
from dcvar.results.fitted_model import FittedModel, make_rng, require_sampled_rows, validate_fit

_MARGIN_ORDER = 4  # of the polynomials that test a margin's location, scale, skewness and kurtosis
_PAIR_ORDER = 3


def pit_values(fit: FittedModel, *, seed: int | None = None) -> pd.DataFrame:
    """Compute the leave-one-out probability integral transform (PIT) of each observation.

    The values are uniform if the model is correct.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    seed : int, optional
        The seed of the randomised PIT of ordinal and censored responses. By default it is derived from the fit's.

    Returns
    -------
    pandas.DataFrame
        The columns `time`, `variable`, `pit` and `pareto_k`. `variable` is each variable, and then "y2 | y1",
        the second given the first, which tests the copula; with more variables, "y3 | y1, y2" and so on follow.
        A `pareto_k` above 0.7 marks a value that is only approximately leave-one-out.
    """
    validate_fit(fit)
    pit, pareto_k = compute_loo_pit(fit, seed)
    labels = get_transition_labels(fit.series)
    tables = [labels.assign(pit=u, pareto_k=pareto_k)[np.isfinite(u)].reset_index(drop=True) for u in pit.T]
    return stack_tables(tables, "variable", list_transform_names(fit))


def pit_test(fit: FittedModel, *, seed: int | None = None) -> pd.DataFrame:
    """Test each transform of `pit_values` in three ways. A small p-value is evidence against the model.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    seed : int, optional
        The seed of the randomised PIT of ordinal and censored responses. By default it is derived from the fit's.

    Returns
    -------
    pandas.DataFrame
        One row per `variable`, with its number of values `n`. `ks_statistic` and `p_value` are the
        Kolmogorov-Smirnov test of uniformity. `p_shape` tests a margin's skewness and tails, and in a
        conditional row for dependence that the copula misses. `p_change` tests for an unmodelled change over time in a
        margin's scale, and in a conditional row in the dependence.
    """
    from scipy.stats import kstest

    validate_fit(fit)
    time_order = fit.series.sort_by_time(np.arange(len(fit.series.in_likelihood)))
    pit = compute_loo_pit(fit, seed)[0][time_order]
    rows, variable_count = [], fit.spec.variable_count
    for column, name in enumerate(list_transform_names(fit)):
        is_defined = np.isfinite(pit[:, column])
        u = pit[is_defined, column]
        if column < variable_count:
            shape_components = evaluate_legendre_polynomials(u, _MARGIN_ORDER)
            change_scores = evaluate_legendre_polynomials(u, 2)[1:]
        else:
            # Under the model, this transform is independent of the first and of every earlier conditional one.
            earlier = pit[is_defined][:, [0, *range(variable_count, column)]].T
            earlier_polynomials = np.vstack([evaluate_legendre_polynomials(other, _PAIR_ORDER) for other in earlier])
            products = earlier_polynomials[:, None] * evaluate_legendre_polynomials(u, _PAIR_ORDER)
            shape_components = products.reshape(-1, len(u))
            scores = special.ndtri(np.clip([u, *earlier], 1e-4, 1 - 1e-4))
            change_scores = scores[0] * scores[1:]
        uniformity, p_shape = kstest(u, "uniform"), compute_smooth_test_p_value(shape_components)
        p_change = min(len(change_scores) * min(map(compute_cusum_p_value, change_scores)), 1.0)  # Bonferroni
        rows.append([name, uniformity.statistic, uniformity.pvalue, len(u), p_shape, p_change])
    return pd.DataFrame(rows, columns=["variable", "ks_statistic", "p_value", "n", "p_shape", "p_change"])


def compute_loo_pit(fit: FittedModel, seed: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the PIT (transition, transform), which is NaN without an observation, and each transition's Pareto k."""
    require_sampled_rows(fit, "the PIT")
    series, rng = fit.series, make_rng(fit, seed)

    def summarize_block(block: Block) -> Columns:
        mask = series.in_likelihood[block.transitions]
        weights, pareto_k = np.ones((len(mask), fit.n_draws)), np.full(len(mask), np.nan)
        log_weights, pareto_k[mask] = compute_loo_log_weights(fit, block.compute_log_density()[mask])
        weights[mask] = np.exp(log_weights)

        def compute_mean(values: np.ndarray) -> np.ndarray:
            return np.vecdot(weights, block.compute_expectation(values))

        transforms = _compute_state_pit(block.predictive, rng)
        pit = list(map(compute_mean, transforms[: fit.spec.variable_count]))
        for variable, conditional in enumerate(transforms[fit.spec.variable_count :], 1):
            # Conditioning on the earlier variables also reweights the draws and the states by their density.
            log_density = np.fmax(_compute_earlier_log_density(block.predictive, variable), -1e300)
            density = np.exp(log_density - log_density.max(axis=(0, 2), keepdims=True)) + 1e-200
            pit.append(compute_mean(density * conditional) / compute_mean(density))
        return {"pit": np.column_stack(pit), "pareto_k": pareto_k}

    columns = collect_fit_columns(fit, summarize_block, "left_out")
    is_observed = np.isfinite(series.values[1:]) & series.in_likelihood[:, None]
    is_defined = np.column_stack([is_observed, np.logical_and.accumulate(is_observed, axis=1)[:, 1:]])
    return np.where(is_defined, columns["pit"].clip(0, 1), np.nan), columns["pareto_k"]


def list_transform_names(fit: FittedModel) -> list[Hashable]:
    names = fit.series.names
    return [*names, *(f"{names[index]} | {', '.join(map(str, names[:index]))}" for index in range(1, len(names)))]


def _compute_earlier_log_density(emission: Emission, variable: int) -> np.ndarray:
    """Return the joint log density of the variables before `variable`."""
    if variable == 1:
        return emission.compute_first_log_density()
    outcomes = [*emission.outcomes[:variable], *(later * np.nan for later in emission.outcomes[variable:])]
    return replace(emission, outcomes=outcomes).compute_log_density()


def _compute_state_pit(emission: Emission, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the transforms, which broadcast to (state, transition, draw) and are arbitrary at missing values.

    An interval-censored response takes a uniform random value within its probability interval.
    """
    if emission.variable_count > 2:
        return [*emission.compute_pit(rng), *_compute_conditional_pit(emission, rng)]
    lower_1, lower_2 = (_clip_score(lower) for lower, _ in emission.score_intervals)
    if emission.is_exact:
        return [special.ndtr(score) for score in (lower_1, lower_2, emission.copula.h1_scores(lower_1, lower_2))]
    upper_1, upper_2 = (_clip_score(upper) for _, upper in emission.score_intervals)

    # The first score is sampled from its interval in each draw, so the mean over draws integrates it out.
    cdf_lower, cdf_upper = special.ndtr(lower_1), special.ndtr(upper_1)
    u_1 = cdf_lower + rng.random(cdf_lower.shape) * (cdf_upper - cdf_lower)
    score_1 = np.clip(special.ndtri(u_1), lower_1, upper_1)
    conditional_lower = special.ndtr(emission.copula.h1_scores(score_1, lower_2))
    conditional_upper = special.ndtr(emission.copula.h1_scores(score_1, upper_2))
    marginal_pit = emission.compute_pit(rng)
    position = rng.random((conditional_lower.shape[1], 1))
    return [*marginal_pit, conditional_lower + position * (conditional_upper - conditional_lower)]


def _compute_conditional_pit(emission: Emission, rng: np.random.Generator) -> list[np.ndarray]:
    """Return each later variable's transform, for more than two variables. Intervals condition as in the filter."""
    if emission.is_exact:
        scores = [_clip_score(score) for score, _ in emission.score_intervals]
        with np.errstate(divide="ignore"):  # the t tail of a clipped score underflows
            return list(map(special.ndtr, compute_conditional_scores(emission, scores)))
    correlation = np.nan_to_num(emission.correlation)
    state, transforms = Moments(np.zeros_like(correlation[:, :1]), correlation), []
    for variable, (outcome, bounds) in enumerate(zip(emission.outcomes, emission.score_intervals, strict=True)):
        mean, sd = state.location[variable, 0], np.sqrt(state.covariance[variable, variable])
        lower, upper = (special.ndtr((_clip_score(bound) - mean) / sd) for bound in bounds)
        transforms.append(lower + rng.random((len(outcome), 1)) * (upper - lower))
        is_point = np.isfinite(bounds[0][:1, :, :1]) & ~emission.responses[variable].is_interval(outcome)
        _, state = update_moments(state, variable, bounds, is_point)
    return transforms[1:]


def _clip_score(score: np.ndarray) -> np.ndarray:
    """Restrict a normal score to the copulas' domain; `fmin` also replaces NaN."""
    return np.maximum(np.fmin(score, MAX_SCORE), -MAX_SCORE)


def evaluate_legendre_polynomials(u: np.ndarray, order: int) -> np.ndarray:
    """Return the shifted Legendre polynomials (degree, value), which are orthonormal for a uniform `u`."""
    degree = np.arange(1, order + 1)[:, None]
    return np.sqrt(2 * degree + 1) * special.eval_sh_legendre(degree, u)


def compute_smooth_test_p_value(components: np.ndarray) -> float:
    """Return the p-value of Neyman's smooth test that `components` (component, value) have mean 0, given variance 1."""
    component_count, value_count = components.shape
    statistic = (components.sum(axis=1) ** 2).sum() / value_count
    return float(special.chdtrc(component_count, statistic))


def compute_cusum_p_value(values: np.ndarray) -> float:
    """Return the p-value of a constant mean, under which the cumulative sum of deviations is a Brownian bridge."""
    deviations = values - values.mean()
    statistic = np.abs(np.cumsum(deviations)).max() / np.linalg.norm(deviations)
    return float(special.kolmogorov(statistic))
