"""Items drawn from two latent variables, with a record of the true parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar._keywords import define_keywords
from dcvar.copulas import Family
from dcvar.data.indicators import MAX_ITEMS
from dcvar.errors import DataError, validate_integer
from dcvar.measurement.scale import build_simulated_scales
from dcvar.simulation.arguments import (
    NON_NEGATIVE,
    UNBOUNDED,
    Seed,
    broadcast_to_table,
    make_generator,
    validate_length,
)
from dcvar.simulation.keyword_docs import KEYWORD_DOCS
from dcvar.simulation.parameters import SimulationParameters, build_true_emission, simulate_values
from dcvar.simulation.series import Simulation

_DEFAULT_PHI = ((0.5, 0.15), (0.15, 0.3))
_DEFAULT_RHO = 0.3
_DEFAULT_ITEM_COUNT = 3
_CONTINUOUS_STATES = {"measurement": "continuous", "limits": None}  # these keywords describe the items
_R_KEYWORDS = {"lambda": "loadings", "lambda_": "loadings", "sigma": "sigma_eps", "sigma_exp": "sigma_eps"}
_KEYWORD_ERRORS = {keyword: f"`{keyword}` is `{replacement}` here" for keyword, replacement in _R_KEYWORDS.items()}


@dataclass(frozen=True, eq=False)
class SemSimulation(Simulation):
    """Simulated items, with the latent states and the parameters that generated them.

    Attributes
    ----------
    data : pandas.DataFrame
        The columns `time` and the items y1_1, y1_2, ..., y2_1, ...
    true_params : dict
        The parameters in the data's units.
    latent_states : numpy.ndarray
        The latent variables, with shape (row, 2).
    innovations : numpy.ndarray
        Their innovations, with shape (row, 2). The first row's is its deviation from the mean.
    indicators : dict of list of str
        Each latent variable's items, as `dcvar_sem` takes them.
    """

    latent_states: np.ndarray
    innovations: np.ndarray
    indicators: dict[str, list[str]]

    @property
    def Y(self) -> np.ndarray:
        """The items, with shape (row, item)."""
        return self.data.drop(columns="time").to_numpy()


@define_keywords(KEYWORD_DOCS, _KEYWORD_ERRORS.get)
def simulate_dcvar_sem(
    n_time: int = 200,
    J: int | None = None,
    *,
    loadings: ArrayLike = 0.8**0.5,
    sigma_e: ArrayLike = 0.2**0.5,
    intercepts: ArrayLike = 0.0,
    rho: float | None = None,
    rho_trajectory: ArrayLike | None = None,
    mu: ArrayLike = 0,
    Phi: ArrayLike | None = None,
    sigma_eps: ArrayLike | None = None,
    phi_trajectory: ArrayLike | None = None,
    sigma_trajectory: ArrayLike | None = None,
    margins: str | Sequence[str] = "normal",
    skew_direction: Sequence[int] | None = None,
    skew_params: Mapping[str, ArrayLike] | None = None,
    tv_sigma_k: float | None = None,
    copula: str | Family = "gaussian",
    copula_params: Mapping[str, float] | None = None,
    measurement: str | Sequence[str] = "continuous",
    limits: Any = None,
    seed: Seed = None,
) -> SemSimulation:
    """Simulate the items of two latent variables that follow a copula VAR(1).

    An item is its intercept, plus its loading times the latent state, plus a normal error. The first state is the
    mean plus one innovation.

    Parameters
    ----------
    n_time : int, default 200
        The number of rows.
    J : int, optional
        The number of items for each variable. By default the length of the next three arguments, or 3.
    loadings, sigma_e, intercepts : float or array, default sqrt(0.8), sqrt(0.2) and 0
        The items' loadings, error SDs and intercepts: one number, J numbers, or an array of shape (2, J).
    rho : float, optional
        The constant correlation of the innovations. By default 0.3.
    rho_trajectory : array of length n_time - 1, optional
        A time-varying correlation, in place of `rho`.
    mu : float or pair of float, default 0
        The latent means.
    Phi : array of shape (2, 2), optional
        The VAR coefficients. By default ((0.5, 0.15), (0.15, 0.3)).
    sigma_eps : float or pair of float, optional
        The innovations' SDs under any margin. By default 1.
    %(trajectories)s
    %(margins)s
    %(copula)s
    measurement : str or pair of str, default "continuous"
        How the items of both variables, or of each, are observed. "ordinal" rounds them to whole steps between
        the `limits`, and "censored" clips them to the `limits`. The latent variables stay continuous.
    limits : pair of numbers or pair of such pairs, optional
        The items' lowest and highest response, such as (1, 5). `intercepts` locates the items within them.
    %(seed)s

    Returns
    -------
    SemSimulation
        The items as `data`, with `indicators`, `latent_states`, `innovations` and `true_params`.
    """
    parameters = SimulationParameters.from_arguments(locals() | _CONTINUOUS_STATES)
    scales = build_simulated_scales(measurement, limits)
    if rho is not None and rho_trajectory is not None:
        raise DataError("give `rho` or `rho_trajectory`, not both")
    if rho_trajectory is None:
        rho_trajectory = _DEFAULT_RHO if rho is None else rho
    if Phi is None and phi_trajectory is None:
        parameters = replace(parameters, Phi=_DEFAULT_PHI)
    items = _resolve_item_parameters({"loadings": loadings, "sigma_e": sigma_e, "intercepts": intercepts}, J)
    item_count = items["loadings"].shape[1]
    transition_count = validate_length(n_time) - 1
    rng = make_generator(seed)
    emission, truth = build_true_emission(transition_count, rho_trajectory, parameters)

    first_innovations = np.array([values[0, 0, 0] for values in emission.draw_innovations(rng, (1, 1))])
    states = simulate_values(emission, truth["mu"] + first_innovations, np.zeros(transition_count, int), rng)
    lags = list(states[:-1].T[:, :, None])
    locations = np.hstack([location[0] for location in emission.compute_locations([lags])])
    innovations = np.vstack([first_innovations, states[1:] - locations])

    errors = items["sigma_e"] * rng.standard_normal((n_time, 2, item_count))
    responses = items["intercepts"] + items["loadings"] * states[:, :, None] + errors
    for variable, scale in enumerate(scales):
        responses[:, variable] = scale.find_nearest_level(responses[:, variable])
    indicators = {f"latent{d}": [f"y{d}_{j + 1}" for j in range(item_count)] for d in (1, 2)}
    item_names = [name for names in indicators.values() for name in names]
    data = pd.DataFrame(responses.reshape(n_time, -1), columns=item_names)
    data.insert(0, "time", np.arange(1, n_time + 1))
    return SemSimulation(data, truth | items | {"J": item_count}, states, innovations, indicators)


def _resolve_item_parameters(arguments: Mapping[str, Any], item_count: int | None) -> dict[str, np.ndarray]:
    """Return each argument as (variable, item)."""
    if item_count is None:
        lengths = [np.array(values, object).shape[-1] for values in arguments.values() if np.iterable(values)]
        item_count = max(lengths, default=_DEFAULT_ITEM_COUNT)
    item_count = validate_integer(item_count, "`J`", 1, MAX_ITEMS // 2)
    return {
        name: broadcast_to_table(name, values, 2, item_count, NON_NEGATIVE if name == "sigma_e" else UNBOUNDED)
        for name, values in arguments.items()
    }
