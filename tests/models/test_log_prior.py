"""The log prior densities, against SciPy's distributions."""

from dataclasses import fields, replace

import numpy as np
import pytest
from scipy import stats
from support import known
from support.cases import ROOT

import dcvar as dv
from dcvar.model.copula import CopulaSpec
from dcvar.model.log_prior import compute_log_prior
from dcvar.model.measurement import build_threshold_maps, compute_thresholds
from dcvar.model.spec import DependenceSpec
from tests.sem import plain

# Every setting differs from its default and from the others, so that a wrong field shows.
PRIORS = dv.Priors(**{field.name: 0.3 + 0.07 * index for index, field in enumerate(fields(dv.Priors))})
FLOOR = 0.01


def set_priors(fit):
    return replace(fit, spec=replace(fit.spec, priors=PRIORS))


def load_fit(name):
    return set_priors(dv.load(ROOT / "tests" / "saved" / "format_1" / f"{name}.nc"))


def sum_elements(values):
    return np.reshape(values, (-1, np.shape(values)[-1])).sum(axis=0)


def stack_draws(fit, name):
    """Return (element, draw)."""
    return dv.draws(fit, name).to_numpy().reshape(fit.n_draws, -1).T


def assert_log_prior(fit, expected, is_complete=True):
    result = compute_log_prior(fit)
    if is_complete:
        assert result.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(result[name], sum_elements(values), atol=1e-9, err_msg=name)


def compute_shared_priors(posterior):
    return {
        "mu": stats.norm(0, PRIORS.mu_sd).logpdf(posterior.mu),
        "Phi": stats.norm(0, PRIORS.phi_sd).logpdf(posterior.phi),
        "sigma_eps": stats.expon(FLOOR, PRIORS.sigma_mean).logpdf(posterior.scale),
        "z_rho": stats.norm(0, PRIORS.z_rho_sd).logpdf(posterior.z),
    }


def compute_walk_prior(posterior):
    return {"sigma_omega": stats.expon(0.001, PRIORS.sigma_omega_mean).logpdf(posterior.random_walks["z"].step_sd)}


def test_prior_of_the_constant_model():
    fit = load_fit("constant")
    assert_log_prior(fit, compute_shared_priors(fit.posterior))


def test_prior_of_covariate_effects():
    fit = load_fit("covariate")
    expected = {
        "beta": stats.norm(0, PRIORS.beta_sd).logpdf(fit.posterior.beta),
        "mean_effects": stats.norm(0, PRIORS.mean_effect_sd).logpdf(fit.posterior.mean_effects),
    }
    assert_log_prior(fit, compute_shared_priors(fit.posterior) | compute_walk_prior(fit.posterior) | expected)


def test_prior_of_step_sds():
    fit = load_fit("drifting")
    tau_phi, tau_sigma = (stack_draws(fit, name) for name in ("tau_phi", "tau_sigma"))
    expected = {
        "tau_phi": stats.expon(0, PRIORS.tau_phi_mean).logpdf(tau_phi),
        "tau_sigma": stats.expon(0, PRIORS.tau_sigma_mean).logpdf(tau_sigma),
    }
    assert_log_prior(fit, compute_shared_priors(fit.posterior) | compute_walk_prior(fit.posterior) | expected)


def test_prior_of_a_switching_model_counts_shared_coefficients_once():
    fit = load_fit("switching")  # of the coefficients, only phi11 switches
    phi, transition_matrix = fit.posterior.phi[0], fit.posterior.transition_matrix
    concentration = [PRIORS.stay_weight, PRIORS.switch_weight]
    expected = {
        "Phi": stats.norm(0, PRIORS.phi_sd).logpdf([*phi[0, 0], phi[0, 1, 0], phi[1, 0, 0], phi[1, 1, 0]]),
        "A": [
            stats.dirichlet(concentration).logpdf(transition_matrix[0]),
            stats.dirichlet(concentration[::-1]).logpdf(transition_matrix[1]),
        ],
    }
    assert_log_prior(fit, compute_shared_priors(fit.posterior) | expected)


@pytest.mark.parametrize("margin", ["exponential", "gamma", "skew_normal", "student_t"])
def test_prior_of_each_margin(margin):
    rng = np.random.default_rng(1)
    scale, shape = rng.uniform(0.1, 0.9, (2, 2, 1, 5))
    shape += 2 if margin == "student_t" else 0
    expected = {
        "exponential": {"sigma_exp": stats.lognorm(0.5).logpdf(scale)},
        "gamma": {
            "sigma_gam": stats.lognorm(0.5).logpdf(scale * np.sqrt(shape)),
            "shape_gam": stats.lognorm(0.5).logpdf(shape),
        },
        "skew_normal": {
            "omega": stats.truncnorm(FLOOR, np.inf).logpdf(scale),
            "delta": stats.truncnorm(-2, 2, scale=0.5).logpdf(shape),
        },
        "student_t": {
            "sigma_student": stats.expon(FLOOR, PRIORS.sigma_mean).logpdf(scale),
            "nu": stats.gamma(2, 2, 10).logpdf(shape),
        },
    }
    fit = known.build_known_fit(known.simulate_table(), n_draws=5, margins=margin, scale=scale, shape=shape)
    assert_log_prior(set_priors(fit), expected[margin], is_complete=False)


def test_prior_of_the_t_copula():
    nu = np.array([2.5, 8, 40])
    dependence = DependenceSpec(copula=CopulaSpec.from_argument("t"))
    fit = known.build_known_fit(known.simulate_table(), dependence, n_draws=3, copula_parameters={"nu": nu})
    assert_log_prior(fit, {"copula_nu": stats.gamma(2, 2, 10).logpdf(nu)}, is_complete=False)


def test_prior_of_thresholds_is_that_of_their_spacings():
    fit = load_fit("ratings")
    spacings = np.random.default_rng(1).normal(size=(4, fit.n_draws))
    thresholds = compute_thresholds(build_threshold_maps(fit.spec.measurement, fit.series), spacings)
    densities = stats.norm(0, PRIORS.threshold_sd).logpdf(spacings)
    expected = {"thresholds1": densities[:2], "thresholds2": densities[2:]}
    assert_log_prior(replace(fit, posterior=replace(fit.posterior, thresholds=thresholds)), expected, is_complete=False)


def test_prior_of_a_multilevel_model():
    fit = load_fit("multilevel")
    posterior = fit.posterior
    group_scales = [
        PRIORS.tau_mu_scale,
        PRIORS.tau_phi_scale,
        PRIORS.tau_log_sigma_scale,
        PRIORS.tau_z_rho_scale,
    ]
    scales = np.repeat(group_scales, [2, 4, 2, 1])[:, None]
    expected = {
        "random_effect_sd": np.log(2) + stats.t(3, 0, scales).logpdf(posterior.random_effects.sd),
        "predictor_effects": stats.norm(0, scales).logpdf(posterior.random_effects.predictor_effects),
        "tau_phi_tv": stats.expon(0, PRIORS.tau_phi_mean).logpdf(posterior.random_walks["phi11"].step_sd),
    }
    assert_log_prior(fit, compute_shared_priors(posterior) | expected)


def test_prior_of_a_latent_model_is_that_of_the_sampled_values():
    data, keywords = plain.simulate_item_table(44, diary=True)
    spec, series = plain.specify_model(data, **keywords)
    fit = plain.build_fit(spec, series, draws=6)
    stan_data = fit.stan_data
    coordinate_count = plain.count_coordinates(stan_data)
    output = plain.compute_stan_output(stan_data, np.random.default_rng(0).standard_normal((coordinate_count, 6)))
    loadings, log_error_sds, offsets = np.split(output["parameter_vector"][12:], 3)
    later_items = [1, 2, 4, 5]
    expected = {
        "mu": stats.norm(0, PRIORS.mu_sd).logpdf(output["mu"]),
        "loadings": stats.norm(0, PRIORS.loading_sd).logpdf(loadings[later_items]),
        "sigma_e": stats.lognorm(1, scale=PRIORS.sigma_e_median).logpdf(np.exp(log_error_sds)),
        "intercepts": stats.norm(0, PRIORS.mu_sd).logpdf(offsets[later_items]),
        "start_sd": stats.lognorm(1).logpdf(np.exp(output["parameter_vector"][9:11])),
        "start_rho": stats.norm.logpdf(output["parameter_vector"][11]),
    }
    assert_log_prior(set_priors(fit), compute_shared_priors(fit.posterior) | expected)


def test_fixed_item_parameters_have_no_prior():
    data, keywords = plain.simulate_item_table()
    spec, series = plain.specify_model(data, **keywords, loadings=[1, 1, 1], sigma_e=1, intercepts=False)
    fit = set_priors(plain.build_fit(spec, series, draws=6))
    assert_log_prior(fit, compute_shared_priors(fit.posterior))
