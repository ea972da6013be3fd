"""From a simulator's keywords to the emission that draws the rows, and to the record of the true parameters."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar.copulas import Family
from dcvar.data.time_series import MAX_LAGS, MAX_VARIABLES
from dcvar.errors import DataError, emit_warning, make_choice_error, validate_integer
from dcvar.margins import Margin, resolve_margins
from dcvar.margins.by_state import MarginByState
from dcvar.measurement.responses import build_simulated_responses
from dcvar.model.copula import CopulaSpec
from dcvar.model.effects import list_coefficients
from dcvar.model.emission import Emission
from dcvar.model.var import compute_spectral_radius
from dcvar.simulation.arguments import POSITIVE, UNBOUNDED, broadcast_to_row, broadcast_to_table, list_variable_names
from dcvar.simulation.dependence import resolve_dependence

_DEFAULT_AUTOREGRESSION, _DEFAULT_CROSS_LAG_SUM = 0.3, 0.1


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulationParameters:
    """The keywords that define the distribution of a row given the previous ones, as the user gave them."""

    n_variables: int = 2
    lags: int = 1
    mu: ArrayLike = 0
    Phi: ArrayLike | None = None
    sigma_eps: ArrayLike | None = None
    phi_trajectory: ArrayLike | None = None
    sigma_trajectory: ArrayLike | None = None
    margins: str | Sequence[str] = "normal"
    skew_direction: Sequence[int] | None = None
    skew_params: Mapping[str, ArrayLike] | None = None
    tv_sigma_k: float | None = None
    copula: str | Family = "gaussian"
    copula_params: Mapping[str, float] | None = None
    measurement: str | Sequence[str] = "continuous"
    limits: Any = None

    def __post_init__(self) -> None:
        validate_integer(self.n_variables, "`n_variables`", 2, MAX_VARIABLES)
        validate_integer(self.lags, "`lags`", 0, MAX_LAGS)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Select the fields from a simulator's `locals()`."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    def apply_overrides(self, overrides: Mapping[str, Any]) -> Self:
        for keyword in overrides:
            if keyword not in vars(self):
                raise make_choice_error("keyword", keyword, vars(self))
        return replace(self, **overrides)


def build_true_emission(
    transition_count: int, rho_trajectory: ArrayLike, parameters: SimulationParameters
) -> tuple[Emission, dict[str, Any]]:
    """Return an emission with one state and one draw, and its parameters in the data's units."""
    copula_spec, variable_count = CopulaSpec.from_argument(parameters.copula), parameters.n_variables
    copula_parameter, z = resolve_dependence(rho_trajectory, copula_spec, transition_count, variable_count)
    mu = broadcast_to_row("mu", parameters.mu, variable_count)
    phi = _resolve_coefficients(parameters, transition_count)
    sds = _resolve_sds(parameters, transition_count)
    margins = resolve_margins(parameters.margins, parameters.skew_direction, parameters.tv_sigma_k, variable_count)
    skew_params, shapes = _resolve_shapes(margins, parameters.skew_params or {})
    if any(margin.bounded and np.ptp(sd) for margin, sd in zip(margins, sds.T, strict=True)):
        raise DataError("a time-varying exponential or gamma scale needs the soft bound; pass tv_sigma_k=8")

    matrices = phi.reshape(transition_count, parameters.lags, variable_count, variable_count)
    intercepts = mu - matrices.sum(axis=1) @ mu
    by_lag = np.moveaxis(matrices, 0, -1) if parameters.lags else np.zeros((1, variable_count, variable_count, 1))
    scales = [margin.scale_from_sd(sd, shape) for margin, sd, shape in zip(margins, sds.T, shapes, strict=True)]
    emission = Emission(
        intercepts=_add_state_and_draw_axes(intercepts.T),
        phi=[list(map(_add_state_and_draw_axes, matrix)) for matrix in by_lag],
        margins=margins,
        scales=_add_state_and_draw_axes(scales),
        shapes=_add_state_and_draw_axes(shapes),
        copula_spec=copula_spec,
        z=z[..., None, :, None],
        copula_parameters=copula_spec.validate_constants(parameters.copula_params or {}),
        responses=build_simulated_responses(parameters.measurement, parameters.limits, variable_count),
    )
    distinct_phi = by_lag if parameters.phi_trajectory is not None else by_lag[..., :1]
    if (radius := compute_spectral_radius(list(distinct_phi)).max()) >= 1:
        emit_warning(f"Phi has an eigenvalue of modulus {radius:.3g}, so the series is not stationary.")

    truth = {name: value for name, value in vars(parameters).items() if value is not None and "trajectory" not in name}
    truth |= {copula_spec.parameter_name: copula_parameter, "mu": mu, "margins": [margin.name for margin in margins]}
    truth["Phi"] = phi
    if parameters.phi_trajectory is None:
        truth["Phi"] = matrices[0, 0] if parameters.lags == 1 else matrices[0]
    del truth["n_variables"], truth["lags"]  # the shapes of the parameters give these
    truth |= {"sigma_eps": sds[0]} if parameters.sigma_trajectory is None else {"sigma": sds}
    if skew_params:
        truth["skew_params"] = skew_params
    return emission, truth


def stack_emissions(emissions: Sequence[Emission]) -> Emission:
    """Return one emission with a state for each of these."""

    def concatenate_states(arrays: Any) -> Any:
        if isinstance(arrays[0], np.ndarray):
            return np.concatenate(arrays, axis=-3)
        return [concatenate_states(nested) for nested in zip(*arrays, strict=True)]

    stacked = {
        name: concatenate_states([getattr(emission, name) for emission in emissions])
        for name in ("intercepts", "phi", "scales", "shapes", "z")
    }
    margins_by_variable = zip(*(emission.margins for emission in emissions), strict=True)
    stacked["margins"] = [MarginByState(margins) for margins in margins_by_variable]
    return replace(emissions[0], **stacked)


def simulate_values(emission: Emission, start: np.ndarray, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (row, variable): the response to the latent `start`, then a row for each transition's state."""
    first_row = start[:, None]
    lags = np.tile(first_row, (len(emission.phi), 1))  # the first row stands in for those before it
    later_rows = emission.simulate_rows(lags, states[:, None], rng)
    return emission.to_responses(np.concatenate([first_row[None], later_rows]))[..., 0]


def _add_state_and_draw_axes(paths: Iterable[Any]) -> list[np.ndarray]:
    return [np.reshape(path, (1, -1, 1)) for path in paths]


def _resolve_shapes(
    margins: Sequence[Margin], skew_params: Mapping[str, ArrayLike]
) -> tuple[dict[str, np.ndarray], list[float]]:
    """Return `skew_params` with its defaults filled in, and each variable's shape as a fit reports it."""
    if not isinstance(skew_params, Mapping):
        raise DataError(f'`skew_params` must be a dict, such as {{"nu": 5}}, not {skew_params!r}')
    resolved, shapes = {}, [np.nan] * len(margins)
    for variable, margin in enumerate(margins):
        shape = margin.family.simulator_shape
        if shape is None:
            continue
        argument = f"skew_params[{shape.key!r}]"
        resolved[shape.key] = broadcast_to_row(argument, skew_params.get(shape.key, shape.default), len(margins))
        value = resolved[shape.key][variable]
        low, high = shape.bounds
        if not low < value < high:
            allowed = f"between {low} and {high}" if high < np.inf else f"above {low}"
            raise DataError(f"`{argument}` must be {allowed}, not {value:g}")
        shapes[variable] = shape.to_shape(value)
    if unused := [key for key in skew_params if key not in resolved]:
        raise DataError(f"these margins have no `skew_params` called {unused}; they take {list(resolved)}")
    return resolved, shapes


def _resolve_coefficients(parameters: SimulationParameters, transition_count: int) -> np.ndarray:
    """Return (transition, coefficient)."""
    phi, trajectory = parameters.Phi, parameters.phi_trajectory
    variable_count, lag_count = parameters.n_variables, parameters.lags
    names = list(list_coefficients(variable_count, lag_count))
    if trajectory is not None:
        if phi is not None:
            raise DataError("give `Phi` or `phi_trajectory`, not both")
        return _read_trajectory("phi_trajectory", trajectory, transition_count, names, UNBOUNDED)
    if phi is None:
        phi = np.zeros((lag_count, variable_count, variable_count))
        cross_lag = _DEFAULT_CROSS_LAG_SUM / (variable_count - 1)
        phi[:1] = np.where(np.eye(variable_count), _DEFAULT_AUTOREGRESSION, cross_lag)
    if np.size(phi) != len(names):
        raise DataError(
            f"`Phi` must be a {variable_count} x {variable_count} matrix for each lag, with "
            f"n_variables={variable_count} and lags={lag_count}; set those keywords for another size"
        )
    return np.tile(broadcast_to_row("Phi", phi, len(names)), (transition_count, 1))


def _resolve_sds(parameters: SimulationParameters, transition_count: int) -> np.ndarray:
    """Return (transition, variable)."""
    sds, trajectory = parameters.sigma_eps, parameters.sigma_trajectory
    names = list_variable_names(parameters.n_variables)
    if trajectory is not None:
        if sds is not None:
            raise DataError("give `sigma_eps` or `sigma_trajectory`, not both")
        return _read_trajectory("sigma_trajectory", trajectory, transition_count, names, POSITIVE)
    return np.tile(
        broadcast_to_row("sigma_eps", 1 if sds is None else sds, len(names), POSITIVE), (transition_count, 1)
    )


def _read_trajectory(
    argument: str, values: Any, transition_count: int, column_names: list[str], limits: tuple[float, float]
) -> np.ndarray:
    """Columns are matched by name if a table has exactly `column_names`, and otherwise by position."""
    if isinstance(values, Mapping | pd.DataFrame) and set(values) == set(column_names):
        values = np.hstack([broadcast_to_table(argument, values[name], transition_count, 1) for name in column_names])
    return broadcast_to_table(argument, values, transition_count, len(column_names), limits)
