"""The algebra of the VAR's conditional mean, for any number of variables and lags.

Each variable or coefficient is its own array, so that those which do not vary keep axes of length 1. Nested
sequences are indexed as `phi[lag][response][predictor]` and `lags[lag][variable]`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

type ByVariable = Sequence[np.ndarray]
type ByLag = Sequence[ByVariable]
type Coefficients = Sequence[Sequence[ByVariable]]


def compute_locations(intercepts: Any, phi: Coefficients, lags: Any) -> list[np.ndarray]:
    """Return intercept + sum over lags of Phi y for each variable."""
    locations = list(intercepts)
    for matrix, lagged_values in zip(phi, lags, strict=True):
        for response, row in enumerate(matrix):
            for coefficient, value in zip(row, lagged_values, strict=True):
                locations[response] = locations[response] + coefficient * value
    return locations


def compute_intercepts(levels: Any, phi: Coefficients, lagged_levels: Any) -> list[np.ndarray]:
    """Return the intercepts under which the deviations from the levels follow Phi."""
    return compute_locations(levels, phi, [[-level for level in lagged] for lagged in lagged_levels])


def flatten_coefficients(phi: Coefficients) -> list[np.ndarray]:
    """Return the coefficients by lag, then response, then predictor."""
    return [coefficient for matrix in phi for row in matrix for coefficient in row]


def build_companion_matrix(phi: Coefficients) -> np.ndarray:
    """Return (lag * variable, lag * variable, ...): the VAR(1) of the state that stacks the rows, latest first."""
    variable_count, size = len(phi[0]), len(phi) * len(phi[0])
    shape = np.broadcast_shapes(*map(np.shape, flatten_coefficients(phi)))
    companion = np.zeros((size, size, *shape))
    for lag, response, predictor in np.ndindex(len(phi), variable_count, variable_count):
        companion[response, lag * variable_count + predictor] = phi[lag][response][predictor]
    companion[np.arange(variable_count, size), np.arange(size - variable_count)] = 1
    return companion


def compute_spectral_radius(phi: Coefficients) -> np.ndarray:
    """Return the largest modulus among the eigenvalues of the companion matrix; a bivariate VAR(1) has a formula."""
    if (len(phi), len(phi[0])) != (1, 2):
        matrices = np.moveaxis(build_companion_matrix(phi), (0, 1), (-2, -1))
        return np.abs(np.linalg.eigvals(matrices)).max(axis=-1)
    phi11, phi12, phi21, phi22 = flatten_coefficients(phi)
    half_trace = (phi11 + phi22) / 2
    determinant = phi11 * phi22 - phi12 * phi21
    discriminant = half_trace**2 - determinant  # negative where the eigenvalues are a complex pair
    real_radius = np.abs(half_trace) + np.sqrt(np.abs(discriminant))
    return np.where(discriminant < 0, np.sqrt(np.abs(determinant)), real_radius)
