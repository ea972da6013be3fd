"""Every public function of a fit takes more variables and lags, or refuses them with a reason."""

import inspect
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support.known import build_var_fit, simulate_var_table
from support.multivariate import VINE_ORDER, add_noise, build_constant_fit, build_regime_fit, build_step_fit

import dcvar as dv
from dcvar.model.spec import DependenceSpec

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")

TABLE = simulate_var_table(4, 2, n_time=43).assign(x=np.random.default_rng(1).normal(size=43))
TABLE.loc[20, "y2"] = np.nan
ROWS, LATER_ROWS = TABLE.head(40).drop([9, 10]), TABLE.tail(3)
DRAW_COUNT = 60
MAY_BE_UNDEFINED = ["pareto_k", "rhat", "turning_point"]  # for identical draws, or for a monotone copula


def build_covariate_fit(data, **options):
    dependence = DependenceSpec(has_covariates=True, vine_order=VINE_ORDER)
    beta = np.random.default_rng(0).normal(0.1, 0.02, (6, 1, DRAW_COUNT))
    return build_var_fit(data, 2, dependence, reading={"covariates": "x"}, beta=beta, **options)


def build_censored_fit(data, **options):
    measured = {"measurement": ["continuous", "censored", "continuous", "continuous"]}
    floor = data["y2"].quantile(0.2)
    measured["limits"] = [(None, None), (floor, None), (None, None), (None, None)]
    return build_constant_fit(data.assign(y2=data["y2"].clip(floor)), measured=measured, **options)


BUILDERS = {
    "constant": build_constant_fit,
    "walk": lambda data, **options: build_step_fit(data, walks={"phi13_lag2": (np.zeros((37, 1)), 0.01)}, **options),
    "hmm": build_regime_fit,
    "covariate": build_covariate_fit,
    "t": lambda data, **options: build_constant_fit(data, 1, nu=5, **options),
    "censored": build_censored_fit,
    "no_lags": lambda data, **options: build_constant_fit(data, 0, **options),
    "bivariate": lambda data, **options: build_var_fit(data.drop(columns=["y3", "y4"]), 3, **options),
}


@cache
def get_fit(kind):
    return add_noise(BUILDERS[kind](ROWS, n_draws=DRAW_COUNT))


def get_weights(fit):
    return np.ones(fit.spec.variable_count)


def get_future_covariates(fit):
    return LATER_ROWS[["x"]] if fit.spec.dependence.has_covariates else None


CALLS = {
    name: function
    for name in dv.__all__
    if inspect.isfunction(function := getattr(dv, name)) and next(iter(inspect.signature(function).parameters)) == "fit"
} | {
    "contrast": lambda fit: dv.contrast(fit, {"before": (None, 20), "after": (21, None)}),
    "compute_risk": lambda fit: dv.compute_risk(
        fit, get_weights(fit), 3, covariates=get_future_covariates(fit), n_draws=1000
    ),
    "run_backtest": lambda fit: dv.run_backtest(fit, LATER_ROWS, get_weights(fit)).table,
    "prior_predictive": lambda fit: dv.prior_predictive(fit, 20).dependence(),
    "replicates": lambda fit: dv.replicates(fit).summary().dropna(),
    "compare": lambda fit: dv.compare({"first": fit, "second": add_noise(fit)}).select_dtypes(float).iloc[1:],
    "plot_forecast": lambda fit: dv.plot_forecast(fit, 3, covariates=get_future_covariates(fit), cumulative=True),
    "hmm_states": lambda fit: repr(dv.hmm_states(fit)),
    "orthogonal_impulse": lambda fit: dv.impulse_response(fit, 2, shock="orthogonal"),
    "derived_draws": lambda fit: dv.draws(fit, ["rho", "z_rho", "mu_t", "sigma_t", "spectral_radius", "eps"]),
    "idata": lambda fit: fit.idata.load(),
    "summary": lambda fit: repr(fit) + repr(fit.summary()),
    "coef": lambda fit: fit.coef(units="data"),
    "to_frame": dv.Fit.to_frame,
    "fitted": lambda fit: fit.fitted().tail(10),
    "predict": lambda fit: fit.predict(LATER_ROWS),
    "forecast": lambda fit: fit.forecast(3, covariates=get_future_covariates(fit)).dependence(),
    "append_rows": lambda fit: dv.compute_network(fit.append_rows(LATER_ROWS), "contemporaneous", at=43),
    "loo": lambda fit: fit.loo().pointwise,
    "lfo": lambda fit: fit.lfo(start=36, max_refits=0).elpd,
}

# For each function that some fits do not have: the reason, and the kinds of fit that do have it.
WITH_LAGS = set(BUILDERS) - {"no_lags"}
NEEDS_LAGS = ("compute_granger_test", "compute_network", "phi_trajectory", "plot_network", "plot_phi")
REFUSALS = (
    dict.fromkeys((*NEEDS_LAGS, "plot_phi_trajectory"), ("lags=0", WITH_LAGS))
    | dict.fromkeys(("screen_copulas", "plot_residuals"), ("needs a fit of two variables", {"bivariate"}))
    | dict.fromkeys(("hmm_states", "hmm_state_params", "plot_hmm_states", "plot_transition"), ("dcvar_hmm", {"hmm"}))
    | dict.fromkeys(("random_effects", "predictor_effects", "plot_random_effects"), ("dcvar_multilevel", set()))
    | dict.fromkeys(("latent_states", "plot_latent_states"), ("dcvar_sem", set()))
    | dict.fromkeys(
        ("compute_risk", "compute_covariance", "run_backtest"), ("continuous", set(BUILDERS) - {"censored"})
    )
    | {
        "applicability_check": ("dcvar_constant|lags=0", {"constant", "t", "censored", "bivariate"}),
        "contrast": ("is constant", {"walk", "hmm", "covariate"}),
        "covariate_effects": ("dcvar_covariate", {"covariate"}),
    }
)
# Plots are slow, and most do not depend on the kind of dependence.
OTHER_PLOTS = [("walk", "plot_rho"), ("hmm", "plot_hmm_states"), ("hmm", "plot_network"), ("no_lags", "plot_phi")]
CASES = [(kind, name) for kind in BUILDERS for name in CALLS if kind == "constant" or not name.startswith("plot_")]


@pytest.mark.parametrize(("kind", "name"), CASES + OTHER_PLOTS)
def test_a_function_gives_finite_results_or_a_reason(kind, name, monkeypatch):
    def truncate_fit(fit, series):  # in place of sampling
        return replace(fit, series=series, posterior=fit.posterior.select_walk_times(slice(len(series.values) - 1)))

    monkeypatch.setattr("dcvar.checks.lfo.refit_model", truncate_fit)
    reason, supported_kinds = REFUSALS.get(name, ("", BUILDERS))
    if kind not in supported_kinds:
        with pytest.raises(dv.DataError, match=reason):
            CALLS[name](get_fit(kind))
        return
    result = CALLS[name](get_fit(kind))
    assert result is not None
    if isinstance(result, pd.DataFrame):
        numbers = result.select_dtypes(float).drop(columns=MAY_BE_UNDEFINED, errors="ignore")
        assert len(result)
        assert np.isfinite(numbers).all(axis=None)
