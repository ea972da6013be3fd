"""`fit_many` sends an executor only the columns that a fit reads, and otherwise acts like a direct call."""

import pickle
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from support.known import build_walk_fit, simulate_table
from support.privacy import add_secrets, find_secrets

import dcvar as dv
from dcvar.data import read_series
from dcvar.errors import record_data_warnings

VARS = ["y1", "y2"]


class PicklingExecutor(Executor):
    """Runs each task through a pickle, as a remote worker would, and records the bytes in both directions."""

    def __init__(self):
        self.content = b""

    def submit(self, function, /, *arguments):
        request = cloudpickle.dumps(partial(function, *arguments))
        response = cloudpickle.dumps(pickle.loads(request)())
        self.content += request + response
        future = Future()
        future.set_result(pickle.loads(response))
        return future


@pytest.fixture
def executor():
    return PicklingExecutor()


@pytest.fixture
def fit_groups(executor):
    return partial(dv.fit_many, by="site", executor=executor, show_progress=False)


@pytest.fixture(autouse=True)
def _skip_sampling(monkeypatch):
    """The fitters read their table as usual, and return it with fixed draws."""
    path = np.random.default_rng(0).normal(0, 0.1, (38, 40))
    template = build_walk_fit(simulate_table(39), 0.1, n_draws=40, walks={"z": (path, 0.1)})

    def fit_model(read_observations, *_, **__):
        with record_data_warnings() as messages:
            series = read_observations().series
        return replace(template, series=series.add_data_warnings(messages))

    monkeypatch.setattr("dcvar.fitters.fit_model", fit_model)


@pytest.fixture
def table():
    groups = [simulate_table(seed=seed).assign(site=seed) for seed in (1, 2)]
    table = add_secrets(pd.concat(groups, ignore_index=True))
    table["phase"] = np.where(table["time"] <= 20, "before", "after")
    table["sent"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.pop("time"), "D")
    return table.drop(index=[5, 45])


@pytest.mark.parametrize("index", [[], ["note"], ["sent"], ["note", "income", "sent"], ["site", "note"]])
def test_tasks_have_the_unnamed_time_column_and_no_other(table, index, fit_groups, executor):
    shuffled = table.sample(frac=1, random_state=0)
    fits = fit_groups(dv.dcvar_constant, shuffled.set_index(index) if index else shuffled, vars=VARS)
    expected = read_series(table.query("site == 2"), VARS)
    assert find_secrets(executor.content) == []
    assert b"before" not in executor.content
    pd.testing.assert_frame_equal(fits[2].series.labels, expected.labels)
    assert fits[2].series.read_column("phase").tolist() == expected.read_column("phase").tolist()


@pytest.mark.parametrize(
    ("fitter", "options"),
    [
        (partial(dv.dcvar_hmm, vars=VARS), {}),
        (dv.dcvar_covariate, {"vars": VARS, "covariates": "phase", "na_values": {"y1": -99}}),
        (dv.dcvar_multilevel, {"vars": VARS, "id_var": "phase", "random": False}),
        (dv.dcvar_sem, {"indicators": [["y1"], ["y2"]], "loadings": 1, "sigma_e": 0.1}),
    ],
)
def test_every_fitter_gets_the_columns_that_it_names(table, fitter, options, fit_groups, executor):
    series = fit_groups(fitter, table, **options)[1].series
    expected = fitter(table.query("site == 1"), **options).series
    assert find_secrets(executor.content) == []
    assert (series.account(), series.describe_differences(expected)) == (expected.account(), [])


def test_contrast_reads_an_unnamed_column_of_the_returned_fits_and_within_keep(table, fit_groups, executor):
    def format_contrast(fit):
        return repr(dv.contrast(fit, "phase"))

    expected = format_contrast(dv.dcvar_constant(table.query("site == 1"), VARS))
    assert format_contrast(fit_groups(dv.dcvar_constant, table, vars=VARS)[1]) == expected
    assert fit_groups(dv.dcvar_constant, table, vars=VARS, keep=format_contrast)[1] == expected
    assert b"before" not in executor.content


def test_an_error_in_keep_is_recorded(table, fit_groups):
    with pytest.raises(dv.DataError, match=r"2 of 2 fits failed.*Did you mean 'phase'"):
        fit_groups(dv.dcvar_constant, table, vars=VARS, keep=lambda fit: dv.contrast(fit, "phaze"))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda table: table.assign(day=table.pop("sent").dt.day_of_year), {}),
        (lambda table: table.assign(received=table["sent"]), {}),
        (lambda table: table.assign(rank=-table["sent"].dt.day_of_year), {"time_var": "rank"}),
        (lambda table: table.assign(week=-table.pop("sent").dt.day_of_year), {"gaps": "join"}),
        (lambda table: table, {"vars": None}),
    ],
)
def test_an_unnamed_column_gives_the_error_of_a_direct_call(table, change, options, fit_groups, executor):
    table, options = change(table), {"vars": VARS} | options
    with pytest.raises(dv.DataError) as direct:
        dv.dcvar_constant(table.query("site == 1"), **options)
    with pytest.raises(dv.DataError) as batch:
        fit_groups(dv.dcvar_constant, table, **options)
    assert str(direct.value) in str(batch.value)
    assert executor.content == b""


def test_an_unnamed_column_gives_the_warning_of_a_direct_call(table, fit_groups):
    table["beep"] = table["sent"].dt.day % 4
    with pytest.warns(dv.DataWarning, match="'beep' varies") as direct:
        dv.dcvar_constant(table.query("site == 1"), VARS)
    with pytest.warns(dv.DataWarning, match="2 of 2 fits warned"):
        fits = fit_groups(dv.dcvar_constant, table, vars=VARS)
    assert fits.status.loc[1, "warnings"] == f"DataWarning: {direct[0].message}"
    assert fits[1].series.data_warnings == (str(direct[0].message),)


def test_a_user_defined_fitter_needs_columns_for_an_executor_that_may_be_remote(table, fit_groups, executor):
    with pytest.raises(dv.DataError, match="columns="):
        fit_groups(lambda rows, **_: list(rows), table)
    assert fit_groups(lambda rows, **_: list(rows), table, columns=["y1", "sent"])[1] == ["y1", "sent"]
    assert find_secrets(executor.content) == []


def test_other_columns_are_attached_only_if_a_user_defined_fitter_kept_the_row_order(table, fit_groups):
    def fit_rows(rows, stride, **_):
        return dv.dcvar_constant(rows[::stride], VARS)

    in_order, reversed_order = (fit_groups(fit_rows, table, columns=[*VARS, "sent"], stride=k)[1] for k in (1, -1))
    assert in_order.series.read_column("phase").tolist() == table.query("site == 1")["phase"].tolist()
    with pytest.raises(dv.DataError, match="keeps no other column"):
        reversed_order.series.read_column("phase")
