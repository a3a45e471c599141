# %% [markdown]
# # When a fit fails
#
# Chains fail to converge for two reasons. Either they are too short, or the model is at odds with the data. More
# sweeps cure the first, and only a better model cures the second. Here is one of each, and then a
# fit whose chains converge on the wrong model.

# %%
import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn

warnings.simplefilter("ignore", pn.ConvergenceWarning)  # we print each verdict ourselves
warnings.simplefilter("ignore", pn.MisfitWarning)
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
# the rest. The scatter also changes with time, as the first fit chose for itself, so we allow that too.

# %%
family = pn.Gaussian(known_sd="instrument", varying=True)
cured = pn.PoRBNet(family=family).fit("times", "accel", data=data.assign(instrument=2.0), seed=1, progress=False)
print(cured.diagnose())
figure = cured.plot()

# %% [markdown]
# ## Converged, and wrong
#
# Converged chains mean that the computation is right, not that the model is. We simulate 24 animals that are each
# weighed eight times, of which half get a supplement that does nothing. We then fit the rows as if each were a new
# animal.

# %%
rng = np.random.default_rng(1)
herd = pd.DataFrame({"animal": np.repeat(np.arange(24), 8), "week": np.tile(np.arange(8), 24)})
herd["supplement"] = herd["animal"] % 2 == 1
herd["weight"] = rng.normal(40 + 6 * np.sqrt(herd["week"]) + rng.normal(0, 3, 24)[herd["animal"]], 1)
naive = pn.PoRBNet(linear="supplement").fit("week", "weight", data=herd, seed=1, progress=False)
print(naive.diagnose())

# %% [markdown]
# The model never named the column `animal`, but the fit checked its residuals against the rest of the table, and would
# have given a `MisfitWarning`. We type what it says. The misfit goes, and the interval for the supplement widens to
# what 24 animals can support.

# %%
mixed = pn.Additive("weight ~ s(week) + supplement + (1 | animal)").fit(herd, seed=1, progress=False)
print(mixed.diagnose().misfits)
effects = {"naive": naive.summary(), "mixed": mixed.summary()}
print(pd.concat(effects).filter(like="supplement", axis=0)[["mean", "lower", "upper"]].round(2))

# %% [markdown]
# The checks know only some ways to be wrong. For others, turn to ArviZ, or to `mixed.report("fit.html")`, which puts
# its plots on one page.

# %%
print(az.loo(mixed.to_arviz()))

# %% [markdown]
# | You see | Try |
# |---|---|
# | R-hat a little above 1.01, and traces that overlap | `pn.extend(fit)` |
# | Traces that lie apart | Freeing a scale that you fixed, above all the noise |
# | A lengthscale on its bound at a few rows | `StudentT()` or `varying=True`, and only then a lower `min_lengthscale` |
# | A noise on its floor | A small fixed `sd` |
# | Several misfits | The cure of the first, which may mend the others |
