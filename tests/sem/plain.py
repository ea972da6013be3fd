"""A reference implementation of the latent-variable model, and fits that are built without Stan.

The reference follows the manual, one scalar or one dense matrix at a time. Its argument `draw` is a `Posterior`
without the draw axis, as `one_draw` returns it.
"""

import numpy as np
import pytest
from scipy import linalg, stats
from support.known import assemble_fit
from support.plain_filter import update_state
from support.programs import capture_problem

import dcvar as dv
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.latent.program import LatentParameterization
from tests.margins import oracle

STEP_SD_MEANS = {"phi": 0.025, "scale": 0.05, "z": 0.1}
MAX_BRIDGED_STEPS = 30


def specify_model(data, indicators, **options):
    """Return the specification and the series that `dcvar_sem` would sample."""
    problem = capture_problem(dv.dcvar_sem, data, indicators, **options)
    return problem.spec, problem.series


def build_parameterization(spec, series):
    return LatentParameterization(spec, InitialEstimates(series, spec.priors))


def get_parameter_shapes(data):
    """Return the shape of each of Stan's parameters, in the order of their declarations."""
    result = {
        "mu_raw": (2,),
        "parameter_raw": (data["raw_count"],),
        "walk_sd_raw": (data["walk_count"],),
        "walk_raw": (data["N"], data["walk_count"]),
    }
    if "family" in data:
        result["state_raw"] = (data["node_count"], 2)
    return result


def count_coordinates(data):
    return sum(map(np.prod, get_parameter_shapes(data).values()))


def compute_stan_output(data, points):
    """Return what Stan writes at the unconstrained `points` (coordinate, draw)."""
    boundaries = np.cumsum([np.prod(shape) for shape in get_parameter_shapes(data).values()])[:-1]
    raw = {
        name: block.reshape(*shape, points.shape[1], order="F")
        for (name, shape), block in zip(get_parameter_shapes(data).items(), np.split(points, boundaries), strict=True)
    }
    values = data["parameter_center"][:, None] + data["parameter_cholesky"] @ raw["parameter_raw"]

    mu_design = data["mu_information_cholesky"] @ (np.eye(2) - values[:4].T.reshape(-1, 2, 2))
    mu_precision = mu_design.mT @ mu_design + np.eye(2) / data["prior_mu_sd"] ** 2
    mu = data["mu_center"] + np.linalg.solve(np.linalg.cholesky(mu_precision).mT, raw["mu_raw"].T[..., None])[..., 0]

    information = np.sqrt(np.c_[data["walk_information"]] * data["N"] * data["elapsed"].sum())
    softplus = np.logaddexp(0, raw["walk_sd_raw"] + np.sqrt(0.015 * information))
    walk_sd = np.c_[data["walk_sd_floor"]] + 2 * softplus**2 / information
    return raw | {"parameter_vector": values, "mu": mu.T, "walk_sd": walk_sd}


def build_fit(spec, series, draws=400):
    """Return a fit of two chains whose draws come from the normal approximation that preconditions the sampler."""
    parameterization, rng = build_parameterization(spec, series), np.random.default_rng(0)
    data = parameterization.build_stan_data()
    points = rng.standard_normal((count_coordinates(data), draws))
    posterior = parameterization.convert_draws(compute_stan_output(data, points), rng)
    return dv.SemFit.from_model(assemble_fit(spec, series, posterior, chain_count=2))


def select_draw(posterior, index):
    return posterior.map_arrays(lambda values: values[..., index])


def find_runs(series):
    """Return each run's rows, from its first response to its last. The table must have no absent rows."""
    result = []
    for row in np.flatnonzero(np.isfinite(series.responses).any(axis=1)):
        previous = result[-1][-1] if result else None
        if result and series.is_consecutive[previous:row].all() and row - previous <= MAX_BRIDGED_STEPS:
            result[-1] += range(previous + 1, row + 1)
        else:
            result.append([row])
    return result


def compute_step_parameters(spec, series, draw, row):
    """Return Phi, the scales and rho of the step into `row`, which are those of the next row with a response."""
    transition = row + np.isfinite(series.responses[row:]).any(axis=1).argmax() - 1

    def get_offset(effect):
        return draw.random_walks[effect].path[transition] if effect in draw.random_walks else 0

    phi = draw.phi[0, :, :, 0] + [[get_offset(f"phi{i}{j}") for j in (1, 2)] for i in (1, 2)]
    floor = np.array([margin.scale_floor for margin in spec.margins.flattened])
    scale = floor + (draw.scale[:, 0] - floor) * np.exp([get_offset("scale1"), get_offset("scale2")])
    return phi, scale, np.tanh(draw.z[0] + get_offset("z"))


def build_covariance(sd, rho):
    return np.outer(sd, sd) * [[1, rho], [rho, 1]]


def build_initial_covariance(draw):
    return build_covariance(draw.indicators.initial_sd, np.tanh(draw.indicators.initial_z))


class DenseModel:
    """Under normal margins, all states (row, variable) and standardised responses as one normal vector."""

    def __init__(self, spec, series, draw):
        row_count, mu, items = len(series.responses), draw.mu[:, 0], draw.indicators
        differencing, innovation_covariance = np.eye(2 * row_count), np.eye(2 * row_count)
        for first_row, *later_rows in find_runs(series):
            block = slice(2 * first_row, 2 * first_row + 2)
            innovation_covariance[block, block] = build_initial_covariance(draw)
            for row in later_rows:
                block = slice(2 * row, 2 * row + 2)
                phi, scale, rho = compute_step_parameters(spec, series, draw, row)
                differencing[block, 2 * row - 2 : 2 * row] = -phi
                innovation_covariance[block, block] = build_covariance(scale, rho)
        self.state_mean = np.tile(mu, row_count)
        self.state_covariance = np.linalg.solve(differencing, np.linalg.solve(differencing, innovation_covariance).T)

        self.row, item = np.nonzero(np.isfinite(series.responses))
        variable = series.get_item_values("variable")[item]
        self.design = np.zeros((len(item), 2 * row_count))
        self.design[np.arange(len(item)), 2 * self.row + variable] = items.loadings[item]
        error_covariance = np.diag(items.error_sd[item] ** 2)
        self.response_covariance = self.design @ self.state_covariance @ self.design.T + error_covariance
        response_mean = items.intercepts[item] + items.loadings[item] * mu[variable]
        self.residuals = series.standardized[self.row, item] - response_mean

    def compute_log_density(self, before=np.inf):
        """Return the log density of the responses in the rows before row `before`."""
        is_included = self.row < before
        covariance = self.response_covariance[np.ix_(is_included, is_included)]
        return stats.multivariate_normal(cov=covariance).logpdf(self.residuals[is_included])

    def condition_states(self, before=np.inf):
        """Return the states' mean and covariance, given the responses in the rows before row `before`."""
        is_included = self.row < before
        cross_covariance = self.design[is_included] @ self.state_covariance
        gain = np.linalg.solve(self.response_covariance[np.ix_(is_included, is_included)], cross_covariance).T
        return self.state_mean + gain @ self.residuals[is_included], self.state_covariance - gain @ cross_covariance


def compute_log_joint(spec, series, draw):
    """Return the log density of the states and the responses, under any margins."""
    items, mu = draw.indicators, draw.mu[:, 0]
    states, total = items.latent_states, 0
    for first_row, *later_rows in find_runs(series):
        total += stats.multivariate_normal(mu, build_initial_covariance(draw)).logpdf(states[first_row])
        for row in later_rows:
            phi, scale, rho = compute_step_parameters(spec, series, draw, row)
            innovation = states[row] - mu - phi @ (states[row - 1] - mu)
            (log_density_1, score_1), (log_density_2, score_2) = (
                oracle.evaluate_margin(margin, innovation[[d]], scale[d], draw.shape[d, 0])
                for d, margin in enumerate(spec.margins.flattened)
            )
            total += (log_density_1 + log_density_2 + oracle.compute_copula_log_density(score_1, score_2, rho)).item()
    for row, item in np.argwhere(np.isfinite(series.responses)):
        mean = items.intercepts[item] + items.loadings[item] * states[row, series.items[item].variable]
        total += stats.norm.logpdf(series.standardized[row, item], mean, items.error_sd[item])
    return total


def get_item_bounds(spec, series, draw, row, index):
    """Return the standardised interval of a response, whose ends coincide if it is exact."""
    scale, item, value = spec.indicators.item_scales[index], series.items[index], series.responses[row, index]
    if not scale.levels:
        is_open = [value == scale.floor, value == scale.ceiling]
        return np.where(is_open, [-np.inf, np.inf], series.standardized[row, index])
    midpoints = (np.convolve(scale.levels, [0.5, 0.5], "valid") - item.center) / item.scale
    level = scale.levels.index(value)
    return np.r_[-np.inf, draw.indicators.thresholds.get(index, midpoints), np.inf][level : level + 2]


def compute_filter_log_densities(spec, series, draw):
    """Return each row's log likelihood. The state has the two latent variables, and then every item's value."""
    items, mu, log_densities = draw.indicators, draw.mu[:, 0], np.zeros(len(series.responses))
    design = np.vstack([np.eye(2), items.loadings[:, None] * np.eye(2)[series.get_item_values("variable")]])
    for run in find_runs(series):
        mean, covariance = mu, build_initial_covariance(draw)
        for row in run:
            if row != run[0]:
                phi, scale, rho = compute_step_parameters(spec, series, draw, row)
                mean = mu + phi @ (mean[:2] - mu)
                covariance = phi @ covariance[:2, :2] @ phi.T + build_covariance(scale, rho)
            mean = design @ mean + np.r_[0, 0, items.intercepts]
            covariance = design @ covariance @ design.T + np.diag(np.r_[0, 0, items.error_sd**2])
            for index in spec.indicators.get_update_order():
                if np.isfinite(series.responses[row, index]):
                    bounds = get_item_bounds(spec, series, draw, row, index)
                    log_likelihood, mean, covariance = update_state(mean, covariance, 2 + index, bounds)
                    log_densities[row] += log_likelihood
    return log_densities


def collect_free_values(spec, series, draw):
    """Return the quantities on which the manual states priors, then any sampled states; and their log prior."""
    items, variable = draw.indicators, series.get_item_values("variable")
    values, log_priors = [], []

    def add_values(block, log_prior):
        values.append(np.ravel(block))
        log_priors.append(np.sum(log_prior))

    def add_normal_values(block, sd):
        add_values(block, -0.5 * (np.ravel(block) / sd) ** 2 - np.log(sd))

    first_items, level = np.searchsorted(variable, [0, 1]), draw.mu[:, 0]
    if spec.indicators.has_intercepts:
        level = items.intercepts[first_items] / items.loadings[first_items]
        add_normal_values(np.delete(items.intercepts - items.loadings * level[variable], first_items), 2)
    add_normal_values(level, 2)
    add_normal_values(draw.phi, 0.5)
    add_normal_values(draw.z, 1)
    for margin, scale, shape in zip(spec.margins.flattened, draw.scale[:, 0], draw.shape[:, 0], strict=True):
        block = [scale, shape] if margin.shape_name else [scale]
        add_values(block, oracle.compute_log_prior(margin.name, scale, block[-1]))
    add_normal_values(items.loadings[[value is None for value in spec.indicators.loadings]], 2)
    free_error_sds = items.error_sd[[value is None for value in spec.indicators.error_sds]]
    add_normal_values(np.log(free_error_sds - 0.01) - np.log(0.5), 1)
    if spec.indicators.has_free_initial_state:
        add_normal_values([*np.log(items.initial_sd), items.initial_z], 1)

    for thresholds in items.thresholds.values():  # the spacings are contrasts of the log gaps
        add_normal_values(linalg.helmert(len(thresholds) - 1) @ np.log(np.diff(thresholds)), 0.75)

    has_response = np.isfinite(series.responses).any(axis=1)
    rows = np.flatnonzero(has_response)[1:]
    elapsed = np.diff(series.grid_index[rows], prepend=series.grid_index[has_response.argmax()])
    for name, walk in draw.random_walks.items():
        add_values(walk.step_sd, -walk.step_sd / STEP_SD_MEANS[name.rstrip("12")])
        add_normal_values(np.diff(walk.path[rows - 1], prepend=0), walk.step_sd * np.sqrt(elapsed))
    if not spec.margins.is_normal:
        add_values(items.latent_states[np.concatenate(find_runs(series))], 0)
    return np.concatenate(values), sum(log_priors)


def evaluate_in_stan(problem, point, **changed_data):
    """The log posterior and its gradient at a flat vector of the program's parameters."""
    output = compute_stan_output(problem.data, point[:, None])
    parameters = {name: output[name][..., 0] for name in get_parameter_shapes(problem.data)}
    return problem.evaluate_log_density(parameters, jacobian=True, **changed_data)


def compute_plain_log_posterior(problem, point):
    """With a numerical Jacobian."""
    spec, series, steps = problem.spec, problem.series, 1e-5 * np.eye(len(point))
    points = point[:, None] + np.column_stack([steps, -steps, 0 * point])
    posterior = problem.convert_draws(compute_stan_output(problem.data, points)).posterior
    *perturbed, (_, log_prior) = (
        collect_free_values(spec, series, select_draw(posterior, index)) for index in range(points.shape[1])
    )
    up, down = np.split(np.array([values for values, _ in perturbed]), 2)
    total, draw = log_prior + np.linalg.slogdet((up - down) / 2e-5)[1], select_draw(posterior, -1)
    if not spec.margins.is_normal:
        return total + compute_log_joint(spec, series, draw)
    if not spec.indicators.is_continuous:
        return total + compute_filter_log_densities(spec, series, draw)[~np.append(False, series.is_held_out)].sum()
    dense = DenseModel(spec, series, draw)
    held_out = sum(
        dense.compute_log_density(t + 2) - dense.compute_log_density(t + 1) for t in np.flatnonzero(series.is_held_out)
    )
    return total + dense.compute_log_density() - held_out


def assert_same_posterior(problem):
    points = 0.7 * np.random.default_rng(2).standard_normal((2, count_coordinates(problem.data)))
    differences = [evaluate_in_stan(problem, x)[0] - compute_plain_log_posterior(problem, x) for x in points]
    assert differences[0] == pytest.approx(differences[1], abs=1e-6)  # Stan drops constants


def simulate_item_table(n_time=36, diary=False, **options):
    """Return a table of unequal items, one reversed, with missing responses and empty rows; and its keywords."""
    items = {"loadings": [[1, 6, -0.7], [2, 1.5, 1]], "sigma_e": [[0.5, 4, 0.6], [1, 0.7, 0.9]]}
    simulation = dv.simulate_dcvar_sem(n_time, intercepts=[3, 50, -1], rho=0.5, seed=3, **items, **options)
    data, names = simulation.data, simulation.data.columns[1:]
    data[names] = data[names].mask(np.random.default_rng(1).random((n_time, 6)) < 0.1)
    data.loc[[0, 9, 10, 22], names] = np.nan
    data.loc[5, names[:3]] = data.loc[14, names[3:]] = np.nan
    keywords = {"indicators": simulation.indicators}
    if not diary:
        return data, keywords
    day, beep = np.divmod(data.pop("time") - 1, 4)
    return data.assign(day=day, beep=beep), keywords | {"day_var": "day", "beep_var": "beep"}
