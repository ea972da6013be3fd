"""Columns and index levels that the call did not name stay in the process."""

import copy
import pickle
from dataclasses import replace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from support.known import build_known_fit, build_walk_fit, simulate_table
from support.privacy import SECRET_TEXT, add_secrets, find_secrets
from support.reading import read_panel

import dcvar as dv
from dcvar.data import read_series
from dcvar.measurement.scale import ResponseScale
from dcvar.selection.items import ItemTable, read_items

LAYOUTS = {
    "columns": lambda table: table,
    "index": lambda table: table.set_index("note"),
    "levels": lambda table: table.set_index(["note", "income", "time"]),
    "one_block": lambda table: pd.DataFrame(
        table[["y1", "income", "y2"]].to_numpy(), None, ["y1", "income", "y2"], copy=False
    ),
}
RESULTS = {
    "fit": lambda fit: fit,
    "forecast": lambda fit: fit.forecast(2),
    "replicates": lambda fit: dv.replicates(fit, 3),
    "prior_predictive": lambda fit: dv.prior_predictive(fit, 3),
    "loo": lambda fit: fit.loo(),
}


@pytest.fixture
def table():
    return add_secrets(simulate_table()).assign(phase=np.repeat(["before", "after"], 20))


def test_the_search_finds_the_secrets_in_a_pickled_table(table):
    assert len(find_secrets(pickle.dumps(table))) == 2


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
@pytest.mark.parametrize("result", RESULTS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pickled_result_has_no_unnamed_column(table, layout, result):
    fit = build_known_fit(LAYOUTS[layout](table), n_draws=40)
    _ = fit.idata, fit.series.y  # cached values must not leak either
    value = RESULTS[result](fit)
    assert find_secrets(pickle.dumps(value, protocol=5) + cloudpickle.dumps(value)) == []


def test_a_pickled_panel_has_no_unnamed_column():
    table = add_secrets(dv.simulate_dcvar_multilevel(3, 12, seed=1).data).set_index("note")
    panel, _ = read_panel(table, ["y1", "y2"], "id")
    assert find_secrets(pickle.dumps([panel, panel.select_as_series(np.arange(12))])) == []


def test_pickled_items_have_no_unnamed_column(table):
    items = ItemTable(table.set_index("note"), [["y1"], ["y2"]], {})
    series, _ = read_items(items, (ResponseScale(),) * 2, 1, 0.1, "auto", {})
    assert find_secrets(pickle.dumps(series)) == []


def test_a_stored_warning_does_not_quote_a_private_index(table):
    table.loc[7, "y1"] = 512.3
    table["place"] = ["home", "work"] * 19 + ["home", "wrok"]
    with pytest.warns(dv.DataWarning):
        series = read_series(table.set_index("note"), ["y1", "y2"], covariates="place")
    assert "512.3 in row 7" in " ".join(series.data_warnings)
    assert "'wrok' in row 39" in " ".join(series.data_warnings)
    assert SECRET_TEXT not in " ".join(series.data_warnings)


@pytest.mark.parametrize(
    "copy_fit", [copy.copy, copy.deepcopy, replace, lambda fit: replace(fit, series=copy.copy(fit.series))]
)
def test_a_copy_in_the_process_keeps_the_other_columns(table, copy_fit):
    fit = build_walk_fit(table, 0.1, n_draws=40)
    assert copy_fit(fit).series.read_column("phase").tolist() == table["phase"].tolist()


def test_one_unit_of_a_panel_keeps_the_other_columns():
    table = add_secrets(dv.simulate_dcvar_multilevel(3, 12, seed=1).data)
    panel, _ = read_panel(table, ["y1", "y2"], "id")
    assert panel.select_as_series(np.arange(12, 24)).read_column("note").tolist() == table["note"][12:24].tolist()


def test_pickling_leaves_the_original_intact_and_the_copy_names_the_remedy(table):
    fit = build_walk_fit(table, 0.1, n_draws=40)
    unpickled = pickle.loads(pickle.dumps(fit))
    assert repr(dv.contrast(unpickled, table["phase"])) == repr(dv.contrast(fit, "phase"))
    with pytest.raises(dv.DataError, match=r"table\['phase'\]"):
        dv.contrast(unpickled, "phase")
