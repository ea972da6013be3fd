"""`compare`: many families fitted to one table, and ranked."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from dcvar.copulas.definitions import FAMILIES, MULTIVARIATE_NAMES
from dcvar.copulas.families import Family, family
from dcvar.copulas.fitting import infer_dimension, resolve_family, validate_block_length
from dcvar.copulas.kernels.normal_mode import NormalMode
from dcvar.copulas.observations import read_sample
from dcvar.copulas.ranks import Ties
from dcvar.copulas.result import CopulaFit, fit_ranks
from dcvar.copulas.structure import ROTATION_FLIPS
from dcvar.copulas.validation import Seed
from dcvar.errors import DataError, make_choice_error

if TYPE_CHECKING:
    import pandas as pd

    from dcvar.data.columns import NaValues

CRITERIA = ("adjusted_bic", "bic", "aic", "cic", "cvm")
MAX_DEFAULT_MODE = 4
# (rotation, transpose) for a U and an inverted U, in either variable.
ORIENTATIONS = list(itertools.product((0, 270), (False, True)))
RUNNER_UP_MARGIN = 5.0  # the second best orientation is searched too if this near the best in log likelihood
# The gamma of Chen and Chen's extended BIC. At 1/2, short samples of noise select a copula one time in ten.
SEARCH_WEIGHT = 2 / 3


def _list_unfolded_families() -> list[Family]:
    families = []
    for name, definition in FAMILIES.items():
        if not definition.has_density or definition.kernel is NormalMode:
            continue
        # A signed family already holds its rotations, and so does one with no parameters.
        rotations = [0] if definition.signed or not definition.parameters else list(ROTATION_FLIPS)
        for fixed, rotation in itertools.product([None, *definition.compared_submodels], rotations):
            families.append(family(name, rotation=rotation, fixed=fixed))
    modes = itertools.product(range(1, MAX_DEFAULT_MODE + 1), repeat=2)
    return families + [family("normal_mode", kappa=kappa) for kappa in modes]


def _list_folded_families(rotation: int, transpose: bool) -> list[Family]:
    """Each distinct fold in one orientation.

    Only f3 differs from its mirror. An asymmetric base can also put its tail dependence at either end of
    the unfolded axis: reflecting u and mirroring the map folds its survival copula.
    """
    rotation_with_u_reflected = {0: 90, 270: 180}[rotation]
    families = []
    for name, definition in FAMILIES.items():
        if not definition.is_compared_folded:
            continue
        rotations = [rotation] if definition.signed else [rotation, rotation_with_u_reflected]
        for fold, mirror in (("f1", False), ("f2", False), ("f3", False), ("f3", True)):
            families += [
                family(name, fold=fold, mirror=mirror, rotation=angle, transpose=transpose) for angle in rotations
            ]
    return families


def _fit_default_families(fit_family: Callable[[Family], CopulaFit]) -> tuple[list[CopulaFit], int]:
    """The fits of the default search, and the number of dependent families from which it chose."""
    unfolded = _list_unfolded_families()
    probes = [
        fit_family(family("frank", fold="f1", rotation=rotation, transpose=transpose))
        for rotation, transpose in ORIENTATIONS
    ]
    fits = [*map(fit_family, unfolded), *probes]
    best, runner_up, *_ = sorted(probes, key=lambda probe: -probe.loglik)
    selected = [best, runner_up] if best.loglik - runner_up.loglik < RUNNER_UP_MARGIN else [best]
    for probe in selected:
        folded = _list_folded_families(probe.family.rotation, probe.family.transpose)
        fits += [fit_family(candidate) for candidate in folded if candidate != probe.family]
    # The data chose the orientation, so the folds of every orientation count.
    return fits, _count_dependent(unfolded) + len(ORIENTATIONS) * len(folded)


def _count_dependent(families: Iterable[Family]) -> int:
    return sum(1 for candidate in families if candidate.parameters)


def compute_effective_bic(result: CopulaFit, n_effective: float) -> float:
    """BIC with the log likelihood scaled to a sample of `n_effective` independent rows."""
    return len(result.params) * math.log(n_effective) - 2 * result.loglik * n_effective / result.n


def _tabulate_fit(result: CopulaFit, n_effective: float, family_count: int, *, cvm: bool, cic: bool) -> dict[str, Any]:
    adjusted_bic = compute_effective_bic(result, n_effective)
    if result.params:
        adjusted_bic += 2 * SEARCH_WEIGHT * math.log(family_count)
    row: dict[str, Any] = {
        "k": len(result.params),
        "loglik": result.loglik,
        "aic": result.aic,
        "bic": result.bic,
        "adjusted_bic": adjusted_bic,
    }
    if cvm:
        row["cvm"] = result.cvm()
    if cic:
        row["cic"] = result.cic()
        row["cic_deviance"] = -2 * result.n * row["cic"]
    return row | {
        "monotone": result.family.monotone,
        "turning_point": float(result.copula.turning_point),
        "on_boundary": bool(result.on_boundary),
        "params": ", ".join(f"{name}={value:.4g}" for name, value in result.copula.params.items() if not value.ndim),
        "fit": result,
    }


def compare(
    data: Any,
    families: str | Family | Iterable[str | Family] | None = None,
    vars: Sequence[Hashable] | None = None,
    *,
    by: Literal["adjusted_bic", "bic", "aic", "cic", "cvm"] = "adjusted_bic",
    cvm: bool = False,
    cic: bool = False,
    ties: Ties = "average",
    uniform: bool = False,
    na_values: NaValues = None,
    block_length: int | None = None,
    seed: Seed = 0,
) -> pd.DataFrame:
    """
    Fit several families to one table, and rank them.

    Parameters
    ----------
    data : table, array_like or tuple of array_like
        A pandas, polars or Arrow table, a mapping of columns, an array with a column for each variable,
        or `(x, y)`.
    families : iterable of str or Family, optional
        The families to fit. By default: independence, the monotone families in all rotations, the normal
        modes up to (4, 4), and the folds in the one or two orientations in which a folded Frank fits best.
        If `vars` names more than two columns, a name stands for the family of that dimension, and the default
        is independence, the Gaussian and the t.
    vars : sequence of hashable, optional
        The names of the variables' columns. By default, all columns but the time.
    by : {"adjusted_bic", "bic", "aic", "cic", "cvm"}, default "adjusted_bic"
        The criterion. Only the adjusted BIC allows for serial dependence and for the number of families
        searched; the others often prefer some copula to independence in pure noise.
    cvm : bool, default False
        Whether to add the Cramer-von Mises statistic.
    cic : bool, default False
        Whether to add the leave-one-out criterion.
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
    pandas.DataFrame
        A row for each family, best first. `delta` is the distance from the best in the criterion, and
        `fit` holds each `CopulaFit`.
    """
    import pandas as pd

    if by not in CRITERIA:
        raise make_choice_error("criterion", by, CRITERIA)
    if isinstance(families, str | Family):
        families = [families]
    dimension = infer_dimension(vars)
    if families is None and dimension:
        families = MULTIVARIATE_NAMES
    candidates = None
    if families is not None:
        candidates = list(dict.fromkeys(resolve_family(candidate, dimension) for candidate in families))
    dimensions = {2} if candidates is None else {candidate.dimension for candidate in candidates}
    if len(dimensions) != 1:
        raise DataError("`families` must hold at least one family, and all for the same number of variables")
    ranks = read_sample(data, vars, dimensions.pop(), ties=ties, uniform=uniform, na_values=na_values, seed=seed)

    fit_family = partial(fit_ranks, ranks, block_length=validate_block_length(block_length, ranks), seed=seed)
    if candidates is None:
        fits, family_count = _fit_default_families(fit_family)
    else:
        fits = list(map(fit_family, candidates))
        family_count = _count_dependent(candidates)

    n_effective = fits[0].n_effective
    if fits[0].family.dimension > 2:  # a normal mode family then has a different one from the others
        n_effective = min(result.n_effective for result in fits)
    rows = [
        _tabulate_fit(result, n_effective, family_count, cvm=cvm or by == "cvm", cic=cic or by == "cic")
        for result in fits
    ]
    table = pd.DataFrame(rows, index=pd.Index([str(result.family) for result in fits], name="family"))
    column = "cic_deviance" if by == "cic" else by
    table = table.sort_values(column, kind="stable")
    table.insert(table.columns.get_loc("monotone"), "delta", table[column] - table[column].iloc[0])
    return table
