"""Fits with synthetic, noisy draws about given values, so that their summaries have an exact answer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcvar.data import read_series
from dcvar.model.copula import CopulaSpec
from dcvar.model.posterior import Posterior, RandomWalkDraws
from dcvar.model.spec import DependenceSpec, MarginsSpec, MeanSpec, ModelSpec
from support.known import assemble_fit

DRAW_COUNT = 400


def make_noise_table(n_time, names=("a", "b"), **columns):
    values = np.random.default_rng(0).normal(size=(n_time, 2)) * [10, 0.5]
    return pd.DataFrame(values, columns=list(names)).assign(**columns)


def build_synthetic_fit(table, dependence, fields, mean=None, margins=None, **reading):
    """`fields` are those of the `Posterior`, and must include z."""
    rng = np.random.default_rng(1)
    defaults = {
        "mu": rng.normal(0, 0.01, (2, 1, DRAW_COUNT)),
        "phi": np.reshape([0.4, 0.1, -0.2, 0.3], (1, 2, 2, 1, 1)) + rng.normal(0, 0.02, (1, 2, 2, 1, DRAW_COUNT)),
        "mean_effects": np.empty((2, 0, DRAW_COUNT)),
        "scale": rng.normal(1, 0.01, (2, 1, DRAW_COUNT)),
        "shape": np.full((2, 1, DRAW_COUNT), np.nan),
    }
    spec = ModelSpec(mean=mean or MeanSpec(), margins=margins or MarginsSpec(), dependence=dependence)
    series = read_series(table, list(table.columns[:2]), **{"gaps": "break"} | reading)
    return assemble_fit(spec, series, Posterior(**defaults | fields), chain_count=2)


def draw_smooth_errors(row_count, sd):
    """Return errors (row, draw) that adjacent rows share, as in the posterior of a random walk."""
    rng, knots = np.random.default_rng(2), np.linspace(0, row_count, 8)
    return np.array([np.interp(np.arange(row_count), knots, x) for x in rng.normal(0, sd, (DRAW_COUNT, 8))]).T


def build_synthetic_walk(rho, sd=0.03, table=None, **reading):
    """Return a random-walk fit whose z is atanh(rho), with a posterior SD of about `sd`."""
    table = make_noise_table(len(rho) + 1) if table is None else table
    walk = RandomWalkDraws(
        path=np.arctanh(rho)[:, None] + draw_smooth_errors(len(rho), sd),
        step_sd=np.random.default_rng(3).gamma(9, 0.01, DRAW_COUNT),
    )
    fields = {"z": np.zeros((1, DRAW_COUNT)), "random_walks": {"z": walk}}
    return build_synthetic_fit(table, DependenceSpec(has_random_walk=True), fields, **reading)


def add_time_varying_var(fit, slope=0.3):
    """phi12 and the log of the first scale rise by `slope` over the series."""
    count, walks = len(fit.series.in_likelihood), fit.posterior.random_walks
    errors = draw_smooth_errors(count, 0.01)
    rising = replace(walks["z"], path=np.linspace(0, slope, count)[:, None] + errors)
    walks = walks | {"phi12": rising, "scale1": rising, "scale2": replace(walks["z"], path=errors)}
    spec = replace(fit.spec, mean=MeanSpec(time_varying=("phi12",)), margins=MarginsSpec(is_time_varying=True))
    return replace(fit, spec=spec, posterior=replace(fit.posterior, random_walks=walks))


def build_synthetic_hmm(table, rho, stay=0.9):
    count = len(rho)
    matrix = np.where(np.eye(count), stay, (1 - stay) / (count - 1))
    fields = {
        "z": np.tile(np.arctanh(rho)[:, None], DRAW_COUNT),
        "transition_matrix": np.tile(matrix[:, :, None], DRAW_COUNT),
    }
    return build_synthetic_fit(table, DependenceSpec(state_count=count), fields)


def build_synthetic_constant(parameter, copula="gaussian", sd=0.01):
    spec = CopulaSpec.from_argument(copula)
    z = spec.to_z(parameter) + np.random.default_rng(4).normal(0, sd, (1, DRAW_COUNT))
    return build_synthetic_fit(make_noise_table(40), DependenceSpec(copula=spec), {"z": z})
