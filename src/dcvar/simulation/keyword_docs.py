"""The documentation of the keywords that the simulators and the trajectory generators share."""

KEYWORD_DOCS = {
    "n_time": """\
n_time : int
    The number of rows, from 2 to 10 million. A trajectory has a value for each of the `n_time - 1` transitions.""",
    "size": """\
n_variables : int, default 2
    The number of variables, up to 12. A keyword that takes a pair then takes a value for each variable.
lags : int, default 1
    The number of lags, from 0 to 5.""",
    "mean": """\
mu : float or pair of float, default 0
    The means at the first row, with the mean covariates at zero. A fit reports them at the covariates' average.
trend : float or pair of float, optional
    The increase of each mean per time step.
mean_covariates : table or array, optional
    Covariates that shift the means, with a row for each time. Unnamed columns are called x1, x2 and so on.
mean_effects : array of shape (variables, covariates), optional
    The effects of `mean_covariates` on each variable's mean.""",
    "var": """\
Phi : array of shape (variables, variables) or (lags, variables, variables), optional
    The VAR coefficients: autoregressive on the diagonal, and cross-lagged off it. By default the first lag has
    0.3 on its diagonal and cross-lagged effects that sum to 0.1 in each row, and the later lags are zero.
sigma_eps : float or pair of float, optional
    The innovations' SDs under any margin. By default 1.""",
    "trajectories": """\
phi_trajectory : array of shape (n_time - 1, coefficients) or table, optional
    Time-varying coefficients phi11, phi12, phi21 and phi22; in general by lag, then outcome, then predictor.
sigma_trajectory : array of shape (n_time - 1, variables) or table, optional
    Time-varying innovation SDs of y1, y2 and any further variables.""",
    "margins": """\
margins : str or pair of str, default "normal"
    The distribution of the innovations: "normal", "student_t" (or "t"), "skew_normal", "gamma" or
    "exponential".
skew_direction : pair of {1, -1}, optional
    For gamma and exponential margins, 1 if the long tail is on the right and -1 if it is on the left.
skew_params : dict, optional
    The margins' shapes, each one number or a pair: the skew-normal's slant "alpha" (by default 0), the gamma's
    "shape" (1) and the t's "nu" (5).
tv_sigma_k : float, optional
    The sharpness of a soft bound for gamma and exponential margins, as in a fit whose scales vary. By default
    the bound is hard.""",
    "copula": """\
copula : str or dcvar.copulas.Family, default "gaussian"
    The copula of the innovations. The arguments named for rho give its main parameter.
copula_params : dict, optional
    The copula's other parameters, such as ``{"nu": 5}``.""",
    "measurement": """\
measurement : str or pair of str, default "continuous"
    "ordinal" rounds each response to a Likert scale, and "censored" clips it to `limits`. The VAR is that of the
    latent values, before they are rounded or clipped.
limits : pair of numbers or pair of such pairs, optional
    The lowest and the highest possible response, for both variables or for each.""",
    "seed": """\
seed : int or numpy.random.Generator, optional
    The seed of the draws. By default a random one.""",
    "logistic": """\
midpoint : float, optional
    The transition at which half of the change is complete. By default `n_time / 2`.
steepness : float, default 0.05
    The logistic growth rate per transition.""",
    "single_step": """\
rho_before, rho_after : float, default 0.7 and 0.3
    The correlations before and after a single step.
breakpoint : float, default 0.5
    The last transition before that step, from 1. A value up to 1 is a fraction of the trajectory.""",
    "double_step": """\
rho_levels : three floats, default (0.7, 0.3, 0.7)
    The correlations before, between and after two steps.
breakpoints : pair of float, default (1 / 3, 2 / 3)
    The last transition before each of those steps, from 1. A value up to 1 is a fraction of the trajectory.""",
    "transition_width": """\
transition_width : float, default 0
    The number of transitions over which a step is smoothed by a logistic curve.""",
    "overrides": """\
rho : float, optional
    As in `rho_constant`. This and the following keywords default to the scenario's values.
rho_start, rho_end, midpoint, steepness : float, optional
    As in `rho_decreasing` and `rho_increasing`.
z_init, sigma_omega : float, optional
    As in `rho_random_walk`.
seed : int or numpy.random.Generator, optional
    The seed of the random walk.
rho_before, rho_after, breakpoint : float, optional
    As in `rho_step`.
rho_levels, breakpoints : sequence of float, optional
    As in `rho_double_step`.
transition_width : float, optional
    As in `rho_step` and `rho_double_step`.""",
    "returns_trajectory": """\
Returns
-------
numpy.ndarray
    The correlation at each of the `n_time - 1` transitions.""",
}
