"""The dependence of each pair of variables, in the order of `vars`, and the labels of those pairs.

Two variables have the copula's own parameter, and tables without labels for their one pair. More variables have
the correlations of the Gaussian or the t copula, and never the coordinates of the vine.
"""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from dcvar.model.emission import Emission
from dcvar.model.spec import ModelSpec
from dcvar.model.vine import build_correlation, compute_partial_correlation, select_pairs

PAIR_COLUMNS = ("variable_1", "variable_2")


def convert_vine_z(spec: ModelSpec, pair_z: np.ndarray) -> np.ndarray:
    """Return each pair's correlation from the vine's `pair_z` (pair, ...), or a bivariate copula's parameter."""
    if spec.variable_count == 2:
        return spec.dependence.copula.to_parameter(pair_z)
    # A matrix has over twice the elements of its pairs, so each index of the next axis is converted on its own.
    return np.stack([select_pairs(build_correlation(z, spec.vine_order)) for z in pair_z.swapaxes(0, 1)], axis=1)


def compute_pair_z(emission: Emission, partial: bool = False) -> list[np.ndarray]:
    """Return the z of each pair's bivariate copula; with `partial`, atanh of its correlation given the others."""
    if emission.variable_count == 2:
        return [emission.z]
    matrix = compute_partial_correlation(emission.correlation) if partial else emission.correlation
    return list(np.arctanh(select_pairs(matrix)))


def compute_pair_measures(emission: Emission, measure: str | None, partial: bool = False) -> list[np.ndarray]:
    """Return a `measure` of `CopulaSpec.compute_measure` for each pair."""
    copula, constants = emission.copula_spec, emission.copula_parameters
    return [copula.compute_measure(measure, z, constants) for z in compute_pair_z(emission, partial)]


def compute_pair_parameters(emission: Emission) -> list[np.ndarray]:
    return compute_pair_measures(emission, "parameter")


def compute_equivalent_correlations(emission: Emission, partial: bool = False) -> list[np.ndarray]:
    """Return, for each pair, the correlation of the Gaussian copula with equal dependence."""
    copula, constants = emission.copula_spec, emission.copula_parameters
    return [copula.compute_equivalent_correlation(z, constants) for z in compute_pair_z(emission, partial)]


def select_pair_emission(emission: Emission, pair: tuple[int, int]) -> Emission:
    """Return the joint distribution of two innovations. Each pair of an elliptical copula has the same family."""
    if emission.variable_count == 2:
        return emission
    return Emission(
        intercepts=(),
        phi=(),
        margins=[emission.margins[variable] for variable in pair],
        scales=[emission.scales[variable] for variable in pair],
        shapes=[emission.shapes[variable] for variable in pair],
        copula_spec=emission.copula_spec,
        z=np.arctanh(emission.correlation[pair]),
        copula_parameters=emission.copula_parameters,
    )


def build_pair_index(names: Sequence[Hashable]) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples(list(combinations(names, 2)), names=PAIR_COLUMNS)


def stack_pair_tables(tables: Sequence[pd.DataFrame], names: Sequence[Hashable], position: int = 1) -> pd.DataFrame:
    """Concatenate a table for each pair. With several pairs, their variables are inserted at the column `position`."""
    if len(names) == 2:
        return tables[0]
    for table, pair in zip(tables, combinations(names, 2), strict=True):
        for offset, (column, name) in enumerate(zip(PAIR_COLUMNS, pair, strict=True)):
            table.insert(position + offset, column, pd.Series([name] * len(table)), allow_duplicates=True)
    return pd.concat(tables, ignore_index=True)


def join_names(names: Sequence[Hashable]) -> str:
    """Return text such as "a, b and c"."""
    *others, last = map(str, names)
    return f"{', '.join(others)} and {last}" if others else last
