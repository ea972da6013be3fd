"""Whether `tv_mu="auto"` and `seasonal="auto"` prevent false findings, keep power, and leave constant means alone.

The arguments select among "rates", "coverage" and "inertia"; by default all three run.
"""

import sys
import time
from functools import partial

import numpy as np

import dcvar as dv
from dcvar.data import Panel, read_series
from dcvar.data.panel_reader import drop_unusable_units, read_panel_rows
from dcvar.data.seasons import find_season
from dcvar.selection.means import MeanChange, detect_level_shifts, detect_mean_change, has_season
from validation import mean_scenarios as scenarios
from validation.convergence import compute_coverage
from validation.mean_scenarios import DIARY, NAMES
from validation.runner import build_cases, format_markdown, require_no_errors, run_cases

SHORT_RUN_OPTIONS = {
    "chains": 1,
    "iter_warmup": 150,
    "iter_sampling": 200,
    "parallel_chains": 1,
    "show_progress": False,
}
SERIES_COUNT = 30
RATE_SERIES_COUNT = 200
MEAN_PATTERNS = {"trend": scenarios.add_trend, "level shift": scenarios.add_shift, "daily cycle": scenarios.add_cycle}


def simulate_stationary_panel(rng, phi):
    return scenarios.simulate_panel(rng, 10, partial(scenarios.simulate_diary, rng, 8, 5, phi, 0.4))


# Each takes a generator and the autoregression.
STATIONARY_DESIGNS = {
    "60 rows": lambda rng, phi: scenarios.simulate_diary(rng, 10, 6, phi, 0.4),
    "200 rows": lambda rng, phi: scenarios.simulate_diary(rng, 25, 8, phi, 0.4),
    "1,000 rows": lambda rng, phi: scenarios.simulate_diary(rng, 100, 10, phi, 0.4),
    "300 Likert rows, 30% missed": lambda rng, phi: scenarios.drop_rows(
        rng, scenarios.to_likert(scenarios.simulate_diary(rng, 50, 6, phi, 0.4))
    ),
    "10 people of 40 rows": simulate_stationary_panel,
}


def read_table(table):
    if "id" not in table:
        return read_series(table, NAMES, **DIARY)
    return drop_unusable_units(read_panel_rows(table, NAMES, "id", **DIARY), np.ones((len(table), 2), bool))[0]


def check_false_choices(design, phi):
    rng = np.random.default_rng([0, round(100 * phi)])
    results = []
    for _ in range(RATE_SERIES_COUNT):
        series = read_table(STATIONARY_DESIGNS[design](rng, phi))
        start = time.process_time()
        is_seasonal = has_season(
            series, find_season(series.grid, series.labels).build_columns(series.grid, series.labels)
        )
        has_change = detect_mean_change(series) != MeanChange()
        if not (has_change or isinstance(series, Panel)):
            has_change = bool(detect_level_shifts(series, has_change=False))
        results.append((has_change, is_seasonal, time.process_time() - start))
    return dict(zip(("tv_mu", "seasonal", "CPU seconds"), np.mean(results, axis=0).tolist(), strict=True))


def check_coverage(layout, pattern, seed):
    """The two variables are independent, with an autoregression of 0.3, and their means share the pattern."""
    rng = np.random.default_rng(seed)

    def simulate_person(day_count, beep_count):
        return MEAN_PATTERNS[pattern](scenarios.simulate_diary(rng, day_count, beep_count, 0.3))

    if layout == "series":
        fit = dv.dcvar_constant(simulate_person(30, 8), NAMES, seed=seed, **DIARY, **SHORT_RUN_OPTIONS)
        cross_lags = ["Phi[1,2]", "Phi[2,1]"]
    else:
        table = scenarios.simulate_panel(rng, 10, partial(simulate_person, 8, 5))
        fit = dv.dcvar_multilevel(table, NAMES, seed=seed, **DIARY, **SHORT_RUN_OPTIONS)
        cross_lags = ["phi_bar[2]", "phi_bar[3]"]
    estimates = fit.to_frame().set_index("variable")
    return {
        "step": bool(fit.series.mean_covariates.shifts),
        "random walk": bool(fit.spec.mean.varying_means),
        "cross-lag": float(estimates.loc[cross_lags, "mean"].mean()),
        "cross-lags covered": compute_coverage(estimates.loc[cross_lags], 0),
        "rho": float(estimates.loc["rho", "mean"]),
        "rho covered": compute_coverage(estimates.loc[["rho"]], 0),
    }


def check_inertia(truth, seed):
    rng = np.random.default_rng(seed)
    if truth == "level shift":
        table, options = scenarios.add_shift(scenarios.simulate_diary(rng, 60, 8, 0.3, 0.4), (1.5, 0), 0.75), DIARY
    else:
        table, options = scenarios.simulate_inertia_rise(rng), {}
    fit = dv.dcvar(table, NAMES, tv_phi="ar", seed=seed, **options, **SHORT_RUN_OPTIONS)
    (change,) = dv.contrast(fit, by="phase", of="phi11").itertuples()
    has_term = bool(fit.spec.mean.varying_means or fit.series.mean_covariates.names)
    return {"mean term": has_term, "change in phi11": change.mean, "claimed": bool(change.changed)}


def run_and_report(name, function, by, **axes):
    table = require_no_errors(run_cases(name, function, build_cases(**axes)))
    means = table.drop(columns=["seed", "warnings", "error"], errors="ignore").groupby(by, sort=False).mean()
    print(f"\n{name}\n\n{format_markdown(means.reset_index())}", flush=True)
    return means


def validate_rates():
    rates = run_and_report(
        "false choices", check_false_choices, ["design", "phi"], design=STATIONARY_DESIGNS, phi=[0.3, 0.9]
    )
    return (rates[["tv_mu", "seasonal"]].groupby("phi").mean() <= 0.02).all(axis=None)


def validate_coverage():
    axes = {"layout": ["series", "panel"], "pattern": MEAN_PATTERNS, "seed": range(SERIES_COUNT)}
    coverage = run_and_report("absent effects", check_coverage, ["layout", "pattern"], **axes)
    # Each series has two cross-lags and one correlation.
    return ((2 * coverage["cross-lags covered"] + coverage["rho covered"]) / 3 >= 0.9).all()


def validate_inertia():
    axes = {"truth": ["level shift", "rising inertia"], "seed": range(SERIES_COUNT)}
    claimed = run_and_report("inertia", check_inertia, "truth", **axes)["claimed"]
    return claimed["level shift"] <= 0.1 and claimed["rising inertia"] >= 0.8


CHECKS = {"rates": validate_rates, "coverage": validate_coverage, "inertia": validate_inertia}

if __name__ == "__main__":
    results = [CHECKS[name]() for name in sys.argv[1:] or CHECKS]
    raise SystemExit(int(not all(results)))
