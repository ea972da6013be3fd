"""What the fitter and the simulator accept, decide and refuse, before any sampling."""

import numpy as np
import pandas as pd
import pytest

import dcvar as dv
from tests.sem import plain

SIMULATION = dv.simulate_dcvar_sem(80, seed=1)
TABLE, INDICATORS = SIMULATION.data, SIMULATION.indicators
FIRST_ITEMS, SECOND_ITEMS = INDICATORS.values()
FIXED = {"loadings": 0.8**0.5, "sigma_e": 0.2**0.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"indicators": FIRST_ITEMS}, "two latent names"),
        ({"indicators": {"a": FIRST_ITEMS, "b": SECOND_ITEMS[:1], "c": SECOND_ITEMS[1:]}}, "two latent names"),
        ({"indicators": {"a": FIRST_ITEMS, "b": []}}, "needs an item"),
        ({"indicators": {"a": FIRST_ITEMS, "b": FIRST_ITEMS}}, "named twice"),
        ({"indicators": {"a": FIRST_ITEMS, "b": ["y2_1", "y2_9"]}}, "unknown column 'y2_9'"),
        ({"indicators": {"time": FIRST_ITEMS, "b": SECOND_ITEMS}}, "another name"),
        ({"indicators": {"a": FIRST_ITEMS, "b": "y2_1"}}, "only item"),
        ({"data": TABLE.assign(y1_2=3)}, "'y1_2' is constant"),
        ({"data": TABLE.assign(y1_2=np.nan)}, "only 0 answers"),
        ({"data": TABLE.assign(y1_2=1 - 2 * TABLE["y1_1"])}, "linear function"),
        ({"data": TABLE[:5]}, "too few transitions"),
        ({"data": TABLE[:1]}, "only 1 answers"),
        ({"data": TABLE.assign(time=TABLE["time"].mask(TABLE.index == 4))}, "time"),
        ({"loadings": [1, 1]}, "3 items of 'latent1'"),
        ({"loadings": [1, 0, 1]}, "nonzero"),
        ({"loadings": {"latent3": 1}}, "unknown latent variable"),
        ({"sigma_e": -1}, "positive"),
        ({"sigma_e": 1e-5}, "below its floor"),
        ({"intercepts": False}, "need intercepts"),
        ({"method": "niave"}, "Did you mean 'naive'"),
        ({"method": "naive", "sigma_e": 1}, "leave out"),
        ({"method": "naive", "tv_phi": True}, "tv_rho=True"),
        ({"tv_rho": "yes"}, "tv_rho"),
        ({"lambda": 1}, "here use `loadings`"),
        ({"J": 3}, "not needed"),
        ({"copula": "clayton"}, "cannot take `copula`"),
        ({"trend": True}, "cannot take `trend`"),
        ({"measurement": {"y1_9": "ordinal"}}, "unknown item or latent variable"),
        ({"measurement": {"y1_1": "likert"}}, "unknown `measurement`"),
        ({"measurement": "continuous", "limits": (1, 5)}, "has no effect"),
        ({"limits": (0, None)}, "'y1_1' has .* outside the limits"),
        ({"measurement": "ordinal", "margins": "t"}, "need normal margins"),
        ({"margins": "gamma"}, "skew_direction"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(dv.DataError, match=message):
        plain.specify_model(**{"data": TABLE, "indicators": INDICATORS} | options)


def test_two_lists_get_the_r_packages_names():
    assert plain.specify_model(TABLE, [FIRST_ITEMS, SECOND_ITEMS[:2]])[1].names == ("latent1", "latent2")


def test_fixed_loadings_get_intercepts_only_where_the_items_means_need_them():
    assert not plain.specify_model(TABLE + 40, INDICATORS, **FIXED)[0].indicators.has_intercepts
    assert plain.specify_model(TABLE.assign(y1_2=TABLE["y1_2"] + 1), INDICATORS, **FIXED)[0].indicators.has_intercepts


@pytest.mark.parametrize("options", [{}, FIXED])
def test_the_items_units_change_nothing(options):
    """R's priors assume unit scale, whatever the items are."""
    sliders = TABLE.assign(**TABLE[FIRST_ITEMS + SECOND_ITEMS] * 20 + 50)
    slider_options = options | {"sigma_e": 20 * options["sigma_e"]} if options else {}
    original, rescaled = (
        plain.build_fit(*plain.specify_model(data, INDICATORS, **keywords), 20)
        for data, keywords in ((TABLE, options), (sliders, slider_options))
    )
    assert rescaled.posterior.phi == pytest.approx(original.posterior.phi, abs=1e-3)
    assert rescaled.fitted()["y2_3"].to_numpy() == pytest.approx(original.fitted()["y2_3"] * 20 + 50, abs=0.05)


def test_a_tv_option_does_not_free_the_correlation():
    spec, _ = plain.specify_model(TABLE, INDICATORS, tv_phi=True, tv_sigma=True)
    assert "sigma_omega_mean" not in spec.prior_names


def test_an_unused_prior_is_reported_and_not_recorded():
    with pytest.warns(dv.DataWarning, match="loading_sd"):
        spec, _ = plain.specify_model(TABLE, INDICATORS, **FIXED, priors=dv.Priors(loading_sd=1))
    assert spec.priors == dv.Priors()


def test_a_poor_first_item_is_named():
    data = TABLE.assign(y1_1=np.random.default_rng(0).standard_normal(80))
    with pytest.warns(dv.DataWarning, match="'y1_1', sets its scale"):
        plain.specify_model(data, INDICATORS)


def test_items_may_be_labeled_ratings_and_have_any_name():
    labels = ["never", "seldom", "often", "always"]
    numbers = (TABLE[FIRST_ITEMS + SECOND_ITEMS] + 2.5).round().clip(1, 4)
    rated = numbers.apply(lambda values: pd.Categorical.from_codes(values.astype(int) - 1, labels, ordered=True))
    rated = rated.rename(columns={"y1_1": "good day", "y1_2": "happy"})
    _, series = plain.specify_model(rated, {"happy": ["good day", "happy", "y1_3"], "b": SECOND_ITEMS})
    assert series.responses.tolist() == numbers.to_numpy().tolist()


def compute_naive_scores(data):
    return plain.specify_model(data, INDICATORS, method="naive")[1].values


def test_naive_scores_are_plain_means_that_a_missing_item_does_not_shift():
    assert compute_naive_scores(TABLE)[:, 1] == pytest.approx(TABLE[SECOND_ITEMS].mean(axis=1).to_numpy())
    incomplete = TABLE.assign(y1_1=TABLE["y1_1"].mask(TABLE.index % 4 == 0))
    shifted = incomplete.assign(y1_1=incomplete["y1_1"] + 30)
    assert compute_naive_scores(shifted) == pytest.approx(compute_naive_scores(incomplete) + np.array([10, 0]))
    with pytest.warns(dv.DataWarning, match="'y1_3' runs against"):
        compute_naive_scores(TABLE.assign(y1_3=-TABLE["y1_3"]))


@pytest.mark.parametrize("margin", ["normal", "exponential", "gamma", "skew_normal", "student_t"])
def test_the_simulator_draws_the_scales_that_it_records(margin):
    shape = {"gamma": {"shape": 3}, "skew_normal": {"alpha": 4}, "student_t": {"nu": 9}}.get(margin)
    options = {"margins": margin, "skew_direction": [1, -1], "skew_params": shape}
    simulation = dv.simulate_dcvar_sem(
        20_000, loadings=[1, 2], sigma_e=[0.5, 3], sigma_eps=[0.4, 2.5], mu=[1, 2], seed=1, **options
    )
    truth, values = simulation.true_params, simulation.latent_states
    assert simulation.innovations.std(axis=0) == pytest.approx(truth["sigma_eps"], rel=0.04)
    assert simulation.innovations[1:] == pytest.approx(
        values[1:] - truth["mu"] - (values[:-1] - truth["mu"]) @ truth["Phi"].T
    )
    errors = simulation.Y.reshape(-1, 2, 2) - truth["loadings"] * values[:, :, None]
    assert errors.std(axis=0) == pytest.approx(truth["sigma_e"], rel=0.02)


def test_the_smallest_simulations_work_or_fail_clearly():
    assert dv.simulate_dcvar_sem(2, 1, rho_trajectory=[0.5]).data.columns.tolist() == ["time", "y1_1", "y2_1"]
    for options in ({"n_time": 1}, {"J": 0}, {"rho": 1.5}, {"J": 3, "loadings": [1, 2, 3, 4]}, {"sigma": 1}):
        with pytest.raises(dv.DataError):
            dv.simulate_dcvar_sem(**options)
