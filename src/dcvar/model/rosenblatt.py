"""The Gaussian and the t copula as a sequence of conditional distributions, in the order of `vars`.

Under the t copula, with values in units of sqrt(nu), the Cholesky residual k given the k earlier ones is a t variable
with nu + k degrees of freedom, in units of sqrt(nu + k), times the root of 1 plus their sum of squares.
"""

import numpy as np

from dcvar.copulas.kernels import student
from dcvar.model.elliptical import compute_t_quantiles
from dcvar.model.emission import Emission
from dcvar.model.vine import compute_vine_z, decorrelate_scores


def compute_conditional_scores(emission: Emission, scores: list[np.ndarray]) -> list[np.ndarray]:
    """Return the normal score of each variable after the first, given the `scores` of those before it."""
    order, nu = range(emission.variable_count), emission.elliptical_copula.nu
    pair_z = compute_vine_z(emission.correlation, order)
    if nu is None:
        return decorrelate_scores(scores, pair_z, order)[1:]
    residuals = decorrelate_scores(compute_t_quantiles(scores, nu), pair_z, order)
    conditional_scores, squared_scale = [], np.ones(())
    for index in order[1:]:
        squared_scale = squared_scale + residuals[index - 1] ** 2
        conditional_scores.append(student.cdf(residuals[index] / np.sqrt(squared_scale), nu + index).score)
    return conditional_scores


def compute_shocked_scores(emission: Emission, variable: int, shock: np.ndarray, noise: np.ndarray) -> list[np.ndarray]:
    """Return the normal scores of `variable` and the later ones, where all the earlier scores are zero.

    `shock` is the conditional score of `variable`. `noise` is that of each later variable, given those so far.
    """
    nu = emission.elliptical_copula.nu
    cholesky = np.moveaxis(np.linalg.cholesky(np.moveaxis(emission.correlation, (0, 1), (-2, -1))), (-2, -1), (0, 1))
    loadings = cholesky[variable:, variable]
    noise_sds = np.linalg.norm(cholesky[variable + 1 :, variable + 1 :], axis=1)
    if nu is not None:
        (shock,) = compute_t_quantiles([shock], nu + variable)
        noise = compute_t_quantiles([noise[None]], nu + variable + 1)[0] * np.sqrt(1 + shock**2)
    later = [loading * shock + sd * noise for loading, sd in zip(loadings[1:], noise_sds, strict=True)]
    values = [loadings[0] * shock, *later]
    return values if nu is None else [student.cdf(value, nu).score for value in values]
