"""A map from R^3 onto the polytope that a hard bound allows, as in stan/include/margins/polytope.stan.

A point is [slope, slope, log gap], where the gap is that to the bound. A face is the row f for which
f @ [slope, slope, 1] is one transition's distance from the bound, up to a term that all transitions share.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcvar.margins.interpolation import Array
from dcvar.parameterization.base import StanData

_FACE_COUNT = 12  # fewer leave edges that the posterior visits, and more only make a gradient more expensive
_TAIL_POWER = 6  # of a distance's lower tail
_MIN_GAIN = 0.03  # the reduction in KL divergence that justifies the more expensive gradient


@dataclass(frozen=True, eq=False)
class PolytopeTransform:
    sharpness: float
    input_map: Array  # (face, 4): from [point, 1] to initial unconstrained values
    basis: Array  # (3, face): orthonormal directions in which the distances, in their units, can move
    center: Array  # (face,): the distances at zero displacement
    unit: Array  # (face,): twice the mean distance, above which the softplus is linear
    output_map: Array  # (2, 4): from [displacement, 1] to the slopes

    def transform_points(self, points: Array) -> tuple[Array, Array]:
        """Return the model's points for the sampler's (3, draw), and the log Jacobian up to a constant."""
        initial = _apply_affine_map(self.input_map, points)
        return self.transform_unconstrained(_solve_unconstrained(initial, self.basis, self.center))

    def transform_unconstrained(self, unconstrained: Array) -> tuple[Array, Array]:
        """Return the same from the faces' unconstrained values (face, draw)."""
        distances, weights = _constrain_distances(unconstrained)
        log_gap, gradient = _compute_log_gap(self.unit[:, None] * distances, self.sharpness)
        slopes = _apply_affine_map(self.output_map, self.basis @ (distances - self.center[:, None]))
        _, log_determinant = np.linalg.slogdet(_build_normal_matrix(self.basis, weights))
        return np.vstack([slopes, log_gap]), np.log(gradient.sum(axis=0)) - log_determinant


def build_polytope_data(polytopes: Sequence[PolytopeTransform | None]) -> StanData:
    """Return the variables of stan/include/data/polytope.stan. A sharpness of 0 disables the transform."""
    disabled = PolytopeTransform(
        sharpness=0,
        input_map=np.zeros((_FACE_COUNT, 4)),
        basis=np.zeros((3, _FACE_COUNT)),
        center=np.zeros(_FACE_COUNT),
        unit=np.zeros(_FACE_COUNT),
        output_map=np.zeros((2, 4)),
    )
    transforms = [polytope or disabled for polytope in polytopes]
    return {
        "face_count": _FACE_COUNT,
        "polytope_sharpness": [transform.sharpness for transform in transforms],
        "polytope_input_map": [transform.input_map for transform in transforms],
        "polytope_basis": [transform.basis for transform in transforms],
        "polytope_basis_products": [_compute_basis_products(transform.basis) for transform in transforms],
        "polytope_center": [transform.center for transform in transforms],
        "polytope_unit": [transform.unit for transform in transforms],
        "polytope_output_map": [transform.output_map for transform in transforms],
    }


def fit_polytope_transform(
    faces: Array, points: Array, weights: Array, sharpness: float
) -> tuple[PolytopeTransform, Array] | None:
    """Return the transform for the faces nearest the weighted points, and the points' preimages under it.

    The result is None unless the preimages are clearly closer to normal than the points. Up to a constant, their KL
    divergence from the best normal distribution is half the log determinant of their covariance plus the mean log
    Jacobian.
    """
    faces = np.unique(faces, axis=0)
    offsets = _apply_affine_map(faces, points[:2])  # the distances, up to a shared term
    mean_log_distance = np.log(offsets - offsets.min(axis=0) + np.exp(points[2])) @ weights
    nearest = np.resize(np.argsort(mean_log_distance), _FACE_COUNT)  # faces repeat if there are too few
    directions = np.column_stack([faces[nearest, :2], np.ones(_FACE_COUNT)])
    if np.linalg.cond(directions) > 1e6:  # their lags are collinear
        return None
    distances = _compute_distances(offsets[nearest], points[2], sharpness)
    unit = 2 * distances @ weights
    distances /= unit[:, None]
    q_factor, r_factor = np.linalg.qr(directions / unit[:, None])
    basis: Array = q_factor.T
    slope_map: Array = np.linalg.inv(r_factor)[:2]
    unconstrained = _unconstrain_distances(distances)

    # The input map inverts the transform's tangent at the mean, so the linear approximation there stays valid.
    unconstrained_center = _solve_unconstrained(unconstrained @ weights[:, None], basis, distances @ weights)
    center, center_weights = _constrain_distances(unconstrained_center)
    log_gap, gradient = _compute_log_gap(unit[:, None] * center, sharpness)
    center_slopes = slope_map @ basis @ (center[:, 0] - faces[nearest, 2] / unit)
    center_point = np.concatenate([center_slopes, log_gap])
    tangent = np.vstack([slope_map, gradient.T * unit @ q_factor])
    input_slope = center_weights * q_factor @ np.linalg.inv(tangent)
    transform = PolytopeTransform(
        sharpness=sharpness,
        input_map=np.column_stack([input_slope, unconstrained_center[:, 0] - input_slope @ center_point]),
        basis=basis,
        center=center[:, 0],
        unit=unit,
        output_map=np.column_stack([slope_map, center_slopes]),
    )

    normal_matrix = _build_normal_matrix(basis, center_weights)[0]
    displacements = np.linalg.solve(normal_matrix, basis @ (unconstrained - unconstrained_center))
    preimages = center_point[:, None] + tangent @ displacements
    _, log_jacobians = transform.transform_unconstrained(unconstrained)
    _, center_log_jacobian = transform.transform_unconstrained(unconstrained_center)
    mean_log_jacobian = log_jacobians @ weights - center_log_jacobian
    gain = _compute_log_volume(points, weights) - _compute_log_volume(preimages, weights) - mean_log_jacobian
    return (transform, preimages) if gain > _MIN_GAIN else None


def _constrain_distances(unconstrained: Array) -> tuple[Array, Array]:
    """Return the distances, and the inverses of their derivatives, capped so that no face dominates numerically."""
    lower_tail = np.arcsinh(np.minimum(unconstrained, 0) / _TAIL_POWER)
    argument = np.maximum(unconstrained, 0) + _TAIL_POWER * lower_tail
    weights = np.cosh(lower_tail) * (1 + np.exp(-argument))
    return np.logaddexp(0, argument), np.minimum(weights, 1e11)


def _unconstrain_distances(distances: Array) -> Array:
    argument = distances + np.log(-np.expm1(-distances))
    return np.maximum(argument, 0) + _TAIL_POWER * np.sinh(np.minimum(argument, 0) / _TAIL_POWER)


def _solve_unconstrained(unconstrained: Array, basis: Array, center: Array) -> Array:
    """Return the values (face, draw) with the same basis @ values whose distances are center + basis.T @ displacement.

    This is Newton's method, damped by log1p.
    """
    for _ in range(50):
        distances, weights = _constrain_distances(unconstrained)
        response = weights * (distances - center[:, None])
        right_side = (basis @ response).T[..., None]
        displacement = np.linalg.solve(_build_normal_matrix(basis, weights), right_side)[..., 0].T
        change = weights * (basis.T @ displacement) - response
        largest_change = np.abs(change).max(axis=0) + 1e-12
        unconstrained = unconstrained + np.log1p(largest_change) / largest_change * change
        if largest_change.max() < 1e-6:
            break
    return unconstrained


def _build_normal_matrix(basis: Array, weights: Array) -> Array:
    """Return (draw, 3, 3): the derivative of basis @ unconstrained in the displacement."""
    return (_compute_basis_products(basis) @ weights).T


def _compute_basis_products(basis: Array) -> Array:
    return basis[:, None] * basis


def _apply_affine_map(matrix: Array, columns: Array) -> Array:
    return matrix[:, :-1] @ columns + matrix[:, -1:]


def _compute_log_volume(points: Array, weights: Array) -> float:
    """Return half the log determinant of the covariance."""
    return np.linalg.slogdet(np.cov(points, aweights=weights))[1] / 2


def _compute_log_gap(distances: Array, sharpness: float) -> tuple[Array, Array]:
    """Return the log of the gap at which exp(sharpness (1 - distance / gap)) sums to 1, and its gradient."""
    rate = sharpness / distances.min(axis=0)
    for _ in range(5):
        summands = np.exp(sharpness - rate * distances)
        total, weighted_total = summands.sum(axis=0), (summands * distances).sum(axis=0)
        rate = rate + np.log(total) * total / weighted_total
    return np.log(sharpness / rate), summands / weighted_total


def _compute_distances(offsets: Array, log_gap: Array, sharpness: float) -> Array:
    """Return the offsets plus the shared term at which they have this log gap."""
    relative, temperature = offsets - offsets.min(axis=0), np.exp(log_gap) / sharpness
    return relative + temperature * (np.logaddexp.reduce(-relative / temperature) + sharpness)
