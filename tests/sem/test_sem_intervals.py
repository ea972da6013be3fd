"""Ordinal and censored items: how they are read, and their filter against independent answers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support.programs import build_problem, capture_problem

import dcvar as dv
from dcvar import chunking
from dcvar.inference.kalman import KalmanFilter
from dcvar.parameterization.initial_estimates import InitialEstimates
from tests.sem import plain

TIME_VARYING = {"tv_rho": True, "tv_phi": ["phi11", "phi21"], "tv_sigma": True}
LIKERT = {"loadings": [1, 0.8, -0.9], "sigma_e": 0.7, "intercepts": [1.8, 3, 4], "rho": 0.6}


def simulate_likert_items(n_time, **options):
    return dv.simulate_dcvar_sem(n_time, **LIKERT | options, measurement="ordinal", limits=(1, 5), seed=1)


def simulate_mixed_items(n_time=36, diary=False):
    """An ordinal, a censored and a reversed ordinal item; then a continuous, a binary and a three-level item."""
    table, keywords = plain.simulate_item_table(n_time, diary)
    table = table.assign(
        y1_1=table["y1_1"].round().clip(1, 5),
        y1_2=table["y1_2"].clip(lower=48),
        y1_3=(2 * table["y1_3"]).round().clip(-4, 0),
        y2_2=np.sign(table["y2_2"] - 50),
        y2_3=table["y2_3"].round().clip(-2, 0),
    )
    return table, keywords


def build_case(diary=False, n_time=None, **options):
    table, keywords = simulate_mixed_items(n_time or (44 if diary else 32), diary)
    return capture_problem(dv.dcvar_sem, table, **keywords, **options)


def compute_numpy_log_densities(model):
    return np.vstack([block.log_density for block in KalmanFilter(model)])


@pytest.fixture(scope="module")
def long_case():
    """Near the truth, since 1000 rows make the normal approximation precise."""
    simulation = simulate_likert_items(1300)
    return simulation, plain.build_fit(*plain.specify_model(simulation.data[:1000], simulation.indicators), draws=100)


def test_each_item_is_read_on_its_own_scale():
    problem = build_case()
    kinds = [scale.kind for scale in problem.spec.indicators.scales]
    assert kinds == ["ordinal", "censored", "ordinal", "continuous", "ordinal", "ordinal"]
    assert problem.program == "sem_state_space"


@pytest.mark.parametrize("options", [{"measurement": "continuous"}, {"margins": "student_t"}])
def test_items_stay_continuous_on_request_or_under_other_margins(options):
    assert build_case(**options).program in ("sem_normal", "sem_mixed")


def test_an_items_name_takes_precedence_over_its_variables():
    measurement = {"latent1": "continuous", "y1_1": "ordinal"}
    scales = build_case(measurement=measurement, limits={"y1_1": (0, 6)}).spec.indicators.scales
    assert scales[0].levels == tuple(range(7))
    assert [scale.kind for scale in scales[1:5]] == ["continuous"] * 3 + ["ordinal"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [1, 1, 1]), ({"loadings": 1}, [1, np.nan, np.nan]), ({"sigma_e": [0.5, None, None]}, [0.5, 1, 1])],
)
def test_a_binary_item_has_a_fixed_error_sd_unless_a_fixed_loading_scales_it(options, expected):
    simulation = dv.simulate_dcvar_sem(100, seed=1)
    spec, series = plain.specify_model(np.sign(simulation.data.drop(columns="time")), simulation.indicators, **options)
    error_sds = np.array(spec.indicators.error_sds, float) * series.get_item_values("scale")
    assert error_sds == pytest.approx(expected * 2, nan_ok=True)


@pytest.mark.parametrize(("diary", "options"), [(False, {}), (True, TIME_VARYING)])
def test_the_filter_is_the_plain_scalar_one(diary, options, monkeypatch):
    monkeypatch.setattr(chunking, "_ELEMENT_COUNT", 1)
    problem = build_case(diary, **options)
    fit = plain.build_fit(problem.spec, problem.series, draws=2)
    expected = plain.compute_filter_log_densities(fit.spec, fit.series, plain.select_draw(fit.posterior, 1))
    assert compute_numpy_log_densities(fit)[:, 1] == pytest.approx(expected, abs=1e-9)


def test_the_filter_is_within_0_03_of_the_integral_over_a_run_of_four_rows():
    simulation = simulate_likert_items(120)
    day, beep = np.divmod(simulation.data.pop("time") - 1, 4)
    table = simulation.data.assign(day=day, beep=beep)
    fit = plain.build_fit(*plain.specify_model(table, simulation.indicators, day_var="day", beep_var="beep"), draws=2)
    actual = compute_numpy_log_densities(fit)[:, 0].reshape(-1, 4).sum(axis=1)

    draw, axis = plain.select_draw(fit.posterior, 0), np.linspace(-5, 5, 51)
    items, points = draw.indicators, np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    phi, scale, rho = plain.compute_step_parameters(fit.spec, fit.series, draw, 1)
    area = (axis[1] - axis[0]) ** 2
    kernel = stats.multivariate_normal(cov=plain.build_covariance(scale, rho)).pdf(points[:, None] - points @ phi.T)
    expected = []
    for rows in np.arange(120).reshape(-1, 4):
        mass = area * stats.multivariate_normal(cov=plain.build_initial_covariance(draw)).pdf(points)
        for row in rows:
            mass = mass if row == rows[0] else area * kernel @ mass
            for index, item in enumerate(fit.series.items):
                bounds = plain.get_item_bounds(fit.spec, fit.series, draw, row, index)
                means = items.intercepts[index] + items.loadings[index] * points[:, item.variable]
                lower, upper = special.ndtr((bounds[:, None] - means) / items.error_sd[index])
                mass = mass * (upper - lower)
        expected.append(np.log(mass.sum()))
    assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.03


def test_the_posterior_mode_recovers_the_truth_that_continuous_items_miss(long_case):
    simulation, fit = long_case
    table, truth = fit.to_frame(units="data").set_index("variable"), simulation.true_params
    expected = {"Phi": truth["Phi"], "rho": 0.6, "loadings": truth["loadings"][:, 1:], "sigma_e": truth["sigma_e"]}
    for name, values in (expected | {"thresholds": [1.5, 2.5, 3.5, 4.5] * 6}).items():
        rows = table[table.index.str.split("[").str[0] == name]
        assert (np.abs(rows["mean"] - np.ravel(values)) < 4 * rows["sd"]).all()
    problem = plain.specify_model(simulation.data[:1000], simulation.indicators, measurement="continuous")
    row = plain.build_fit(*problem, draws=100).to_frame(units="data").set_index("variable").loc["loadings[y1_2]"]
    assert abs(row["mean"] - 0.8) > 4 * row["sd"]


def test_ties_at_a_floor_do_not_make_the_scales_time_varying():
    simulation = dv.simulate_dcvar_sem(300, loadings=[1, 0.8, -0.9], sigma_e=0.5, rho=0.6, seed=2)
    table, (binary, censored) = simulation.data, simulation.indicators.values()
    table[binary], table[censored] = (table[binary] > 0.3).astype(int), table[censored].clip(lower=0.3)
    assert not plain.specify_model(table, simulation.indicators, tv_sigma="auto")[0].margins.is_time_varying


def test_a_change_in_the_latent_scales_is_detected_through_a_floor():
    sds = np.where(np.arange(399) < 200, 1, 2.5)[:, None] * [1, 1]
    simulation = dv.simulate_dcvar_sem(400, measurement="censored", limits=(-0.5, None), sigma_trajectory=sds, seed=1)
    spec, _ = plain.specify_model(simulation.data, simulation.indicators, tv_sigma="auto", tv_mu=False)
    assert spec.margins.is_time_varying


def test_the_pit_is_uniform_under_the_true_model(long_case):
    _, fit = long_case
    assert (dv.pit_test(fit)[["p_value", "p_shape"]] > 0.002).all(axis=None)


def test_forecasts_and_predictions_are_possible_responses_with_the_items_frequencies(long_case):
    simulation, fit = long_case
    items = fit.forecast(200).item_draws.to_numpy()[:, :, 20:].reshape(-1, 6)
    assert set(np.unique(items)) == {1, 2, 3, 4, 5}
    assert (items == 1).mean(axis=0) == pytest.approx((simulation.Y[:1000] == 1).mean(axis=0), abs=0.04)
    table = fit.predict(simulation.data[1000:])
    assert set(table["lower"]) | set(table["upper"]) <= {1, 2, 3, 4, 5}
    assert table["observed"].between(table["lower"], table["upper"]).mean() > 0.95
    assert (table["observed"] - table["mean"]).mean() == pytest.approx(0, abs=0.1)
    assert fit.fitted().iloc[:, 1:].mean().to_numpy() == pytest.approx(simulation.Y[:1000].mean(axis=0), abs=0.04)


def test_replicated_scores_have_the_datas_mean_and_sd(long_case):
    _, fit = long_case
    values = dv.replicates(fit).values
    assert values.std(axis=0).mean(axis=-1) == pytest.approx(fit.series.values.std(axis=0), rel=0.02)
    assert values.mean(axis=(0, 2)) == pytest.approx(fit.series.values.mean(axis=0), abs=0.04)


def test_the_latent_states_cover_the_true_ones(long_case):
    simulation, fit = long_case
    states, true_states = dv.latent_states(fit), simulation.latent_states[:1000].T.ravel()
    assert (np.abs(states["mean"] - true_states) < 1.96 * states["sd"]).mean() == pytest.approx(0.95, abs=0.025)


def test_a_saved_fit_keeps_its_scales_and_thresholds(tmp_path):
    problem = build_case(diary=True, tv_rho=True)
    fit = plain.build_fit(problem.spec, problem.series, draws=20)
    fit.save(tmp_path / "sem.nc")
    loaded = dv.load(tmp_path / "sem.nc")
    assert loaded.spec == fit.spec
    assert "thresholds[y1_1>2]" in loaded.to_frame()["variable"].tolist()
    for call in (type(fit).to_frame, type(fit).predict, dv.pit_values):
        pd.testing.assert_frame_equal(call(loaded), call(fit))
    assert np.isfinite(loaded.idata["log_prior"]["thresholds"]).all()


def test_a_probability_is_not_compared_with_a_density():
    problems = {measurement: build_case(measurement=measurement) for measurement in ("auto", "continuous")}
    fits = {name: plain.build_fit(problem.spec, problem.series, draws=20) for name, problem in problems.items()}
    with pytest.raises(dv.DataError, match="'y1_1' is ordinal"):
        dv.compare(fits)


def test_the_simulator_rounds_or_clips_each_variables_items():
    exact = dv.simulate_dcvar_sem(50, seed=1).Y
    actual = dv.simulate_dcvar_sem(50, measurement=["ordinal", "censored"], limits=[(-1, 1), (0, None)], seed=1).Y
    assert actual[:, :3].tolist() == exact[:, :3].round().clip(-1, 1).tolist()
    assert actual[:, 3:].tolist() == exact[:, 3:].clip(min=0).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("diary", "options", "held_out"),
    [
        (False, {}, []),
        (True, TIME_VARYING, []),
        (False, {"tv_rho": True}, [4, 17]),
        (False, {"loadings": [1, 6, -0.7], "sigma_e": {"latent2": 0.8}, "intercepts": False}, []),
    ],
)
def test_stans_log_density_is_the_plain_one(diary, options, held_out):
    problem = build_case(diary, **options)
    estimates = InitialEstimates(problem.series.hold_out_transitions(held_out), problem.spec.priors)
    plain.assert_same_posterior(build_problem(problem.spec, estimates))


@pytest.mark.slow
def test_stans_windows_change_a_long_runs_log_likelihood_by_less_than_0_001():
    problem = build_case(n_time=200)
    points = np.random.default_rng(2).standard_normal((2, plain.count_coordinates(problem.data)))
    differences = [
        plain.evaluate_in_stan(problem, x)[0] - plain.compute_plain_log_posterior(problem, x) for x in points
    ]
    assert problem.data["layer_size"][0] > 5
    assert differences[0] == pytest.approx(differences[1], abs=1e-3)


@pytest.mark.slow
def test_stans_filter_is_exact_for_continuous_items():
    table, keywords = plain.simulate_item_table(32)
    problem = capture_problem(dv.dcvar_sem, table, **keywords, tv_rho=True)
    spec = replace(problem.spec, mean=replace(problem.spec.mean, has_latent_lags=True))
    problem = build_problem(spec, problem.parameterization.estimates)
    assert problem.program == "sem_state_space"
    plain.assert_same_posterior(problem)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")  # the chains are short
def test_a_fit_to_likert_items_recovers_the_truth():
    simulation = simulate_likert_items(300)
    sampler = {"chains": 2, "parallel_chains": 1, "iter_sampling": 300, "seed": 1, "show_progress": False}
    fit = dv.dcvar_sem(simulation.data, simulation.indicators, **sampler)
    table, truth = fit.to_frame(units="data").set_index("variable"), simulation.true_params
    expected = {"Phi": truth["Phi"], "rho": 0.6, "loadings": truth["loadings"][:, 1:]}
    for name, values in (expected | {name: truth[name] for name in ("sigma_e", "intercepts")}).items():
        rows = table[table.index.str.split("[").str[0] == name]
        assert (np.abs(rows["mean"] - np.ravel(values)) < 4 * rows["sd"]).all()
    assert not fit.diagnostics.n_divergent
    assert fit.diagnostics.max_rhat < 1.05
