"""A simulator's correlations, for any number of variables."""

from typing import Any

import numpy as np

from dcvar.errors import DataError
from dcvar.model.copula import CopulaSpec
from dcvar.model.vine import compute_vine_z, select_pairs
from dcvar.simulation.arguments import broadcast_to_table


def resolve_dependence(
    rho: Any, copula: CopulaSpec, transition_count: int, variable_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the copula's parameter (transition, pair) and its z (pair, transition); for two variables, no pairs."""
    if variable_count == 2:
        parameter = broadcast_to_table("rho_trajectory", rho, transition_count, 1)[:, 0]
        return parameter, copula.to_z(parameter)
    if not copula.is_elliptical:
        raise DataError(
            f'the {copula.family} copula joins two variables; with n_variables={variable_count} use "gaussian" or "t"'
        )
    correlations = _read_correlations(rho, transition_count, variable_count)
    rows, columns = np.triu_indices(variable_count, 1)
    matrices = np.ones((transition_count, variable_count, variable_count))
    matrices[:, rows, columns] = matrices[:, columns, rows] = correlations
    if (invalid := np.flatnonzero(np.linalg.eigvalsh(matrices)[:, 0] <= 0)).size:
        raise DataError(
            f"the correlations at transition {invalid[0] + 1} do not form a positive definite matrix; make them weaker"
        )
    return correlations, compute_vine_z(np.moveaxis(matrices, 0, -1), range(variable_count))


def _read_correlations(rho: Any, transition_count: int, variable_count: int) -> np.ndarray:
    """Return (transition, pair), from matrices, from a value for each pair, or from one value for all the pairs."""
    pair_count, shape = variable_count * (variable_count - 1) // 2, np.asarray(rho, object).shape
    if shape[-2:] == (variable_count, variable_count):
        elements = np.asarray(rho, object).reshape(-1, variable_count**2)
        matrices = broadcast_to_table("rho_trajectory", elements, transition_count, variable_count**2)
        matrices = matrices.reshape(-1, variable_count, variable_count)
        if not np.allclose(matrices, matrices.mT) or not np.allclose(matrices.diagonal(axis1=1, axis2=2), 1):
            raise DataError("a correlation matrix must be symmetric, with 1 on its diagonal")
        rho = select_pairs(np.moveaxis(matrices, 0, -1)).T
    elif shape == (transition_count,) and transition_count != pair_count:
        rho = np.tile(rho, (pair_count, 1))
    return broadcast_to_table("rho_trajectory", rho, transition_count, pair_count, (-1, 1))
