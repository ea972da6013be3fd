"""Give the hidden states the same labels in every draw, chain and run."""

from dataclasses import replace
from typing import Any

import numpy as np

from dcvar.model.posterior import Posterior
from dcvar.model.vine import compute_mean_correlation

_SWITCHING_FIELDS = (
    "z",
    "scale",
    "mu",
    "phi",
    "shape",
)  # in their order of priority for numbering the states
_SUFFICIENT_SEPARATION = 3.0
_MAX_ITERATIONS = 5


def build_state_features(posterior: Posterior) -> np.ndarray:
    """Return (feature, state, draw): every parameter that differs between the states."""
    arrays = _get_switching_arrays(replace(posterior, scale=np.log(posterior.scale)))
    if (variable_count := len(posterior.mu)) > 2:
        arrays = {"mean_correlation": compute_mean_correlation(posterior.pair_z, variable_count)} | arrays
    features = np.vstack([values.reshape(-1, *posterior.z.shape[-2:]) for values in arrays.values()])
    differs = (features[:, 0] != features[:, 1]).any(axis=-1)
    return features[np.isfinite(features).all(axis=(1, 2)) & differs]


def compute_separations(features: np.ndarray) -> np.ndarray:
    """Return (feature, state, state): the difference between two states' means, in SDs of that difference."""
    mean, variance = features.mean(axis=-1), features.var(axis=-1) + 1e-300
    return np.abs(mean[:, None] - mean[:, :, None]) / np.sqrt(variance[:, None] + variance[:, :, None])


def permute_states(posterior: Posterior, order: np.ndarray) -> Posterior:
    """Return the posterior in which state k of each draw is its former state `order[k, draw]`."""
    assert posterior.transition_matrix is not None
    draws = np.arange(posterior.draw_count)
    permuted: dict[str, Any] = {
        name: values[..., order, draws] for name, values in _get_switching_arrays(posterior).items()
    }
    return replace(posterior, transition_matrix=posterior.transition_matrix[order[:, None], order, draws], **permuted)


def relabel_states(posterior: Posterior) -> Posterior:
    """Match each draw's states to clusters, numbered by the first parameter that clearly separates them."""
    from scipy.optimize import linear_sum_assignment

    features = build_state_features(posterior)
    draws = np.arange(posterior.draw_count)
    order = np.argsort(features[_compute_min_separations(np.sort(features, axis=1)).argmax()], axis=0)
    for _ in range(_MAX_ITERATIONS):
        matched = features[:, order, draws]
        costs = np.zeros(1)  # (draw, cluster, state)
        for feature, mean, sd in zip(features, matched.mean(axis=-1), matched.std(axis=-1) + 1e-9, strict=True):
            costs = costs + ((feature.T[:, None] - mean[:, None]) / sd[:, None]) ** 2
        assignment = np.array([linear_sum_assignment(cost)[1] for cost in costs]).T
        if np.array_equal(assignment, order):
            break
        order = assignment
    matched = features[:, order, draws]
    sort_feature = np.minimum(_compute_min_separations(matched), _SUFFICIENT_SEPARATION).argmax()
    return permute_states(posterior, order[np.argsort(matched[sort_feature].mean(axis=-1))])


def _get_switching_arrays(posterior: Posterior) -> dict[str, np.ndarray]:
    arrays = {name: getattr(posterior, name) for name in _SWITCHING_FIELDS}
    return {name: values for name, values in arrays.items() if values.shape[-2] > 1}


def _compute_min_separations(features: np.ndarray) -> np.ndarray:
    return compute_separations(features)[:, ~np.eye(features.shape[1], dtype=bool)].min(axis=-1)
