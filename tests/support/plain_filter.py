"""The filter of latent lags, written out one grid step and one response at a time with SciPy."""

import numpy as np
from scipy import special, stats

from dcvar.model.effects import RANDOM_EFFECTS

RESTART_STEP_COUNT = 32


def build_distribution(margin, sd, shape):
    """SciPy's distribution of that SD. For a shifted family it is that of the distance from the bound."""
    if margin.shifted:
        shape = 1 if margin.name == "exponential" else shape
        return stats.gamma(shape, scale=sd / np.sqrt(shape))
    if margin.name == "skew_normal":
        omega = sd / np.sqrt(1 - 2 * shape**2 / np.pi)
        return stats.skewnorm(shape / np.sqrt(1 - shape**2), -omega * shape * np.sqrt(2 / np.pi), omega)
    return stats.norm(0, sd) if margin.name == "normal" else stats.t(shape, 0, sd * np.sqrt(1 - 2 / shape))


def evaluate_margin(margin, error, sd, shape):
    """The log density and the normal score of a prediction error."""
    distribution, log_slope = build_distribution(margin, sd, shape), 0
    if margin.shifted:
        argument = margin.barrier * (distribution.mean() + margin.direction * error)
        error, log_slope = np.logaddexp(0, argument) / margin.barrier, special.log_expit(argument)
    return distribution.logpdf(error) + log_slope, margin.direction * special.ndtri(distribution.cdf(error))


def get_row_parameters(model, row, state):
    """The means, Phi, the innovations' SDs, their shapes and z, at the first draw."""
    series, posterior, offsets = model.series, model.posterior, dict.fromkeys(RANDOM_EFFECTS, 0.0)
    first_row = np.argmax(series.is_usable)
    row = max(row, first_row + 1 + np.argmax(series.is_usable[first_row + 1 :]))
    for name, walk in posterior.random_walks.items():
        offsets[name] += walk.path[series.shared_time_index[row] if posterior.random_effects else row - 1, 0]
    for name, deviations in posterior.random_effects.deviations.items() if posterior.random_effects else ():
        offsets[name] += deviations[series.group_index[row], 0]

    def select_state(values):
        return values[..., min(state, values.shape[-2] - 1), 0]

    offsets, shapes = np.array(list(offsets.values())), select_state(posterior.shape)
    margins = model.spec.margins.by_state[min(state, len(model.spec.margins.by_state) - 1)]
    floors = np.array([0 if margin.shifted else 0.01 for margin in margins])
    scales = floors + (select_state(posterior.scale) - floors) * np.exp(offsets[6:8])
    unit_sds = {
        "skew_normal": np.emath.sqrt(1 - 2 * shapes**2 / np.pi),
        "student_t": np.emath.sqrt(shapes / (shapes - 2)),
    }
    sds = scales * [np.real(unit_sds[m.name][d]) if m.name in unit_sds else 1 for d, m in enumerate(margins)]
    z = select_state(posterior.z) + offsets[8]
    if posterior.beta is not None:
        z += series.covariates.values[row] @ posterior.beta[:, 0]
    phi = select_state(posterior.phi[0]) + offsets[2:6].reshape(2, 2)
    return select_state(posterior.mu) + offsets[:2], phi, sds, shapes, z, margins


def get_latent_bounds(model, row, variable):
    """Both bounds are the standardised value where that is exact."""
    scale, value, y = model.spec.measurement.scales[variable], model.series.values[row, variable], model.series.y
    if scale.levels:
        midpoints = np.convolve(scale.levels, [0.5, 0.5], "valid")[:, None]
        fixed = (midpoints - model.series.center[variable]) / model.series.scale[variable]
        thresholds = model.posterior.thresholds.get(variable, fixed)[:, 0]
        level = scale.levels.index(value)
        return np.r_[-np.inf, thresholds, np.inf][level : level + 2]
    return np.where([value == scale.floor, value == scale.ceiling], [-np.inf, np.inf], y[row, variable])


def update_state(mean, covariance, variable, bounds):
    """The log likelihood of the response, and the mean and covariance given it."""
    sd = np.sqrt(covariance[variable, variable])
    lower, upper = (bounds - mean[variable]) / sd
    if lower == upper:
        log_likelihood, score_mean, score_variance = stats.norm.logpdf(lower) - np.log(sd), lower, 0
    else:
        log_likelihood = np.log(special.ndtr(min(upper, -lower)) - special.ndtr(min(lower, -upper)))  # the nearer tail
        score_mean, score_variance = stats.truncnorm.stats(lower, upper)
    gain = covariance[variable] / sd
    return log_likelihood, mean + gain * score_mean, covariance + np.outer(gain, gain) * (score_variance - 1)


def compute_plain_log_densities(model, state=0):
    """Each transition's log density under a Gaussian copula. Runs must be shorter than the filter's windows."""
    series, log_densities = model.series, np.zeros(len(model.series.values))
    shifts = series.mean_covariates.values @ model.posterior.mean_effects[..., 0].T
    if model.spec.random_effects and model.spec.random_effects.has_trends:
        slopes = np.column_stack([model.posterior.random_effects.deviations[f"trend{d}"][:, 0] for d in (1, 2)])
        shifts += series.mean_covariates.values[:, -1:] * slopes[series.group_index]
    mean = covariance = None
    for row in np.flatnonzero(series.is_usable):
        mu, phi, sds, shapes, z, margins = get_row_parameters(model, row, state)
        previous = series.previous_row[row]
        step_count = series.grid_index[row] - series.grid_index[previous]
        if previous < 0:
            mean, covariance, step_count = mu, np.zeros((2, 2)), RESTART_STEP_COUNT
        has_exact_lag = step_count == 1 and np.allclose(covariance, 0)
        for _ in range(step_count):
            mean = mu + phi @ (mean - mu)
            covariance = phi @ covariance @ phi.T + np.outer(sds, sds) * [[1, np.tanh(z)], [np.tanh(z), 1]]

        # The likelihood updates on the normal value with each response's score, and the state on the response.
        predicted_mean, predicted_sds, gaussian = mean, np.sqrt(np.diag(covariance)), (mean, covariance)
        for d in model.spec.measurement.get_update_order():
            if np.isnan(series.values[row, d]):
                continue
            bounds = normal_bounds = get_latent_bounds(model, row, d) - shifts[row, d]
            if bounds[0] == bounds[1] and (has_exact_lag or not margins[d].shifted):
                error = bounds[0] - predicted_mean[d]
                log_density, score = evaluate_margin(margins[d], error, predicted_sds[d], shapes[d])
                log_densities[row] += log_density - stats.norm.logpdf(score) + np.log(predicted_sds[d])
                normal_bounds = np.full(2, predicted_mean[d] + predicted_sds[d] * score)
            log_likelihood, *gaussian = update_state(*gaussian, d, normal_bounds)
            log_densities[row] += log_likelihood
            _, mean, covariance = update_state(mean, covariance, d, bounds)
    return log_densities[1:]
