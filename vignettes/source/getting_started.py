# %% [markdown]
# # Getting started
#
# **Has the correlation of two series changed over time?**
#
# A first-order vector autoregression, or VAR(1), predicts each of two series from the previous values of
# both, through autoregressive and cross-lagged coefficients. Its prediction errors are the *innovations*.
# Their contemporaneous correlation `rho` measures how closely the two series move together at the same time
# point. This page fits one model in which `rho` is constant and one in which it drifts, and asks which the
# data support.
#
# ## The data
#
# The data are simulated, so the true values are known: the correlation of stress and fatigue falls from 0.8
# to 0.1. Your own table needs only two numeric columns. [Data](../docs/data.md) covers dates, diaries and
# gaps.

# %%
import dcvar as dv

true_rho = dv.rho_decreasing(200, rho_start=0.8, rho_end=0.1)
simulation = dv.simulate_dcvar(200, true_rho, mu=(50, 40), sigma_eps=(10, 8), seed=1)
data = simulation.data.rename(columns={"y1": "stress", "y2": "fatigue"})
print(data.head().round(1))

# %% figure="data" alt="Stress and fatigue over time"
ax = data.plot(x="time", figsize=(8, 2.8), color=["#0072B2", "#E69F00"], linewidth=1)
ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))

# %% [markdown]
# ## A constant correlation
#
# The first fit of each model compiles it, and the very first fit [installs CmdStan](../docs/installation.md).
# The summary shows which model was fitted to which rows, whether the sampler
# [converged](../docs/convergence.md), and each parameter's 95% credible interval. The fitter also
# [checks the data](../docs/automatic-choices.md) for heavy tails, changing volatility and trends, and prints
# any change that it makes to the model. These data need none.

# %%
constant = dv.dcvar_constant(data, vars=["stress", "fatigue"], seed=1)
print(constant.summary(probs=(0.025, 0.975), units="data"))

# %% [markdown]
# ## A time-varying correlation
#
# `dcvar` lets `rho` follow a random walk, and estimates the size of its steps from the data.

# %% figure="rho" alt="The estimated trajectory of rho with its credible bands, and the true trajectory"
random_walk = dv.dcvar(data, vars=["stress", "fatigue"], seed=1)
print(random_walk)
dv.plot_rho(random_walk, true_rho=true_rho)

# %% [markdown]
# Check the chains before you interpret the fit. Their traces should overlap and have no trend.

# %% figure="diagnostics" alt="Traces of the four chains, with R-hat and effective sample sizes"
dv.plot_diagnostics(random_walk)

# %% [markdown]
# ## Did it change?
#
# The plot cannot answer this, because the posterior mean of a random walk always fluctuates and its credible
# bands are pointwise. Three functions can. `compare` uses leave-one-out cross-validation to show which model
# predicts better. A difference within about two `se_diff` is inconclusive.

# %%
print(dv.compare(constant=constant, random_walk=random_walk).round(2))

# %% [markdown]
# `contrast` compares two phases within each posterior draw. Choose the phases before you look at the
# trajectory.

# %%
difference = dv.contrast(random_walk, by={"first half": (None, 100), "second half": (101, None)})
print(difference[["phase", "reference", "mean", "q2.5", "q97.5", "p_negative", "changed"]].round(2))

# %% [markdown]
# If you have no phases in mind, `interpret_rho_trajectory` finds stages and describes them in words.

# %%
print(dv.interpret_rho_trajectory(random_walk))

# %% [markdown]
# ## Forecasting and saving

# %% figure="forecast" alt="Fan charts of the next 20 values of stress and fatigue"
random_walk.forecast(20).plot()

# %%
random_walk.save("fit.nc")
print(dv.rho_trajectory(dv.load("fit.nc")).tail(3).round(2))

# %% [markdown]
# The next vignette, [Comparing copula VAR models](comparing_models.md), adds regimes, skewed margins and
# time-varying coefficients.
