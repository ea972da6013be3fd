"""Write the missing saved fits of format 1, and pin the results of each in a JSON file beside it.

Only commit 64975f4 may write them, so run this with a checkout of that commit:

    git worktree add ../released 64975f4
    PYTHONPATH=../released/src:tests python -m saved.write_format_1 [NAME ...]

An existing fit is never replaced. The eleven that FITTERS does not list were written by tests/saved/make.py
of that commit.

Every fit goes through the released fitter and `Fit.save`. Stan samples the programs in SAMPLED_PROGRAMS.
For the others, `draw_synthetic_output` replaces the sampler's output with seeded random numbers of the right
shapes. Those fits test the file format and all that is computed from draws, but are not posteriors.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import warnings
from dataclasses import fields
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from dcvar.stan import sampling
from saved.quantities import FORMAT_1_DIRECTORY, QUANTITIES, STORED_QUANTITIES, summarize_result
from saved.tables import INDICATORS, VARIABLES, build_fitted_rows, build_new_rows

import dcvar as dv

RELEASED_COMMIT = "64975f4"
SAMPLED_PROGRAMS = {
    "constant_normal",
    "dcvar_normal",
    "dcvar_interval",
    "multilevel_normal",
    "multilevel_interval",
    "sem_normal",
}
DEFAULTS = {"tv_sigma": False, "chains": 2, "iter_sampling": 20, "seed": 1, "show_progress": False}
# No prior has its default, so a reader that loses one is noticed. A fit keeps only those that it uses.
DEFAULTS["priors"] = dv.Priors(**{field.name: 1.25 * field.default for field in fields(dv.Priors)})
DIARY = {"day_var": "day", "beep_var": "beep", "period_var": "period"}
RATINGS = {"measurement": "ordinal", "limits": (-2, 2)}
sample_with_stan = sampling.sample


def fit_person(table, variables, **options):
    return dv.dcvar_multilevel(table, variables, **options).person("a")


def fit_latent_variables(table, variables, **options):
    return dv.dcvar_sem(table, INDICATORS, **options)


def fit_custom_program(table, variables, **options):
    with tempfile.TemporaryDirectory() as directory:
        stan_file = shutil.copy(dv.dcvar_stan_path("constant"), directory)
        fit = dv.dcvar_constant(table, variables, stan_file=stan_file, **options)
        fit.save(Path(directory, "fit.nc"))
        return dv.load(Path(directory, "fit.nc"))


FITTERS = {
    "person": partial(fit_person, mean_covariates=["x"]),
    "person_walks": partial(fit_person, tv_phi="cross", tv_sigma=True),
    "person_ordinal": partial(fit_person, **RATINGS),
    "multilevel_ordinal": partial(dv.dcvar_multilevel, random=["mu", "rho"], **RATINGS),
    "multilevel_centered": partial(
        dv.dcvar_multilevel,
        center=True,
        random="phi",
        standardize=False,
        **DIARY,
    ),
    "multilevel_pooled": partial(dv.dcvar_multilevel, random=False, margins=["student_t", "normal"]),
    "sem_constant": partial(fit_latent_variables, loadings=1, sigma_e=0.5, intercepts=False, **DIARY),
    "sem_skewed": partial(fit_latent_variables, margins=["skew_normal", "gamma"], skew_direction=[1, -1]),
    "diary": partial(
        dv.dcvar_covariate,
        covariates=["company", "x"],
        mean_covariates=["company"],
        drift=False,
        standardize_covariates=False,
        **DIARY,
    ),
    "business_days": partial(
        dv.dcvar,
        iter_warmup=200,
        adapt_delta=0.9,
        max_treedepth=8,
        parallel_chains=1,
        seed=12345,
    ),
    "custom_program": fit_custom_program,
    "zoned_censored": partial(
        dv.dcvar_constant,
        step="90min",
        origin="07:30",
        measurement=["censored", "continuous"],
        limits=[(42, 60), None],
    ),
    "ordered_categories": dv.dcvar_constant,
    "quarterly_t_copula": partial(dv.dcvar_constant, copula="t"),
    "monthly_fixed_copula": partial(dv.dcvar, copula=dv.copulas.family("t", rotation=90, fixed={"nu": 4})),
    "elapsed_mode_copula": partial(
        dv.dcvar_constant,
        copula=dv.copulas.family("normal_mode", kappa=(1, 2), transpose=True),
    ),
    "soft_barrier": partial(
        dv.dcvar,
        margins=["exponential", "skew_normal"],
        skew_direction=[-1, 1],
        tv_sigma=True,
        tv_sigma_k=5,
        gaps="join",
        copula=dv.copulas.family("frank", fold="f2", mirror=True),
    ),
    "hmm_margins_by_state": partial(
        dv.dcvar_hmm,
        K=3,
        margins=[["normal", "normal"], ["student_t", "normal"], ["skew_normal", "student_t"]],
    ),
    "hmm_ordinal": partial(dv.dcvar_hmm, **RATINGS),
}


def draw_synthetic_output(program, data, sampler):
    """A replacement for the released `sample`, with each variable that a model reads from Stan's output."""
    rng = np.random.default_rng(sampler.seed)
    size = (sampler.chains, sampler.iter_sampling)

    def draw_normal(mean, *shape, sd=0.1):
        return mean + sd * rng.standard_normal((*size, *shape))

    state_count = data.get("K", 0)
    walk_count = data.get("n_walks", 0)
    draws = {
        "mu": draw_normal(0, 2),
        "Phi": draw_normal(0.3 * np.eye(2), 2, 2),
        "mu_free": draw_normal(0, data.get("n_mu", 0)),
        "phi_free": draw_normal(0.2, data.get("n_phi", 0)),
        "margin_size": draw_normal(0, data.get("n_margins", 2)),
        "margin_form": draw_normal(0.5, data.get("n_forms", 2)),
        "spacing": draw_normal(0, data.get("n_spacings", 0)),
        "z": draw_normal(0.4),
        "z_average": draw_normal(0.4),
        "copula_form": draw_normal(0.5, data.get("n_copula_forms", 0)),
        "walk_sd": np.exp(draw_normal(-3, walk_count)),
        "walk_raw": draw_normal(0, data.get("n", 0), walk_count, sd=1),
        "population": draw_normal(0.1, data.get("n_population", 0)),
        "spread": np.exp(draw_normal(-1.5, data.get("n_spreads", 0))),
        "own_raw": draw_normal(0, data.get("n_own", 0), sd=1),
    }
    if state_count:
        draws["z"] = draw_normal(np.linspace(-0.3, 0.9, state_count), state_count)
        weights = np.exp(draw_normal(2.5 * np.eye(state_count), state_count, state_count, sd=0.3))
        draws["A"] = weights / weights.sum(axis=-1, keepdims=True)
    if program.startswith("sem"):
        draws["values"] = data["centre"] + draw_normal(0, data["n_raw"], sd=1) @ data["root"].T
        draws["state_raw"] = draw_normal(0, data["n_nodes"], 2, sd=1)
    stats = {
        "lp": draw_normal(-80, sd=2),
        "acceptance_rate": rng.uniform(0.7, 1, size),
        "step_size": np.full(size, 0.4),
        "tree_depth": np.full(size, 3),
        "n_steps": np.full(size, 7),
        "diverging": np.arange(np.prod(size)).reshape(size) == 5,
        "energy": draw_normal(90, sd=3),
    }
    nonempty_draws = {name: values for name, values in draws.items() if values.size}
    return sampling.Run(nonempty_draws, stats, sampler.seed, "synthetic")


def sample_program(program, data, sampler):
    sample = sample_with_stan if program in SAMPLED_PROGRAMS else draw_synthetic_output
    return sample(program, data, sampler)


def write_fit(name, path):
    fitter = FITTERS[name]
    options = DEFAULTS | getattr(fitter, "keywords", {})
    with mock.patch.object(sampling, "sample", sample_program):
        fitter(build_fitted_rows(name), VARIABLES, **options).save(path)


def write_pins(name, path):
    """Pin each quantity that the released code gives for this fit, one line a quantity."""
    fit, new_rows = dv.load(path), build_new_rows(name)
    lines = []
    for quantity, compute in (STORED_QUANTITIES if name == "custom_program" else QUANTITIES).items():
        if quantity in ("person", "item_table") and not hasattr(fit, quantity):
            continue
        try:
            summary = summarize_result(compute(fit, new_rows))
        except dv.DataError as error:
            print(f"{name}: {quantity} is not pinned: {error}")
            continue
        lines.append(f'"{quantity}":{json.dumps(summary, separators=(",", ":"))}')
    path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(names):
    package_directory = Path(dv.__file__).parent
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=package_directory, text=True)
    if not commit.startswith(RELEASED_COMMIT):
        sys.exit(f"dcvar is imported from commit {commit[:7]}; set PYTHONPATH to src of {RELEASED_COMMIT}.")
    warnings.simplefilter("ignore")
    for name in names or sorted({*FITTERS, *(path.stem for path in FORMAT_1_DIRECTORY.glob("*.nc"))}):
        path = FORMAT_1_DIRECTORY / f"{name}.nc"
        if not path.exists():
            write_fit(name, path)
        write_pins(name, path)


if __name__ == "__main__":
    main(sys.argv[1:])
