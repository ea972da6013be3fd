"""Long fits to real data, which may not be redistributed and are read from ../shared/data."""

import sys

import numpy as np
import pandas as pd

import dcvar as dv
from validation.convergence import get_convergence
from validation.runner import ROOT, build_cases, format_markdown, run_cases

DATA = ROOT.parent / "shared" / "data"
QUIET_OPTIONS = {"seed": 1, "parallel_chains": 1, "show_progress": False}


def load_returns():
    prices = pd.read_csv(DATA / "spy_tlt_2002_2025.csv", parse_dates=["date"], index_col="date")
    return np.log(prices).diff().dropna()


def load_diary():
    table = pd.read_csv(DATA / "esm_kossakowski.csv")
    table["date"] = pd.to_datetime(table["date"], format="%d/%m/%y")
    return table.join(pd.read_csv(DATA / "esm_kossakowski_phase.csv")[["phase", "dose_mg"]])


def fit_diary(fitter, **options):
    return fitter(load_diary(), ["satisfied", "strong"], day_var="date", beep_var="beepno", **options, **QUIET_OPTIONS)


def fit_stocks_and_bonds():
    fit = dv.dcvar(load_returns(), **QUIET_OPTIONS)
    rho = dv.rho_trajectory(fit).set_index("time")["mean"]
    early = rho["2004":"2006"].mean()
    crisis = rho["2011":"2011"].mean()
    late = rho["2023":"2023"].mean()
    expected = abs(early) < 0.2 and crisis < -0.5 and late > -0.1
    return fit, expected, f"mean rho {early:.2f} in 2004-06, {crisis:.2f} in 2011, {late:.2f} in 2023"


def fit_heavy_tails():
    fit = dv.dcvar(load_returns()[-1500:], margins="student_t", tv_sigma=True, gaps="join", **QUIET_OPTIONS)
    return fit, True, f"nu {fit.coef()['nu'].round(1).tolist()}"


def fit_diary_inertia():
    fit = fit_diary(dv.dcvar, tv_phi="ar")
    changes = dv.contrast(fit, by="phase")
    return fit, True, f"{changes['changed'].sum()} of {len(changes)} contrasts of phases show a change"


def fit_diary_dose():
    fit = fit_diary(dv.dcvar_covariate, covariates=["dose_mg"])
    effect = 100 * dv.covariate_effects(fit).iloc[1][["mean", "q2.5", "q97.5"]]
    return fit, True, "effect of 100 mg on atanh(rho) {:.2f} [{:.2f}, {:.2f}]".format(*effect)


CASES = {
    case.__name__.removeprefix("fit_"): case
    for case in (fit_stocks_and_bonds, fit_heavy_tails, fit_diary_inertia, fit_diary_dose)
}


def run_case(case):
    fit, expected, description = CASES[case]()
    result = {"transitions": fit.n_transitions, "diagnostics": str(fit.diagnostics), "found": description}
    return get_convergence(fit) | {"as expected": bool(expected)} | result


if __name__ == "__main__":
    table = run_cases("real data", run_case, build_cases(case=sys.argv[1:] or CASES))
    print(format_markdown(table.drop(columns="warnings")))
    raise SystemExit(int(any(table["error"]) or not (table["converged"] & table["as expected"]).all()))
