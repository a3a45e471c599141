# %% [markdown]
# # A season that changes
#
# We simulate twelve years of a ferry's monthly passengers, in thousands. Traffic grows, and its summer peak grows
# faster. The table also has each month's fare, which matters, and its rainfall, which does not.

# %%
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn

warnings.simplefilter("ignore", pn.MisfitWarning)  # we print each verdict ourselves
rng = np.random.default_rng(1)
ferry = pd.DataFrame({"month": pd.date_range("2014-01-01", periods=144, freq="MS")})
years = np.arange(144) / 12
summer = np.exp(2 * np.cos(2 * np.pi * (years - 0.55))) / 7
ferry["fare"], ferry["rain"] = rng.uniform(20, 30, 144), rng.gamma(4, 15, 144)
ferry["passengers"] = rng.normal(80 + 12 * np.sqrt(years + 1) + (10 + 3 * years) * summer - 0.8 * ferry["fare"], 3)

# %% [markdown]
# ## A first fit
#
# We start with a trend, a fixed season and a smooth of each other column. Laplace's method answers at once.

# %%
formula = 'passengers ~ s(month) + s(month, period="year") + s(fare) + s(rain)'
first = pn.Additive(formula).fit(ferry, method="laplace", seed=1, progress=False)
print(first.diagnose())

# %% [markdown]
# The check has found that the season is not the same in every year, and names the term for that. It multiplies a second
# season by the date, so each month of the year gets a rate of growth of its own.
#
# ## Which terms matter?

# %%
second = pn.Additive(formula + ' + month:s(month, period="year")').fit(ferry, method="laplace", seed=1, progress=False)
print(second.diagnose())
print(second.effects().round(3))

# %% [markdown]
# `size` is a term's sd over the rows, in thousands of passengers. A small `p_flat` says that the term matters, and a
# small `p_straight` that it bends. The season's growth matters. The fare does too, and a line will do for it. The
# rain's effect is small, and cannot be told from none, so we leave it out.
#
# ## The sampler
#
# We confirm the model that we keep with the exact posterior.

# %%
model = pn.Additive('passengers ~ s(month) + month*s(month, period="year") + fare')
fit = model.fit(ferry, seed=1, progress=False)
print(fit.diagnose())
print(fit.explained().round(3))
figure = fit.plot()

# %% [markdown]
# The second panel is the season in the middle of the twelve years, and the third is how it changes with each day that
# passes. How far does July lie above January, at the start and at the end? The truths are about 11 and 42.

# %%
season = ['s(month, period="year")', 'month:s(month, period="year")']
july, january = (pd.DataFrame({"month": pd.to_datetime([f"2014-{m}-01", f"2025-{m}-01"])}) for m in ("07", "01"))
print(fit.contrast(july, january, terms=season).set_axis([2014, 2025]).round(1))

# %% [markdown]
# ## A forecast, and the report
#
# The forecast carries the season's growth on in a straight line, which is an assumption that the data cannot check.

# %%
ahead = pd.DataFrame({"month": pd.date_range("2026-01-01", periods=48, freq="MS"), "fare": 25.0})
forecast = fit.predict(ahead, kind="observation")
figure, axes = plt.subplots(figsize=(8, 3.5), layout="constrained")
axes.plot(ferry["month"], ferry["passengers"], color="0.3", lw=1)
axes.plot(ahead["month"], forecast["mean"])
axes.fill_between(ahead["month"], forecast["lower"], forecast["upper"], alpha=0.25)
axes.set_ylabel("passengers, in thousands")

with tempfile.TemporaryDirectory() as folder:
    fit.report(page := Path(folder, "ferry.html"))
    print(f"The report is one file of {page.stat().st_size / 1e6:.1f} MB.")
