"""Prior predictive draws against the prior distributions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.cases import fit_table_with_gaps
from support.known import build_known_fit, simulate_table

import dcvar as dv
from dcvar.model.copula import CopulaSpec
from dcvar.model.spec import DependenceSpec, MeanSpec


def assert_follows(draws, distribution):
    assert stats.kstest(draws, distribution.cdf).pvalue > 1e-4


def test_parameters_follow_the_priors_that_are_given():
    priors = dv.Priors(mu_sd=0.3, phi_sd=0.1, sigma_mean=2, z_rho_sd=0.5, sigma_omega_mean=0.02)
    fit = fit_table_with_gaps("dcvar")
    drawn = dv.prior_predictive(fit, 2000, priors=priors)
    prior = drawn.prior
    assert_follows(prior.mu.ravel(), stats.norm(0, 0.3))
    assert_follows(prior.phi.ravel(), stats.norm(0, 0.1))
    assert_follows(prior.scale.ravel(), stats.expon(0.01, 2))
    assert_follows(prior.random_walks["z"].step_sd, stats.expon(0.001, 0.02))
    # The first complete row is at time 2, and the walk moves through the gaps.
    assert_follows(
        (np.arctanh(drawn.copula_parameter[-1]) - prior.z[0]) / prior.random_walks["z"].step_sd,
        stats.norm(0, np.sqrt(58)),
    )
    assert drawn.explosive == 0
    assert drawn.labels["time"].tolist() == fit.series.labels["time"].tolist()[2:]


def test_series_come_from_the_drawn_parameters_and_not_from_the_data():
    fit = build_known_fit(simulate_table(), n_draws=3)
    drawn = dv.prior_predictive(fit, 2000)
    mu, phi, sd = drawn.prior.mu[:, 0], drawn.prior.phi[0, :, :, 0], drawn.prior.scale[:, 0]
    e = (drawn.values[5] - mu - np.einsum("ijs,js->is", phi, drawn.values[4] - mu)) / sd
    rho = drawn.copula_parameter[5]
    assert_follows(np.r_[e[0], (e[1] - rho * e[0]) / np.sqrt(1 - rho**2)], stats.norm())
    assert drawn.explosive == np.mean(np.abs(np.linalg.eigvals(np.moveaxis(phi, -1, 0))).max(axis=1) >= 1)


def test_hidden_states_follow_the_sticky_prior():
    drawn = dv.prior_predictive(fit_table_with_gaps("hmm"), 2000)
    assert_follows(drawn.prior.transition_matrix[1, 1], stats.beta(10, 1))
    assert (
        stats.binomtest(int((drawn.copula_parameter[0] == drawn.copula_parameter[1]).sum()), 2000, 10 / 11).pvalue
        > 1e-4
    )


def test_a_copula_s_constant_parameters_follow_their_prior():
    fit = build_known_fit(
        simulate_table(),
        DependenceSpec(copula=CopulaSpec.from_argument("t")),
        3,
        copula_parameters={"nu": np.array([5.0])},
    )
    assert_follows(dv.prior_predictive(fit, 1000).prior.copula_parameters["nu"], stats.gamma(2, 2, 10))


def test_only_switching_coefficients_differ_between_states():
    fit = fit_table_with_gaps("hmm")
    spec = replace(fit.spec, mean=MeanSpec(switching=("phi11",)))
    drawn = dv.prior_predictive(replace(fit, spec=spec), 5).prior.phi[0]
    assert (drawn[:, :, 0] != drawn[:, :, 1]).all(axis=-1).tolist() == [[True, False], [False, False]]


def test_explosive_draws_stay_finite_on_a_long_series():
    assert np.isfinite(dv.prior_predictive(build_known_fit(simulate_table(3000), n_draws=3), 100).summary()["sd"]).all()


@pytest.mark.parametrize("options", [{"n_sample": 0}, {"n_sample": 10**9}, {"priors": {"phi_sd": 1}}])
def test_bad_arguments_are_named(options):
    with pytest.raises(dv.DataError, match=f"`{next(iter(options))}`"):
        dv.prior_predictive(build_known_fit(simulate_table(), n_draws=3), **options)
