"""The distribution of a row given the preceding rows, for some transitions, in every state and draw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from dcvar.errors import DataError
from dcvar.measurement.filter import compute_sequential_log_likelihood
from dcvar.measurement.probability import compute_pair_log_likelihood
from dcvar.measurement.responses import Censored, ResponseModel
from dcvar.model.copula import CopulaSpec, clip_z
from dcvar.model.elliptical import EllipticalCopula
from dcvar.model.masked import MaskedDistribution
from dcvar.model.var import ByLag, ByVariable, Coefficients, compute_locations
from dcvar.model.vine import build_correlation


@dataclass(frozen=True, eq=False, kw_only=True)
class Emission:
    """Every array is on the standardised scale and broadcasts to (state, transition, draw)."""

    intercepts: ByVariable
    means: ByVariable = ()  # of the process, without the effects of the mean covariates
    phi: Coefficients  # a model without lags has one lag of zeros
    margins: Sequence[Any]  # each a Margin, a MarginByState or a MaskedDistribution
    scales: ByVariable
    shapes: ByVariable
    copula_spec: CopulaSpec
    z: np.ndarray  # with more than two variables, it has a leading axis of the vine's pairs
    vine_order: Sequence[int] = ()  # by default the order of the variables
    copula_parameters: Mapping[str, np.ndarray]
    levels: ByVariable = ()  # those means plus the effects of the later rows' covariates
    lags: ByLag = ()  # NaN where missing
    outcomes: ByVariable = ()
    # How each latent value is observed. With no floor and no ceiling, as by default, it is observed exactly.
    responses: Sequence[ResponseModel] = ()
    has_observed_lags: bool = False  # a lag is the response and not its latent value, as in fits of format 1
    # The order in which intervals update the filter. With none, a pair of them has the probability of its rectangle.
    update_order: Sequence[int] = ()
    # A mask of the transitions at which the copula is Gaussian, and its z there.
    gaussian_rows: tuple[np.ndarray, np.ndarray] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "responses", self.responses or (Censored(),) * self.variable_count)
        object.__setattr__(self, "vine_order", self.vine_order or tuple(range(self.variable_count)))

    @property
    def variable_count(self) -> int:
        return len(self.margins)

    @property
    def pair_z(self) -> np.ndarray:
        """(pair, state, transition, draw), for any number of variables."""
        return self.z if self.variable_count > 2 else self.z[None]

    @cached_property
    def correlation(self) -> np.ndarray:
        """(variable, variable, state, transition, draw): the matrix of the Gaussian or the t copula."""
        return build_correlation(self.pair_z, self.vine_order)

    @cached_property
    def elliptical_copula(self) -> EllipticalCopula:
        """The copula of any number of variables. Where a covariate is missing, it has z = 0."""
        nu = self.copula_spec.get_degrees_of_freedom(self.copula_parameters)
        return EllipticalCopula(clip_z(self.pair_z), self.vine_order, nu)

    @cached_property
    def copula(self) -> Any:
        """The bivariate copula."""
        if self.variable_count > 2:
            raise DataError(f"this result needs a fit of two variables, and this fit has {self.variable_count}.")
        copula = self.copula_spec.build_copula(self.z, self.copula_parameters)
        if self.gaussian_rows is None:
            return copula
        mask, z = self.gaussian_rows
        return MaskedDistribution(mask, CopulaSpec().build_copula(z, {}), copula)

    @property
    def is_exact(self) -> bool:
        return all(response.is_exact for response in self.responses)

    @cached_property
    def innovations(self) -> list[np.ndarray]:
        return self._subtract_locations(self.outcomes)

    @cached_property
    def score_intervals(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each outcome's lower and upper normal score, which coincide unless the response is an interval."""
        if self.is_exact:
            return [(score, score) for score in self.compute_scores(self.innovations)]
        bounds = [response.get_bounds(y) for response, y in zip(self.responses, self.outcomes, strict=True)]
        lower, upper = (self.compute_scores(self._subtract_locations(end)) for end in zip(*bounds, strict=True))
        return list(zip(lower, upper, strict=True))

    def compute_locations(self, lags: ByLag | None = None) -> list[np.ndarray]:
        """Return what the innovations are added to, after the observed lags or the given ones."""
        return compute_locations(self.intercepts, self.phi, self.lags if lags is None else lags)

    def compute_scores(self, innovations: ByVariable) -> list[np.ndarray]:
        """Return the normal quantile of each margin's CDF."""
        return self._map_margins(lambda margin: margin.to_score, innovations)

    def invert_scores(self, scores: ByVariable) -> list[np.ndarray]:
        """Return the innovations that have these normal scores."""
        return self._map_margins(lambda margin: margin.from_score, scores)

    def compute_innovation_means(self) -> list[np.ndarray]:
        return self._map_margins(lambda margin: margin.mean)

    def compute_innovation_sds(self) -> list[np.ndarray]:
        """For an ordinal or censored variable this is the latent SD."""
        return self._map_margins(lambda margin: margin.sd)

    def compute_response_means(self) -> list[np.ndarray]:
        rows = zip(
            self.responses,
            self.compute_locations(),
            self.compute_innovation_means(),
            self.scales,
            strict=True,
        )
        return [
            location + shift if response.is_exact else response.mean(location, scale)
            for response, location, shift, scale in rows
        ]

    def cdf(self, values: ByVariable) -> list[np.ndarray]:
        """Return the probability of a response of at most `values`."""
        latent = [response.get_upper_bound(value) for response, value in zip(self.responses, values, strict=True)]
        return [ndtr(score) for score in self.compute_scores(self._subtract_locations(latent))]

    def compute_pit(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Return each margin's CDF at the outcome, or a uniform draw from an interval's range of the CDF.

        All states and draws share the uniform, so their average is the randomised PIT of the mixture.
        """
        uniforms = rng.random((len(self.outcomes[0]), len(self.outcomes))).T[:, :, None]
        rows = zip(self.responses, self.score_intervals, uniforms, strict=True)
        return [
            ndtr(lower) if response.is_exact else (1 - uniform) * ndtr(lower) + uniform * ndtr(upper)
            for response, (lower, upper), uniform in rows
        ]

    def compute_log_density(self) -> np.ndarray:
        """Return the log density of the observed outcomes, which is 0 where none is observed.

        A response that is an interval contributes its log probability.
        """
        is_observed = [np.isfinite(innovation[:1, :, :1]) for innovation in self.innovations]
        if not self.is_exact:
            is_point = [
                observed & ~response.is_interval(y)
                for observed, response, y in zip(is_observed, self.responses, self.outcomes, strict=True)
            ]
            if self.update_order or self.variable_count > 2:
                correlation, order = np.nan_to_num(self.correlation), self.update_order or range(self.variable_count)
                joint = compute_sequential_log_likelihood(self.score_intervals, correlation, is_point, order)
                return self._sum_margin_log_densities(is_point) + joint
            masks = [mask.ravel() for mask in is_observed], [mask.ravel() for mask in is_point]
            rectangle = compute_pair_log_likelihood(self.score_intervals, np.nan_to_num(self.z), *masks)
            return self._sum_margin_log_densities(is_point) + rectangle

        margin_part = self._sum_margin_log_densities(is_observed)
        if self.variable_count > 2:
            points = [score for score, _ in self.score_intervals]
            return margin_part + self.elliptical_copula.compute_log_density(points, is_observed)
        is_complete = np.logical_and.reduce(is_observed)
        if not is_complete.any():
            return margin_part + np.zeros_like(self.z[:, :1, :1])
        scores = map(_mask_with_zeros, is_observed, (score for score, _ in self.score_intervals), strict=True)
        copula_part = self.copula_spec.compute_log_density(self.copula, *scores)
        return margin_part + _mask_with_zeros(is_complete & np.isfinite(self.z[:1, :, :1]), copula_part)

    def compute_first_log_density(self) -> np.ndarray:
        """Return the log density of the first variable alone; it is undefined where that is missing."""
        if self.responses[0].is_exact:
            return self.margins[0].log_density(self.innovations[0], self.scales[0], self.shapes[0])
        first, *others = self.outcomes
        return replace(self, outcomes=[first, *(other * np.nan for other in others)]).compute_log_density()

    def to_responses(self, latent_rows: np.ndarray) -> np.ndarray:
        """Return the responses that latent rows (..., variable, draw) produce."""
        if self.is_exact:
            return latent_rows
        columns = [response.to_response(latent_rows[..., d, :]) for d, response in enumerate(self.responses)]
        return np.stack(columns, axis=-2)

    def to_lags(self, latent_rows: np.ndarray) -> np.ndarray:
        """Return what latent rows (..., variable, draw) contribute as the lags of their successors."""
        return self.to_responses(latent_rows) if self.has_observed_lags else latent_rows

    def draw_innovations(self, rng: np.random.Generator, size: tuple[int, ...]) -> list[np.ndarray]:
        """Draw for every state from the same random numbers, of shape `size` = (transition, draw)."""
        if self.variable_count > 2:
            return self.invert_scores(self.elliptical_copula.draw_scores(rng, size))
        first, independent = rng.standard_normal((2, 1, *size))
        return self.invert_scores([first, self.copula.h1_inverse_scores(first, independent)])

    def simulate_rows(self, start: np.ndarray, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return latent rows (transition, variable, draw) after the lags `start` (lag * variable, draw).

        `start` stacks the earlier rows, latest first. `states` (transition, draw) are the hidden states.
        """
        innovations = self.draw_innovations(rng, states.shape)
        shocks = [intercept + e for intercept, e in zip(self.intercepts, innovations, strict=True)]
        rows = np.stack([select_states(shock, states) for shock in shocks], axis=1)
        # (response, lag * predictor, transition, draw)
        phi = [
            [select_states(coefficient, states) for matrix in self.phi for coefficient in matrix[response]]
            for response in range(self.variable_count)
        ]
        previous = list(start)
        for t, row in enumerate(rows):
            for response, coefficients in enumerate(phi):
                for coefficient, value in zip(coefficients, previous, strict=True):
                    row[response] += coefficient[t] * value
            previous = [*self.to_lags(row), *previous[: -self.variable_count]]
        return rows

    def _subtract_locations(self, values: ByVariable) -> list[np.ndarray]:
        return [value - location for value, location in zip(values, self.compute_locations(), strict=True)]

    def _sum_margin_log_densities(self, masks: ByVariable) -> Any:
        innovations = list(map(_mask_with_zeros, masks, self.innovations, strict=True))
        log_densities = self._map_margins(lambda margin: margin.log_density, innovations)
        first, *others = map(_mask_with_zeros, masks, log_densities, strict=True)
        return sum(others, first)

    def _map_margins(
        self, get_method: Callable[[Any], Callable[..., np.ndarray]], *arguments: ByVariable
    ) -> list[np.ndarray]:
        rows = zip(self.margins, *arguments, self.scales, self.shapes, strict=True)
        return [get_method(margin)(*values) for margin, *values in rows]


def select_states(values: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return each realised state's value (transition, draw), from `values` (state, transition, draw)."""
    by_state = np.broadcast_to(values, (len(values), *states.shape))
    return by_state[0] if len(by_state) == 1 else np.take_along_axis(by_state, states[None], axis=0)[0]


def _mask_with_zeros(mask: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values if mask.all() else np.where(mask, values, 0)
