"""Columns that describe a unit, or a unit in one period, as a design matrix with a row for each group."""

import itertools
import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from dcvar.data.covariates import Covariates, read_covariates
from dcvar.data.screening import warn_about_outliers
from dcvar.data.table import get_column, list_index_names, to_plain_column
from dcvar.errors import DataError

Term = tuple[Hashable, ...]  # the columns that are multiplied


def read_terms(table: pd.DataFrame, predictors: Sequence[Hashable]) -> list[Term]:
    """A column's name is that column, "a:b" is a product, and "a*b" is a, b and a:b."""
    terms: dict[frozenset, Term] = {}
    for formula in predictors:
        expanded: Sequence[Term] = [(formula,)]
        if isinstance(formula, str) and formula not in (*table.columns, *list_index_names(table)):
            factors = [tuple(re.split(r"\s*:\s*", factor.strip())) for factor in formula.split("*")]
            subsets = (itertools.combinations(factors, size) for size in range(1, len(factors) + 1))
            expanded = [tuple(dict.fromkeys(sum(subset, ()))) for subset in itertools.chain(*subsets)]
        for term in expanded:
            terms.setdefault(frozenset(term), term)
    return list(terms.values())


def fill_within_groups(table: pd.DataFrame, name: Hashable, groupings: Sequence[Sequence[np.ndarray]]) -> pd.Series:
    """Fill the column's missing values within the first of `groupings` in whose groups it is constant."""
    column = get_column(table, name).reset_index(drop=True)
    column = column if isinstance(column.dtype, pd.CategoricalDtype) else to_plain_column(column)
    for keys in groupings:
        groups = column.groupby(list(keys))
        if groups.nunique().max() <= 1:
            return groups.transform("first")
    return column


def build_design(group_values: pd.DataFrame, terms: Sequence[Term]) -> Covariates:
    """Return the scaled design from the predictors' values in each group. A column of two values is categorical."""
    grid_index = np.zeros(len(group_values))  # unused without a trend

    def encode_predictor(name: Hashable) -> dict[str, np.ndarray]:
        column = group_values[name]
        if column.nunique() < 2:
            raise DataError(f"predictor {name!r} is the same for everyone who enters the fit; leave it out.")
        column = column.astype("category") if column.nunique() == 2 else column
        covariate = read_covariates(column.to_frame(), (name,), grid_index, trend=False, standardize=False)
        if covariate.levels[0]:
            return dict(zip(covariate.names, covariate.raw.T, strict=True))
        warn_about_outliers(name, covariate.raw[:, 0], group_values.index)
        # Far from zero, a product is nearly collinear with its other factor, and the prior dominates.
        return {covariate.names[0]: covariate.raw[:, 0] - covariate.raw.mean()}

    encoded = {name: encode_predictor(name) for name in group_values}
    products = {
        ":".join(label for label, _ in factors): np.prod([values for _, values in factors], axis=0)
        for term in terms
        for factors in itertools.product(*(encoded[name].items() for name in term))
    }
    table = pd.DataFrame(products, index=range(len(group_values)))
    unscaled = read_covariates(table, tuple(products), grid_index, trend=False, standardize=True)
    if len(products) >= len(group_values):
        raise DataError(f"the predictors make {len(products)} columns, which is too many for so few people.")
    return unscaled.rescale_values(np.ones(len(group_values), bool))
