import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from saved.quantities import FORMAT_1_DIRECTORY
from support.cases import ROOT, fit_table_with_gaps, make_table_with_gaps
from support.known import build_known_fit, simulate_table

import dcvar as dv
from dcvar.model.copula import CopulaSpec
from dcvar.model.spec import CustomProgram, DependenceSpec
from dcvar.results.fitted_model import thin_fit

RESULTS = """[
    fit.summary().parameters, fit.fitted(), fit.predict(), fit.forecast(3).summary(), fit.loo().pointwise,
    dv.rho_trajectory(fit), dv.filtered_dependence(fit), dv.impulse_response(fit, 2), dv.pit_values(fit),
    dv.ppc_test(fit, 20), dv.prior_predictive(fit, 20).summary(),
    fit.idata["sample_stats"].dataset.to_dataframe(),
    fit.predict({"time": [61, 62], "y1": [50, 55], "y2": [-3, -3.1]}), pd.DataFrame([repr(fit)]),
]"""


@pytest.fixture
def path(tmp_path):
    build_known_fit(simulate_table(), n_draws=50).save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
def test_a_new_process_without_cmdstan_gives_the_same_results(tmp_path):
    fits = [thin_fit(fit_table_with_gaps(model), 200) for model in ("constant", "dcvar", "hmm")]
    for k, fit in enumerate(fits):
        fit.save(tmp_path / f"{k}.nc")
    script = (
        "import pickle, sys; sys.modules['cmdstanpy'] = None\n"
        "import dcvar.backend.compile as compile, dcvar.backend.toolchain as toolchain\n"
        "compile.find_cmdstan = toolchain.find_cmdstan = None\n"
        "import dcvar as dv, pandas as pd\n"
        f"results = [{RESULTS} for fit in (dv.load(f'{{k}}.nc') for k in range(3))]\n"
        "open('results', 'wb').write(pickle.dumps(results))"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], cwd=tmp_path, check=True)
    for fit, results in zip(fits, pickle.loads((tmp_path / "results").read_bytes()), strict=True):
        for before, after in zip(eval(RESULTS, {"fit": fit, "dv": dv, "pd": pd}), results, strict=True):
            pd.testing.assert_frame_equal(before, after, check_exact=True)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_the_file(tmp_path):
    import arviz

    fit = fit_table_with_gaps("hmm")
    fit.save(tmp_path / "fit.nc")
    opened = arviz.from_netcdf(str(tmp_path / "fit.nc"))
    xr.testing.assert_equal(opened.posterior["Phi"], dv.draws(fit, "Phi").rename(variable="series"))
    assert np.array_equal(opened.sample_stats["diverging"], fit.sample_stats["diverging"])


def test_a_fit_pickles():
    fit = fit_table_with_gaps("dcvar")
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).predict(), fit.predict())


@pytest.mark.parametrize(
    "time",
    [
        pd.date_range("2024-03-20", periods=40, tz="America/New_York"),
        pd.period_range("2001Q1", periods=40, freq="Q"),
        pd.timedelta_range("0h", periods=40, freq="h"),
    ],
)
def test_times_names_and_the_model_come_back(time, tmp_path):
    copula = CopulaSpec.from_argument(dv.copulas.family("t", rotation=90, fixed={"nu": 4}))
    fit = build_known_fit(simulate_table().assign(time=time), DependenceSpec(copula=copula), 5, "exponential")
    fit = replace(fit, series=replace(fit.series, names=(("a/b", 1), "stämning")))
    fit.save(tmp_path / "fit")
    loaded = dv.load(tmp_path / "fit")
    assert loaded.spec == fit.spec
    pd.testing.assert_frame_equal(loaded.forecast(2).summary(), fit.forecast(2).summary())


def test_the_file_holds_no_other_column_and_no_path(tmp_path):
    program = tmp_path / "private_program.stan"
    program.touch()
    fit = build_known_fit(make_table_with_gaps().assign(diagnosis="confidential", income=123456.789), n_draws=5)
    spec = replace(fit.spec, custom_program=CustomProgram(has_bundled_priors=False, likelihood_change=None))
    replace(fit, spec=spec, sampler=replace(fit.sampler, stan_file=program)).save(tmp_path / "fit.nc")
    content = (tmp_path / "fit.nc").read_bytes()
    secrets = ["diagnosis", "confidential", "income", "private_program", tmp_path.name, str(ROOT)]
    assert not [secret for secret in secrets if secret.encode() in content]
    assert np.float64(123456.789).tobytes() not in content
    with pytest.raises(dv.DataError, match="stan_file"):
        dv.load(tmp_path / "fit.nc").lfo()


def test_a_failed_save_leaves_the_earlier_file(path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        build_known_fit(simulate_table(50), n_draws=5).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_over_a_loaded_file_keeps_its_permissions(path):
    path.chmod(0o600)
    dv.load(path).save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert dv.load(path).n_draws == 50


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(dv.DataError, match="truncated"):
        dv.load(path)


def test_a_damaged_draw_is_refused(path):
    with h5py.File(path) as file:
        offset = file["dcvar_draws/z"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[offset + 3] ^= 1
    path.write_bytes(content)
    with pytest.raises(dv.DataError, match="damaged"):
        dv.load(path)


def test_other_programs_files_are_refused(path):
    xr.Dataset({"x": ("t", [1.0])}).to_netcdf(path, engine="h5netcdf")
    with pytest.raises(dv.DataError, match="was not written by"):
        dv.load(path)
    path.write_bytes(pickle.dumps(simulate_table()))
    with pytest.raises(dv.DataError, match="another program"):
        dv.load(path)


def test_a_newer_format_is_refused(path):
    with h5py.File(path, "r+") as file:
        file.attrs["dcvar_format"] = 3
    with pytest.raises(dv.DataError, match=r"has format 3.*upgrade"):
        dv.load(path)


def edit_json(path, group, change):
    attribute = "dcvar" if group == "/" else "series"
    with h5py.File(path, "r+") as file:
        document = json.loads(file[group].attrs[attribute])
        change(document)
        file[group].attrs[attribute] = json.dumps(document)


def copy_fixture(name, file_format, directory):
    source, path = FORMAT_1_DIRECTORY / f"{name}.nc", directory / f"{name}.nc"
    if file_format == 1:
        shutil.copyfile(source, path)
    else:
        dv.load(source).save(path, pointwise=False)
    return path


def test_a_missing_prior_takes_its_default_and_an_unknown_family_is_refused(path):
    spec = dv.load(path).spec
    edit_json(path, "/", lambda document: document["model"]["priors"].clear())
    assert dv.load(path).spec == spec
    edit_json(path, "/", lambda document: document["model"]["margins"]["by_state"][0][0].update(family="Path"))
    with pytest.raises(dv.DataError, match="'Path'"):
        dv.load(path)


@pytest.mark.parametrize("file_format", [1, 2])
def test_a_saved_fit_is_replaced_without_overwrite(file_format, tmp_path):
    path = copy_fixture("constant", file_format, tmp_path)
    build_known_fit(simulate_table(), n_draws=7).save(path)
    assert dv.load(path).n_draws == 7


@pytest.mark.parametrize(
    "write_file",
    [simulate_table().to_csv, lambda path: xr.Dataset({"x": ("t", [1.0])}).to_netcdf(path, engine="h5netcdf")],
    ids=["csv", "netcdf"],
)
def test_another_file_is_replaced_only_with_overwrite(write_file, tmp_path):
    path, fit = tmp_path / "data", build_known_fit(simulate_table(), n_draws=7)
    write_file(path)
    content = path.read_bytes()
    with pytest.raises(dv.DataError, match="overwrite=True"):
        fit.save(path)
    assert path.read_bytes() == content
    fit.save(path, overwrite=True)
    assert dv.load(path).n_draws == 7


@pytest.mark.parametrize("file_format", [1, 2])
def test_a_stan_file_that_a_file_names_is_ignored(file_format, tmp_path):
    program = tmp_path / "other.stan"
    program.touch()

    def add_stan_file(document):
        sampler = document["fields"]["sampler"][2] if file_format == 1 else document["sampler"]
        sampler["stan_file"] = str(program)

    path = copy_fixture("constant", file_format, tmp_path)
    edit_json(path, "/", add_stan_file)
    assert dv.load(path).sampler.stan_file is None


@pytest.mark.parametrize(
    ("name", "group", "change"),
    [
        ("constant", "dcvar_series", lambda series: series.pop("grid")),
        ("constant", "dcvar_series", lambda series: series["labels"].clear()),
        ("constant", "dcvar_series", lambda series: series["variables"].pop()),
        ("constant", "dcvar_series", lambda series: series.update(table_row_count=3)),
        ("constant", "dcvar_series", lambda series: series["grid"]["frequency"].update(unit="fortnight")),
        ("diary", "dcvar_series", lambda series: series["labels"].pop("beep")),
        ("diary", "dcvar_series", lambda series: series["covariates"]["levels"][0].pop()),
        ("diary", "dcvar_series", lambda series: series["mean_covariates"].update(columns=[], levels=[])),
        ("multilevel", "dcvar_series", lambda series: series["panel"]["ids"].pop()),
        ("multilevel", "dcvar_series", lambda series: series.pop("panel")),
        ("sem", "dcvar_series", lambda series: series["items"].pop()),
        ("sem", "/", lambda fit: fit["model"].pop("indicators")),
        ("constant", "/", lambda fit: fit["model"]["dependence"].update(random_walk=True)),
        ("hmm", "/", lambda fit: fit["model"]["dependence"].update(states=4)),
    ],
)
def test_inconsistent_json_is_refused_at_load(name, group, change, tmp_path):
    path = copy_fixture(name, 2, tmp_path)
    edit_json(path, group, change)
    with pytest.raises(dv.DataError, match="damaged"):
        dv.load(path)


@pytest.mark.parametrize(
    ("name", "file_format", "array"),
    [
        ("constant", 1, "dcvar_series/neighbours"),
        ("constant", 2, "dcvar_series/is_consecutive"),
        ("constant", 2, "sample_stats/lp"),
        ("diary", 2, "dcvar_draws/mean_effects"),
        ("ordered_categories", 2, "dcvar_draws/thresholds.1"),
        ("multilevel", 2, "dcvar_draws/random_effect.mu1"),
    ],
)
def test_a_missing_array_is_refused_at_load(name, file_format, array, tmp_path):
    path = copy_fixture(name, file_format, tmp_path)
    with h5py.File(path, "r+") as file:
        del file[array]
    with pytest.raises(dv.DataError, match="damaged"):
        dv.load(path)
