"""Probabilities of intervals and rectangles of normal scores, with relative accuracy in the tails.

They are the likelihood of a fit with observed lags, which only files of format 1 hold. The correlation is tanh(z).
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import log_ndtr, ndtr, owens_t

from dcvar.copulas.quadrature import build_unit_rule

type Interval = tuple[np.ndarray, np.ndarray]

INFINITE_SCORE = 1e4  # stands for an infinite bound
MAX_NODE_COUNT = 32
_MIN_QUADRATURE_PROBABILITY = 1e-4  # below this, quadrature over z loses its relative accuracy
_MAX_Z = 18.0  # tanh rounds to 1 a little beyond
_MAX_OWENS_T_SQUARED_RADIUS = 9.0  # within this, Owen's T loses few digits
_TAIL_NODE_COUNT = 16
_TAIL_LOG_RANGE = 25.0  # a tail integral is truncated where its log integrand has fallen by this much


def compute_interval_log_probability(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return log P(lower < X < upper), from the nearer tail."""
    log_lower_cdf, log_upper_cdf = log_ndtr(np.minimum(lower, -upper)), log_ndtr(np.minimum(upper, -lower))
    with np.errstate(divide="ignore"):
        return log_upper_cdf + np.log(-np.expm1(log_lower_cdf - log_upper_cdf))


def compute_conditional_log_probability(score: np.ndarray, interval: Interval, z: np.ndarray) -> np.ndarray:
    """Return log P(Y in interval | X = score)."""
    inverse_sd, shift = np.cosh(z), score * np.sinh(z)
    lower, upper = (bound * inverse_sd - shift for bound in interval)
    return compute_interval_log_probability(lower, upper)


def compute_rectangle_log_probability(first: Interval, second: Interval, z: np.ndarray) -> np.ndarray:
    """Return log P(X in first, Y in second), for arrays that broadcast."""
    bounds = [np.clip(bound, -INFINITE_SCORE, INFINITE_SCORE) for bound in (*first, *second)]
    required_counts: np.ndarray = np.ceil(2.3 + 5.7 * np.abs(z))
    node_count = int(min(required_counts.max(initial=1), MAX_NODE_COUNT))
    probability = _integrate_over_z(bounds, np.asarray(z), node_count)
    result = np.array(np.log(np.maximum(probability, _MIN_QUADRATURE_PROBABILITY)))
    is_inaccurate = (probability < _MIN_QUADRATURE_PROBABILITY) | (required_counts > MAX_NODE_COUNT)
    if is_inaccurate.any():
        arguments = (np.broadcast_to(values, is_inaccurate.shape)[is_inaccurate] for values in (*bounds, z))
        result[is_inaccurate] = compute_tail_rectangle_log_probability(*arguments)
    return result


def compute_pair_log_likelihood(
    scores: Sequence[Interval], z: np.ndarray, is_observed: Sequence[np.ndarray], is_exact: Sequence[np.ndarray]
) -> np.ndarray:
    """Return two responses' joint log likelihood (state, transition, draw), less the exact ones' marginal densities.

    `is_observed` and `is_exact` are masks over the transitions, one for each variable.
    """
    arrays = [*scores[0], *scores[1], np.clip(z, -_MAX_Z, _MAX_Z)]
    result = np.zeros(np.broadcast_shapes(*(values.shape for values in arrays)))
    is_interval = [observed & ~exact for observed, exact in zip(is_observed, is_exact, strict=True)]
    # Each formula takes both intervals and z. The bounds of an exact response coincide.
    cases: list[tuple[np.ndarray, Callable[[Interval, Interval, np.ndarray], np.ndarray]]] = [
        (is_interval[0] & is_interval[1], compute_rectangle_log_probability),
        (is_exact[0] & is_interval[1], lambda x, y, z: compute_conditional_log_probability(x[0], y, z)),
        (is_interval[0] & is_exact[1], lambda x, y, z: compute_conditional_log_probability(y[0], x, z)),
        (is_exact[0] & is_exact[1], lambda x, y, z: _compute_copula_log_density(x[0], y[0], z)),
        (is_interval[0] & ~is_observed[1], lambda x, y, z: compute_interval_log_probability(*x)),
        (~is_observed[0] & is_interval[1], lambda x, y, z: compute_interval_log_probability(*y)),
    ]
    for mask, formula in cases:
        if mask.any():
            selected = [values[:, mask] if values.shape[1] > 1 else values for values in arrays]
            x_lower, x_upper, y_lower, y_upper, selected_z = selected
            result[:, mask] = formula((x_lower, x_upper), (y_lower, y_upper), selected_z)
    return result


def compute_tail_rectangle_log_probability(
    x_lower: np.ndarray, x_upper: np.ndarray, y_lower: np.ndarray, y_upper: np.ndarray, z: np.ndarray
) -> np.ndarray:
    """Return the log probability with relative accuracy at any distance and correlation.

    In whitened coordinates the rectangle is a parallelogram. Its mass is that beyond the sides that face the origin,
    less that beyond the other sides. If it contains the origin, its mass is 1 less that beyond all four sides.
    """
    bounds = np.array([x_lower, x_upper, y_lower, y_upper])
    # A side lies at the signed `distance` from the origin, and runs along its line from `start` to `stop`.
    distance: np.ndarray = np.where(np.abs(bounds) < 1e-12, 1e-12, bounds)
    exp_z: np.ndarray = np.exp(z)

    def compute_position(other_bound: np.ndarray) -> np.ndarray:
        return ((other_bound - distance) * exp_z + (other_bound + distance) / exp_z) / 2

    start, stop = compute_position(distance[[2, 2, 0, 0]]), compute_position(distance[[3, 3, 1, 1]])
    contains_origin = (distance[::2] < 0).all(axis=0) & (distance[1::2] > 0).all(axis=0)
    squared_radii = distance**2 + np.clip(0, start, stop) ** 2
    min_squared_radius = np.where(contains_origin, 0, squared_radii.min(axis=0))

    def compute_mass(position: np.ndarray) -> np.ndarray:
        return _compute_wedge_mass(distance, position, min_squared_radius)

    half_plane = np.where((start < 0) & (stop >= 0), 2 * compute_mass(np.zeros_like(distance)), 0)
    sides = half_plane + compute_mass(start) - compute_mass(stop)
    scaled_probability = np.where(contains_origin, 1, 0) + sides[0] - sides[1] + sides[2] - sides[3]
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(scaled_probability, 0)) - min_squared_radius / 2


def _integrate_over_z(bounds: Sequence[np.ndarray], z: np.ndarray, node_count: int) -> np.ndarray:
    """Return the probability at independence, plus the integral of its derivative in z (Plackett's identity).

    That derivative is the signed sum over the vertices (h, k) of exp(h k sinh cosh - (h^2 + k^2) cosh^2 / 2),
    divided by 2 pi cosh.
    """
    x_lower, x_upper, y_lower, y_upper = bounds
    vertices = (x_lower, y_lower), (x_upper, y_upper), (x_lower, y_upper), (x_upper, y_lower)
    coefficients = [(h * k, (h * h + k * k) / 2) for h, k in vertices]
    probability = (ndtr(x_upper) - ndtr(x_lower)) * (ndtr(y_upper) - ndtr(y_lower))
    for node, weight in zip(*build_unit_rule(node_count), strict=True):
        cosh = np.cosh(node * z)
        sinh_cosh, cosh_squared = np.sinh(node * z) * cosh, cosh * cosh
        exponents = (product * sinh_cosh - half_norm * cosh_squared for product, half_norm in coefficients)
        kernels = [np.exp(np.maximum(exponent, -100)) for exponent in exponents]  # exp is slow where it underflows
        signed_sum = kernels[0] + kernels[1] - kernels[2] - kernels[3]
        probability = probability + signed_sum * (weight / (2 * np.pi) * z / cosh)
    return probability


def _compute_wedge_mass(distance: np.ndarray, position: np.ndarray, min_squared_radius: np.ndarray) -> np.ndarray:
    """Return exp(min_squared_radius / 2) times the mass beyond the part of a line that runs outward from `position`.

    That mass is the integral over s > position of exp(-r / 2) distance / r / (2 pi), where r = distance^2 + s^2.
    It is odd in `distance` and in `position`.
    """
    start, squared_radius = np.abs(position), distance**2 + position**2
    density_ratio = np.exp(np.minimum(min_squared_radius - squared_radius, 0) / 2)
    length = 2 * _TAIL_LOG_RANGE / (start + np.sqrt(start * start + 2 * _TAIL_LOG_RANGE))
    integral = np.zeros(start.shape)
    for node, weight in zip(*build_unit_rule(_TAIL_NODE_COUNT), strict=True):
        increment = length * node * (2 * start + length * node)  # of r
        integral += weight * np.exp(-increment / 2) / (squared_radius + increment)
    mass = density_ratio * distance * length * integral / (2 * np.pi)

    is_central = squared_radius < _MAX_OWENS_T_SQUARED_RADIUS
    h = distance[is_central]
    exact_mass = np.sign(h) * ndtr(-np.abs(h)) / 2 - owens_t(h, start[is_central] / h)
    mass[is_central] = exact_mass * density_ratio[is_central] * np.exp(squared_radius[is_central] / 2)
    return np.where(position < 0, -mass, mass)


def _compute_copula_log_density(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    conditional_score = y * np.cosh(z) - x * np.sinh(z)
    return np.log(np.cosh(z)) + (y * y - conditional_score**2) / 2
