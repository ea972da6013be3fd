"""The least-squares estimate of a VAR with normal innovations, and its Fisher information, in closed form."""

import numpy as np

from dcvar.data.transitions import TransitionData
from dcvar.inference.optimize import DIFFERENCE_STEP
from dcvar.model.vine import build_correlation, compute_vine_z
from dcvar.parameterization.initial_estimates import VarEstimate
from dcvar.parameterization.state_space.coordinates import Coordinates

_MIN_VARIANCE = 1e-6  # keeps the information about a lag that hardly varies positive


def build_least_squares_point(coordinates: Coordinates, estimate: VarEstimate) -> np.ndarray:
    """Return the coordinates of `estimate`. The shapes and the spacings have their starting values."""
    residuals = estimate.residuals
    point = coordinates.build_start(estimate.level[:, 0], residuals)
    point[coordinates.log_scales] = np.log(estimate.sd) + coordinates.scale_offsets
    point[coordinates.coefficients] = estimate.phi_by_lag.ravel()
    point[coordinates.z] = compute_vine_z(estimate.covariance, coordinates.spec.vine_order)
    point[coordinates.mean_effects] = estimate.level[:, 1:].ravel()
    return point


def compute_normal_information(coordinates: Coordinates, transitions: TransitionData, point: np.ndarray) -> np.ndarray:
    """Return the information (coordinate, coordinate) of one complete row with known lags, at `point`.

    It has no bearing on the shapes and the spacings, for which it is the identity.
    """
    variable_count, lag_count = coordinates.spec.variable_count, coordinates.spec.lag_count
    positions, information = np.arange(coordinates.size), np.eye(coordinates.size)

    # The scales and z: half the trace of the product of two derivatives of the covariance, each times its inverse.
    block = np.r_[positions[coordinates.log_scales], positions[coordinates.z]]
    points = point[block, None] + DIFFERENCE_STEP * np.eye(len(block), len(block) + 1, 1)
    sds = np.exp(points[:variable_count] - coordinates.scale_offsets[:, None])
    covariances = sds[:, None] * sds * build_correlation(points[variable_count:], coordinates.spec.vine_order)
    precision = np.linalg.inv(covariances[..., 0])
    slopes = np.tensordot(precision, covariances[..., 1:] - covariances[..., :1], 1) / DIFFERENCE_STEP
    information[np.ix_(block, block)] = np.einsum("ija,jib->ab", slopes, slopes) / 2

    # The coefficients, by lag, response and predictor
    lags = transitions.flat_lags - transitions.flat_lags.mean(axis=0)
    lag_covariance = lags.T @ lags / transitions.count + _MIN_VARIANCE * np.eye(lags.shape[1])
    by_lag = lag_covariance.reshape(lag_count, variable_count, lag_count, variable_count)
    block = positions[coordinates.coefficients]
    products = np.einsum("ik,pjql->pijqkl", precision, by_lag)
    information[np.ix_(block, block)] = products.reshape(len(block), len(block))

    # A mean or a covariate's effect moves an innovation through the row's level and through those of its lags.
    covariate_count = transitions.covariates.shape[1]
    lagged = transitions.lagged_covariates.reshape(transitions.count, lag_count, covariate_count)
    regressors = np.insert(np.concatenate([transitions.covariates[:, None], lagged], axis=1), 0, 1, axis=2)
    weights = np.concatenate(
        [[np.eye(variable_count)], -point[coordinates.coefficients].reshape(coordinates.phi_shape)]
    )
    moments = np.einsum("tpa,tqb->paqb", regressors, regressors) / transitions.count
    products = np.einsum("pij,ik,qkl,paqb->jalb", weights, precision, weights, moments, optimize=True)
    effects = positions[coordinates.mean_effects].reshape(variable_count, covariate_count)
    block = np.column_stack([positions[coordinates.means], effects]).ravel()
    information[np.ix_(block, block)] = products.reshape(len(block), len(block))
    return information
