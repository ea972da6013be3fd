"""Do the models recover every copula, with every margin, and does a fold find the U in a fund's volume?

python -m validation.copulas [constant] [moving] [cover] [grid] [qqq] [--seeds N]
"""

import argparse
import itertools
from typing import Any

import numpy as np
import pandas as pd

import dcvar as dv
from dcvar import copulas as cp
from dcvar.model.copula import CopulaSpec
from dcvar.model.copula_links import FOLDED_LINKS
from validation import convergence
from validation.runner import ROOT, build_cases, format_markdown, run_cases

FOLD_CONSTANTS = {"f1": {"c": 0.7}, "f2": {"a": -0.16, "c": 0.54}, "f3": {"a": 0.45, "c": 0.34}}
MARGINS = ["normal", "exponential", "gamma", "skew_normal", "student_t"]
FITTERS = convergence.FITTERS | {"covariate": dv.dcvar_covariate}
FAMILIES = {
    str(family): family
    for family in [
        *map(cp.family, ("t", "frank", "fgm")),
        cp.family("gaussian", rotation=90),
        *(cp.family(name, rotation=r) for name in ("clayton", "gumbel", "amh") for r in (0, 90, 180, 270)),
        *(cp.family("normal_mode", kappa=kappa) for kappa in [(1, 1), (2, 1), (2, 2)]),
        *(cp.family(name, fold=fold) for name, fold in itertools.product(FOLDED_LINKS, FOLD_CONSTANTS)),
        cp.family("frank", fold="f3", mirror=True, rotation=270, transpose=True),
    ]
}
TIME_VARYING_COPULAS = ["normal_mode (2,1)", "frank f2"]


def get_true_constants(family: cp.Family) -> dict[str, float]:
    if family.free_map:
        return FOLD_CONSTANTS[family.free_map]
    return {"nu": 5} if family.name == "t" else {}


def simulate_copula_table(
    copula: str, model: str, n_time: int, seed: int, **parameters: Any
) -> tuple[pd.DataFrame, np.ndarray]:
    """A table with a covariate x, and the true copula parameter: constant, rising, in two regimes or following x."""
    family = FAMILIES[copula]
    time = np.linspace(0, 1, n_time)
    copula_spec = CopulaSpec.from_argument(family)
    x = np.sin(4 * np.pi * time)
    center, amplitude = (0.6, 1.2) if copula_spec.link.positive else (0, 1.3)
    z = {
        "constant": np.full(n_time, center + amplitude / 2),
        "dcvar": center - amplitude * np.cos(np.pi * time),
        "hmm": center + amplitude * np.where(x > 0, 1, -1),
        "covariate": center + amplitude * x,
    }[model]
    copula_parameter = copula_spec.to_parameter(z[1:])
    simulation = dv.simulate_dcvar(
        n_time, copula_parameter, copula=family, copula_params=get_true_constants(family), seed=seed, **parameters
    )
    return simulation.data.assign(x=x), copula_parameter


def check_recovery(
    copula: str, model: str, n_time: int, seed: int, margin: str = "normal", **options: Any
) -> dict[str, Any]:
    """`max_z_error` is the largest error of a constant parameter, in posterior SDs. `path_*` is of the main one."""
    parameters = {"margins": margin} | ({"skew_direction": (1, -1)} if margin in ("exponential", "gamma") else {})
    shapes = {"gamma": {"shape": 3}, "skew_normal": {"alpha": 3}}.get(margin)
    table, copula_parameter = simulate_copula_table(copula, model, n_time, seed, skew_params=shapes, **parameters)
    family = FAMILIES[copula]
    options = {"tv_sigma": False, "parallel_chains": 1, "show_progress": False} | parameters | options
    if model == "covariate":
        options["covariates"] = "x"
    fit = FITTERS[model](table, ["y1", "y2"], copula=family, seed=seed, **options)

    truth = {"copula_nu" if key == "nu" else f"fold_{key}": x for key, x in get_true_constants(family).items()}
    if family.fold:
        first_copula = family(**{family.parameters[0]: copula_parameter[0]}, **get_true_constants(family))
        truth["turning_point"] = first_copula.turning_point
    if model == "constant":
        truth[family.parameters[0]] = copula_parameter[0]
    draws = {name: dv.draws(fit, name).to_numpy() for name in truth}
    path = dv.dependence_summary(fit, (0.025, 0.975), measure="parameter")
    is_covered = [np.quantile(draws[name], 0.025) <= x <= np.quantile(draws[name], 0.975) for name, x in truth.items()]
    diagnostics = dv.dcvar_diagnostics(fit)
    return {
        "max_z_error": float(
            max((abs(draws[name].mean() - x) / draws[name].std() for name, x in truth.items()), default=0)
        ),
        "constants_covered": float(np.mean(is_covered)) if is_covered else None,
        "path_covered": convergence.compute_coverage(path, copula_parameter),
        "path_correlation": None if model == "constant" else float(np.corrcoef(path["mean"], copula_parameter)[0, 1]),
        "max_rhat": float(diagnostics.max_rhat),
        "converged": bool(diagnostics.converged),
        "rerun": bool(convergence.count_retries(fit)),
    }


def build_qqq_table(prices: pd.DataFrame) -> pd.DataFrame:
    prices = prices.head(625)
    return prices[["date"]].assign(ret=prices["close"].pct_change(), volume=np.log(prices["volume"]))[1:]


def fit_qqq() -> None:
    table = build_qqq_table(pd.read_csv(ROOT.parent / "shared" / "data" / "qqq_2020_2022.csv", parse_dates=["date"]))
    options = {
        "vars": ["ret", "volume"],
        "gaps": "join",
        "tv_sigma": False,
        "seed": 1,
        "show_progress": False,
    }
    fits = {"gaussian": dv.dcvar_constant(table, **options)}
    print(dv.screen_copulas(fits["gaussian"]).head(5)[["gain", "bic", "turning_point"]].to_string())
    fits["folded"] = dv.dcvar_constant(table, copula=FAMILIES["frank f2"], **options)
    fits["folded_walk"] = dv.dcvar(table, copula=FAMILIES["frank f2"], **options)
    print(fits["folded"], fits["folded_walk"], dv.compare(**fits).to_string(), sep="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=["constant", "moving", "grid", "qqq"])
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    seeds = range(1, arguments.seeds + 1)
    combinations = zip(FAMILIES, itertools.cycle(FITTERS), itertools.cycle(MARGINS))
    studies = {
        "constant": (build_cases(copula=FAMILIES, model=["constant"], n_time=[400], seed=seeds), ["copula"]),
        "moving": (
            build_cases(copula=TIME_VARYING_COPULAS, model=["dcvar", "hmm"], n_time=[800], seed=seeds),
            ["copula", "model"],
        ),
        "cover": (
            [{"copula": c, "model": m, "margin": margin, "n_time": 200, "seed": 1} for c, m, margin in combinations],
            ["copula", "model", "margin"],
        ),
        "grid": (
            build_cases(copula=FAMILIES, model=FITTERS, margin=MARGINS, n_time=[200], seed=[1]),
            ["model", "margin"],
        ),
    }
    for check in arguments.checks:
        if check == "qqq":
            fit_qqq()
            continue
        cases, keys = studies[check]
        table = run_cases(f"copulas-{check}", check_recovery, cases)
        failed = table["error"].fillna("").astype(bool)
        proportions = ["constants_covered", "path_covered", "path_correlation", "converged", "rerun"]
        successful_groups = table[~failed].astype(dict.fromkeys(proportions, float)).groupby(keys, sort=False)
        means = successful_groups[proportions].mean()
        maxima = successful_groups[["max_z_error", "max_rhat"]].max()
        print(format_markdown(means.join(maxima).reset_index()))
        print(f"\n{check}: {failed.sum()} of {len(table)} fits failed.", *set(table["error"][failed]), sep="\n")


if __name__ == "__main__":
    main()
