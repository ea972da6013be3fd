# %% [markdown]
# # Uncorrelated but dependent
#
# **How does trading volume depend on returns, and does that change over time?**
#
# If markets are busy on days of large gains and on days of large losses, volume is U-shaped in returns. A
# correlation cannot describe that, and neither can the usual copulas, which are monotone.
# [`dcvar.copulas`](../docs/copulas.md) has two constructions that can. This page shows both, and then fits
# them.
#
# ## Normal modes
#
# Fukumoto's normal mode copula has the density of a vibrating membrane, with mode numbers $\kappa = (a, b)$:
#
# $$
# c(u, v) = 1 + \theta \cos(a \pi u) \cos(b \pi v), \qquad -1 \le \theta \le 1 .
# $$
#
# A density of 1 is independence. A negative $\theta$ swaps the maxima and the minima.

# %% figure="modes" alt="Densities of six normal mode copulas"
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from arch.data import sp500

import dcvar as dv
from dcvar import copulas as cp

modes = {
    kappa: cp.family("normal_mode", kappa=kappa)(theta=1) for kappa in [(1, 1), (2, 1), (1, 2), (2, 2), (3, 1), (3, 2)]
}

u, v = np.meshgrid(*[np.linspace(0, 1, 101)] * 2)
figure, axes = plt.subplots(2, 3, figsize=(8, 5), sharex=True, sharey=True, layout="constrained")
for ax, (kappa, copula) in zip(axes.flat, modes.items(), strict=True):
    contours = ax.contourf(u, v, copula.pdf(u, v), levels=np.linspace(0, 2, 10), cmap="RdBu_r")
    ax.set(title=f"kappa = {kappa}", aspect="equal", xlabel="u", ylabel="v", xticks=[0, 0.5, 1])
    ax.label_outer()
figure.colorbar(contours, ax=axes, label="density", ticks=[0, 1, 2])

# %% [markdown]
# ## Folds
#
# A normal mode density never exceeds 2, so its dependence is mild. Marchione and Baione's fold can be
# arbitrarily strong. Draw $(U, Z)$ from any base copula, and set $V = g(Z)$ for a *measure-preserving* map
# $g$, which keeps a uniform variable uniform. Then $(U, V)$ also follows a copula, and its points concentrate
# along $g$.

# %% figure="folds" alt="Six measure-preserving maps, each with a sample from its folded copula"
maps = {
    "f1, symmetric": {"fold": cp.F1(c=1)},
    "f2, curved": {"fold": cp.F2(a=0.3, c=0.4)},
    "f1, rotated by 270": {"fold": cp.F1(c=2), "rotation": 270},
    "f1, twice": {"fold": [cp.F1(c=1), cp.F1(c=1)]},
    "doubling map": {"fold": cp.doubling_map()},
    "Scarsini-Venetoulias": {"fold": cp.scarsini_venetoulias(0.1, 0.3, 0.5, 0.6, 0.8)},
}
folds = {name: cp.family("gaussian", **options)(rho=0.98) for name, options in maps.items()}

_, axes = plt.subplots(2, 3, figsize=(8, 5.6), sharex=True, sharey=True, layout="constrained")
for ax, (name, copula) in zip(axes.flat, folds.items(), strict=True):
    ax.scatter(*copula.sample(700, seed=1).T, s=5, color="#0072B2", alpha=0.5, linewidths=0)
    ax.plot(*copula.curve(np.linspace(0.001, 0.999, 1500)), ".", markersize=1.5, color="#D55E00")
    ax.set(title=name, aspect="equal", xlabel="u", ylabel="v", xlim=(0, 1), ylim=(0, 1))
    ax.label_outer()

# %% [markdown]
# Rank correlations can miss these shapes entirely. Schweizer and Wolff's sigma is zero only under
# independence, and Chatterjee's xi measures how nearly $v$ is a function of $u$.

# %%
example_copulas = {f"normal mode {kappa}": copula for kappa, copula in modes.items()} | folds
measures = ["kendall_tau", "spearman_rho", "schweizer_wolff", "chatterjee_xi"]
rows = [[float(getattr(copula, measure)()) for measure in measures] for copula in example_copulas.values()]
print(pd.DataFrame(rows, index=list(example_copulas), columns=measures).round(2) + 0)

# %% [markdown]
# ## Returns and volume
#
# The data are the daily S&P 500 from 2015 to 2016, from the `arch` package. The volatility of returns and the
# level of volume both change over time, so each variable is normalised by the previous 20 days. The return is
# divided by their SD, and their median is subtracted from log volume.

# %%
daily = sp500.load()
log_returns, log_volume = np.log(daily["Adj Close"]).diff(), np.log(daily["Volume"])
market = pd.DataFrame(
    {
        "returns": log_returns / log_returns.rolling(20).std().shift(),
        "volume": log_volume - log_volume.rolling(20).median().shift(),
    }
).loc["2015":"2016"]
print(f"{len(market)} days; Spearman's correlation is {market.corr('spearman').iloc[0, 1]:.2f}.")

# %% [markdown]
# `cp.compare` fits many families to the ranks by maximum likelihood. It sorts them by a BIC that allows for
# serial dependence and for the number of families, and needs no Stan.

# %%
ranking = cp.compare(market)
top_ranked = ranking.groupby("monotone").head(3)  # the best three of each kind
print(top_ranked[["monotone", "loglik", "adjusted_bic", "delta", "params"]].round(1))

# %% figure="ranks" alt="The ranks of returns and volume with the contours of the best copula"
best = ranking["fit"].iloc[0]
print(best.summary().round(2))
best.plot()

# %% [markdown]
# ## Over time
#
# Volume is autocorrelated, which the ranking allows for but does not model. A copula VAR models the
# autoregressive and cross-lagged effects, and applies the copula to the innovations. The single-series
# fitters take a family as `copula=`; this one is Frank's copula, folded by a linear map. `gaps="join"` makes
# trading days consecutive across holidays, and t margins allow for crashes and half days. The scales are
# constant, because both series are already normalised.

# %% figure="residuals" alt="The ranks of the residuals with the contours of the folded copula"
fold = cp.family("frank", fold="f1")
options = {"gaps": "join", "margins": "student_t", "tv_sigma": False, "seed": 1}

fits = {
    "monotone": dv.dcvar_constant(market, copula="frank", **options),
    "fold": dv.dcvar_constant(market, copula=fold, **options),
    "time-varying fold": dv.dcvar(market, copula=fold, **options),
}
print(dv.compare(fits).round(2))
dv.plot_residuals(fits["fold"])

# %% [markdown]
# In the time-varying fit, the strength of the U follows a random walk while its turning point is constant.
# The plot shows Schweizer and Wolff's sigma, because Kendall's tau would miss a U.

# %% figure="strength" alt="The strength of the U-shaped dependence over time"
varying_fit = fits["time-varying fold"]
turning_point_quantiles = dv.draws(varying_fit, "turning_point").quantile([0.5, 0.025, 0.975]).values
print("Volume is lowest at the {:.2f} [{:.2f}, {:.2f}] quantile of the returns.\n".format(*turning_point_quantiles))
print(dv.interpret_rho_trajectory(varying_fit))
dv.plot_rho(varying_fit)

# %% [markdown]
# [Copulas in the models](../docs/copula-models.md) lists the families that can drift or switch, and shows how
# `screen_copulas` selects one from a fit's residuals.
