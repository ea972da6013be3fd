"""The one table of combinations that no model supports. They are refused before anything is compiled."""

from collections.abc import Callable
from dataclasses import dataclass

from dcvar.errors import DataError
from dcvar.model.spec import ModelSpec

_READ_AS_CONTINUOUS = 'or pass measurement="continuous", which is biased where many responses are tied'


@dataclass(frozen=True)
class UnsupportedCombination:
    reason: str
    remedy: str
    applies_to: Callable[[ModelSpec], bool]


def _has_other_copula(spec: ModelSpec) -> bool:
    return not spec.dependence.copula.is_gaussian


def _is_plain_series(spec: ModelSpec) -> bool:
    return spec.measurement.is_continuous and not (spec.switching or spec.random_effects or spec.indicators)


def _has_non_normal_latent_value(spec: ModelSpec) -> bool:
    variables = zip(spec.measurement.scales, spec.margins.by_variable, strict=True)
    return any(scale.kind != "continuous" and margin.name != "normal" for scale, margin in variables)


UNSUPPORTED_COMBINATIONS = (
    UnsupportedCombination(
        "dcvar_multilevel and the indicator method of dcvar_sem have two variables and one lag",
        "Use two variables with lags=1, or fit each person's larger model with fit_many",
        lambda spec: bool(spec.random_effects or spec.indicators) and not spec.is_bivariate_var1,
    ),
    UnsupportedCombination(
        "only the Gaussian and the t copula, with no fold or rotation, join more than two variables",
        'Pass copula="gaussian" or copula="t", or name two columns in `vars`',
        lambda spec: spec.variable_count > 2 and not spec.dependence.copula.is_elliptical,
    ),
    UnsupportedCombination(
        'tv_sigma="mean_reverting" needs two variables and lags=1',
        "Use tv_sigma=True for a random walk",
        lambda spec: spec.margins.is_mean_reverting and not spec.is_bivariate_var1,
    ),
    UnsupportedCombination(
        "dcvar_multilevel has the Gaussian copula only",
        "fit_many fits each person with another copula",
        lambda spec: spec.random_effects is not None and _has_other_copula(spec),
    ),
    UnsupportedCombination(
        "the indicator method has the Gaussian copula only, so it cannot take `copula`",
        'Leave that out, or pass method="naive"',
        lambda spec: spec.indicators is not None and _has_other_copula(spec),
    ),
    UnsupportedCombination(
        "ordinal or censored items need normal margins for the latent variables",
        f'Use margins="normal", {_READ_AS_CONTINUOUS}',
        lambda spec: spec.indicators is not None and not (spec.indicators.is_continuous or spec.margins.is_normal),
    ),
    UnsupportedCombination(
        "an ordinal or censored variable has a normal latent value, so its margin must be normal",
        f'Give it the margin "normal" (margins= takes a list), {_READ_AS_CONTINUOUS}',
        _has_non_normal_latent_value,
    ),
    UnsupportedCombination(
        "an ordinal or censored variable needs the probability of a rectangle, which is implemented for the "
        "Gaussian copula only",
        f"Use that copula, {_READ_AS_CONTINUOUS}",
        lambda spec: not spec.measurement.is_continuous and _has_other_copula(spec),
    ),
    UnsupportedCombination(
        "beside an ordinal or censored variable, `switch` works with normal margins only",
        'Use margins="normal", or let only the dependence switch',
        lambda spec: bool(spec.switching) and not spec.measurement.is_continuous and not spec.margins.is_normal,
    ),
    UnsupportedCombination(
        'tv_sigma="mean_reverting" needs one series of continuous variables, in which at most the dependence switches',
        "Use tv_sigma=True for a random walk",
        lambda spec: spec.margins.is_mean_reverting and not _is_plain_series(spec),
    ),
    UnsupportedCombination(
        'tv_sigma="mean_reverting" computes each variance from the earlier innovations, so it cannot bridge a gap or '
        "a missing value, or take tv_mu=True",
        'Pass gaps="break" to omit the rows after those, gaps="join" if the rows are consecutive, or tv_sigma=True',
        lambda spec: spec.margins.is_mean_reverting and spec.needs_filter,
    ),
    UnsupportedCombination(
        "include_mean=False needs one series of continuous variables, in which at most the dependence switches",
        "Leave it out to estimate the means",
        lambda spec: not spec.mean.has_intercept and not _is_plain_series(spec),
    ),
    UnsupportedCombination(
        "include_mean=False fixes the means at zero, so they cannot follow random walks",
        "Leave out either that or tv_mu=True",
        lambda spec: not spec.mean.has_intercept and bool(spec.mean.varying_means),
    ),
    UnsupportedCombination(
        "means, coefficients and margins can switch under the Gaussian copula only",
        'Use that copula, or let only the dependence switch with switch="rho"',
        lambda spec: bool(spec.switching) and _has_other_copula(spec),
    ),
)


def is_supported(spec: ModelSpec) -> bool:
    return not any(combination.applies_to(spec) for combination in UNSUPPORTED_COMBINATIONS)


def validate_support(spec: ModelSpec) -> None:
    for combination in UNSUPPORTED_COMBINATIONS:
        if combination.applies_to(spec):
            raise DataError(f"{combination.reason}. {combination.remedy}.")


def require_two_variables(spec: ModelSpec, result: str) -> None:
    """Refuse a `result`, such as "a contour plot", that is defined for two variables only."""
    if spec.variable_count != 2:
        raise DataError(f"{result} needs a fit of two variables, and this fit has {spec.variable_count}.")


def require_bundled_likelihood(spec: ModelSpec) -> None:
    """Refuse a result that evaluates or simulates the bundled model, if another may have been sampled."""
    if spec.custom_program and (change := spec.custom_program.likelihood_change):
        raise DataError(
            "this result is computed from the bundled model's likelihood, and the fit's `stan_file` may have "
            f"another: {change}. Edit only the priors and fit again, or compute the result in the program's "
            "generated quantities, which dcvar.draws returns."
        )
