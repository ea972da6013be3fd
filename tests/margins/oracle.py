"""The margins built from scipy.stats and quadrature alone."""

import numpy as np
from scipy import integrate, special, stats

SHAPES = {"normal": np.nan, "exponential": np.nan, "gamma": 2.3, "skew_normal": 0.95, "student_t": 4.5}


def build_distribution(name, scale, shape):
    """That of the innovation, or for a shifted family of its distance from the bound."""
    if name == "skew_normal":
        return stats.skewnorm(shape / np.sqrt(1 - shape**2), -scale * shape * np.sqrt(2 / np.pi), scale)
    if name == "gamma":
        return stats.gamma(shape, scale=scale / np.sqrt(shape))
    if name == "student_t":
        return stats.t(shape, scale=scale)
    return stats.norm(scale=scale) if name == "normal" else stats.expon(scale=scale)


def _compute_tail_score(distribution, x, side):
    """SciPy's tails underflow or lose digits, so integrate the density relative to its value at x."""
    if side < 0 and distribution.support()[0] == 0:
        length, end = x, 1
    else:
        step = 1e-6 * abs(x)
        length, end = step / (distribution.logpdf(x) - distribution.logpdf(x + side * step)), np.inf
    integral = integrate.quad(
        lambda u: np.exp(distribution.logpdf(x + side * length * u) - distribution.logpdf(x)),
        0,
        end,
        epsabs=0,
        epsrel=1e-10,
    )[0]
    return -side * special.ndtri_exp(distribution.logpdf(x) + np.log(length * integral))


def evaluate_margin(margin, innovations, scale, shape):
    """Return the log density and the normal score."""
    distribution, x, log_jacobian = build_distribution(margin.name, scale, shape), np.asarray(innovations, float), 0
    if margin.shifted:
        x = distribution.mean() + margin.direction * x
    if k := margin.barrier:
        x, log_jacobian = np.logaddexp(0, k * x) / k, special.log_expit(k * x)
    score = stats.norm.ppf(distribution.cdf(x))
    for i in np.flatnonzero(np.abs(score) > 4):
        score[i] = _compute_tail_score(distribution, x[i], np.sign(score[i]))
    return distribution.logpdf(x) + log_jacobian, margin.direction * score


def compute_log_prior(name, scale, shape):
    """The density of the reported scale and the shape, up to a constant."""
    lognormal = stats.lognorm(0.5).logpdf
    match name:
        case "normal":
            return stats.expon.logpdf(scale)
        case "exponential":
            return lognormal(scale)
        case "gamma":
            return lognormal(scale * np.sqrt(shape)) + np.log(shape) / 2 + lognormal(shape)
        case "skew_normal":
            return stats.norm.logpdf(scale) + stats.norm.logpdf(shape, 0, 0.5)
    return stats.expon.logpdf(scale) + stats.gamma.logpdf(shape - 2, 2, scale=10)


def compute_copula_log_density(a, b, rho):
    joint = stats.multivariate_normal(cov=[[1, rho], [rho, 1]]).logpdf(np.column_stack([a, b]))
    return joint - stats.norm.logpdf(a) - stats.norm.logpdf(b)
