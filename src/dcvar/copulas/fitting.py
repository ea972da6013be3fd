"""`fit`: one family fitted to a table by maximum pseudo-likelihood."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from dcvar.copulas.families import Family
from dcvar.copulas.families import family as make_family
from dcvar.copulas.observations import read_sample
from dcvar.copulas.ranks import Ranks, Ties
from dcvar.copulas.result import CopulaFit, fit_ranks
from dcvar.copulas.validation import Seed
from dcvar.errors import emit_warning, validate_integer

if TYPE_CHECKING:
    from dcvar.data.columns import NaValues

_get_named_family = cache(make_family)


def validate_block_length(block_length: int | None, ranks: Ranks) -> int | None:
    if block_length is None:
        return None
    return validate_integer(block_length, "block_length", 1, ranks.n // 2)


def infer_dimension(vars: Sequence[Hashable] | None) -> int | None:
    """The `dimension` of a family that is given by name: the number of `vars`, if that is above 2."""
    if vars is None:
        return None
    from dcvar.data.table import as_names

    variable_count = len(as_names(vars))
    return variable_count if variable_count > 2 else None


def resolve_family(family: str | Family, dimension: int | None) -> Family:
    return _get_named_family(family, dimension=dimension) if isinstance(family, str) else make_family(family)


def fit(
    data: Any,
    family: str | Family,
    vars: Sequence[Hashable] | None = None,
    *,
    ties: Ties = "average",
    uniform: bool = False,
    na_values: NaValues = None,
    block_length: int | None = None,
    seed: Seed = 0,
) -> CopulaFit:
    """
    Fit a family to the ranks of a table's complete rows, by maximum pseudo-likelihood.

    Parameters
    ----------
    data : table, array_like or tuple of array_like
        A pandas, polars or Arrow table, a mapping of columns, an array with a column for each variable,
        or `(x, y)`.
    family : str or Family
        The name of a family, or the result of `family`. A name stands for the bivariate family, unless
        `vars` names more than two columns.
    vars : sequence of hashable, optional
        The names of the variables' columns. By default, all columns but the time.
    ties : {"average", "max", "random"}, default "average"
        Whether tied values take the average or the maximum of their ranks, or are ordered at random.
    uniform : bool, default False
        Whether the data are uniform scores in (0, 1), to be used as given instead of being ranked.
    na_values : number, str, list or dict by column name, optional
        The values to read as missing. An empty list declares that every value is valid.
    block_length : int, optional
        The block length of the bootstrap for standard errors; 1 declares the rows independent. By default
        the rows are tested for serial dependence.
    seed : int or numpy.random.Generator, default 0
        The source of randomness for that bootstrap and for `ties="random"`.

    Returns
    -------
    CopulaFit
        The estimate, with its standard errors and information criteria.
    """
    family = resolve_family(family, infer_dimension(vars))
    ranks = read_sample(data, vars, family.dimension, ties=ties, uniform=uniform, na_values=na_values, seed=seed)
    result = fit_ranks(ranks, family, validate_block_length(block_length, ranks), seed)
    if result.suggested_rotations:
        rotations = " or ".join(f"rotation={rotation}" for rotation in result.suggested_rotations)
        emit_warning(
            f"the estimate of the {family} copula is on the boundary at independence, so the data show no "
            f"dependence in the direction that it models. For the opposite direction, pass {rotations} to "
            "dcvar.copulas.family."
        )
    return result
