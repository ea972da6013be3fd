"""Missed beeps, first rows, floors and unequal intervals, on data that are simulated without the package.

python -m validation.gaps [days | compliance | floor | intervals | diary] [--seeds 30]
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

import dcvar as dv
from validation.real_data import load_diary
from validation.runner import build_cases, format_markdown, require_no_errors, run_cases

NAMES = ["y1", "y2"]
QUIET_OPTIONS: dict[str, Any] = {"parallel_chains": 1, "show_progress": False}
SHORT_CHAIN: dict[str, Any] = {"chains": 1, "iter_warmup": 150, "iter_sampling": 200, **QUIET_OPTIONS}
PERSON_COUNT, AUTOREGRESSION, NIGHT_STEP_COUNT = 100, 0.3, 12
HOURLY_PHI = np.array([[0.6, 0.15], [-0.1, 0.5]])


def simulate_var(rng: np.random.Generator, row_count: int, autoregression: np.ndarray, rho: float) -> np.ndarray:
    """Return (row, *autoregression.shape) after a burn-in, with unit innovation SDs and no cross-lags."""
    values = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], (30 + row_count, *autoregression.shape[:-1]))
    for row in range(1, len(values)):
        values[row] += autoregression * values[row - 1]
    return values[30:]


def simulate_panel(
    seed: int, responses: str, day_count: int, beep_count: int, missing_rates: tuple[float, float]
) -> pd.DataFrame:
    """The process continues unobserved each night. The two groups miss beeps at `missing_rates`."""
    rng, day_length = np.random.default_rng(seed), beep_count + NIGHT_STEP_COUNT
    autoregression = rng.normal(AUTOREGRESSION, 0.1, (PERSON_COUNT, 2))
    values = simulate_var(rng, day_count * day_length, autoregression, 0.4) + rng.normal(size=(PERSON_COUNT, 2))
    if responses == "5-point":
        values = np.clip(np.round(3 + 0.8 * values), 1, 5)
    step, person = np.divmod(np.arange(values[..., 0].size), PERSON_COUNT)
    table = pd.DataFrame(values.reshape(-1, 2), columns=NAMES)
    table = table.assign(id=person, group=person % 2, day=step // day_length, beep=step % day_length)
    is_answered = rng.random(len(table)) > np.take(missing_rates, table["group"])
    return table[is_answered & (table["beep"] < beep_count)]


def summarize_draws(draws: np.ndarray, truth: np.ndarray | float) -> dict[str, float]:
    """`draws` is (draw, parameter). Both figures are averaged over the parameters."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    return {"bias": float(np.mean(draws - truth)), "coverage": float(np.mean((lower < truth) & (truth < upper)))}


def get_phi_draws(fit: dv.Fit) -> np.ndarray:
    """Return (draw, response, predictor) in the data's units."""
    ratios = fit.series.scale[:, None] / fit.series.scale
    return np.moveaxis(fit.posterior.phi[0, :, :, 0], -1, 0) * ratios


def check_short_days(responses: str, beep_count: int, seed: int) -> dict[str, float]:
    table = simulate_panel(seed, responses, 7 if beep_count > 3 else 14, beep_count, (0.25, 0.25))
    fit = dv.dcvar_multilevel(table, NAMES, day_var="day", beep_var="beep", seed=seed, **SHORT_CHAIN)
    return summarize_draws(get_phi_draws(fit)[:, [0, 1], [0, 1]], AUTOREGRESSION)


def check_compliance(responses: str, seed: int) -> dict[str, float]:
    """The groups have the same dynamics, so the true effect of the group on each autoregression is 0."""
    table = simulate_panel(seed, responses, 10, 5, (0.05, 0.5))
    fit = dv.dcvar_multilevel(
        table, NAMES, day_var="day", beep_var="beep", predictors="group", seed=seed, **SHORT_CHAIN
    )
    positions = [fit.spec.random_effects.names.index(name) for name in ("phi11", "phi22")]
    effects = fit.posterior.random_effects.predictor_effects[0, positions] / fit.series.predictors.scale[0]
    return summarize_draws(effects.T, 0)


def check_floor(seed: int) -> dict[str, float]:
    """About 70% of y1 is at the floor, and neither variable has a cross-lagged effect."""
    latent = simulate_var(np.random.default_rng(seed), 800, np.full(2, 0.5), 0.6)
    table = pd.DataFrame(np.clip(np.round(1.2 * latent + [0.8, 4]), 1, 7), columns=NAMES)
    phi = get_phi_draws(dv.dcvar_constant(table, seed=seed, **SHORT_CHAIN))
    on_floor_item, of_floor_item = summarize_draws(phi[:, 0, 1], 0), summarize_draws(phi[:, 1, 0], 0)
    return on_floor_item | {f"reverse_{name}": value for name, value in of_floor_item.items()}


def check_intervals(step: str, seed: int) -> dict[str, float]:
    """An Ornstein-Uhlenbeck process, observed 300 times at intervals that are uniform from 0.5 to 3.5 hours."""
    rng, drift = np.random.default_rng(seed), linalg.logm(HOURLY_PHI).real
    stationary = linalg.solve_continuous_lyapunov(drift, -np.array([[1, 0.4], [0.4, 1]]))
    hours, rows = rng.uniform(0.5, 3.5, 300), [rng.multivariate_normal([0, 0], stationary)]
    for interval in hours[1:]:
        phi = linalg.expm(drift * interval)
        rows.append(rng.multivariate_normal(phi @ rows[-1], stationary - phi @ stationary @ phi.T))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours.cumsum(), "h").round("s")
    fit = dv.dcvar_constant(pd.DataFrame(rows, times, NAMES), step=step, seed=seed, **SHORT_CHAIN)
    hourly = np.linalg.matrix_power(get_phi_draws(fit), pd.Timedelta("1h") // pd.Timedelta(step))
    return summarize_draws(hourly.reshape(-1, 4), HOURLY_PHI.ravel())


def fit_diary(times: str) -> dict[str, Any]:
    table = load_diary()
    table["timestamp"] = table["date"] + pd.to_timedelta(table["beeptime"] + ":00")
    keywords = (
        {"day_var": "date", "beep_var": "beepno"} if times == "beeps" else {"time_var": "timestamp", "step": "1h"}
    )
    fit = dv.dcvar_constant(table, ["satisfied", "strong"], **keywords, seed=1, **QUIET_OPTIONS)
    observed_count = int(table[["satisfied", "strong"]].notna().any(axis=1).sum())
    result = {"observed": observed_count, "scored": fit.n_observations, "converged": fit.diagnostics.converged}
    return result | fit.diagnostics.to_dict()


def main() -> None:
    responses = ["continuous", "5-point"]
    checks = {
        "days": (check_short_days, {"responses": responses, "beep_count": [2, 3, 6]}),
        "compliance": (check_compliance, {"responses": responses}),
        "floor": (check_floor, {}),
        "intervals": (check_intervals, {"step": ["1h", "15min"]}),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", choices=[*checks, "diary"])
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    for name in arguments.checks or [*checks, "diary"]:
        if name == "diary":
            print(format_markdown(run_cases("gaps-diary", fit_diary, build_cases(times=["beeps", "hours"]))))
            continue
        function, axes = checks[name]
        table = run_cases(f"gaps-{name}", function, build_cases(seed=range(arguments.seeds), **axes))
        table = require_no_errors(table).drop(columns=["seed", "warnings", "error"]).assign(check=name)
        groups = table.groupby(["check", *axes])
        print(format_markdown(groups.mean().assign(bias_se=groups["bias"].sem(), fits=groups.size()).reset_index()))


if __name__ == "__main__":
    main()
