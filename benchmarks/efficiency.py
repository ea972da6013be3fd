"""Efficiency: the smallest bulk ESS, over the reported parameters and the dependence path, per CPU second
of the whole fitting call. Child processes count; compiling and importing do not."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import dcvar as dv
from benchmarks import reference
from benchmarks.data import INNOVATIONS, get_margin_families, simulate_series, simulate_z_walk
from benchmarks.measure import Measurement, measure_fits
from dcvar.model.copula import CopulaSpec
from dcvar.simulation.study import MODELS
from validation.copulas import FAMILIES, get_true_constants

HEADER = [
    "Fit",
    "CPU s",
    "ESS per CPU s (range)",
    "x plain.stan, R's adapt_delta",
    "x plain.stan, 0.8",
    "Cost against",
    "Warned",
]


@dataclass(frozen=True)
class Row:
    """A fit of the benchmark's series. With `against`, the name of an earlier row, it is compared with that
    row and not with plain.stan, which has only the default model."""

    model: str
    margin: str
    n_time: int
    variant: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    against: str = ""
    drifting_scale: bool = False

    @property
    def name(self) -> str:
        return f"{self.model} {self.margin} T={self.n_time} {self.variant}".strip()


COPULAS = ["t", "clayton", "gumbel", "frank", "amh", "fgm", "normal_mode (2,1)"]
COPULAS += [name for name, family in FAMILIES.items() if family.fold and not family.mirror]
# Five points, and a slider with about 35% of its responses at the floor.
RESPONSES = {"ordinal": lambda y: (y + 3).round().clip(1, 5), "censored": lambda y: y.clip(lower=-0.42)}

ROWS = [
    *(Row(model, margin, n) for margin in (*INNOVATIONS, "mixed") for n in (200, 1000) for model in MODELS),
    *(
        Row("dcvar", "normal", n, variant, {"tv_sigma": True}, f"dcvar normal T={n}", drifting_scale)
        for variant, drifting_scale in (("tv_sigma steady-data", False), ("tv_sigma drifting-data", True))
        for n in (200, 1000)
    ),
    *(Row("dcvar", "normal", 200, name, {"copula": FAMILIES[name]}, "dcvar normal T=200") for name in COPULAS),
    *(
        Row(model, "normal", 200, kind, {"measurement": kind}, f"{model} normal T=200")
        for kind in RESPONSES
        for model in MODELS
    ),
]


def simulate_copula_series(family: dv.copulas.Family, n_time: int) -> pd.DataFrame:
    """Return a series from that copula, whose z follows the same random walk as in the Gaussian series."""
    parameter = CopulaSpec.from_argument(family).to_parameter(simulate_z_walk(n_time)[1:])
    return dv.simulate_dcvar(n_time, parameter, copula=family, copula_params=get_true_constants(family), seed=1).data


def measure_row(row: Row, seed_count: int) -> Measurement:
    data = simulate_series(row.model, row.margin, row.n_time, row.drifting_scale)
    if "copula" in row.options:
        data = simulate_copula_series(row.options["copula"], row.n_time)
    if "measurement" in row.options:
        data[["y1", "y2"]] = RESPONSES[row.options["measurement"]](data[["y1", "y2"]])
    options = {"vars": ["y1", "y2"], "margins": get_margin_families(row.margin)} | row.options
    if {"exponential", "gamma"} & set(get_margin_families(row.margin)):
        options["skew_direction"] = [1, 1]
    parameter_name = CopulaSpec.from_argument(row.options.get("copula", "gaussian")).parameter_name
    fitter = partial(getattr(dv, MODELS[row.model]), data, **options)
    return measure_fits(fitter, range(1, seed_count + 1), [parameter_name])


def format_number(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def format_range(values: list[float]) -> str:
    return f"{format_number(median(values))} ({format_number(min(values))} to {format_number(max(values))})"


def format_reference_ratios(row: Row, efficiency: float, full: bool) -> Iterator[str]:
    case = reference.Case(row.model, row.margin, row.n_time)
    for adapt_delta in case.adapt_deltas:
        ratio = format_number(efficiency / reference.compute_efficiency(case, adapt_delta, full))
        yield f"{ratio} (estimate)" if reference.is_estimate(case, adapt_delta, full) else ratio


def iter_rows(selected_rows: list[Row], seed_count: int, full: bool) -> Iterator[list[str]]:
    """Yield the table's rows, with medians over the seeds."""
    required_names = {row.against for row in selected_rows}
    efficiencies = {}
    for row in ROWS:
        if row not in selected_rows and row.name not in required_names:
            continue
        measurement = measure_row(row, seed_count)
        efficiency = efficiencies[row.name] = median(measurement.efficiencies)
        if row.against:
            ratios = ["", "", f"{efficiencies[row.against] / efficiency:.1f} x {row.against}"]
        else:
            ratios = [*format_reference_ratios(row, efficiency, full), ""]
        yield [
            row.name,
            f"{median(measurement.cpu_seconds):.2f}",
            format_range(measurement.efficiencies),
            *ratios,
            f"{measurement.warned_count}/{seed_count}",
        ]
