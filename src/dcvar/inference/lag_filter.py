"""The distribution of a row given all earlier rows, where its lag is not observed exactly.

A lag is latent after a gap, after a partial row, at the start of a run, and after an ordinal or censored response.
The state is each latent value less the effects of the mean covariates. With several lags it stacks that many steps,
latest first, as the VAR's companion form does. Arrays end in (state, row, draw).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dcvar.errors import DataError
from dcvar.margins import Margin
from dcvar.margins.by_state import MarginByState
from dcvar.measurement.filter import Moments, propagate_moments, repeat_step, update_moments
from dcvar.model.chains import RowLinks, get_row_links
from dcvar.model.conditional import TransitionIndex, build_emission, compute_covariate_shifts
from dcvar.model.emission import Emission
from dcvar.model.masked import MaskedDistribution
from dcvar.model.posterior import ModelDraws
from dcvar.model.var import build_companion_matrix, compute_intercepts
from dcvar.model.vine import build_correlation, compute_vine_z, drop_single_pair_axis

_MAX_ELEMENT_COUNT = 2**22  # of the covariances that the filter holds at once


def predict_rows(model: ModelDraws, transitions: TransitionIndex, emission: Emission) -> Emission:
    """Return the distribution of the later rows given the earlier ones; `emission` has their parameters.

    Its margins and copula have the predicted means, SDs and correlation. Only their shapes are approximate.
    """
    spec, series = model.spec, model.series
    if not filters_lags(model, transitions):
        return emission
    links = get_row_links(series, spec.measurement)
    rows = links.rows[1:][transitions]
    zero, variable_count = np.zeros((1, 1, 1)), spec.variable_count

    def predict_chunk(chunk_model: ModelDraws, draws: slice) -> Moments:
        process = _select_process_draws(emission, draws)
        means, step = _stack_arrays(process.means), _build_step(chunk_model, process)
        previous = _filter_previous_rows(chunk_model, links, rows, means)
        state = _predict_state(previous, means, repeat_steps(step, links.step_counts[rows]))
        return Moments(state.location[:variable_count], state.covariance[:variable_count, :variable_count])

    location, covariance = _map_draw_chunks(model, len(rows) + links.depth[rows].max(initial=1), predict_chunk)
    locations = location[:, 0] + compute_covariate_shifts(model, rows)[:, None]
    return replace(
        _match_covariance(emission, covariance, ~links.has_exact_lag[rows]),
        intercepts=list(locations),
        phi=[[[zero] * variable_count] * variable_count],
        lags=[[np.where(series.is_predictable[transitions, None], 0, np.nan)] * variable_count],
        update_order=spec.measurement.get_update_order(),
    )


def filters_lags(model: ModelDraws, transitions: TransitionIndex) -> bool:
    """Return whether `predict_rows` differs from the process's emission at those transitions."""
    spec, series = model.spec, model.series
    if spec.indicators or spec.measurement.has_observed_lags:
        return False
    has_exact_lag = get_row_links(series, spec.measurement).has_exact_lag[1:][transitions]
    return not spec.measurement.is_continuous or bool((series.is_predictable[transitions] & ~has_exact_lag).any())


def bridge_gaps(
    model: ModelDraws, emission: Emission, rows: np.ndarray, lag_rows: np.ndarray, step_counts: np.ndarray
) -> Emission:
    """Return the emission that simulates `rows` from the latent values of `lag_rows`, `step_counts` steps earlier.

    `emission` has the parameters of `rows`. The lag row -1 stands for the mean. The shapes after a gap are those of
    `predict_rows`.
    """
    is_bridged = step_counts > 1
    if not is_bridged.any():
        return emission
    if model.spec.lag_count > 1:  # the next rows also depend on the steps within the gap
        raise DataError(f"one draw cannot span a gap with lags={model.spec.lag_count}; simulate each step.")
    means, step = _stack_arrays(emission.means), repeat_steps(_build_step(model, emission), step_counts)
    phi = [list(map(list, np.where(lag_rows[:, None] < 0, 0, step.location)))]
    lagged_shifts = np.where(lag_rows[:, None] < 0, 0, compute_covariate_shifts(model, lag_rows))
    levels = means + compute_covariate_shifts(model, rows)[:, None]
    intercepts = compute_intercepts(levels, phi, [means + lagged_shifts[:, None]])
    return replace(_match_covariance(emission, step.covariance, is_bridged), intercepts=intercepts, phi=phi)


def filter_row(model: ModelDraws, row: int) -> Moments:
    """Return the moments of a usable row's latent values (lag * variable), given that row and the earlier ones.

    A step within a gap has no row. It takes the effects of the mean covariates from the next row.
    """
    links, rows = get_row_links(model.series, model.spec.measurement), np.array([row])
    state = _map_draw_chunks(
        model, 1 + links.depth[row], lambda chunk_model, _: _run_filter(chunk_model, links, rows, links.depth[rows])
    )
    shifts = compute_covariate_shifts(model, links.find_state_rows(row, model.series.state_lag_count))
    stacked_shifts = np.concatenate(list(shifts.swapaxes(0, 1)))
    return state._replace(location=state.location + stacked_shifts[:, None, None, None])


def _map_draw_chunks(model: ModelDraws, node_count: int, compute: Callable[[ModelDraws, slice], Moments]) -> Moments:
    """Filter the draws in chunks, since each of `node_count` nodes holds a covariance of the whole state."""
    spec, draw_count = model.spec, model.posterior.draw_count
    state_size = spec.variable_count * model.series.state_lag_count
    chunk_size = max(_MAX_ELEMENT_COUNT // (state_size**2 * spec.dependence.state_count * node_count), 1)
    if chunk_size >= draw_count:
        return compute(model, slice(None))
    parts = []
    for start in range(0, draw_count, chunk_size):
        draws = slice(start, start + chunk_size)
        posterior = model.posterior.select_draws(draws)
        moments = compute(ModelDraws(spec, model.series, posterior), draws)
        parts.append([values + np.zeros(posterior.draw_count) for values in moments])
    return Moments(*(np.concatenate(chunks, axis=-1) for chunks in zip(*parts, strict=True)))


def _select_process_draws(emission: Emission, draws: slice) -> Emission:
    """Return `emission` with those draws of the parameters that the filter reads."""

    def select(values: np.ndarray) -> np.ndarray:
        return values if values.shape[-1] == 1 else values[..., draws]

    return replace(
        emission,
        means=list(map(select, emission.means)),
        phi=[[list(map(select, row)) for row in matrix] for matrix in emission.phi],
        scales=list(map(select, emission.scales)),
        shapes=list(map(select, emission.shapes)),
        z=select(emission.z),
    )


def _match_covariance(emission: Emission, covariance: np.ndarray, is_bridged: np.ndarray) -> Emission:
    """Return `emission` with margins and a copula that have this covariance. `is_bridged` masks the transitions."""
    sds = np.sqrt(np.einsum("ii...->i...", covariance))
    z = drop_single_pair_axis(compute_vine_z(covariance, emission.vine_order))
    margins, scales = [], []
    for margin, sd, shape in zip(emission.margins, sds, emission.shapes, strict=True):
        margins.append(_remove_bound(margin, is_bridged[:, None]))
        scales.append(sd / margin.unit_sd(shape))
    if emission.copula_spec.is_elliptical:
        return replace(emission, margins=margins, scales=scales, z=z)
    return replace(emission, margins=margins, scales=scales, gaussian_rows=(is_bridged[:, None], z))


def _filter_previous_rows(model: ModelDraws, links: RowLinks, rows: np.ndarray, means: np.ndarray) -> Moments:
    """Return the state at each row's previous row, given that and the earlier ones."""
    state = _get_known_state(model, links.previous[rows], means)
    is_latent = links.depth[rows] > 0
    if not is_latent.any():
        return state
    latent_rows = rows[is_latent]
    filtered = _run_filter(model, links, links.previous[latent_rows], links.depth[latent_rows] - 1)
    positions = np.maximum(np.cumsum(is_latent) - 1, 0)
    merged = (
        np.where(is_latent[:, None], latent[..., positions, :], known)
        for latent, known in zip(filtered, state, strict=True)
    )
    return Moments(*merged)


def _run_filter(model: ModelDraws, links: RowLinks, rows: np.ndarray, depth: np.ndarray) -> Moments:
    """Return the state at these usable rows, each given itself and the `depth` rows before it."""
    chains = links.build_chains(rows, depth)
    emission = _build_fitted_emission(model, links.transitions[chains.rows])
    means = _stack_arrays(emission.means)
    steps = repeat_steps(_build_step(model, emission), chains.step_counts)
    shifts = compute_covariate_shifts(model, chains.rows)
    bounds = [
        [end - shift for end in response.get_bounds(y[:, None])]
        for response, y, shift in zip(emission.responses, model.series.y[chains.rows].T, shifts, strict=True)
    ]

    state = _get_known_state(model, chains.lag_rows, select_rows(means, chains.layers[0]))
    filtered = []
    for layer, size in zip(chains.layers, chains.layer_sizes, strict=True):
        state = Moments(*(select_rows(values, slice(size)) for values in state))
        step = Moments(*(select_rows(values, layer) for values in steps))
        state = _predict_state(state, select_rows(means, layer), step)
        is_exact = links.is_exact[chains.rows[layer]]
        for variable in model.spec.measurement.get_update_order():
            lower, upper = bounds[variable]
            _, state = update_moments(state, variable, (lower[layer], upper[layer]), is_exact[:, [variable]])
        shape = np.broadcast_shapes(state.location.shape, state.covariance.shape, (size, 1))
        filtered.append(
            (np.broadcast_to(state.location, (shape[0], 1, *shape[2:])), np.broadcast_to(state.covariance, shape))
        )
    return Moments(*(_concatenate_rows(parts)[..., chains.end_nodes, :] for parts in zip(*filtered, strict=True)))


def _build_fitted_emission(model: ModelDraws, transitions: np.ndarray) -> Emission:
    """A walk keeps its last value at the transitions after the fitted ones, whose own values are being filtered."""
    if model.spec.random_effects:
        return build_emission(model, transitions)
    walks = model.posterior.random_walks
    values = {name: walk.path[np.minimum(transitions, len(walk.path) - 1)] for name, walk in walks.items()}
    return build_emission(model, transitions, values)


def _get_known_state(model: ModelDraws, rows: np.ndarray, means: np.ndarray) -> Moments:
    """Return the values of these rows and their lags, with no uncertainty. The row -1 stands for the `means`."""
    by_lag = []
    for lag in range(model.series.state_lag_count):
        lag_rows = np.maximum(rows - lag, 0)
        values = model.series.y[lag_rows].T[:, :, None] - compute_covariate_shifts(model, lag_rows)
        by_lag.append(np.where(rows[:, None] < 0, means, values[:, None]))
    location = np.concatenate(by_lag)
    return Moments(location[:, None], np.zeros((len(location), len(location), 1, 1, 1)))


def _build_step(model: ModelDraws, emission: Emission) -> Moments:
    dependence = model.spec.dependence
    is_elliptical = dependence.copula.is_elliptical
    pair_z = np.nan_to_num(emission.pair_z) if is_elliptical else np.full((1, 1, 1, 1), dependence.residual_z)
    rows = zip(emission.margins, emission.scales, emission.shapes, strict=True)
    sds = _stack_arrays([scale * margin.unit_sd(shape) for margin, scale, shape in rows])
    companion = build_companion_matrix(emission.phi)
    covariance = sds[:, None] * sds * build_correlation(pair_z, emission.vine_order)
    padding = (0, len(companion) - len(sds))  # only the latest step has an innovation
    return Moments(companion, np.pad(covariance, [padding, padding, (0, 0), (0, 0), (0, 0)]))


def repeat_steps(step: Moments, step_counts: np.ndarray) -> Moments:
    """Return each row's step, repeated by its count."""
    distinct_counts = np.unique(step_counts)
    if len(distinct_counts) == 1:
        return repeat_step(step, int(distinct_counts[0]))
    shape = np.broadcast_shapes(step.location.shape, step.covariance.shape, (len(step_counts), 1))
    result = Moments(np.empty(shape), np.empty(shape))
    for count in distinct_counts:
        rows = np.flatnonzero(step_counts == count)
        repeated = repeat_step(Moments(*(select_rows(values, rows) for values in step)), int(count))
        result.location[..., rows, :], result.covariance[..., rows, :] = repeated
    return result


def _predict_state(state: Moments, means: np.ndarray, step: Moments) -> Moments:
    center = np.concatenate([means] * (len(state.location) // len(means)))[:, None]
    deviation = propagate_moments(step, state._replace(location=state.location - center))
    return deviation._replace(location=deviation.location + center)


def _remove_bound(
    margin: Margin | MarginByState, is_bridged: np.ndarray
) -> Margin | MarginByState | MaskedDistribution:
    """A bound cannot hold after a gap, so there a shifted margin, whose scale is its SD, becomes a normal one."""
    if not np.any(margin.shifted):
        return margin
    return MaskedDistribution(is_bridged & margin.shifted, Margin("normal"), margin)


def _stack_arrays(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.array(np.broadcast_arrays(*arrays))


def select_rows(values: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
    return values if values.shape[-2] == 1 else values[..., rows, :]


def _concatenate_rows(parts: tuple[np.ndarray, ...]) -> np.ndarray:
    """Concatenate along the rows, and broadcast the states and the draws."""
    shape = np.broadcast_shapes(*(part[..., :1, :].shape for part in parts))
    return np.concatenate([np.broadcast_to(part, (*shape[:-2], part.shape[-2], shape[-1])) for part in parts], axis=-2)
