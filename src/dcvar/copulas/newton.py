"""Newton's method with box constraints, for many small problems at once.

Derivatives are finite differences on a stencil, which a kernel evaluates in one broadcast call.
"""

import itertools
import math
from collections.abc import Callable
from functools import cache

import numpy as np

from dcvar.copulas.probability import Array
from dcvar.errors import ConvergenceWarning, emit_warning

STEP = 1e-4  # of the finite differences
MAX_RADIUS = 0.5  # of the trust region
MAX_ITERATIONS = 200
MIN_CURVATURE = 1e-7
NOT_CONVERGED = f"a copula's likelihood did not converge in {MAX_ITERATIONS} iterations; try a simpler family"

# Takes points with axes (problem, point, coordinate) and those problems' indices; returns (problem, point).
Objective = Callable[[Array, Array], Array]


@cache
def build_stencil(dimension: int) -> tuple[Array, Array]:
    """The offsets, and the matrix from their values to (value, gradient, flattened Hessian)."""
    axes = np.eye(dimension)
    diagonals = [axes[i] + axes[j] for i, j in itertools.combinations(range(dimension), 2)]
    offsets = np.array([np.zeros(dimension), *axes, *-axes, *diagonals])
    quadratic_terms = np.einsum("mi,mj->mij", offsets, offsets / 2).reshape(-1, dimension**2)
    design = np.column_stack([np.ones(len(offsets)), offsets, quadratic_terms])
    # Each weight is 0, 1/2, 1 or 2; rounding keeps a constant from leaking into the derivatives.
    weights = np.round(np.linalg.pinv(design).T, 9)
    return offsets * STEP, weights / np.repeat([1, STEP, STEP**2], [1, dimension, dimension**2])


def center_stencil(x: Array, low: Array, high: Array) -> Array:
    """The stencil at each x, shifted where necessary to lie within the bounds."""
    center = np.minimum(np.maximum(x, low + STEP), high - STEP)
    return center[..., None, :] + build_stencil(x.shape[-1])[0]


def compute_derivatives(values: Array, dimension: int) -> tuple[Array, Array, Array]:
    """The value, gradient and Hessian, from `values` whose last axis runs over the stencil."""
    terms = (values - values[..., :1]) @ build_stencil(dimension)[1]
    gradient = terms[..., 1 : dimension + 1]
    hessian = terms[..., dimension + 1 :].reshape(*values.shape[:-1], dimension, dimension)
    return values[..., 0], gradient, hessian


def _restrict_matrix(matrix: Array, is_free: Array) -> Array:
    """The matrix with the identity's rows and columns for the coordinates that are not free."""
    if is_free.all():
        return matrix
    return np.where(is_free[..., None] & is_free[..., None, :], matrix, np.eye(is_free.shape[-1]))


def compute_bounded_step(gradient: Array, hessian: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """An ascent step between `low` and `high`, and its predicted gain.

    The Hessian is made negative definite. A coordinate that reaches a bound is fixed there.
    """
    dimension = gradient.shape[-1]
    if dimension == 1:
        curvature = np.abs(hessian[..., 0]) + MIN_CURVATURE
        step = np.clip(gradient / curvature, low, high)
        return step, (step * (gradient - curvature * step / 2))[..., 0]

    is_free = np.where(gradient > 0, high, -low) > 0
    eigenvalues, eigenvectors = np.linalg.eigh(_restrict_matrix(hessian, is_free))
    eigenvalues = np.abs(eigenvalues) + MIN_CURVATURE
    rotated_gradient = np.matvec(eigenvectors.mT, np.where(is_free, gradient, 0))
    step = np.where(is_free, np.matvec(eigenvectors, rotated_gradient / eigenvalues), 0)
    if ((low <= step) & (step <= high)).all():
        return step, (step * gradient).sum(axis=-1) / 2

    # An active-set method: advance to the first bound, fix that coordinate, and solve again.
    curvature = (eigenvectors * eigenvalues[..., None, :]) @ eigenvectors.mT
    step = np.zeros_like(gradient)
    slope = gradient
    for _ in range(dimension):
        free_slope = np.where(is_free, slope, 0)
        direction = np.linalg.solve(_restrict_matrix(curvature, is_free), free_slope[..., None])[..., 0]
        bound = np.where(direction > 0, high, low)
        max_lengths = np.where(direction == 0, np.inf, (bound - step) / direction)
        length = np.minimum(max_lengths.min(axis=-1, keepdims=True), 1)
        is_blocked = max_lengths <= length
        step = np.where(is_blocked, bound, step + length * direction)
        slope = gradient - np.matvec(curvature, step)
        is_free = is_free & ~is_blocked
        if not is_blocked.any():
            break
    return step, (step * (gradient + slope)).sum(axis=-1) / 2


def _differentiate_objective(
    objective: Objective, x: Array, problems: Array, low: Array, high: Array
) -> tuple[Array, Array, Array]:
    """The value, gradient and Hessian at x, extrapolated from the stencil's center where x is on a bound."""
    points = center_stencil(x, low, high)
    value, gradient, hessian = compute_derivatives(objective(points, problems), x.shape[-1])
    shift = x - points[:, 0]
    if shift.any():
        gradient_change = np.matvec(hessian, shift)
        value = value + (shift * (gradient + gradient_change / 2)).sum(axis=1)
        gradient = gradient + gradient_change
    return value, gradient, hessian


def maximize_objective(
    objective: Objective, starts: Array, low: Array, high: Array, tolerance: float
) -> tuple[Array, Array]:
    """A local maximum from each start, and its value. The last step predicts a gain under `tolerance`."""
    problem_count, dimension = starts.shape
    if problem_count == dimension == 1:
        x, value = _maximize_scalar(objective, starts.item(), low.item(), high.item(), tolerance)
        return np.array([[x]]), np.array([value])
    solutions = starts.copy()
    solution_values = np.full(problem_count, -np.inf)

    # The state of the problems that have not converged.
    active = np.arange(problem_count)
    trial = best = starts
    best_value = np.full(problem_count, -np.inf)
    best_gradient = np.zeros((problem_count, dimension))
    best_hessian = np.zeros((problem_count, dimension, dimension))
    radius = np.full((problem_count, 1), MAX_RADIUS)
    for _ in range(MAX_ITERATIONS):
        value, gradient, hessian = _differentiate_objective(objective, trial, active, low, high)
        is_rejected = ~((value > best_value) & np.isfinite(hessian[:, 0, -1]))
        step_length = np.abs(trial - best).max(axis=1, keepdims=True)
        radius = np.minimum(np.maximum(radius, 2 * step_length), MAX_RADIUS)
        if is_rejected.any():  # return to the best point, and shrink the trust region
            trial = np.where(is_rejected[:, None], best, trial)
            radius[is_rejected] = step_length[is_rejected] / 4
            value[is_rejected] = best_value[is_rejected]
            gradient[is_rejected] = best_gradient[is_rejected]
            hessian[is_rejected] = best_hessian[is_rejected]
        best, best_value, best_gradient, best_hessian = trial, value, gradient, hessian

        to_low = low - best
        to_high = high - best
        step, gain = compute_bounded_step(gradient, hessian, np.maximum(to_low, -radius), np.minimum(to_high, radius))
        trial = np.where(step <= to_low, low, np.where(step >= to_high, high, best + step))
        solutions[active] = trial
        solution_values[active] = best_value

        is_active = gain > tolerance
        if not is_active.any():
            break
        if not is_active.all():
            state = active, trial, best, best_value, best_gradient, best_hessian, radius
            active, trial, best, best_value, best_gradient, best_hessian, radius = (array[is_active] for array in state)
    else:
        emit_warning(NOT_CONVERGED, ConvergenceWarning)
    return solutions, solution_values


def _maximize_scalar(
    objective: Objective, trial: float, low: float, high: float, tolerance: float
) -> tuple[float, float]:
    """The same for one problem in one coordinate, where arrays would cost more than the likelihood."""
    offsets = build_stencil(1)[0][None]
    problems = np.zeros(1, int)
    best = trial
    best_value = -math.inf
    slope = 0.0
    curvature = 1.0
    radius = MAX_RADIUS
    for _ in range(MAX_ITERATIONS):
        center = min(max(trial, low + STEP), high - STEP)
        middle, right, left = objective(center + offsets, problems)[0].tolist()
        gradient = (right - left) / (2 * STEP)
        hessian = (right + left - 2 * middle) / STEP**2
        shift = trial - center
        value = middle + shift * (gradient + hessian * shift / 2)
        if best_value < value < math.inf:
            radius = min(max(radius, 2 * abs(trial - best)), MAX_RADIUS)
            best = trial
            best_value = value
            slope = gradient + hessian * shift
            curvature = abs(hessian) + MIN_CURVATURE
        else:
            radius = abs(trial - best) / 4
        trial = min(max(best + slope / curvature, low, best - radius), high, best + radius)
        step = trial - best
        if step * (slope - curvature * step / 2) <= tolerance:
            return trial, best_value
    emit_warning(NOT_CONVERGED, ConvergenceWarning)
    return best, best_value
