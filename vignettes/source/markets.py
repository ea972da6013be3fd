# %% [markdown]
# # Markets
#
# **Did oil stop diversifying a stock portfolio in the financial crisis, and what is its risk next week?**
#
# This page estimates time-varying volatilities and a time-varying correlation,
# [as DCC-GARCH would](../docs/models.md#relation-to-dsem-mlvar-and-dcc-garch). In dcvar the volatilities
# follow GJR-GARCH, the correlation is a latent random walk, and every estimate has a credible interval.
#
# The data are weekly log returns, in per cent, of the S&P 500 and of WTI crude oil from 2005 to 2011. The
# prices come with the `arch` package, which takes the oil prices from the FRED database.

# %% figure="returns" alt="Weekly returns of the S&P 500 and of crude oil"
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arch.data import sp500, wti

import dcvar as dv

prices = pd.DataFrame({"stocks": sp500.load()["Adj Close"], "oil": wti.load()["DCOILWTICO"]})
weekly = prices.dropna().resample("W-FRI").last().rename_axis("week")
returns = (100 * np.log(weekly).diff()).loc["2005":"2011"]

_, axes = plt.subplots(2, figsize=(7.5, 3.8), sharex=True, layout="constrained")
for ax, name in zip(axes, returns, strict=True):
    ax.plot(returns[name], color="#0072B2", linewidth=0.8)
    ax.set_ylabel(f"{name}, %")

# %% [markdown]
# ## A time-varying correlation
#
# The fitter reads the calendar from the index. It finds that the volatility changes, and so chooses GARCH
# variances with t margins. The plotted correlation is smoothed, so each week's estimate uses both earlier and
# later returns.

# %% figure="rho" alt="The trajectory of the correlation of stock and oil returns"
random_walk = dv.dcvar(returns, copula="gaussian", seed=1)
print(random_walk, dv.interpret_rho_trajectory(random_walk), sep="\n\n")
dv.plot_rho(random_walk)

# %% [markdown]
# Lehman Brothers failed in September 2008. That date was not chosen from the estimated trajectory, so it
# gives a valid contrast.

# %%
crisis_contrast = dv.contrast(random_walk, by={"before": (None, "2008-08"), "after": ("2008-09", None)}, units="data")
print(crisis_contrast[["quantity", "reference_mean", "phase_mean", "mean", "q2.5", "q97.5", "changed"]].round(2))

# %% [markdown]
# ## Why volatility must be modelled

# %% figure="sigma" alt="The weekly volatility of stocks and of oil"
dv.plot_sigma_trajectory(random_walk, units="data")

# %% [markdown]
# In a calm period both returns are near zero, and therefore near each other. A model with constant volatility
# can explain that only by raising the correlation. To see this bias, simulate returns with the volatility
# above and a constant correlation. Fit them with constant scales, and with scales that follow random walks.

# %% figure="placebo" alt="A constant correlation, estimated with constant and with time-varying scales"
volatility = dv.sigma_trajectory(random_walk, units="data").pivot(index="time", columns="variable", values="mean")
simulation = dv.simulate_dcvar(len(returns), 0.5, sigma_trajectory=volatility[["stocks", "oil"]].to_numpy(), seed=1)

_, axes = plt.subplots(2, figsize=(7.5, 4.6), sharex=True, sharey=True, layout="constrained")
for ax, tv_sigma in zip(axes, (False, True), strict=True):
    fit = dv.dcvar(simulation.data, tv_sigma=tv_sigma, auto=False, seed=1)
    trajectory = dv.rho_trajectory(fit)
    minimum, maximum = trajectory["mean"].agg(["min", "max"])
    is_covered = (trajectory["q2.5"] < 0.5) & (trajectory["q97.5"] > 0.5)
    print(
        f"{tv_sigma=}: the posterior mean ranges from {minimum:.2f} to {maximum:.2f}, "
        f"and its 95% band covers 0.5 in {is_covered.mean():.0%} of weeks."
    )
    dv.plot_rho(fit, true_rho=0.5, title=f"{tv_sigma=}", ax=ax)

# %% [markdown]
# ## This week's risk, without a refit
#
# Consider a portfolio of 70% stocks and 30% oil. As the first weeks of 2012 arrive, `append_rows` updates the
# volatilities exactly, and the correlation by a particle filter. The value at risk is the loss, in per cent, that is
# exceeded with probability `level`, and the expected shortfall is the mean loss beyond it. The hedge ratio is
# the position in `variable_2` that best offsets one unit of `variable_1`.

# %% figure="forecast" alt="The forecast of cumulative returns over the next quarter"
new_rows = (100 * np.log(weekly).diff()).loc["2012":"2014"]
weights = {"stocks": 0.7, "oil": 0.3}

today = random_walk.append_rows(new_rows[:4])
print(dv.compute_risk(today, weights).round(2))
print(
    dv.compute_covariance(today).groupby(["variable_1", "variable_2"]).last().round({"covariance": 2, "hedge_ratio": 2})
)
today.forecast(13, n_draws=20_000).plot(cumulative=True)

# %% [markdown]
# ## A backtest, beside DCC-GARCH
#
# A backtest forecasts each week of 2012 to 2014 from the earlier weeks only. A small p-value would mean that
# the breaches are too many, too few or clustered.

# %% figure="backtest" alt="The portfolio's returns against its value at risk"
backtest = dv.run_backtest(random_walk, new_rows, weights)
print(backtest)
backtest.plot()

# %% [markdown]
# The 5% value at risk is breached more often than it should be, and Kupiec's test gives some evidence of
# that. Several of the breaches come in the second half of 2014, when the price of oil collapsed.
#
# The log score judges the whole joint forecast, and higher is better. The baseline is a DCC(1,1) model with a
# t copula over GARCH or GJR-GARCH margins, fitted to the same weeks. It is `benchmarks/dcc_garch.py` in the
# repository.

# %%
from benchmarks.dcc_garch import compute_log_scores

scores = backtest.table.query("level == 0.05")["log_score"].to_numpy()
constant = dv.dcvar_constant(returns, auto=False, seed=1)
alternatives = {
    "constant volatility and rho": constant.predict(new_rows)["log_density"][: len(new_rows)],
    "DCC-GARCH": compute_log_scores(returns, new_rows),
    "DCC-GJR-GARCH": compute_log_scores(returns, new_rows, asymmetric=True),
}
for name, other_scores in alternatives.items():
    gain = pd.Series(scores - other_scores)
    print(f"gain over {name}: {gain.mean():+.3f} per week (SE {gain.sem():.3f})")

# %% [markdown]
# A difference within about two standard errors is inconclusive, and one window seldom separates two good
# models. [Validation](../docs/validation.md#markets) pools several windows of daily returns.
