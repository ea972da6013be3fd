"""Networks and Granger tests equal independent answers, and their plots show the right edges."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from support.known import assemble_fit, build_known_fit, draw_var_parameters, simulate_table, simulate_var_table
from support.multivariate import (
    CORRELATION,
    NAMES,
    OTHER_CORRELATION,
    add_noise,
    build_constant_fit,
    build_least_squares_fit,
    build_regime_fit,
    build_step_fit,
    invert_to_partial,
)

import dcvar as dv
from dcvar.data.panel_reader import drop_unusable_units, read_panel_rows
from dcvar.model.posterior import RandomEffectDraws
from dcvar.model.spec import ModelSpec, RandomEffectsSpec

TABLE = simulate_var_table(4, 2, n_time=120)
PHI = draw_var_parameters(4, 2)[1]


def build_panel_fit(means, draw_count=4000):
    """Return a fit whose people have exactly these `means` (variable, person), and whose phi12 rises with the id."""
    person_count = means.shape[1]
    table = dv.simulate_dcvar_multilevel(person_count, 20, seed=1).data
    panel, _ = drop_unusable_units(read_panel_rows(table, ["y1", "y2"], "id"), np.ones((len(table), 2), bool))
    deviations = {"mu1": means[0], "mu2": means[1], "phi12": np.arange(person_count) / 100}
    draws = RandomEffectDraws(deviations={name: np.tile(x[:, None], draw_count) for name, x in deviations.items()})
    posterior = replace(build_known_fit(simulate_table(), n_draws=draw_count).posterior, random_effects=draws)
    return assemble_fit(ModelSpec(random_effects=RandomEffectsSpec(names=tuple(deviations))), panel, posterior)


def test_a_temporal_edge_leads_from_the_predictor_to_the_outcome():
    edges = dv.compute_network(build_constant_fit(TABLE, n_draws=2))
    assert list(edges) == ["source", "target", "lag", "mean", "sd", "q2.5", "q97.5"]
    assert len(edges) == 32
    assert edges.set_index(["source", "target", "lag"])["mean"]["y1", "y3", 2] == pytest.approx(PHI[1, 2, 0])


def test_temporal_edges_in_the_datas_units_are_scaled_by_the_ratio_of_sds():
    fit = build_panel_fit(np.eye(2, 5), 2)
    edges = dv.compute_network(fit, units="data").set_index(["source", "target"])["mean"]
    assert edges["y2", "y1"] == pytest.approx(0.8 * fit.series.scale[0] / fit.series.scale[1])


@pytest.mark.parametrize(("at", "correlation"), [(10, CORRELATION), (100, OTHER_CORRELATION)])
def test_contemporaneous_edges_are_the_partial_correlations_at_that_time(at, correlation):
    edges = dv.compute_network(build_step_fit(TABLE, n_draws=2), "contemporaneous", at=at)
    np.testing.assert_allclose(edges["mean"], invert_to_partial(correlation))


def test_a_drifting_network_is_averaged_over_the_rows_in_the_likelihood():
    edges = dv.compute_network(build_step_fit(TABLE, n_draws=2), "contemporaneous")
    expected = (invert_to_partial(CORRELATION) + invert_to_partial(OTHER_CORRELATION)) / 2  # 59 rows each
    np.testing.assert_allclose(edges["mean"], expected)


def test_a_switching_network_has_rows_for_each_state():
    fit = build_regime_fit(TABLE, n_draws=2)
    second_state = dv.compute_network(fit, "contemporaneous").query("state == 2")
    np.testing.assert_allclose(second_state["mean"], invert_to_partial(OTHER_CORRELATION))
    np.testing.assert_allclose(dv.compute_network(fit, "contemporaneous", state=2)["mean"], second_state["mean"])


def test_a_switching_network_at_a_time_mixes_the_states_by_their_probabilities():
    fit = build_regime_fit(TABLE.head(40), n_draws=2000)
    by_state = np.array([invert_to_partial(CORRELATION), invert_to_partial(OTHER_CORRELATION)])
    gamma = dv.hmm_states(fit).gamma
    time = gamma.min(axis=1).idxmax()
    errors = dv.compute_network(fit, "contemporaneous", at=time)["mean"] - gamma.loc[time].to_numpy() @ by_state
    assert (np.abs(errors) < 4 * np.ptp(by_state, axis=0) * 0.5 / np.sqrt(2000)).all()


def test_the_contemporaneous_edge_of_two_variables_is_rho():
    edges = dv.compute_network(build_known_fit(simulate_table(), n_draws=2), "contemporaneous")
    assert edges["mean"].item() == pytest.approx(0.6)


def test_a_persons_network_adds_their_random_effects():
    edges = dv.compute_network(build_panel_fit(np.eye(2, 5), 2), person=4).set_index(["source", "target"])
    assert edges["mean"]["y2", "y1"] == pytest.approx(0.83)


def test_the_between_person_interval_reflects_the_number_of_people():
    means = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 100).T
    edge = dv.compute_network(build_panel_fit(means), "between").iloc[0]
    # A quantile of 4000 draws has a standard error of 0.042 SDs, and Fisher's interval is good to about 0.005.
    tolerance = 4 * 0.042 * edge["sd"] + 0.005
    expected = stats.pearsonr(*means).confidence_interval()
    np.testing.assert_allclose(edge[["q2.5", "q97.5"]].astype(float), expected, atol=tolerance)


def test_the_granger_statistic_equals_the_wald_statistic_of_statsmodels():
    reference, fit = build_least_squares_fit(TABLE, 100)
    normals = np.random.default_rng(0).standard_normal((100, reference.params.size))
    normals = np.linalg.qr(normals - normals.mean(axis=0))[0] * np.sqrt(99)  # exactly the identity covariance
    errors = (normals @ np.linalg.cholesky(reference.cov_params()).T).reshape(100, 9, 4)
    fit.posterior.phi[..., 0, :] += errors[:, 1:].reshape(100, 2, 4, 4).transpose(1, 3, 2, 0)
    table = dv.compute_granger_test(fit)
    assert len(table) == 12
    for row in table.itertuples():
        expected = reference.test_causality(NAMES.index(row.target), NAMES.index(row.source), kind="wald")
        assert (row.statistic, row.df, row.p_value) == pytest.approx((expected.test_statistic, 2, expected.pvalue))
    np.testing.assert_allclose(table["p_adjusted"], multipletests(table["p_value"], method="holm")[1])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"type": "spatial"}, "temporal"),
        ({"type": "between"}, "dcvar_multilevel"),
        ({"type": "between", "at": 3}, "leave out"),
        ({"person": 1}, "dcvar_multilevel"),
        ({"state": 1}, "dcvar_hmm"),
        ({"at": 500}, "from 1 to 120"),
    ],
)
def test_a_network_that_the_fit_does_not_have_is_refused(keywords, message):
    with pytest.raises(dv.DataError, match=message):
        dv.compute_network(build_constant_fit(TABLE, n_draws=2), **keywords)


@pytest.mark.parametrize("show_all", [False, True])
def test_the_plot_omits_uncertain_edges_unless_asked(show_all):
    fit = add_noise(build_constant_fit(TABLE, 1, n_draws=200), 0.03)
    edges = dv.compute_network(fit)
    shown = edges[(edges["q2.5"] > 0) | (edges["q97.5"] < 0) | show_all]
    ax = dv.plot_network(fit, show_all=show_all)
    assert len(ax.lines) == len(shown)
    assert (len(shown) == 16) == show_all
    assert sum(line.is_dashed() for line in ax.lines) == (shown["mean"] < 0).sum()


def test_an_arrow_ends_at_its_target():
    phi = np.zeros((1, 4, 4, 1, 1))
    phi[0, 1, 0] = 0.5
    (line,) = dv.plot_network(build_constant_fit(TABLE, 1, n_draws=2, phi=phi)).lines
    np.testing.assert_allclose(line.get_xydata()[[0, -1]], [(0, 1), (1, 0)], atol=0.25)


def test_names_are_not_parsed_as_mathtext():
    fit = build_constant_fit(TABLE, 1, n_draws=2)
    ax = dv.plot_network(replace(fit, series=replace(fit.series, names=(r"$\no{$", *NAMES[1:]))), title=r"$\no{$")
    ax.figure.canvas.draw()
    assert r"\$\no{\$" in [text.get_text() for text in ax.texts]
