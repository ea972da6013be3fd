"""Networks of five variables: the coverage of their edges, and how often an absent edge is claimed.

python -m validation.networks [--seeds 20] [--scale continuous] [--model dcvar] [--short]
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd

import dcvar as dv
from dcvar.model.conditional import compute_z
from dcvar.model.vine import build_correlation, compute_partial_correlation, select_pairs
from validation.runner import build_cases, format_markdown, require_no_errors, run_cases

FITTERS: dict[str, Any] = {"constant": dv.dcvar_constant, "dcvar": dv.dcvar, "hmm": dv.dcvar_hmm}
SCALES = ("continuous", "5-point")
VARIABLE_COUNT, N_TIME, BURN_IN = 5, 200, 50
EDGE_COUNT = 4  # of the 20 cross-lagged effects, and of the 10 partial correlations
VARYING_EDGE_COUNT = 2
STAY_PROBABILITY = 0.97
THRESHOLDS = (-1.5, -0.5, 0.5, 1.5)
TIME_STEP = 5  # a path is checked at every fifth transition
SHORT_OPTIONS = {"chains": 1, "iter_warmup": 150, "iter_sampling": 250}


def draw_partial_correlations(model: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the partial correlations (time or state, variable, variable), and each row's index into them.

    The edges form a chain through the variables in random order. Two of them drift or switch between -0.4 and 0.4.
    """
    row_count = BURN_IN + N_TIME
    varying, index = np.ones((1, VARYING_EDGE_COUNT)), np.zeros(row_count, int)
    if model == "dcvar":
        index = np.arange(row_count)
        varying = np.cos(np.pi * (index[:, None] - BURN_IN) / N_TIME + rng.uniform(0, np.pi, VARYING_EDGE_COUNT))
    elif model == "hmm":
        varying = np.array([[-1.0], [1.0]]).repeat(VARYING_EDGE_COUNT, axis=1)
        index = np.cumsum(rng.random(row_count) > STAY_PROBABILITY) % 2
    weights = np.tile(0.4 * rng.choice([-1, 1], EDGE_COUNT), (len(varying), 1))
    weights[:, rng.choice(EDGE_COUNT, VARYING_EDGE_COUNT, replace=False)] *= varying
    chain = rng.permutation(VARIABLE_COUNT)
    partial = np.zeros((len(weights), VARIABLE_COUNT, VARIABLE_COUNT))
    partial[:, chain[:-1], chain[1:]] = partial[:, chain[1:], chain[:-1]] = weights
    return partial, index


def simulate_network(model: str, scale: str, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Return the table, Phi for innovations of SD 1, and the partial correlations (pair, time or state)."""
    phi = np.diag(rng.uniform(0.2, 0.5, VARIABLE_COUNT))
    cross_lags = rng.choice(np.flatnonzero(phi == 0), EDGE_COUNT, replace=False)
    phi.flat[cross_lags] = 0.25 * rng.choice([-1, 1], EDGE_COUNT)
    partial, index = draw_partial_correlations(model, rng)
    factors = np.linalg.cholesky(np.linalg.inv(np.eye(VARIABLE_COUNT) - partial))
    factors /= np.linalg.norm(factors, axis=2, keepdims=True)

    values = np.einsum("tij,tj->ti", factors[index], rng.standard_normal((len(index), VARIABLE_COUNT)))
    for row in range(1, len(values)):
        values[row] += phi @ values[row - 1]
    responses = values if scale == "continuous" else np.digitize(values, THRESHOLDS) + 1
    table = pd.DataFrame(responses[BURN_IN:], columns=[f"y{d + 1}" for d in range(VARIABLE_COUNT)])
    if model == "dcvar":
        partial = partial[BURN_IN + 1 :: TIME_STEP]
    return table, phi, select_pairs(np.moveaxis(partial, 0, -1))


def score_edges(name: str, draws: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Return the shares of 95% intervals that cover the truth, and that exclude zero for absent and present edges."""
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=-1)
    is_claimed = (lower > 0) | (upper < 0)
    return {
        f"{name}_coverage": float(np.mean((lower <= truth) & (truth <= upper))),
        f"{name}_false": float(is_claimed[truth == 0].mean()),
        f"{name}_found": float(is_claimed[truth != 0].mean()),
    }


def check_recovery(model: str, scale: str, seed: int, short: bool) -> dict[str, Any]:
    rng = np.random.default_rng([seed, list(FITTERS).index(model), SCALES.index(scale)])
    table, phi, partial = simulate_network(model, scale, rng)
    options = {"margins": "normal", "copula": "gaussian"} | (SHORT_OPTIONS if short else {})
    fit = FITTERS[model](table, list(table), seed=seed, parallel_chains=1, show_progress=False, **options)

    # A rating has no unit, so the coefficients are compared for innovations of SD 1.
    sds = fit.posterior.scale[:, 0]
    phi_draws = fit.posterior.phi[0, :, :, 0] * sds / sds[:, None]
    z = compute_z(fit, slice(None, None, TIME_STEP))
    partial_draws = select_pairs(compute_partial_correlation(build_correlation(z, fit.spec.vine_order)))
    partial_draws = partial_draws.reshape(len(partial), -1, fit.n_draws)
    if model == "hmm":  # the states' numbers are arbitrary
        errors = [np.abs(partial_draws.mean(axis=-1) - truth).sum() for truth in (partial, partial[:, ::-1])]
        partial = partial[:, ::-1] if errors[1] < errors[0] else partial
    scores = score_edges("temporal", phi_draws, phi) | score_edges("partial", partial_draws, partial)
    return scores | {"divergent": fit.diagnostics.n_divergent / fit.n_draws}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--scale", choices=SCALES, nargs="+", default=SCALES)
    parser.add_argument("--model", choices=list(FITTERS), nargs="+", default=list(FITTERS))
    parser.add_argument("--short", action="store_true", help="use one chain of 250 draws")
    arguments = parser.parse_args()
    cases = build_cases(
        model=arguments.model, scale=arguments.scale, seed=range(arguments.seeds), short=[arguments.short]
    )
    table = require_no_errors(run_cases("networks", check_recovery, cases))
    groups = table.groupby(["model", "scale"])
    summary = groups[list(table.filter(regex="^(temporal|partial|divergent)"))].mean()
    print(format_markdown(summary.assign(series=groups.size()).reset_index()))


if __name__ == "__main__":
    main()
