"""The pseudo-likelihood of a Gaussian or t copula of three or more variables, with analytic derivatives in rho.

For a row with quantiles x and weight w, let P = rho^-1 and y = sqrt(w) P x. The derivative of its log density
in the correlation of variables i and j is y_i y_j - P_ij.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from dcvar.copulas.definitions import DEGREES_OF_FREEDOM
from dcvar.copulas.kernels.multivariate import MultivariateElliptical
from dcvar.copulas.newton import MAX_ITERATIONS, NOT_CONVERGED, STEP, maximize_objective
from dcvar.copulas.probability import Array
from dcvar.copulas.ranks import Ranks
from dcvar.copulas.search import TOLERANCE, Points, Search
from dcvar.copulas.structure import Structure
from dcvar.errors import ConvergenceWarning, DataError, emit_warning

SCORING_TOLERANCE = 1e-12  # in the mean log density; far below STEP^2, since its maximum is differenced in 1 / nu
MAX_SCORING_STEPS = 5 * MAX_ITERATIONS
STEP_LENGTHS = 0.5 ** np.arange(20)
MIN_EIGENVALUE = 1e-7  # of rho; an estimate within a factor of 10 of it counts as singular


class MatrixSearch(Search):
    """The coordinates are the correlations above the diagonal, row by row, and then 1 / nu if nu is free."""

    def __init__(self, family: Structure) -> None:
        super().__init__(family)
        self.pairs = np.triu_indices(family.dimension, 1)
        self.pair_count = len(self.pairs[0])
        self.has_free_nu = "nu" in family.parameters
        self.low = np.append(np.full(self.pair_count, -1.0), self.low[1:])
        self.high = np.append(np.full(self.pair_count, 1.0), self.high[1:])
        self.parameter_count = len(self.low)

    def list_labels(self, names: Sequence[Hashable]) -> tuple[str, ...]:
        correlations = [f"rho[{names[i]},{names[j]}]" for i, j in np.transpose(self.pairs).tolist()]
        return (*correlations, *self.family.parameters[1:])

    def to_estimates(self, x: Array) -> Array:
        estimates = x.copy()
        estimates[..., self.pair_count :] = DEGREES_OF_FREEDOM.coordinate.to_parameter(x[..., self.pair_count :])
        return estimates

    def to_parameters(self, x: Array) -> dict[str, Array]:
        """The parameters at one x."""
        estimates = self.to_estimates(x)
        rho = np.eye(self.family.dimension)
        rho[self.pairs] = rho.T[self.pairs] = estimates[: self.pair_count]
        return dict(zip(self.family.parameters, [rho, *estimates[self.pair_count :]], strict=True))

    def compute_jacobian(self, x: Array) -> Array:
        return np.diag(np.append(np.ones(self.pair_count), -1 / x[self.pair_count :] ** 2))

    def _build_kernel(self, x: Array) -> MultivariateElliptical:
        return cast(MultivariateElliptical, self.family.build_kernel(self.to_parameters(x)))

    def compute_log_densities(self, x: Array, points: Points) -> Array:
        return np.apply_along_axis(lambda node: self._build_kernel(node).logpdf(*points), -1, x)

    def _compute_score_factors(self, x: Array, points: Points) -> tuple[Array, Array]:
        """P, and y with axes (variable, row)."""
        kernel = self._build_kernel(x)
        quantiles, _ = kernel.compute_quantiles(points)
        precision = np.linalg.inv(kernel.rho)
        return precision, precision @ (quantiles * kernel.compute_root_weights(kernel.compute_radius(quantiles)))

    def _build_nu_stencil(self, x: Array) -> Array:
        """x with 1 / nu a step higher, and a step lower."""
        nodes = np.array([x, x])
        nodes[:, -1] += [STEP, -STEP]
        return nodes

    def compute_scores(self, x: Array, points: Points) -> Array:
        precision, y = self._compute_score_factors(x, points)
        i, j = self.pairs
        scores = (y[i] * y[j]).T - precision[i, j]
        if not self.has_free_nu:
            return scores
        forward, backward = self.compute_log_densities(self._build_nu_stencil(x), points)
        return np.column_stack([scores, (forward - backward) / (2 * STEP)])

    def compute_hessian(self, x: Array, points: Points) -> Array:
        precision, y = self._compute_score_factors(x, points)
        i, j = self.pairs
        row_count = y.shape[1]

        def multiply_pairs(a: Array, b: Array) -> Array:
            """a_ik b_jl + a_il b_jk, for the pairs (i, j) and (k, l)."""
            return a[np.ix_(i, i)] * b[np.ix_(j, j)] + a[np.ix_(i, j)] * b[np.ix_(j, i)]

        moments = y @ y.T / row_count
        products = y[i] * y[j]
        block = multiply_pairs(precision, precision - moments) - multiply_pairs(moments, precision)
        block += 2 * self._build_kernel(x).weight_decay * (products @ products.T) / row_count
        if not self.has_free_nu:
            return block
        forward, backward = (self.compute_scores(node, points).mean(axis=0) for node in self._build_nu_stencil(x))
        hessian = np.pad(block, (0, 1))
        hessian[-1] = hessian[:, -1] = (forward - backward) / (2 * STEP)
        return hessian

    def maximize_from(self, starts: Array, points: Points, tolerance: float = TOLERANCE) -> Array:
        """The maximum from the only start. Newton's method searches the profile likelihood of 1 / nu."""
        x = starts[0].copy()

        def update_correlations() -> float:
            rho, value = _maximize_correlations(self._build_kernel(x), points)
            x[: self.pair_count] = rho[self.pairs]
            return value

        def compute_profile(nodes: Array, _: Array) -> Array:
            values = []
            for inverse_nu in nodes.flat:
                x[-1] = inverse_nu
                values.append(update_correlations())
            return np.array([values])

        if self.has_free_nu:
            row_tolerance = tolerance / len(points[0].p)
            maxima, _ = maximize_objective(
                compute_profile, starts[:, -1:], self.low[-1:], self.high[-1:], row_tolerance
            )
            x[-1] = maxima.item()
        update_correlations()
        return x

    def find_maximum(self, ranks: Ranks) -> Array:
        if ranks.n <= self.family.dimension:
            raise DataError(f"too few rows: {self.family} needs more complete rows than variables, not {ranks.n}")
        rho = np.corrcoef([u.score for u in ranks.points])
        _validate_nonsingular(rho, ranks.names)
        (initial_shape,) = self.initial_shapes
        x = self.maximize_from(np.append(rho[self.pairs], initial_shape)[None], ranks.points)
        _validate_nonsingular(self.to_parameters(x)["rho"], ranks.names)
        return x


def _maximize_correlations(kernel: MultivariateElliptical, points: Points) -> tuple[Array, float]:
    """The best rho at the kernel's nu, by Fisher scoring from its rho, and the mean log density there.

    For the weighted second moments S of the quantiles, the step is S - rho - rho diag(m) rho, where the Lagrange
    multipliers m keep the diagonal at 1. So no matrix of pairs by pairs is formed.
    """
    quantiles, margin_term = kernel.compute_quantiles(points)
    radius = kernel.compute_radius(quantiles)
    value = kernel.compute_joint_term(radius).mean()
    for _ in range(MAX_SCORING_STEPS):
        rho = kernel.rho
        weighted = quantiles * kernel.compute_root_weights(radius)
        residual = weighted @ weighted.T / len(radius) - rho
        multipliers = np.linalg.lstsq(rho * rho, np.diag(residual))[0]
        upper_step = np.triu(residual - (rho * multipliers) @ rho, 1)
        step = upper_step + upper_step.T
        whitened_step = kernel.inverse_cholesky @ step @ kernel.inverse_cholesky.T
        slope = np.square(whitened_step).sum() / 2
        if slope < SCORING_TOLERANCE:
            break
        for length in STEP_LENGTHS:
            trial = replace(kernel, rho=rho + length * step)
            if np.linalg.eigvalsh(trial.rho)[0] < MIN_EIGENVALUE:
                continue
            radius = trial.compute_radius(quantiles)
            trial_value = trial.compute_joint_term(radius).mean()
            if trial_value > value + length * slope / 4:  # Armijo's condition
                kernel, value = trial, trial_value
                break
        else:  # the gain is below the rounding error, or rho is at MIN_EIGENVALUE
            break
    else:
        emit_warning(NOT_CONVERGED, ConvergenceWarning)
    return kernel.rho, float(value + margin_term.mean())


def _validate_nonsingular(rho: Array, names: Sequence[Hashable]) -> None:
    eigenvalues, eigenvectors = np.linalg.eigh(rho)
    if eigenvalues[0] < 10 * MIN_EIGENVALUE:
        loadings = np.abs(eigenvectors[:, 0])
        collinear = [name for name, loading in zip(names, loadings, strict=True) if loading > loadings.max() / 10]
        raise DataError(
            f"columns {collinear} are collinear on the copula's scale in all or most rows, so the correlation "
            "matrix is singular; omit one of them from `vars`"
        )
