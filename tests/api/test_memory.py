"""What cannot fit in memory is refused at once, and what fits is not."""

import re
import resource
import sys
import tracemalloc
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from support.stub_sampler import SamplerCalled, forbid_sampler, substitute_sampler

import dcvar as dv
from dcvar import memory
from dcvar.model import footprint

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")

OPTIONS = {"chains": 1, "tv_sigma": False, "seed": 1, "show_progress": False}
ITEMS = {"a": ["y1", "y2"], "b": ["y3", "y4"]}


def make_table(row_count, person_count=1):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(row_count * person_count, 4)) + rng.normal(size=(row_count * person_count, 1))
    table = pd.DataFrame(values, columns=["y1", "y2", "y3", "y4"])
    return table.assign(id=table.index // row_count, time=table.index % row_count)


def fit_model(kind, row_count, draw_count, person_count=3):
    table, options = make_table(row_count), OPTIONS | {"iter_sampling": draw_count}
    variables = ["y1", "y2"]
    match kind:
        case "constant":
            return dv.dcvar_constant(table, variables, **options)
        case "walk":
            return dv.dcvar(table, variables, **options)
        case "all walks":
            return dv.dcvar(table, variables, tv_phi=True, **options | {"tv_sigma": True})
        case "covariate":
            return dv.dcvar_covariate(table, variables, "y3", **options)
        case "hmm":
            return dv.dcvar_hmm(table, variables, **options | {"tv_sigma": True})
        case "panel":
            return dv.dcvar_multilevel(make_table(row_count, person_count), variables, tv_phi="ar", **options)
        case "latent":
            return dv.dcvar_sem(table, ITEMS, tv_rho=True, **options)
        case "sampled latent":
            return dv.dcvar_sem(table, ITEMS, margins="t", **options)


def measure_peak_bytes(compute_result):
    tracemalloc.start()
    try:
        return compute_result(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_bounds_peak(estimate, peak_bytes):
    """An estimate above the peak would refuse what fits. One below half of it would give a remedy that fails."""
    assert peak_bytes / 2 < estimate <= peak_bytes


@contextmanager
def limit_address_space(additional_bytes):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + int(additional_bytes), limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def read_suggestion(error, keyword):
    return int(re.search(rf"Pass {keyword}=(\d+)", str(error.value))[1])


@pytest.fixture(autouse=True)
def stub_sampler(monkeypatch):
    substitute_sampler(monkeypatch)


@pytest.mark.parametrize("kind", ["walk", "all walks", "covariate", "hmm", "panel", "latent", "sampled latent"])
def test_the_estimate_for_sampling_bounds_the_measured_peak(kind):
    fit_model(kind, 30, 10)  # so that no import is measured
    fit, peak_bytes = measure_peak_bytes(partial(fit_model, kind, 400, 8000))
    assert_bounds_peak(footprint.estimate_sampling_bytes(fit.spec, fit.series, fit.n_draws), peak_bytes)


def test_the_estimate_for_many_people_bounds_the_measured_peak():
    fit_panel = partial(dv.dcvar_multilevel, vars=["y1", "y2"], **OPTIONS)
    fit_panel(make_table(20, 3), iter_sampling=10)
    fit, peak_bytes = measure_peak_bytes(partial(fit_panel, make_table(12, 100), iter_sampling=4000))
    assert_bounds_peak(footprint.estimate_sampling_bytes(fit.spec, fit.series, fit.n_draws), peak_bytes)


@pytest.mark.parametrize("kind", ["constant", "walk", "all walks", "hmm", "panel", "latent"])
def test_the_estimate_for_a_forecast_bounds_the_measured_peak(kind):
    fit = fit_model(kind, 30, 1000)
    _, peak_bytes = measure_peak_bytes(partial(fit.forecast, 1000))
    assert_bounds_peak(footprint.estimate_forecast_bytes(fit, 1000, 3 if kind == "panel" else 1), peak_bytes)


@pytest.mark.parametrize(
    ("kind", "simulate"),
    [(kind, dv.replicates) for kind in ("walk", "hmm", "panel", "latent")]
    + [(kind, dv.prior_predictive) for kind in ("constant", "all walks", "hmm")],
)
def test_the_estimate_for_simulated_series_bounds_the_measured_peak(kind, simulate):
    fit = fit_model(kind, 1000, 1500)
    _, peak_bytes = measure_peak_bytes(partial(simulate, fit, 1500))
    estimate = footprint.estimate_simulation_bytes(fit, 1500, is_from_prior=simulate is dv.prior_predictive)
    assert_bounds_peak(estimate, peak_bytes)


@linux_only
def test_a_walk_on_200_000_rows_is_refused_before_compiling(monkeypatch):
    forbid_sampler(monkeypatch)
    table = make_table(200_000)
    with limit_address_space(6e9), pytest.raises(dv.DataError, match=r"at least 12\.8 GB.*iter_sampling=") as error:
        dv.dcvar(table, ["y1", "y2"])
    with limit_address_space(6e9), pytest.raises(SamplerCalled):
        dv.dcvar(table, ["y1", "y2"], iter_sampling=read_suggestion(error, "iter_sampling"))


@linux_only
def test_a_long_forecast_of_twelve_people_is_refused_as_a_whole():
    fit = dv.dcvar_multilevel(make_table(20, 12), ["y1", "y2"], iter_sampling=4000, **OPTIONS)
    with limit_address_space(6e9), pytest.raises(dv.DataError, match=r"12 people needs at least 12\.2 GB.*person"):
        fit.forecast(10_000)


@linux_only
@pytest.mark.parametrize("keyword", ["iter_sampling", "h", "n_sample"])
def test_the_suggested_remedy_runs_within_the_limit(keyword):
    fit = fit_model("constant", 2000, 4000)
    run_task = {
        "iter_sampling": partial(fit_model, "walk", 4000),
        "h": fit.forecast,
        "n_sample": partial(dv.replicates, fit),
    }[keyword]
    run_task(10)
    with limit_address_space(2e8):
        with pytest.raises(dv.DataError, match="MB of memory") as error:
            run_task(4000)
        run_task(read_suggestion(error, keyword))


@linux_only
@pytest.mark.parametrize("variable", ["spectral_radius", "sigma_t", "log_lik"])
def test_the_draws_of_a_long_trajectory_are_refused(variable):
    fit = fit_model("constant", 20_000, 4000)
    with limit_address_space(3e8), pytest.raises(dv.DataError, match=r"of memory.*rho_trajectory"):
        dv.draws(fit, variable)


@linux_only
def test_a_long_series_without_random_walks_is_not_refused():
    with limit_address_space(1e9):
        assert fit_model("constant", 200_000, 4000).n_draws == 4000


@linux_only
@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 2**50}),
        ("0::/job/step", {"job/memory.max": 2**50, "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": 2**50}),
    ],
)
def test_the_limit_of_a_control_group_counts(membership, limits, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    (tmp_path / "membership").write_text(membership)
    for name, limit in limits.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert memory.measure_available_memory() > 0
    (tmp_path / next(iter(limits))).write_text("1000\n")
    assert memory.measure_available_memory() == 0
