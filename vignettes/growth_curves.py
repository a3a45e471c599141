# %% [markdown]
# # Growth curves by treatment
#
# We simulate 36 seedlings, each measured nine times. Half get a fertiliser, which brings their spurt of growth forward
# by five days and leaves them a little taller. Each seedling also has its own size and its own pace.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn

rng = np.random.default_rng(2)
plants = pd.DataFrame({"plant": np.repeat(np.arange(36), 9), "day": np.tile(np.arange(0, 45, 5), 36)})
plants["day"] += rng.integers(5, size=len(plants))
plants["treatment"] = np.where(plants["plant"] % 2, "fed", "control")
fed = plants["treatment"] == "fed"
curve = 5 + (20 + 2 * fed) / (1 + np.exp(-(plants["day"] - 24 + 5 * fed) / 3))
own = rng.normal(0, 0.8, 36)[plants["plant"]] + rng.normal(0, 0.04, 36)[plants["plant"]] * plants["day"]
plants["height"] = rng.normal(curve + own, 0.6)

# %% [markdown]
# Each treatment gets a curve, and each plant an intercept and a slope. The summary's sds should be near the true 0.8,
# 0.04 and 0.6.

# %%
fit = pn.Additive("height ~ s(day, by=treatment) + (1 + day | plant)").fit(plants, seed=1, progress=False)
print(fit.diagnose())
print(fit.summary().filter(regex="group_|noise", axis=0)[["mean", "lower", "upper"]].round(3))
figure = fit.plot()

# %% [markdown]
# ## When do the treatments differ?
#
# `contrast` subtracts one set of rows from another. The band is simultaneous: with a probability of 90%, the whole
# difference lies within it. So we may read off all the days on which it excludes zero.

# %%
control = pd.DataFrame({"day": np.arange(45), "treatment": "control"})
gap = fit.contrast(control.assign(treatment="fed"), control, terms="population", band="simultaneous")
figure, axes = plt.subplots(figsize=(7, 3.2), layout="constrained")
axes.plot(control["day"], gap["mean"])
axes.fill_between(control["day"], gap["lower"], gap["upper"], alpha=0.25)
axes.axhline(0, color="0.4", lw=0.8)
axes.set(xlabel="day", ylabel="fed less control")
ahead = control["day"][gap["lower"] > 0]
print(f"Fed plants are taller on {len(ahead)} days, from day {ahead.min()} to day {ahead.max()}.")

# %% [markdown]
# ## How much earlier is the spurt?
#
# Each answer is a set of draws, so answers can be subtracted. We time the spurt in two ways: by the fastest growth, and
# by the day on which half of all the growth is done.

# %%
fastest = {name: fit.sample_maximum(at={"treatment": name}, derivative=1)["location"] for name in ("control", "fed")}
halfway = {name: fit.sample_crossing(at={"treatment": name}, fraction=0.5) for name in ("control", "fed")}
for name, days in {"fastest growth": fastest, "half grown": halfway}.items():
    print(f"{name}: {(days['control'] - days['fed']).quantile([0.05, 0.5, 0.95]).values.round(1)} days earlier")

# %% [markdown]
# ## One plant, a new plant, or the typical plant
#
# These are three questions, and they have three widths. A plant that was measured is known well. A new one could be
# any size.

# %%
last = pd.DataFrame({"day": [44], "treatment": "fed"})
answers = {
    "plant 1": fit.predict(last.assign(plant=1)),
    "a new plant": fit.predict(last.assign(plant=100)),
    "the typical plant": fit.predict(last, terms="population"),
}
print(pd.concat(answers).droplevel(1).round(1))

# %% [markdown]
# If plants differed in the shape of their curves too, `(s(day) | plant)` would take the place of `(1 + day | plant)`.
# To score either model on plants that it has not seen, use `pn.cross_validate(model, data=plants, groups="plant")`.
