"""Out-of-sample log scores and value at risk on daily returns, beside DCC-GARCH.

    make validate-markets

Each window has 500 training and 250 test rows. Neither model is refitted, and dcvar has its default settings.
"""

import os
import time

import numpy as np
import pandas as pd

import dcvar as dv
from benchmarks.dcc_garch import compute_log_scores
from dcvar.sampling import RETRY_NOTE
from validation.market_data import TEST_ROWS, WINDOWS, select_window
from validation.runner import format_markdown, require_no_errors, run_cases

SCORES = ["dcvar", "garch", "gjr"]


def fit_window(train):
    """Return the fit and its CPU seconds, those of the chains included."""
    start = sum(os.times()[:4])
    fit = dv.dcvar(train, seed=1, parallel_chains=1, show_progress=False)
    return fit, sum(os.times()[:4]) - start


def measure_cpu_seconds(function, repeat_count=5):
    durations = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return float(np.median(durations))


def evaluate_window(group, pair, start):
    train, test = select_window(pair, start)
    fit, fit_seconds = fit_window(train)
    weights = 0.5 / train.std()  # equal risk, so that neither variable dominates the portfolio
    backtest_start = time.process_time()
    backtest = dv.run_backtest(fit, test, weights, show_progress=False)
    backtest_seconds = time.process_time() - backtest_start
    summary = backtest.summary().set_index("level")
    assert (summary["row_count"] == TEST_ROWS).all()
    sd_ratios = fit.forecast(250, n_draws=20_000).values[-1].std(axis=-1) / train.std().to_numpy()
    return {
        "program": fit.model.program,
        "retries": sum(RETRY_NOTE in note for note in fit.notes),
        "converged": bool(fit.diagnostics.converged),
        "dcvar": backtest.table["log_score"][:TEST_ROWS].tolist(),
        "garch": compute_log_scores(train, test).tolist(),
        "gjr": compute_log_scores(train, test, asymmetric=True).tolist(),
        "breach 1%": summary.loc[0.01, "breach_rate"],
        "breach 5%": summary.loc[0.05, "breach_rate"],
        "min SD ratio": sd_ratios.min(),
        "max SD ratio": sd_ratios.max(),
        "fit s": fit_seconds,
        "backtest s": backtest_seconds,
        "update s": measure_cpu_seconds(lambda: dv.compute_risk(fit.append_rows(test[:1]), weights)),
        "baseline s": measure_cpu_seconds(lambda: compute_log_scores(train, test[:1])),
    }


def pool_windows(name, windows):
    """The standard error treats the rows' differences in log score as independent."""
    scores = {model: np.concatenate(windows[model].tolist()) for model in SCORES}
    difference = scores["dcvar"] - max(scores["garch"], scores["gjr"], key=np.mean)
    return {
        "windows": name,
        **{model: values.mean() for model, values in scores.items()},
        "difference": difference.mean(),
        "SE": difference.std() / np.sqrt(len(difference)),
        **windows[["breach 1%", "breach 5%"]].mean(),
    }


def print_report(table):
    means = table.assign(**{model: table[model].map(np.mean) for model in SCORES})
    print(format_markdown(means.drop(columns=["warnings", "error"])), end="\n\n")
    groups = [*table.groupby("group", sort=False), ("all", table)]
    print(format_markdown(pd.DataFrame(pool_windows(*group) for group in groups)))


def list_cases():
    return [{"group": group, "pair": pair, "start": start} for group in WINDOWS for pair, start in WINDOWS[group]]


if __name__ == "__main__":
    print_report(require_no_errors(run_cases("markets", evaluate_window, list_cases())))
