"""A model and its parameters in the terms of plain_extended.stan, under the default priors."""

from pathlib import Path

import numpy as np

PLAIN = Path(__file__).with_name("plain_extended.stan")
WALKS = ("phi11", "phi12", "phi21", "phi22", "scale1", "scale2", "z")
_STEP_SD_MEANS = dict(zip(WALKS, (0.025, 0.025, 0.025, 0.025, 0.05, 0.05, 0.1), strict=True))


def _find_distinct(values):
    """For (..., state, draw): the distinct rows, and each state's indices into them, from 1."""
    by_state = np.moveaxis(values, -2, 0)
    flat = by_state.reshape(-1, values.shape[-1])
    _, first_indices, indices = np.unique(flat[:, 0], return_index=True, return_inverse=True)
    return flat[first_indices], indices.reshape(by_state.shape[:-1]) + 1


def _compute_elapsed(series):
    first_complete = np.isfinite(series.values).all(axis=1).argmax()
    return np.diff(series.grid_index[1:][series.in_likelihood], prepend=series.grid_index[first_complete])


def build_plain_data(spec, series, posterior, likelihood_weight=1):
    mask, state_count, margins = series.in_likelihood, spec.dependence.state_count, spec.margins.flattened
    walk_names = [name for name in WALKS if name in posterior.random_walks]
    has_shape = np.array([bool(margin.shape_name) for margin in margins])
    x = series.mean_covariates.values
    return {
        "n": mask.sum(),
        "K": state_count,
        "p": x.shape[1],
        "q": series.covariates.values.shape[1],
        "outcome": np.nan_to_num(series.y[1:][mask]),
        "lag": series.y[:-1][mask],
        "is_observed": np.isfinite(series.y[1:][mask]).astype(int),
        "elapsed": _compute_elapsed(series),
        "x": x[1:][mask],
        "lagged_x": x[:-1][mask],
        "w": series.covariates.values[1:][mask],
        "mu_index": np.broadcast_to(_find_distinct(posterior.mu)[1], (state_count, 2)),
        "phi_index": np.broadcast_to(_find_distinct(posterior.phi[0])[1], (state_count, 2, 2)),
        "margin_index": np.broadcast_to(np.arange(len(margins)).reshape(-1, 2) + 1, (state_count, 2)),
        "margin_count": len(margins),
        "family": [margin.code for margin in margins],
        "direction": [margin.direction for margin in margins],
        "scale_floor": [0 if margin.shifted else 0.01 for margin in margins],
        "shape_count": has_shape.sum(),
        "shape_index": np.cumsum(has_shape) * has_shape,
        "sharpness": max(margin.barrier or 0 for margin in margins),
        "walk_count": len(walk_names),
        "walk_index": [walk_names.index(name) + 1 if name in walk_names else 0 for name in WALKS],
        "walk_sd_floor": [0.001 * (name == "z") for name in walk_names],
        "walk_sd_mean": [_STEP_SD_MEANS[name] for name in walk_names],
        "z_walk_is_anchored": int(spec.dependence.walk_starts_late),
        "likelihood_weight": likelihood_weight,
    }


def build_plain_parameters(spec, series, posterior):
    """With the draws last."""
    margins, draw_count = spec.margins.flattened, posterior.draw_count
    scale, shape = (np.moveaxis(x, 1, 0).reshape(-1, draw_count) for x in (posterior.scale, posterior.shape))
    is_gamma = np.array([margin.name == "gamma" for margin in margins])[:, None]
    walks = [posterior.random_walks[name] for name in WALKS if name in posterior.random_walks]
    step_sd = np.reshape([walk.step_sd for walk in walks], (-1, draw_count))
    mask = series.in_likelihood
    paths = np.reshape([walk.path[mask] for walk in walks], (-1, mask.sum(), draw_count))
    return {
        "mu": _find_distinct(posterior.mu)[0],
        "phi": _find_distinct(posterior.phi[0])[0],
        "effects": posterior.mean_effects,
        "scale": scale * np.sqrt(np.where(is_gamma, shape, 1)),
        "shape": shape[[bool(margin.shape_name) for margin in margins]],
        "z": posterior.z,
        "beta": np.empty((0, draw_count)) if posterior.beta is None else posterior.beta,
        "walk_sd": step_sd,
        "steps": np.diff(paths, axis=1, prepend=0) / np.sqrt(_compute_elapsed(series))[:, None] / step_sd[:, None],
        "A": np.empty((0, 1, draw_count)) if posterior.transition_matrix is None else posterior.transition_matrix,
    }
