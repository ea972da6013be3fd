import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats

import dcvar as dv
from dcvar.errors import DataError, DataWarning
from dcvar.simulation.checkpoints import fingerprint_setting
from dcvar.simulation.metrics import compute_param_metrics
from dcvar.simulation.study import simulation_study, study_summary

assert_same = partial(pd.testing.assert_frame_equal, check_exact=True)


@pytest.fixture
def study():
    """A small study on a thread, which spares each test the start of a worker."""
    with ThreadPoolExecutor(1) as executor:
        small = {"scenarios": ["constant"], "models": ["constant"], "n_time": 40, "replications": 1}
        yield partial(simulation_study, **small, executor=executor, show_progress=False)


def test_the_metrics_of_a_row_are_those_of_its_fit_and_its_truth(study):
    calls = []

    def measure(fit, simulation):
        calls.append((fit, simulation))
        return {"custom": compute_param_metrics(0.3, 0.4, 0.2, 0.6), "length": len(simulation.data)}

    truth = np.linspace(0.8, 0.2, 39)
    (row,) = study(scenarios={"ramp": truth}, measure=measure).itertuples()
    ((fit, simulation),) = calls
    rho = dv.draws(fit, "rho").to_numpy()
    low, high = np.quantile(rho, [0.025, 0.975])
    np.testing.assert_array_equal(simulation.true_params["rho"], truth)
    assert row.bias == pytest.approx(rho.mean() - 0.5)
    assert row.coverage == np.mean((low <= truth) & (truth <= high))
    assert (row.elpd, row.wins, row.error) == (fit.loo().elpd, 1, "")
    assert (row.custom_bias, row.custom_covered, row.length) == pytest.approx((0.1, 1, 40))


def test_models_share_each_series_and_nothing_else_does(study):
    table = study(
        scenarios={"walk": "random_walk", "custom": lambda n_time, seed: dv.rho_random_walk(n_time, seed=seed)},
        models={"a": "constant", "b": dv.dcvar_constant},
        replications=2,
        measure=lambda fit, sim: {"y": sim.data["y1"].iloc[-1], "rho": sim.true_params["rho"][-1]},
    )
    assert (table.groupby(["scenario", "replication"])[["y", "rho"]].nunique() == 1).all(axis=None)
    assert table[["y", "rho", "elpd"]].nunique().tolist() == [4, 4, 8]


def test_a_reversal_of_the_correlation_is_won_by_a_model_that_can_change(study):
    table = study(scenarios={"flip": dv.rho_step(120, 0.8, -0.8)}, models=["constant", "hmm"], n_time=120)
    constant, hmm = table.itertuples()
    assert (constant.wins, hmm.wins) == (0, 1)
    assert hmm.rmse < 0.4 < constant.rmse


def test_a_failed_fit_is_a_row_that_leaves_no_winner_and_is_tried_again(study, tmp_path):
    fault = tmp_path / "fault"

    def flaky(data, **options):
        if fault.exists():
            raise OSError("disk full")
        return dv.dcvar_constant(data, **options)

    run = partial(study, models={"reliable": "constant", "flaky": flaky}, folder=tmp_path)
    fault.touch()
    with pytest.warns(DataWarning, match="1 of 2 fits failed"):
        table = run()
    assert table["error"][0] == ""
    assert table["error"][1].startswith("OSError: disk full (in flaky, test_study.py:")
    assert table["wins"].isna().all()
    assert study_summary(table)[["fits", "failed"]].to_numpy().tolist() == [[1, 0], [0, 1]]
    fault.unlink()
    assert run()["wins"].sum() == 1


def test_an_unconverged_fit_is_marked_and_kept(study):
    with pytest.warns(dv.ConvergenceWarning, match="1 of 1 fits warned"):
        (row,) = study(iter_warmup=20, iter_sampling=30).itertuples()
    assert row.converged == 0
    assert row.warnings.startswith("ConvergenceWarning")
    assert np.isfinite(row.bias)


SCRIPT = """
import os, pathlib, sys, time, dcvar
from dcvar.simulation.study import simulation_study

def fitter(data, seed, **options):
    log = pathlib.Path(os.environ["FIT_LOG"])
    while "STALL" in os.environ and len(log.read_text().split()) == 2:
        time.sleep(1)
    with log.open("a") as file:
        print(seed, file=file)
    return dcvar.dcvar_constant(data, seed=seed, **options)

size = {"n_time": 40, "replications": 4}
table = simulation_study(["increase"], {"m": fitter}, **size, workers=1, folder=sys.argv[1])
table.to_pickle("table.pickle")
"""


def test_a_killed_study_resumes_with_no_fit_lost_or_repeated(study, tmp_path, monkeypatch):
    log, output_directory = tmp_path / "log", tmp_path / "my study"
    log.touch()
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", str(output_directory)]
    monkeypatch.setenv("FIT_LOG", str(log))
    monkeypatch.setenv("STALL", "")
    with subprocess.Popen(command, cwd=tmp_path) as script:
        while len(list(output_directory.glob("*/*.json"))) < 2 and script.poll() is None:
            time.sleep(0.05)
        for process in [script, *psutil.Process(script.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert len(log.read_text().split()) == 2

    monkeypatch.delenv("STALL")
    subprocess.run(command, cwd=tmp_path, check=True)
    seeds = log.read_text().split()
    assert len(seeds) == len(set(seeds)) == 4
    uninterrupted = study(scenarios=["increase"], models={"m": "constant"}, replications=4)
    assert_same(pd.read_pickle(tmp_path / "table.pickle"), uninterrupted)


def test_an_output_directory_takes_more_or_fewer_replications(study, tmp_path):
    first, more = study(folder=tmp_path), study(folder=tmp_path, replications=2)
    assert_same(more, study(replications=2))
    assert_same(study(folder=tmp_path), first)


def test_an_output_directory_made_with_other_settings_is_refused_and_left_as_it_was(study, tmp_path):
    study(folder=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    changes = {
        "seed": 1,
        "n_time": 41,
        "scenarios": {"constant": dv.rho_constant(40, 0.4)},
        "models": {"constant": partial(dv.dcvar_constant, standardize=False)},
        "measure": lambda fit, simulation: {},
        "priors": dv.Priors(phi_sd=1),
    }
    for name, value in changes.items():
        with pytest.raises(DataError, match=f"differs from this one in: {name}\\."):
            study(folder=tmp_path, **{name: value})
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


def test_a_users_function_is_identified_by_its_code_and_all_that_it_reads():
    def fingerprint_source(source):
        names = {"np": np, "stats": stats}
        exec(source, names)
        return fingerprint_setting(names["f"])

    source = "K = {}; dist = stats.t({})\ndef g(x): return x + {}\nf = lambda x, y={}: [g(K) * dist for _ in x]"
    versions = [fingerprint_source(source.format(*values)) for values in [(0,) * 4, *np.eye(4, dtype=int)]]
    assert len(set(versions)) == 5
    assert fingerprint_source("\n\nunread = 1\n" + source.format(0, 0, 0, 0)) == versions[0]


def test_the_table_does_not_depend_on_the_workers_or_on_a_dask_cluster(study, dask_executor):
    run = partial(study, scenarios=["random_walk"], n_time=[30, 40], replications=2)
    table = run()
    assert_same(run(executor=None, workers=2), table)
    assert_same(run(executor=dask_executor), table)


def test_a_summary_pools_each_cell_with_its_monte_carlo_error():
    table = pd.DataFrame({"model": list("bbba"), "bias": [0.1, 0.3, np.nan, 0], "rmse": [0.1, 0.7, np.nan, 0]})
    table = table.assign(scenario="s", n_time=9, error=[np.nan, "", "StanError", ""])
    first, _ = study_summary(table, ["bias", "rmse"]).itertuples()
    assert (first.model, first.fits, first.failed) == ("b", 2, 1)
    assert (first.bias, first.bias_mcse, first.rmse, first.rmse_mcse) == pytest.approx((0.2, 0.1, 0.5, 0.24))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scenarios": ["decresing"]}, "Did you mean 'decreasing'"),
        ({"scenarios": [np.zeros(39)]}, "dict from names"),
        ({"scenarios": {"short": np.zeros(10)}}, "39 transitions"),
        ({"models": ["hm"]}, "Did you mean 'hmm'"),
        ({"models": []}, "`models`"),
        ({"replications": 0}, "`replications`"),
        ({"replications": 10**9}, "1,000,000 fits"),
        ({"n_time": 40.5}, "`n_time`"),
        ({"margin": "normal"}, "Did you mean 'margins'"),
        ({"measure": lambda fit, simulation: {"bias": 0}}, "other names"),
    ],
)
def test_bad_arguments_are_named(study, change, message):
    with pytest.raises(DataError, match=message):
        study(**change)
