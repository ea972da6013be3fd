"""Draws as labelled arrays, for ArviZ and for users' own summaries."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from dcvar.data import Panel, TimeSeriesData
from dcvar.errors import DataError, make_choice_error
from dcvar.inference.block import Block
from dcvar.model.effects import compute_unit_factors
from dcvar.model.emission import Emission
from dcvar.model.pair_reporting import build_pair_axis
from dcvar.model.parameters import Axis, Parameter
from dcvar.model.reporting import build_parameters
from dcvar.model.support import require_bundled_likelihood
from dcvar.results.arguments import Units, is_in_data_units
from dcvar.results.columns import (
    Columns,
    Quantities,
    choose_predictive_conditioning,
    collect_fit_columns,
    get_transition_labels,
)
from dcvar.results.fitted_model import FittedModel, make_rng, require_sampled_rows, validate_fit
from dcvar.results.latent import get_latent_states
from dcvar.results.likelihood import compute_log_likelihood
from dcvar.results.pairs import compute_pair_parameters, compute_pair_z
from dcvar.results.panel_members import select_population
from dcvar.results.random_effects import build_random_effects
from dcvar.results.states import sample_states
from dcvar.results.trajectories import (
    compute_trajectory_draws,
    get_coefficients,
    get_levels,
    get_spectral_radius,
)

if TYPE_CHECKING:
    import xarray as xr

_FORMATS = ("draws_array", "draws_matrix", "draws_df")


def get_derived_quantities(fit: FittedModel) -> dict[str, Callable[[], Parameter]]:
    """Return, by name, a function that computes each quantity that is not stored with the fit."""
    series, parameter_name = fit.series, fit.spec.dependence.copula.parameter_name
    time_axis = Axis.from_positions("time", get_transition_labels(select_population(fit).series)["time"])
    transition_axis = _build_transition_axis(series)
    variable_axis = Axis.from_positions("variable", series.names)
    coefficient_axis = Axis.from_positions("coefficient", list(fit.spec.coefficients))
    pair_axis = build_pair_axis(fit) if fit.spec.variable_count > 2 else None

    def build_trajectory(
        quantities: Quantities, axis: Axis | None = None, unit_factor: Any = 1, unit_offset: Any = 0
    ) -> Parameter:
        values = compute_trajectory_draws(fit, quantities)
        if axis:
            return Parameter(values, "", (time_axis, axis), unit_factor, unit_offset)
        return Parameter(values[:, 0], "", (time_axis,))

    def build_log_likelihood() -> Parameter:
        # Each transition keeps its number, so that log_lik[t] corresponds to rho[t].
        require_sampled_rows(fit, "log_lik")
        transitions = np.flatnonzero(series.in_likelihood)
        labels = tuple(transition_axis.labels[index] for index in transitions)
        keys = tuple(transition_axis.keys[index] for index in transitions)
        return Parameter(compute_log_likelihood(fit)[transitions], "", (Axis(transition_axis.dim, labels, keys),))

    def build_innovations() -> Parameter:
        require_bundled_likelihood(fit.spec)

        def compute_block(block: Block) -> Columns:
            return {"errors": np.stack(list(map(block.compute_expectation, block.predictive.innovations)), axis=1)}

        conditioning = choose_predictive_conditioning(fit, lambda emission: emission.innovations)
        values = collect_fit_columns(fit, compute_block, conditioning)["errors"]
        return Parameter(values, "", (transition_axis, variable_axis), series.scale)

    def build_state_probabilities() -> Parameter:
        gamma = collect_fit_columns(fit, lambda block: {"gamma": np.moveaxis(block.weights, 0, 1)})["gamma"]
        return Parameter(gamma, "", (time_axis, Axis.from_states(gamma.shape[1])))

    builders: dict[str, Callable[[], Parameter]] = {
        parameter_name: partial(build_trajectory, compute_pair_parameters, pair_axis),
        f"z_{parameter_name}": partial(build_trajectory, compute_pair_z, pair_axis),
        "mu_t": partial(build_trajectory, get_levels, variable_axis, series.scale, series.center),
        "sigma_t": partial(build_trajectory, Emission.compute_innovation_sds, variable_axis, series.scale),
        "spectral_radius": partial(build_trajectory, get_spectral_radius),
        "eps": build_innovations,
        "log_lik": build_log_likelihood,
    }
    if fit.spec.lag_count:
        unit_factors = compute_unit_factors(series, fit.spec.coefficients)
        builders["phi_t"] = partial(build_trajectory, get_coefficients, coefficient_axis, unit_factors)
    if fit.spec.dependence.is_switching:
        builders[f"{parameter_name}_hmm"] = builders[parameter_name]
        builders["gamma"] = build_state_probabilities
        builders["state"] = lambda: Parameter(sample_states(fit, make_rng(fit)) + 1, "", (time_axis,))
    if fit.spec.random_effects:
        builders["random_effects"] = partial(build_random_effects, fit)
    if fit.spec.indicators:
        axes = Axis.from_positions("row_time", series.labels["time"]), variable_axis
        builders["state"] = lambda: Parameter(get_latent_states(fit), "", axes, series.scale, series.center)
    return builders


def _build_transition_axis(series: TimeSeriesData) -> Axis:
    """The people of a panel share their times, so its transitions are numbered."""
    if isinstance(series, Panel):
        return Axis.from_positions("term", range(len(series.in_likelihood)))
    return Axis.from_positions("time", get_transition_labels(series)["time"])


def to_data_array(name: str, parameter: Parameter, chains: int) -> xr.DataArray:
    import xarray as xr

    values = np.moveaxis(parameter.values, -1, 0).reshape(chains, -1, *parameter.values.shape[:-1])
    if not values.flags.owndata and values.size < 10**6:
        values = values.copy()  # a view would let the caller modify the fit
    coords = {"chain": np.arange(chains), "draw": np.arange(values.shape[1])}
    coords |= {axis.dim: pd.Index(axis.labels, tupleize_cols=False) for axis in parameter.axes}
    return xr.DataArray(values, coords, list(coords), name)


def draws(
    fit: FittedModel,
    variable: str | Sequence[str] | None = None,
    format: Literal["draws_array", "draws_matrix", "draws_df"] = "draws_array",
    *,
    units: Units = "standardized",
) -> Any:
    """Return posterior draws, under the R package's names.

    Parameters
    ----------
    fit : Fit
        A fitted model.
    variable : str or sequence of str, optional
        The names of the parameters; by default all of them. These quantities are computed on request: "rho",
        "z_rho", "mu_t", "sigma_t", "phi_t", "spectral_radius", "eps" and "log_lik". A hidden Markov model adds
        "gamma" and "state", and its "rho" averages over the states in each draw. A multilevel fit adds
        "random_effects". With more than two variables, "rho" and "z_rho" have the dimension `pair`.
        "eps" is each response less its (latent) prediction from the earlier rows, so after a gap it sums several
        innovations.
    format : {"draws_array", "draws_matrix", "draws_df"}, default "draws_array"
        "draws_array" gives labelled arrays with dimensions (chain, draw, ...). "draws_matrix" gives a table
        with a column for each element, and "draws_df" adds the columns `chain` and `draw`.
    units : {"standardized", "data"}, default "standardized"
        The scale of the parameters.

    Returns
    -------
    xarray.DataArray, xarray.Dataset or pandas.DataFrame
        With "draws_array", a DataArray if `variable` is one name and otherwise a Dataset.
    """
    validate_fit(fit)
    import xarray as xr

    if format not in _FORMATS:
        raise make_choice_error("`format`", format, _FORMATS)
    in_data_units = is_in_data_units(units)
    parameters, derived_quantities = build_parameters(fit), get_derived_quantities(fit)
    requested = parameters if variable is None else variable
    names = list(requested) if isinstance(requested, Iterable) and not isinstance(requested, str) else [requested]
    if not names:
        raise DataError("`variable` names nothing; leave it out to get every parameter")
    selected = {}
    for name in names:
        if name not in parameters and name not in derived_quantities:
            raise make_choice_error("variable", name, parameters | derived_quantities)
        parameter = parameters[name] if name in parameters else derived_quantities[name]()
        selected[name] = parameter.to_data_units() if in_data_units else parameter
    if format == "draws_array":
        arrays = {name: to_data_array(name, parameter, fit.chains) for name, parameter in selected.items()}
        if "state" in arrays and any("state" in array.dims for array in arrays.values()):
            # xarray would silently drop the variable in favour of the dimension.
            raise DataError(
                'a Dataset cannot hold "state" beside a variable that has a dimension of that name; '
                'ask for "state" in a call of its own, or pass format="draws_df"'
            )
        return arrays[variable] if isinstance(variable, str) else xr.Dataset(arrays)

    table = pd.DataFrame(
        np.vstack([parameter.flat for parameter in selected.values()]).T,
        columns=[element for name, parameter in selected.items() for element in parameter.format_element_names(name)],
    )
    chain, draw = np.divmod(np.arange(fit.n_draws), fit.n_draws // fit.chains)
    return table.assign(chain=chain, draw=draw) if format == "draws_df" else table
