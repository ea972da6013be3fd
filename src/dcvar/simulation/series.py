"""Single series drawn from the models, with a record of the true parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dcvar._keywords import define_keywords
from dcvar.copulas import Family
from dcvar.errors import DataError, make_choice_error
from dcvar.model.copula import CopulaSpec
from dcvar.model.random_walk import simulate_walk
from dcvar.model.vine import build_correlation, drop_single_pair_axis, list_pairs
from dcvar.simulation.arguments import (
    NON_NEGATIVE,
    Seed,
    broadcast_to_row,
    broadcast_to_table,
    list_variable_names,
    make_generator,
    validate_length,
)
from dcvar.simulation.covariates import MeanShift, read_covariate_table, validate_covariate_names
from dcvar.simulation.keyword_docs import KEYWORD_DOCS
from dcvar.simulation.parameters import SimulationParameters, build_true_emission, simulate_values, stack_emissions
from dcvar.simulation.paths import resolve_breakpoint, rho_double_step, rho_step

_DEFAULT_SWITCH_PROBABILITY = 0.03
_KEYWORDS_SHARED_BY_STATES = ("copula", "copula_params", "measurement", "limits", "n_variables", "lags")
_STEP_DEFAULTS: dict[str, dict[str, Any]] = {
    "single": {"rho_before": 0.7, "rho_after": 0.3, "breakpoint": 0.5},
    "double": {"rho_levels": (0.7, 0.3, 0.7), "breakpoints": (1 / 3, 2 / 3)},
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated data and the parameters that generated them.

    Attributes
    ----------
    data : pandas.DataFrame
        The columns `time` (from 1), `y1`, `y2`, any further variables and any covariates. A panel also has `id`.
    true_params : dict
        The parameters in the data's units. A trajectory has a value for each row after the first. With more than
        two variables, `rho` has a column for each pair.
    variable_count : int
        The number of variables.
    """

    data: pd.DataFrame
    true_params: dict[str, Any]
    variable_count: int = field(default=2, kw_only=True)

    @property
    def Y(self) -> np.ndarray:
        """The variables, with shape (row, variable)."""
        return self.data[list_variable_names(self.variable_count)].to_numpy()


@define_keywords(KEYWORD_DOCS)
def simulate_dcvar(
    n_time: int,
    rho_trajectory: ArrayLike,
    *,
    n_variables: int = 2,
    lags: int = 1,
    mu: ArrayLike = 0,
    trend: ArrayLike | None = None,
    mean_covariates: Any = None,
    mean_effects: ArrayLike | None = None,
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
) -> Simulation:
    """Simulate a copula VAR that starts at its mean.

    Parameters
    ----------
    %(n_time)s
    rho_trajectory : float or array of length n_time - 1
        The contemporaneous correlation of the innovations: a constant, or a value for each transition. With more
        than two variables each value is a correlation matrix, a number for each pair, or one number for all.
    %(size)s
    %(mean)s
    %(var)s
    %(trajectories)s
    %(margins)s
    %(copula)s
    %(measurement)s
    %(seed)s

    Returns
    -------
    Simulation
        The table as `data`, and the parameters as `true_params`.
    """
    parameters = SimulationParameters.from_arguments(locals())
    shift = MeanShift.from_arguments(validate_length(n_time), n_variables, trend, mean_covariates, mean_effects)
    return _simulate_series(rho_trajectory, parameters, shift, make_generator(seed))


@define_keywords(KEYWORD_DOCS)
def simulate_dcvar_covariate(
    covariates: Any,
    beta: ArrayLike,
    beta_0: ArrayLike = 0.0,
    *,
    sigma_omega: float = 0.0,
    n_variables: int = 2,
    lags: int = 1,
    mu: ArrayLike = 0,
    trend: ArrayLike | None = None,
    mean_covariates: Any = None,
    mean_effects: ArrayLike | None = None,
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
) -> Simulation:
    """Simulate a copula VAR with atanh(rho) = `beta_0` + `covariates` @ `beta` + a random walk.

    With more than two variables that holds for each pair (i, j), given the variables before i.

    Parameters
    ----------
    covariates : table or array
        A row for each time. Unnamed columns are called x1, x2 and so on, and the numbers continue in
        `mean_covariates`.
    beta : float or array
        The effect of each covariate, for all the pairs or in a row for each.
    beta_0 : float or array, default 0
        The intercept, for all the pairs or for each.
    sigma_omega : float, default 0
        The step SD of the random walk, which is zero at the first transition.
    %(size)s
    %(mean)s
    %(var)s
    %(trajectories)s
    %(margins)s
    %(copula)s
    %(measurement)s
    %(seed)s

    Returns
    -------
    Simulation
        Its `data` include the covariates, and its `true_params` the resulting `rho`.
    """
    parameters = SimulationParameters.from_arguments(locals())
    table = read_covariate_table("covariates", covariates)
    validate_covariate_names("covariates", table, n_variables)
    rng = make_generator(seed)
    n_time, covariate_count = table.shape
    if mean_covariates is not None:
        mean_covariates = read_covariate_table("mean_covariates", mean_covariates, n_time, covariate_count + 1)
        for name in mean_covariates.columns.intersection(table.columns):
            if not mean_covariates[name].equals(table[name]):
                raise DataError(
                    f"`covariates` and `mean_covariates` have different columns called {name!r}; rename one"
                )
    pair_count = len(list_pairs(n_variables))
    effects = broadcast_to_table("beta", beta, pair_count, covariate_count)
    intercept = broadcast_to_row("beta_0", beta_0, pair_count)
    step_sd = broadcast_to_row("sigma_omega", sigma_omega, pair_count, NON_NEGATIVE)

    elapsed_steps = np.ones(validate_length(n_time) - 1)
    elapsed_steps[0] = 0
    z = intercept + table.to_numpy()[1:] @ effects.T + simulate_walk(elapsed_steps, step_sd, rng)
    if n_variables == 2:
        rho = CopulaSpec.from_argument(copula).to_parameter(z[:, 0])
    else:
        rho = np.moveaxis(build_correlation(z.T, range(n_variables)), -1, 0)
    shift = MeanShift.from_arguments(n_time, n_variables, trend, mean_covariates, mean_effects)
    simulation = _simulate_series(rho, parameters, shift, rng)
    truth = {"beta_0": intercept, "beta": effects, "sigma_omega": step_sd}
    truth = {name: drop_single_pair_axis(values) for name, values in truth.items()}
    return replace(simulation, data=simulation.data.assign(**table), true_params=simulation.true_params | truth)


@define_keywords(KEYWORD_DOCS)
def simulate_dcvar_hmm(
    n_time: int,
    rho_state: Sequence[ArrayLike] = (0.1, 0.7),
    A: ArrayLike | None = None,
    *,
    by_state: Sequence[Mapping[str, Any]] | None = None,
    n_variables: int = 2,
    lags: int = 1,
    mu: ArrayLike = 0,
    trend: ArrayLike | None = None,
    mean_covariates: Any = None,
    mean_effects: ArrayLike | None = None,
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
) -> Simulation:
    """Simulate a copula VAR whose parameters follow a hidden Markov chain.

    Parameters
    ----------
    %(n_time)s
    rho_state : sequence of float, default (0.1, 0.7)
        The correlation in each of two or more states. With more than two variables each is a correlation matrix, a
        number for each pair, or one number for all.
    A : square array, optional
        The transition matrix, from the row's state to the column's. By default its diagonal is 0.97.
    by_state : list of dict, optional
        For each state, overrides of `mu`, the coefficients, the SDs or the margins, as in
        ``[{"sigma_eps": 1}, {"sigma_eps": 2, "mu": (1, 0)}]``.
    %(size)s
    %(mean)s
    %(var)s
    %(trajectories)s
    %(margins)s
    %(copula)s
    %(measurement)s
    %(seed)s

    Returns
    -------
    Simulation
        Its `true_params` have the `states` (from 1), the resulting `rho`, and each state's parameters as `by_state`.
    """
    parameters = SimulationParameters.from_arguments(locals())
    transition_count = validate_length(n_time) - 1
    rng = make_generator(seed)
    state_count = len(rho_state) if np.iterable(rho_state) else 1
    state_parameters = _resolve_state_parameters(parameters, by_state, state_count)
    transition_matrix = _resolve_transition_matrix(A, len(state_parameters))
    emissions, state_truths = [], []
    for rho, overridden in zip(rho_state, state_parameters, strict=True):
        emission, state_truth = build_true_emission(transition_count, rho, overridden)
        emissions.append(emission)
        state_truths.append(state_truth)

    states = _simulate_states(transition_matrix, transition_count, rng)
    shift = MeanShift.from_arguments(n_time, n_variables, trend, mean_covariates, mean_effects)
    start = state_truths[states[0]]["mu"] + shift.values[0]
    values = simulate_values(shift.shift_intercepts(stack_emissions(emissions)), start, states, rng)

    name = emissions[0].copula_spec.parameter_name
    state_values = np.array([state_truth.pop(name)[0] for state_truth in state_truths])
    truth = {name: state_values[states], f"{name}_state": state_values, "A": transition_matrix, "states": states + 1}
    return _build_simulation(values, shift, truth | shift.true_params | {"by_state": state_truths})


@define_keywords(KEYWORD_DOCS)
def simulate_breakpoint_data(
    n_time: int,
    type: Literal["single", "double"] = "single",
    *,
    rho_before: float = 0.7,
    rho_after: float = 0.3,
    breakpoint: float = 0.5,
    rho_levels: Sequence[float] = (0.7, 0.3, 0.7),
    breakpoints: Sequence[float] = (1 / 3, 2 / 3),
    transition_width: float = 0,
    n_variables: int = 2,
    lags: int = 1,
    mu: ArrayLike = 0,
    trend: ArrayLike | None = None,
    mean_covariates: Any = None,
    mean_effects: ArrayLike | None = None,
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
) -> Simulation:
    """Simulate a copula VAR whose correlation changes in one or two steps.

    Parameters
    ----------
    %(n_time)s
    type : {"single", "double"}, default "single"
        Whether the trajectory is that of `rho_step` or of `rho_double_step`.
    %(single_step)s
    %(double_step)s
    %(transition_width)s
    %(size)s
    %(mean)s
    %(var)s
    %(trajectories)s
    %(margins)s
    %(copula)s
    %(measurement)s
    %(seed)s

    Returns
    -------
    Simulation
        Its `true_params` include `type`, and `breakpoint` or `breakpoints` as the last transition before each step.
    """
    arguments = locals()
    if type not in _STEP_DEFAULTS:
        raise make_choice_error("`type`", type, _STEP_DEFAULTS)
    other_type = "double" if type == "single" else "single"
    for keyword, default in _STEP_DEFAULTS[other_type].items():
        if not np.array_equal(arguments[keyword], default):
            raise DataError(f'`{keyword}` belongs to type="{other_type}", but the type is "{type}"')
    truth: dict[str, Any] = {"type": type}
    if type == "single":
        rho = rho_step(n_time, rho_before, rho_after, breakpoint, transition_width)
        truth["breakpoint"] = resolve_breakpoint(breakpoint, n_time)
    else:
        rho = rho_double_step(n_time, rho_levels, breakpoints, transition_width)
        truth["breakpoints"] = [resolve_breakpoint(point, n_time) for point in breakpoints]
    parameters = SimulationParameters.from_arguments(arguments)
    shift = MeanShift.from_arguments(n_time, n_variables, trend, mean_covariates, mean_effects)
    simulation = _simulate_series(rho, parameters, shift, make_generator(seed))
    return replace(simulation, true_params=simulation.true_params | truth)


def _simulate_series(
    rho_trajectory: ArrayLike, parameters: SimulationParameters, shift: MeanShift, rng: np.random.Generator
) -> Simulation:
    transition_count = len(shift.values) - 1
    emission, truth = build_true_emission(transition_count, rho_trajectory, parameters)
    start = truth["mu"] + shift.values[0]
    values = simulate_values(shift.shift_intercepts(emission), start, np.zeros(transition_count, int), rng)
    return _build_simulation(values, shift, truth | shift.true_params)


def _build_simulation(values: np.ndarray, shift: MeanShift, true_params: dict[str, Any]) -> Simulation:
    row_count, variable_count = values.shape
    variables = dict(zip(list_variable_names(variable_count), values.T, strict=True))
    table = pd.DataFrame({"time": np.arange(1, row_count + 1), **variables, **shift.covariates})
    return Simulation(table, true_params, variable_count=variable_count)


def _resolve_state_parameters(
    parameters: SimulationParameters, by_state: Sequence[Mapping[str, Any]] | None, state_count: int
) -> list[SimulationParameters]:
    if by_state is None:
        by_state = [{}] * state_count
    has_dict_per_state = [isinstance(overrides, Mapping) for overrides in by_state] == [True] * state_count
    if state_count < 2 or not has_dict_per_state:
        raise DataError(
            "`rho_state` needs a value for each of two or more states, and `by_state` a list with a dict for each"
        )
    if any(keyword in overrides for overrides in by_state for keyword in _KEYWORDS_SHARED_BY_STATES):
        raise DataError(f"the states share {', '.join(_KEYWORDS_SHARED_BY_STATES)}; pass them outside `by_state`")
    return [parameters.apply_overrides(overrides) for overrides in by_state]


def _resolve_transition_matrix(A: ArrayLike | None, state_count: int) -> np.ndarray:
    if A is None:
        off_diagonal = _DEFAULT_SWITCH_PROBABILITY / (state_count - 1)
        return np.where(np.eye(state_count), 1 - _DEFAULT_SWITCH_PROBABILITY, off_diagonal)
    matrix = broadcast_to_table("A", A, state_count, state_count, (0, 1))
    if np.ndim(A) != 2:
        raise DataError(
            f"`A` must be a {state_count} x {state_count} matrix, with the probabilities of staying on its diagonal"
        )
    if not np.allclose(matrix.sum(axis=1), 1):
        raise DataError(f"each row of `A` must sum to 1, but the sums are {matrix.sum(axis=1)}")
    return matrix


def _simulate_states(transition_matrix: np.ndarray, transition_count: int, rng: np.random.Generator) -> np.ndarray:
    """The first state is uniform, and each later one inverts the CDF of its predecessor's row."""
    thresholds = np.cumsum(transition_matrix, axis=1)[:, :-1]
    states = [rng.integers(len(transition_matrix))]
    for uniform in rng.random(transition_count - 1):
        states.append(thresholds[states[-1]].searchsorted(uniform))
    return np.array(states)
