# %% [markdown]
# # Counts with excess zeros
#
# An empty net can mean that no fish live at a site, or that some do and none was caught. We simulate 500 hauls of
# different lengths. Fish avoid water that is low in oxygen, and where they do live, they are most common 40 m down.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit

import porbnet_stan as pn


def rate(depth):
    return 2 + 8 * np.exp(-(((depth - 40) / 15) ** 2))


def absence(oxygen):
    return 0.1 + 0.8 * expit(2 * (4 - oxygen))


rng = np.random.default_rng(1)
hauls = pd.DataFrame({"depth": rng.uniform(5, 100, 500), "oxygen": rng.uniform(1, 9, 500)})
hauls["hours"] = rng.uniform(0.5, 2, 500)
lives_there = rng.random(500) > absence(hauls["oxygen"])
hauls["fish"] = lives_there * rng.poisson(hauls["hours"] * rate(hauls["depth"]))

# %% [markdown]
# ## Are the zeros too many?
#
# A negative binomial can give many zeros by scattering widely, so we try it first, with the quick method. The fit's
# checks find that no scatter accounts for these.

# %%
quick = {"method": "laplace", "seed": 1, "progress": False}
plain = pn.Additive("fish ~ s(depth) + s(oxygen)", family=pn.NegativeBinomial(exposure="hours")).fit(hauls, **quick)
print(plain.diagnose().misfits[0])

# %% [markdown]
# We add extra zeros. They may account for all of the scatter, so we go back to Poisson counts, which the checks would
# flag if they were too narrow. The probability is one number at first, and the checks say that it changes.

# %%
counts = pn.Poisson(exposure="hours")
constant = pn.Additive("fish ~ s(depth) + s(oxygen)", family=pn.ZeroInflated(counts)).fit(hauls, **quick)
print(constant.diagnose().misfits[0])

# %% [markdown]
# ## Presence apart from abundance
#
# The probability gets a formula of its own, and the sampler fits this last model.

# %%
family = pn.ZeroInflated(counts, probability="~ s(oxygen)")
fit = pn.Additive("fish ~ s(depth)", family=family).fit(hauls, seed=1, progress=False)
print(fit.diagnose())
ranking = pn.compare({"negative binomial": plain, "constant zeros": constant, "zeros by oxygen": fit})
print(ranking[["elpd_diff", "diff_se"]].round(1))

# %% [markdown]
# In a rootogram, each bar hangs from the number of hauls that the fit expects to have that count, and should end in the
# band around zero. The negative binomial expects too few zeros, and far too many ones.

# %%
figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), sharey=True, layout="constrained")
for axes, (title, each) in zip(panels, {"negative binomial": plain, "zeros by oxygen": fit}.items(), strict=True):
    each.plot_rootogram(ax=axes).set_title(title)

# %% [markdown]
# The two parts answer two questions. On the scale of the link, f is the log of the catch in an hour where fish live.
# `parameter="probability"` is the chance that they do not. The dashed curves are the truth.

# %%
depths, oxygens = pd.DataFrame({"depth": np.linspace(5, 100, 100)}), pd.DataFrame({"oxygen": np.linspace(1, 9, 100)})
parts = {
    "fish an hour, where they live": (depths["depth"], np.exp(fit.predict(depths, scale="link")), rate),
    "probability that none live there": (oxygens["oxygen"], fit.predict(oxygens, parameter="probability"), absence),
}
figure, panels = plt.subplots(1, 2, figsize=(10, 3.5), layout="constrained")
for axes, (label, (x, band, truth)) in zip(panels, parts.items(), strict=True):
    axes.fill_between(x, band["lower"], band["upper"], alpha=0.3, lw=0)
    axes.plot(x, band["mean"], x, truth(x), "k--")
    axes.set(xlabel=x.name, ylabel=label)

# %% [markdown]
# ## The next haul
#
# `predict` joins the parts into the mean catch in an hour, with the empty sites counted. `predict_quantiles` describes
# a single haul, and so needs its length.

# %%
sites = pd.DataFrame({"depth": 40, "oxygen": [2, 4, 8], "hours": 1.0})
print(sites.join(fit.predict(sites)["mean"].round(1)).join(fit.predict_quantiles(sites, [0.05, 0.5, 0.95])))
