"""ArviZ's functions on `fit.idata` and on a saved file."""

import gc
import pickle
import weakref
from dataclasses import replace
from functools import cache

import arviz as az
import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats
from support import known
from support.cases import ROOT, fit_table_with_gaps

import dcvar as dv
from dcvar.io import netcdf
from dcvar.model.reporting import build_parameters
from dcvar.results import draws, inference_data

matplotlib.use("Agg")
# The saved fits have 40 draws, which is too few for reliable importance weights.
pytestmark = pytest.mark.filterwarnings(
    "ignore:LOO is unreliable",
    "ignore:Estimated shape parameter",
    "ignore:num_samples is larger",
    "ignore:At least one parameter has an ESS",
)
SAVED = ROOT / "tests" / "saved" / "format_1"
SEPARATELY_TESTED = ("sem_skewed", "custom_program", "margins")
MODEL_NAMES = sorted(path.stem for path in SAVED.glob("*.nc") if path.stem not in SEPARATELY_TESTED)


@cache
def load_fit(name):
    return dv.load(SAVED / f"{name}.nc")


def rename_variables(fit, names):
    return replace(fit, series=replace(fit.series, names=names))


@pytest.fixture(scope="module", params=["dcvar", "multilevel", "sem"])
def fit(request):
    return load_fit(request.param)


@pytest.fixture(scope="module", params=["idata", "file"])
def tree(request, fit, tmp_path_factory):
    if request.param == "idata":
        yield fit.idata
        return
    path = tmp_path_factory.mktemp("arviz") / "fit.nc"
    fit.save(path)
    with az.from_netcdf(path) as opened:
        yield opened


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def count_panels(plot_collection):
    return sum(axes.has_data() for axes in plot_collection.viz["figure"].item().axes)


def test_summary_has_the_parameters_and_no_trajectory(fit, tree):
    summary = az.summary(tree, round_to="none")
    np.testing.assert_allclose(summary["mean"].astype(float), fit.to_frame()["mean"])


def test_diagnose_agrees_on_divergences_and_ebfmi(fit, tree):
    _, diagnostics = az.diagnose(tree, show_diagnostics=False, return_diagnostics=True)
    assert diagnostics["divergent"]["n_divergent"] == fit.diagnostics.n_divergent
    assert diagnostics["bfmi"]["bfmi_values"].min().item() == pytest.approx(fit.diagnostics.min_ebfmi)


def test_loo_gives_the_pointwise_elpd_of_the_fit(fit, tree):
    np.testing.assert_allclose(az.loo(tree, pointwise=True).elpd_i, fit.loo().pointwise["elpd"], atol=1e-4)


def test_compare_gives_the_elpd_difference_of_the_fits(fit, tree):
    other = replace(fit, posterior=replace(fit.posterior, phi=fit.posterior.phi + 0.2))
    expected = dv.compare(fit=fit, other=other)["elpd_diff"]
    result = az.compare({"fit": tree, "other": other.idata}, round_to="none")["elpd_diff"]
    assert result.abs().to_dict() == pytest.approx(expected.abs().to_dict(), abs=1e-3)


@pytest.mark.parametrize("group", ["prior", "likelihood"])
def test_psense_gives_a_sensitivity_for_each_parameter(fit, tree, group):
    sensitivity = az.psense(tree, group=group)
    assert list(sensitivity) == list(build_parameters(fit))
    assert all((values > 0).all() for values in sensitivity.values())


@pytest.mark.parametrize("plot", [az.plot_trace, az.plot_rank])
def test_chain_plots_have_one_panel_per_parameter(fit, tree, plot):
    assert count_panels(plot(tree)) == len(fit.to_frame())


def test_forest_plot_shows_every_parameter(fit, tree):
    assert list(az.plot_forest(tree).viz["trunk"].data_vars) == list(build_parameters(fit))


@pytest.mark.parametrize("plot", [az.plot_ppc_dist, az.plot_loo_pit])
def test_predictive_plots_have_one_panel_per_variable(fit, tree, plot):
    figure = plot(tree).viz["figure"].item()
    assert [axes.get_title() for axes in figure.axes] == list(fit.series.names)


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_loo_agrees_for_every_model_including_a_hard_bound(name):
    fit = load_fit(name)
    assert az.loo(fit.idata).elpd == pytest.approx(fit.loo().elpd, abs=1e-8)


def test_loo_differs_only_where_a_repeated_draw_keeps_arviz_from_smoothing():
    fit = load_fit("margins")
    result, pointwise = az.loo(fit.idata, pointwise=True), fit.loo().pointwise
    is_smoothed = np.isfinite(result.pareto_k.to_numpy())
    np.testing.assert_allclose(result.elpd_i[is_smoothed], pointwise["elpd"][is_smoothed], rtol=0, atol=1e-10)
    assert (~is_smoothed).sum() == 3
    assert np.isfinite(pointwise["pareto_k"]).all()


def test_a_fit_whose_likelihood_is_unknown_has_no_pointwise_groups():
    assert set(inference_data.POINTWISE_GROUPS).isdisjoint(load_fit("custom_program").idata)


@pytest.mark.parametrize("model", ["constant", "hmm"])
def test_loo_pit_matches_the_analytic_transform_despite_missing_values(model):
    fit = fit_table_with_gaps(model)
    expected = dv.pit_values(fit)
    for name, values in az.loo_pit(fit.idata).items():
        rows = expected[expected["variable"] == name]
        assert values[f"{name}_time"].values.tolist() == rows["time"].tolist()
        # The standard error of a weighted proportion is at most sqrt(sum(weights^2)) / 2.
        log_weights = az.loo(fit.idata).log_weights.sel(time=rows["time"].to_numpy())
        standard_error = np.sqrt(np.exp(2 * log_weights).sum(["chain", "draw"])).to_numpy() / 2
        np.testing.assert_array_less(np.abs(values.to_numpy() - rows["pit"].to_numpy()), 4 * standard_error)


def test_predictions_are_one_step_ahead_of_the_observed_lag():
    data = known.simulate_table(10)
    predictions = known.build_known_fit(data).idata["posterior_predictive"]
    location = data[["y1", "y2"]].to_numpy()[1:] - known.compute_innovations(data)
    scores = (np.stack([predictions["y1"], predictions["y2"]], axis=-1) - location) / known.SD
    first, second = scores.reshape(-1, 2).T
    assert stats.kstest(first, "norm").pvalue > 1e-3
    assert stats.kstest((second - 0.6 * first) / 0.8, "norm").pvalue > 1e-3


def test_predictions_of_ratings_are_levels_of_the_scale():
    fit = load_fit("ratings")
    assert set(np.unique(fit.idata["posterior_predictive"]["y1"])) <= {-2, -1, 0, 1, 2}


@pytest.mark.parametrize(
    ("model", "names"),
    [("drifting", ["rho", "sigma_t", "phi_t"]), ("hmm", ["rho"]), ("multilevel", ["phi_t"])],
)
def test_trajectories_have_a_separate_group(model, names):
    fit = load_fit(model)
    assert list(fit.idata["trajectories"].data_vars) == names
    for name in names:
        np.testing.assert_array_equal(fit.idata["trajectories"][name], dv.draws(fit, name))


def test_arrays_over_time_are_computed_once_and_on_first_use(monkeypatch):
    calls = []

    def record_calls(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: calls.append(name) or function(*args))

    record_calls(inference_data, "_compute_loo_log_likelihood")
    record_calls(inference_data, "_draw_one_step_predictions")
    record_calls(draws, "compute_trajectory_draws")
    fit = dv.load(SAVED / "dcvar.nc")
    az.summary(fit.idata)
    assert calls == []
    az.loo(fit.idata)
    az.loo_pit(fit.idata)
    assert calls == ["_compute_loo_log_likelihood", "_draw_one_step_predictions"]


def test_the_cached_tree_does_not_keep_its_fit_alive():
    fit = dv.load(SAVED / "dcvar.nc")
    assert fit.idata is fit.idata
    reference = weakref.ref(fit)
    del fit
    gc.collect()
    assert reference() is None


def test_a_pickled_tree_holds_its_values_and_not_the_fit():
    fit = dv.load(SAVED / "dcvar.nc")
    content = pickle.dumps(fit.idata)
    assert b"dcvar" not in content
    xr.testing.assert_identical(pickle.loads(content), fit.idata)


@pytest.mark.parametrize(
    ("times", "expected_label"),
    [
        (pd.date_range("2024-03-01", periods=40, tz="America/New_York"), np.datetime64("2024-03-02T05:00")),
        (pd.period_range("2001Q1", periods=40, freq="Q"), np.datetime64("2001-04-01")),
        (pd.timedelta_range("0h", periods=40, freq="h"), np.timedelta64(1, "h")),
        (pd.period_range("1500-01", periods=40, freq="M"), "1500-02"),
        (pd.date_range("9990-01-01", periods=40, unit="s"), "9990-01-02 00:00:00"),
    ],
)
def test_to_netcdf_keeps_every_kind_of_time(times, expected_label, tmp_path):
    fit = known.build_walk_fit(known.simulate_table().assign(time=times), 0.1, n_draws=5)
    fit.idata.to_netcdf(tmp_path / "idata.nc")
    with az.from_netcdf(tmp_path / "idata.nc") as opened:
        xr.testing.assert_equal(opened, fit.idata)
        assert opened["trajectories"]["time"].values[0] == expected_label


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("x", "y"), ["x", "y"]),
        (("sad mood", "EUR/USD"), ["sad_mood", "EUR_USD"]),
        (("stämning", 2), ["stämning", "2"]),
        (("win", "draw"), ["y1", "y2"]),
        (("a b", "a/b"), ["y1", "y2"]),
        (("sleep", "sleep_time"), ["y1", "y2"]),
        (("time", "score"), ["y1", "y2"]),
    ],
)
def test_a_saved_file_supports_loo_pit_with_any_column_names(names, expected, tmp_path):
    rename_variables(load_fit("constant"), names).save(tmp_path / "fit.nc")
    with az.from_netcdf(tmp_path / "fit.nc") as opened:
        assert list(az.loo_pit(opened)) == expected
        assert list(opened["log_likelihood"].data_vars) == ["log_lik"]


@pytest.mark.parametrize(
    ("size_margin", "pointwise", "is_stored"),
    [(0, None, True), (-1, None, False), (-1, True, True), (0, False, False)],
)
def test_pointwise_groups_are_saved_up_to_a_size_limit(size_margin, pointwise, is_stored, tmp_path, monkeypatch):
    fit = load_fit("constant")
    monkeypatch.setattr(netcdf, "MAX_POINTWISE_SIZE", fit.n_transitions * fit.n_draws + size_margin)
    fit.save(tmp_path / "fit.nc", pointwise=pointwise)
    with az.from_netcdf(tmp_path / "fit.nc") as opened:
        assert ("log_likelihood" in opened) == ("posterior_predictive" in opened) == is_stored
    xr.testing.assert_identical(dv.load(tmp_path / "fit.nc").idata, fit.idata)


def test_pointwise_groups_take_28_bytes_per_transition_and_draw(tmp_path):
    fit = known.build_known_fit(known.simulate_table(101), n_draws=1000)
    fit.save(tmp_path / "large.nc")
    fit.save(tmp_path / "small.nc", pointwise=False)
    byte_count = (tmp_path / "large.nc").stat().st_size - (tmp_path / "small.nc").stat().st_size
    assert byte_count == pytest.approx(28 * 100 * 1000, rel=0.03)


def test_a_latent_fit_with_skewed_margins_is_saved_without_pointwise_groups(tmp_path):
    load_fit("sem_skewed").save(tmp_path / "fit.nc")
    with az.from_netcdf(tmp_path / "fit.nc") as opened:
        assert set(inference_data.POINTWISE_GROUPS).isdisjoint(opened)


def test_a_fit_whose_prior_is_unknown_has_no_log_prior():
    assert "log_prior" not in load_fit("person").idata
    assert "log_prior" not in load_fit("custom_program").idata
