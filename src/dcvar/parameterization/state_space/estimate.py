"""A Laplace approximation of one series under constant parameters, which centers and scales the sampler's coordinates.

Least squares serves where most rows are continuous, complete and adjacent, and elsewhere only starts a search. With
most responses at the floor, the latent scale is several times the observed one; and on a fine grid hardly any rows
are adjacent.
"""

import numpy as np
from scipy.special import ndtri

from dcvar.chunking import split_into_chunks
from dcvar.inference.lag_filter import predict_rows
from dcvar.inference.optimize import find_posterior_mode, refine_covariance_factor
from dcvar.margins import Margin
from dcvar.model.chains import get_row_links
from dcvar.model.conditional import build_emission
from dcvar.model.emission import Emission
from dcvar.model.posterior import ModelDraws
from dcvar.model.spec import DependenceSpec, MarginsSpec, MeanSpec, MeasurementSpec, ModelSpec
from dcvar.parameterization.initial_estimates import InitialEstimates
from dcvar.parameterization.state_space.coordinates import Coordinates
from dcvar.parameterization.state_space.nodes import require_feasible_filter
from dcvar.parameterization.state_space.normal_model import build_least_squares_point, compute_normal_information

_REGULARIZING_SD = 2.0  # of a prior about the start, since the data may leave a shape or a scale undetermined
_MAX_REFINED_SIZE = 24  # correcting the curvature costs the square of the number of coordinates
_MAX_ROWS = 4000  # a longer series is thinned
_MIN_LEAST_SQUARES_SHARE = 0.5  # of the rows, which must be complete and have known lags
_ROWS_PER_COORDINATE = 3  # at which the gradients' outer product and the normal model have the same weight
_MAX_FILTER_ELEMENTS = 2**22  # of the steps' matrices, over the rows and the points of one evaluation


class ConstantEstimate:
    """The `mode`, a `factor` of the covariance (coordinate, free coordinate), and each row's `information`."""

    def __init__(self, spec: ModelSpec, estimates: InitialEstimates) -> None:
        series = estimates.series
        self.coordinates = coordinates = Coordinates(spec, series)
        transitions = np.flatnonzero(series.in_likelihood)
        self._transitions = transitions[:: -(-len(transitions) // _MAX_ROWS)]
        means, is_free = np.nanmean(series.y, axis=0), coordinates.is_free
        self._start, self._is_searched = coordinates.build_start(means, series.y - means), is_free
        if spec.is_bivariate_var1:
            self.mode, factor = self._search_all_coordinates()
        else:
            self.mode, factor = self._correct_least_squares(estimates)

        self.factor = np.zeros((coordinates.size, len(factor)))
        self.factor[is_free] = factor * np.sqrt(len(self._transitions) / len(transitions))
        self.information = np.zeros(coordinates.size)
        self.information[is_free] = (np.linalg.inv(factor) ** 2).sum(axis=0) / len(self._transitions)

    def predict_rows(self, points: np.ndarray, transitions: np.ndarray) -> Emission:
        """`points` is (coordinate, point)."""
        coordinates = self.coordinates
        model = ModelDraws(coordinates.spec, coordinates.series, coordinates.build_posterior(points))
        return predict_rows(model, transitions, build_emission(model, transitions))

    def _search_all_coordinates(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mode, and a factor of the free coordinates' covariance."""
        mode, covariance = self._find_mode()
        factor = np.linalg.cholesky(covariance)
        if len(factor) <= _MAX_REFINED_SIZE:
            factor = refine_covariance_factor(self._compute_log_posterior, mode[self._is_searched], covariance)
        return mode, factor

    def _correct_least_squares(self, estimates: InitialEstimates) -> tuple[np.ndarray, np.ndarray]:
        """The same for a model of many coordinates, of which only those that least squares misses are searched."""
        coordinates, row_count = self.coordinates, len(self._transitions)
        spec, series = coordinates.spec, coordinates.series
        require_feasible_filter(spec, series)
        links = get_row_links(series, spec.measurement)
        if links.typical_step_count == 1:
            self._start = build_least_squares_point(coordinates, estimates.least_squares) * coordinates.is_free
        is_complete = (links.has_exact_lag & links.is_exact.all(axis=1))[self._transitions + 1]
        if spec.measurement.is_continuous and is_complete.mean() >= _MIN_LEAST_SQUARES_SHARE:
            self._is_searched = np.zeros(coordinates.size, bool)
            self._is_searched[coordinates.log_scales] = [margin.name != "normal" for margin in spec.margins.by_state[0]]
            self._is_searched[coordinates.shapes] = coordinates.is_free[coordinates.shapes]

        is_searched = self._is_searched
        mode, covariance = self._find_mode() if is_searched.any() else (self._start, np.empty((0, 0)))
        precision = row_count * compute_normal_information(coordinates, estimates.transitions, mode)
        precision += np.diag(coordinates.prior_precision)
        block = np.ix_(is_searched, is_searched)
        searched_precision = _shrink_precision(np.linalg.inv(covariance), precision[block], row_count)
        precision[is_searched] = precision[:, is_searched] = 0
        precision[block] = searched_precision
        free_covariance = np.linalg.inv(precision[np.ix_(coordinates.is_free, coordinates.is_free)])
        return mode, np.linalg.cholesky(free_covariance)

    def _find_mode(self) -> tuple[np.ndarray, np.ndarray]:
        """Return all coordinates at the mode, and the covariance of the searched ones."""
        start = self._start[self._is_searched]
        mode, covariance = find_posterior_mode(self._compute_log_likelihood, self._split_log_prior, start)
        return self._expand_points(mode[:, None])[:, 0], covariance

    def _expand_points(self, searched_points: np.ndarray) -> np.ndarray:
        points = np.repeat(self._start[:, None], searched_points.shape[1], axis=1)
        points[self._is_searched] = searched_points
        return points

    def _compute_log_likelihood(self, searched_points: np.ndarray) -> np.ndarray:
        points, spec = self._expand_points(searched_points), self.coordinates.spec
        state_size = spec.variable_count * max(spec.lag_count, 1)
        batch_size = max(_MAX_FILTER_ELEMENTS // (len(self._transitions) * state_size**2), 1)
        log_likelihood = np.empty((len(self._transitions), points.shape[1]))
        for first in range(0, points.shape[1], batch_size):
            batch = slice(first, first + batch_size)
            for chunk in split_into_chunks(len(self._transitions), points[:, batch].shape[1]):
                emission = self.predict_rows(points[:, batch], self._transitions[chunk])
                log_likelihood[chunk, batch] = emission.compute_log_density()[0]
        return log_likelihood

    def _split_log_prior(self, searched_points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coordinates, points = self.coordinates, self._expand_points(searched_points)
        residuals = np.sqrt(coordinates.prior_precision)[:, None] * (points - coordinates.prior_mean[:, None])
        remainder = coordinates.compute_log_prior(points) + (residuals**2).sum(axis=0) / 2
        regularized = (points - self._start[:, None])[coordinates.prior_precision == 0] / _REGULARIZING_SD
        return np.vstack([residuals, regularized]), remainder

    def _compute_log_posterior(self, searched_points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            residuals, remainder = self._split_log_prior(searched_points)
            return (
                self._compute_log_likelihood(searched_points).sum(axis=0) - (residuals**2).sum(axis=0) / 2 + remainder
            )


def _shrink_precision(outer_product: np.ndarray, normal_precision: np.ndarray, row_count: int) -> np.ndarray:
    """With few rows for each coordinate only the outer product's diagonal is accurate, so the rest is shrunk."""
    ratios = np.sqrt(np.diag(outer_product) / np.diag(normal_precision))
    weight = row_count / (row_count + _ROWS_PER_COORDINATE * len(ratios))
    return weight * outer_product + (1 - weight) * normal_precision * np.outer(ratios, ratios)


def get_constant_estimate(
    estimates: InitialEstimates,
    measurement: MeasurementSpec,
    margins: MarginsSpec,
    *,
    has_intercept: bool = True,
    vine_order: tuple[int, ...] = (),
) -> ConstantEstimate:
    """The copula is Gaussian, and every state has the first state's margins."""
    spec = ModelSpec(
        mean=MeanSpec(lag_count=estimates.series.lag_count, has_intercept=has_intercept),
        margins=MarginsSpec(by_state=margins.by_state[:1]),
        dependence=DependenceSpec(vine_order=vine_order),
        measurement=measurement,
        priors=estimates.priors,
    )
    key = measurement, spec.margins, has_intercept, spec.vine_order
    return estimates.get_or_compute(key, lambda: ConstantEstimate(spec, estimates))


def estimate_latent_residuals(estimates: InitialEstimates, measurement: MeasurementSpec) -> np.ndarray:
    """Return innovations (transition, variable), NaN where missing, drawn within the responses' intervals.

    Least-squares residuals would vary in size with the distance from the scale's limits.
    """
    if measurement.is_continuous:
        return estimates.least_squares.residuals
    margins = MarginsSpec(by_state=((Margin("normal"),) * len(measurement.scales),))
    estimate = get_constant_estimate(estimates, measurement, margins)
    emission = estimate.predict_rows(estimate.mode[:, None], estimates.transitions.index)
    uniforms = np.column_stack([uniform[0, :, 0] for uniform in emission.compute_pit(np.random.default_rng(0))])
    return ndtri(np.clip(uniforms, 1e-15, 1 - 1e-15))
