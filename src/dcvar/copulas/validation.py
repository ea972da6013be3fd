"""Validation of the numbers that a user passes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dcvar.copulas.probability import (
    Array,
    ExactProbability,
    Probability,
    find_maximum,
    find_minimum,
    from_closed_interval,
)
from dcvar.errors import DataError

CORRELATION_TOLERANCE = 1e-6  # admits a matrix that was computed in single precision
SINGULAR_EIGENVALUE = 1e-12  # a smaller one is within the rounding error of 0


def to_floats(values: Any, name: str) -> Array:
    """An array of floats, or a NumPy float for a single number."""
    try:
        array = np.asarray(values, dtype=float)
        return array if array.ndim else array[()]
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be a number or an array of numbers: {error}") from None


@dataclass(frozen=True)
class Range:
    """An interval. Its infinite ends are open, and `open` opens the finite ones too."""

    low: float
    high: float
    open: bool = False

    def contains_value(self, x: float) -> bool:
        if self.open:
            return self.low < x < self.high
        return self.low <= x <= self.high and abs(x) < np.inf

    def validate_values(self, values: Any, name: str) -> Array:
        """Return `values` as floats, or raise a DataError if one lies outside the interval."""
        x = to_floats(values, name)
        if x.size:
            for extreme in (find_minimum(x), find_maximum(x)):
                if not self.contains_value(extreme):
                    raise DataError(f"{name} must be in {self}, but is {extreme:.10g}")
        return x

    def __str__(self) -> str:
        left = "(" if self.open or self.low == -np.inf else "["
        right = ")" if self.open or self.high == np.inf else "]"
        return f"{left}{self.low:g}, {self.high:g}{right}"


UNIT = Range(0, 1)
NON_NEGATIVE = Range(0, np.inf)


def validate_correlation_matrix(matrix: Array, dimension: int, name: str) -> Array:
    """Return `matrix` without the rounding errors in its symmetry and diagonal, or raise a DataError."""
    if matrix.shape != (dimension, dimension):
        raise DataError(f"{name} must be a correlation matrix of shape {(dimension, dimension)}, not {matrix.shape}")
    Range(-np.inf, np.inf).validate_values(matrix, name)
    upper = np.triu(matrix, 1)
    symmetric = upper + upper.T + np.eye(dimension)
    mismatches = np.argwhere(np.abs(matrix - symmetric) > CORRELATION_TOLERANCE)
    if mismatches.size:
        i, j = mismatches[0]
        raise DataError(
            f"{name} must be symmetric with a unit diagonal, but element [{i}, {j}] is {matrix[i, j]:.10g} "
            f"and not {symmetric[i, j]:.10g}"
        )
    eigenvalue = np.linalg.eigvalsh(symmetric)[0]
    if eigenvalue < SINGULAR_EIGENVALUE:
        raise DataError(f"{name} must be positive definite, but its smallest eigenvalue is {eigenvalue:.3g}")
    return symmetric


def to_probability(p: Array, name: str) -> Probability:
    """Validate the result of `to_floats` as probabilities."""
    if not p.size or (find_minimum(p) > 0 and find_maximum(p) < 1):
        return ExactProbability(p)
    try:
        return from_closed_interval(UNIT.validate_values(p, name))
    except DataError as error:
        raise DataError(f"{error}; `pseudo_observations` puts data on that scale") from None


type Seed = int | np.random.Generator | None


def create_generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise DataError(f"seed must be a non-negative integer or a NumPy Generator, not {seed!r}") from None
