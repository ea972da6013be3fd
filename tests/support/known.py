"""Fits whose posterior is written down, so that what follows from it has a known answer and needs no Stan."""

import numpy as np
import pandas as pd

import dcvar as dv
from dcvar.backend.config import SamplerConfig
from dcvar.data import read_series
from dcvar.margins import resolve_margins
from dcvar.model.effects import list_coefficients, list_means
from dcvar.model.posterior import Posterior, RandomWalkDraws
from dcvar.model.spec import DependenceSpec, MarginsSpec, MeanSpec, ModelSpec
from dcvar.model.vine import compute_vine_z, drop_single_pair_axis
from dcvar.selection.observations import resolve_measurement

MU, SD = np.array([1.0, -2.0]), np.array([2.0, 0.5])
PHI = np.array([[0.5, 0.8], [-0.05, 0.3]])
PARAMETERS = {"mu": MU, "Phi": PHI, "sigma_eps": SD}


def simulate_table(n_time=40, rho=0.6, seed=1, **options):
    return dv.simulate_dcvar(n_time, rho, seed=seed, **PARAMETERS | options).data


def build_covariance(rho):
    return np.outer(SD, SD) * [[1, rho], [rho, 1]]


def compute_innovations(data):
    y = data[["y1", "y2"]].to_numpy()
    return y[1:] - MU - (y[:-1] - MU) @ PHI.T


def assemble_fit(spec, series, posterior, chain_count=1):
    """Return a converged fit with this posterior."""
    shape = (chain_count, posterior.draw_count // chain_count)
    return dv.Fit(
        spec=spec,
        series=series,
        posterior=posterior,
        sample_stats={"lp": np.zeros(shape), "diverging": np.zeros(shape, bool)},
        sampler=SamplerConfig(chains=chain_count, seed=1),
        diagnostics=dv.Diagnostics(0, 0, 1.0, posterior.draw_count, posterior.draw_count, 0.9),
        cmdstan_version="none",
    )


def build_known_fit(
    data, dependence=None, n_draws=4000, margins="normal", reading=None, measured=None, walks=None, **fields
):
    """Return a fit in the data's units.

    `fields` replace those of the `Posterior`, and `walks` maps an effect to its (path, step SD). Each array
    ends in an axis of draws, which may have length 1.
    """
    reading = {"vars": ["y1", "y2"], "gaps": "break"} | (reading or {})
    series = read_series(data, standardize=False, **reading)
    variable_count, lag_count = len(series.names), series.lag_count
    mean_effect_names = (*list_means(variable_count), *list_coefficients(variable_count, lag_count))
    directions = [(-1) ** variable for variable in range(variable_count)]
    walks = walks or {}
    measured = {"measurement": "continuous", "limits": None} | (measured or {})
    spec = ModelSpec(
        mean=MeanSpec(lag_count=lag_count, time_varying=tuple(name for name in mean_effect_names if name in walks)),
        margins=MarginsSpec(
            by_state=(resolve_margins(margins, directions, None, variable_count),), is_time_varying="scale1" in walks
        ),
        dependence=dependence or DependenceSpec(),
        measurement=resolve_measurement(series, **measured)[0],
    )
    defaults = {
        "mu": MU[:, None, None],
        "phi": PHI[None, :, :, None, None],
        "mean_effects": np.zeros((variable_count, len(series.mean_covariates.names), 1)),
        "scale": SD[:, None, None],
        "shape": np.full((variable_count, 1, 1), np.nan),
        "z": np.arctanh([[0.6]]),
        "random_walks": {
            name: RandomWalkDraws(path=np.asarray(path), step_sd=np.atleast_1d(step_sd))
            for name, (path, step_sd) in walks.items()
        },
    }
    fields = {name: np.array(value) if isinstance(value, list) else value for name, value in fields.items()}
    posterior = Posterior(**defaults | fields).map_arrays(lambda values: values + np.zeros(n_draws))
    return assemble_fit(spec, series, posterior)


def draw_var_parameters(variable_count, lag_count, seed=0):
    """Return mu (variable,), a stable Phi (lag, response, predictor), the innovations' SDs and their correlation."""
    rng = np.random.default_rng(seed)
    phi = rng.uniform(-0.4, 0.4, (lag_count, variable_count, variable_count)) / variable_count
    phi = (phi + 0.3 * np.eye(variable_count)) / 2 ** np.arange(lag_count)[:, None, None]
    correlation = np.corrcoef(rng.normal(size=(variable_count, 2 * variable_count + 4)))
    return rng.normal(size=variable_count), phi, rng.uniform(0.5, 2, variable_count), correlation


def simulate_var_table(variable_count, lag_count, n_time=40, seed=0):
    """Return the columns time, y1, y2, ... of the Gaussian VAR that has the parameters of `draw_var_parameters`."""
    mu, phi, sds, correlation = draw_var_parameters(variable_count, lag_count, seed)
    normals = np.random.default_rng([seed, 1]).standard_normal((n_time, variable_count))
    deviations = normals @ np.linalg.cholesky(correlation).T * sds
    for t, lag in np.ndindex(n_time, lag_count):
        if lag < t:
            deviations[t] += phi[lag] @ deviations[t - 1 - lag]
    columns = {f"y{variable + 1}": values for variable, values in enumerate((mu + deviations).T)}
    return pd.DataFrame({"time": np.arange(1, n_time + 1)} | columns)


def build_var_fit(data, lag_count=1, dependence=None, n_draws=4000, reading=None, seed=0, **options):
    """Return a fit of all the columns y1, y2, ... that bridges gaps, with the parameters of `draw_var_parameters`.

    `options` are those of `build_known_fit`.
    """
    names = list(data.filter(regex=r"^y\d+$"))
    mu, phi, sds, correlation = draw_var_parameters(len(names), lag_count, seed)
    dependence = dependence or DependenceSpec()
    pair_z = compute_vine_z(correlation, dependence.vine_order or range(len(names)))
    fields = {
        "mu": mu[:, None, None],
        "phi": phi[..., None, None],
        "scale": sds[:, None, None],
        "z": drop_single_pair_axis(pair_z[:, None, None]),
    }
    reading = {"vars": names, "lags": lag_count, "gaps": "bridge"} | (reading or {})
    return build_known_fit(data, dependence, n_draws, reading=reading, **fields | options)


def build_walk_fit(data, step_sd, n_draws=4000, walks=None, **options):
    """Return a fit with a random walk in the dependence that has so far stayed at zero."""
    walks = {"z": (np.zeros((len(data) - 1, 1)), step_sd)} | (walks or {})
    return build_known_fit(data, DependenceSpec(has_random_walk=True), n_draws, walks=walks, **options)


def build_hmm_fit(data, rho, transition_matrix, n_draws=4000, **options):
    fields = {"z": np.arctanh(rho)[:, None], "transition_matrix": np.array(transition_matrix)[:, :, None]}
    return build_known_fit(data, DependenceSpec(state_count=len(rho)), n_draws, **fields | options)
