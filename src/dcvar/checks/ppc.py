"""Posterior predictive checks: replicated series, and statistics that compare them with the data."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from dcvar.data.indicators import IndicatorData
from dcvar.data.transitions import TransitionData
from dcvar.inference.lag_filter import bridge_gaps
from dcvar.inference.simulate import draw_first_lag, draw_lag
from dcvar.model.chains import get_row_links
from dcvar.model.conditional import build_emission, compute_covariate_shifts
from dcvar.model.footprint import require_simulation_memory
from dcvar.model.measurement import convert_to_data_units
from dcvar.model.support import require_bundled_likelihood
from dcvar.model.var import compute_intercepts
from dcvar.prediction.latent import replicate_scores
from dcvar.prediction.prior import validate_sample_count
from dcvar.prediction.trajectories import Trajectories
from dcvar.results.fitted_model import FittedModel, make_rng, require_sampled_rows, thin_fit, validate_fit
from dcvar.results.pairs import build_pair_index, join_names
from dcvar.results.states import sample_states

N_SAMPLE = 500
_MAX_LAG = 5
_MAX_WINDOW_COUNT = 8
_MIN_WINDOW_LENGTH = 10
_CHUNK_ELEMENT_COUNT = 2**18  # transitions times draws; it determines the order of the random draws

Statistics = dict[tuple[str, Hashable], np.ndarray]


def replicates(fit: FittedModel, n_sample: int = N_SAMPLE, *, seed: int | None = None) -> Trajectories:
    """Simulate replicated series from the posterior, each with one draw's random walks or hidden states.

    They have the data's gaps and missing values. Every row in the likelihood is drawn. Any other row, such as the
    first, is copied from the data.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    n_sample : int, default 500
        The number of series, which is limited to the number of posterior draws.
    seed : int, optional
        The seed of the simulation. By default it is derived from the fit's.

    Returns
    -------
    Trajectories
        The series in the data's units.
    """
    validate_fit(fit)
    thinned_fit = thin_fit(fit, validate_sample_count(n_sample, fit))
    return _simulate_replicates(thinned_fit, make_rng(fit, seed))


def ppc_test(fit: FittedModel, n_sample: int = N_SAMPLE, *, seed: int | None = None) -> pd.DataFrame:
    """Compare statistics of the data's least-squares VAR residuals with those of replicated series.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    n_sample : int, default 500
        The number of replicated series.
    seed : int, optional
        The seed of the simulation. By default it is derived from the fit's.

    Returns
    -------
    pandas.DataFrame
        One row per `statistic` and `variable`, with its `observed` value. `mean`, `lower` and `upper` are the
        mean and the 95% interval of the replicates. `p_value` is the two-sided posterior predictive p-value.
        A statistic of a pair has the `variable` "both" or, with more than two variables, one such as "a and b".
    """
    validate_fit(fit)
    rows = []
    for (name, variable), values in compute_statistics(fit, *compute_residuals(fit, n_sample, seed)).items():
        observed, replicated = values[0], values[1:]
        interval = np.quantile(replicated, [0.025, 0.975])
        rows.append([name, variable, observed, replicated.mean(), *interval, compute_two_sided_p_value(values)])
    return pd.DataFrame(rows, columns=["statistic", "variable", "observed", "mean", "lower", "upper", "p_value"])


def _simulate_replicates(fit: FittedModel, rng: np.random.Generator) -> Trajectories:
    """Return one series for each draw."""
    require_sampled_rows(fit, "a predictive check")
    require_bundled_likelihood(fit.spec)
    require_simulation_memory(fit, fit.n_draws)
    series, measurement = fit.series, fit.spec.measurement
    if isinstance(series, IndicatorData):
        return Trajectories(series.to_base_series(), replicate_scores(fit, rng), 1, measurement)
    states, links = sample_states(fit, rng), get_row_links(series, measurement)
    values = np.repeat(series.y[:, :, None], fit.n_draws, axis=2)
    usable_rows = np.flatnonzero(series.is_usable)
    is_scored = np.append(False, series.in_likelihood)[usable_rows]
    # Each sequence of scored rows continues from a row that is copied from the data.
    sequences = np.flatnonzero(np.diff(is_scored, prepend=False, append=False)).reshape(-1, 2)
    chunk_size, draws = max(_CHUNK_ELEMENT_COUNT // fit.n_draws, 1), np.arange(fit.n_draws)
    for sequence_start, sequence_stop in sequences.tolist():
        copied_row = int(usable_rows[sequence_start - 1])
        first_states = states[links.transitions[copied_row]]
        if fit.spec.lag_count > 1:
            lag = draw_first_lag(fit, copied_row, first_states, draws, rng)
            rows = usable_rows[sequence_start:sequence_stop]
            values[rows] = _simulate_every_step(fit, copied_row, rows, lag, states, rng)
            continue
        lag = draw_lag(fit, copied_row, first_states, draws, rng)
        for start in range(sequence_start, sequence_stop, chunk_size):
            rows = usable_rows[start : min(start + chunk_size, sequence_stop)]
            emission = build_emission(fit, rows - 1)
            emission = bridge_gaps(fit, emission, rows, links.previous[rows], links.step_counts[rows])
            latent_rows = emission.simulate_rows(lag, states[rows - 1], rng)
            values[rows], lag = emission.to_responses(latent_rows), emission.to_lags(latent_rows[-1])
    values[np.isnan(series.values)] = np.nan
    return Trajectories(series, convert_to_data_units(measurement, series, values), 1, measurement)


def _simulate_every_step(
    fit: FittedModel, first_row: int, rows: np.ndarray, lag: np.ndarray, states: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the responses (row, variable, draw) that follow `first_row`, whose lags are from `draw_first_lag`.

    With several lags a row depends on the steps within a gap, which take the parameters of the row after that gap.
    The process is simulated without the effects of the mean covariates, and those are added to each row.
    """
    step_counts = get_row_links(fit.series, fit.spec.measurement).step_counts[rows]
    row_of_step = np.repeat(rows, step_counts)
    is_final_step = np.append(np.diff(row_of_step) > 0, True)
    lag = lag - np.tile(compute_covariate_shifts(fit, np.array([first_row]))[:, 0], (fit.spec.lag_count, 1))
    chunk_size, responses = max(_CHUNK_ELEMENT_COUNT // fit.n_draws, 1), []
    for start in range(0, len(row_of_step), chunk_size):
        chunk = slice(start, start + chunk_size)
        emission = build_emission(fit, row_of_step[chunk] - 1)
        intercepts = compute_intercepts(emission.means, emission.phi, [emission.means] * fit.spec.lag_count)
        steps = replace(emission, intercepts=intercepts).simulate_rows(lag, states[row_of_step[chunk] - 1], rng)
        lag = np.concatenate([*steps[::-1][: fit.spec.lag_count], lag])[: len(lag)]
        shifts = compute_covariate_shifts(fit, row_of_step[chunk]).swapaxes(0, 1)
        responses.append(emission.to_responses(steps + shifts)[is_final_step[chunk]])
    return np.concatenate(responses)


def compute_residuals(fit: FittedModel, n_sample: int, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the complete transitions, and their standardised least-squares residuals (variable, series, transition).

    The first series is the data, and the others are replicates.
    """
    replicated = replicates(fit, n_sample, seed=seed)
    series, data = replicated.series, TransitionData(replicated.series)
    transitions = series.sort_by_time(data.index[data.complete])
    exogenous = data.exogenous[np.searchsorted(data.index, transitions)]
    lag_rows = series.find_previous_rows(transitions + 1)[:, : series.lag_count]
    rows = np.concatenate([series.values[:, :, None], replicated.values], axis=2)
    _, variable_count, series_count = rows.shape
    errors = np.empty((variable_count, series_count, len(transitions)))
    for index in range(series_count):
        y = (rows[:, :, index] - series.center) / series.scale
        lags = np.nan_to_num(np.where(lag_rows[:, :, None] < 0, np.nan, y[lag_rows]))  # a missing lag is the centre
        design, outcomes = np.column_stack([*lags.swapaxes(0, 1), exogenous]), y[transitions + 1]
        coefficients = np.linalg.lstsq(design, outcomes)[0]
        errors[:, index] = (outcomes - design @ coefficients).T
    return transitions, _standardize_values(errors)


def split_into_windows(transition_count: int) -> list[np.ndarray]:
    window_count = np.clip(transition_count // _MIN_WINDOW_LENGTH, 2, _MAX_WINDOW_COUNT)
    return np.array_split(np.arange(transition_count), window_count)


def compute_windowed_correlation(errors: np.ndarray) -> np.ndarray:
    """Return the correlation (window, series) of residuals (variable, series, transition)."""
    return np.array([_compute_correlation(*errors[:, :, window]) for window in split_into_windows(errors.shape[-1])])


def compute_statistics(fit: FittedModel, transitions: np.ndarray, errors: np.ndarray) -> Statistics:
    """Return each statistic of each series' residuals, keyed by the statistic's name and its variable."""
    labels = ["both"] if len(errors) == 2 else list(map(join_names, build_pair_index(fit.series.names)))
    pairs = dict(zip(labels, map(list, fit.spec.pairs), strict=True))
    result: Statistics = {("correlation", label): _compute_correlation(*errors[pair]) for label, pair in pairs.items()}
    for label, pair in pairs.items():
        result["SD of windowed correlation", label] = compute_windowed_correlation(errors[pair]).std(axis=0)
    # On a fine grid hardly any rows are adjacent, so the lags of the autocorrelations count rows and not steps.
    is_adjacent = (np.diff(fit.series.grid_index)[transitions] == 1).all()
    grid_index, squares = fit.series.grid_index[transitions] if is_adjacent else transitions, errors * errors
    autocorrelations = _compute_autocorrelations(errors, grid_index)
    absolute_autocorrelations = _compute_autocorrelations(_standardize_values(np.abs(errors)), grid_index)
    by_variable = {
        "skewness": (squares * errors).mean(axis=-1),
        "kurtosis": (squares * squares).mean(axis=-1),
        "curvature": _compute_correlation(errors, squares.sum(axis=0) - squares),  # with the other variables' squares
        "autocorrelation": np.sqrt((autocorrelations**2).mean(axis=0)),
        "volatility clustering": absolute_autocorrelations.mean(axis=0),
    }
    for name, values in by_variable.items():
        for index, variable in enumerate(fit.series.names):
            result[name, variable] = values[index]
    return result


def compute_two_sided_p_value(values: np.ndarray) -> float:
    """Return the two-sided p-value of `values[0]` among all `values`, or NaN if it is NaN."""
    observed = values[0]
    if np.isnan(observed):
        return np.nan
    return float(min(2 * (values <= observed).mean(), 2 * (values >= observed).mean(), 1))


def _standardize_values(values: np.ndarray) -> np.ndarray:
    """Scale to mean 0 and SD 1 along the last axis. Constant values, which ratings can give, become 0."""
    deviations = values - values.mean(axis=-1, keepdims=True)
    return deviations / (deviations.std(axis=-1, keepdims=True) + 1e-300)


def _compute_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.vecdot(_standardize_values(first), _standardize_values(second)) / first.shape[-1]


def _compute_autocorrelations(values: np.ndarray, grid_index: np.ndarray) -> np.ndarray:
    """Return (lag, ...) for standardised `values`, from the pairs whose `grid_index` differs by that lag."""
    autocorrelations = []
    for lag in range(1, _MAX_LAG + 1):
        _, earlier, later = np.intersect1d(grid_index + lag, grid_index, assume_unique=True, return_indices=True)
        autocorrelations.append(np.vecdot(values.take(earlier, -1), values.take(later, -1)) / len(grid_index))
    return np.array(autocorrelations)
