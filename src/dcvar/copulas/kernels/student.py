"""Student's t distribution in both tails, for x = t / sqrt(nu)."""

from functools import cache, cached_property

import numpy as np
from scipy import special

from dcvar.copulas.probability import Array, Concatenated, Logit, Probability, find_maximum, to_arrays

FAR_LOG_TAIL = -200.0  # log probabilities below this are computed from the tail's series
LOG_LARGEST = 690.0  # quantiles stop at e^690, which for nu >= 2 is past 52 standard deviations
NODE_COUNT = 28  # of the interpolant in `Quantile`
POLE = 8.0  # the interpolant is a polynomial in depth / (depth + POLE)
MAX_DEPTH = 30.0  # the exact quantile is used beyond this tail depth
TRANSFORM_CONSTANTS = to_arrays(4.0, 1 + 2 * POLE / MAX_DEPTH, POLE * (2 + 2 * POLE / MAX_DEPTH), POLE)


def _compute_far_log_tail(log_x: Array, nu: Array) -> tuple[Array, Array]:
    """log P(X > x) from the incomplete beta function's series, and minus its slope in log x."""
    log_base = np.logaddexp(0, 2 * log_x)
    series = special.hyp2f1(0.5, 1, nu / 2 + 1, -np.exp(-2 * log_x))
    log_density = (1 - nu) / 2 * log_base - special.betaln(nu / 2, 0.5)
    return log_density - log_x + np.log(series / nu), nu * np.exp(2 * log_x - log_base) / series


def cdf(x: Array, nu: Array) -> Probability:
    log_tail = np.array(np.log(special.stdtr(nu, -np.abs(x) * np.sqrt(nu))))
    is_far = log_tail < FAR_LOG_TAIL
    if is_far.any():
        magnitude, far_nu = (np.broadcast_to(values, is_far.shape)[is_far] for values in (np.abs(x), nu))
        log_tail[is_far] = _compute_far_log_tail(np.log(magnitude), far_nu)[0]
    return Logit(np.copysign(np.log1p(-np.exp(log_tail)) - log_tail, x))


def _compute_exact_quantile(u: Probability, nu: Array) -> Array:
    log_tail = np.minimum(u.log_p, u.log_q)
    magnitude = np.array(-special.stdtrit(nu, np.exp(np.maximum(log_tail, FAR_LOG_TAIL))) / np.sqrt(nu))
    is_far = (log_tail < FAR_LOG_TAIL) | (magnitude > 1e20)
    if is_far.any():
        target, far_nu = (np.broadcast_to(values, is_far.shape)[is_far] for values in (log_tail, nu))
        log_x = np.log(np.expm1(np.minimum(-2 * target / far_nu, 50))) / 2
        for _ in range(8):
            value, slope = _compute_far_log_tail(log_x, far_nu)
            log_x += (value - target) / slope
        magnitude[is_far] = np.exp(np.minimum(log_x, LOG_LARGEST))
    return np.copysign(magnitude, u.logit)


@cache
def _build_interpolation() -> tuple[Array, Array, Array, Array]:
    """The nodes' depths and tail areas, and matrices from values to Chebyshev to power coefficients."""
    chebyshev = np.polynomial.chebyshev
    nodes = chebyshev.chebpts1(NODE_COUNT)
    depth = POLE * (nodes + 1) / (1 + 2 * POLE / MAX_DEPTH - nodes)
    tail = np.exp(-depth) / (2 + 2 * np.sqrt(-np.expm1(-depth)))
    to_powers = [np.pad(chebyshev.cheb2poly(row), (0, NODE_COUNT - 1 - i)) for i, row in enumerate(np.eye(NODE_COUNT))]
    return depth, tail, np.linalg.inv(chebyshev.chebvander(nodes, NODE_COUNT - 1)).T, np.array(to_powers)


class Quantile:
    """The quantile function. It returns x and log(1 + x^2), the log of the density's base.

    SciPy's quantile takes nearly a microsecond a point. But with the tail depth s = -log(4 u (1 - u)),
    log(1 + x^2) / s is so smooth in s / (s + 8) that 28 exact values give it to 14 digits, for any nu >= 1.
    """

    def __init__(self, nu: Array) -> None:
        self.nu = np.asarray(nu)
        self.can_interpolate = np.all(nu >= 1)
        self.is_constant_per_row = self.nu.shape[-1:] in ((), (1,))

    @cached_property
    def coefficients(self) -> Array:
        """Axes (*nu's, power of x^7, power of x)."""
        depth, tail, to_chebyshev, to_powers = _build_interpolation()
        nu = np.array(sorted(set(self.nu.flat)))
        values = np.log1p(special.stdtrit(nu[:, None], tail) ** 2 / nu[:, None]) / depth
        coefficients = values @ to_chebyshev @ to_powers
        return coefficients[nu.searchsorted(self.nu)].reshape(*self.nu.shape[:-1], -1, 7)

    def _evaluate_polynomial(self, x: Array) -> Array:
        """Four polynomials of seven terms, as one matrix product, joined by Horner's rule in x^7."""
        powers = np.empty((7, *x.shape))
        powers[0] = 1
        powers[1] = x
        np.multiply(x, x, out=powers[2])
        np.multiply(powers[1:3], powers[2], out=powers[3:5])
        np.multiply(powers[1:3], powers[4], out=powers[5:])
        parts = self.coefficients @ powers.swapaxes(0, -2)
        x = powers[6] * x
        return ((parts[..., 3, :] * x + parts[..., 2, :]) * x + parts[..., 1, :]) * x + parts[..., 0, :]

    def __call__(self, u: Probability) -> tuple[Array, Array]:
        centered = u.p - u.q
        if not (
            self.can_interpolate
            and self.is_constant_per_row
            and centered.ndim in (1, 2)
            and centered.size >= NODE_COUNT
        ):
            x = _compute_exact_quantile(u, self.nu)
            return x, compute_log1p_square(x)
        four, intercept, slope, pole = TRANSFORM_CONSTANTS
        depth = np.log1p(centered * centered / (four * u.p * u.q))
        log_base = depth * self._evaluate_polynomial(intercept - slope / (depth + pole))
        x = np.copysign(np.sqrt(np.expm1(log_base)), centered)
        if not find_maximum(depth) <= MAX_DEPTH:
            is_beyond_range, logit, nu = np.broadcast_arrays(depth > MAX_DEPTH, u.logit, self.nu)
            x[is_beyond_range] = _compute_exact_quantile(Logit(logit[is_beyond_range]), nu[is_beyond_range])
            log_base[is_beyond_range] = compute_log1p_square(x[is_beyond_range])
        return x, log_base

    def evaluate_pair(self, u: Probability, v: Probability) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        shape = u.p.shape
        if not (shape and shape == v.p.shape and self.is_constant_per_row):
            return self(u), self(v)
        x, log_base = self(Concatenated(u, v))
        n = shape[-1]
        return (x[..., :n], log_base[..., :n]), (x[..., n:], log_base[..., n:])


def compute_copula_log_constant(nu: Array, dimension: Array) -> Array:
    """The gamma functions in the log density of a t copula of `dimension` variables; 0 for one variable or none."""

    def compute_log_gamma_ratio(increment: Array) -> Array:
        """log Gamma(nu / 2 + increment) - log Gamma(nu / 2), in a form that does not cancel for large nu."""
        return special.gammaln(increment) - special.betaln(nu / 2, increment)

    variable_count = np.maximum(dimension, 1)
    return compute_log_gamma_ratio(variable_count / 2) - variable_count * compute_log_gamma_ratio(0.5)


def compute_log1p_square(x: Array) -> Array:
    """log(1 + x^2), without overflow."""
    log_base = np.log1p(x * x)
    if find_maximum(log_base) < 600:
        return log_base
    return np.where(log_base > 600, 2 * np.log(np.abs(x)), log_base)
