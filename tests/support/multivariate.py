"""Fits of more variables and lags, with noisy draws about known parameters."""

from dataclasses import replace

import numpy as np
from statsmodels.tsa.api import VAR

from dcvar.model.copula import CopulaSpec
from dcvar.model.effects import list_pair_names
from dcvar.model.spec import DependenceSpec
from dcvar.model.vine import compute_vine_z
from support.known import build_var_fit, draw_var_parameters

NAMES = ["y1", "y2", "y3", "y4"]
VINE_ORDER = (2, 0, 3, 1)
CORRELATION = draw_var_parameters(4, 2)[3]
OTHER_CORRELATION = draw_var_parameters(4, 2, seed=1)[3]


def add_noise(fit, sd=0.01):
    rng = np.random.default_rng(3)
    fields = {name: getattr(fit.posterior, name) for name in ("mu", "phi", "scale", "z")}
    noisy = {name: values + rng.normal(0, sd, values.shape) for name, values in fields.items()}
    return replace(fit, posterior=replace(fit.posterior, **noisy))


def build_constant_fit(data, lag_count=2, nu=None, **options):
    dependence = DependenceSpec(vine_order=VINE_ORDER)
    if nu is not None:
        dependence = replace(dependence, copula=CopulaSpec.from_argument("t"))
        options["copula_parameters"] = {"nu": np.array([float(nu)])}
    return build_var_fit(data, lag_count, dependence, **options)


def build_step_fit(data, later_correlation=OTHER_CORRELATION, walks=None, **options):
    """Return a random-walk fit whose correlations change from `CORRELATION` halfway."""
    change = compute_vine_z(later_correlation, VINE_ORDER) - compute_vine_z(CORRELATION, VINE_ORDER)
    is_later = np.arange(len(data) - 1)[:, None] >= len(data) // 2
    pair_walks = {name: (is_later * size, 0.05) for name, size in zip(list_pair_names(4), change, strict=True)}
    dependence = DependenceSpec(has_random_walk=True, vine_order=VINE_ORDER)
    return build_var_fit(data, 2, dependence, walks=pair_walks | (walks or {}), **options)


def build_regime_fit(data, **options):
    """Return a hidden Markov fit whose states have `CORRELATION` and `OTHER_CORRELATION`."""
    z = compute_vine_z(np.stack([CORRELATION, OTHER_CORRELATION], axis=-1), VINE_ORDER)[..., None]
    transition_matrix = np.array([[0.9, 0.1], [0.1, 0.9]])[..., None]
    dependence = DependenceSpec(state_count=2, vine_order=VINE_ORDER)
    return build_var_fit(data, 2, dependence, z=z, transition_matrix=transition_matrix, **options)


def build_least_squares_fit(data, n_draws):
    """Return statsmodels' VAR(2), and a fit whose every draw has its estimates."""
    reference = VAR(data[NAMES].to_numpy()).fit(2)
    fields = {
        "mu": reference.mean()[:, None, None],
        "phi": reference.coefs[..., None, None],
        "scale": np.sqrt(np.diag(reference.sigma_u))[:, None, None],
        "z": compute_vine_z(reference.sigma_u, VINE_ORDER)[:, None, None],
    }
    return reference, build_constant_fit(data, n_draws=n_draws, **fields)


def invert_to_partial(correlation):
    """Return the partial correlation of each pair, from the matrix inverse."""
    precision = np.linalg.inv(correlation)
    partial = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    return partial[np.triu_indices(len(partial), 1)]
