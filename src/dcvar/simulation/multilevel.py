"""Panels drawn from the multilevel model, with a record of the true parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar._keywords import define_keywords
from dcvar.errors import DataError, emit_warning, validate_integer
from dcvar.margins import Margin
from dcvar.model.effects import EFFECTS
from dcvar.model.emission import Emission
from dcvar.model.var import compute_intercepts
from dcvar.results.trajectories import get_coefficients, get_spectral_radius
from dcvar.simulation.arguments import (
    MAX_ROWS,
    NON_NEGATIVE,
    POSITIVE,
    Seed,
    broadcast_to_row,
    broadcast_to_table,
    make_generator,
    validate_length,
)
from dcvar.simulation.keyword_docs import KEYWORD_DOCS
from dcvar.simulation.parameters import SimulationParameters, build_true_emission
from dcvar.simulation.series import Simulation

_CORRELATION_LIMITS = (-1 + 1e-12, 1 - 1e-12)
_REMEDIES = {
    "Phi": "use `phi_bar`",
    "sigma_eps": "use `sigma`",
    **dict.fromkeys(("copula", "copula_params"), "its copula is Gaussian"),
}
_KEYWORD_ERRORS = {
    keyword: f"the multilevel simulator has no `{keyword}`; {remedy}" for keyword, remedy in _REMEDIES.items()
}


class _PersonEffects(NamedTuple):
    """Each has shape (parameter, person)."""

    mu: np.ndarray
    phi: np.ndarray
    log_sd: np.ndarray
    z: np.ndarray


@define_keywords(KEYWORD_DOCS, _KEYWORD_ERRORS.get)
def simulate_dcvar_multilevel(
    N: int = 40,
    n_time: int = 100,
    phi_bar: ArrayLike = (0.3, 0.1, 0.1, 0.3),
    tau_phi: ArrayLike = (0.1, 0.05, 0.05, 0.1),
    sigma: ArrayLike = (1, 1),
    rho: ArrayLike = 0.3,
    *,
    mu: ArrayLike = 0,
    tau_mu: ArrayLike = 0,
    tau_log_sigma: ArrayLike = 0,
    tau_z_rho: float = 0,
    burnin: int = 30,
    center: bool = False,
    phi_trajectory: ArrayLike | None = None,
    sigma_trajectory: ArrayLike | None = None,
    margins: str | Sequence[str] = "normal",
    skew_direction: Sequence[int] | None = None,
    skew_params: Mapping[str, ArrayLike] | None = None,
    tv_sigma_k: float | None = None,
    measurement: str | Sequence[str] = "continuous",
    limits: Any = None,
    seed: Seed = None,
) -> Simulation:
    """Simulate a panel of people, each with a Gaussian-copula VAR(1) and normal random effects.

    To make groups differ, give `mu`, `phi_bar`, `sigma` or `rho` a row for each person. A trajectory is the
    population's: each person's coefficients are shifted by `phi_trajectory` minus `phi_bar`, and their SDs are
    multiplied by `sigma_trajectory` divided by `sigma`.

    Parameters
    ----------
    N : int, default 40
        The number of people.
    n_time : int, default 100
        The number of rows for each person.
    phi_bar : array, default (0.3, 0.1, 0.1, 0.3)
        The population's coefficients phi11, phi12, phi21 and phi22.
    tau_phi : float or array, default (0.1, 0.05, 0.05, 0.1)
        Their SDs between people.
    sigma : float or array, default (1, 1)
        The population's innovation SDs.
    rho : float or array, default 0.3
        The population's correlation of the innovations.
    mu : float or array, default 0
        The population's means.
    tau_mu, tau_log_sigma : float or pair of float, default 0
        The SDs between people of the means, and of the log innovation SDs.
    tau_z_rho : float, default 0
        The SD between people of atanh(rho).
    burnin : int, default 30
        The number of initial rows to discard for each person.
    center : bool, default False
        Whether to subtract each person's sample means.
    %(trajectories)s
    %(margins)s
    %(measurement)s
    %(seed)s

    Returns
    -------
    Simulation
        Its `data` have `id`, `time`, `y1` and `y2`, and `true_params["effects"]` has each person's parameters.
    """
    parameters = SimulationParameters.from_arguments(locals() | {"mu": 0})
    transition_count = validate_length(n_time) - 1
    rng = make_generator(seed)
    N = validate_integer(N, "`N`", 1)
    burnin = validate_integer(burnin, "`burnin`", 0)
    if N * (n_time + burnin) > MAX_ROWS:
        raise DataError(f"{N:,} people with {n_time + burnin:,} rows each are past the limit of {MAX_ROWS:,} rows")

    expected_mu = broadcast_to_table("mu", mu, N, 2)
    expected_phi = broadcast_to_table("phi_bar", phi_bar, N, 4)
    median_sds = broadcast_to_table("sigma", sigma, N, 2, POSITIVE)
    median_rho = broadcast_to_table("rho", rho, N, 1, _CORRELATION_LIMITS)
    effect_sds = {
        "tau_mu": broadcast_to_row("tau_mu", tau_mu, 2, NON_NEGATIVE),
        "tau_phi": broadcast_to_row("tau_phi", tau_phi, 4, NON_NEGATIVE),
        "tau_log_sigma": broadcast_to_row("tau_log_sigma", tau_log_sigma, 2, NON_NEGATIVE),
        "tau_z_rho": broadcast_to_row("tau_z_rho", tau_z_rho, 1, NON_NEGATIVE),
    }
    effects = _PersonEffects(
        mu=_draw_effects(expected_mu, effect_sds["tau_mu"], rng),
        phi=_draw_effects(expected_phi, effect_sds["tau_phi"], rng),
        log_sd=_draw_effects(np.log(median_sds), effect_sds["tau_log_sigma"], rng),
        z=_draw_effects(np.arctanh(median_rho), effect_sds["tau_z_rho"], rng),
    )

    population_phi, population_sds = expected_phi.mean(axis=0), median_sds.mean(axis=0)
    constants: dict[str, Any] = {}
    if phi_trajectory is None:
        constants["Phi"] = population_phi
    if sigma_trajectory is None:
        constants["sigma_eps"] = population_sds
    population, truth = build_true_emission(transition_count, 0, replace(parameters, **constants))
    transitions = np.maximum(np.arange(-burnin, transition_count), 0)  # the burn-in repeats the first transition
    emission = _build_panel_emission(population, transitions, effects, population_phi, population_sds)

    later_rows = emission.simulate_rows(effects.mu, np.zeros((len(transitions), N), int), rng)
    values = emission.to_responses(np.concatenate([effects.mu[None], later_rows])[burnin:])
    if center:
        values = values - values.mean(axis=0)

    truth = {name: value for name, value in truth.items() if name not in constants}
    if sigma_trajectory is not None:
        truth["sigma_path"] = truth.pop("sigma")
    population_values = {"mu": mu, "phi_bar": phi_bar, "sigma": sigma, "rho": rho}
    truth |= {name: np.asarray(value, float) for name, value in population_values.items()}
    truth |= effect_sds | {"effects": _build_effect_table(effects), "Phi_mat": effects.phi.T}
    return Simulation(_build_panel_table(values), truth)


def _draw_effects(means: np.ndarray, sds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (parameter, person), from `means` of shape (person, parameter)."""
    return (means + sds * rng.standard_normal(means.shape)).T


def _build_panel_emission(
    population: Emission,
    transitions: np.ndarray,
    effects: _PersonEffects,
    population_phi: np.ndarray,
    population_sds: np.ndarray,
) -> Emission:
    """Return an emission whose draw axis is the people."""
    deviations = effects.phi - population_phi[:, None]
    paths = get_coefficients(population)
    coefficients = [path[:, transitions] + deviation for path, deviation in zip(paths, deviations, strict=True)]
    phi = [[coefficients[:2], coefficients[2:]]]

    sd_ratios = np.exp(effects.log_sd) / population_sds[:, None]
    scales = []
    for variable, sd in enumerate(population.compute_innovation_sds()):
        margin = cast(Margin, population.margins[variable])  # a panel has no hidden states
        scales.append(margin.scale_from_sd(sd[:, transitions] * sd_ratios[variable], population.shapes[variable]))

    intercepts = compute_intercepts(effects.mu, phi, [effects.mu])
    emission = replace(population, intercepts=intercepts, phi=phi, scales=scales, z=effects.z[None])
    is_explosive = (get_spectral_radius(emission)[0] >= 1).any(axis=(0, 1))
    if is_explosive.any():
        emit_warning(f"{is_explosive.sum()} of the people drew a Phi that is not stationary; make `tau_phi` smaller.")
    return emission


def _build_effect_table(effects: _PersonEffects) -> pd.DataFrame:
    values = np.vstack([effects.mu, effects.phi, np.exp(effects.log_sd), np.tanh(effects.z)]).T
    unit_ids = pd.Index(np.arange(1, len(values) + 1), name="unit")
    return pd.DataFrame(values, unit_ids, [effect.label for effect in EFFECTS.values()])


def _build_panel_table(values: np.ndarray) -> pd.DataFrame:
    """Return the long table of `values`, which has shape (row, variable, person)."""
    row_count, _, person_count = values.shape
    columns = {
        "id": np.repeat(np.arange(1, person_count + 1), row_count),
        "time": np.tile(np.arange(1, row_count + 1), person_count),
        "y1": values[:, 0].T.ravel(),
        "y2": values[:, 1].T.ravel(),
    }
    return pd.DataFrame(columns)
