"""Fits saved in format 1 give the results that commit 64975f4 gave; tests/saved/write_format_1.py pins them.

A result may gain columns or fields. Those that are pinned must keep their names, labels and values.
"""

import json
from functools import cache

import pytest
from saved.quantities import FORMAT_1_DIRECTORY, QUANTITIES, summarize_result
from saved.tables import build_new_rows

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")

NAMES = sorted(path.stem for path in FORMAT_1_DIRECTORY.glob("*.nc"))
PINS = {name: json.loads((FORMAT_1_DIRECTORY / f"{name}.json").read_text()) for name in NAMES}
CASES = [(name, quantity) for name in NAMES for quantity in PINS[name]]


@cache
def load_fit(name):
    return dv.load(FORMAT_1_DIRECTORY / f"{name}.nc")


@cache
def compute_summary(fit, name, quantity):
    return summarize_result(QUANTITIES[quantity](fit, build_new_rows(name)))


def is_close(actual, expected):
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(actual) == len(expected)
            and all(map(is_close, actual, expected, strict=True))
        )
    if isinstance(expected, float):
        return actual == pytest.approx(expected, rel=1e-7, abs=1e-9, nan_ok=True)
    return actual == expected


def list_differences(actual, expected):
    return [
        f"{path or 'value'}: expected {value!r}, got {actual.get(path, 'no such entry')!r}"
        for path, value in expected.items()
        if path not in actual or not is_close(actual[path], value)
    ]


@pytest.mark.parametrize(("name", "quantity"), CASES)
def test_a_saved_fit_gives_its_pinned_result(name, quantity):
    differences = list_differences(compute_summary(load_fit(name), name, quantity), PINS[name][quantity])
    heading = f"{quantity} of {name}.nc changed (arrays are [shape, mean, root mean square, weighted mean]):"
    assert not differences, "\n".join([heading, *differences])


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_that_is_saved_again_gives_the_same_results(name, tmp_path):
    original = load_fit(name)
    original.save(tmp_path / "fit.nc")
    reloaded = dv.load(tmp_path / "fit.nc")
    differences = []
    for quantity in PINS[name]:
        actual, expected = (compute_summary(fit, name, quantity) for fit in (reloaded, original))
        differences += [f"{quantity}, {difference}" for difference in list_differences(actual, expected)]
    assert not differences, "\n".join([f"saving and loading {name}.nc changed:", *differences])


def test_a_saved_fit_from_a_custom_program_cannot_be_refitted(tmp_path):
    load_fit("custom_program").save(tmp_path / "fit.nc")
    for fit in load_fit("custom_program"), dv.load(tmp_path / "fit.nc"):
        with pytest.raises(dv.DataError, match="stan_file"):
            fit.lfo()


@pytest.mark.parametrize("name", ["multilevel", "sem"])
def test_prior_predictive_of_a_saved_panel_or_latent_fit_names_the_simulator(name):
    with pytest.raises(dv.DataError, match=f"simulate_dcvar_{name}"):
        dv.prior_predictive(load_fit(name), 5)
