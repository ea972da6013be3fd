# %% [markdown]
# # Comparing copula VAR models
#
# **Is the correlation constant, does it drift or switch, or does another parameter change?**
#
# All data on this page are simulated, so each estimate can be compared with its true value.
#
# ## Three models
#
# The models share a VAR(1), in which $\Phi_{ij}$ is the effect of variable $j$ on the next value of variable
# $i$. The diagonal of $\Phi$ holds the autoregressive coefficients, and the other entries are cross-lagged:
#
# $$
# y_t = \mu + \Phi (y_{t-1} - \mu) + \varepsilon_t .
# $$
#
# Each innovation has its own marginal distribution (margin), with density $f_i$ and distribution function
# $F_i$. A copula density $c$ gives their contemporaneous dependence:
#
# $$
# p(\varepsilon_t) = f_1(\varepsilon_{1t}) f_2(\varepsilon_{2t})
# c(F_1(\varepsilon_{1t}), F_2(\varepsilon_{2t}); \rho_t) .
# $$
#
# The default is the Gaussian copula. With $a$ and $b$ the standard normal quantiles of $u$ and $v$,
#
# $$
# c(u, v; \rho) = \frac{1}{\sqrt{1 - \rho^2}}
# \exp \left( \frac{2 \rho a b - \rho^2 (a^2 + b^2)}{2 (1 - \rho^2)} \right) .
# $$
#
# The models differ in how $z_t = \mathrm{atanh}(\rho_t)$ varies. [The models](../docs/models.md) has their
# priors.
#
# | Fitter | The dependence | Equation |
# | --- | --- | --- |
# | `dcvar_constant` | is constant | $z_t = z$ |
# | `dcvar` | is a random walk | $z_t = z_{t-1} + \sigma_\omega \eta_t$ with $\eta_t \sim N(0, 1)$ |
# | `dcvar_hmm` | has $K$ hidden states | $z_t = z^{(s_t)}$ with $P(s_t = k \mid s_{t-1} = j) = A_{jk}$ |
#
# In this series the correlation drops from 0.8 to 0 for the middle third, and then returns.

# %% figure="trajectories" alt="The trajectory of rho under each of the three models, with the true values"
import matplotlib.pyplot as plt
import numpy as np

import dcvar as dv

true_rho = dv.rho_double_step(300, rho_levels=(0.8, 0.0, 0.8))
data = dv.simulate_dcvar(300, true_rho, seed=1).data

fits = {
    "constant": dv.dcvar_constant(data, seed=1),
    "random walk": dv.dcvar(data, seed=1),
    "hmm": dv.dcvar_hmm(data, K=2, seed=1),
}

_, axes = plt.subplots(3, figsize=(7.5, 6.5), sharex=True, sharey=True, layout="constrained")
for ax, (name, fit) in zip(axes, fits.items(), strict=True):
    dv.plot_rho(fit, true_rho=true_rho, title=name, ax=ax)

# %% [markdown]
# ## Which model predicts best?
#
# Leave-one-out cross-validation (LOO) scores each row given all the others, both earlier and later.
# `elpd_diff` is a model's difference from the best one, and is meaningful only if it exceeds about two
# `se_diff`. A score is reliable if `converged` is true and `n_high_k` is zero.
# [Checking](../docs/checking.md) says what to do otherwise.

# %% figure="loo" alt="Each model's LOO score relative to the best, with standard errors"
ranking = dv.compare(fits)
print(ranking.round(2))
dv.plot_compare(ranking)

# %% [markdown]
# ## The hidden states

# %% figure="states" alt="The probability of each hidden state over time"
hmm = fits["hmm"]
states = dv.hmm_states(hmm)
print(states.rho_state.round(2), states.A.round(3), states.durations.round(0), sep="\n\n")
dv.plot_hmm_states(hmm)

# %% [markdown]
# ## The interpretation in words

# %%
for name in ("random walk", "hmm"):
    print(f"[{name}]", dv.interpret_rho_trajectory(fits[name]), sep="\n", end="\n\n")

# %% [markdown]
# ## Summaries and predictions
#
# Results are pandas tables. Parameters are on the standardised scale unless you pass `units="data"`.

# %%
print(hmm.to_frame(units="data").round(2))

# %% [markdown]
# `predict` gives each row's predictive interval given the previous row, in the data's units.

# %%
predicted = hmm.predict(ci_level=0.9)
is_covered = predicted["observed"].between(predicted["lower"], predicted["upper"])
print(predicted.head(3).round(2))
print(f"\nThe 90% intervals contain {is_covered.mean():.0%} of the values.")

# %% [markdown]
# For other questions, use the posterior draws, or pass `fit.idata` to ArviZ.

# %%
low_rho, high_rho = dv.draws(hmm, "rho_state").T
print(f"P(the states' correlations differ by over 0.5) = {(high_rho - low_rho > 0.5).mean().item():.2f}")

# %% [markdown]
# ## Mixed margins
#
# Symptoms are often skewed, with mostly low values and a few high ones. Each variable can have its own
# [margin](../docs/margins.md). In this series the first is normal, and the second is gamma with a long right
# tail. By default the margins are [chosen from the data](../docs/automatic-choices.md); these fits name them.

# %%
margin_options = {"margins": ["normal", "gamma"], "skew_direction": [1, 1]}
skewed_data = dv.simulate_dcvar(200, 0.5, skew_params={"shape": 2}, seed=2, **margin_options).data

margin_fits = {
    "normal": dv.dcvar_constant(skewed_data, margins="normal", seed=1),
    "mixed": dv.dcvar_constant(skewed_data, seed=1, **margin_options),
}
print(dv.compare(margin_fits).round(2))

# %% [markdown]
# The warning concerns one row, which is unlikely to account for a difference this large.
#
# LOO shows which model is better, and the probability integral transform (PIT) shows where a model fails.
# Under the correct model each histogram is flat. These histograms are for the fit with two normal margins.

# %% figure="pit" alt="PIT histograms of the fit with normal margins"
dv.plot_pit(margin_fits["normal"])

# %% [markdown]
# A small `p_shape` indicates a margin with the wrong skew or tails.

# %%
for name, fit in margin_fits.items():
    print(f"[{name}]", dv.pit_test(fit).round(3), sep="\n", end="\n\n")

# %% [markdown]
# ## Time-varying coefficients and stochastic volatility
#
# `dcvar` can also give a random walk to the VAR coefficients (`tv_phi`) and to the log scales (`tv_sigma`, or
# stochastic volatility). A change that the model does not allow for may appear in `rho` instead. In this
# series `rho` is constant, while the first variable's autoregressive coefficient increases and both variables
# have a burst of volatility. Each fit is named after its time-varying parameters. `refit=True` refits the few
# rows for which LOO's approximation fails.

# %%
time = np.linspace(0, 1, 299)
phi = np.tile([0.0, 0.1, 0.1, 0.3], (299, 1))  # phi11, phi12, phi21, phi22
phi[:, 0] = -0.1 + 0.9 * time
sigma = np.outer(1 + 2 * np.exp(-(((time - 0.5) / 0.12) ** 2)), [1, 1])
volatile_data = dv.simulate_dcvar(300, 0.5, phi_trajectory=phi, sigma_trajectory=sigma, seed=3).data

nested_fits = {
    "rho": dv.dcvar(volatile_data, tv_sigma=False, tv_mu=False, seed=1),
    "rho, phi": dv.dcvar(volatile_data, tv_phi="ar", tv_sigma=False, tv_mu=False, seed=1),
    "rho, sigma": dv.dcvar(volatile_data, tv_sigma=True, tv_mu=False, seed=1),
    "rho, phi, sigma": dv.dcvar(volatile_data, tv_phi="ar", tv_sigma=True, tv_mu=False, seed=1),
}
print(dv.compare(nested_fits, refit=True).round(2))

# %% figure="nested" alt="The trajectory of rho under the simplest and the full model, with the true constant"
_, axes = plt.subplots(2, figsize=(7.5, 4.6), sharex=True, sharey=True, layout="constrained")
for ax, name in zip(axes, ("rho", "rho, phi, sigma"), strict=True):
    dv.plot_rho(nested_fits[name], true_rho=0.5, title=f"Time-varying: {name}", ax=ax)

# %% [markdown]
# This is why `tv_sigma` defaults to `"auto"`, which selects GARCH variances when the scales clearly change.
# The full model also estimates the parameters that did change.

# %% figure="sigma" alt="The estimated and true trajectories of the two innovation SDs"
dv.plot_sigma_trajectory(nested_fits["rho, phi, sigma"], true_sigma=sigma, units="data")

# %% figure="phi" alt="The estimated and true trajectories of the four VAR coefficients"
dv.plot_phi_trajectory(nested_fits["rho, phi, sigma"], true_phi=phi, units="data")

# %% [markdown]
# ## Choosing a model
#
# | What you expect or see | What to fit |
# | --- | --- |
# | No change, or a short series | `dcvar_constant`, which is also the baseline for every other model |
# | Gradual change, or change of an unknown form | `dcvar` |
# | Abrupt changes between recurring regimes | `dcvar_hmm` |
# | Change with a dose, a phase or another measured variable | `dcvar_covariate` |
# | Changing autoregressive or cross-lagged effects | `tv_phi=` |
# | A trend, a level shift or a daily cycle | `tv_mu=` or `seasonal=`, which are automatic by default |
# | Skew or heavy tails in the PIT | `margins=` |
# | A U or an X in `plot_residuals` | `copula=`; see [Uncorrelated but dependent](uncorrelated.md) |
# | Many people, or several items per variable | `dcvar_multilevel` or `dcvar_sem`; see [A diary study](diary.md) |
#
# A random walk can approximate a jump, and regimes can approximate a drift, so LOO often cannot distinguish
# the two. In that case, report the conclusions that they share.
