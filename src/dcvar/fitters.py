"""The public fitters. Each states its model's options, and passes them to the shared pipeline."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dcvar._fitter_keywords import define_fitter
from dcvar.backend.config import Inits
from dcvar.copulas import Family
from dcvar.data.columns import NaValues
from dcvar.data.table import as_names
from dcvar.errors import DataError, make_choice_error, validate_boolean
from dcvar.fit import Fit
from dcvar.model.effects import select_random_effects, select_switching
from dcvar.model.priors import Priors
from dcvar.model.spec import MAX_STATES, DependenceSpec, RandomEffectsSpec
from dcvar.multilevel.fit import PanelFit
from dcvar.pipeline import fit_model
from dcvar.selection.margins import are_margins_by_state
from dcvar.selection.observations import read_indicators, read_item_means, read_panel, read_single_series
from dcvar.selection.options import FitOptions
from dcvar.sem.fit import SemFit

Columns = Sequence[Hashable]
Selector = bool | str | Iterable[Any]


@define_fitter
def dcvar_constant(
    data: Any,
    vars: Columns | None = None,
    *,
    lags: int = 1,
    time_var: Hashable = None,
    day_var: Hashable = None,
    beep_var: Hashable = None,
    period_var: Hashable = None,
    step: Any = None,
    origin: Any = None,
    gaps: Literal["bridge", "break", "join"] = "bridge",
    na_values: NaValues = None,
    standardize: bool = True,
    mean_covariates: Hashable | Columns = (),
    trend: bool = False,
    auto: bool = True,
    include_mean: bool = True,
    tv_mu: bool | Literal["trend", "auto"] = "auto",
    seasonal: bool | Literal["auto"] = "auto",
    margins: str | Sequence[Any] = "auto",
    skew_direction: Sequence[Any] | None = None,
    tv_sigma: bool | Literal["mean_reverting", "auto"] = "auto",
    tv_sigma_k: float = 8,
    copula: str | Family = "auto",
    measurement: str | Sequence[str] = "auto",
    limits: Any = None,
    priors: Priors | None = None,
    chains: int = 4,
    parallel_chains: int | None = None,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    inits: Inits | None = None,
    seed: int | None = None,
    show_progress: bool = True,
    stan_file: str | Path | None = None,
) -> Fit:
    """Fit a copula VAR whose contemporaneous dependence is constant.

    Parameters
    ----------
    %(data)s
    %(vars)s
    %(shared_keywords)s

    Returns
    -------
    Fit
        The fitted model.

    %(raises)s
    """
    options = FitOptions.from_arguments(locals())
    return Fit.from_model(
        fit_model(partial(read_single_series, data, options.variable_names, options), DependenceSpec(), options)
    )


@define_fitter
def dcvar(
    data: Any,
    vars: Columns | None = None,
    *,
    tv_phi: Selector = False,
    lags: int = 1,
    time_var: Hashable = None,
    day_var: Hashable = None,
    beep_var: Hashable = None,
    period_var: Hashable = None,
    step: Any = None,
    origin: Any = None,
    gaps: Literal["bridge", "break", "join"] = "bridge",
    na_values: NaValues = None,
    standardize: bool = True,
    mean_covariates: Hashable | Columns = (),
    trend: bool = False,
    auto: bool = True,
    include_mean: bool = True,
    tv_mu: bool | Literal["trend", "auto"] = "auto",
    seasonal: bool | Literal["auto"] = "auto",
    margins: str | Sequence[Any] = "auto",
    skew_direction: Sequence[Any] | None = None,
    tv_sigma: bool | Literal["mean_reverting", "auto"] = "auto",
    tv_sigma_k: float = 8,
    copula: str | Family = "auto",
    measurement: str | Sequence[str] = "auto",
    limits: Any = None,
    priors: Priors | None = None,
    chains: int = 4,
    parallel_chains: int | None = None,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    inits: Inits | None = None,
    seed: int | None = None,
    show_progress: bool = True,
    stan_file: str | Path | None = None,
) -> Fit:
    """Fit a copula VAR whose contemporaneous dependence follows a random walk.

    Parameters
    ----------
    %(data)s
    %(vars)s
    %(tv_phi)s
    %(shared_keywords)s

    Returns
    -------
    Fit
        The fitted model.

    %(raises)s
    """
    options = FitOptions.from_arguments(locals())
    dependence = DependenceSpec(has_random_walk=True)
    return Fit.from_model(
        fit_model(partial(read_single_series, data, options.variable_names, options), dependence, options)
    )


@define_fitter
def dcvar_hmm(
    data: Any,
    vars: Columns | None = None,
    *,
    K: int = 2,
    switch: Selector = "rho",
    lags: int = 1,
    time_var: Hashable = None,
    day_var: Hashable = None,
    beep_var: Hashable = None,
    period_var: Hashable = None,
    step: Any = None,
    origin: Any = None,
    gaps: Literal["bridge", "break", "join"] = "bridge",
    na_values: NaValues = None,
    standardize: bool = True,
    mean_covariates: Hashable | Columns = (),
    trend: bool = False,
    auto: bool = True,
    include_mean: bool = True,
    tv_mu: bool | Literal["trend", "auto"] = "auto",
    seasonal: bool | Literal["auto"] = "auto",
    margins: str | Sequence[Any] = "auto",
    skew_direction: Sequence[Any] | None = None,
    tv_sigma: bool | Literal["mean_reverting", "auto"] = "auto",
    tv_sigma_k: float = 8,
    copula: str | Family = "auto",
    measurement: str | Sequence[str] = "auto",
    limits: Any = None,
    priors: Priors | None = None,
    chains: int = 4,
    parallel_chains: int | None = None,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    inits: Inits | None = None,
    seed: int | None = None,
    show_progress: bool = True,
    stan_file: str | Path | None = None,
) -> Fit:
    """Fit a copula VAR whose dependence switches between the states of a hidden Markov chain.

    `margins` may also be a list of `K` lists, the first for the state of lowest dependence.

    Parameters
    ----------
    %(data)s
    %(vars)s
    K : int, default 2
        The number of hidden states, from 2 to 12.
    switch : bool, str or list of str, default "rho"
        What differs between the states, as in ["rho", "sigma"]. Beside "rho" it may list "mu", "sigma" (every
        parameter of the margins), "phi", "ar", "cross" and names such as "phi11". True selects everything.
    %(shared_keywords)s

    Returns
    -------
    Fit
        The fitted model.

    %(raises)s
    """
    options = FitOptions.from_arguments(locals())
    if isinstance(K, bool) or not isinstance(K, Integral) or not 2 <= K <= MAX_STATES:
        raise DataError(
            f"`K` must be a whole number of states from 2 to {MAX_STATES}, not {K!r}; for one state use dcvar_constant"
        )
    switching = select_switching(switch, options.variable_count, options.lag_count)
    if are_margins_by_state(margins, options.variable_count) and "sigma" not in switching:
        switching += ("sigma",)
    read = partial(read_single_series, data, options.variable_names, options)
    return Fit.from_model(fit_model(read, DependenceSpec(state_count=int(K)), options, switching))


@define_fitter
def dcvar_covariate(
    data: Any,
    vars: Columns | None = None,
    covariates: Hashable | Columns = (),
    *,
    drift: bool = True,
    zero_init_eta: bool = True,
    standardize_covariates: bool = True,
    tv_phi: Selector = False,
    lags: int = 1,
    time_var: Hashable = None,
    day_var: Hashable = None,
    beep_var: Hashable = None,
    period_var: Hashable = None,
    step: Any = None,
    origin: Any = None,
    gaps: Literal["bridge", "break", "join"] = "bridge",
    na_values: NaValues = None,
    standardize: bool = True,
    mean_covariates: Hashable | Columns = (),
    trend: bool = False,
    auto: bool = True,
    include_mean: bool = True,
    tv_mu: bool | Literal["trend", "auto"] = "auto",
    seasonal: bool | Literal["auto"] = "auto",
    margins: str | Sequence[Any] = "auto",
    skew_direction: Sequence[Any] | None = None,
    tv_sigma: bool | Literal["mean_reverting", "auto"] = "auto",
    tv_sigma_k: float = 8,
    copula: str | Family = "auto",
    measurement: str | Sequence[str] = "auto",
    limits: Any = None,
    priors: Priors | None = None,
    chains: int = 4,
    parallel_chains: int | None = None,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    inits: Inits | None = None,
    seed: int | None = None,
    show_progress: bool = True,
    stan_file: str | Path | None = None,
) -> Fit:
    """Fit a copula VAR whose dependence follows covariates from the same row.

    Parameters
    ----------
    %(data)s
    %(vars)s
    covariates : column name or list of column names
        The covariates of the dependence; at least one is required.
    drift : bool, default True
        Whether a random walk models the change that the covariates do not explain.
    zero_init_eta : bool, default True
        Whether that random walk is zero at the first transition.
    standardize_covariates : bool, default True
        Whether the prior on an effect is per SD of its covariate. Effects are always reported per unit.
    %(tv_phi)s
    %(shared_keywords)s

    Returns
    -------
    Fit
        The fitted model.

    %(raises)s
    """
    options = FitOptions.from_arguments(locals())
    if not (covariates := as_names(covariates)):
        raise DataError("`covariates` must name at least one column; with none, fit dcvar or dcvar_constant")
    drift, zero_init_eta = validate_boolean(drift, "drift"), validate_boolean(zero_init_eta, "zero_init_eta")
    dependence = DependenceSpec(has_random_walk=drift, has_covariates=True, walk_starts_late=drift and zero_init_eta)
    read = partial(
        read_single_series,
        data,
        vars,
        options,
        covariates=covariates,
        standardize_covariates=standardize_covariates,
    )
    return Fit.from_model(fit_model(read, dependence, options))


@define_fitter
def dcvar_multilevel(
    data: Any,
    vars: Columns | None = None,
    id_var: Hashable = "id",
    *,
    random: Selector = True,
    predictors: Hashable | Columns = (),
    center: bool = False,
    tv_phi: Selector = False,
    lags: int = 1,
    time_var: Hashable = None,
    day_var: Hashable = None,
    beep_var: Hashable = None,
    period_var: Hashable = None,
    step: Any = None,
    origin: Any = None,
    gaps: Literal["bridge", "break", "join"] = "bridge",
    na_values: NaValues = None,
    standardize: bool = True,
    mean_covariates: Hashable | Columns = (),
    trend: bool = False,
    auto: bool = True,
    include_mean: bool = True,
    tv_mu: bool | Literal["trend", "auto"] = "auto",
    seasonal: bool | Literal["auto"] = "auto",
    margins: str | Sequence[Any] = "auto",
    skew_direction: Sequence[Any] | None = None,
    tv_sigma: bool = False,
    tv_sigma_k: float = 8,
    copula: str | Family = "auto",
    measurement: str | Sequence[str] = "auto",
    limits: Any = None,
    priors: Priors | None = None,
    chains: int = 4,
    parallel_chains: int | None = None,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    inits: Inits | None = None,
    seed: int | None = None,
    show_progress: bool = True,
    stan_file: str | Path | None = None,
) -> PanelFit:
    """Fit a multilevel copula VAR(1), in which each person has partially pooled parameters.

    The copula is Gaussian. The random walks of `tv_mu`, `tv_phi` and `tv_sigma` are shared by everyone.

    Parameters
    ----------
    %(data)s
    %(vars)s
    id_var : column name, default "id"
        The column that identifies the person.
    random : bool, str or list of str, default True
        The random effects: True for all, or a list from "mu", "phi", "ar", "cross", "sigma", "rho" and names
        such as "phi11".
    predictors : column name or list of column names, default ()
        Columns that describe a person or a period, and shift every random effect. "a:b" is an interaction,
        and "a*b" stands for a, b and a:b.
    center : bool, default False
        Whether each person's sample means replace their estimated means, as in the R package. That biases the
        autoregressive coefficients downward.
    %(tv_phi)s
    %(shared_keywords)s

    Returns
    -------
    PanelFit
        The fitted model.

    %(raises)s
    """
    options = FitOptions.from_arguments(locals())
    if options.tv_sigma == "auto":
        raise DataError("for many people `tv_sigma` is True or False; each has their own scales either way.")
    requested = RandomEffectsSpec(
        names=select_random_effects(random), uses_sample_means=validate_boolean(center, "center")
    )
    read = partial(
        read_panel, data, options.variable_names, options, id_var=id_var, predictors=predictors, requested=requested
    )
    return PanelFit.from_model(fit_model(read, DependenceSpec(), options))


@define_fitter
def dcvar_sem(
    data: Any,
    indicators: Mapping[Any, Columns] | Sequence[Columns],
    *,
    loadings: Any = None,
    sigma_e: Any = None,
    intercepts: bool | Literal["auto"] = "auto",
    method: Literal["indicator", "naive"] = "indicator",
    tv_rho: bool = False,
    tv_phi: Selector = False,
    lags: int = 1,
    time_var: Hashable = None,
    day_var: Hashable = None,
    beep_var: Hashable = None,
    period_var: Hashable = None,
    step: Any = None,
    origin: Any = None,
    gaps: Literal["bridge", "break", "join"] = "bridge",
    na_values: NaValues = None,
    standardize: bool = True,
    mean_covariates: Hashable | Columns = (),
    trend: bool = False,
    auto: bool = True,
    include_mean: bool = True,
    tv_mu: bool | Literal["trend", "auto"] = "auto",
    seasonal: bool | Literal["auto"] = "auto",
    margins: str | Sequence[Any] = "auto",
    skew_direction: Sequence[Any] | None = None,
    tv_sigma: bool | Literal["mean_reverting", "auto"] = "auto",
    tv_sigma_k: float = 8,
    copula: str | Family = "auto",
    measurement: str | Sequence[str] = "auto",
    limits: Any = None,
    priors: Priors | None = None,
    chains: int = 4,
    parallel_chains: int | None = None,
    iter_warmup: int | None = None,
    iter_sampling: int | None = None,
    adapt_delta: float | None = None,
    max_treedepth: int | None = None,
    inits: Inits | None = None,
    seed: int | None = None,
    show_progress: bool = True,
    stan_file: str | Path | None = None,
) -> SemFit:
    """Fit a copula VAR(1) to two latent variables, each measured by several items.

    Items may be missing. `trend`, `mean_covariates`, `tv_mu`, `seasonal` and `copula` need the naive method. Under
    the indicator method, `measurement` and `limits` describe the items, and may be dicts by item or latent name.

    Parameters
    ----------
    %(data)s
    indicators : dict of list of column names
        The items of each latent variable, by its name.
    loadings, sigma_e : float, list or dict, optional
        Fixed loadings and error SDs, in the data's units: one number, a list for both variables, or a dict by
        latent name, with None for any to estimate. By default all are estimated, except that each variable's
        first item has the loading 1.
    intercepts : bool or "auto", default "auto"
        If True, each item has an intercept and the latent means are 0. If False, as in the R package, the items
        have none and the latent means are estimated. "auto" is False if all loadings are fixed and the items'
        means agree with them.
    method : {"indicator", "naive"}, default "indicator"
        "naive" fits the means of the items as if they had no error, which attenuates Phi and rho.
    tv_rho : bool, default False
        Whether the correlation follows a random walk.
    %(tv_phi)s
    %(shared_keywords)s

    Returns
    -------
    SemFit
        The fitted model.

    %(raises)s
    """
    options = FitOptions.from_arguments(locals())
    choices = {"method": ("indicator", "naive"), "intercepts": (True, False, "auto")}
    for (keyword, allowed), value in zip(choices.items(), (method, intercepts), strict=True):
        if not np.isscalar(value) or value not in allowed:
            raise make_choice_error(f"`{keyword}`", value, allowed)
    dependence = DependenceSpec(has_random_walk=validate_boolean(tv_rho, "tv_rho"))
    if method == "indicator":
        read = partial(
            read_indicators,
            data,
            indicators,
            options,
            loadings=loadings,
            sigma_e=sigma_e,
            intercepts=intercepts,
        )
        return SemFit.from_model(fit_model(read, dependence, options))

    if loadings is not None or sigma_e is not None or intercepts != "auto":
        raise DataError('method="naive" takes plain means; leave out `loadings`, `sigma_e` and `intercepts`')
    if options.time_varying_coefficients and not tv_rho:
        raise DataError('with method="naive", `tv_phi` needs tv_rho=True')
    return SemFit.from_model(fit_model(partial(read_item_means, data, indicators, options), dependence, options))
