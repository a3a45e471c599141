# %% [markdown]
# # A centile chart
#
# A reference chart says how heavy a child of a given age and sex usually is. That takes the whole distribution of y, so
# the spread needs a model as much as the mean does. We simulate 600 children whose weights spread out with age, most
# around puberty, and more for girls.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn

rng = np.random.default_rng(3)
children = pd.DataFrame({"age": rng.uniform(1, 18, 600), "sex": ["F", "M"] * 300})
age, boy = children["age"], children["sex"] == "M"
median = 8 + 2.1 * age + (12 + 9 * boy) / (1 + np.exp(-(age - 11.5 - 2 * boy) / 1.2))
spread = (0.09 + 0.1 * np.exp(-(((age - 13) / 5) ** 2))) * np.where(boy, 0.8, 1)
children["weight"] = median * np.exp(rng.normal(0, spread))

# %% [markdown]
# Weights are skewed, so the family is log-normal. Its `sd` gets a formula of its own, whose terms add up to the
# logarithm of the sd. The true coefficient for boys is log 0.8 = −0.22.

# %%
model = pn.Additive("weight ~ s(age, by=sex)", family=pn.LogNormal(sd="~ sex + s(age)"))
fit = model.fit(children, seed=1, progress=False)
print(fit.diagnose())
print(fit.summary().loc[["sd:bias", "sd:coefficient[sex=M]"], ["mean", "lower", "upper"]].round(2))

# %% [markdown]
# ## The chart
#
# `predict_quantiles` gives quantiles of a new child's weight. They allow for what is uncertain about both curves.

# %%
centiles = [0.03, 0.25, 0.5, 0.75, 0.97]
figure, panels = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="constrained")
for axes, (sex, rows) in zip(panels, children.groupby("sex"), strict=True):
    grid = pd.DataFrame({"age": np.linspace(1, 18, 100), "sex": sex})
    axes.plot(rows["age"], rows["weight"], ".", color="0.6", markersize=3)
    for probability, weights in fit.predict_quantiles(grid, centiles).items():
        axes.plot(grid["age"], weights, color="C0", lw=2 if probability == 0.5 else 1)
        axes.annotate(f" {probability:.0%}", (18, weights.iloc[-1]), va="center", fontsize="small")
    axes.set(title=sex, xlabel="age", xlim=(0, 20))
label = panels[0].set_ylabel("weight (kg)")

# %% [markdown]
# About the stated share of the children should lie under each centile, among the young and the old alike.

# %%
under = fit.predict_quantiles(children, centiles).gt(children["weight"], axis=0)
print(under.groupby(np.where(age < 8, "under 8", "8 and over")).mean().round(2))

# %% [markdown]
# ## The spread itself
#
# With `parameter="sd"`, the usual answers describe the sd of the log weight in place of the median.

# %%
girls = pd.DataFrame({"age": [2, 13, 18], "sex": "F"})
print(girls.join(fit.predict(girls, parameter="sd").round(3)))
axes = fit.plot_term("s(age)", parameter="sd")
