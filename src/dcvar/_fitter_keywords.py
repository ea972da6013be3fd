"""The documentation of the keywords that all fitters share, and the errors for keywords that they lack."""

import inspect
from collections.abc import Callable

from dcvar._keywords import define_keywords
from dcvar.data.keywords import DATA_SECTIONS

_TV_PHI = """\
tv_phi : bool, str or list of str, default False
    The VAR coefficients that follow a random walk: True for all, "ar" for the autoregressive ones, "cross"
    for the cross-lagged ones, or names such as ["phi11", "phi22"]."""
_SHARED = """\
%(lags)s
    A multilevel model and the indicator method of `dcvar_sem` have one lag and two variables.
%(data_keywords)s
auto : bool, default True
    Whether the options that are "auto" are decided from the data. False gives each of them its value in the R
    package, and leaves any other value as given. The printed fit lists the choices that depart from that model.
include_mean : bool, default True
    Whether to estimate the means. False fixes them at zero, as is common for daily returns.
tv_mu : bool, "trend" or "auto", default "auto"
    Whether the means change over time: with True they follow random walks, and with "trend" they are linear.
    In a multilevel model both give each person a trend, and True adds random walks that everyone shares.
    "auto" adds the simplest of these terms that a test of the data calls for and, in a single series, a step
    covariate at each abrupt level shift.
seasonal : bool or "auto", default "auto"
    Whether the means differ by time of day or, for daily rows, by weekday. "auto" is True if a test finds that.
margins : str or list of str, default "auto"
    The distribution of the innovations: "normal", "student_t" (or "t"), "skew_normal", "gamma" or
    "exponential". "auto" is "student_t" for heavy tails or outliers, "skew_normal" for moderate skew, "gamma"
    for strong skew, and otherwise "normal".
skew_direction : list of {1, -1}, optional
    For gamma and exponential margins, 1 if the long tail is on the right and -1 if it is on the left.
tv_sigma : bool, "mean_reverting" or "auto", default %(tv_sigma)s
    Time-varying volatility: with True the log scales follow random walks, and with "mean_reverting" the variances
    follow GJR-GARCH. If a test finds a change in the residuals' scale, "auto" is "mean_reverting" for a single
    series that supports it, and otherwise True.
tv_sigma_k : float, default 8
    The sharpness of the soft bound that gamma and exponential margins have where their scale varies.
copula : str or dcvar.copulas.Family, default "auto"
    The copula of the innovations: a name, or a family from `dcvar.copulas.family`. "auto" is "t" if
    heavy-tailed innovations with t margins have joint extremes, and otherwise "gaussian". More than two variables
    take one of those two.
measurement : str or list of str, default "auto"
    "continuous", "ordinal" (such as a Likert item) or "censored". "auto" decides from each column's values.
limits : pair of numbers or list of such pairs, optional
    The lowest and the highest possible response, for all variables or for each.
priors : Priors, optional
    The prior settings. By default ``Priors()``, which are those of the R package.
chains : int, default 4
    The number of chains.
parallel_chains : int, optional
    How many chains run at once. By default, one for each usable core.
iter_warmup, iter_sampling : int, optional
    Iterations for each chain. By default 250 (400 where more than the dependence switches) and 1000.
adapt_delta : float, optional
    The target acceptance probability. By default 0.6 to 0.92, depending on the model.
max_treedepth : int, optional
    The maximum tree depth, by default 10. If this and the previous three are all omitted, a run that fails
    its convergence checks is repeated up to twice with stricter settings.
inits : float, dict or list of dict, optional
    A radius for random initial values, or values for the program's parameters, for all chains or for each.
seed : int, optional
    The seed of the sampler and of later random draws. By default a random one, which the fit records.
show_progress : bool, default True
    Whether to show a progress bar for a run that takes over a second.
stan_file : str or path-like, optional
    An edited copy of the program from `dcvar_stan_path`, to sample in place of the bundled one. The fit keeps
    any variables that it adds. LOO and predictions need edits that leave the likelihood unchanged."""
_RAISES = """\
Raises
------
DataError
    If the table or an argument cannot be used. The message names the cause and the remedy.
StanError
    If the program cannot be compiled or a chain fails.

Warns
-----
DataWarning
    If something in the data may mislead the model.
ConvergenceWarning
    If the chains fail their convergence checks."""

_FITTERS_BY_KEYWORD = {
    "tv_phi": "dcvar, dcvar_covariate, dcvar_multilevel and dcvar_sem",
    **dict.fromkeys(("id_var", "random", "predictors", "center"), "dcvar_multilevel"),
    **dict.fromkeys(("K", "switch"), "dcvar_hmm"),
    **dict.fromkeys(("covariates", "drift", "zero_init_eta", "standardize_covariates"), "dcvar_covariate"),
    **dict.fromkeys(("indicators", "loadings", "sigma_e", "intercepts", "method", "tv_rho"), "dcvar_sem"),
}
_R_KEYWORDS = {
    "allow_gaps": 'leave it out, as gaps are handled, or join rows across them with gaps="join"',
    "cores": "use `parallel_chains`",
    "refresh": "use `show_progress`",
    "lambda": "use `loadings`",
    "lambda_": "use `loadings`",
    "J": "it is not needed: `indicators` gives each variable's items",
}


def define_fitter[**Parameters, Result](fitter: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Complete the docstring, and give a keyword that the fitter lacks an error with a remedy."""
    tv_sigma = inspect.signature(fitter).parameters["tv_sigma"].default
    shared = _SHARED % {**DATA_SECTIONS, "tv_sigma": repr(tv_sigma).replace("'", '"')}
    sections = {**DATA_SECTIONS, "tv_phi": _TV_PHI, "shared_keywords": shared, "raises": _RAISES}
    return define_keywords(sections, _explain_keyword)(fitter)


def _explain_keyword(keyword: str) -> str | None:
    if keyword.startswith("prior_"):
        return f"priors go in one argument, such as priors=Priors(phi_sd=0.3), not in `{keyword}`"
    if keyword in _R_KEYWORDS:
        return f"`{keyword}` is a keyword of the R package; here {_R_KEYWORDS[keyword]}"
    if keyword in _FITTERS_BY_KEYWORD:
        return f"`{keyword}` is a keyword of {_FITTERS_BY_KEYWORD[keyword]} only"
    if keyword == "vars":
        return "`vars` is not needed: `indicators` names the two variables"
    return None
