"""Initial estimates. They centre and scale the sampler's coordinates, and never change the posterior."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dcvar.data import TimeSeriesData
from dcvar.data.transitions import TransitionData
from dcvar.model.measurement import fit_response_level
from dcvar.model.priors import Priors, compute_coefficient_prior_sds


@dataclass(frozen=True, eq=False)
class VarEstimate:
    phi: np.ndarray  # (response, lag * predictor)
    phi_covariance: np.ndarray  # of phi, flattened by rows
    level: np.ndarray  # (variable, 1 + covariate): the mean, then the effect of each mean covariate
    covariance: np.ndarray  # (variable, variable), of the innovations
    residuals: np.ndarray  # (transition, variable), NaN where the outcome is missing

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.diag(self.covariance))

    @property
    def correlation(self) -> np.ndarray:
        return self.covariance / np.outer(self.sd, self.sd)

    @property
    def rho(self) -> float:
        """The correlation of the first two variables."""
        return float(self.correlation[0, 1])

    @property
    def phi_by_lag(self) -> np.ndarray:
        """(lag, response, predictor)."""
        variable_count, column_count = self.phi.shape
        return self.phi.reshape(variable_count, column_count // variable_count, variable_count).swapaxes(0, 1)


class InitialEstimates:
    """The estimates for one series. The automatic choices and every run of the sampler share them."""

    def __init__(self, series: TimeSeriesData, priors: Priors) -> None:
        self.series, self.priors = series, priors
        self.transitions = TransitionData(series)
        self._cache: dict[Hashable, Any] = {}

    @cached_property
    def least_squares(self) -> VarEstimate:
        return _fit_least_squares(self.transitions, self.priors)

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]


def _fit_least_squares(transitions: TransitionData, priors: Priors) -> VarEstimate:
    rows, variable_count = transitions.complete, transitions.outcomes.shape[1]
    variables, exogenous = (
        np.column_stack([transitions.outcomes, transitions.flat_lags]),
        transitions.exogenous,
    )
    centered = variables - exogenous @ np.linalg.lstsq(exogenous[rows], variables[rows])[0]
    all_outcomes, all_lags = np.hsplit(centered, [variable_count])
    outcomes, lags = all_outcomes[rows], all_lags[rows]
    residuals = all_outcomes - all_lags @ np.linalg.lstsq(lags, outcomes)[0]

    # A few rows can be fitted exactly, so their covariance is shrunk towards the variables' variances.
    prior_count = max(2 * transitions.series.min_transition_count - len(rows), 0) / 5 + 1e-9
    prior_squares = prior_count * np.diag(np.nanvar(transitions.series.y, axis=0))
    covariance = (residuals[rows].T @ residuals[rows] + prior_squares) / (len(rows) + prior_count)

    precision = np.linalg.inv(covariance)
    phi_precision = np.kron(precision, lags.T @ lags)
    prior_sds = compute_coefficient_prior_sds(priors, variable_count, transitions.series.lag_count)
    phi_covariance = np.linalg.inv(phi_precision + np.diag(1 / prior_sds.swapaxes(0, 1).ravel() ** 2))
    phi = (phi_covariance @ (precision @ outcomes.T @ lags).ravel()).reshape(variable_count, lags.shape[1])
    return VarEstimate(phi, phi_covariance, fit_response_level(transitions), covariance, residuals)
