# %% [markdown]
# # A spatial example
#
# We simulate a soil survey. A pollutant falls off gently across a 10 km square, except near an old works, where it
# peaks within a kilometre. Clay holds more of it than sand does.

# %%
import numpy as np
import pandas as pd

import porbnet_stan as pn


def truth(places):
    works = np.exp(-((places["east"] - 7) ** 2 + (places["north"] - 3) ** 2) / 1.0)
    return 2 + 0.6 * np.sin(places["east"] / 3) - 0.1 * places["north"] + 2.5 * works


rng = np.random.default_rng(1)
survey = pd.DataFrame(rng.uniform(0, 10, (200, 2)), columns=["east", "north"])
survey["soil"] = rng.choice(["clay", "sand"], len(survey))
survey["log_lead"] = rng.normal(truth(survey) - 0.4 * (survey["soil"] == "sand"), 0.15)

# %% [markdown]
# Both coordinates are in kilometres, so `isotropic=True` gives them one lengthscale. The soil enters beside the
# surface, as a covariate.

# %%
model = pn.PoRBNet(isotropic=True, linear=["soil"])
fit = model.fit(["east", "north"], "log_lead", data=survey, seed=1, progress=False)
print(fit)

# %% [markdown]
# The true effect of sand is −0.4, and the true noise sd is 0.15. The maps are for clay, the first category. The
# third shows the lengthscale, which is free to shorten around the works alone.

# %%
figure = fit.plot()

# %% [markdown]
# ## Where is a limit exceeded?
#
# The draws answer questions that a mean and an sd cannot. Here is the chance that clay at three places lies above a
# limit of 3, and the share of the square that does.

# %%
places = pd.DataFrame({"east": [7, 6, 2], "north": [3, 3, 8], "soil": "clay"}, index=["works", "1 km west", "far"])
print((fit.sample_function(places) > 3).mean(["chain", "draw"]).to_series())

grid = pd.MultiIndex.from_product([np.linspace(0.2, 9.8, 40)] * 2, names=["east", "north"]).to_frame(index=False)
share = (fit.sample_function(grid, terms="smooth") > 3).mean("point")
print(f"true share {np.mean(truth(grid) > 3):.3f}, 90% interval {share.quantile([0.05, 0.95]).values.round(3)}")

# %% [markdown]
# ## Against one lengthscale
#
# A single lengthscale must be short enough for the works, and then finds false detail everywhere else.

# %%
model = pn.PoRBNet(intensity=pn.ConstantIntensity(), isotropic=True, linear=["soil"])
single = model.fit(["east", "north"], "log_lead", data=survey, warmup=200, draws=300, seed=1, progress=False)
for name, each in {"changing": fit, "single": single}.items():
    error = each.predict(grid, terms="smooth")["mean"] - truth(grid)
    print(f"{name} lengthscale: RMSE {np.sqrt(np.mean(error**2)):.3f}")
