"""Means, SDs and quantiles over draws, under the column names that every table shares."""

from collections.abc import Sequence

import numpy as np

from dcvar.errors import DataError

PATH_PROBS = (0.025, 0.1, 0.5, 0.9, 0.975)
SUMMARY_PROBS = (0.025, 0.5, 0.975)


def validate_probs(probs: float | Sequence[float]) -> np.ndarray:
    """Return `probs` sorted and without duplicates."""
    values = np.ravel(probs)
    if values.dtype.kind not in "fiu" or not values.size or not np.all((values >= 0) & (values <= 1)):
        raise DataError(f"`probs` must be probabilities from 0 to 1, such as (0.025, 0.975), not {probs!r}")
    return np.unique(values.astype(float))


def get_interval_probs(level: float, argument: str = "ci_level") -> tuple[float, float]:
    if not isinstance(level, float) or not 0 < level < 1:
        raise DataError(f"`{argument}` must lie between 0 and 1, such as 0.95, not {level!r}")
    return round((1 - level) / 2, 12), round((1 + level) / 2, 12)


def format_quantile_name(prob: float) -> str:
    return f"q{100 * prob:.10g}"


def summarize_draws(draws: np.ndarray, probs: float | Sequence[float]) -> dict[str, np.ndarray]:
    """Return the mean, SD and quantiles of each row of (row, draw). Quantiles interpolate linearly."""
    sorted_probs = validate_probs(probs)
    ddof = 1 if draws.shape[-1] > 1 else 0
    moments = {"mean": draws.mean(axis=-1), "sd": draws.std(axis=-1, ddof=ddof)}
    quantiles = np.quantile(draws, sorted_probs, axis=-1)
    return moments | dict(zip(map(format_quantile_name, sorted_probs), quantiles, strict=True))


def summarize_mixture(values: np.ndarray, weights: np.ndarray, probs: float | Sequence[float]) -> dict[str, np.ndarray]:
    """Apply `summarize_draws` to `values` (state, row or 1, draw) with `weights` (state, row, draw)."""
    pooled_values = np.concatenate(list(values), axis=-1)
    mass = np.concatenate(list(weights / weights.shape[-1]), axis=-1)
    mean = (pooled_values * mass).sum(axis=-1)
    variance = (mass * (pooled_values - mean[:, None]) ** 2).sum(axis=-1)
    columns = {"mean": mean, "sd": np.sqrt(variance)}

    order = np.argsort(pooled_values, axis=-1)
    sorted_values = np.broadcast_to(np.take_along_axis(pooled_values, order, -1), mass.shape)
    sorted_mass = mass[:, order[0]] if len(order) == 1 else np.take_along_axis(mass, order, -1)
    cdf = np.cumsum(sorted_mass, axis=-1)
    for prob in validate_probs(probs):
        indices = np.minimum((cdf < prob).sum(axis=-1), cdf.shape[-1] - 1)
        columns[format_quantile_name(prob)] = sorted_values[np.arange(len(mass)), indices]
    return columns
