# %% [markdown]
# # When a fit fails
#
# Chains fail to converge for two reasons. Either they are too short, or the model is at odds with the data. More
# sweeps cure the first, and only a better model cures the second. Here is one of each.

# %%
import warnings

import arviz as az
import matplotlib.pyplot as plt

import porbnet_stan as pn

warnings.simplefilter("ignore", pn.ConvergenceWarning)  # we print each verdict ourselves
data = pn.datasets.motorcycle()

# %% [markdown]
# ## Too short

# %%
short = pn.PoRBNet().fit("times", "accel", data=data, draws=150, seed=1, progress=False)
print(short.diagnose())

# %% [markdown]
# The table behind the verdict shows what lags. It is usually the number of units, the lengthscale and its
# hyperparameters, and seldom f. `pn.extend` carries the same chains on until they pass.

# %%
print(short.diagnose().table.nsmallest(4, "ess_bulk").round(2))
longer = pn.extend(short, progress=False)
print(longer.diagnose().converged)

# %% [markdown]
# ## At odds with the data
#
# Suppose that the accelerometer's data sheet promises an error of 2 g, and we fix the noise at that. But these rows
# scatter by about 20 g, even at one instant.

# %%
strict = pn.PoRBNet(family=pn.Gaussian(sd=2.0)).fit("times", "accel", data=data, draws=300, seed=1, progress=False)
print(strict.diagnose())

# %% [markdown]
# This R-hat is of another order, many transitions diverge, and the lengthscale sits on its bound. The plot shows why:
# the curve must chase every row, and it swings to over 1,000 g between them to do so.

# %%
figure = strict.plot()

# %% [markdown]
# Look at the traces of the quantity that the verdict names. In the first fit the chains overlap, and only need time.
# In the second they lie apart, and a longer run would only converge on a curve that no one believes.

# %%
figure, panels = plt.subplots(2, 2, figsize=(10, 4.5), sharex="col", layout="constrained")
for column, (name, fit) in zip(panels.T, {"Too short": short, "Noise fixed at 2": strict}.items(), strict=True):
    posterior = fit.to_arviz(["posterior"])["posterior"]
    column[0].plot(posterior["gp_lengthscale"].T, lw=0.7)
    column[1].plot(posterior["n_units"].T, lw=0.7)
    column[0].set(title=name, ylabel="gp_lengthscale")
    column[1].set(xlabel="draw", ylabel="n_units")

# %% [markdown]
# ## The cure
#
# The data sheet describes the instrument, not the crash. Keep it as a known part of the error, and let the model learn
# the rest. The first fit's note said that the scatter changes with time, so we allow that too.

# %%
family = pn.Gaussian(known_sd="instrument", varying=True)
cured = pn.PoRBNet(family=family).fit("times", "accel", data=data.assign(instrument=2.0), seed=1, progress=False)
print(cured.diagnose())
figure = cured.plot()

# %% [markdown]
# Converged chains mean that the computation is right, not that the model is. For that, turn to ArviZ, or to
# `cured.report("fit.html")`, which puts its checks on one page.

# %%
print(az.loo(cured.to_arviz()))

# %% [markdown]
# | You see | Try |
# |---|---|
# | R-hat a little above 1.01, and traces that overlap | `pn.extend(fit)` |
# | Traces that lie apart | Freeing a scale that you fixed, above all the noise |
# | A lengthscale on its bound at a few rows | `StudentT()` or `varying=True`, and only then a lower `min_lengthscale` |
# | A noise on its floor | A small fixed `sd` |
