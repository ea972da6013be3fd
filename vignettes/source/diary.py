# %% [markdown]
# # A diary study
#
# **Does therapy weaken the association between stress and sadness?**
#
# **All data on this page are simulated**, with the features of real experience sampling (ESM) data: missed
# beeps, nights and Likert items. The page analyses one client, then a trial with many people, and finally two
# latent variables that are each measured by several items.
#
# The simulated process runs day and night. This function keeps the rows that a diary would record: six beeps
# in the waking half of each day, of which a fifth are missed.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dcvar as dv

STEPS_PER_DAY, BEEPS_PER_DAY = 12, 6
rng = np.random.default_rng(1)


def sample_diary(table):
    day, step_in_day = divmod(table["time"] - 1, STEPS_PER_DAY)
    is_observed = (step_in_day < BEEPS_PER_DAY) & (rng.random(len(table)) > 0.2)
    diary = table.assign(day=day + 1, beep=step_in_day + 1).rename(columns={"y1": "stress", "y2": "sad"})
    return diary[is_observed].drop(columns="time").reset_index(drop=True)


# %% [markdown]
# ## One person
#
# A client rates stress and sadness on Likert items from 1 to 7 for eight weeks. Therapy starts after four
# weeks, and the contemporaneous correlation of the innovations falls from 0.7 to 0.2.

# %%
n_time = 56 * STEPS_PER_DAY
simulation = dv.simulate_dcvar(
    n_time, dv.rho_step(n_time, 0.7, 0.2), mu=(3.5, 2), measurement="ordinal", limits=(1, 7), seed=1
)
client = sample_diary(simulation.data).astype(int)
client["therapy"] = client["day"] > 28
print(client.head(8))

# %% figure="responses" alt="The frequency of each response to each item"
counts = client[["stress", "sad"]].apply(pd.Series.value_counts).reindex(range(1, 8))
counts.plot.bar(figsize=(6, 2.6), color=["#0072B2", "#E69F00"], rot=0, xlabel="response", ylabel="beeps")

# %% [markdown]
# Name the day and beep columns, and pass the table unchanged. Every row after the first is scored. The model
# [integrates over missed beeps](../docs/gaps.md), so nothing is imputed, and each day starts from the mean,
# so no evening predicts the next morning. The items are recognised as [ordinal](../docs/ratings.md), so each
# response is modelled as an interval of a latent value, and the VAR describes the latent values. The printed
# fit reports both decisions.

# %% figure="rho" alt="The trajectory of the client's correlation, with the start of therapy marked"
diary_options = {"day_var": "day", "beep_var": "beep"}

random_walk = dv.dcvar(client, ["stress", "sad"], limits=(1, 7), seed=1, **diary_options)
print(random_walk)
dv.plot_rho(random_walk).axvline(29, color="0.3", linestyle=":")

# %% [markdown]
# The dotted line marks the start of therapy. A random walk smooths a sudden step. Because the date is known,
# the phase can be a covariate instead, which estimates the step directly. That model is fitted twice here,
# with ordinal and with continuous items. Treating Likert items as continuous adds rounding error, which tends
# to attenuate their correlation.

# %%
for measurement in ("ordinal", "continuous"):
    step_fit = dv.dcvar_covariate(
        client, ["stress", "sad"], "therapy", drift=False, measurement=measurement, seed=1, **diary_options
    )
    change = dv.contrast(step_fit, by="therapy", of="dependence").iloc[0]
    print(
        f"{measurement:>10}: from {change['reference_mean']:.2f} to {change['phase_mean']:.2f}, "
        f"a change of {change['mean']:.2f} [{change['q2.5']:.2f}, {change['q97.5']:.2f}]"
    )

# %% [markdown]
# ## Many people
#
# One client's change may have other causes, so consider a trial. Fifteen people have had therapy, 15 are on a
# waiting list, and each keeps a diary with sliders for two weeks. The means, VAR coefficients, innovation SDs
# and correlation differ between people. The population-level correlation is 0.6 on the waiting list and 0.3
# after therapy.

# %%
is_treated = np.arange(30) >= 15
simulation = dv.simulate_dcvar_multilevel(
    30,
    14 * STEPS_PER_DAY,
    mu=(50, 45),
    sigma=(9, 9),
    rho=np.where(is_treated, 0.3, 0.6),
    tau_mu=6,
    tau_log_sigma=0.2,
    tau_z_rho=0.2,
    seed=2,
)
trial = sample_diary(simulation.data).round()
trial["therapy"] = is_treated[trial["id"] - 1]

# %% [markdown]
# [`dcvar_multilevel`](../docs/multilevel.md) fits everyone together, with all these parameters as random
# effects. Do not person-mean centre the data first. As in DSEM, the model estimates each person's means,
# which avoids a downward bias in the autoregressive coefficients. `predictors` names between-person
# predictors of every random effect.

# %%
panel = dv.dcvar_multilevel(trial, ["stress", "sad"], id_var="id", predictors="therapy", seed=1, **diary_options)
print(panel)

# %% [markdown]
# The effect on `rho` is on the Fisher z (atanh) scale, and the effects on the innovation SDs are on the log
# scale. The true effect on every parameter except `rho` is zero, but one of so many credible intervals may
# exclude zero by chance.

# %%
print(dv.predictor_effects(panel, probs=(0.025, 0.975), units="data").round(2))
print(f"\nThe true effect on atanh(rho) is {np.arctanh(0.3) - np.arctanh(0.6):.2f}.")

# %% figure="people" alt="Each person's nine parameters with their credible intervals, in increasing order"
dv.plot_random_effects(panel, units="data")

# %% [markdown]
# Each person has few observations, so partial pooling shrinks their estimates towards their group's mean. The
# figure compares that with a separate fit for each person. `auto=False` gives all those fits the same model.

# %% figure="pooling" alt="Each person's estimated correlation against the true value, from separate and pooled fits"
separate_options = {"vars": ["stress", "sad"], "auto": False, "chains": 2, "seed": 1}
separate_fits = dv.fit_many(dv.dcvar_constant, trial, by="id", **separate_options, **diary_options)
estimates = {
    "separate": [dv.draws(fit, "rho").mean().item() for fit in separate_fits.values()],
    "pooled": dv.random_effects(panel).query("parameter == 'rho'")["mean"].to_numpy(),
}
true_rho = simulation.true_params["effects"]["rho"].to_numpy()

_, axes = plt.subplots(1, 2, figsize=(7.5, 3.6), sharex=True, sharey=True, layout="constrained")
for ax, (name, estimate) in zip(axes, estimates.items(), strict=True):
    ax.axline((0.5, 0.5), slope=1, color="0.6", linewidth=0.8)
    ax.scatter(true_rho, estimate, color="#0072B2", s=20)
    ax.set(title=f"{name}: RMSE {np.sqrt(np.mean((estimate - true_rho) ** 2)):.2f}", xlabel="true rho")
axes[0].set_ylabel("estimated rho")

# %% [markdown]
# `panel.person(id)` is a single-series fit of one person, with the partially pooled draws. These are the
# first person's impulse responses.

# %% figure="impulse" alt="The first person's responses to a shock in each variable"
dv.plot_impulse_response(panel.person(1), h=5)

# %% [markdown]
# ## Two latent variables
#
# Diaries often have several items for each construct. The mean of the items still contains measurement error,
# which attenuates both the autoregressive coefficients and the correlation. [`dcvar_sem`](../docs/sem.md)
# adds a measurement model, and fits the VAR to the latent variables. Here one person answers three noisy
# items per construct for ten weeks.

# %%
Phi = [[0.6, 0.1], [0.1, 0.5]]
simulation = dv.simulate_dcvar_sem(70 * STEPS_PER_DAY, loadings=[1, 0.8, 0.7], sigma_e=1, Phi=Phi, rho=0.6, seed=3)
indicators = {"stress": ["tense", "rushed", "worried"], "sad": ["down", "empty", "lonely"]}
items = sample_diary(simulation.data.set_axis(["time", *indicators["stress"], *indicators["sad"]], axis=1))

latent = dv.dcvar_sem(items, indicators, seed=1, **diary_options)
print(latent, latent.item_table().round(2), sep="\n\n")

# %% [markdown]
# For comparison, `method="naive"` fits the item means.

# %%
naive = dv.dcvar_sem(items, indicators, method="naive", seed=1, **diary_options)

true_values = pd.Series({"Phi[1,1]": Phi[0][0], "Phi[2,2]": Phi[1][1], "rho": simulation.true_params["rho"][0]})
for name, fit in {"latent": latent, "naive": naive}.items():
    table = fit.to_frame().set_index("variable").loc[true_values.index, ["mean", "q2.5", "q97.5"]]
    print(f"[{name}]", table.assign(true_value=true_values).round(2), sep="\n", end="\n\n")

# %% figure="latent" alt="The latent stress and sadness in the first two weeks, with their credible bands"
for ax in dv.plot_latent_states(latent):
    ax.set_xlim(1, 15)
