"""A fit as the groups that ArviZ reads, for `fit.idata` and for a saved file."""

import copy
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from dcvar.data import Panel, TimeSeriesData
from dcvar.inference.block import Block
from dcvar.inference.latent import has_pointwise_likelihood
from dcvar.model.emission import select_states
from dcvar.model.log_prior import compute_log_prior
from dcvar.model.measurement import convert_to_data_units
from dcvar.model.pair_reporting import build_pair_axis
from dcvar.results.bounds import BoundaryCorrection
from dcvar.results.columns import Columns, collect_fit_columns, get_transition_labels
from dcvar.results.draws import draws, get_derived_quantities
from dcvar.results.fitted_model import FittedModel, make_rng
from dcvar.results.likelihood import compute_block_log_likelihood
from dcvar.results.panel_members import select_population

if TYPE_CHECKING:
    import xarray as xr

# The groups with a value for each transition and draw.
POINTWISE_GROUPS = ("log_likelihood", "posterior_predictive")
# ArviZ stacks parameters along a dimension of its own called "variable".
VARIABLE_DIM = "series"
_RESERVED_NAMES = {"", "chain", "draw", "sample", "variable", "log_lik"}

_cached_trees: WeakKeyDictionary[FittedModel, xr.DataTree] = WeakKeyDictionary()


def get_inference_data(fit: FittedModel) -> xr.DataTree:
    """Return the fit's tree. It is cached outside the fit, so that a pickled fit does not include it."""
    if fit not in _cached_trees:
        import xarray as xr

        # The lazy arrays refer to a shallow copy, or the cached value would keep its own key alive.
        _cached_trees[fit] = xr.DataTree.from_dict(build_groups(copy.copy(fit)))
    return _cached_trees[fit]


def build_groups(fit: FittedModel) -> dict[str, xr.Dataset]:
    """Return the groups by name. Arrays that have both time and draws are computed on first use."""
    import xarray as xr

    sample_dims = ("chain", "draw")
    posterior = draws(fit)
    if "variable" in posterior.dims:
        posterior = posterior.rename(variable=VARIABLE_DIM)
    sample_coords = {dim: posterior[dim] for dim in sample_dims}
    sample_stats = {name: (sample_dims, values.copy()) for name, values in fit.sample_stats.items()}
    observed = _build_observed_data(fit.series)
    groups = {
        "posterior": posterior,
        "sample_stats": xr.Dataset(sample_stats, sample_coords),
        "observed_data": xr.Dataset(observed),
    }
    if trajectories := _build_trajectories(fit):
        groups["trajectories"] = xr.Dataset(trajectories)
    if has_pointwise_likelihood(fit.spec) and not fit.filter_record:
        groups |= _build_pointwise_groups(fit, observed)
    if _has_log_prior(fit):
        densities = compute_log_prior(fit)
        by_chain = {name: (sample_dims, values.reshape(fit.chains, -1)) for name, values in densities.items()}
        groups["log_prior"] = xr.Dataset(by_chain, sample_coords)
    return {name: _convert_coordinates(group) for name, group in groups.items()}


def _has_log_prior(fit: FittedModel) -> bool:
    """An edited program may have other priors, and one person's prior depends on the population."""
    return fit.spec.has_bundled_priors and not fit.is_panel_member


def _label_transitions(series: TimeSeriesData, mask: np.ndarray, values: np.ndarray, prefix: str = "") -> xr.DataArray:
    """Return `values[mask]`, labelled with the time of each transition's later row."""
    import xarray as xr

    labels = get_transition_labels(series)[mask]
    if isinstance(series, Panel):  # people share their times, so the transitions are numbered
        dim = f"{prefix}term"
        coords: dict[str, Any] = {dim: np.flatnonzero(mask)}
        coords |= {f"{dim}_{name}": (dim, pd.Index(column)) for name, column in labels.items()}
    else:
        dim = f"{prefix}time"
        coords = {dim: pd.Index(labels["time"], name=dim)}
    return xr.DataArray(values[mask], coords, [dim])


def _get_observed_mask(series: TimeSeriesData, variable: int) -> np.ndarray:
    return series.in_likelihood & np.isfinite(series.values[1:, variable])


def _build_observed_data(series: TimeSeriesData) -> dict[str, xr.DataArray]:
    """Return each variable's values in the likelihood. Each has its own dimension, as ArviZ allows no NaN.

    netCDF restricts the characters of a name. Column names that still collide are replaced by y1, y2 and so on.
    """

    def label_variables(names: list[str]) -> dict[str, xr.DataArray]:
        return {
            name: _label_transitions(series, _get_observed_mask(series, index), column, f"{name}_")
            for index, (name, column) in enumerate(zip(names, series.values[1:].T, strict=True))
        }

    observed = label_variables([re.sub(r"\W+", "_", str(name)) for name in series.names])
    arrays = [_label_transitions(series, series.in_likelihood, series.in_likelihood), *observed.values()]
    coordinate_names = {name for array in arrays for name in array.coords}
    if len(observed.keys() - _RESERVED_NAMES - coordinate_names) < len(series.names):
        return label_variables([f"y{index + 1}" for index in range(len(series.names))])
    return observed


def _build_pointwise_groups(fit: FittedModel, observed: Mapping[str, xr.DataArray]) -> dict[str, xr.Dataset]:
    """Return `log_likelihood` and `posterior_predictive`.

    `az.loo` and `az.psense` need the joint log likelihood as the only data variable of its group, while
    `az.loo_pit` looks it up under the name of each observed variable. Those aliases are therefore
    coordinates, which are found by name but are not data variables.
    """
    import xarray as xr

    series = fit.series
    get_log_likelihood = cache(partial(_compute_loo_log_likelihood, fit))
    get_predictions = cache(partial(_draw_one_step_predictions, fit))

    def select_log_likelihood(mask: np.ndarray) -> np.ndarray:
        return get_log_likelihood() if mask.all() else get_log_likelihood()[mask]

    def select_predictions(mask: np.ndarray, variable: int) -> np.ndarray:
        return get_predictions()[:, variable] if mask.all() else get_predictions()[mask, variable]

    transitions = _label_transitions(series, series.in_likelihood, series.in_likelihood)
    log_likelihood, predictions = {"log_lik": _label_lazy_draws(fit, get_log_likelihood, transitions)}, {}
    for variable, (name, values) in enumerate(observed.items()):
        mask = _get_observed_mask(series, variable)[series.in_likelihood]
        log_likelihood[name] = _label_lazy_draws(fit, partial(select_log_likelihood, mask), values)
        predictions[name] = _label_lazy_draws(fit, partial(select_predictions, mask, variable), values)
    return {
        "log_likelihood": xr.Dataset(log_likelihood).set_coords(list(observed)),
        "posterior_predictive": xr.Dataset(predictions),
    }


def _build_trajectories(fit: FittedModel) -> dict[str, xr.DataArray]:
    """Return the time-varying parameters. In `posterior`, ArviZ would plot a panel for each time point."""
    import xarray as xr

    spec = fit.spec
    extra_coords: dict[str, dict[str, Any]] = {}
    if not spec.dependence.is_constant:
        pair_coords = {"pair": list(build_pair_axis(fit).labels)} if spec.variable_count > 2 else {}
        extra_coords[spec.dependence.copula.parameter_name] = pair_coords
    if spec.mean.varying_means:
        extra_coords["mu_t"] = {VARIABLE_DIM: pd.Index(fit.series.names, tupleize_cols=False)}
    if spec.margins.is_time_varying:
        extra_coords["sigma_t"] = {VARIABLE_DIM: pd.Index(fit.series.names, tupleize_cols=False)}
    if spec.mean.varying_coefficients:
        extra_coords["phi_t"] = {"coefficient": list(spec.coefficients)}
    # The trajectories of a hidden Markov model weight its states by the likelihood.
    if not extra_coords or (spec.dependence.is_switching and not spec.has_bundled_likelihood):
        return {}

    def compute_draws(name: str) -> np.ndarray:
        return get_derived_quantities(fit)[name]().values

    times = pd.Index(get_transition_labels(select_population(fit).series)["time"])
    trajectories = {}
    for name, coords in extra_coords.items():
        template = xr.DataArray(coords=[("time", times), *coords.items()])
        trajectories[name] = _label_lazy_draws(fit, partial(compute_draws, name), template)
    return trajectories


def _label_lazy_draws(
    fit: FittedModel, compute_draws: Callable[[], np.ndarray], template: xr.DataArray
) -> xr.DataArray:
    """Return a lazy array (chain, draw, *template.dims). `compute_draws` gives (*template.dims, draw)."""
    import xarray as xr

    from dcvar.results.lazy_array import make_lazy_array

    sample_coords = {"chain": np.arange(fit.chains), "draw": np.arange(fit.n_draws // fit.chains)}
    shape = (fit.chains, fit.n_draws // fit.chains, *template.shape)
    values = make_lazy_array(lambda: np.moveaxis(compute_draws(), -1, 0).reshape(shape), shape)
    variable = xr.Variable((*sample_coords, *template.dims), values)
    return xr.DataArray(variable, template.coords.assign(sample_coords))


def _compute_loo_log_likelihood(fit: FittedModel) -> np.ndarray:
    """Return (transition, draw): the log likelihood that `fit.loo()` weights, with its boundary correction."""
    correction = BoundaryCorrection(fit)

    def compute_block(block: Block) -> Columns:
        return {"values": correction.adjust_log_likelihood(block, compute_block_log_likelihood(block, fit))}

    return collect_fit_columns(fit, compute_block, "left_out")["values"][fit.series.in_likelihood]


def _draw_one_step_predictions(fit: FittedModel) -> np.ndarray:
    """Return (transition, variable, draw) in the data's units.

    Each row is drawn from the distribution that the log likelihood evaluates: given the earlier rows, and
    in a hidden Markov model with the state inferred from the other transitions. LOO-PIT requires that.
    """
    series, rng = fit.series, make_rng(fit)

    def draw_block(block: Block) -> Columns:
        emission = block.predictive
        size = (block.transitions.stop - block.transitions.start, fit.n_draws)
        states = (np.cumsum(block.weights[:-1], axis=0) < rng.random(size)).sum(axis=0)
        components = zip(emission.compute_locations(), emission.draw_innovations(rng, size), strict=True)
        latent_rows = [select_states(location + innovation, states) for location, innovation in components]
        rows = emission.to_responses(np.stack(latent_rows, axis=1))
        return {"values": convert_to_data_units(fit.spec.measurement, series, rows)}

    return collect_fit_columns(fit, draw_block, "left_out")["values"][series.in_likelihood]


def _convert_coordinates(group: xr.Dataset) -> xr.Dataset:
    """Return `group` with coordinates that netCDF can hold."""
    return group.assign_coords(
        {
            name: (coordinate.dims, *_convert_labels(coordinate.to_index()))
            for name, coordinate in group.coords.items()
            if coordinate.ndim == 1
        }
    )


def _convert_labels(labels: pd.Index) -> tuple[np.ndarray, Mapping[str, str]]:
    """Return `labels` as numbers, naive times or text, and attributes that describe the conversion."""
    converted, attributes = labels, {}
    if isinstance(labels, pd.PeriodIndex):
        converted, attributes = labels.to_timestamp(), {"start_of_period": labels.freqstr}
    elif isinstance(labels, pd.DatetimeIndex) and labels.tz is not None:
        converted, attributes = labels.tz_convert(None), {"time_zone": "UTC"}

    if isinstance(converted, pd.DatetimeIndex):
        # xarray reads dates as nanoseconds, and cannot open a file with dates outside their range.
        is_supported = pd.Timestamp.min.year < converted.year.min() and converted.year.max() < pd.Timestamp.max.year
    else:
        is_supported = isinstance(converted.dtype, np.dtype) and converted.dtype.kind in "iufm"
    if is_supported:
        return converted.to_numpy(), attributes
    return np.array([str(label) for label in labels], object), {}
