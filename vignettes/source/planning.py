# %% [markdown]
# # Planning a study
#
# **How many measurements are needed to detect that a treatment has weakened a correlation?**
#
# This page is a simulation-based power analysis. Suppose that a treatment starts halfway through a series,
# and that you expect it to lower the contemporaneous correlation from 0.7 to 0.3. Simulate that study many
# times at each length, analyse each series as you would the real one, and count how often the change is
# detected. A scenario with no change gives the false-positive rate.

# %%
import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import binomtest

import dcvar as dv

scenarios = {
    "treatment works": lambda n_time, seed: dv.rho_step(n_time, rho_before=0.7, rho_after=0.3),
    "no change": lambda n_time, seed: dv.rho_constant(n_time, 0.7),
}

# %% [markdown]
# ## The planned analysis
#
# A study scores the estimated trajectory of every fit against the true one. `measure` adds your own
# statistics. Here it records whether the contrast between the two halves detects a change.
# `auto=False` turns off the [automatic choices](../docs/automatic-choices.md), so every series gets the same
# model. Omit it if the real analysis will use them.

# %%


def measure_change(fit, simulation):
    is_second_half = simulation.data["time"] > len(simulation.data) / 2
    change = dv.contrast(fit, by=is_second_half, of="dependence").iloc[0]
    return {"detected": float(change["changed"]), "change": change["mean"]}


design = {"models": ["dcvar"], "measure": measure_change, "auto": False, "chains": 2, "seed": 1}

# %% [markdown]
# ## On one machine
#
# The study uses every core, and saves each row in the directory `folder` when its fit finishes. Start with a
# small initial run.

# %%
initial_results = dv.simulation_study(scenarios, n_time=[60, 120, 240], replications=2, folder="power", **design)
print(initial_results[["scenario", "n_time", "replication", "detected", "change", "coverage", "converged"]].round(2))

# %% [markdown]
# The same call with more replications runs only the fits that are missing from that directory. An interrupted
# study is resumed in the same way.

# %%
table = dv.simulation_study(scenarios, n_time=[60, 120, 240], replications=10, folder="power", **design)
print(dv.study_summary(table, ["detected", "change", "converged"]).drop(columns="model").round(2))

# %% [markdown]
# `detected` is the power if the treatment works, and the false-positive rate if it does not. Each `_mcse`
# column is a Monte Carlo standard error. For a proportion that error is zero when all replications agree, so
# the figure shows Wilson intervals.

# %% figure="power" alt="The proportion of studies that detect a change, by length of series and scenario"
_, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
for name, color, x_offset in zip(scenarios, ("#0072B2", "#D55E00"), (-1.5, 1.5), strict=True):
    detections = table[table["scenario"] == name].groupby("n_time")["detected"].agg(["sum", "count", "mean"])
    intervals = [binomtest(int(k), n).proportion_ci(method="wilson") for k, n, _ in detections.itertuples(index=False)]
    ax.plot(detections.index + x_offset, detections["mean"], "o-", color=color, label=name)
    ax.vlines(detections.index + x_offset, *np.transpose(intervals), color=color, alpha=0.5)
ax.set(xticks=detections.index, xlabel="measurements", ylabel="proportion detected")
ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))

# %% [markdown]
# A random walk smooths a sudden step, so `change` tends to underestimate it. If you know when the treatment
# starts, `dcvar_covariate` with the phase as its covariate estimates the step directly.
#
# This page keeps the study small. A real power analysis needs more replications:

# %%
power, standard_error = 0.8, 0.02
replication_count = power * (1 - power) / standard_error**2
print(f"{replication_count:.0f} replications estimate a power of {power} with an SE of {standard_error}.")

# %% [markdown]
# ## On Dask
#
# To run that many fits on a cluster, pass any `concurrent.futures.Executor`. This Dask cluster is local; for
# a remote one, give `Client` the scheduler's address. Each worker needs dcvar, but no shared disk.

# %%
from dask.distributed import Client

with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
    dask_results = dv.simulation_study(scenarios, n_time=60, replications=2, executor=client.get_executor(), **design)

print(
    "The same rows as in the initial run:",
    dask_results.equals(initial_results.query("n_time == 60").reset_index(drop=True)),
)

# %% [markdown]
# A fit's seed depends only on the study's seed and the fit's labels, so the results do not depend on the
# executor or the number of workers. [Studies](../docs/studies.md) covers the other scenarios, the metrics,
# and studies of several models.
