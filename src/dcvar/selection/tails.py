"""Tests for heavy tails, skewness and tail dependence, which decide `margins="auto"` and `copula="auto"`."""

import math
from collections.abc import Collection
from itertools import combinations

import numpy as np

from dcvar import copulas
from dcvar.copulas.probability import ExactProbability
from dcvar.inference.optimize import find_posterior_mode
from dcvar.margins import FAMILIES, Margin

_MIN_RESIDUAL_COUNT = 20

# A family must raise the log likelihood by a fixed amount, which limits false positives to about 1% of Gaussian
# series, and by an amount for each residual, so that a long series keeps normal margins that are nearly right.
_MIN_GAIN = 4.0
_MIN_GAIN_PER_RESIDUAL = {"student_t": 0.004, "skew_normal": 0.02}  # about nu = 15, and a skewness of 0.5
# A slant of 5. Beyond it the short tail is nearly a hard bound: chains diverge, and a later row is nearly impossible.
_MAX_ATANH_DELTA = 2.3
# A variable beyond that gets a gamma margin with a soft barrier. Below this shape its density has a sharp peak.
_MIN_GAMMA_SHAPE = 0.7
GAMMA_BARRIER = 8.0  # per SD of the innovations
_INITIAL_SHAPE = 1.0  # unconstrained
_SHAPE_PRIOR_SD = 3.0  # keeps the unconstrained shape finite

# Only heavy-tailed series are tested for tail dependence, and a t copula that is not needed costs little accuracy.
_MIN_COPULA_GAIN = 1.0
_COPULA_DEGREES_OF_FREEDOM = (4.0, 8.0, 16.0)
_BLOCK_LENGTH = 50
_RHO_GRID = np.tanh(np.linspace(-3, 3, 61))


def select_margin_family(residuals: np.ndarray, candidates: Collection[str], variable_count: int = 2) -> str:
    """Return "normal" or one of the `candidates`, "student_t", "skew_normal" and "gamma", for finite residuals."""
    if not candidates or len(residuals) < _MIN_RESIDUAL_COUNT or not residuals.std():
        return "normal"
    standardized = (residuals - residuals.mean()) / residuals.std()
    if np.mean(standardized**3) < 0:
        standardized = -standardized
    t_gain, _ = _fit_margin(Margin("student_t"), standardized)
    skew_gain, atanh_delta = _fit_margin(Margin("skew_normal"), standardized)
    min_gain = _MIN_GAIN + math.log(variable_count / 2)  # keeps the rate of false positives among all variables
    min_gains = {name: min_gain + gain * len(residuals) for name, gain in _MIN_GAIN_PER_RESIDUAL.items()}
    is_skewed = "skew_normal" in candidates and skew_gain > min_gains["skew_normal"]
    # In a close comparison the t margin is the safer one, since it tolerates a later outlier on either side.
    if is_skewed and skew_gain > t_gain + _MIN_GAIN and abs(atanh_delta) < _MAX_ATANH_DELTA:
        return "skew_normal"
    if is_skewed and "gamma" in candidates:
        gamma_gain, log_shape = _fit_margin(Margin("gamma", barrier=GAMMA_BARRIER), standardized)
        if gamma_gain > t_gain + _MIN_GAIN and log_shape > np.log(_MIN_GAMMA_SHAPE):
            return "gamma"
    if "student_t" in candidates and (is_skewed or t_gain > min_gains["student_t"]):
        return "student_t"
    return "normal"


def _fit_margin(margin: Margin, standardized: np.ndarray) -> tuple[float, float]:
    """Return the maximum log likelihood less the normal one, and the unconstrained shape at that maximum.

    `standardized` has mean 0 and SD 1.
    """

    def compute_log_likelihood(points: np.ndarray) -> np.ndarray:
        location, unconstrained_scale, unconstrained_shape = points
        scale, shape, _ = margin.family.constrain(unconstrained_scale, unconstrained_shape, 1.0)
        return margin.log_density(standardized[:, None] - location, scale, shape)

    def compute_log_prior(points: np.ndarray) -> tuple[np.ndarray, float]:
        return points[2:] / _SHAPE_PRIOR_SD, 0.0

    start = np.array([0, margin.family.initial_values[0], _INITIAL_SHAPE])
    mode, _ = find_posterior_mode(compute_log_likelihood, compute_log_prior, start)
    normal_log_likelihood = FAMILIES["normal"].log_density(standardized, np.ones(1))
    return float(compute_log_likelihood(mode[:, None]).sum() - normal_log_likelihood.sum()), float(mode[2])


def has_tail_dependence(residuals: np.ndarray) -> bool:
    """Whether a t copula fits the average pair of `residuals` (transition, variable) better than a Gaussian one."""
    pairs = (residuals[:, pair] for pair in combinations(range(residuals.shape[1]), 2))
    gains = [_compute_t_copula_gain(pair[np.isfinite(pair).all(axis=1)]) for pair in pairs]
    return bool(np.mean(gains) > _MIN_COPULA_GAIN)


def _compute_t_copula_gain(residuals: np.ndarray) -> float:
    """Return the t copula's log likelihood less the Gaussian one's, for the ranks of `residuals` (transition, 2).

    Each block of rows has its own correlation under both, because a mixture of correlations resembles a t copula.
    """
    row_count = len(residuals)
    if row_count < _MIN_RESIDUAL_COUNT:
        return 0.0
    ranks = residuals.argsort(axis=0).argsort(axis=0)
    uniforms = [ExactProbability((column + 1) / (row_count + 1)) for column in ranks.T]
    block_count = max(row_count // _BLOCK_LENGTH, 1)
    block_starts = np.arange(block_count) * row_count // block_count

    def compute_profile_likelihood(name: str, **constants: float) -> float:
        parameters = {"rho": _RHO_GRID[:, None]} | {key: np.array(value) for key, value in constants.items()}
        log_density = copulas.family(name).build_kernel(parameters).logpdf(*uniforms)
        return float(np.add.reduceat(log_density, block_starts, axis=1).max(axis=0).sum())

    t_likelihood = max(compute_profile_likelihood("t", nu=nu) for nu in _COPULA_DEGREES_OF_FREEDOM)
    return t_likelihood - compute_profile_likelihood("gaussian")
