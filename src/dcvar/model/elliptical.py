"""The Gaussian and the t copula of any number of variables, on normal scores, with a C-vine's correlations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from dcvar.copulas.kernels import student
from dcvar.copulas.probability import Score
from dcvar.model.copula import MAX_SCORE
from dcvar.model.vine import build_correlation, compute_vine_z, correlate_scores, decorrelate_scores


@dataclass(frozen=True, eq=False)
class EllipticalCopula:
    """Every variable's array broadcasts to (state, transition, draw)."""

    pair_z: np.ndarray  # (pair, state, transition, draw)
    order: Sequence[int]  # the variable at each vine position
    nu: np.ndarray | None  # (draw,); None for the Gaussian copula

    def compute_log_density(self, scores: Sequence[np.ndarray], is_observed: Sequence[np.ndarray]) -> np.ndarray:
        """Return the log density of the copula of the observed variables; each mask is (1, transition, 1)."""
        scores = [np.where(mask, score, 0) for score, mask in zip(scores, is_observed, strict=True)]
        observed_count = np.sum(is_observed, axis=0)
        pair_z = self._marginalize_missing(np.array(is_observed))
        log_normalizer = np.where(observed_count > 0, np.log(np.cosh(pair_z)).sum(axis=0), 0)  # -log(det) / 2
        if self.nu is None:
            residuals = decorrelate_scores(scores, pair_z, self.order)
            return log_normalizer + (_sum_squares(scores) - _sum_squares(residuals)) / 2

        quantiles = compute_t_quantiles(scores, self.nu)
        quadratic_form = _sum_squares(decorrelate_scores(quantiles, pair_z, self.order))
        half_nu, joint_power = self.nu / 2, (self.nu + observed_count) / 2
        joint = gammaln(joint_power) - gammaln(half_nu) - joint_power * np.log1p(quadratic_form)
        margin_constant = gammaln(half_nu + 0.5) - gammaln(half_nu)
        margin_kernel = (half_nu + 0.5) * sum(np.log1p(quantile**2) for quantile in quantiles)
        return log_normalizer + joint - observed_count * margin_constant + margin_kernel

    def draw_scores(self, rng: np.random.Generator, size: tuple[int, ...]) -> list[np.ndarray]:
        """Draw for every state from the same random numbers, of shape `size` = (transition, draw)."""
        normals = list(rng.standard_normal((len(self.order), 1, *size)))
        scores = correlate_scores(normals, self.pair_z, self.order)
        if self.nu is None:
            return scores
        divisor = np.sqrt(rng.chisquare(self.nu, size))
        return [student.cdf(score / divisor, self.nu).score for score in scores]

    def draw_missing_scores(
        self, known: Mapping[int, np.ndarray], rng: np.random.Generator, size: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Return every variable's score, given the `known` scores by variable."""
        order = [*known, *(variable for variable in self.order if variable not in known)]
        pair_z = compute_vine_z(build_correlation(self.pair_z, self.order), order)
        values = [known.get(variable, np.zeros((1, 1, 1))) for variable in range(len(order))]
        normals = rng.standard_normal((len(order) - len(known), 1, *size))
        if self.nu is None:
            residuals = decorrelate_scores(values, pair_z, order)[: len(known)]
            return correlate_scores([*residuals, *normals], pair_z, order)
        residuals = decorrelate_scores(compute_t_quantiles(values, self.nu), pair_z, order)[: len(known)]
        scale = np.sqrt((1 + _sum_squares(residuals)) / rng.chisquare(self.nu + len(known), size))
        quantiles = correlate_scores([*residuals, *(scale * normal for normal in normals)], pair_z, order)
        return [student.cdf(quantile, self.nu).score for quantile in quantiles]

    def _marginalize_missing(self, is_observed: np.ndarray) -> np.ndarray:
        """Return the z under which each missing variable of a partial row is uncorrelated with all the others."""
        is_empty = ~is_observed.any(axis=0)
        if (is_observed | is_empty).all():
            return self.pair_z
        is_diagonal = np.eye(len(self.order), dtype=bool)[:, :, None, None, None]
        is_kept = is_diagonal | (is_observed[:, None] & is_observed)
        return compute_vine_z(np.where(is_kept, build_correlation(self.pair_z, self.order), 0), self.order)


def compute_t_quantiles(scores: Sequence[np.ndarray], nu: np.ndarray) -> list[np.ndarray]:
    """Return the t quantiles over sqrt(nu). `Quantile` interpolates only if the draws are the first of two axes."""
    quantile, quantiles = student.Quantile(nu[:, None]), []
    for score in scores:
        clipped = np.clip(score, -MAX_SCORE, MAX_SCORE) + np.zeros_like(nu)
        by_draw = clipped.reshape(-1, clipped.shape[-1]).T
        quantiles.append(quantile(Score(by_draw))[0].T.reshape(clipped.shape))
    return quantiles


def _sum_squares(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return sum((array**2 for array in arrays), np.zeros(()))
