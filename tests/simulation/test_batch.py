import math
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import dcvar as dv
from dcvar.batch.fit_many import fit_many
from dcvar.errors import ConvergenceWarning, DataError, DataWarning, emit_warning


@pytest.fixture
def panel():
    y = np.random.default_rng(1).standard_normal((120, 2))
    return pd.DataFrame({"id": np.tile([7, 3, 5], 40), "time": np.repeat(range(40), 3), "y1": y[:, 0], "y2": y[:, 1]})


@pytest.fixture
def on_threads():
    with ThreadPoolExecutor(3) as executor:
        yield lambda *arguments, **options: fit_many(*arguments, executor=executor, show_progress=False, **options)


@pytest.fixture
def echo():
    """A fitter that returns what it was given. Being local, it can be sent to a worker."""
    return lambda rows, **options: {"rows": len(rows), "total": math.fsum(rows["y1"]), **options}


def test_each_group_is_fitted_to_its_rows_with_the_options(panel, on_threads, echo):
    table = on_threads(echo, panel, "id", K=3).to_frame().set_index("id")
    pd.testing.assert_series_equal(table["total"], panel.groupby("id")["y1"].sum(), check_names=False)
    assert table[["K", "parallel_chains", "show_progress"]].to_numpy().tolist() == [[3, 1, False]] * 3


def test_a_groups_seed_is_independent_of_the_other_groups(panel, on_threads, echo):
    whole = on_threads(echo, panel, "id", seed=1)
    part = on_threads(echo, panel.query("id != 3").astype({"id": float})[::-1], "id", seed=1)
    assert part[7]["seed"] == whole[7]["seed"] == whole.status.loc[7, "seed"]
    assert len({*whole.status["seed"], *on_threads(echo, panel, "id", seed=2).status["seed"]}) == 6


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda table: table.set_index(["id", "time"]),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype({"id": pd.CategoricalDtype([1, 3, 5, 7])}),
        lambda table: table.reindex(range(125)),
        lambda table: table.set_axis([0] * len(table)),
    ],
)
def test_tables_as_users_hold_them_give_the_same_groups(panel, on_threads, echo, convert):
    assert dict(on_threads(echo, convert(panel), "id", seed=1)) == dict(on_threads(echo, panel, "id", seed=1))


def test_several_columns_label_the_groups_and_the_stacked_tables(panel, on_threads):
    panel["phase"] = np.where(panel["time"] < 10, "before", "during")
    fits = on_threads(lambda rows, **_: rows, panel, ["id", "phase"])
    stacked = fits.to_frame(lambda rows: rows[["time", "y1"]]).sort_values(["id", "time"], ignore_index=True)
    expected = panel[["id", "phase", "time", "y1"]].sort_values(["id", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(stacked, expected)
    assert fits.to_frame(len).set_index(["id", "phase"]).loc[(5, "during"), "value"] == 30


def test_each_warning_stays_with_its_fit_and_the_user_hears_once(panel, on_threads):
    def fitter(rows, **_):
        time.sleep(0.02)
        if rows["id"].iloc[0] != 5:
            emit_warning(f"slow {rows['id'].iloc[0]}", ConvergenceWarning)

    with pytest.warns(ConvergenceWarning, match="2 of 3 fits warned") as caught:
        fits = on_threads(fitter, panel, "id")
    assert len(caught) == 1
    assert fits.status["warnings"].to_dict() == {
        3: "ConvergenceWarning: slow 3",
        5: "",
        7: "ConvergenceWarning: slow 7",
    }


def test_the_user_hears_of_a_failure_though_fitters_on_threads_silence_warnings(panel, on_threads):
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    def fitter(rows, **_):
        """The second to enter leaves last, and so restores the first's filter."""
        if (person := rows["id"].iloc[0]) == 5:
            raise DataError("no")
        if person == 3:
            with warnings.catch_warnings(action="ignore"):
                first_in.set()
                second_in.wait()
            first_out.set()
        else:
            first_in.wait()
            with warnings.catch_warnings(action="ignore"):
                second_in.set()
                first_out.wait()

    with pytest.warns(DataWarning, match="1 of 3 fits failed"):
        on_threads(fitter, panel, "id")


def test_a_mistake_that_fails_every_fit_is_raised(panel, on_threads):
    with pytest.raises(DataError, match=r"3 of 3 fits failed.*Did you mean 'y2'"):
        on_threads(dv.dcvar_constant, panel, "id", vars=["y1", "Y2"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"by": "ID"}, "Did you mean 'id'"),
        ({"by": "sparse"}, "names no group: nan in row 0"),
        ({"by": []}, "no groups"),
        ({"fitter": "dcvar"}, "first argument"),
        ({"workers": 0}, "`workers`"),
        ({"seed": -1}, "`seed`"),
        ({"executor": object()}, "get_executor"),
        ({"executor": ThreadPoolExecutor(), "workers": 2}, "not both"),
    ],
)
def test_bad_arguments_are_named_before_any_fit(panel, echo, change, message):
    panel["sparse"] = panel["id"].where(panel["time"] > 0)
    with pytest.raises(DataError, match=message):
        fit_many(**{"fitter": echo, "data": panel, "by": "id"} | change)


def test_spare_cores_go_to_chains_and_none_to_blas_threads(panel, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")

    def fitter(rows, parallel_chains, **_):
        import scipy.linalg  # noqa: F401  (brings a second BLAS after the task has begun)

        return parallel_chains, {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    assert fit_many(fitter, panel.query("id == 3"), "id", workers=2, show_progress=False)[3] == (2, {1})


def test_fits_on_threads_have_one_blas_thread_and_give_the_users_setting_back(panel, on_threads):
    def count_threads(*_, **__):
        time.sleep(0.02)
        return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}

    with threadpool_limits(2):
        before = count_threads()
        assert list(on_threads(count_threads, panel, "id").values()) == [{1}] * 3
        assert count_threads() == before


SCRIPT = """
import multiprocessing, os, pathlib, subprocess, sys, pandas
from dcvar.batch.fit_many import fit_many

def fitter(rows, **options):
    chain = subprocess.Popen(["sleep", sys.argv[1]])
    pathlib.Path(f"{chain.pid}.pid").touch()
    return chain.wait() + len(rows)

print("started")
environment = dict(os.environ)
print(dict(fit_many(fitter, pandas.DataFrame({"id": list("abb")}), "id", workers=2)))
print(os.environ == environment, multiprocessing.get_start_method(allow_none=True))
"""


def test_a_script_needs_no_main_guard_sees_progress_and_keeps_its_state(tmp_path, monkeypatch):
    monkeypatch.delenv("KMP_DUPLICATE_LIB_OK", raising=False)  # this module's import of threadpoolctl set it
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, "script.py", "0"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "started\n{'a': 1, 'b': 2}\nTrue None\n"
    assert "2/2" in done.stderr


def test_an_interrupt_leaves_no_worker_or_chain_running(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "script.py", "600"],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as script:
        while len(list(tmp_path.glob("*.pid"))) < 2 and script.poll() is None:
            time.sleep(0.05)
        started = psutil.Process(script.pid).children(recursive=True)
        os.kill(script.pid, signal.SIGINT)
    _, left = psutil.wait_procs(started, timeout=10)
    assert len(started) >= 4
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def fit_three_groups(panel, **options):
    """Real fits, of which the one to a constant series fails."""
    panel = panel.assign(y2=panel["y2"].where(panel["id"] != 5, 1.0))
    with pytest.warns(DataWarning, match="1 of 3 fits failed"):
        return fit_many(dv.dcvar_constant, panel, "id", vars=["y1", "y2"], seed=4, show_progress=False, **options)


def test_a_failed_fit_is_recorded_and_the_rest_equal_single_fits(panel):
    fits = fit_three_groups(panel, workers=1)
    assert list(fits) == [3, 7]
    assert "constant" in fits.status.loc[5, "error"]
    with pytest.raises(KeyError, match="failed with DataError"):
        fits[5]
    single_fit = dv.dcvar_constant(panel.query("id == 7"), vars=["y1", "y2"], seed=fits.status.loc[7, "seed"])
    np.testing.assert_array_equal(dv.draws(fits[7], "Phi"), dv.draws(single_fit, "Phi"))
    assert fits.to_frame(dv.dcvar_diagnostics)["max_rhat"].iloc[-1] == dv.dcvar_diagnostics(single_fit).max_rhat


def test_results_do_not_depend_on_the_executor(panel, dask_executor):
    local = fit_three_groups(panel, workers=2, keep=dv.rho_trajectory)
    spawn = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, spawn) as processes:
        for executor in (threads, processes, dask_executor):
            other = fit_three_groups(panel, executor=executor)
            pd.testing.assert_frame_equal(other.to_frame(dv.rho_trajectory), local.to_frame(), check_exact=True)
            pd.testing.assert_frame_equal(other.status, local.status)
