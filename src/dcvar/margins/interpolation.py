"""Tables of smooth functions f(point, shape), which Stan and NumPy both read.

f is a short sum of products U_k(point) V_k(shape), and each factor is a polynomial between knots. A value then
costs a search and a few multiplications, and Stan's gradient in the shape is as cheap as the value.

The families build their tables on first use, in a fraction of a second. They space the knots for an error of about
1e-9, and extend them far beyond any value that has posterior mass.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import chebyshev, polynomial

type Array = np.ndarray

COEFFICIENT_COUNT = 8  # of each polynomial
_TOLERANCE = 2e-10  # of the products omitted from the sum, relative to max(1, |f|)
_MAX_CHUNK_POINTS = 2**15  # so that the temporary arrays fit in the cache
_MAX_CHUNK_SHAPES = 1024


@dataclass(frozen=True)
class InterpolationTable:
    """f(point, shape), which is constant beyond the outer knots."""

    point_knots: Array
    shape_knots: Array
    point_factors: Array  # (segment, power, product)
    shape_factors: Array

    @classmethod
    def tabulate(cls, function: Callable[[Array, Array], Array], point_knots: Array, shape_knots: Array) -> Self:
        values = function(_build_nodes(point_knots)[:, None], _build_nodes(shape_knots))
        row_scale = np.maximum(1, np.abs(values).min(axis=1, keepdims=True))
        left, singular_values, right = np.linalg.svd(values / row_scale, full_matrices=False)
        contributions = singular_values * np.abs(left).max(axis=0) * np.abs(right).max(axis=1)
        is_retained = contributions > _TOLERANCE
        return cls(
            point_knots,
            shape_knots,
            _fit_polynomials(point_knots, row_scale * (left * singular_values)[:, is_retained]),
            _fit_polynomials(shape_knots, right[is_retained].T),
        )

    def __call__(self, points: Array, shapes: Array) -> Array:
        """The arguments broadcast. This is fastest when many points share each shape."""
        shapes = np.asarray(shapes, float)
        # A forecast repeats each posterior draw, so a run of equal shapes is evaluated as one.
        starts_run = np.ones(shapes.size, bool)
        starts_run[1:] = shapes.flat[1:] != shapes.flat[:-1]
        points, shape_index = np.broadcast_arrays(points, (np.cumsum(starts_run) - 1).reshape(shapes.shape))
        shapes = shapes.ravel()[starts_run]
        if not points.size:
            return np.empty(points.shape)

        # In this order of the axes, the points of each shape are contiguous.
        axes = np.argsort(np.abs(shape_index.strides), kind="stable")[::-1]
        transposed = points.transpose(axes)
        flat_points, shape_index = transposed.ravel(), shape_index.transpose(axes).ravel()
        values = np.empty(points.size)
        chunk_size = min(_MAX_CHUNK_POINTS, _MAX_CHUNK_SHAPES * points.size // shapes.size)
        for start in range(0, points.size, chunk_size):
            chunk = slice(start, start + chunk_size)
            first, last = shape_index[start], shape_index[chunk][-1]
            chunk_shapes = shapes[first : last + 1]
            values[chunk] = self._evaluate_chunk(flat_points[chunk], chunk_shapes, shape_index[chunk] - first)
        return values.reshape(transposed.shape).transpose(np.argsort(axes)).copy()

    def _evaluate_chunk(self, points: Array, shapes: Array, shape_index: Array) -> Array:
        segment, offset = _find_segments(self.shape_knots, shapes)
        powers = polynomial.polyvander(offset, COEFFICIENT_COUNT - 1)
        weights = np.einsum("sp,spk->sk", powers, self.shape_factors[segment])

        segment, offset = _find_segments(self.point_knots, points)
        start, stop = segment.min(), segment.max() + 1
        flat_index = (segment - start) * len(shapes) + shape_index
        values = np.zeros(len(points))
        for power in reversed(range(COEFFICIENT_COUNT)):
            coefficients = self.point_factors[start:stop, power] @ weights.T  # (segment, shape)
            values *= offset
            values += coefficients.take(flat_index)
        return values


def build_sinh_knots(lower: float, upper: float, step: float, linear_range: float) -> Array:
    """Return knots that are `step` apart near 0, and geometrically spaced beyond `linear_range`."""
    first, last = np.arcsinh(lower / linear_range), np.arcsinh(upper / linear_range)
    segment_count = math.ceil((last - first) * linear_range / step)
    return linear_range * np.sinh(np.linspace(first, last, segment_count + 1))


def tabulate_inverse(
    compute_score: Callable[[Array, Array], Array], shape_knots: Array, lower: float, upper: float
) -> InterpolationTable:
    """Tabulate asinh of the point that has a given normal score, which keeps the error relative in heavy tails."""

    def find_points(scores: Array, shapes: Array) -> Array:
        targets, _ = np.broadcast_arrays(scores, shapes)
        return find_root(lambda x: compute_score(np.sinh(x), shapes), targets, np.arcsinh(lower), np.arcsinh(upper))

    score_knots = build_sinh_knots(-32, 32, step=0.2, linear_range=1.6)
    return InterpolationTable.tabulate(find_points, score_knots, shape_knots)


def find_root(function: Callable[[Array], Array], target: Array, lower: float, upper: float) -> Array:
    """Return where an increasing function equals `target`, by bisection and a final secant step."""
    left, length = np.full(np.shape(target), float(lower)), upper - lower
    while length > 1e-6:
        length /= 2
        left = np.where(function(left + length) < target, left + length, left)
    left_value = function(left)
    return left + length * (target - left_value) / (function(left + length) - left_value)


def _find_segments(knots: Array, values: Array) -> tuple[Array, Array]:
    """Return each value's segment, and its offset from that segment's first knot, after clipping to the knots."""
    values = np.clip(values, knots[0], knots[-1])
    segment = np.searchsorted(knots[1:-1], values)
    return segment, values - knots[segment]


def _build_nodes(knots: Array) -> Array:
    """Return the Chebyshev nodes of every segment."""
    offsets = np.diff(knots)[:, None] * (chebyshev.chebpts1(COEFFICIENT_COUNT) + 1) / 2
    return (knots[:-1, None] + offsets).ravel()


def _fit_polynomials(knots: Array, values: Array) -> Array:
    """Return the coefficients (segment, power, product) of the polynomials through values (node, product)."""
    degree = COEFFICIENT_COUNT - 1
    basis = polynomial.polyvander((chebyshev.chebpts1(COEFFICIENT_COUNT) + 1) / 2, degree)
    unit_coefficients = np.linalg.solve(basis, values.reshape(len(knots) - 1, COEFFICIENT_COUNT, -1))
    return unit_coefficients / polynomial.polyvander(np.diff(knots), degree)[..., None]
